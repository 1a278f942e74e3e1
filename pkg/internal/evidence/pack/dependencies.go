package pack

import (
	"fmt"
	"iter"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// findStaleDependencies records the dependencies that are stale at the time of the pack's last entry, or of its signature if that is
// later. It replays the ledgers only if some memory has a dependency.
func (s *reportPage) findStaleDependencies(entries iter.Seq2[*ledger.Entry, error], report Report) error {
	if !s.hasLinks {
		return nil
	}
	views := map[string]*view.View{}
	graph := view.DependencyGraph{Known: memory.Forever, Clock: memory.At(report.SignedAt, 0)}
	graph.View = func(agent string) *view.View { return views[agent] }
	for e, err := range entries {
		if err != nil {
			return err
		}
		if views[e.Agent] == nil {
			views[e.Agent] = view.New(e.Agent)
		}
		if err := views[e.Agent].Apply(e); err != nil {
			return err
		}
		graph.Clock = max(graph.Clock, views[e.Agent].HeadAt)
	}
	for _, v := range views {
		for _, i := range v.DependentIndexes() {
			if v.IsCurrentOrUpcoming(i, graph.ReadTimeIn(v)) {
				s.addStaleDependencies(v.Agent, v.Version(i), graph.StaleDependencies(v.Version(i).BasedOn))
			}
		}
	}
	return nil
}

func (s *reportPage) addStaleDependencies(agent string, version *view.Version, stale []view.StaleDependency) {
	m := s.byID[[2]string{agent, version.ID}]
	for _, dependency := range stale {
		m.Doubts = append(m.Doubts, fmt.Sprintf("version %d rests on %s (%s)", version.Number, dependency.ID, strings.ReplaceAll(dependency.Why, "_", " ")))
	}
}
