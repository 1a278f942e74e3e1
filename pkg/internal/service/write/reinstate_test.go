package write_test

import (
	"errors"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// retractWithPlannedChange retracts a memory that has a change planned for June, and returns the arguments that reinstate it.
func retractWithPlannedChange(w *servicetest.Harness) obj {
	id := w.Remember("The rate is 4%.")
	w.CallTool("update_memory", obj{"memory_id": id, "content": "The rate is 6%.", "valid_from": "2026-06-01"})
	w.CallTool("update_memory", obj{"memory_id": id, "retract": true, "later_periods": "replace"})
	return obj{"agent_id": servicetest.Jdoe, "memory_id": id, "expected_version": 3, "reason": "retracted by mistake"}
}

func TestReinstate_UsesOneAppend(t *testing.T) {
	w := servicetest.New(t)
	arguments := retractWithPlannedChange(w)
	appends := 0
	failingLater := w.NewInstance(func(c *service.Config) {
		c.Store = servicetest.HookedStore{Store: c.Store, BeforeAppend: func() error {
			appends++
			if appends > 1 {
				return errors.New("down")
			}
			return nil
		}}
	})
	_, err := failingLater.CallOperation("reinstate", arguments)
	w.RequireNoError(err)
	w.ExpectHits("recall_current", obj{}, "The rate is 6%./upcoming", "The rate is 4%./current")
}

func TestReinstate_ContributorCreatesProposal(t *testing.T) {
	w := servicetest.New(t)
	arguments := retractWithPlannedChange(w)
	bot := w.WithKey(access.KeyRequest{Name: "bot", Role: "contributor"})
	entries := w.ExpectValidStore().Entries
	for range 2 {
		_, err := bot.CallOperation("reinstate", arguments)
		w.RequireNoError(err)
	}
	w.Expect("Entries", entries+1, w.ExpectValidStore().Entries)
	w.ExpectHits("recall_current", obj{})
}

func TestReinstate_ApprovalRestoresEveryPeriod(t *testing.T) {
	w := servicetest.New(t)
	bot := w.WithKey(access.KeyRequest{Name: "bot", Role: "contributor"})
	proposed, err := api.Invoke[write.UpdateResult](w.Context(), bot.Client(), "reinstate", retractWithPlannedChange(w))
	w.RequireNoError(err)
	_, err = w.CallOperation("review", obj{"id": proposed.Proposal, "verdict": "approve", "reason": "r"})
	w.RequireNoError(err)
	w.ExpectHits("recall_current", obj{}, "The rate is 6%./upcoming", "The rate is 4%./current")
}

func TestReinstate_KeepsTagsAddedWhileRetracted(t *testing.T) {
	w := servicetest.New(t)
	arguments := retractWithPlannedChange(w)
	w.CallTool("update_memory", obj{"memory_id": arguments["memory_id"], "tags": "privileged"})
	arguments["expected_version"] = 4
	_, err := w.CallOperation("reinstate", arguments)
	w.RequireNoError(err)
	w.ExpectHits("recall_current", obj{"tags": "privileged"}, "The rate is 6%./upcoming", "The rate is 4%./current")
}

func TestReinstate_FailsIfVersionWasErased(t *testing.T) {
	w := servicetest.New(t)
	arguments := retractWithPlannedChange(w)
	w.EraseText("is 4%")
	_, err := w.CallOperation("reinstate", arguments)
	if err == nil {
		w.Errorf(`err = %v, expected != nil`, err)
	}
	w.ExpectHits("recall_current", obj{})
}

func TestReinstate_RestoresTimeline(t *testing.T) {
	now, fromJune := obj{"retract": true, "later_periods": "replace"}, obj{"retract": true, "valid_from": "2026-06-01"}
	for name, test := range map[string]struct {
		first     obj
		updates   []obj
		hitCounts []int // in February, April and July
	}{
		"a planned end stays":       {obj{}, []obj{fromJune, now}, []int{1, 1, 0}},
		"a planned end is undone":   {obj{}, []obj{fromJune}, []int{1, 1, 1}},
		"valid_to stays":            {obj{"valid_to": "2026-03-01"}, []obj{fromJune}, []int{1, 0, 0}},
		"a planned start stays":     {obj{"valid_from": "2026-03-01"}, []obj{now}, []int{0, 1, 1}},
		"retagged while retracted":  {obj{}, []obj{now, {"tags": "old"}}, []int{1, 1, 1}},
		"retracted from earlier":    {obj{}, []obj{now, {"retract": true, "valid_from": "2026-01-02"}}, []int{1, 1, 1}},
		"an earlier gap stays open": {obj{}, []obj{now, {"content": "The rate is 5%.", "valid_from": "2026-03-01"}, now}, []int{0, 1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			id := w.Remember("The rate is 4%.", test.first)
			var last write.UpdateResult
			for _, update := range test.updates {
				update["memory_id"] = id
				last, _ = servicetest.Call[write.UpdateResult](w, "update_memory", update)
			}
			arguments := obj{"agent_id": servicetest.Jdoe, "memory_id": id, "expected_version": last.Version, "reason": "r"}
			_, err := w.CallOperation("reinstate", arguments)
			w.RequireNoError(err)
			_, err = w.CallOperation("reinstate", arguments)
			w.Expect("Code", apierror.VersionConflict, apierror.From(err).Code)
			var hitCounts []int
			for _, day := range []string{"2026-02-01", "2026-04-01", "2026-07-01"} {
				hitCounts = append(hitCounts, len(w.CallTool("recall_current", obj{"query": "rate", "valid_at": day}).Results))
			}
			w.Expect("hitCounts", test.hitCounts, hitCounts)
		})
	}
}
