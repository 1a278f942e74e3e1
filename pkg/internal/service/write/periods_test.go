package write_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/brief"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/review"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

func expectEqual(t testing.TB, name string, expected, actual any) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("%s (-expected +actual):\n%s", name, diff)
	}
}

// expectContentByDay checks which content is true on each day. "" means none.
func expectContentByDay(w *servicetest.Harness, expected map[string]string) {
	w.Helper()
	actual := map[string]string{}
	for day := range expected {
		actual[day] = ""
		for _, hit := range w.CallTool("recall_current", obj{"query": "*", "valid_at": day}).Results {
			actual[day] += hit.Content
		}
	}
	expectEqual(w, "content by day", expected, actual)
}

func mergeArguments(arguments, more obj) obj {
	merged := maps.Clone(arguments)
	maps.Copy(merged, more)
	return merged
}

func TestUpdate_BoundedChangeKeepsRemainder(t *testing.T) {
	const drug, hold = "Apixaban 5 mg twice daily.", "Apixaban held for colonoscopy."
	w := servicetest.New(t)
	id := w.Remember(drug, obj{"pinned": true})
	pause := obj{"memory_id": id, "content": hold, "valid_from": "2026-11-02", "valid_to": "2026-11-05"}
	w.ExpectError("update_memory", pause, apierror.InvalidArgument, "version 1 from 2026-11-06", "later_periods")

	nurse := w.WithKey(access.KeyRequest{Name: "nurse", Role: "writer"})
	written, _ := servicetest.Call[write.UpdateResult](nurse, "update_memory", mergeArguments(pause, obj{"later_periods": "keep"}))
	expectEqual(t, "periods", []service.Period{
		{Version: 1, ValidTo: "2026-11-01T23:59:59.999999Z"},
		{Version: 2, ValidFrom: "2026-11-02T00:00:00Z", ValidTo: "2026-11-05T23:59:59.999999Z"},
		{Version: 3, ValidFrom: "2026-11-06T00:00:00Z"},
	}, written.Periods)
	expectContentByDay(w, map[string]string{"2026-11-01": drug, "2026-11-05": hold, "2026-11-06": drug})
	remainder := w.CallTool("history", obj{"memory_id": id}).Versions[2]
	expectEqual(t, "restates", 1, remainder.Restates)
	expectEqual(t, "principal of the remainder", "os:test", remainder.Principal)

	after, _ := servicetest.Call[brief.BriefResult](w.SetDate("2026-11-10"), "brief", obj{})
	expectEqual(t, "pinned", drug, after.Pinned[0].Content)
	w.ExpectHits("recall", obj{"query": "apixaban"}, drug+"/current", hold+"/superseded")
}

func TestUpdate_RemainderCausesNoReview(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Apixaban 5 mg twice daily.")
	w.Remember("Avoid NSAIDs.", obj{"based_on": id})
	w.CallTool("update_memory", obj{"memory_id": id, "content": "Held.", "valid_from": "2026-11-02", "valid_to": "2026-11-05", "later_periods": "keep"})
	w.SetDate("2026-11-03").ExpectHits("recall_current", obj{"needs_review": true}, "Avoid NSAIDs./current")
	w.SetDate("2026-11-06").ExpectHits("recall_current", obj{"needs_review": true})
	w.CallTool("update_memory", obj{"memory_id": id, "tags": "anticoagulant"})
	w.ExpectHits("recall_current", obj{"needs_review": true})
}

func TestUpdate_NewContentDoesNotInheritEnd(t *testing.T) {
	w := servicetest.New(t)
	update := obj{"memory_id": w.Remember("Prednisone 40 mg.", obj{"valid_to": "tomorrow"}), "content": "Prednisone 5 mg daily, long term."}
	w.ExpectError("update_memory", update, apierror.InvalidArgument, "ends on 2026-01-11", "valid_to")
	w.CallTool("update_memory", mergeArguments(update, obj{"valid_to": "none"}))
	w.SetDate("2026-06-01").ExpectHits("recall_current", obj{}, "Prednisone 5 mg daily, long term./current")
}

