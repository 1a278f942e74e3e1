package brief_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/brief"
)

func contents(hits service.Hits) (texts []string) {
	for _, hit := range hits {
		texts = append(texts, hit.Content)
	}
	return texts
}

// newLargeWorkspace has three actors and some memories from December, then a week's work and a contract's forty clauses.
func newLargeWorkspace(t testing.TB, size int) (w *servicetest.Harness, rules, deadlines, decisions []string) {
	w = servicetest.New(t)
	actors := []string{jdoe, sibling, "acme:matter-4711:bot"}
	w.ImportRows(size, func(i int) importer.Row {
		content := fmt.Sprintf("Call %d with Acme: the supplier's finance director confirmed the delivery schedule for the Leeds warehouse and asked for revised figures.", i)
		return importer.Row{AgentID: actors[i%3], CreatedAt: "2025-12-01", Draft: memory.Draft{Content: content, Type: []string{"fact", "event", "decision"}[i%10/4]}}
	})
	store := func(agent, kind, content, due string) string {
		w.CallTool("create_agent", obj{"agent_id": agent})
		w.Remember(content, obj{"agent_id": agent, "memory_type": kind, "due_at": due})
		return content
	}
	for i := range 6 {
		rule := fmt.Sprintf("Rule %d: every letter to the other side must be approved by the supervising partner, and marked without prejudice where it discusses settlement.", i)
		rules = append(rules, store(append(actors, "acme:shared:firm")[i%4], "instruction", rule, ""))
		deadline := fmt.Sprintf("Step %d: serve the signed witness statement of Acme's operations manager on the defendant's solicitors, with its exhibits.", i)
		deadlines = append(deadlines, store(actors[i%3], []string{"commitment", "fact"}[i%2], deadline, fmt.Sprint("in ", 6*i, " days")))
	}
	for _, decision := range []string{
		"We will not apply for summary judgment until the expert has reported on the cause of the warehouse flood, and on its cost.",
		"Disclosure is limited to the mailboxes of the three directors who negotiated the supply agreement with the defendant in Leeds.",
	} {
		decisions = append([]string{store(jdoe, "decision", decision, "")}, decisions...)
	}
	store(jdoe, "commitment", "Renew the standstill agreement.", "in 31 days")
	store("acme:matter-9:u", "instruction", "Globex is another matter.", "tomorrow")
	store("acme:shared:firm", "fact", "Globex is no rule.", "")
	var clauses []string
	for i := range 40 {
		clauses = append(clauses, fmt.Sprintf("MSA clause %d: the supplier must keep records of each delivery for six years, and open them to Acme's auditors on ten days' notice.", i))
	}
	w.CallTool("batch_remember", obj{"memories": clauses, "source_uri": "dms://msa.pdf"})
	return w, rules, deadlines, decisions
}

func TestBrief_SummarizesLargeWorkspace(t *testing.T) {
	w, rules, deadlines, decisions := newLargeWorkspace(t, 345)
	actual, raw := servicetest.Call[brief.BriefResult](w, "brief", obj{"agent_id": matter})
	w.Expect("contents", rules, slices.Sorted(slices.Values(contents(actual.Instructions))))
	w.Expect("contents", deadlines, contents(actual.Due))
	w.Expect("contents[:2]", decisions, contents(actual.Decisions)[:2])
	w.Expect("contents", []string{"Renew the standstill agreement."}, contents(actual.Open))
	w.Expect("actual.Omitted+len", 40, actual.Omitted["changed"]+len(actual.Changed))
	text := len(strings.Join(contents(slices.Concat(actual.Instructions, actual.Due, actual.Open, actual.Changed, actual.Decisions, actual.Facts)), ""))
	t.Logf("%d of %d characters are memory text", text, len(raw))
	if len(raw) > 6000 || 2*text < len(raw) || strings.Contains(raw, "Globex") {
		t.Errorf("%d of %d characters are memory text: %s", text, len(raw), raw)
	}

	for _, size := range []int{500, 1500} {
		small, raw := servicetest.Call[brief.BriefResult](w, "brief", obj{"agent_id": matter, "max_chars": size})
		if value := len(raw); value > size {
			w.Errorf("len(raw) = %v, expected <= %v", value, size)
		}
		if value := small.Omitted["due"]; value <= 0 {
			w.Errorf(`small.Omitted['due'] = %v, expected > 0`, value)
		}
		w.Expect("small.Omitted['due'] + len(small.Due)", 6, small.Omitted["due"]+len(small.Due))
	}
	walled := w.WithKey(access.KeyRequest{Name: "k", Role: "reader", Deny: []string{"acme:shared:*", sibling}})
	_, raw = servicetest.Call[brief.BriefResult](walled, "brief", obj{"agent_id": matter})
	w.ExpectOmits("raw", raw, "shared:firm")
	w.ExpectOmits("raw", raw, sibling)
	w.ExpectContains("raw", raw, "may not read acme:shared:*")
	w.ExpectContains("raw", raw, `"principal":"os:test"`)
}

