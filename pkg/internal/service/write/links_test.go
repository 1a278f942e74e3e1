package write_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/rollback"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/brief"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/review"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// dependencyChain is three memories: a notice in a sibling agent, a conclusion that depends on it, and advice that depends on the conclusion.
type dependencyChain struct {
	*servicetest.Harness
	notice, conclusion, advice string
}

func newDependencyChain(t *testing.T) dependencyChain {
	a := dependencyChain{Harness: servicetest.New(t, servicetest.BindTenant)}
	a.notice = a.RememberIn(servicetest.Sibling, "The breach notice was served on 2 April.")
	a.conclusion = a.Remember("Termination was valid, because the cure period had expired.", obj{"based_on": a.notice})
	a.advice = a.Remember("Advise the client to claim the deposit.", obj{"based_on": a.conclusion})
	a.SetDate("2026-02-01")
	return a
}

func (a dependencyChain) updateNotice(change obj) write.UpdateResult {
	change["agent_id"], change["memory_id"] = servicetest.Sibling, a.notice
	result, _ := servicetest.Call[write.UpdateResult](a.Harness, "update_memory", change)
	return result
}

// recallStale calls tool on the workspace, and returns the stale dependencies by memory id.
func recallStale(w *servicetest.Harness, tool string, arguments obj) map[string][]view.StaleDependency {
	arguments["agent_id"], arguments["query"], arguments["limit"] = servicetest.Matter, "*", 100
	all := map[string][]view.StaleDependency{}
	for _, hit := range w.CallTool(tool, arguments).Results {
		if hit.NeedsReview != nil {
			all[hit.ID] = hit.NeedsReview
		}
	}
	return all
}

func TestUpdate_SubstantiveChangeMarksTransitiveDependentsStale(t *testing.T) {
	const text = "The breach notice was served on 9 April."
	for reason, change := range map[string]func(a dependencyChain){
		"changed":   func(a dependencyChain) { a.updateNotice(obj{"content": text}) },
		"corrected": func(a dependencyChain) { a.updateNotice(obj{"content": text, "provenance": "corrected"}) },
		"retracted": func(a dependencyChain) { a.updateNotice(obj{"retract": true}) },
		"erased": func(a dependencyChain) {
			a.CallTool("redact_memory", obj{"agent_id": servicetest.Sibling, "memory_id": a.notice, "reason": "r"})
		},
		"erased with its agent": func(a dependencyChain) { a.CallTool("delete_agent", obj{"agent_id": servicetest.Sibling}) },
		"withheld":              func(a dependencyChain) { a.updateNotice(obj{"quarantine": true, "reason": "r"}) },
	} {
		t.Run(reason, func(t *testing.T) {
			a := newDependencyChain(t)
			a.updateNotice(obj{"tags": "notice", "confidence": 0.5})
			a.Expect("recallStale", map[string][]view.StaleDependency{}, recallStale(a.Harness, "recall_current", obj{}))
			change(a)
			expected := map[string][]view.StaleDependency{
				a.conclusion: {{ID: a.notice, Why: strings.Fields(reason)[0]}},
				a.advice:     {{ID: a.conclusion, Why: "needs_review"}},
			}
			a.Expect("recallStale", expected, recallStale(a.Harness, "recall_current", obj{}))
			a.Expect("recallStale", expected, recallStale(a.NewInstance(), "recall", obj{"needs_review": true}))
			a.Expect("recallStale", map[string][]view.StaleDependency{}, recallStale(a.Harness, "recall_as_of", obj{"as_of_date": "2026-01-20"}))
		})
	}
}

