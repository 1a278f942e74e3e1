package review_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/review"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

func withRole(w *servicetest.Harness, role string) *servicetest.Harness {
	return w.WithKey(access.KeyRequest{Name: role, Role: role})
}

func listReviews(w *servicetest.Harness) []review.Item {
	result, err := api.Invoke[review.ReviewsResult](w.Context(), w.Client(), "list_reviews", struct{}{})
	w.RequireNoError(err)
	return result.Reviews
}

// decide submits verdict, and returns the error code or "".
func decide(w *servicetest.Harness, id, verdict string) apierror.Code {
	if _, err := w.CallOperation("review", obj{"id": id, "verdict": verdict, "reason": "checked"}); err != nil {
		return apierror.From(err).Code
	}
	return ""
}

func callForOutcome(w *servicetest.Harness, tool string, arguments obj) write.Outcome {
	w.Helper()
	out, _ := servicetest.Call[write.Outcome](w, tool, arguments)
	return out
}

func TestProposal_TakesEffectOnlyAfterApproval(t *testing.T) {
	w := servicetest.New(t)
	bot, writer := withRole(w, "contributor"), withRole(w, "writer")
	proposed := callForOutcome(bot, "remember", obj{"content": "Fees go to account 99."})
	w.Expect("callForOutcome.Proposal", proposed.Proposal, callForOutcome(bot, "remember", obj{"content": "Fees go to account 99."}).Proposal)
	w.Expect("proposed.Status", "proposed", proposed.Status)
	w.Expect("len(listReviews(w))", 1, len(listReviews(w)))
	w.ExpectHits("recall", obj{})
	w.Expect("decide(approve)", apierror.Forbidden, decide(bot, proposed.Proposal, "approve"))
	w.Expect("decide(approve)", apierror.Code(""), decide(writer, proposed.Proposal, "approve"))
	w.Expect("decide(reject)", apierror.VersionConflict, decide(w, proposed.Proposal, "reject"))
	w.Expect("NewInstance.ExpectHits.Results[0].Principal", "key:contributor", w.NewInstance().ExpectHits("recall_current", obj{}, "Fees go to account 99./current").Results[0].Principal)
	w.Expect("Versions[0].ApprovedBy", "key:writer", w.CallTool("history", obj{"memory_id": proposed.ID}).Versions[0].ApprovedBy)
	w.ExpectValidStore()
}

func TestDecide_RejectsApprovalByPromotedAuthor(t *testing.T) {
	w := servicetest.New(t)
	proposed := callForOutcome(withRole(w, "contributor"), "remember", obj{"content": "x"})
	promoted := w.WithPrincipal(w.Caller.Principal)
	promoted.Caller.Name = "key:contributor"
	w.Expect("decide", apierror.Forbidden, decide(promoted, proposed.Proposal, "approve"))
}

func TestDecide_RejectsProposalAgainstOldVersion(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("60 days")
	proposed := callForOutcome(withRole(w, "contributor"), "update_memory", obj{"memory_id": id, "content": "10 days"})
	w.CallTool("update_memory", obj{"memory_id": id, "content": "90 days"})
	w.ExpectContains("listReviews(w)[0].Obstacle", listReviews(w)[0].Obstacle, "version 2")
	w.Expect("decide(approve)", apierror.VersionConflict, decide(w, proposed.Proposal, "approve"))
	w.Expect("decide(reject)", apierror.Code(""), decide(w, proposed.Proposal, "reject"))
	w.ExpectHits("recall_current", obj{}, "90 days/current")
}

func TestErase_CoversProposalsAndQuarantines(t *testing.T) {
	w := servicetest.New(t)
	proposed := callForOutcome(withRole(w, "contributor"), "remember", obj{"content": "xyzzy proposed"})
	w.CallTool("update_memory", obj{"memory_id": w.Remember("xyzzy stored"), "quarantine": true, "reason": "it names xyzzy"})
	w.EraseText("xyzzy")
	w.Expect("len(listReviews(w))", 0, len(listReviews(w)))
	w.Expect("decide(approve)", apierror.VersionConflict, decide(w, proposed.Proposal, "approve"))
	w.Expect("Unfinished", 0, w.ExpectValidStore().Unfinished)
}

