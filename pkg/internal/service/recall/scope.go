package recall

import (
	"cmp"
	"context"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/planner"
)

// planSource selects the agents to search, and adds to q the filters that depend on other ledgers.
func planSource(
	ctx context.Context, s *service.Service, c auth.Caller, target memory.Selector, req *RecallRequest, q *search.Query,
) (*planner.Source, error) {
	if id := q.BasedOn; id != "" {
		isReadable := func(link ledger.Link) bool {
			return link.MemoryID == id && c.HasPermission(auth.Read, memory.Scope(link.Agent))
		}
		addFilter(q, func(v *view.View, i int) bool { return slices.ContainsFunc(v.Version(i).BasedOn, isReadable) })
	}
	if req.NeedsReview {
		stale, err := planner.FindStale(ctx, s, c, target, q.Known, q.Valid)
		if err != nil {
			return nil, err
		}
		q.BasedOn = cmp.Or(q.BasedOn, "*")
		addFilter(q, func(v *view.View, i int) bool { return stale.Lookup(v, i) != nil })
	}
	if q.DueBefore == nil || !target.IsCrossWorkspace() || q.Known != memory.Forever {
		return planner.NewSource(ctx, s, c, target, planner.ForQuery(q))
	}
	src, err := planner.NewSource(ctx, s, c, target, func(ctx context.Context, src *planner.Source) ([]tenantindex.Member, error) {
		if err := excludeClosedWorkspaces(ctx, src, q); err != nil {
			return nil, err
		}
		return planner.ForQuery(q)(ctx, src)
	})
	if err != nil {
		return nil, err
	}
	return src, excludeClosedWorkspaces(ctx, src, q)
}

// excludeClosedWorkspaces adds a filter to q that excludes closed workspaces, for a tenant-wide list of deadlines.
func excludeClosedWorkspaces(ctx context.Context, src *planner.Source, q *search.Query) error {
	closed, err := src.ClosedWorkspaces(ctx)
	if len(closed) > 0 {
		addFilter(q, func(v *view.View, _ int) bool { return !closed.Has(v.Agent) })
	}
	return err
}

func addFilter(q *search.Query, predicate func(v *view.View, i int) bool) {
	before := q.Keep
	q.Keep = func(v *view.View, i int) bool { return (before == nil || before(v, i)) && predicate(v, i) }
}
