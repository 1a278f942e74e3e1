package recall_test

import (
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/brief"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/conflicts"
)

func TestRecall_ReadsAcrossWorkspaces(t *testing.T) {
	w := servicetest.New(t)
	w.RememberIn("acme:m1:ann", "We act against Globex", obj{"due_at": "2026-01-20"})
	w.SetDate("2026-01-11").RememberIn("acme:m2:bob", "Globex is a client", obj{"due_at": "2026-01-15"})
	w.SetDate("2026-01-12").RememberIn("acme:m3:ann", "Globex owes fees")
	w.RememberIn("other:m1:ann", "Globex elsewhere")

	w.ExpectHits("recall", obj{"agent_id": "acme:*"}, "Globex owes fees/current", "Globex is a client/current", "We act against Globex/current")
	w.ExpectHits("recall", obj{"agent_id": " ACME : * : Ann"}, "Globex owes fees/current", "We act against Globex/current")
	w.ExpectHits("recall_current", obj{"agent_id": "acme:*:*", "due_before": "2026-02-01"}, "Globex is a client/current", "We act against Globex/current")
	w.ExpectHits("recall_as_of", obj{"agent_id": "acme:*", "as_of_date": "2026-01-10"}, "We act against Globex/current")
	w.Expect("len(Sources)", 1, len(w.CallTool("answer", obj{"agent_id": "acme:*:bob", "query": "Globex"}).Sources))
	w.Expect("len(Entries)", 4, len(w.CallTool("audit_log", obj{"agent_id": "acme:*:ann"}).Entries))
	brief, _ := servicetest.Call[brief.BriefResult](w, "brief", obj{"agent_id": "acme:*:ann"})
	w.Expect("len(brief.Due)", 1, len(brief.Due))

	walled := w.WithPrincipal(servicetest.NewWalledAdmin("acme:m2:*"))
	if raw := walled.CallTool("recall", obj{"agent_id": "acme:*", "query": "Globex"}).Raw; strings.Contains(raw, ":m2") {
		t.Errorf("the result reveals a walled workspace: %s", raw)
	}
	walled.ExpectError("recall", obj{"agent_id": "acme:*:bob", "query": "*"}, apierror.AgentNotFound)
	w.ExpectError("recall", obj{"agent_id": "acme:*:nobody", "query": "*"}, apierror.AgentNotFound)
	w.WithPrincipal(servicetest.NewWalledAdmin("acme:*")).ExpectError("recall", obj{"agent_id": "acme:*", "query": "*"}, apierror.Forbidden)
	bound := w.NewInstance(func(c *service.Config) { c.Tenant = "acme" })
	bound.ExpectError("recall", obj{"agent_id": "other:*:ann", "query": "*"}, apierror.TenantMismatch)
	for _, scope := range []string{"acme:*", "acme:*:ann"} {
		w.ExpectError("remember", obj{"agent_id": scope, "content": "x"}, apierror.InvalidArgument)
	}
	for _, scope := range []string{"*:*:ann", "*:m1:ann", "acme:*:", "acme:*:a*"} {
		w.ExpectError("recall", obj{"agent_id": scope, "query": "*"}, apierror.InvalidArgument)
	}
}

func TestListConflicts_ComparesOnlyWithinWorkspace(t *testing.T) {
	w := servicetest.New(t)
	w.RememberIn("acme:m1:ann", "The hearing is on 3 March 2026")
	w.SetDate("2026-01-11").RememberIn("acme:m2:ann", "The hearing is on 9 March 2026")
	w.SetDate("2026-01-12").RememberIn("acme:m1:bob", "The hearing is on 5 March 2026")
	all, err := conflicts.List(t.Context(), w.Service, w.Caller, conflicts.ConflictsRequest{AgentID: "acme:*"})
	w.RequireNoError(err)
	w.Expect("len(all.Conflicts)", 1, len(all.Conflicts))
	w.Expect("all.Checked", 3, all.Checked)
	w.Expect("all.Conflicts[0].Earlier.AgentID+''+all.Conflicts[0].Later.AgentID", "acme:m1:ann acme:m1:bob", all.Conflicts[0].Earlier.AgentID+" "+all.Conflicts[0].Later.AgentID)
	latest, err := conflicts.List(t.Context(), w.Service, w.Caller, conflicts.ConflictsRequest{AgentID: "acme:*:ann", Latest: 1})
	w.RequireNoError(err)
	w.Expect("len(latest.Conflicts)", 1, len(latest.Conflicts))
	w.Expect("latest.Checked", 2, latest.Checked) // a memory with a recorded conflict is always checked
}
