package recall_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/brief"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/review"
)

func expectEqual(t testing.TB, name string, expected, actual any) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("%s (-expected +actual):\n%s", name, diff)
	}
}

func contentsOf(hits []service.Hit) (contents []string) {
	for _, hit := range hits {
		contents = append(contents, hit.Content)
	}
	return contents
}

func TestRecall_RanksLatestOfSeriesFirst(t *testing.T) {
	for _, layout := range []string{"2 January 2006", time.DateOnly, "Jan 2, 2006"} {
		t.Run(layout, func(t *testing.T) {
			w := servicetest.New(t)
			var readings []string // latest first
			for month := range 24 {
				date := time.Date(2025, time.December-time.Month(month), 3, 0, 0, 0, 0, time.UTC)
				readings = append(readings, fmt.Sprintf("eGFR was %d on %s.", 38+month, date.Format(layout)))
			}
			for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(readings)) {
				w.Remember(readings[i])
			}
			expectEqual(t, "first page", readings[:10], contentsOf(w.CallTool("recall_current", obj{"query": "eGFR"}).Results))
			expectEqual(t, "second page", readings[10:20], contentsOf(w.CallTool("recall_current", obj{"query": "eGFR", "offset": 10}).Results))
			expectEqual(t, "hit for a named month", readings[20], w.CallTool("recall_current", obj{"query": "eGFR in April 2024"}).Results[0].Content)
			summary, _ := servicetest.Call[brief.BriefResult](w, "brief", obj{"max_chars": 1200})
			expectEqual(t, "brief's changes", readings[:1], contentsOf(summary.Changed))
			expectEqual(t, "brief's conflicts", 0, len(summary.NeedsReview))
		})
	}
}

func TestRecall_OrdersNewestByValidFrom(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Signed.", obj{"valid_from": "2025-01-31"})
	w.Remember("Terminated.", obj{"valid_from": "2025-05-05"})
	w.Remember("Undated.")
	w.Remember("Served.", obj{"valid_from": "2025-04-09"})
	w.ExpectHits("recall_current", obj{"order": "newest"}, "Terminated./current", "Served./current", "Signed./current", "Undated./current")
}

// newConflict stores conflicting fees in two agents, and returns their ids.
func newConflict(t *testing.T) (w *servicetest.Harness, first, second string) {
	w = servicetest.New(t)
	first = w.Remember("The fixed fee for the Halden acquisition is 420,000.")
	return w, first, w.SetDate("2026-01-12").RememberIn(servicetest.Sibling, "The fixed fee for the Halden acquisition is 480,000.")
}

// conflictsByID returns conflicts_with for each hit that has one.
func conflictsByID(hits []service.Hit) map[string][]string {
	conflicts := map[string][]string{}
	for _, hit := range hits {
		if hit.ConflictsWith != nil {
			conflicts[hit.ID] = hit.ConflictsWith
		}
	}
	return conflicts
}

func recallConflicts(w *servicetest.Harness, agent string) map[string][]string {
	return conflictsByID(w.CallTool("recall_current", obj{"agent_id": agent, "query": "fee"}).Results)
}

func TestRecall_MarksBothSidesOfOpenConflict(t *testing.T) {
	w, first, second := newConflict(t)
	both := map[string][]string{first: {second}, second: {first}}
	expectEqual(t, "workspace", both, recallConflicts(w.NewInstance(), matter))
	expectEqual(t, "first agent alone", map[string][]string{first: {second}}, recallConflicts(w.NewInstance(), jdoe))
	summary, _ := servicetest.Call[brief.BriefResult](w, "brief", obj{"agent_id": matter})
	expectEqual(t, "brief", both, conflictsByID(summary.NeedsReview))
	earlier := w.CallTool("recall_as_of", obj{"agent_id": matter, "query": "fee", "as_of_date": "2026-01-11"})
	expectEqual(t, "before the second", map[string][]string{}, conflictsByID(earlier.Results))

	w.CallTool("update_memory", obj{"memory_id": first, "tags": "fees"})
	expectEqual(t, "after a new tag", both, recallConflicts(w, matter))

	walled := w.WithKey(access.KeyRequest{Name: "walled", Role: "admin", Deny: []string{servicetest.Sibling}})
	expectEqual(t, "behind a wall", map[string][]string{}, recallConflicts(walled, matter))
	if log := walled.CallTool("audit_log", obj{"agent_id": matter}).Raw; strings.Contains(log, "open_conflict") {
		t.Errorf("the audit log shows a conflict with a walled agent: %s", log)
	}
}

func TestRecall_ConflictMarkEnds(t *testing.T) {
	decide := func(verdict string) func(*servicetest.Harness, string) {
		return func(w *servicetest.Harness, _ string) {
			queue, err := api.Invoke[review.ReviewsResult](w.Context(), w.Client(), "list_reviews", obj{})
			w.RequireNoError(err)
			_, err = w.CallOperation("review", obj{"id": queue.Reviews[0].ID, "verdict": verdict, "reason": "checked"})
			w.RequireNoError(err)
		}
	}
	for name, resolve := range map[string]func(w *servicetest.Harness, first string){
		"keep both":  decide("keep-both"),
		"keep later": decide("keep-later"),
		"correction": func(w *servicetest.Harness, id string) {
			w.CallTool("update_memory", obj{"memory_id": id, "content": "Disbursements are billed at cost.", "provenance": "corrected"})
		},
		"quarantine": func(w *servicetest.Harness, id string) {
			w.CallTool("update_memory", obj{"memory_id": id, "quarantine": true})
		},
		"erasure": func(w *servicetest.Harness, id string) {
			w.CallTool("redact_memory", obj{"memory_id": id, "reason": "request"})
		},
		"deletion": func(w *servicetest.Harness, _ string) { w.CallTool("delete_agent", nil) },
	} {
		t.Run(name, func(t *testing.T) {
			w, first, _ := newConflict(t)
			resolve(w.SetDate("2026-01-20"), first)
			expectEqual(t, "conflicts", map[string][]string{}, recallConflicts(w, matter))
			w.ExpectValidStore()
		})
	}
}

