package audit_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
)

func listReads(w *servicetest.Harness, arguments obj) []audit.Read {
	w.Helper()
	result, _ := servicetest.Call[audit.AccessResult](w, "access_log", arguments)
	return result.Reads
}

func TestReplay_RebuildsShownVersions(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("60 days")
	w.Remember(strings.Repeat("long ", 400))
	w.Caller.Conversation, w.Caller.OnBehalfOf = "c-1", "jdoe"
	before := w.CallTool("recall", obj{"query": "*"})
	cut := w.CallTool("recall", obj{"query": "long", "max_chars": 900})
	w.SetDate("2026-02-01").CallTool("update_memory", obj{"memory_id": id, "content": "90 days"})
	after := w.CallTool("recall", obj{"query": "days"})
	w.Expect("cut.Results[0].Truncated", true, cut.Results[0].Truncated)
	w.Expect("before.Ledger.Seq + 1", after.Ledger.Seq, before.Ledger.Seq+1)
	for _, shown := range []servicetest.Reply{before, cut, after} {
		replayed, err := api.Replay(t.Context(), w.NewInstance().Client(), shown.Receipt)
		w.RequireNoError(err)
		w.Expect("len(replayed.Shown)", len(shown.Results), len(replayed.Shown))
		for i, hit := range shown.Results {
			again := replayed.Shown[i]
			// A truncated hit is compact.
			w.Expect("again.Status", cmp.Or(hit.Status, "current"), again.Status)
			w.Expect("again.Version", max(hit.Version, 1), again.Version)
			w.Expect("again.Content", hit.Content, again.Content)
		}
	}
	first := listReads(w, obj{"conversation": "c-1"})[0]
	w.Expect("first.ID", before.Receipt, first.ID)
	w.Expect("first.OnBehalfOf", "jdoe", first.OnBehalfOf)
	w.Expect("first.Tool", "memanto_recall", first.Tool)
	w.Expect("recall.Receipt", "", w.CallTool("recall", obj{"query": "nothing"}).Receipt)
	w.Expect("len(audit_log.Entries)", 4, len(w.CallTool("audit_log", nil).Entries))
}

func TestAccessLog_StaleOnlyListsInvalidatedReads(t *testing.T) {
	for expected, change := range map[string]obj{
		"":            {"content": "90 days"},
		"corrected":   {"content": "90 days", "provenance": "corrected"},
		"corrected ":  {"content": "90 days", "valid_from": "2026-01-01"},
		"retracted":   {"retract": true},
		"quarantined": {"quarantine": true, "reason": "r"},
		"erased":      nil,
	} {
		t.Run(expected, func(t *testing.T) {
			w := servicetest.New(t)
			id := w.Remember("60 days")
			w.Remember("sound")
			w.SetDate("2026-01-11").CallTool("recall", obj{"query": "days"})
			w.CallTool("recall", obj{"query": "sound"})
			if w.SetDate("2026-02-01"); change == nil {
				w.CallTool("redact_memory", obj{"memory_id": id, "reason": "r"})
			} else {
				change["memory_id"] = id
				w.CallTool("update_memory", change)
			}
			w.CallTool("recall", obj{"query": "days"}) // this one saw the change
			var actual []string
			for _, read := range listReads(w, obj{"stale_only": true}) {
				actual = append(actual, read.Shown[0].Since)
			}
			w.Expect("actual", strings.TrimSpace(expected), strings.Join(actual, ","))
		})
	}
}

func TestAuditLog_NewestFirstIsReverseOrder(t *testing.T) {
	w := servicetest.New(t)
	for round := range 3 {
		w.ImportRows(120, func(i int) importer.Row {
			return importer.Row{AgentID: fmt.Sprintf("acme:m-%d:a", i%(40+round)), Draft: memory.Draft{Content: fmt.Sprint(round, " ", i)}}
		})
		w.SetHold(fmt.Sprintf("acme:m-%d:*", round))
		w.SetDate(fmt.Sprint("2026-02-0", round+1))
		if round == 1 {
			w.RequireNoError(w.Service.Repository.UpdateIndexes(t.Context(), nil))
		}
	}
	for _, request := range []audit.AuditRequest{{}, {AgentID: "acme:*"}, {AgentID: "acme:m-1:*"}, {Since: "2026-02-01", Until: "2026-02-01"}} {
		var orders [2][]string
		for i := range orders {
			request.NewestFirst, request.Limit = i == 1, new(37)
			for page, err := range api.Pages(t.Context(), w.Client(), "audit_log", &request, &request.Cursor, func(p *audit.AuditResult) string { return p.NextCursor }) {
				w.RequireNoError(err)
				for _, e := range page.Entries {
					orders[i] = append(orders[i], e.Hash)
				}
			}
		}
		slices.Reverse(orders[1])
		if value := len(orders[0]); value <= 5 {
			w.Errorf(`len(orders[0]) = %v, expected > 5`, value)
		}
		w.Expect("orders[1]", orders[0], orders[1])
	}
}

func TestAccessLog_CountsStaleVersionsBeyondTheListedOnes(t *testing.T) {
	const memoryCount, listedCount = 205, 200
	w := servicetest.New(t)
	w.ImportRows(memoryCount, func(i int) importer.Row { return importer.Row{Draft: memory.Draft{Content: fmt.Sprint("note ", i)}} })
	_, err := w.CallOperation("export", obj{"agent": servicetest.Jdoe})
	w.RequireNoError(err)
	w.SetDate("2026-02-01").EraseMatching("note")
	result, _ := servicetest.Call[audit.AccessResult](w, "access_log", obj{"stale_only": true})
	if export := result.Reads[0]; len(export.Shown) != listedCount || export.More != memoryCount-listedCount || result.Incomplete == "" {
		t.Errorf("%d versions are listed and %d counted, with incomplete %q", len(export.Shown), export.More, result.Incomplete)
	}
}
