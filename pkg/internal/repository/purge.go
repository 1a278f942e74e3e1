package repository

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// InStore is the location name of the store itself in a PendingPurge.
const InStore = "store"

// Replica is an external system that receives memory text.
type Replica struct {
	// Name identifies the replica in results.
	Name string
	// Pending returns the ids of the erased memories that the replica may still contain. "" means all those of a deleted agent.
	Pending func(ctx context.Context, agent string) (memoryIDs []string, err error)
}

// PendingPurge lists the locations where one ledger's erased text is hidden but not yet removed.
type PendingPurge struct {
	locations []purgeLocation
	// Cause is the error of the store's purge, if one was attempted.
	Cause error
}

type purgeLocation struct {
	name string
	// memories contains "" if any memory of the agent may be affected.
	memories map[string]bool
}

func (p *PendingPurge) add(name string, memoryIDs []string) {
	if len(memoryIDs) == 0 {
		return
	}
	memories := map[string]bool{}
	for _, id := range memoryIDs {
		memories[id] = true
	}
	p.locations = append(p.locations, purgeLocation{name, memories})
}

// Locations returns the locations that may still contain erased text of memoryID, or of any memory if it is "".
func (p PendingPurge) Locations(memoryID string) (names []string) {
	for _, location := range p.locations {
		// An earlier tombstone, for any memory, may have left text in the store's write-ahead log.
		if memoryID == "" || location.name == InStore || location.memories[memoryID] || location.memories[""] {
			names = append(names, location.name)
		}
	}
	return names
}

// InStore reports whether the store itself may still contain erased text.
func (p PendingPurge) InStore() bool { return slices.Contains(p.Locations(""), InStore) }

// PendingPurges returns the locations that may still contain erased text of the ledger name. It changes nothing.
func (repo *Repository) PendingPurges(ctx context.Context, name string) (PendingPurge, error) {
	purges, err := repo.readPendingPurges(ctx, name)
	return repo.collectPending(ctx, name, purges), err
}

// collectPending combines purges with each replica's pending ids. It holds no lock.
// A replica that returns an error is assumed to contain everything.
func (repo *Repository) collectPending(ctx context.Context, name string, purges []view.PendingPurge) (p PendingPurge) {
	var inStore []string
	for _, purge := range purges {
		inStore = append(inStore, purge.MemoryID)
	}
	p.add(InStore, inStore)
	for _, replica := range repo.cfg.Replicas {
		ids, err := replica.Pending(ctx, name)
		if err != nil {
			ids = []string{""}
		}
		p.add(replica.Name, ids)
	}
	return p
}

func (repo *Repository) readPendingPurges(ctx context.Context, name string) (purges []view.PendingPurge, err error) {
	err = repo.readOne(ctx, name, func(cached *cacheEntry) error {
		purges = slices.Clone(cached.Base().PendingPurges)
		return nil
	})
	return purges, err
}

// purgeBatchSize limits one purge, so that an interrupted one still makes progress.
const purgeBatchSize = 10_000

// PurgeErased removes from the store the text of every unconfirmed tombstone in the ledger name, whoever wrote it, and returns what is
// still pending. The text is already hidden, so the ledger is not locked meanwhile and a failure loses nothing.
func (repo *Repository) PurgeErased(ctx context.Context, name string) PendingPurge {
	remaining, err := repo.readPendingPurges(ctx, name)
	if err != nil {
		remaining = []view.PendingPurge{{}} // assume that a purge is pending
	}
	for err == nil && len(remaining) > 0 {
		chunk := remaining[:min(len(remaining), purgeBatchSize)]
		err = repo.purgeBatch(ctx, name, chunk)
		if err == nil {
			remaining = remaining[len(chunk):]
		}
	}
	p := repo.collectPending(ctx, name, remaining)
	p.Cause = err
	if err != nil {
		repo.Runner.Enqueue(ledger.Erasures, ledger.Ref{Agent: name, Seq: remaining[len(remaining)-1].TombstoneSeq})
	}
	return p
}

func (repo *Repository) purgeBatch(ctx context.Context, name string, purges []view.PendingPurge) error {
	var tombstoneSeqs []uint64
	var targets []ledger.Erasure
	for _, purge := range purges {
		tombstoneSeqs = append(tombstoneSeqs, purge.TombstoneSeq)
		targets = append(targets, purge.Targets...)
	}
	// Remove the indexes first, because Store.Erase makes their removal permanent and confirms the tombstones.
	repo.dropSnapshot(ctx, name)
	if err := repo.PurgeAgent(ctx, name); err != nil {
		return err
	}
	if err := repo.cfg.Store.Erase(ctx, name, tombstoneSeqs, targets); err != nil {
		return err
	}
	return repo.markPurged(ctx, ledger.Ref{Agent: name, Seq: tombstoneSeqs[len(tombstoneSeqs)-1]})
}

// enqueuePendingPurges schedules a background purge if the view has a pending one. The caller holds the entry's lock.
func (repo *Repository) enqueuePendingPurges(cached *cacheEntry) {
	if remaining := cached.Base().PendingPurges; len(remaining) > 0 {
		repo.Runner.Enqueue(ledger.Erasures, ledger.Ref{Agent: cached.name, Seq: remaining[len(remaining)-1].TombstoneSeq})
	}
}

// processTombstone is the Erasures job. It processes a ledger's last tombstone, and loads no view if that is already purged.
func (repo *Repository) processTombstone(ctx context.Context, last []ledger.Ref) (_ time.Time, err error) {
	tombstones, err := repo.cfg.Store.GetEntries(ctx, last)
	if err != nil {
		return time.Time{}, err
	}
	if tombstone := tombstones[0]; tombstone != nil && tombstone.IsTombstone() {
		if !tombstone.PurgePending {
			return time.Time{}, repo.markPurged(ctx, last[0])
		}
		if err := repo.dropViewIfConfirmed(ctx, last[0]); err != nil {
			return time.Time{}, err
		}
	}
	if cause := repo.PurgeErased(ctx, last[0].Agent).Cause; cause != nil {
		err = fmt.Errorf("erased text of %s is hidden, but could not be removed from the store: %w", last[0].Agent, cause)
	}
	return time.Time{}, err
}

// dropViewIfConfirmed discards a view that considers tombstone purged although the store does not.
// That happens after a failover to a replica that has the tombstone but not its purge, which no hash covers.
func (repo *Repository) dropViewIfConfirmed(ctx context.Context, tombstone ledger.Ref) error {
	return repo.cache.withExclusiveLock(ctx, cacheKey{name: tombstone.Agent}, func(cached *cacheEntry) error {
		base := cached.Base()
		if base.Head.Seq >= tombstone.Seq && !slices.ContainsFunc(base.PendingPurges, func(c view.PendingPurge) bool { return c.TombstoneSeq == tombstone.Seq }) {
			cached.state = repo.newState(cached.name)
		}
		return nil
	})
}

// markPurged records in the cached view, if there is one, that the tombstones up to last are purged.
func (repo *Repository) markPurged(ctx context.Context, last ledger.Ref) error {
	return repo.cache.withExclusiveLock(ctx, cacheKey{name: last.Agent}, func(cached *cacheEntry) error {
		base := cached.Base()
		base.PendingPurges = slices.DeleteFunc(base.PendingPurges, func(c view.PendingPurge) bool { return c.TombstoneSeq <= last.Seq })
		return nil
	})
}

// ResidualCopies returns Config.ResidualCopies.
func (repo *Repository) ResidualCopies() string { return repo.cfg.ResidualCopies }