func TestBrief_ListsEachMemoryOnce(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("The lease ends in May.")
	kept := w.Remember("Send the redline.", obj{"memory_type": "commitment", "due_at": "2026-01-12"})
	retractedID := w.Remember("Bill weekly.", obj{"memory_type": "instruction"})
	planned := w.Remember("Bill by post.", obj{"memory_type": "instruction"})
	w.SetDate("2026-02-01").CallTool("update_memory", obj{"memory_id": kept, "done": true})
	w.CallTool("update_memory", obj{"memory_id": retractedID, "retract": true})
	w.CallTool("update_memory", obj{"memory_id": planned, "content": "Bill by mail.", "valid_from": "2026-06-01"})
	actual, _ := servicetest.Call[brief.BriefResult](w, "brief", obj{"focus": "lease"})
	w.Expect("contents(actual.Instructions)", []string{"Bill by post.", "Bill by mail."}, contents(actual.Instructions))
	w.Expect("contents(actual.Due)", []string(nil), contents(actual.Due))
	w.Expect("contents(actual.Relevant)", []string{"The lease ends in May."}, contents(actual.Relevant))
	w.Expect("contents(actual.Changed)", []string{"Bill weekly.", "Send the redline."}, contents(actual.Changed))
	w.Expect("actual.Changed[0].Status", "retracted", actual.Changed[0].Status)
	w.Expect("actual.Changed[1].Metadata.Done", true, actual.Changed[1].Metadata.Done)
	w.Expect("actual.Since", "2026-01-25T00:00:00Z", actual.Since)
}

func BenchmarkBrief_WarmCache(b *testing.B) {
	w, _, _, _ := newLargeWorkspace(b, 10_000)
	w.CallTool("brief", obj{"agent_id": matter})
	for b.Loop() {
		_, err := w.TryTool("brief", obj{"agent_id": matter})
		w.RequireNoError(err)
	}
}

func TestBrief_ShowsPlannedEndDate(t *testing.T) {
	w := servicetest.New(t)
	discount := w.Remember("Acme has a discount.")
	rule := w.Remember("Bill by post.", obj{"memory_type": "instruction"})
	w.CallTool("update_memory", obj{"memory_id": discount, "retract": true, "valid_from": "2026-06-01"})
	w.CallTool("update_memory", obj{"memory_id": rule, "content": "Bill by mail.", "valid_from": "2026-06-01"})
	actual, _ := servicetest.Call[brief.BriefResult](w, "brief", obj{})
	w.Expect("contents(actual.Instructions)", []string{"Bill by post.", "Bill by mail."}, contents(actual.Instructions))
	w.Expect("contents(actual.Changed)", []string{"Acme has a discount."}, contents(actual.Changed))
	for _, hit := range slices.Concat(actual.Instructions[:1], actual.Changed) {
		w.Expect("hit.Status", "", hit.Status)
		w.Expect("hit.Metadata.ValidFrom", "", hit.Metadata.ValidFrom)
		w.Expect("hit.Metadata.ValidTo", "2026-05-31T23:59:59.999999Z", hit.Metadata.ValidTo)
	}
}

func TestBrief_IncludesDeadlineOfUpcomingVersion(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Jo files the reply.", obj{"memory_type": "commitment"})
	w.CallTool("update_memory", obj{"memory_id": id, "content": "Al files the reply.", "valid_from": "in 2 days", "due_at": "in 3 days"})
	actual, _ := servicetest.Call[brief.BriefResult](w, "brief", obj{})
	w.Expect("contents(actual.Due)", []string{"Al files the reply."}, contents(actual.Due))
	w.Expect("contents(actual.Open)", []string(nil), contents(actual.Open))
}

func TestBrief_FocusKeepsRecentChanges(t *testing.T) {
	w := servicetest.New(t)
	for i := range 25 {
		w.Remember(fmt.Sprint("The rent of unit ", i, " is unpaid."))
	}
	actual, _ := servicetest.Call[brief.BriefResult](w, "brief", obj{"focus": "rent"})
	w.Expect("len(actual.Relevant)", 10, len(actual.Relevant))
	w.Expect("len(actual.Changed) + actual.Omitted['changed']", 15, len(actual.Changed)+actual.Omitted["changed"])
}

