// Package outbox synchronizes a semantic index with the ledgers. [Mirror] stores content in Moorcheh, and [Vectors] stores embeddings
// in the store; call [Index.Sync] for an agent after it is written.
//
// The ledger is the queue, and a metadata record in the store is the cursor. A write therefore never waits for an index, and no crash,
// duplicate or outage loses an update.
package outbox

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// Index is a semantic index derived from the ledgers. Any number of processes may use it concurrently.
type Index interface {
	// Sync updates the index to the head of agent's ledger, and calls onProgress with each seq that it reaches.
	Sync(ctx context.Context, agent string, onProgress func(seq uint64)) (Outcome, error)
	// IndexedSeq returns the last seq of agent's ledger that is indexed.
	IndexedSeq(ctx context.Context, agent string) (uint64, error)
	// Reset makes the next Sync of agent start from the first entry.
	Reset(ctx context.Context, agent string) error
}

// Store is the subset of a store that an index uses.
type Store interface {
	ledger.Reader
	ledger.MetadataStore
	ledger.Vectors
}

// Outcome describes the work that a Sync deferred.
type Outcome struct {
	// RetryAt is when to sync again even if nothing is written. Zero means never.
	RetryAt time.Time
	// IsPending is true while an erasure is unconfirmed or another process holds the upload lease.
	IsPending bool
}

func (o *Outcome) scheduleRetry(t time.Time) {
	if o.RetryAt.IsZero() || t.Before(o.RetryAt) {
		o.RetryAt = t
	}
}

// record is a JSON value in the store's metadata that is updated by compare-and-swap.
type record[T any] struct {
	store        Store
	name, stored string
	value        T
}

func readRecord[T any](ctx context.Context, store Store, name string) (*record[T], error) {
	n := &record[T]{store: store, name: name}
	var err error
	if n.stored, err = store.GetMetadata(ctx, name); err == nil && n.stored != "" && json.Unmarshal([]byte(n.stored), &n.value) != nil {
		err = errors.New("the progress record of the semantic index is not valid JSON")
	}
	return n, err
}

// save stores the value. It returns ledger.ErrConflict if another process changed the record first.
func (n *record[T]) save(ctx context.Context) error {
	data, err := json.Marshal(n.value)
	if err != nil || string(data) == n.stored {
		return err
	}
	if err = n.store.SwapMetadata(ctx, n.name, n.stored, string(data)); err == nil {
		n.stored = string(data)
	}
	return err
}

// tombstones holds the content erasures in a range of a ledger. A tombstone hides text immediately, but the store retains the text
// until it is purged.
type tombstones struct {
	list     []*ledger.Entry
	last     map[string]uint64 // last tombstone seq by memory id; "" is the whole agent
	targeted map[uint64]bool   // seqs that a tombstone lists individually
	head     uint64            // last seq of the range
}

func erasesContent(e *ledger.Entry) bool {
	return e.Action == ledger.DeleteAgent || e.Erases.Has(ledger.Content)
}

func readTombstones(ctx context.Context, store Store, agent string, after uint64) (*tombstones, error) {
	o := &tombstones{last: map[string]uint64{}, targeted: map[uint64]bool{}, head: after}
	return o, o.extend(ctx, store, agent)
}

func (o *tombstones) extend(ctx context.Context, store Store, agent string) error {
	for e, err := range store.Read(ctx, agent, o.head, 0) {
		if err != nil {
			return err
		}
		o.head = e.Seq
		if !erasesContent(e) {
			continue
		}
		o.list = append(o.list, e)
		if e.Targets == nil {
			o.last[e.MemoryID] = e.Seq
		}
		for _, seq := range e.Targets {
			o.targeted[seq] = true
		}
	}
	return nil
}

// erases reports whether a tombstone erases the content of version.
func (o *tombstones) erases(version *ledger.Entry) bool {
	return version.Seq < max(o.last[""], o.last[version.MemoryID]) || o.targeted[version.Seq]
}

// batch holds the versions with content in a range of a ledger that ends at lastSeq.
type batch struct {
	versions []*ledger.Entry
	lastSeq  uint64
}

// maxBatchBytes keeps a batch of long memories small enough to finish within any caller's deadline.
const maxBatchBytes = 64 << 10

// batches yields agent's versions with seq in (after, limit], at most size at a time, omitting erased ones.
func (o *tombstones) batches(ctx context.Context, store Store, agent string, after, limit uint64, size int) iter.Seq2[batch, error] {
	return func(yield func(batch, error) bool) {
		for after < limit {
			b, bytes := batch{lastSeq: after}, 0
			for e, err := range store.Read(ctx, agent, after, int(min(uint64(size), limit-after))) {
				if err != nil {
					yield(b, err)
					return
				}
				b.lastSeq = e.Seq
				if e.IsVersion() && e.Body[ledger.Content].Value != "" && !o.erases(e) {
					b.versions = append(b.versions, e)
					if bytes += len(e.Body[ledger.Content].Value); bytes >= maxBatchBytes {
						break
					}
				}
			}
			if b.lastSeq == after {
				yield(b, fmt.Errorf("the ledger ends at entry %d, before entry %d that was read from it", after, limit))
				return
			}
			if after = b.lastSeq; !yield(b, nil) {
				return
			}
		}
	}
}
