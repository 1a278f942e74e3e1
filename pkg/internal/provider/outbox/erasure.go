package outbox

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
)

// Moorcheh indexes asynchronously and a delete can overtake an upload, so a document's absence proves little unless its deletion was
// observed. These durations run from the agent's last upload before the tombstone.
const (
	failedUploadWait     = 30 * time.Second // for an upload that failed, and may still have arrived
	acceptedUploadWait   = 15 * time.Minute // for an accepted upload whose document has not been observed
	duplicateWatchPeriod = 24 * time.Hour   // for a duplicate from a retry, after the erasure is confirmed

	minCheckInterval = 500 * time.Millisecond
	maxCheckInterval = time.Minute // while unconfirmed
	maxErasures      = 500         // limits the progress record; further tombstones wait in the ledger
)

// erasure is a tombstone being applied to Moorcheh, with the upload progress at the time it was recorded.
type erasure struct {
	TombstoneSeq uint64    `json:"order"`
	MemoryID     string    `json:"memory,omitempty"`
	AcceptedSeq  uint64    `json:"done"`
	SentSeq      uint64    `json:"sent"`
	SentAt       time.Time `json:"sent_at"`

	Removed     int       `json:"removed,omitempty"`
	Confirmed   bool      `json:"confirmed,omitempty"`
	NextCheckAt time.Time `json:"next,omitzero"`
}

// PendingErasures returns the ids of agent's erased memories that Moorcheh may still store; "" denotes a deleted agent. It needs no
// API key, so it remains accurate after Moorcheh is disabled.
func PendingErasures(ctx context.Context, store Store, agent string) ([]string, error) {
	n, err := readMirrorProgress(ctx, store, agent)
	if err != nil || n.value.SentSeq == 0 {
		return nil, err
	}
	var pending []string
	for _, e := range n.value.Erasures {
		if !e.Confirmed {
			pending = append(pending, e.MemoryID)
		}
	}
	unrecorded, err := readTombstones(ctx, store, agent, max(n.value.AcceptedSeq, n.value.LastTombstoneSeq))
	for _, tombstone := range unrecorded.list {
		pending = append(pending, tombstone.MemoryID)
	}
	slices.Sort(pending)
	return slices.Compact(pending), err
}

// recordTombstones adds the ledger's new tombstones to the progress record.
func (r *mirrorRun) recordTombstones(ctx context.Context) (err error) {
	p := &r.progress.value
	if r.tombstones, err = readTombstones(ctx, r.store, r.agent, p.AcceptedSeq); err != nil {
		return err
	}
	r.limit = r.tombstones.head
	for _, tombstone := range r.tombstones.list {
		if tombstone.Seq <= p.LastTombstoneSeq {
			continue
		}
		if len(p.Erasures) >= maxErasures {
			p.Erasures = slices.DeleteFunc(p.Erasures, func(e erasure) bool { return e.Confirmed })
		}
		if len(p.Erasures) >= maxErasures {
			r.limit, r.outcome = p.AcceptedSeq, Outcome{RetryAt: r.now(), IsPending: true}
			break
		}
		if p.LastTombstoneSeq = tombstone.Seq; p.SentSeq > 0 {
			e := erasure{TombstoneSeq: tombstone.Seq, MemoryID: tombstone.MemoryID, AcceptedSeq: p.AcceptedSeq, SentSeq: p.SentSeq, SentAt: p.SentAt}
			if p.IsLeased { // an upload in flight may be accepted, and its sender's save will conflict with this one
				e.AcceptedSeq = p.SentSeq
			}
			p.Erasures = append(p.Erasures, e)
		}
	}
	if p.LastTombstoneSeq == 0 {
		return nil
	}
	return r.progress.save(ctx)
}