func TestUpdate_RecordsConflictOfNewContent(t *testing.T) {
	w := servicetest.New(t)
	first := w.Remember("The fixed fee for the Halden acquisition is 420,000.")
	second := w.Remember("Nothing is agreed yet.")
	w.CallTool("update_memory", obj{"memory_id": second, "content": "The fixed fee for the Halden acquisition is 480,000."})
	expectEqual(t, "conflicts", map[string][]string{first: {second}, second: {first}}, recallConflicts(w, jdoe))
}

func TestRecall_FindsRetractedMemoryAndItsReason(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Takes lisinopril 10 mg daily.")
	w.Remember("Takes metformin 500 mg daily.")
	w.SetDate("2026-02-01").CallTool("update_memory", obj{"memory_id": id, "retract": true, "reason": "Angioedema"})

	expectEqual(t, "notice for its name", recall.RetractedMatch, w.CallTool("recall_current", obj{"query": "takes lisinopril"}).NoticeCode)
	expectEqual(t, "notice for another name", "", w.CallTool("recall_current", obj{"query": "takes metformin"}).NoticeCode)
	hit := w.ExpectHits("recall", obj{"query": "angioedema"}, "Takes lisinopril 10 mg daily./retracted").Results[0]
	expectEqual(t, "reason", "Angioedema", hit.Reason)

	w.CallTool("redact_memory", obj{"memory_id": id, "fields": "reason", "reason": "request"})
	w.ExpectHits("recall", obj{"query": "angioedema"})
}

func TestBrief_RanksUpcomingEventWithDeadlines(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("The trial starts.", obj{"memory_type": "event", "valid_from": "2026-02-03"})
	w.Remember("File the bundle.", obj{"due_at": "2026-02-05"})
	for i := range 80 {
		w.Remember(fmt.Sprintf("Exhibit %c%c is a letter from the supplier about late deliveries to the warehouse.", 'A'+i%26, 'A'+i/26))
	}
	for _, today := range []string{"2026-02-01", "2026-02-03"} {
		summary, _ := servicetest.Call[brief.BriefResult](w.SetDate(today), "brief", obj{})
		expectEqual(t, "due on "+today, []string{"The trial starts.", "File the bundle."}, contentsOf(summary.Due))
	}
}

func TestRecall_KeepsCopiesWithDifferentTagsApart(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("The limit is six years.", obj{"tags": "jurisdiction:uk"})
	w.Remember("The limit is six years.", obj{"tags": "jurisdiction:us-ny"})
	expectEqual(t, "hits", 2, len(w.CallTool("recall_current", obj{"query": "limit"}).Results))
}

func TestUpdate_RecordsConflictOfReinstatedContent(t *testing.T) {
	for name, undo := range map[string]obj{"retract": {"retract": false}, "restore_version": {"restore_version": 1}} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			first := w.Remember("The fixed fee for the Halden acquisition is 420,000.")
			w.SetDate("2026-01-11").CallTool("update_memory", obj{"memory_id": first, "retract": true})
			second := w.Remember("The fixed fee for the Halden acquisition is 480,000.")
			undo["memory_id"] = first
			w.SetDate("2026-01-12").CallTool("update_memory", undo)
			expectEqual(t, "conflicts", map[string][]string{first: {second}, second: {first}}, recallConflicts(w, jdoe))
		})
	}
}

func TestRecall_DigitsInNameIdentifySeries(t *testing.T) {
	w := servicetest.New(t)
	for month := range 12 {
		date := time.Date(2024, time.January+time.Month(month*5%12), 3, 0, 0, 0, 0, time.UTC)
		w.Remember(fmt.Sprintf("Vitamin B12 was %d on %s.", 300+date.Month(), date.Format(time.DateOnly)))
	}
	w.Remember("Vitamin B6 was 40 on 2025-06-03.")
	expected := []string{"Vitamin B12 was 312 on 2024-12-03.", "Vitamin B12 was 311 on 2024-11-03."}
	expectEqual(t, "hits", expected, contentsOf(w.CallTool("recall_current", obj{"query": "vitamin B12", "limit": 2}).Results))
}

func TestRecall_FindsRetractionReasonAfterNewTag(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Lisinopril 10 mg daily.")
	w.SetDate("2026-01-11").CallTool("update_memory", obj{"memory_id": id, "retract": true, "reason": "Angioedema"})
	w.SetDate("2026-01-12").CallTool("update_memory", obj{"memory_id": id, "tags": "medication"})
	hit := w.ExpectHits("recall", obj{"query": "angioedema"}, "Lisinopril 10 mg daily./retracted").Results[0]
	expectEqual(t, "reason", "Angioedema", hit.Reason)
}

func TestUpdate_PlannedContentIsMarkedAsConflictOnceCurrent(t *testing.T) {
	w := servicetest.New(t)
	first := w.Remember("The fixed fee for the Halden acquisition is 420,000.")
	second := w.Remember("Nothing is agreed yet.")
	w.SetDate("2026-01-11").CallTool("update_memory", obj{
		"memory_id": second, "content": "The fixed fee for the Halden acquisition is 480,000.", "valid_from": "2026-03-01",
	})
	expectEqual(t, "conflicts before", map[string][]string{}, recallConflicts(w, jdoe))
	expectEqual(t, "conflicts after", map[string][]string{first: {second}, second: {first}}, recallConflicts(w.SetDate("2026-03-02"), jdoe))
}