func TestQuarantine_HidesAllVersionsFromAllReads(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("The xyzzy fee is 200 pounds.", obj{"memory_type": "instruction", "due_at": "2026-01-20", "tags": "xyzzy"})
	w.SetDate("2026-01-12").CallTool("update_memory", obj{"memory_id": id, "content": "The xyzzy fee is 250 pounds."})
	w.SetHold(servicetest.Matter)
	writer := withRole(w, "writer")
	review := callForOutcome(writer.SetDate("2026-01-14"), "update_memory", obj{"memory_id": id, "quarantine": true, "reason": "privileged"}).Review
	for _, reader := range []*servicetest.Harness{writer, w.NewInstance()} {
		for _, scope := range []string{jdoe, servicetest.Matter, "acme:*"} {
			for tool, arguments := range map[string]obj{
				"recall": {"query": "fee"}, "recall_current": {"query": "fee"}, "recall_as_of": {"query": "fee", "as_of_date": "2026-01-11"},
				"answer": {"query": "fee"}, "brief": {},
			} {
				arguments["agent_id"] = scope
				if r := reader.CallTool(tool, arguments); strings.Contains(r.Raw, "xyzzy") || r.Withheld != 1 {
					t.Errorf("%s of %s: %s", tool, scope, r.Raw)
				}
			}
		}
	}
	w.Expect("Conflicts", []service.Hit(nil), writer.CallTool("remember", obj{"content": "The xyzzy fee is 300 pounds."}).Conflicts)
	writer.ExpectError("history", obj{"memory_id": id}, apierror.Forbidden, "quarantine")
	writer.ExpectError("update_memory", obj{"memory_id": id, "quarantine": false}, apierror.InvalidArgument)
	w.Expect("len(history.Versions)", 2, len(w.CallTool("history", obj{"memory_id": id}).Versions))
	w.Expect("listReviews(writer)[0].Memory", (*service.Hit)(nil), listReviews(writer)[0].Memory)

	w.Expect("decide(approve)", apierror.Forbidden, decide(writer, review, "approve"))
	w.Expect("decide(reject)", apierror.Code(""), decide(w, review, "reject"))
	w.ExpectHits("recall_current", obj{"query": "250"})
	w.Expect("decide", apierror.Code(""), decide(w, review, "approve"))
	w.ExpectHits("recall_current", obj{"query": "250"}, "The xyzzy fee is 250 pounds./current")
}

func TestDecide_ResolvesConflict(t *testing.T) {
	const earlier, later = "The hearing fee is 200 pounds.", "The hearing fee is 300 pounds."
	for verdict, expected := range map[string][]string{
		"keep-later": {later + "/current"}, "keep-earlier": {earlier + "/current"},
		"keep-both": {later + "/current", earlier + "/current"}, "keep_both": {later + "/current", earlier + "/current"},
	} {
		t.Run(verdict, func(t *testing.T) {
			w := servicetest.New(t)
			w.Remember(earlier)
			w.Remember(later)
			id := listReviews(w)[0].ID
			w.Expect("decide(approve)", apierror.InvalidArgument, decide(w, id, "approve"))
			w.Expect("decide(reject)", apierror.InvalidArgument, decide(w, id, "reject"))
			w.Expect("decide(w, id, verdict)", apierror.Code(""), decide(w, id, verdict))
			w.Expect("decide(w, id, verdict)", apierror.MemoryNotFound, decide(w, id, verdict))
			w.ExpectHits("recall_current", obj{}, expected...)
			w.Expect("len(listReviews)", 0, len(listReviews(w.NewInstance())))
		})
	}
}

func TestWrite_ReportsSecretKindWithoutValue(t *testing.T) {
	const text = "Pay with 4111 1111 1111 1111."
	w := servicetest.New(t, func(c *service.Config) { c.Rules.Secrets = memory.WarnOnSecrets })
	warnings := strings.Join(w.CallTool("remember", obj{"content": text}).Warnings, "")
	w.ExpectContains("warnings", warnings, "card number")
	w.ExpectOmits("warnings", warnings, "4111")
	strict, id := w.NewInstance(), w.Remember("plain")
	strict.ExpectError("remember", obj{"content": "x", "source_uri": "dms://a", "quote": text}, apierror.InvalidArgument, "card number")
	strict.ExpectError("batch_remember", obj{"memories": []string{"x", text}}, apierror.InvalidArgument, "number 2")
	strict.ExpectError("update_memory", obj{"memory_id": id, "content": "y", "reason": text}, apierror.InvalidArgument, "card number")
	w.Expect("NewInstance.CallTool.Warnings", []string(nil), w.NewInstance(func(c *service.Config) { c.Rules.Secrets = memory.IgnoreSecrets }).CallTool("remember", obj{"content": text + "!"}).Warnings)
}

