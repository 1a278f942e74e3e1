package ledger

import (
	"context"
	"iter"
	"time"
)

// EraseClaims is the admin action that erases caller metadata from receipts. Its Targets are hashes of that metadata.
const EraseClaims Action = "erase_claims"

// ReceiptRow is the stored form of one read's receipt. Ids sort by time.
type ReceiptRow struct {
	ID   string
	Data []byte
	// Tenant is the tenant whose agents were read, or Shared. A store indexes a new row by it, and need not return it.
	Tenant string
}

// ReceiptChange replaces the data of Old, a row as it was last read.
type ReceiptChange struct {
	Old  ReceiptRow
	Data []byte
}

// Receipts stores the records of reads.
// It is separate from the ledgers, so that a read neither contends with writes nor triggers the indexer.
type Receipts interface {
	// PutReceipt stores row, replacing any with its id.
	// Once it returns, the row survives a process crash, but not necessarily a power failure.
	PutReceipt(ctx context.Context, row ReceiptRow) error

	// RewriteReceipts durably applies changes, and leaves no copy of the old data.
	// It returns ErrConflict if a row no longer equals Old, in which case other changes may have been applied.
	RewriteReceipts(ctx context.Context, changes []ReceiptChange) error

	// Receipts yields the rows whose ids are strictly between after and before, in order. WithTenant may restrict them.
	Receipts(ctx context.Context, after, before string) iter.Seq2[ReceiptRow, error]

	// GetReceipts returns the existing rows with ids, in id order.
	GetReceipts(ctx context.Context, ids []string) ([]ReceiptRow, error)

	// TenantsRead returns the distinct Tenant values of the rows whose ids sort after after. Shared means any tenant.
	TenantsRead(ctx context.Context, after string) ([]string, error)

	// EarliestReceipt returns the minimum timestamp for a new receipt, since a checkpoint may have sealed all older ones.
	// A clock that is before it is slow. The call is cheap, and may return zero.
	EarliestReceipt(ctx context.Context) (time.Time, error)

	// SealReceipts makes all stored receipts durable against power failure, and advances EarliestReceipt to cutoff.
	SealReceipts(ctx context.Context, cutoff time.Time) error
}

// FirstReceiptKey is the metadata key for the id of the first receipt.
// A store that keeps receipts in a separate file uses it to detect their loss.
const FirstReceiptKey = "receipts/first"