func TestUpdate_MovedEventHasOneDate(t *testing.T) {
	for _, today := range []string{"2026-01-12", "2026-01-20"} {
		t.Run(today, func(t *testing.T) {
			w := servicetest.New(t)
			id := w.Remember("Hearing on 15 January 2026.", obj{"memory_type": "event", "valid_from": "2026-01-15"})
			w.SetDate(today).ExpectError("update_memory", obj{"memory_id": id, "valid_from": "2026-02-12"}, apierror.InvalidArgument, "Pass content")
			moved := w.CallTool("update_memory", obj{"memory_id": id, "content": "Hearing on 12 February 2026.", "valid_from": "2026-02-12"})
			expectEqual(t, "version", 2, moved.Version)
			w.ExpectHits("recall_current", obj{"order": "timeline"}, "Hearing on 12 February 2026./upcoming")
			expectContentByDay(w, map[string]string{"2026-01-15": ""})
			w.ExpectHits("recall_as_of", obj{"as_of_date": "2026-01-11"}, "Hearing on 15 January 2026./upcoming")
		})
	}
}

func TestUpdate_CorrectionChangesOnlyItsPeriod(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Rent is 3,000.")
	w.CallTool("update_memory", obj{"memory_id": id, "content": "Rent is 5,000.", "valid_from": "2026-06-01"})
	w.CallTool("update_memory", obj{"memory_id": id, "content": "Rent is 3,100.", "provenance": "corrected"})
	expectContentByDay(w, map[string]string{"2025-01-01": "Rent is 3,100.", "2026-05-31": "Rent is 3,100.", "2026-06-01": "Rent is 5,000."})
	w.ExpectHits("recall", obj{"query": "rent"}, "Rent is 3,100./current", "Rent is 5,000./upcoming", "Rent is 3,000./superseded")
}

func TestUpdate_BackdatedChangeKeepsLaterAmendment(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("The cap is 1m.")
	w.CallTool("update_memory", obj{"memory_id": id, "content": "The cap is 3m.", "valid_from": "2025-09-01"})
	first := obj{"memory_id": id, "content": "The cap is 2m.", "valid_from": "2025-03-01"}
	w.ExpectError("update_memory", first, apierror.InvalidArgument, "version 2 from 2025-09-01")
	w.CallTool("update_memory", mergeArguments(first, obj{"later_periods": "KEEP"}))
	expectContentByDay(w, map[string]string{"2025-02-28": "The cap is 1m.", "2025-08-31": "The cap is 2m.", "2026-01-10": "The cap is 3m."})
}

func TestUpdate_CorrectedEventMovesWithItsContent(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Notice was served on 2 April 2025.", obj{"memory_type": "event", "valid_from": "2025-04-02"})
	correction := obj{"memory_id": id, "content": "Notice was served on 9 April 2025.", "provenance": "corrected"}
	w.ExpectError("update_memory", correction, apierror.InvalidArgument, "would remain on 2025-04-02")
	w.CallTool("update_memory", mergeArguments(correction, obj{"valid_from": "2025-04-09"}))
	expectContentByDay(w, map[string]string{"2025-04-05": "", "2025-04-09": "Notice was served on 9 April 2025."})
}

func TestReview_ApprovedCorrectionReachesEveryDate(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Pay 400.", obj{"due_at": "2026-03-01"})
	w.SetDate("2026-01-20").CallTool("update_memory", obj{"memory_id": id, "due_at": "2026-04-01"})
	w.SetDate("2026-01-25").CallTool("update_memory", obj{"memory_id": id, "done": true})
	contributor := w.SetDate("2026-02-01").WithKey(access.KeyRequest{Name: "bot", Role: "contributor"})
	correction := obj{"memory_id": id, "content": "Pay 500.", "provenance": "corrected"}
	proposed, _ := servicetest.Call[write.UpdateResult](contributor, "update_memory", correction)
	retried, _ := servicetest.Call[write.UpdateResult](contributor, "update_memory", correction)
	expectEqual(t, "proposal of a retry", proposed.Proposal, retried.Proposal)
	_, err := w.CallOperation("review", obj{"id": proposed.Proposal, "verdict": "approve", "reason": "checked"})
	w.RequireNoError(err)
	expectContentByDay(w, map[string]string{"2026-01-11": "Pay 500.", "2026-01-22": "Pay 500.", "2026-02-01": "Pay 500."})
}

func TestUpdate_MovedDeadlineIsOnTimelineAtItsDueDate(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("File the reply by 1 March 2026.", obj{"due_at": "2026-03-01"})
	w.Remember("Mediation.", obj{"memory_type": "event", "valid_from": "2026-03-15"})
	w.ExpectError("update_memory", obj{"memory_id": id, "due_at": "2026-04-01"}, apierror.InvalidArgument, "contains the old date")
	w.CallTool("update_memory", obj{"memory_id": id, "due_at": "2026-04-01", "content": "File the reply by 1 April 2026."})
	w.ExpectHits("recall_current", obj{"order": "timeline"}, "Mediation./upcoming", "File the reply by 1 April 2026./current")
	w.ExpectHits("recall_current", obj{"from": "2026-03-20", "to": "2026-04-01"}, "File the reply by 1 April 2026./current")
}

