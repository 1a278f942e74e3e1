package repository

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/retry"
)

// Write describes one append to a ledger whose state has type S.
type Write[S any] struct {
	// BuildEntries validates the write against a current view, and returns the entries to append, or nil for none.
	// It runs again after each write conflict. Entries that are already sealed are stored unchanged.
	BuildEntries func(state S, now memory.Instant) (iter.Seq[*ledger.Entry], error)
	// OnStored, if set, receives the number of entries that each attempt stored. A long append that fails may have stored a prefix.
	OnStored func(count int)
	// AfterCommit, if set, is called with the state that includes the entries.
	AfterCommit func(state S)
	// IsRestore is set by a restore, the only writer allowed on a partially restored ledger.
	IsRestore bool
}

// Entries returns entries as a result for BuildEntries: a sequence, or nil if there are none.
func Entries(entries ...*ledger.Entry) iter.Seq[*ledger.Entry] {
	if len(entries) == 0 {
		return nil
	}
	return slices.Values(entries)
}

// Append performs w on the ledger of agent on behalf of c. After appending a tombstone, call PurgeErased.
func (repo *Repository) Append(ctx context.Context, c auth.Caller, agent string, w Write[*Agent]) error {
	return appendTo(ctx, repo, c, agent, w)
}

func appendTo[S state](ctx context.Context, repo *Repository, c auth.Caller, name string, w Write[S]) error {
	cached := repo.cache.pin(cacheKey{name: name})
	defer repo.cache.unpin(cached)
	tail := repo.fetchTail(ctx, cached)
	return repo.cache.withExclusiveLock(ctx, cached.cacheKey, func(cached *cacheEntry) error {
		if err := repo.syncWithStore(ctx, cached, tail); err != nil {
			return cmp.Or(CorruptionErrorsIn(name, err).Err(), err)
		}
		repo.enqueuePendingPurges(cached)
		isRetry := false
		err := retry.WriteConflict.On(ctx, ledger.ErrConflict, func() error {
			if isRetry {
				if err := cmp.Or(repo.catchUp(ctx, cached), repo.workspaceStatuses.refresh(ctx, repo.cfg.Store, name)); err != nil {
					return cmp.Or(CorruptionErrorsIn(name, err).Err(), err)
				}
			}
			isRetry = true
			return tryAppend(ctx, repo, c, cached, w)
		})
		if errors.Is(err, ledger.ErrConflict) {
			return &apierror.Error{Code: apierror.Unavailable, Cause: err, Message: "too many concurrent writes to this agent. Try again."}
		}
		return err
	})
}

func tryAppend[S state](ctx context.Context, repo *Repository, c auth.Caller, cached *cacheEntry, w Write[S]) error {
	base := cached.Base()
	clock := repo.Now()
	at := base.NextRecorded(clock)
	now := at
	if !ledger.IsAdmin(cached.name) && base.CurrentTime(clock) < base.HeadAt {
		now = clock // a fast clock has advanced the recorded time, which must not advance the valid time
	}
	var entries iter.Seq[*ledger.Entry]
	err := cached.runWithCPUShare(ctx, func() (err error) {
		entries, err = w.BuildEntries(cached.state.(S), now)
		return err
	})
	var preconditions []ledger.End
	if a, ok := cached.state.(*Agent); ok {
		preconditions, a.preconditions = a.preconditions, nil
	}
	if err != nil {
		return err
	}
	if entries != nil && !w.IsRestore {
		if err := repo.checkRestoreComplete(ctx, cached); err != nil {
			return err
		}
		openPrecondition, err := repo.workspaceStatuses.checkWritable(ctx, repo.cfg.Store, cached.name, entries)
		if err != nil {
			return err
		}
		preconditions = append(preconditions, openPrecondition...)
	}
	if entries != nil {
		r := appendBatch{caller: c, agent: cached.name, after: base.Head, now: at}
		err = repo.cfg.Store.Append(ctx, r.seal(entries), preconditions...)
		if w.OnStored != nil {
			w.OnStored(r.countStored(ctx, repo.cfg.Store, err))
		}
		if err != nil {
			return err
		}
		repo.Runner.NotifyWrite(ledger.Ref{Agent: cached.name, Seq: r.after.Seq + uint64(len(r.hashPrefixes))})
		if err := repo.applyBatch(ctx, cached, &r, w.AfterCommit != nil); err != nil {
			return err
		}
	}
	if w.AfterCommit != nil {
		w.AfterCommit(cached.state.(S))
	}
	return nil
}

// applyBatch applies a stored batch to the view. After a large batch it defers that until the next read, unless isViewNeeded is set.
func (repo *Repository) applyBatch(ctx context.Context, cached *cacheEntry, r *appendBatch, isViewNeeded bool) error {
	if len(r.hashPrefixes) > len(r.firstEntries) {
		if !isViewNeeded {
			return nil
		}
		return repo.catchUp(ctx, cached)
	}
	for _, e := range r.firstEntries {
		e.PurgePending = e.IsTombstone()
		if err := cached.Apply(e); err != nil {
			return err
		}
	}
	return nil
}

// appendBatch holds the entries of one append attempt.
type appendBatch struct {
	caller auth.Caller
	agent  string
	after  ledger.Position
	now    memory.Instant

	firstEntries []*ledger.Entry // up to maxTailEntries
	hashPrefixes []hashPrefix    // of every entry
}

// hashPrefix is a prefix of an entry's hash that is long enough to identify it.
type hashPrefix [16]byte

func hashPrefixOf(e *ledger.Entry) (m hashPrefix) {
	copy(m[:], e.Hash)
	return m
}

// seal sets the principal and time of each unsealed entry, and links it to its predecessor.
func (r *appendBatch) seal(entries iter.Seq[*ledger.Entry]) iter.Seq[*ledger.Entry] {
	return func(yield func(*ledger.Entry) bool) {
		prev := r.after
		for e := range entries {
			if e.Hash == "" {
				e.Agent = r.agent
				e.At = r.now.Time()
				e.Principal = ledger.SanitizeLabel(r.caller.Name)
				e.RequestID = ledger.SanitizeLabel(r.caller.RequestID)
				e.OnBehalfOf = cmp.Or(e.OnBehalfOf, ledger.SanitizeLabel(r.caller.OnBehalfOf))
				e.Seal(prev)
			}
			if len(r.firstEntries) < maxTailEntries {
				r.firstEntries = append(r.firstEntries, e)
			}
			r.hashPrefixes = append(r.hashPrefixes, hashPrefixOf(e))
			prev = e.Position()
			if !yield(e) {
				return
			}
		}
	}
}

// countStored returns the number of entries of the batch that were stored. If appendErr is set, it queries the store.
func (r *appendBatch) countStored(ctx context.Context, store ledger.Store, appendErr error) (count int) {
	if appendErr == nil || len(r.hashPrefixes) == 0 {
		return len(r.hashPrefixes)
	}
	timeout := 10 * time.Second
	if errors.Is(ctx.Err(), context.DeadlineExceeded) { // the response is due, and the store may be unresponsive
		timeout = time.Second
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout) // cancellation may be why the append failed
	defer cancel()
	for e, err := range store.Read(ctx, r.agent, r.after.Seq, len(r.hashPrefixes)) {
		if err != nil || hashPrefixOf(e) != r.hashPrefixes[count] {
			break
		}
		count++
	}
	return count
}
