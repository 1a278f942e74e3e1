package rollback_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/rollback"
)

func TestRollback_PreviewMatchesResultInClosedWorkspace(t *testing.T) {
	w := servicetest.New(t).SetDate("2026-02-02")
	bot := w.WithPrincipal(auth.Administrator("key:bot"))
	bot.Remember("Written in the matter that closes.")
	proposer := auth.Principal{Name: "key:bot", Grants: []auth.Grant{{Role: auth.Contributor, Scopes: []memory.Scope{memory.Everything}}}}
	w.WithPrincipal(proposer).Remember("Proposed in the matter that closes.")
	bot.RememberIn("acme:open:u", "Written in an open matter.")
	_, err := w.CallOperation("close_workspace", obj{"scope": servicetest.Matter, "reason": "settled", "force": true})
	w.RequireNoError(err)

	buildEntries, err := api.Preview[rollback.RollbackResult](t.Context(), w.Client(), "rollback", &rollback.RollbackRequest{Principal: "bot", Since: "2026-02-01"})
	w.RequireNoError(err)
	done, err := buildEntries.Confirm(t.Context())
	w.RequireNoError(err)
	for name, result := range map[string]rollback.RollbackResult{"preview": buildEntries.Preview, "result": done} {
		if diff := cmp.Diff([]string{"skip", "reject", "retract"}, actions(result)); diff != "" || result.Incomplete == "" {
			t.Errorf("%s has incomplete %q, and actions (-expected +actual):\n%s", name, result.Incomplete, diff)
		}
	}
}
