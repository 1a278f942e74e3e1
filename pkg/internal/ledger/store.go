package ledger

import (
	"context"
	"errors"
	"fmt"
	"iter"
)

// ErrConflict is returned when a write's precondition fails because of a concurrent write. Nothing of the failed write was stored.
var ErrConflict = errors.New("write conflict: a concurrent write changed the expected state")

// Store failures that an operator can fix.
var (
	ErrFull     = errors.New("the disk is full or rejects writes")
	ErrLocked   = errors.New("another program has the database locked")
	ErrReadOnly = errors.New("the store is read-only with these permissions")
	ErrReplaced = errors.New("the file was replaced or removed while this program had it open")
)

// ErrUnavailable marks any other transient store failure, such as a lost connection.
var ErrUnavailable = errors.New("store unavailable")

// ErrStandby is the ErrReadOnly of a database that is a standby, or is set to be read-only. A failover ends it.
var ErrStandby = fmt.Errorf("the database is not a writable primary: %w", ErrReadOnly)

// Store persists ledgers and their associated data. It enforces no business rules. Every read is strongly consistent, and no error quotes
// an entry's text. A consumer should depend only on the embedded interface that it uses.
type Store interface {
	Log
	OffsetStore
	BlobStore
	Vectors
	Receipts
	MetadataStore
}

// Ref names one entry.
type Ref struct {
	Agent string
	Seq   uint64
}

// Reader reads ledgers.
type Reader interface {
	// Read yields the entries of agent's ledger with a seq greater than after, in order: at most limit, or all if limit is 0. It hides a
	// gap only while an in-flight write explains it. A permanent gap is yielded as stored, for the verifier to detect.
	Read(ctx context.Context, agent string, after uint64, limit int) iter.Seq2[*Entry, error]

	// Head returns a ledger's last entry, or nil if there is none.
	Head(ctx context.Context, agent string) (*Entry, error)

	// GetEntries returns the entry at each ref, or nil where there is none.
	GetEntries(ctx context.Context, refs []Ref) ([]*Entry, error)

	// List returns, in byte order, up to limit ledger names that start with prefix and sort after after.
	// An empty prefix excludes the admin ledgers.
	List(ctx context.Context, prefix, after string, limit int) ([]string, error)
}

// AfterAdmins sorts after the name of every admin ledger, and before every agent's.
const AfterAdmins = "$"

// Log reads, appends to and erases from ledgers.
type Log interface {
	Reader

	// Append durably adds consecutive entries to one ledger. It returns ErrConflict unless they directly follow its head and each of up
	// to three other ledgers in unchanged is still at its position. The zero position means an empty ledger. For an admin ledger, which a
	// writer reads in the same call, a store may check only that it has not grown. A tombstone is stored with PurgePending set.
	//
	// Up to AtomicBatch entries and AtomicBytes of text are stored atomically. For more, a failure may leave a prefix.
	// Within the same limits, adjacent entries of one memory are never split.
	Append(ctx context.Context, entries iter.Seq[*Entry], unchanged ...End) error

	// Erase permanently removes the body fields in targets, and the vector of any entry that loses its content.
	// It then clears PurgePending on the entries at tombstoneSeqs, oldest first. It is idempotent.
	Erase(ctx context.Context, agent string, tombstoneSeqs []uint64, targets []Erasure) error
}

// OffsetStore tracks how far each background job has processed each ledger.
type OffsetStore interface {
	// ListLagging returns, in any order, the head of each ledger that starts with prefix and has grown past the committed offset of job.
	// For jobs other than TenantIndex and Erasures, a store may return additional ledgers with seq 0.
	ListLagging(ctx context.Context, job, prefix string) ([]Ref, error)

	// CommitOffsets records that job has processed each ledger up to its entry in offsets.
	CommitOffsets(ctx context.Context, job string, offsets []Ref) error
}

// The job names that every store supports.
const (
	// TenantIndex lags on the agents whose summaries are stale. A cross-workspace read depends on this.
	TenantIndex = "catalogue"
	// Erasures lags on a ledger's last tombstone, at least while that has PurgePending set.
	Erasures = "erasures"
)

// MetadataStore stores small named values, some of which cannot be rebuilt.
type MetadataStore interface {
	// GetMetadata returns the value of name, or "" if it is unset.
	GetMetadata(ctx context.Context, name string) (string, error)

	// SwapMetadata sets name to value if it currently equals old, and otherwise returns ErrConflict.
	SwapMetadata(ctx context.Context, name, old, value string) error
}

// SetMetadata sets name to value regardless of its current value. It returns ErrConflict only after a concurrent write.
func SetMetadata(ctx context.Context, store MetadataStore, name, value string) error {
	old, err := store.GetMetadata(ctx, name)
	if err != nil {
		return err
	}
	return store.SwapMetadata(ctx, name, old, value)
}

// The number of entries, and bytes of text, that every store appends atomically.
const (
	AtomicBatch = 40
	AtomicBytes = 3_000_000
)

// Erasure names the fields to remove from one entry.
type Erasure struct {
	Seq    uint64
	Fields FieldSet
}

// Vectors stores the embeddings of entries.
type Vectors interface {
	// PutVectors stores one vector for each entry, replacing any other.
	// It skips an entry whose content is erased, so no vector outlives its text.
	PutVectors(ctx context.Context, agent string, vectors []Vector) error

	// Vectors yields the vectors of agent's entries with a seq greater than after, in order.
	Vectors(ctx context.Context, agent string, after uint64) iter.Seq2[Vector, error]
}

// Vector is the embedding of one entry's content.
type Vector struct {
	Seq   uint64
	Model string
	Data  []byte
}

// AuditTrail is implemented by a store that keeps a second, append-only copy of every header. The verifier compares the two.
type AuditTrail interface {
	// ReadAudit is like Read on that copy. Its entries have no body.
	ReadAudit(ctx context.Context, agent string, after uint64) iter.Seq2[*Entry, error]
}

// LedgerScanner is implemented by a store that can enumerate its ledgers by scanning their entries, which may be slow.
// The verifier prefers it to List.
type LedgerScanner interface {
	// ScanLedgers yields the name of every ledger that has any entry, once each.
	ScanLedgers(ctx context.Context) iter.Seq2[string, error]
}

// Names yields the name of every agent's ledger that starts with prefix.
func Names(ctx context.Context, s Reader, prefix string) iter.Seq2[string, error] {
	const pageSize = 1000
	return func(yield func(string, error) bool) {
		for after := ""; ; {
			names, err := s.List(ctx, prefix, after, pageSize)
			if err != nil {
				yield("", err)
				return
			}
			for _, after = range names {
				if !yield(after, nil) {
					return
				}
			}
			if len(names) < pageSize {
				return
			}
		}
	}
}

// AllNames collects Names.
func AllNames(ctx context.Context, s Reader, prefix string) (names []string, err error) {
	for name, err := range Names(ctx, s, prefix) {
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}