func TestUpdate_NewContentResetsSourceAndRequiresParty(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("The beneficiary is Helen Park.", obj{"party": obj{"name": "Helen Park"}, "provenance": "validated", "source": "Signed form"})
	update := obj{"memory_id": id, "content": "The beneficiary is Claire Park, per a phone call."}
	w.ExpectError("update_memory", update, apierror.InvalidArgument, "Give party")
	w.CallTool("update_memory", mergeArguments(update, obj{"party": obj{"name": "Claire Park"}}))
	actual := w.CallTool("recall_current", obj{"query": "*"}).Results[0].Metadata
	expectEqual(t, "party", &memory.Party{Name: "Claire Park"}, actual.Party)
	expectEqual(t, "provenance", "explicit_statement", actual.Provenance)
	expectEqual(t, "source", memory.DefaultSource, actual.Source)
	w.CallTool("update_memory", obj{"memory_id": id, "content": "Claire Park is the sole beneficiary."})
}

func TestUpdate_SharedFieldsApplyToEveryPeriodInOneVersion(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Reading 0.")
	for day := 1; day <= 60; day++ {
		w.CallTool("update_memory", obj{"memory_id": id, "content": "Reading " + strings.Repeat("1", day), "valid_from": formatDay(day)})
	}
	expectEqual(t, "version", 62, w.SetDate("2026-06-01").CallTool("update_memory", obj{"memory_id": id, "tags": "lab", "confidence": 0.9}).Version)
	first := w.ExpectHits("recall_current", obj{"valid_at": "2026-01-15", "tags": "lab", "min_confidence": 0.9}, "Reading 0./superseded").Results[0]
	expectEqual(t, "tags", []string{"lab"}, first.Metadata.Tags)
	w.ExpectHits("recall_as_of", obj{"as_of_date": "2026-05-01", "tags": "lab"})
	expectEqual(t, "tags as written", 0, len(w.CallTool("history", obj{"memory_id": id}).Versions[0].Metadata.Tags))
	w.ExpectError("update_memory", obj{"memory_id": id, "content": "Reading 2.", "provenance": "corrected", "version": 1}, apierror.LimitExceeded, "61 periods")
}

func TestRemember_WarnsOfDeadlineWithoutDueAt(t *testing.T) {
	for content, expected := range map[string]bool{
		"Must be completed by 14 January 2027.":       true,
		"The deadline is Friday, 15th of May 2026.":   true,
		"Serve it no later than 2026-03-01.":          true,
		"Payment is due on March 3.":                  true,
		"Signed by Tom on 14 January 2027.":           false,
		"It had to be completed by 14 January 2025.":  false,
		"Revenue grew by 14 percent in January 2026.": false,
	} {
		t.Run(content, func(t *testing.T) {
			expectEqual(t, "warned", expected, hasWarning(servicetest.New(t).CallTool("remember", obj{"content": content}), "no due_at"))
		})
	}
}

func TestUpdate_RetryChangesNothing(t *testing.T) {
	for name, test := range map[string]struct{ earlier, update obj }{
		"content with version":    {update: obj{"content": "Rent is 4,000.", "version": 1, "later_periods": "keep"}},
		"retraction with version": {update: obj{"retract": true, "version": 1}},
		"corrected retraction of an upcoming period": {
			earlier: obj{"content": "Rent is 5,000.", "valid_from": "2026-06-01"}, update: obj{"retract": true, "provenance": "corrected"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			memoryID := obj{"memory_id": w.Remember("Rent is 3,000.", obj{"valid_from": "2025-01-01"})}
			if test.earlier != nil {
				w.CallTool("update_memory", mergeArguments(memoryID, obj{"valid_to": "2025-12-31"}))
				w.CallTool("update_memory", mergeArguments(memoryID, test.earlier))
			}
			version := w.SetDate("2026-01-11").CallTool("update_memory", mergeArguments(memoryID, test.update)).Version
			expectEqual(t, "version after the retry", version, w.SetDate("2026-01-12").CallTool("update_memory", mergeArguments(memoryID, test.update)).Version)
			expectContentByDay(w, map[string]string{"2025-06-01": "Rent is 3,000."})
		})
	}
}

