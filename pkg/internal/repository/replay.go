package repository

import (
	"context"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

// replay implements indexer.ReplayFunc.
func (repo *Repository) replay(ctx context.Context, name string, keepView bool, use func(*search.Index, []memory.Instant)) (corruption, err error) {
	callUse := func(cached *cacheEntry) error {
		if a := cached.state.(*Agent); a.Head.Seq > 0 {
			use(a.Index, a.times)
		}
		return nil
	}
	if cached := (&cacheEntry{cacheKey: cacheKey{name: name}, state: repo.newState(name)}); keepView || repo.cache.has(cached.cacheKey) {
		err = repo.readOne(ctx, name, callUse)
	} else if err = repo.catchUp(ctx, cached); err == nil {
		cached.state.(*Agent).Index.DropErased()
		err = callUse(cached)
	}
	if corruptions := CorruptionErrorsIn(name, err); corruptions != nil {
		return corruptions[0], nil
	}
	return nil, err
}

// LoadStale calls Indexer.LoadStale, and returns its corruption errors sorted by agent.
func (repo *Repository) LoadStale(ctx context.Context, s *indexer.Snapshot) (corruptions CorruptionErrors, err error) {
	corrupt, err := repo.Indexer.LoadStale(ctx, s)
	for _, corruption := range corrupt {
		corruptions = append(corruptions, CorruptionErrorsIn("", corruption)...)
	}
	slices.SortFunc(corruptions, func(a, b *CorruptionError) int { return strings.Compare(a.Agent, b.Agent) })
	return corruptions, err
}