func TestRecall_ExpiredDependencyMarksDependentStale(t *testing.T) {
	w := servicetest.New(t)
	order := w.Remember("The injunction is in force.", obj{"valid_to": "2026-03-01"})
	plan := w.Remember("The sale cannot go ahead.", obj{"based_on": order})
	w.Expect("len(recallStale)", 0, len(recallStale(w, "recall_current", obj{})))
	w.Expect("recallStale", map[string][]view.StaleDependency{plan: {{ID: order, Why: "expired"}}}, recallStale(w.SetDate("2026-03-02"), "recall_current", obj{}))
	w.CallTool("update_memory", obj{"memory_id": plan, "based_on": order})
	w.Expect("len(recallStale)", 0, len(recallStale(w, "recall_current", obj{})))
}

func TestNeedsReview_AppearsInAllResultsUntilApproved(t *testing.T) {
	a := newDependencyChain(t)
	updated := a.updateNotice(obj{"content": "The breach notice was served on 9 April.", "provenance": "corrected"})
	a.Expect("len(updated.Affects)", 2, len(updated.Affects))

	briefed, _ := servicetest.Call[brief.BriefResult](a.Harness, "brief", obj{"agent_id": servicetest.Matter})
	a.Expect("len(briefed.NeedsReview)", 2, len(briefed.NeedsReview))
	answer := a.CallTool("answer", obj{"query": "Was termination valid?"})
	a.Expect("answer.Sources[0].NeedsReview", []view.StaleDependency{{ID: a.notice, Why: "corrected"}}, answer.Sources[0].NeedsReview)
	a.ExpectContains("answer.Answer", answer.Answer, "review")
	dependents := a.CallTool("recall_current", obj{"agent_id": servicetest.Matter, "query": "*", "based_on": a.notice}).Results
	a.Expect("len(dependents)", 1, len(dependents))
	a.Expect("dependents[0].ID", a.conclusion, dependents[0].ID)

	queue, err := review.List(t.Context(), a.Service, a.Caller, review.ReviewsRequest{})
	a.RequireNoError(err)
	at := slices.IndexFunc(queue.Reviews, func(r review.Item) bool { return r.MemoryID == a.conclusion })
	a.Expect("len(queue.Reviews)", 2, len(queue.Reviews))
	a.Expect("queue.Reviews[at].Kind", "needs_review", queue.Reviews[at].Kind)
	_, err = a.CallOperation("review", obj{"id": queue.Reviews[at].ID, "verdict": "approve", "reason": "checked"})
	a.RequireNoError(err)
	a.Expect("recallStale", map[string][]view.StaleDependency{}, recallStale(a.Harness, "recall_current", obj{}))
}

func TestRemember_RetractedDependencyIsStaleImmediately(t *testing.T) {
	a := newDependencyChain(t)
	a.updateNotice(obj{"retract": true})
	late := a.Remember("A late conclusion.", obj{"based_on": a.notice})
	a.Expect("recallStale", []view.StaleDependency{{ID: a.notice, Why: "retracted"}}, recallStale(a.Harness, "recall_current", obj{})[late])
}

func TestRollback_MarksDependentsStale(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant)
	planted := w.WithKey(access.KeyRequest{Name: "bot", Role: "writer"}).Remember("The claim is time-barred.")
	advice := w.Remember("Drop the claim.", obj{"based_on": planted})
	request := &rollback.RollbackRequest{Principal: "key:bot", Since: "2020-01-01"}
	request.Reason = "a leaked key"
	plan, err := api.Preview[rollback.RollbackResult](t.Context(), w.SetDate("2026-02-01").Client(), "rollback", request)
	w.RequireNoError(err)
	_, err = plan.Confirm(t.Context())
	w.RequireNoError(err)
	w.Expect("recallStale[0].ID", planted, recallStale(w, "recall_current", obj{})[advice][0].ID)
}