func TestUpdate_SupersededVersionRequiresCorrectionOrDate(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Rent is 3,000.")
	w.CallTool("update_memory", obj{"memory_id": id, "content": "Rent is 4,000.", "valid_from": "2025-06-01"})
	update := obj{"memory_id": id, "content": "Rent is 3,100.", "version": 1, "later_periods": "keep"}
	w.ExpectError("update_memory", update, apierror.InvalidArgument, "version 1 ended on 2025-05-31", "corrected")
	w.CallTool("update_memory", mergeArguments(update, obj{"provenance": "corrected"}))
	expectContentByDay(w, map[string]string{"2025-05-31": "Rent is 3,100.", "2025-06-01": "Rent is 4,000."})
}

func TestUpdate_RetractionCannotSplitEvent(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Hearing.", obj{"memory_type": "event", "valid_from": "2026-03-01"})
	w.ExpectError("update_memory", obj{"memory_id": id, "retract": true, "valid_to": "2026-06-01"}, apierror.InvalidArgument, "Omit valid_to")
	w.CallTool("update_memory", obj{"memory_id": id, "retract": true, "valid_to": "none"})
	w.ExpectHits("recall_current", obj{})
}

func TestUpdate_ConversionToSinglePeriodRequiresReplace(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Rent is 3,000.")
	w.CallTool("update_memory", obj{"memory_id": id, "content": "Rent is 4,000.", "valid_from": "2025-06-01"})
	w.ExpectError("update_memory", obj{"memory_id": id, "content": "Rent is 4,100.", "due_at": "2026-02-01"}, apierror.InvalidArgument, "version 1 to 2025-05-31")
	w.ExpectError("update_memory", obj{"memory_id": id, "memory_type": "event"}, apierror.InvalidArgument, "version 1 to 2025-05-31")
	w.CallTool("update_memory", obj{"memory_id": id, "memory_type": "event", "later_periods": "replace"})
	expectContentByDay(w, map[string]string{"2025-05-31": "", "2025-06-01": "Rent is 4,000."})
}

func TestUpdate_CorrectedPartyStaysInItsPeriod(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Helen is the beneficiary.", obj{"party": obj{"name": "Helen"}})
	w.CallTool("update_memory", obj{"memory_id": id, "content": "Helen gets half.", "valid_from": "2025-06-01"})
	w.CallTool("update_memory", obj{"memory_id": id, "content": "Claire gets half.", "party": obj{"name": "Claire"}, "provenance": "corrected"})
	for day, expected := range map[string]string{"2025-05-31": "Helen", "2025-06-01": "Claire"} {
		expectEqual(t, "party on "+day, expected, w.CallTool("recall_current", obj{"query": "*", "valid_at": day}).Results[0].Metadata.Party.Name)
	}
}

func TestUpdate_CorrectedRetractionOfCurrentPeriodIsNoRetry(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Rent is 3,000.")
	w.CallTool("update_memory", obj{"memory_id": id, "content": "Rent is 5,000.", "valid_from": "2026-06-01"})
	retraction := obj{"memory_id": id, "retract": true, "provenance": "corrected"}
	w.SetDate("2026-01-11").CallTool("update_memory", mergeArguments(retraction, obj{"version": 2}))
	w.SetDate("2026-01-12").CallTool("update_memory", retraction)
	expectContentByDay(w, map[string]string{"2026-01-12": "", "2026-06-01": ""})
}

func TestReview_CorrectionOfSplitStatementCancelsNothing(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Apixaban 5 mg.")
	w.CallTool("update_memory", obj{"memory_id": id, "content": "Held.", "valid_from": "2026-02-01", "valid_to": "2026-02-05", "later_periods": "keep"})
	contributor := w.SetDate("2026-01-11").WithKey(access.KeyRequest{Name: "bot", Role: "contributor"})
	proposed, _ := servicetest.Call[write.UpdateResult](contributor, "update_memory", obj{"memory_id": id, "content": "Apixaban 2.5 mg.", "provenance": "corrected"})
	verdict := obj{"id": proposed.Proposal, "verdict": "approve", "reason": "checked"}
	approved, err := api.Invoke[review.ReviewResult](w.Context(), w.Client(), "review", verdict)
	w.RequireNoError(err)
	expectEqual(t, "effect", "It is now version 4 of the memory.", approved.Effect)
	expectContentByDay(w, map[string]string{"2026-02-06": "Apixaban 2.5 mg."})
}
