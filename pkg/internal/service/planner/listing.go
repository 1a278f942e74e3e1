package planner

import (
	"cmp"
	"context"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// maxListedAgents limits the agents that one cross-workspace listing scans. Only a few are in memory at a time.
const maxListedAgents = 2000

// sortKey is the position of a hit in a listing, or a lower bound for all hits of an agent.
type sortKey struct {
	date     memory.Instant // the deadline or timeline date
	score    float32
	recorded memory.Instant
	agent    string
}

func (a sortKey) compare(b sortKey) int {
	if a.date != b.date {
		return cmp.Compare(a.date, b.date)
	}
	if a.score != b.score || a.recorded != b.recorded {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.recorded, a.recorded))
	}
	return cmp.Compare(a.agent, b.agent)
}

// dateSortKey returns the key for an order by date. Ties are broken by recorded time, in the direction of order.
func dateSortKey(order search.Order, date, recorded memory.Instant, agent string) sortKey {
	return sortKey{date: date, recorded: -order.SortKey(recorded), agent: agent}
}

// minSortKeys returns, for each of members, a lower bound on the sort keys of its hits.
func (src *Source) minSortKeys(ctx context.Context, members []tenantindex.Member, q *search.Query) (map[string]sortKey, error) {
	keys := make(map[string]sortKey, len(members))
	if q.Order == search.ByRelevance {
		for _, m := range members {
			p := sortKey{score: 1, recorded: m.Last, agent: m.Agent}
			if q.IsSoonestFirst() {
				p.date = m.MinDueAt(&q.Selection)
			}
			keys[m.Agent] = p
		}
		return keys, nil
	}
	from, to := q.From, q.To
	if q.Order == search.ByNewest { // from and to filter on a different date than this order sorts by
		from, to = nil, nil
	}
	starts, err := src.Subset.FirstSortKeys(ctx, q.Order, from, to)
	for _, m := range members {
		start, isDated := starts[m.Agent]
		if !isDated {
			start = memory.Forever
		}
		recorded := m.First
		if q.Order == search.ByNewest {
			recorded = m.Last
		}
		keys[m.Agent] = dateSortKey(q.Order, start, recorded, m.Agent)
	}
	return keys, err
}

func hitSortKey(hit search.Hit, q *search.Query) sortKey {
	if version := service.VersionOf(hit); q.Order != search.ByRelevance {
		return dateSortKey(q.Order, q.Order.SortKey(q.Order.DateOf(&version.Fields)), version.Recorded, hit.View.Agent)
	}
	p := sortKey{score: hit.Score, recorded: service.VersionOf(hit).Recorded, agent: hit.View.Agent}
	if q.IsSoonestFirst() {
		p.date = service.VersionOf(hit).Due()
	}
	return p
}

// selectForListing reads agents in order of their minimum sort key, until no remaining agent can have a hit on the page. It
// returns only those with such a hit, since scores in a listing do not depend on other agents.
func (src *Source) selectForListing(ctx context.Context, remaining []tenantindex.Member, q search.Query) ([]tenantindex.Member, error) {
	earliest, err := src.minSortKeys(ctx, remaining, &q)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(remaining, func(a, b tenantindex.Member) int { return earliest[a.Agent].compare(earliest[b.Agent]) })
	var selected []tenantindex.Member
	for read, step := 0, indexer.MaxUnindexedAgents; len(remaining) > 0; step = min(2*step, commonTermAgentLimit) {
		if read >= maxListedAgents && src.Target.IsCrossWorkspace() {
			src.AddIncomplete("%d more agents may have memories that belong in this list. Add a filter, or read one workspace.", len(remaining))
			break
		}
		next := remaining[:min(len(remaining), step)]
		remaining = remaining[len(next):]
		read += len(next)
		candidates := slices.Concat(selected, next)
		keys, err := src.topSortKeys(ctx, candidates, q)
		if err != nil {
			return nil, err
		}
		hasHit := map[string]bool{}
		for _, p := range keys {
			hasHit[p.agent] = true
		}
		selected = slices.DeleteFunc(candidates, func(m tenantindex.Member) bool { return !hasHit[m.Agent] })
		if len(keys) == q.Limit && len(remaining) > 0 && keys[q.Limit-1].compare(earliest[remaining[0].Agent]) < 0 {
			break
		}
	}
	return selected, nil
}

func (src *Source) topSortKeys(ctx context.Context, members []tenantindex.Member, q search.Query) (keys []sortKey, err error) {
	candidates := &Source{Service: src.Service, Target: src.Target, AllowSnapshots: true, MinSeqs: src.MinSeqs}
	candidates.setAgents(members)
	err = search.Find(candidates.Reader(ctx, &q), &q, func(_ []*search.Index, hits []search.Hit) error {
		keys = keys[:0]
		for _, hit := range hits {
			keys = append(keys, hitSortKey(hit, &q))
		}
		return nil
	})
	src.unreadable = append(src.unreadable, candidates.CorruptionErrors...)
	if candidates.Empty {
		return nil, nil
	}
	return keys, err
}

// HasEveryMatch reports whether src includes every agent that matches q. It is false for a listing of a large scope.
func (src *Source) HasEveryMatch(q *search.Query) bool {
	return !q.IsListing() || src.rankedNames == nil
}
