package recall

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

// A result counts at most maxWorkspaces workspaces, and one for every charsPerWorkspace of max_chars.
const (
	maxWorkspaces     = 50
	charsPerWorkspace = 120
)

// countWorkspaces sets r.Workspaces to the match count of each workspace over all pages, so that a workspace with few
// matches is still visible.
func (r *ResultMetadata) countWorkspaces(byAgent map[string]search.Count) {
	counts := map[string]search.Count{}
	for agent, own := range byAgent {
		agent = string(memory.Scope(agent).WorkspaceOrSelf())
		counts[agent] = search.Count{Matches: counts[agent].Matches + own.Matches, Best: max(counts[agent].Best, own.Best)}
	}
	best := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b].Best, counts[a].Best), cmp.Compare(a, b))
	})
	limit := min(maxWorkspaces, r.Budget()/charsPerWorkspace)
	r.Workspaces = map[string]int{}
	for _, workspace := range best[:min(len(best), limit)] {
		r.Workspaces[workspace] = counts[workspace].Matches
	}
	if len(best) > limit {
		more := fmt.Sprintf(" workspaces has the %d with the best matches, of %d.", limit, len(best))
		r.Notice = strings.TrimSpace(r.Notice + more)
	}
}