func TestUpdate_RetractFalseReinstatesEveryPeriod(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("4%")
	w.CallTool("update_memory", obj{"memory_id": id, "content": "6%", "valid_from": "2026-06-01"})
	w.SetDate("2026-02-01").CallTool("update_memory", obj{"memory_id": id, "retract": true, "later_periods": "replace"})
	w.CallTool("update_memory", obj{"memory_id": id, "retract": false})
	w.ExpectHits("recall_current", obj{}, "6%/upcoming", "4%/current")
}

func BenchmarkPropose_WithPendingProposals(b *testing.B) {
	for _, pendingCount := range []int{1_000, 10_000} {
		bot := servicetest.New(b).WithKey(access.KeyRequest{Name: "bot", Role: "contributor"})
		for batch := range pendingCount / 40 {
			var texts []string
			for i := range 40 {
				texts = append(texts, fmt.Sprint("Note ", batch, " ", i))
			}
			bot.CallTool("batch_remember", obj{"memories": texts})
		}
		b.Run(fmt.Sprint(pendingCount), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				bot.Remember(fmt.Sprint("Another ", i))
			}
		})
	}
}

func TestList_ShowsEffectOfProposedRetraction(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("The rate is 4%.")
	w.CallTool("update_memory", obj{"memory_id": id, "content": "The rate is 6%.", "valid_from": "2026-06-01"})
	withRole(w, "contributor").CallTool("update_memory", obj{"memory_id": id, "retract": true, "valid_from": "2026-03-01", "later_periods": "replace"})
	r := listReviews(w)[0]
	w.Expect("r.Against.Content", "The rate is 4%.", r.Against.Content)
	w.Expect("r.Cancels[0].Content", "The rate is 6%.", r.Cancels[0].Content)
	w.Expect("r.Memory.Metadata.ValidFrom", "", r.Memory.Metadata.ValidFrom)
	w.Expect("r.Memory.Metadata.RetractedFrom", "2026-03-01T00:00:00Z", r.Memory.Metadata.RetractedFrom)
	result, err := w.CallOperation("review", obj{"id": r.ID, "verdict": "approve", "reason": "r"})
	w.RequireNoError(err)
	w.ExpectContains("string(result)", string(result), "cancels version 2, which was planned for 2026-06-01.")
}

func TestDecide_KeepLaterIgnoresTagChange(t *testing.T) {
	w := servicetest.New(t)
	first := w.Remember("The hearing fee is 200 pounds.")
	w.SetDate("2026-01-11").Remember("The hearing fee is 300 pounds.")
	w = w.SetDate("2026-01-12")
	w.CallTool("update_memory", obj{"memory_id": first, "tags": "fees"})
	w.Expect("decide", apierror.Code(""), decide(w, listReviews(w)[0].ID, "keep-later"))
	w.ExpectHits("recall_current", obj{}, "The hearing fee is 300 pounds./current")
}

func TestList_IncludesUpheldQuarantine(t *testing.T) {
	w := servicetest.New(t)
	id := callForOutcome(w, "update_memory", obj{"memory_id": w.Remember("A fact."), "quarantine": true}).Review
	decide(w, id, "reject")
	hidden, err := api.Invoke[review.ReviewsResult](w.Context(), w.Client(), "list_reviews", obj{"kinds": "kept_hidden"})
	w.RequireNoError(err)
	w.Expect("len(listReviews(w))", 0, len(listReviews(w)))
	w.Expect("decide(approve)", apierror.Code(""), decide(w, hidden.Reviews[0].ID, "approve"))
	w.ExpectHits("recall_current", obj{}, "A fact./current")
}

func TestReview_KeepBothLapsesOnlyWithSubstance(t *testing.T) {
	w := servicetest.New(t)
	first := w.Remember("The hearing fee is 200 pounds.")
	w.SetDate("2026-01-11").Remember("The hearing fee is 300 pounds.")
	w.SetDate("2026-01-12").CallTool("update_memory", obj{"memory_id": first, "tags": "fees"})
	w.Expect("decide", apierror.Code(""), decide(w, listReviews(w)[0].ID, "keep-both"))
	w.SetDate("2026-01-13").CallTool("update_memory", obj{"memory_id": first, "tags": "costs", "pinned": true})
	w.Expect("len(listReviews)", 0, len(listReviews(w)))
	w.Expect("Results[0].ConflictsWith", []string(nil), w.CallTool("recall_current", obj{"query": "fee"}).Results[0].ConflictsWith)
	w.SetDate("2026-01-14").CallTool("update_memory", obj{"memory_id": first, "content": "The hearing fee is 250 pounds."})
	w.Expect("len(listReviews)", 1, len(listReviews(w)))
}
