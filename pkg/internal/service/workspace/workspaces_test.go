package workspace_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/brief"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
)

func changeWorkspace(w *servicetest.Harness, operation string, more ...obj) error {
	arguments := obj{"scope": matter, "reason": "settled"}
	if more != nil {
		arguments = more[0]
	}
	_, err := w.CallOperation(operation+"_workspace", arguments)
	return err
}

func listWorkspaces(w *servicetest.Harness) []workspace.Workspace {
	w.Helper()
	all, err := api.Workspaces(w.Context(), w.Client(), "")
	w.RequireNoError(err)
	return all.Workspaces
}

func TestListWorkspaces_ReturnsNameAndNextDeadline(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant)
	w.Remember("File the defence.", obj{"due_at": "2026-03-01"})
	w.RememberIn(sibling, "Serve the notice.", obj{"due_at": "2026-01-02"})
	w.RequireNoError(changeWorkspace(w, "update", obj{"scope": matter, "name": "Acme v Globex"}))
	actual := listWorkspaces(w)[0]
	w.Expect("actual.Name", "Acme v Globex", actual.Name)
	w.Expect("actual.Status", "open", actual.Status)
	w.Expect("actual.Agents", 2, actual.Agents)
	w.Expect("actual.Memories", 2, actual.Memories)
	w.Expect("actual.Deadlines", 2, actual.Deadlines)
	w.Expect("actual.Overdue", 1, actual.Overdue)
	w.Expect("actual.NextDeadline[:10]", "2026-01-02", actual.NextDeadline[:10])
	w.Expect("len(Agents)", 2, len(w.CallTool("list_agents", nil).Agents))

	w.ImportRows(250, func(i int) importer.Row {
		return importer.Row{AgentID: fmt.Sprintf("acme:m-%d:u%d", i/2, i%2), Draft: memory.Draft{Content: "A note."}}
	})
	w.Expect("len(listWorkspaces)", 126, len(listWorkspaces(w)))
	w.Expect("len(listWorkspaces)", 125, len(listWorkspaces(w.WithKey(access.KeyRequest{Name: "k", Role: "reader", Deny: []string{matter}}))))
}

func TestCloseWorkspace_RequiresForceAndRejectsWrites(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant)
	id := w.Remember("File the defence.", obj{"due_at": "2026-01-20"})
	w.RememberIn("acme:matter-9:u", "Another matter.")
	bot := w.WithKey(access.KeyRequest{Name: "bot", Role: "contributor"})
	w.Expect("Code", apierror.VersionConflict, apierror.From(changeWorkspace(w, "close")).Code)
	w.RequireNoError(changeWorkspace(w, "close", obj{"scope": matter, "reason": "settled", "force": true}))

	for _, writer := range []*servicetest.Harness{w, w.NewInstance(servicetest.BindTenant)} {
		writer.ExpectError("remember", obj{"content": "Late."}, apierror.WorkspaceClosed)
		writer.ExpectError("batch_remember", obj{"memories": []string{"Late."}}, apierror.WorkspaceClosed)
		writer.ExpectError("update_memory", obj{"memory_id": id, "done": true}, apierror.WorkspaceClosed)
		writer.ExpectError("create_agent", obj{"agent_id": sibling}, apierror.WorkspaceClosed)
	}
	bot.ExpectError("remember", obj{"content": "Late."}, apierror.WorkspaceClosed)

	tenantBrief, _ := servicetest.Call[brief.BriefResult](w, "brief", obj{"agent_id": "acme:*"})
	stored, _ := servicetest.Call[brief.BriefResult](w, "brief", obj{"agent_id": matter})
	w.Expect("len(firm.Due)", 0, len(tenantBrief.Due))
	w.Expect("len(stored.Due)", 1, len(stored.Due))
	w.Expect("stored.Workspace.Status", "closed", stored.Workspace.Status)
	w.ExpectHits("recall_current", obj{"agent_id": "acme:*", "query": "*", "due_before": "2026-02-01"})
	w.ExpectHits("recall_current", obj{"agent_id": "acme:*", "query": "defence"}, "File the defence./current")

	w.ReleaseHold(w.SetHold(matter))
	w.CallTool("redact_memory", obj{"memory_id": id, "reason": "r"})
	w.RequireNoError(changeWorkspace(w.NewInstance(servicetest.BindTenant), "reopen"))
	w.Remember("An appeal has come.")
	w.ExpectValidStore()
}