func TestBrief_IncludesOrCountsEveryCurrentMemory(t *testing.T) {
	w, _, _, _ := newLargeWorkspace(t, 100)
	currentCount := len(w.CallTool("recall_current", obj{"agent_id": matter, "query": "*", "limit": 100, "compact": true}).Results)
	currentCount += len(w.CallTool("recall_current", obj{"agent_id": matter, "query": "*", "limit": 100, "compact": true, "offset": currentCount}).Results)
	const sharedRules = 1
	for _, size := range []int{600, 6000, 48_000} {
		actual, _ := servicetest.Call[brief.BriefResult](w, "brief", obj{"agent_id": matter, "max_chars": size})
		counted := 0
		for _, section := range actual.Sections() {
			counted += len(section.Hits) + section.Omitted
		}
		w.Expect("counted", currentCount+sharedRules, counted)
	}
}

func TestBrief_ReservesBudgetForEachCategory(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Anaphylaxis to penicillin.")
	w.Remember("The limitation period ends.", obj{"due_at": "2026-04-07"})
	w.Remember("Never contact the opposing party.", obj{"memory_type": "instruction"})
	for i := range 60 {
		w.Remember(fmt.Sprint("Onboarding item ", i, ", which nobody closed."), obj{"due_at": "600 days ago"})
		w.Remember(fmt.Sprint("Chase the invoice of unit ", i), obj{"due_at": "2026-02-27"})
		w.Remember(fmt.Sprint("Seems to like layout ", i), obj{"memory_type": "preference", "confidence": 0.4})
		w.Remember(fmt.Sprint("Attended appointment ", i), obj{"memory_type": "event"})
	}
	w.SetDate("2026-03-01").Remember("File the appeal.", obj{"due_at": "tomorrow"})
	actual, _ := servicetest.Call[brief.BriefResult](w, "brief", obj{})
	w.Expect("actual.Facts[0].Content", "Anaphylaxis to penicillin.", actual.Facts[0].Content)
	w.Expect("contents", []string{"The limitation period ends."}, contents(actual.Open))
	w.Expect("actual.Instructions[0].Content", "Never contact the opposing party.", actual.Instructions[0].Content)
	w.Expect("actual.Due.Content", "File the appeal.", actual.Due[len(actual.Due)-1].Content)
}

func TestBrief_KeepsCreatedAtForRelativeDate(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("The hearing is tomorrow.")
	actual, _ := servicetest.Call[brief.BriefResult](w.SetDate("2026-03-01"), "brief", obj{})
	w.Expect("actual.Facts[0].Metadata.CreatedAt", "2026-01-10", actual.Facts[0].Metadata.CreatedAt[:10])
}

func TestBrief_AlwaysIncludesPinned(t *testing.T) {
	w := servicetest.New(t)
	var pinned []string
	for i := range 80 {
		rule := fmt.Sprintf("Rule %d: every letter to the other side must be approved by the supervising partner before it is sent.", i)
		w.RememberIn([]string{jdoe, sibling}[i%2], rule, obj{"memory_type": "instruction", "pinned": i < 5})
		w.Remember(fmt.Sprint("Serve statement ", i, " on the defendant's solicitors."), obj{"due_at": "tomorrow"})
		if i < 5 {
			pinned = append(pinned, rule)
		}
	}
	w.Remember("The claimant.", obj{"party": obj{"name": "Acme Ltd", "role": "client"}})
	actual, _ := servicetest.Call[brief.BriefResult](w, "brief", obj{"agent_id": matter})
	w.Expect("contents", pinned, slices.Sorted(slices.Values(contents(actual.Pinned))))
	if value := actual.Omitted["instructions"]; value <= 0 {
		w.Errorf(`actual.Omitted['instructions'] = %v, expected > 0`, value)
	}
	w.Expect("len(actual.Parties)+actual.Omitted['parties']", 1, len(actual.Parties)+actual.Omitted["parties"])

	own, _ := servicetest.Call[brief.BriefResult](w, "brief", obj{"agent_id": jdoe})
	w.Expect("len(own.Pinned)", 5, len(own.Pinned))
	w.CallTool("update_memory", obj{"agent_id": actual.Pinned[0].AgentID, "memory_id": actual.Pinned[0].ID, "pinned": false})
	actual, _ = servicetest.Call[brief.BriefResult](w, "brief", obj{"agent_id": matter})
	w.Expect("len(actual.Pinned)", 4, len(actual.Pinned))
}

func TestBrief_KeepsExplicitTitle(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Penicillin", obj{"title": "Allergies"})
	w.ExpectContains("brief.Raw", w.CallTool("brief", nil).Raw, `"title":"Allergies"`)
}
