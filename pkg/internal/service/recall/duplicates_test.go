package recall_test

import (
	"fmt"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
)

func recallCurrent(w *servicetest.Harness, arguments obj) recall.RecallResult {
	result, _ := servicetest.Call[recall.RecallResult](w, "recall_current", arguments)
	return result
}

func TestRecall_CollapsesDuplicates(t *testing.T) {
	const rule, duplicateText = "The client never takes calls on Fridays or during the school run.", "The client prefers morning calls."
	w := servicetest.New(t)
	w.Remember(rule)
	for n := range 15 {
		w.Remember(duplicateText, obj{"source": fmt.Sprint("session-", n)})
	}
	w.RememberIn("acme:matter-4711:ann", duplicateText)
	w.RememberIn("acme:matter-12:ann", duplicateText)
	for _, compact := range []bool{false, true} {
		copies := map[string]int{}
		for _, hit := range recallCurrent(w, obj{"agent_id": "acme:*", "query": "client calls", "compact": compact}).Results {
			workspace, _ := memory.Scope(hit.AgentID).Workspace()
			copies[fmt.Sprint(workspace, " ", hit.Content)] = hit.Copies
		}
		w.Expect("copies", map[string]int{"acme:matter-4711:* " + rule: 0, "acme:matter-4711:* " + duplicateText: 16, "acme:matter-12:* " + duplicateText: 0}, copies)
	}
	w.Expect("len(recallCurrent.Results)", 16, len(recallCurrent(w, obj{"query": "*", "limit": 100}).Results))
}

func TestRecall_CountsMatchesPerWorkspace(t *testing.T) {
	w := servicetest.New(t)
	for n := range 30 {
		w.RememberIn("acme:billing:bot", fmt.Sprintf("Globex invoice %d paid.", n+1))
	}
	w.RememberIn("acme:matter-12:jdoe", "We acted against Globex in a long dispute over supply terms.")
	w.RememberIn("acme:secret:jdoe", "Globex is to be bought.")
	walled := w.WithPrincipal(servicetest.NewWalledAdmin("acme:secret:*"))
	for _, offset := range []int{0, 30, 50} {
		actual := recallCurrent(walled, obj{"agent_id": "acme:*", "query": "Globex", "offset": offset}).Workspaces
		w.Expect("actual", map[string]int{"acme:billing:*": 30, "acme:matter-12:*": 1}, actual)
	}
	w.Expect("len(recallCurrent.Workspaces)", 0, len(recallCurrent(w, obj{"agent_id": "acme:billing:*", "query": "Globex"}).Workspaces))
}

func TestRecall_WarnsOfPartialNameMatch(t *testing.T) {
	const pardo = "Alex Pardo runs an agency in Berlin and prefers email to calls on weekdays."
	w := servicetest.New(t)
	w.Remember(pardo)
	w.Remember("Alex Brook met Rita Pardo.")
	known := recallCurrent(w, obj{"query": "Alex Pardo"})
	w.Expect("known.Results[0].Content", pardo, known.Results[0].Content)
	w.Expect("known.Notice", "", known.Notice)
	w.Expect("recallCurrent.Notice", "No hit has the whole name Alex Quinn, so they may be about a namesake.", recallCurrent(w, obj{"query": "Alex Quinn"}).Notice)
}

func TestRecall_MatchesEquivalentQuantityWithoutConflict(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Takes metformin 1 g daily.")
	w.Expect("ExpectHits.Notice", "", w.ExpectHits("recall_current", obj{"query": "1000 mg"}, "Takes metformin 1 g daily./current").Notice)
	w.Expect("len(Conflicts)", 0, len(w.CallTool("remember", obj{"content": "Takes metformin 1000 mg daily."}).Conflicts))
}

func TestRecallAsOf_ResolvesLastWeekFromAsOfDate(t *testing.T) {
	w := servicetest.New(t)
	w.SetDate("2026-02-03").Remember("A call about rent.")
	w.SetDate("2026-02-10").Remember("A call about fees.")
	w.SetDate("2026-03-03").Remember("A call about tax.")
	w.SetDate("2026-03-10").ExpectHits("recall_as_of", obj{"query": "call last week", "as_of_date": "2026-02-11", "limit": 1}, "A call about rent./current")
}
