package repository

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
)

// maxParallelReads limits the concurrent store requests of one call.
const maxParallelReads = 8

// Read calls use with the up-to-date state of the ledgers in names, under a shared lock. Other reads run concurrently, so use must not
// modify it. names must be sorted, which prevents deadlock. Unreadable ledgers are skipped and returned as CorruptionErrors. If ctx is
// done before use returns, Read fails regardless of the result of use.
func (repo *Repository) Read(ctx context.Context, names []string, use func([]*Agent) error) (CorruptionErrors, error) {
	return repo.ReadAtLeast(ctx, names, nil, use)
}

// MinSeqs maps a ledger name to the last seq that one request has read.
type MinSeqs map[string]uint64

// ReadAtLeast is like Read for a request that releases its locks while it waits for a provider.
// It queries the store only for a ledger whose view is behind seen, and it updates seen.
func (repo *Repository) ReadAtLeast(ctx context.Context, names []string, seen MinSeqs, use func([]*Agent) error) (CorruptionErrors, error) {
	keys := make([]cacheKey, len(names))
	for i, name := range names {
		keys[i].name = name
	}
	return repo.readAgents(ctx, keys, seen, use)
}

func (repo *Repository) readAgents(ctx context.Context, keys []cacheKey, seen MinSeqs, use func([]*Agent) error) (CorruptionErrors, error) {
	return repo.read(ctx, keys, seen, func(cachedEntries []*cacheEntry) error {
		healthy := make([]*Agent, len(cachedEntries))
		for i, cached := range cachedEntries {
			healthy[i] = cached.state.(*Agent)
			repo.enqueuePendingPurges(cached)
			if seen != nil {
				seen[cached.name] = cached.Base().Head.Seq
			}
		}
		return use(healthy)
	})
}

// ReadOne is like Read for one agent, and returns corruption as an error.
func (repo *Repository) ReadOne(ctx context.Context, name string, use func(*Agent) error) error {
	return repo.readOne(ctx, name, func(cached *cacheEntry) error {
		repo.enqueuePendingPurges(cached)
		return use(cached.state.(*Agent))
	})
}

// ForEach calls visit for each of names in order. It locks only a few agents at a time, so names may be long.
func (repo *Repository) ForEach(ctx context.Context, names []string, visit func(*Agent) error) (CorruptionErrors, error) {
	var all CorruptionErrors
	for chunk := range slices.Chunk(names, maxParallelReads) {
		corruptions, err := repo.Read(ctx, chunk, func(healthy []*Agent) error {
			for _, a := range healthy {
				if err := fairshare.Yield(ctx); err != nil {
					return err
				}
				if err := visit(a); err != nil {
					return err
				}
			}
			return nil
		})
		all = append(all, corruptions...)
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

func (repo *Repository) readOne(ctx context.Context, name string, use func(*cacheEntry) error) error {
	corruptions, err := repo.read(ctx, []cacheKey{{name: name}}, nil, func(cachedEntries []*cacheEntry) error {
		if len(cachedEntries) == 0 {
			return nil
		}
		return use(cachedEntries[0])
	})
	return cmp.Or(corruptions.Err(), err)
}

func (repo *Repository) read(ctx context.Context, keys []cacheKey, seen MinSeqs, use func([]*cacheEntry) error) (CorruptionErrors, error) {
	cachedEntries := make([]*cacheEntry, len(keys))
	for i, k := range keys {
		cachedEntries[i] = repo.cache.pin(k)
		defer repo.cache.unpin(cachedEntries[i])
	}
	for {
		healthy, corruptions, err := repo.refresh(ctx, cachedEntries, seen)
		if err != nil {
			return nil, err
		}
		err = repo.withSharedLocks(ctx, healthy, use)
		if !errors.Is(err, errViewReset) {
			return corruptions, err
		}
	}
}

// versionedEntry is a cache entry with the minimum seq that its view must include.
type versionedEntry struct {
	*cacheEntry
	minSeq uint64
}

// refresh brings entries up to date, and holds no lock when it returns.
// It queries the store before locking, and locks only stale entries, so that requests do not queue behind each other's round trips.
func (repo *Repository) refresh(ctx context.Context, cachedEntries []*cacheEntry, seen MinSeqs) (healthy []versionedEntry, corruptions CorruptionErrors, err error) {
	all := make([]versionedEntry, len(cachedEntries))
	var indexes []int
	var maybeStale []*cacheEntry
	for i, cached := range cachedEntries {
		minSeq, isSeen := seen[cached.name]
		all[i] = versionedEntry{cached, minSeq}
		if !isSeen || cached.head.Load().Seq < minSeq {
			indexes = append(indexes, i)
			maybeStale = append(maybeStale, cached)
		}
	}
	tails := repo.fetchTails(ctx, maybeStale)
	failures := make([]error, len(cachedEntries))
	_ = RunParallel(len(indexes), func(n int) error {
		i := indexes[n]
		all[i].minSeq, failures[i] = repo.refreshOne(ctx, cachedEntries[i], tails[n])
		return nil
	})
	for i, failure := range failures {
		corruption, isCorrupt := errors.AsType[*CorruptionError](failure)
		switch {
		case failure == nil:
			healthy = append(healthy, all[i])
		case isCorrupt:
			corruptions = append(corruptions, corruption)
		default:
			return nil, nil, failure
		}
	}
	return healthy, corruptions, nil
}

func (repo *Repository) refreshOne(ctx context.Context, cached *cacheEntry, t tail) (minSeq uint64, err error) {
	if head := *cached.head.Load(); t.endsAt(head) {
		return head.Seq, nil
	}
	err = repo.cache.withExclusiveLock(ctx, cached.cacheKey, func(cached *cacheEntry) error {
		before := cached.Base().Head.Seq
		err := repo.syncWithStore(ctx, cached, t)
		minSeq = cached.Base().Head.Seq
		if _, isAgent := cached.state.(*Agent); isAgent && !cached.isSnapshot && minSeq > before {
			repo.NoteReplayed(cached.name, minSeq-before)
		}
		return err
	})
	return minSeq, err
}

// errViewReset reports that another request cleared a cache entry between refresh and withSharedLocks.
var errViewReset = errors.New("the cached view was reset")

// withSharedLocks calls use under a shared lock on each of all.
func (repo *Repository) withSharedLocks(ctx context.Context, all []versionedEntry, use func([]*cacheEntry) error) error {
	cachedEntries := make([]*cacheEntry, len(all))
	for i, c := range all {
		if err := c.lock(ctx, shared); err != nil {
			return err
		}
		defer repo.cache.unlock(c.cacheEntry, shared)
		if c.Base().Head.Seq < c.minSeq {
			return errViewReset
		}
		cachedEntries[i] = c.cacheEntry
	}
	if len(cachedEntries) == 0 {
		return use(cachedEntries)
	}
	return cachedEntries[0].runWithCPUShare(ctx, func() error { return use(cachedEntries) })
}

// RunParallel calls work for each i in [0, n) with bounded concurrency, and returns the first error.
func RunParallel(n int, work func(i int) error) error {
	if n == 1 {
		return work(0)
	}
	var group errgroup.Group
	group.SetLimit(maxParallelReads)
	for i := range n {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}
