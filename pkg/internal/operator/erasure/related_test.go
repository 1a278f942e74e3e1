package erasure_test

import (
	"fmt"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
)

func matching(texts ...string) erasure.SubjectQuery { return erasure.SubjectQuery{Matching: texts} }

func erase(w *servicetest.Harness, call api.Client, query erasure.SubjectQuery) (preview, done erasure.EraseResult) {
	w.Helper()
	buildEntries, err := api.Preview[erasure.EraseResult](w.Context(), call, "erase", &erasure.EraseRequest{SubjectQuery: query, Reason: "request 14"})
	w.RequireNoError(err)
	done, err = buildEntries.Confirm(w.Context())
	w.RequireNoError(err)
	return buildEntries.Preview, done
}

func TestErase_ListsNearMatchWithoutErasing(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Ann Lee asked for her file.")
	landlord := w.Remember("Joann Leeds is the landlord.")
	misspelt := w.Remember("See the file.", obj{"title": "From Anne Lee"})
	expected := []erasure.NearMatchText{
		{NearMatch: erasure.NearMatch{AgentID: jdoe, MemoryID: misspelt, Version: 1, Field: "title", Match: "similar"}, Words: "Anne Lee"},
		{NearMatch: erasure.NearMatch{AgentID: jdoe, MemoryID: landlord, Version: 1, Field: "content", Match: "partial"}, Words: "Joann Leeds"},
	}
	report, err := api.Subject(t.Context(), w.Client(), matching("Ann Lee"))
	w.Expect("len(report.Memories)", 1, len(report.Memories))
	w.Expect("report.NearPreview", expected, report.NearPreview)
	w.RequireNoError(err)
	preview, done := erase(w, w.Client(), matching("Ann Lee"))
	w.Expect("preview.NearPreview", expected, preview.NearPreview)
	w.Expect("len(done.Erased)", 1, len(done.Erased))
	w.Expect("done.Near", []erasure.NearMatch{expected[0].NearMatch, expected[1].NearMatch}, done.Near)
	w.Expect("len(done.NearPreview)", 0, len(done.NearPreview))
	w.ExpectHits("recall", obj{"query": "landlord"}, "Joann Leeds is the landlord./current")
}

func TestErase_CountsEachWorkspaceOnceAcrossPages(t *testing.T) {
	w := servicetest.New(t)
	w.ImportRows(900, func(i int) importer.Row {
		agent, text := fmt.Sprintf("acme:m%d:a%d", i%3, i%2), "HIV positive"
		if i%3 < 2 && i < 750 {
			text = "Jane Roe"
		}
		return importer.Row{AgentID: agent, Draft: memory.Draft{Content: fmt.Sprint(text, ", note ", i)}}
	})
	var calls int
	expected := []erasure.WorkspaceCount{{Workspace: "acme:m0:*", Matching: 250, Others: 50}, {Workspace: "acme:m1:*", Matching: 250, Others: 50}}
	report, err := api.Subject(t.Context(), w.NewPagedClient(&calls), matching("Jane Roe"))
	w.Expect("report.Workspaces", expected, report.Workspaces)
	w.Expect("calls", 2, calls)
	w.RequireNoError(err)
	preview, done := erase(w, w.NewPagedClient(&calls), matching("Jane Roe"))
	w.Expect("preview.Workspaces", expected, preview.Workspaces)
	w.Expect("done.Workspaces", expected, done.Workspaces)
}

func TestErase_AgentRestrictsSearchOrSelectsAll(t *testing.T) {
	w := servicetest.New(t)
	const subjectAgent, other = "acme:patient-17:nurse", "acme:patient-170:nurse"
	for _, agent := range []string{subjectAgent, other} {
		w.CallTool("create_agent", obj{"agent_id": agent, "description": "Oncology notes"})
		w.Remember("Jane Roe called.", obj{"agent_id": agent})
		w.Remember("HIV positive.", obj{"agent_id": agent})
	}
	all := erasure.SubjectQuery{Agent: new("acme:patient-17:*")}
	w.SetHold(*all.Agent, "Privileged")
	report, err := api.Subject(t.Context(), w.Client(), all)
	w.Expect("len(report.Memories)", 2, len(report.Memories))
	w.Expect("len(report.Remarks)", 1, len(report.Remarks))
	w.Expect("len(report.Holds)", 1, len(report.Holds))
	w.RequireNoError(err)
	w.Expect("report.Remarks[0].Text", "Oncology notes", report.Remarks[0].Text)
	_, done := erase(w, w.Client(), all)
	w.Expect("len(done.Erased)", 0, len(done.Erased))
	w.ReleaseHold(*all.Agent)

	_, done = erase(w, w.Client(), erasure.SubjectQuery{Matching: []string{"Jane Roe"}, Agent: all.Agent})
	w.Expect("len(done.Erased)", 1, len(done.Erased))
	w.Expect("done.Searched", 1, done.Searched)
	erase(w, w.Client(), all)
	remaining, _ := erase(w, w.Client(), all)
	w.Expect("len(remaining.Preview)", 0, len(remaining.Preview))
	_, found := w.FindText("Jane Roe", "HIV", "Oncology", "Privileged")
	w.Expect("len(found)", 3, len(found))
	for _, f := range found {
		w.Expect("f.AgentID", other, f.AgentID)
	}
	w.ExpectValidStore()
}

