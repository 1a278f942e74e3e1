package repository

import (
	"context"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

// maxSnapshotTailEntries limits the entries that a snapshot view holds beyond its persisted index.
const maxSnapshotTailEntries = 100_000

// ReadForQuery is like ReadAtLeast for a search.
// For a large uncached agent it may pass a snapshot view, which has no versions: q.LoadPartialViews then fetches those of the hits.
// If a snapshot proves insufficient, use runs again on complete views, so it must reset its state on each call.
func (repo *Repository) ReadForQuery(ctx context.Context, names []string, seen MinSeqs, q *search.Query, use func([]*Agent) error) (CorruptionErrors, error) {
	keys, err := repo.selectCacheKeys(ctx, names, seen)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(keys, func(k cacheKey) bool { return k.isSnapshot }) {
		return repo.ReadAtLeast(ctx, names, seen, use)
	}
	q.LoadPartialViews = func(indexes []*search.Index, hits []search.Hit) error {
		return search.LoadPartialViews(ctx, repo.cfg.Store, indexes, q, hits)
	}
	corruptions, err := repo.readAgents(ctx, keys, seen, func(healthy []*Agent) error {
		indexes := make([]*search.Index, len(healthy))
		for i, a := range healthy {
			indexes[i] = a.Index
		}
		q.Now = repo.Now()
		if err := search.Prepare(ctx, repo.cfg.Store, indexes, q); err != nil {
			return err
		}
		return use(healthy)
	})
	if !indexer.NeedsView(err) {
		return corruptions, err
	}
	for _, k := range keys {
		if k.isSnapshot {
			repo.RequestIndex(k.name)
			repo.dropSnapshot(ctx, k.name)
		}
	}
	return repo.ReadAtLeast(ctx, names, seen, use)
}

// selectCacheKeys returns a cache key for each of names, preferring a cached view and then a snapshot.
// It queries the store only for uncached agents.
func (repo *Repository) selectCacheKeys(ctx context.Context, names []string, seen MinSeqs) ([]cacheKey, error) {
	keys := make([]cacheKey, len(names))
	var cold []int
	var heads []ledger.BlobPart
	for i, name := range names {
		keys[i].name = name
		_, isSeen := seen[name]
		switch {
		case repo.cache.has(cacheKey{name: name}):
			repo.dropSnapshot(ctx, name)
		case repo.cache.has(cacheKey{name, true}):
			keys[i].isSnapshot = true
		case !isSeen:
			cold = append(cold, i)
			heads = append(heads, ledger.BlobPart{File: indexer.IndexFile(name)})
		}
	}
	if cold == nil {
		return keys, nil
	}
	found, _ := repo.cfg.Store.GetBlobParts(ctx, heads) // on failure, fall back to the ledgers
	for n, head := range found {
		keys[cold[n]].isSnapshot = indexfile.Open(heads[n].File, head) != nil
	}
	return keys, ctx.Err()
}

func (repo *Repository) dropSnapshot(ctx context.Context, name string) {
	if k := (cacheKey{name, true}); repo.cache.has(k) {
		_ = repo.cache.withExclusiveLock(context.WithoutCancel(ctx), k, func(cached *cacheEntry) error { // fails only with its context
			cached.state = repo.newState(name)
			return nil
		})
	}
}

// catchUpSnapshot is catchUp for a snapshot view. After a failure the cache entry is empty.
func (repo *Repository) catchUpSnapshot(ctx context.Context, cached *cacheEntry) (err error) {
	index := cached.state.(*Agent).Index
	cached.state = repo.newState(cached.name)
	if !index.IsSnapshot() {
		index, err = repo.openIndexSnapshot(ctx, cached.name)
		if err != nil {
			return err
		}
		index.View.Zone = repo.cfg.Zone
	}
	entries, err := repo.entriesAfter(ctx, cached.name, index.View.Head)
	if err != nil {
		return err
	}
	if err := index.Extend(ctx, repo.cfg.Store, entries); err != nil {
		return err
	}
	cached.state = &Agent{View: index.View, Index: index}
	return nil
}

func (repo *Repository) openIndexSnapshot(ctx context.Context, name string) (*search.Index, error) {
	file, err := repo.OpenFile(ctx, indexer.IndexFile(name))
	if err != nil {
		return nil, err
	}
	if file == nil {
		return nil, search.ErrNeedsView
	}
	header, err := search.ReadSnapshotHeader(ctx, repo.cfg.Store, file)
	if err != nil {
		return nil, err
	}
	return search.OpenSnapshot(ctx, repo.cfg.Store, name, file, header)
}

// entriesAfter returns the entries after head.
// It returns search.ErrNeedsView unless the ledger contains head and a snapshot can apply them.
func (repo *Repository) entriesAfter(ctx context.Context, name string, head ledger.Position) (entries []*ledger.Entry, err error) {
	for e, err := range repo.cfg.Store.Read(ctx, name, max(head.Seq, 1)-1, 0) {
		if err != nil {
			return nil, err
		}
		if entries != nil && !search.Follows(e) || len(entries) > maxSnapshotTailEntries {
			return nil, search.ErrNeedsView
		}
		entries = append(entries, e)
	}
	if entries == nil || entries[0].Position() != head {
		return nil, search.ErrNeedsView
	}
	return entries[1:], nil
}
