package repository

import (
	"context"
	"errors"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// tail holds the stored entries of a ledger from a view's head onward.
// It includes the head entry, which proves that the store still has the view's history.
type tail struct {
	from    ledger.Position
	entries []*ledger.Entry
	// err is the store's error, which an immediate retry would not fix.
	err error
}

// maxTailEntries limits the entries that are read before the lock is acquired.
const maxTailEntries = 64

// fetchTail reads the tail of a cached view. It returns no entries if the view is empty or far behind.
func (repo *Repository) fetchTail(ctx context.Context, cached *cacheEntry) (t tail) {
	t.from = *cached.head.Load()
	if t.from.Seq == 0 {
		return t
	}
	for e, err := range repo.cfg.Store.Read(ctx, cached.name, t.from.Seq-1, maxTailEntries) {
		if err != nil {
			return tail{err: wrapCorruption(cached.name, err)}
		}
		t.entries = append(t.entries, e)
	}
	if len(t.entries) == maxTailEntries {
		return tail{}
	}
	return t
}

// maxIndividualFetches is the largest number of cached views whose tails are fetched one by one.
const maxIndividualFetches = 4

// fetchTails is the batch form of fetchTail. Most ledgers have not grown, and one probe request confirms that for fifty.
func (repo *Repository) fetchTails(ctx context.Context, cachedEntries []*cacheEntry) []tail {
	tails := make([]tail, len(cachedEntries))
	var warm []int
	var ends []ledger.End
	for i, cached := range cachedEntries {
		if head := *cached.head.Load(); head.Seq > 0 {
			warm = append(warm, i)
			ends = append(ends, ledger.End{Agent: cached.name, Position: head})
		}
	}
	if len(warm) > maxIndividualFetches {
		probes, _ := ledger.Probe(ctx, repo.cfg.Store, ends) // on failure, each tail is fetched individually
		for n, p := range probes {
			if p.Last != nil && !p.Grown {
				tails[warm[n]] = tail{from: ends[n].Position, entries: []*ledger.Entry{p.Last}}
			}
		}
	}
	warm = slices.DeleteFunc(warm, func(i int) bool { return tails[i].entries != nil })
	_ = RunParallel(len(warm), func(n int) error {
		tails[warm[n]] = repo.fetchTail(ctx, cachedEntries[warm[n]])
		return nil
	})
	return tails
}

// endsAt reports whether t proves that a view at head is up to date.
func (t tail) endsAt(head ledger.Position) bool {
	return len(t.entries) > 0 && t.entries[0].Position() == t.from && t.entries[len(t.entries)-1].Position() == head
}

// syncWithStore brings an exclusively locked entry up to date, using t if it is sufficient.
func (repo *Repository) syncWithStore(ctx context.Context, cached *cacheEntry, t tail) error {
	switch {
	case t.err != nil:
		return t.err
	case t.endsAt(cached.Base().Head):
		return nil
	case cached.isSnapshot:
		return repo.catchUpSnapshot(ctx, cached)
	case t.applyTo(cached):
		return nil
	}
	return repo.catchUp(ctx, cached)
}

// applyTo applies t, and reports whether the view is now up to date.
// Other requests may have advanced the view meanwhile, even past the end of t.
func (t tail) applyTo(cached *cacheEntry) bool {
	if len(t.entries) == 0 || t.entries[0].Position() != t.from || cached.Base().Head.Seq < t.from.Seq {
		return false
	}
	for _, e := range t.entries {
		head := cached.Base().Head
		if e.Seq == head.Seq && e.Hash != head.Hash {
			return false
		}
		if e.Seq > head.Seq && cached.Apply(e) != nil {
			return false
		}
	}
	return true
}

// catchUp brings a locked view up to date. An unreadable ledger gives a *CorruptionError.
func (repo *Repository) catchUp(ctx context.Context, cached *cacheEntry) error {
	warm := cached.Base().Head.Seq > 0
	err := repo.applyNewEntries(ctx, cached)
	if warm && errors.Is(err, view.ErrBrokenChain) { // the store may have been restored from a backup
		cached.state = repo.newState(cached.name)
		err = repo.applyNewEntries(ctx, cached)
	}
	return wrapCorruption(cached.name, err)
}

func (repo *Repository) applyNewEntries(ctx context.Context, cached *cacheEntry) error {
	head := cached.Base().Head
	confirmed := head.Seq == 0
	entries := repo.cfg.Store.Read(ctx, cached.name, max(head.Seq, 1)-1, 0)
	if !ledger.IsAdmin(cached.name) {
		entries = fairshare.Throttle(ctx, entries)
	}
	for e, err := range entries {
		switch {
		case err != nil:
			return err
		case confirmed:
			if err := cached.Apply(e); err != nil {
				return err
			}
		case e.Position() == head:
			confirmed = true
		default:
			return view.ErrBrokenChain
		}
	}
	if !confirmed {
		return view.ErrBrokenChain
	}
	return nil
}
