package api_test

import (
	"fmt"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
)

func TestCall_AcceptsStringOrNumberMetadata(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("60 days")
	handle := api.Handler(w.Server("test"), w.Caller)
	handle(t.Context(), fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"memanto_recall",
		"arguments":{"agent_id":%q,"query":"days"},"_meta":{"memanto/conversation":123456789,"memanto/on_behalf_of":" jdoe"}}}`, servicetest.Jdoe))
	log, _ := servicetest.Call[audit.AccessResult](w, "access_log", nil)
	w.Expect("log.Reads[0].Conversation", "123456789", log.Reads[0].Conversation)
	w.Expect("log.Reads[0].OnBehalfOf", "jdoe", log.Reads[0].OnBehalfOf)
}
