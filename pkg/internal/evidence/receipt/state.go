package receipt

import (
	"context"
	"fmt"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// Store is the subset of ledger.Store for receipts, their metadata and their index.
type Store interface {
	ledger.Receipts
	ledger.MetadataStore
	ledger.BlobStore
}

const (
	importsKey      = "receipts/imports"
	lossAcceptedKey = "receipts/loss-accepted"
)

// Imports returns the number of the last finished import that brought receipts, or 0.
func Imports(ctx context.Context, store Store) (int, error) {
	number, _, err := LastImport(ctx, store)
	return number, err
}

// LastImport is like Imports, and also returns when that import's file was exported.
func LastImport(ctx context.Context, store Store) (number int, exported time.Time, err error) {
	value, err := store.GetMetadata(ctx, importsKey)
	var seconds int64
	_, _ = fmt.Sscan(value, &number, &seconds) // a missing value means no import
	return number, time.Unix(seconds, 0), err
}

// FinishImport lets the next checkpoint seal the receipts whose Imported is number.
func FinishImport(ctx context.Context, store Store, number int, exported time.Time) error {
	return ledger.SetMetadata(ctx, store, importsKey, fmt.Sprint(number, exported.Unix()))
}

// Gap is a time range whose receipts are missing, as when a database was copied without its receipts file.
type Gap struct {
	// Until is the time of the oldest remaining receipt, or zero if there is none.
	From, Until time.Time
}

// Overlaps reports whether a read at or after since may be in g, which may be nil.
func (g *Gap) Overlaps(since time.Time) bool {
	return g != nil && (g.Until.IsZero() || since.Before(g.Until))
}

func (g *Gap) String() string {
	until := "now"
	if !g.Until.IsZero() {
		until = g.Until.Format(time.RFC3339)
	}
	return "the receipts of the reads from " + g.From.Format(time.RFC3339) + " until " + until + " are missing"
}

// FindGap returns the gap at the start of the receipts, or nil if the first receipt still exists.
// Retention empties a receipt, and never removes one.
func FindGap(ctx context.Context, store Store) (*Gap, error) {
	first, err := store.GetMetadata(ctx, ledger.FirstReceiptKey)
	if err != nil || first == "" {
		return nil, err
	}
	gap := &Gap{}               // the first receipt may be another tenant's, so only ids are read
	gap.From, _ = TimeOf(first) // it is a receipt's id
	for row, err := range store.Receipts(ledger.WithoutTenant(ctx), JustBefore(first), End) {
		if err != nil || row.ID == first {
			return nil, err
		}
		if row.ID > first {
			gap.Until, _ = TimeOf(row.ID)
			break
		}
	}
	return gap, nil
}

// AcceptLoss records that the owner has acknowledged the loss of receipts and history up to at.
func AcceptLoss(ctx context.Context, store Store, at time.Time) error {
	if err := ledger.SetMetadata(ctx, store, lossAcceptedKey, at.UTC().Format(time.RFC3339Nano)); err != nil {
		return err
	}
	if gap, err := FindGap(ctx, store); gap == nil {
		return err
	}
	for row, err := range store.Receipts(ctx, "", End) {
		if err != nil {
			return err
		}
		return ledger.SetMetadata(ctx, store, ledger.FirstReceiptKey, row.ID)
	}
	return ledger.SetMetadata(ctx, store, ledger.FirstReceiptKey, "")
}

// LossAccepted returns the time of the last AcceptLoss, or zero.
func LossAccepted(ctx context.Context, store Store) (time.Time, error) {
	value, err := store.GetMetadata(ctx, lossAcceptedKey)
	at, _ := time.Parse(time.RFC3339Nano, value) // a missing value gives the zero time
	return at, err
}
