package repository

import (
	"cmp"
	"container/list"
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// cacheKey identifies a cache entry: a ledger's complete view, or its snapshot view.
type cacheKey struct {
	name       string
	isSnapshot bool
}

// cacheEntry holds one ledger's state under a readers-writer lock.
type cacheEntry struct {
	cacheKey
	state
	// head mirrors the state's Head, for reading without the lock.
	head   atomic.Pointer[ledger.Position]
	rwLock *semaphore.Weighted // a fair, cancellable readers-writer lock

	// These fields are guarded by cache.mu.
	lruElement *list.Element
	pinCount   int
	bytes      int
}

// lockMode is the semaphore weight that a request acquires.
type lockMode int64

const (
	shared    lockMode = 1
	exclusive lockMode = 1 << 30
)

func (cached *cacheEntry) lock(ctx context.Context, a lockMode) error {
	if err := ctx.Err(); err != nil || cached.rwLock.TryAcquire(int64(a)) {
		return err
	}
	fairshare.Release(ctx) // the lock holder may be waiting for this request's CPU slot
	return cached.rwLock.Acquire(ctx, int64(a))
}

// runWithCPUShare calls work within the tenant's CPU share. Admin ledgers are exempt, since authentication must not queue behind
// searches. If ctx is done when work returns, the result is ctx.Err(). A loop in work may therefore just stop when fairshare.Yield fails,
// and its partial result is never taken as complete.
func (k cacheKey) runWithCPUShare(ctx context.Context, work func() error) (err error) {
	if ledger.IsAdmin(k.name) {
		err = work()
	} else {
		err = fairshare.Run(ctx, work)
	}
	return cmp.Or(ctx.Err(), err)
}

// cache is an LRU cache with a size limit in bytes. Pinned entries and the most recently used one are never evicted.
type cache struct {
	mu           sync.Mutex
	entries      map[cacheKey]*cacheEntry
	lru          list.List // most recently used first
	bytes, limit int
	newState     func(name string) state
}

func newCache(limit int, newState func(name string) state) *cache {
	return &cache{entries: map[cacheKey]*cacheEntry{}, limit: limit, newState: newState}
}

// pin returns the entry for k, creating it if necessary. It is not evicted until unpin.
func (c *cache) pin(k cacheKey) *cacheEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached := c.entries[k]
	if cached == nil {
		cached = &cacheEntry{cacheKey: k, state: c.newState(k.name), rwLock: semaphore.NewWeighted(int64(exclusive))}
		cached.head.Store(&ledger.Position{})
		cached.lruElement = c.lru.PushFront(cached)
		c.entries[k] = cached
	}
	cached.pinCount++
	return cached
}

// has reports whether k is cached with a non-empty view.
func (c *cache) has(k cacheKey) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached := c.entries[k]
	return cached != nil && cached.head.Load().Seq > 0
}

// unlock releases the lock on an entry, and updates its recorded size.
func (c *cache) unlock(cached *cacheEntry, a lockMode) {
	if agent, ok := cached.state.(*Agent); ok && a == exclusive {
		agent.Index.DropErased() // no erased text may stay in memory between requests
	}
	bytes := cached.Bytes()
	if a == exclusive {
		cached.head.Store(new(cached.Base().Head))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	cached.rwLock.Release(int64(a))
	c.bytes += bytes - cached.bytes
	cached.bytes = bytes
}

// unpin releases a pin, and evicts entries while the cache is over its limit.
func (c *cache) unpin(cached *cacheEntry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached.pinCount--
	c.lru.MoveToFront(cached.lruElement)
	for element := c.lru.Back(); c.bytes > c.limit && element != cached.lruElement; {
		old := element.Value.(*cacheEntry)
		element = element.Prev()
		if old.pinCount == 0 {
			c.lru.Remove(old.lruElement)
			delete(c.entries, old.cacheKey)
			c.bytes -= old.bytes
		}
	}
}

// withExclusiveLock calls work with the entry for k under its exclusive lock.
func (c *cache) withExclusiveLock(ctx context.Context, k cacheKey, work func(*cacheEntry) error) error {
	cached := c.pin(k)
	defer c.unpin(cached)
	if err := cached.lock(ctx, exclusive); err != nil {
		return err
	}
	defer c.unlock(cached, exclusive)
	return work(cached)
}