func TestRecall_HidesUnreadableDependencies(t *testing.T) {
	a := newDependencyChain(t)
	walled := a.NewInstance(servicetest.BindTenant).WithKey(access.KeyRequest{Name: "k", Role: "writer", Deny: []string{servicetest.Sibling}})
	lookUp := func() (all []string) {
		for _, hit := range walled.CallTool("recall_current", obj{"agent_id": servicetest.Matter, "query": "*"}).Results {
			all = append(all, fmt.Sprint(hit.ID, hit.Metadata.BasedOn, hit.NeedsReview))
		}
		dependents := walled.CallTool("recall_current", obj{"agent_id": servicetest.Matter, "query": "*", "based_on": a.notice})
		return append(all, fmt.Sprint(len(dependents.Results)))
	}
	before := lookUp()
	a.updateNotice(obj{"retract": true})
	a.Expect("lookUp", before, lookUp())
	a.Expect("before", "0", before[len(before)-1])
	for _, raw := range []string{fmt.Sprint(before), walled.CallTool("history", obj{"memory_id": a.conclusion}).Raw} {
		a.ExpectOmits("raw", raw, a.notice)
	}
	walled.ExpectError("remember", obj{"content": "A guess.", "based_on": a.notice}, apierror.MemoryNotFound)
}

func TestBasedOn_RejectsOtherWorkspaceAndCycles(t *testing.T) {
	a := newDependencyChain(t)
	elsewhere := a.RememberIn("acme:matter-9:u", "Another client's notice.")
	a.ExpectError("remember", obj{"content": "A guess.", "based_on": elsewhere}, apierror.MemoryNotFound, "this workspace")
	a.ExpectError("update_memory", obj{"memory_id": a.advice, "based_on": a.advice}, apierror.InvalidArgument, "itself")
	a.ExpectError("update_memory", obj{"agent_id": servicetest.Sibling, "memory_id": a.notice, "based_on": a.advice}, apierror.InvalidArgument, "itself")
	a.CallTool("update_memory", obj{"memory_id": a.conclusion, "based_on": "none"})
	a.updateNotice(obj{"based_on": a.advice})
}

// modelVersion is a version in the reference model: its recorded day, its valid-from day and its dependencies.
type modelVersion struct {
	text                 string
	known, from          int
	retracted, corrected bool
	dependencies         map[int]int
}

type histories [][]modelVersion

func (h histories) validVersion(memory, known, valid int) int {
	for i, version := range slices.Backward(h[memory]) {
		if version.known <= known && version.from <= valid {
			return i
		}
	}
	return -1
}

// staleReasons returns why each dependency of version is stale, by naive recursion.
func (h histories) staleReasons(version modelVersion, known, valid int) map[int]string {
	reasons := map[int]string{}
	for dependencyIndex, linked := range version.dependencies {
		then := h[dependencyIndex][linked]
		latest := h.validVersion(dependencyIndex, known, max(valid, then.from))
		now := h[dependencyIndex][latest]
		isCorrected := slices.ContainsFunc(h[dependencyIndex][linked+1:latest+1], func(v modelVersion) bool { return v.corrected })
		switch {
		case now.retracted:
			reasons[dependencyIndex] = "retracted"
		case now.text != then.text && isCorrected:
			reasons[dependencyIndex] = "corrected"
		case now.text != then.text:
			reasons[dependencyIndex] = "changed"
		case len(h.staleReasons(now, known, valid)) > 0:
			reasons[dependencyIndex] = "needs_review"
		}
	}
	return reasons
}