func TestCloseWorkspace_RejectsConcurrentWrite(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("An early note.")
	isClosed := false
	slow := w.NewInstance(func(c *service.Config) {
		c.Store = servicetest.HookedStore{Store: c.Store, BeforeAppend: func() error {
			if isClosed {
				return nil
			}
			isClosed = true
			return changeWorkspace(w, "close")
		}}
	})
	_, err := slow.TryTool("remember", obj{"content": "A late note."})
	w.Expect("Code", apierror.WorkspaceClosed, apierror.From(err).Code)
	w.ExpectHits("recall", obj{"query": "*"}, "An early note./current")
}

func TestWorkspace_NameAndStatusAreExportedAndNameIsErasable(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("A note.")
	w.RequireNoError(changeWorkspace(w, "update", obj{"scope": matter, "name": "Estate of Ingrid Halvorsen"}))
	w.RequireNoError(changeWorkspace(w, "close"))
	for _, scope := range []string{"", matter} {
		target := w.NewEmpty()
		w.RequireNoError(w.CopyTo(target, scope))
		w.Expect("listWorkspaces(target)[0].Name", "Estate of Ingrid Halvorsen", listWorkspaces(target)[0].Name)
		w.Expect("listWorkspaces(target)[0].Status", "closed", listWorkspaces(target)[0].Status)
		target.ExpectError("remember", obj{"content": "Late."}, apierror.WorkspaceClosed)
	}
	w.EraseText("Ingrid Halvorsen")
	w.Expect("listWorkspaces(w)[0].Name", "", listWorkspaces(w)[0].Name)
	w.Expect("listWorkspaces(w)[0].Status", "closed", listWorkspaces(w)[0].Status)
	w.ExpectValidStore()
}

func TestRetention_CountsFromCloseDate(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Allergic to penicillin.", obj{"pinned": true})
	w.RememberIn("acme:matter-9:u", "An open matter's note.")
	w.RequireNoError(changeWorkspace(w.SetDate("2028-01-10"), "update", obj{"scope": matter, "name": "Estate of Ingrid Halvorsen"}))
	w.RequireNoError(changeWorkspace(w, "close"))
	remainingOn := func(day string) (texts []string) {
		w.SetDate(day).ApplyRetention("closed=7y")
		for _, hit := range w.CallTool("recall", obj{"agent_id": "acme:*", "query": "*"}).Results {
			texts = append(texts, strings.Fields(hit.Content)[0])
		}
		return texts
	}
	w.Expect("len(remainingOn)", 2, len(remainingOn("2035-01-09")))
	w.Expect("remainingOn", []string{"An"}, remainingOn("2035-01-11"))
	w.ExpectErased("Ingrid Halvorsen")
}

func TestListMemories_SelectsByFilterOrID(t *testing.T) {
	w := servicetest.New(t)
	party := w.Remember("Our client.", obj{"party": obj{"name": "Globex"}})
	done := w.Remember("File the defence.", obj{"due_at": "2026-03-01"})
	retracted := w.Remember("A mistake.")
	w.CallTool("update_memory", obj{"memory_id": done, "done": true})
	w.CallTool("update_memory", obj{"memory_id": retracted, "retract": true})
	for name, test := range map[string]struct {
		request     workspace.MemoriesRequest
		expectedIDs []string
	}{
		"party":           {workspace.MemoriesRequest{AgentID: matter, With: "party"}, []string{party}},
		"done":            {workspace.MemoriesRequest{AgentID: matter, With: "done"}, []string{done}},
		"retracted by id": {workspace.MemoriesRequest{AgentID: matter, IDs: []string{retracted}}, []string{retracted}},
		"past the end":    {workspace.MemoriesRequest{AgentID: matter, With: "party", Offset: 1}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := w.InSubtest(t)
			list, err := workspace.ListMemories(t.Context(), w.Service, w.Caller, test.request)
			w.RequireNoError(err)
			var ids []string
			for _, hit := range list.Memories {
				ids = append(ids, hit.ID)
			}
			w.Expect("memory ids", test.expectedIDs, ids)
		})
	}
	_, err := workspace.ListMemories(t.Context(), w.Service, w.Caller, workspace.MemoriesRequest{AgentID: matter})
	w.ExpectContains("error without a filter", fmt.Sprint(err), "exactly one of with and ids")
}