func TestErase_RejectsBlankOrUnknownScope(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Jane Roe called.")
	for _, arguments := range []obj{
		{}, {"agent": ""}, {"agent": "acme:matter-471:*"}, {"agent": "acme:matter-4711:nobody", "matching": "Jane Roe"},
		{"agent": matter, "matching": ""}, {"agent": matter, "matching": []string{" "}},
	} {
		t.Run(fmt.Sprint(arguments), func(t *testing.T) {
			w := w.InSubtest(t)
			for _, operation := range []string{"subject", "erase"} {
				if reply, err := w.CallOperation(operation, arguments); err == nil {
					t.Errorf("%s %v: got %s", operation, arguments, reply)
				}
			}
		})
	}
}

func TestErase_ReportsPartialAccessRegardlessOfContent(t *testing.T) {
	w := servicetest.New(t)
	walled := w.Caller.Principal
	walled.Deny = []memory.Scope{"acme:secret:*"}
	incompleteNotices := func(call api.Client) []string {
		report, err := api.Subject(t.Context(), call, matching("Jane Roe"))
		w.RequireNoError(err)
		preview, done := erase(w, call, matching("Jane Roe"))
		return []string{report.Incomplete, preview.Incomplete, done.Incomplete}
	}
	w.Expect("incompleteNotices", []string{"", "", ""}, incompleteNotices(w.Client()))
	before := incompleteNotices(w.ClientFor(walled))
	for _, sentence := range before {
		w.ExpectContains("incomplete", sentence, "Your rights do not cover the whole tenant")
	}
	w.CallTool("create_agent", obj{"agent_id": "acme:secret:x"})
	w.Remember("Jane Roe called.", obj{"agent_id": "acme:secret:x"})
	w.Expect("incompleteNotices", before, incompleteNotices(w.ClientFor(walled)))
}

func TestErase_KeepsItsOwnReason(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("The general counsel is Ann Poe.")
	w.SetDate("2026-02-01").CallTool("update_memory", obj{"memory_id": id, "content": "The general counsel is Bo Lund.", "reason": "Ann Poe left"})
	erase(w, w.Client(), matching("Ann Poe"))
	history, err := api.FullHistory(t.Context(), w.NewInstance().Client(), jdoe, id)
	w.RequireNoError(err)
	w.Expect("history.Redactions[0].Reason", "request 14", history.Redactions[0].Reason)
	w.Expect("history.Redactions[1].Reason", "request 14", history.Redactions[1].Reason)
}

func TestUpdate_SucceedsAfterUpcomingVersionIsErased(t *testing.T) {
	for name, test := range map[string]struct {
		change     obj
		now, later []string
	}{
		"retract": {change: obj{"retract": true}},
		"correct": {obj{"content": "Dose 6 mg.", "provenance": "corrected"}, []string{"Dose 6 mg./current"}, nil},
		"retag":   {change: obj{"tags": "dose"}, now: []string{"Dose 5 mg./current"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			id := w.Remember("Dose 5 mg.")
			w.CallTool("update_memory", obj{"memory_id": id, "content": "Dose 9 mg, says Ann Poe.", "valid_from": "2026-09-01"})
			w.EraseText("Ann Poe")
			test.change["memory_id"], test.change["expected_version"] = id, 2
			w.SetDate("2026-03-01").CallTool("update_memory", test.change)
			w.ExpectHits("recall_current", obj{}, test.now...)
			w.SetDate("2026-10-01").ExpectHits("recall_current", obj{}, test.later...)
			w.ExpectValidStore()
		})
	}
}

func TestErase_RejectsReasonQuotingErasedText(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("HIV", obj{"title": "Jane Roe"})
	for operation, arguments := range map[string]obj{
		"redact_memory": {"agent_id": jdoe, "memory_id": id, "reason": "She does not have HIV"},
		"erase":         {"agent": matter, "reason": "She does not have HIV"},
	} {
		t.Run(operation, func(t *testing.T) {
			w := w.InSubtest(t)
			_, err := w.CallOperation(operation, arguments)
			w.ExpectContains("fmt.Sprint(err)", fmt.Sprint(err), "reasons are stored")
		})
	}
}
