package erasure_test

import (
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
)

func TestRetention_UsesLastVersionAndLongestRule(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("old", obj{"memory_type": "event"})
	w.Remember("tax", obj{"memory_type": "event", "tags": "keep:tax"})
	w.Remember("ungoverned")
	touched := w.Remember("touched", obj{"memory_type": "event"})
	w.SetDate("2026-03-01").CallTool("update_memory", obj{"memory_id": touched, "confidence": 1})
	for _, expected := range []int{1, 0} {
		done := w.SetDate("2026-04-11").ApplyRetention("type:event=90d", "tag:Keep:Tax=7y")
		w.Expect("len(done.Erased)", expected, len(done.Erased))
	}
	w.ExpectHits("recall_current", obj{}, "touched/current", "ungoverned/current", "tax/current")
}

func TestRetention_AppliesTagRuleAfterTagsAreErased(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("VAT return filed.", obj{"memory_type": "observation", "tags": "tax,client:jane-roe"})
	w.EraseMatching("jane-roe")
	for expected, day := range []string{"2026-06-01", "2033-06-01"} {
		done := w.SetDate(day).NewInstance().ApplyRetention("type:observation=90d", "tag:tax=7y")
		w.Expect("len(done.Erased)", expected, len(done.Erased))
	}
}

func TestRetention_RejectsScopeThatMatchesNoAgent(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant)
	w.Remember("kept for the matter")
	for scope, isRejected := range map[string]bool{"acme:matter-4711": true, "acne:matter-4711:*": true, servicetest.Matter: false, "acme:*:user-jdoe": false} {
		t.Run(scope, func(t *testing.T) {
			w := w.InSubtest(t)
			schedule := erasure.Schedule{Rules: []string{"type:fact=1d", "scope:" + scope + "=10y"}}
			run, err := erasure.RunIfDue(t.Context(), w.SetDate("2026-06-01").Service, w.Caller, schedule)
			w.Expect("err != nil", isRejected, err != nil)
			w.Expect("run.Erased", 0, run.Erased)
		})
	}
}

func TestRetention_ExemptsMemoriesInUse(t *testing.T) {
	w := servicetest.New(t)
	expected := map[string]string{
		w.Remember("Never contact the other side.", obj{"memory_type": "instruction"}): "instruction",
		w.Remember("Renew the lease.", obj{"due_at": "2032-12-01"}):                    "due",
		w.Remember("We will call back.", obj{"memory_type": "commitment"}):             "promised",
	}
	w.CallTool("update_memory", obj{"memory_id": w.Remember("File it.", obj{"memory_type": "commitment"}), "done": true})
	w.Remember("Use the fax.", obj{"memory_type": "instruction", "valid_to": "2027-01-01"})
	questioned := w.Remember("The fee is 300.")
	expected[questioned] = "review"
	w.SetDate("2032-06-01")
	contributor := auth.Principal{Name: "key:bot", Grants: []auth.Grant{{Role: auth.Contributor, Scopes: []memory.Scope{matter}}}}
	_, err := api.Invoke[obj](t.Context(), w.ClientFor(contributor), "update_memory", obj{"agent_id": jdoe, "memory_id": questioned, "content": "The fee is 400."})
	w.RequireNoError(err)

	done := w.ApplyRetention("scope:" + servicetest.Matter + "=6y")
	actual := map[string]string{}
	for _, exempt := range done.Spared {
		actual[exempt.MemoryID] = exempt.Why
	}
	w.Expect("actual", expected, actual)
	w.Expect("len(done.Erased)", 2, len(done.Erased))

	done = w.ApplyRetention("type:instruction=6y", "type:fact=6y")
	w.Expect("len(done.Erased)", 2, len(done.Erased))
	w.Expect("done.Spared", []erasure.ExemptMemory{{AgentID: jdoe, MemoryID: questioned, Why: "review"}}, done.Spared)
}
