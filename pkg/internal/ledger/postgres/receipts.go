package postgres

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

func receiptColumns(r *ledger.ReceiptRow) []any { return []any{&r.ID, &r.Data} }

// PutReceipt implements ledger.Receipts. It commits synchronously, since a database crash would otherwise lose the row.
func (s *Store) PutReceipt(ctx context.Context, row ledger.ReceiptRow) error {
	_, err := s.exec(ctx, `INSERT INTO memanto.receipts VALUES ($1, $2, $3) ON CONFLICT (tenant, id) DO UPDATE SET data = excluded.data`,
		cmp.Or(row.Tenant, noTenant), row.ID, row.Data)
	return err
}

// RewriteReceipts implements ledger.Receipts.
func (s *Store) RewriteReceipts(ctx context.Context, changes []ledger.ReceiptChange) error {
	changed := make([]int64, len(changes))
	err := s.write(ctx, func(b *pgx.Batch) {
		for i, c := range changes {
			captureRowCount(b.Queue(`UPDATE memanto.receipts SET data = $3 WHERE id = $1 AND data = $2`, c.Old.ID, c.Old.Data, c.Data), &changed[i])
		}
	})
	return conflictUnless(!slices.Contains(changed, 0), err)
}

// Receipts implements ledger.Receipts.
func (s *Store) Receipts(ctx context.Context, after, before string) iter.Seq2[ledger.ReceiptRow, error] {
	const page = `SELECT id, data FROM memanto.receipts WHERE id > $1 AND id < $2`
	const first = ` ORDER BY id LIMIT $3`
	return paginate(func(last *ledger.ReceiptRow, _ int) ([]ledger.ReceiptRow, error) {
		from := after
		if last != nil {
			from = last.ID
		}
		tenant := s.visibleTenant(ctx)
		if tenant == ledger.Shared {
			return collect(ctx, s, receiptColumns, page+first, from, before, pageRows)
		}
		const own = `(` + page + ` AND tenant = $4` + first + `) UNION ALL (` + page + ` AND tenant = '*'` + first + `)` + first
		return collect(ctx, s, receiptColumns, own, from, before, pageRows, tenant)
	})
}

// GetReceipts implements ledger.Receipts.
func (s *Store) GetReceipts(ctx context.Context, ids []string) ([]ledger.ReceiptRow, error) {
	return collect(ctx, s, receiptColumns, `SELECT id, data FROM memanto.receipts WHERE id = ANY($1) ORDER BY id`, ids)
}

// TenantsRead implements ledger.Receipts.
func (s *Store) TenantsRead(ctx context.Context, after string) ([]string, error) {
	return collect(ctx, s, singleColumn[string], `SELECT DISTINCT tenant FROM memanto.receipts WHERE id > $1 AND tenant <> $2`, after, noTenant)
}

// maxClockLag is how far a receipt's time may lag the database's clock. Sealing waits three times as long.
const maxClockLag = 5 * time.Minute

// EarliestReceipt implements ledger.Receipts, using the time in the database's last response.
func (s *Store) EarliestReceipt(context.Context) (time.Time, error) {
	if now := s.serverTime.Load(); now != nil {
		return now.Add(-maxClockLag), nil
	}
	return time.Time{}, nil
}

// SealReceipts implements ledger.Receipts. It does nothing: each receipt is already durable, and EarliestReceipt uses the clock.
func (s *Store) SealReceipts(context.Context, time.Time) error { return nil }
