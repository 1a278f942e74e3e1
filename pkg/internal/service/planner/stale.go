package planner

import (
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// FindStale is Service.FindStale for all agents of selector. In a large scope it reads only the agents that have links.
func FindStale(
	ctx context.Context, s *service.Service, c auth.Caller, selector memory.Selector, known memory.Instant, valid *memory.Instant,
) (service.StaleVersions, error) {
	src, err := NewSource(ctx, s, c, selector, func(ctx context.Context, src *Source) ([]tenantindex.Member, error) {
		linked, err := src.Subset.FilterBySelection(ctx, &search.Selection{Known: known, Valid: valid, Filter: search.Filter{BasedOn: "*"}})
		return linked.Members, err
	})
	if err != nil {
		return nil, err
	}
	return s.FindStale(ctx, c, src.Names, src.MinSeqs, known, valid)
}