// processErasures checks each erasure that is due.
func (r *mirrorRun) processErasures(ctx context.Context) (err error) {
	p := &r.progress.value
	if len(p.Erasures) == 0 {
		return nil
	}
	var erasedVersions map[uint64][]uint64
	var kept []erasure
	for _, e := range p.Erasures {
		finished := false
		if err == nil && !r.now().Before(e.NextCheckAt) {
			if erasedVersions == nil {
				erasedVersions, err = r.findErasedVersions(ctx)
			}
			if err == nil {
				finished, err = r.checkErasure(ctx, &e, erasedVersions[e.TombstoneSeq])
			}
		}
		if !finished {
			kept = append(kept, e)
			r.outcome.IsPending = r.outcome.IsPending || !e.Confirmed
			r.outcome.scheduleRetry(e.NextCheckAt)
		}
	}
	p.Erasures = kept
	return errors.Join(err, r.progress.save(ctx))
}

// findErasedVersions maps each tombstone's seq to the versions whose content it was the first to erase.
func (r *mirrorRun) findErasedVersions(ctx context.Context) (map[uint64][]uint64, error) {
	erasedVersions, live := map[uint64][]uint64{}, map[string][]uint64{}
	for e, err := range r.store.Read(ctx, r.agent, 0, 0) {
		switch {
		case err != nil:
			return nil, err
		case e.IsVersion() && e.Committed().Has(ledger.Content):
			live[e.MemoryID] = append(live[e.MemoryID], e.Seq)
		case e.Action == ledger.DeleteAgent:
			for _, versions := range live {
				erasedVersions[e.Seq] = append(erasedVersions[e.Seq], versions...)
			}
			clear(live)
		case erasesContent(e):
			var retained []uint64
			for _, seq := range live[e.MemoryID] {
				if e.ErasedFields(e.MemoryID, seq) == 0 {
					retained = append(retained, seq)
				} else {
					erasedVersions[e.Seq] = append(erasedVersions[e.Seq], seq)
				}
			}
			live[e.MemoryID] = retained
		}
	}
	return erasedVersions, nil
}

// checkErasure deletes the documents of e and updates its confirmation. finished is true once it needs no further check.
func (r *mirrorRun) checkErasure(ctx context.Context, e *erasure, versions []uint64) (finished bool, err error) {
	var ids []string
	accepted := 0
	for _, seq := range versions {
		if seq <= e.SentSeq {
			ids = append(ids, documentID(r.scope, seq))
		}
		if seq <= e.AcceptedSeq {
			accepted++
		}
	}
	if len(ids) == 0 {
		return true, nil
	}
	age := r.now().Sub(e.SentAt)
	absent, err := r.deleteDocuments(ctx, e, ids)
	if err != nil && remote.CauseOf(err) != remote.InProgress {
		return false, err
	}
	e.Confirmed = absent && (e.Confirmed || e.Removed >= len(ids) || e.Removed >= accepted && age > failedUploadWait || age > acceptedUploadWait)
	if e.Confirmed {
		e.NextCheckAt = r.now().Add(max(3*age, 2*minCheckInterval))
	} else {
		e.NextCheckAt = r.now().Add(min(max(age/4, minCheckInterval), maxCheckInterval))
	}
	return e.Confirmed && age > duplicateWatchPeriod, nil
}

// deleteDocuments deletes ids, adds the observed deletions to e.Removed, and reports whether none remain.
func (r *mirrorRun) deleteDocuments(ctx context.Context, e *erasure, ids []string) (absent bool, err error) {
	// A response may report no deletions although it made some, so fetch first.
	before, fetchErr := r.client.FindExisting(ctx, r.namespace, ids)
	if fetchErr != nil && remote.CauseOf(fetchErr) != remote.InProgress {
		return false, fetchErr
	}
	if fetchErr == nil && len(before) == 0 && e.Confirmed {
		return true, nil
	}
	removed, err := r.client.Delete(ctx, r.namespace, ids)
	if err != nil {
		e.Removed += removed
		return false, err
	}
	after, err := r.client.FindExisting(ctx, r.namespace, ids)
	e.Removed += max(removed, len(before)-len(after))
	return err == nil && len(after) == 0, err
}
