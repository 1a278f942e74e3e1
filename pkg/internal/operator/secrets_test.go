package operator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

func TestOperations_ScreenReasonForSecrets(t *testing.T) {
	for _, policy := range []memory.SecretPolicy{memory.WarnOnSecrets, memory.RejectSecrets} {
		t.Run(fmt.Sprint("policy=", policy), func(t *testing.T) {
			w := servicetest.New(t, func(c *service.Config) { c.Rules.Secrets = policy })
			id := w.Remember("misfiled")
			hidden, _ := servicetest.Call[write.UpdateResult](w, "update_memory", obj{"memory_id": id, "quarantine": true})
			for _, c := range []struct {
				operation string
				arguments obj
			}{
				{"review", obj{"id": hidden.Review, "verdict": "reject"}},
				{"redact_memory", obj{"agent_id": servicetest.Jdoe, "memory_id": id}},
				{"erase", obj{"matching": "Jane Roe"}},
				{"retention", obj{"rule": "type:event=1y"}},
				{"rollback", obj{"principal": "bot", "since": "today"}},
				{"set_hold", obj{"id": servicetest.Matter}},
			} {
				c.arguments["reason"] = "It had the card 4111 1111 1111 1111."
				result, err := w.CallOperation(c.operation, c.arguments)
				isReported := strings.Contains(fmt.Sprint(string(result), err), "a payment card number")
				w.Expect("isReported", true, isReported)
				w.Expect("err != nil", policy == memory.RejectSecrets, err != nil)
			}
		})
	}
}
