package planner_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// A workspace of this size is read in full, and the tenant through the tenant index.
func TestTimeline_TenantIndexMatchesFullRead(t *testing.T) {
	const actors = 4 * indexer.MaxUnindexedAgents
	w := servicetest.New(t)
	w.ImportRows(3*actors, func(i int) importer.Row {
		draft := memory.Draft{Content: fmt.Sprint("Step ", 1000+i)}
		if i%7 != 0 {
			draft.ValidFrom = time.Date(2025, 1, 1+i*37%150, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
		}
		return importer.Row{AgentID: fmt.Sprintf("acme:w:a%d", i%actors), Draft: draft}
	})
	updateIndexes(w)
	for _, arguments := range []obj{
		{"query": "*"}, {"query": "*", "offset": 160}, {"query": "*", "from": "2025-03-01", "to": "2025-04-30", "offset": 5},
		{"query": "What happened in February 2025?"},
	} {
		t.Run(fmt.Sprint(arguments), func(t *testing.T) {
			w := w.InSubtest(t)
			found := func(scope string) (contents []string) {
				arguments["agent_id"], arguments["order"] = scope, "timeline"
				for _, hit := range w.NewInstance().CallTool("recall_current", arguments).Results {
					contents = append(contents, hit.Content)
				}
				return contents
			}
			whole := found("acme:w:*")
			w.Expect("len(whole)", 10, len(whole))
			w.Expect("found", whole, found("acme:*"))
		})
	}
}
