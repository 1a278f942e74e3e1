//go:build release

package release

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
)

// writeRandomUpdates stores memories with updates of every kind that the last release accepts, and returns their ids.
func writeRandomUpdates(t *testing.T, host *e2e.Client, day func(offset int) string) (ids []string) {
	random := rand.New(rand.NewPCG(3, 4))
	host.Call("memanto_create_agent", e2e.Args{"agent_id": agent}, nil)
	accepted := 0
	for n := range 25 {
		var created struct{ ID string }
		kind := []string{"fact", "event", "commitment"}[n%3]
		host.Call("memanto_remember", e2e.Args{"agent_id": agent, "content": fmt.Sprintf("Item %d.", n), "memory_type": kind}, &created)
		ids = append(ids, created.ID)
		for step := range 6 {
			update, start := e2e.Args{"agent_id": agent, "memory_id": created.ID}, random.IntN(20)-10
			for _, field := range []struct {
				name  string
				value any
			}{
				{"content", fmt.Sprintf("Item %d, text %c.", n, 'a'+step)}, {"valid_from", day(start)}, {"tags", fmt.Sprint("tag", step)},
				{"valid_to", day(start + random.IntN(8))}, {"due_at", day(random.IntN(20))}, {"provenance", "corrected"}, {"retract", step%3 == 0},
			} {
				if random.IntN(3) == 0 {
					update[field.name] = field.value
				}
			}
			if result, err := host.TryCall("memanto_update_memory", update); err == nil && !result.IsError {
				accepted++
			}
		}
	}
	if accepted < 100 {
		t.Fatalf("the release accepted only %d updates", accepted)
	}
	return ids
}

func TestTimelinesOfLastRelease_ReadUnchanged(t *testing.T) {
	s := newSQLite(t)
	day := func(offset int) string { return time.Now().UTC().AddDate(0, 0, offset).Format(time.DateOnly) }
	released, current := e2e.Stdio(t, s.env, last.on(t, s).binary), e2e.Stdio(t, s.env, currentBuild(t, s).binary)
	compare := func(tool string, arguments e2e.Args) {
		arguments["agent_id"] = agent
		expectJSONSubset(t, fmt.Sprint(tool, arguments), released.Call(tool, arguments, nil), current.Call(tool, arguments, nil))
	}
	for _, id := range writeRandomUpdates(t, released, day) {
		compare("memanto_history", e2e.Args{"memory_id": id})
	}
	for offset := -12; offset < 20; offset++ {
		compare("memanto_recall_current", e2e.Args{"query": "*", "valid_at": day(offset), "limit": 100})
		compare("memanto_recall_current", e2e.Args{"query": "*", "valid_at": day(offset), "tags": "tag2", "due_before": day(10)})
	}
	compare("memanto_recall_current", e2e.Args{"query": "*", "limit": 100})
	compare("memanto_recall", e2e.Args{"query": "*", "limit": 100, "compact": true})
}
