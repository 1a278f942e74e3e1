package audit_test

import (
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
)

func TestAdviceReceipt_IsHiddenFromCallerWalledOffFromTheWrite(t *testing.T) {
	for name, test := range map[string]struct {
		deny            string
		expectedVisible bool
	}{"inside": {servicetest.Sibling, false}, "elsewhere": {"acme:other:*", true}} {
		t.Run("wall "+name, func(t *testing.T) {
			w := servicetest.New(t).WithSigning()
			w.Remember("The fee is 200 pounds.", obj{"memory_type": "decision"})
			w.CallTool("create_agent", obj{"agent_id": servicetest.Sibling})
			written := w.CallTool("remember", obj{"agent_id": servicetest.Sibling, "content": "The fee is 300 pounds.", "memory_type": "decision"})
			w.SetDate("2026-01-11")
			caller := w.WithKey(access.KeyRequest{Name: name, Role: "operator", Deny: []string{test.deny}})
			_, replayErr := api.Replay(t.Context(), caller.Client(), written.Receipt)
			file, err := caller.Export(servicetest.Jdoe).Open()
			w.RequireNoError(err)
			export, err := io.ReadAll(file)
			w.RequireNoError(err)
			pack, err := backup.Evidence(t.Context(), caller.Service, caller.Caller, backup.EvidenceRequest{Agent: servicetest.Jdoe})
			w.RequireNoError(err)
			type visibility struct{ AccessLog, ShowReceipt, Export, Pack bool }
			actual := visibility{
				AccessLog:   strings.Contains(caller.CallTool("access_log", nil).Raw, written.Receipt),
				ShowReceipt: replayErr == nil,
				Export:      strings.Contains(string(export), written.Receipt),
				Pack:        pack.Contents.Reads > 0,
			}
			all := test.expectedVisible
			if diff := cmp.Diff(visibility{all, all, all, all}, actual); diff != "" {
				t.Errorf("(-expected +actual):\n%s", diff)
			}
		})
	}
}
