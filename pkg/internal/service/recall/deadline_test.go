package recall_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

type naiveTask struct {
	recorded time.Time
	due      string // a day, or ""
	done     bool
}

// The model compares days as text, so it shares no arithmetic with the product.
func TestDeadlines_MatchReferenceModel(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 13))
		zone, err := time.LoadLocation([]string{"Europe/London", "America/Santiago", "Pacific/Auckland", "America/New_York"}[seed%4])
		w := servicetest.New(t, func(c *service.Config) { c.Rules.Zone = zone })
		w.RequireNoError(err)
		start := time.Date(2026, 3, 5, 0, 30, 0, 0, time.UTC) // each zone changes its clocks within 40 days
		timeAt := func(step int) time.Time { return start.Add(time.Duration(step) * 17 * time.Hour) }
		dayOf := func(at time.Time, later int) string {
			y, m, d := at.In(zone).Date()
			return time.Date(y, m, d+later, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
		}
		var ids []string
		model := map[string][]naiveTask{}
		const steps = 56
		for step := range steps {
			*w.Now = timeAt(step)
			days := random.IntN(12)
			if len(ids) == 0 || random.IntN(3) == 0 {
				ids = append(ids, w.Remember(fmt.Sprint("task ", step), obj{"memory_type": "goal", "due_at": fmt.Sprint("in ", days, " days")}))
				model[ids[len(ids)-1]] = []naiveTask{{recorded: *w.Now, due: dayOf(*w.Now, days)}}
				continue
			}
			id := ids[random.IntN(len(ids))]
			last := model[id][len(model[id])-1]
			next, call := last, obj{"memory_id": id}
			switch random.IntN(4) {
			case 0:
				next.due, call["due_at"] = "", "none"
			case 1:
				next.due, call["due_at"] = dayOf(*w.Now, days), dayOf(*w.Now, days)
			default:
				next.done, call["done"] = !last.done, !last.done
			}
			w.CallTool("update_memory", call)
			if next != last {
				next.recorded = *w.Now
				model[id] = append(model[id], next)
			}
		}
		for range 40 {
			known := timeAt(random.IntN(steps)).Add(time.Minute)
			valid := timeAt(random.IntN(steps)).Add(time.Minute)
			by, since := dayOf(known, random.IntN(12)-3), dayOf(known, -random.IntN(9))
			var due, recent []string
			for id, versions := range model {
				var validTask *naiveTask
				for i, v := range versions {
					if !v.recorded.After(known) { // due_at and done apply to every date
						validTask = &versions[i]
					}
				}
				if validTask != nil && !validTask.done && validTask.due != "" && validTask.due <= by {
					due = append(due, id)
				}
				if validTask != nil && dayOf(validTask.recorded, 0) >= since {
					recent = append(recent, id)
				}
			}
			ask := func(filter, day string) (found, dues []string) {
				for _, h := range w.CallTool("recall_as_of", obj{"query": "*", "as_of_date": known, "valid_at": valid, filter: day, "limit": 100}).Results {
					found, dues = append(found, h.ID), append(dues, h.Metadata.DueAt)
				}
				return slices.Sorted(slices.Values(found)), dues
			}
			actualDue, dues := ask("due_before", by)
			actualRecent, _ := ask("since", since)
			w.Expect("actualDue", slices.Sorted(slices.Values(due)), actualDue)
			w.Expect("due dates in order", slices.Sorted(slices.Values(dues)), dues)
			w.Expect("actualRecent", slices.Sorted(slices.Values(recent)), actualRecent)
		}
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func TestRemember_ReturnsResolvedRelativeDates(t *testing.T) {
	w := servicetest.New(t).SetDate("2026-01-31")
	for given, expected := range map[string]string{
		"now": "2026-01-31T12:00:00Z", "Tomorrow": "2026-02-01T23:59:59.999999Z", "3 days ago": "2026-01-28T23:59:59.999999Z",
		"in 2 weeks": "2026-02-14T23:59:59.999999Z", "in a month": "2026-02-28T23:59:59.999999Z", "in 2 hours": "2026-01-31T14:00:00Z",
	} {
		t.Run(given, func(t *testing.T) {
			w := w.InSubtest(t)
			w.Expect("DueAt", expected, w.CallTool("remember", obj{"content": given, "due_at": given}).DueAt)
		})
	}
	w.ExpectError("remember", obj{"content": "x", "due_at": "in 3 days ago"}, apierror.InvalidArgument, "due_at", "in 2 weeks")
	w.ExpectError("update_memory", obj{"memory_id": w.Remember("a fact"), "done": true}, apierror.InvalidArgument, "retract")
	_, err := w.Service.Rules.New(memory.Draft{Content: "a row in a file", DueAt: "tomorrow"})
	w.Expect("Code", apierror.InvalidArgument, apierror.From(err).Code)
}