func TestNeedsReview_MatchesReferenceModel(t *testing.T) {
	const days = 30
	date := func(day int) string { return time.Date(2026, 2, 1+day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) }
	agentOf := func(memory int) string { return []string{servicetest.Jdoe, servicetest.Sibling}[memory%2] }
	stale := 0
	for seed := range uint64(12) {
		random, w := rand.New(rand.NewPCG(seed, 23)), servicetest.New(t)
		var h histories
		var ids []string
		link := func(next *modelVersion, change obj, before int) {
			dependencyIDs := []string{}
			next.dependencies = map[int]int{}
			for _, dependencyIndex := range random.Perm(before)[:min(before, 2)] {
				if last := len(h[dependencyIndex]) - 1; !h[dependencyIndex][last].retracted {
					next.dependencies[dependencyIndex], dependencyIDs = last, append(dependencyIDs, ids[dependencyIndex])
				}
			}
			if change["based_on"] = dependencyIDs; len(dependencyIDs) == 0 {
				change["based_on"] = "none"
			}
		}
		for day := range days {
			w.SetDate(date(day))
			text, memory := fmt.Sprint("Finding ", day), random.IntN(len(h)+2)
			if memory >= len(h) || h[memory][len(h[memory])-1].retracted {
				first, more := modelVersion{text: text, known: day, from: day}, obj{"valid_from": date(day)}
				link(&first, more, len(h))
				ids, h = append(ids, w.RememberIn(agentOf(len(h)), text, more)), append(h, []modelVersion{first})
				continue
			}
			next, change := h[memory][len(h[memory])-1], obj{"agent_id": agentOf(memory), "memory_id": ids[memory], "tags": fmt.Sprint("day", day)}
			next.known, next.corrected = day, false
			switch random.IntN(8) {
			case 0, 1:
				next.text, next.from, change["content"], change["provenance"] = text, day, text, "observed"
			case 2, 3:
				next.text, next.corrected, change["content"], change["provenance"] = text, true, text, "corrected"
			case 4:
				next.retracted, next.from, change["retract"] = true, day, true
				delete(change, "tags")
			case 5, 6:
				link(&next, change, memory)
			}
			w.CallTool("update_memory", change)
			h[memory] = append(h[memory], next)
		}
		w.SetDate(date(days))
		for range 25 {
			known := random.IntN(days)
			valid, expected := random.IntN(known+1), map[string]map[string]string{}
			for memory := range h {
				if i := h.validVersion(memory, known, valid); i >= 0 && !h[memory][i].retracted {
					for dependencyIndex, reason := range h.staleReasons(h[memory][i], known, valid) {
						setReason(expected, ids[memory], ids[dependencyIndex], reason)
					}
				}
			}
			actual := map[string]map[string]string{}
			for id, all := range recallStale(w, "recall_as_of", obj{"as_of_date": date(known), "valid_at": date(valid)}) {
				for _, dependency := range all {
					setReason(actual, id, dependency.ID, dependency.Why)
				}
			}
			if w.Expect("actual", expected, actual); t.Failed() {
				t.Fatalf("seed %d, as known on day %d about day %d: %v %+v", seed, known, valid, ids, h)
			}
			stale += len(expected)
		}
	}
	if stale < 100 {
		t.Errorf("only %d memories were stale, expected at least 100", stale)
	}
}

func setReason(reasons map[string]map[string]string, id, dependencyIndex, reason string) {
	if reasons[id] == nil {
		reasons[id] = map[string]string{}
	}
	reasons[id][dependencyIndex] = reason
}

func BenchmarkRecall_WithLinks(b *testing.B) {
	const size = 10_000
	var worlds [2]*servicetest.Harness
	for i := range worlds {
		w := servicetest.New(b)
		for batch := range size / 100 {
			var memories []obj
			earlier := w.CallTool("recall_current", obj{"query": "*", "limit": 34}).Results
			for n := range 100 {
				memory := obj{"content": fmt.Sprintf("Clause %d sets the notice period of supplier %d.", 100*batch+n, n%50)}
				if i == 1 && n%3 == 0 && n/3 < len(earlier) {
					memory["based_on"] = earlier[n/3].ID
				}
				memories = append(memories, memory)
			}
			for chunk := range slices.Chunk(memories, 25) {
				w.CallTool("batch_remember", obj{"memories": chunk})
			}
		}
		worlds[i] = w
	}
	var elapsed [2]time.Duration
	for b.Loop() {
		for i, w := range worlds {
			started := time.Now()
			_, err := w.TryTool("recall_current", obj{"agent_id": servicetest.Matter, "query": "notice period of supplier 7"})
			elapsed[i] += time.Since(started)
			w.RequireNoError(err)
		}
	}
	b.ReportMetric(float64(elapsed[1])/float64(elapsed[0]), "×unlinked")
}
