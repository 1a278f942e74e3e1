package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

const receiptsPerRead = 500

// Receipts implements ledger.Receipts. It holds no lock while it yields.
func (s *Store) Receipts(ctx context.Context, after, before string) iter.Seq2[ledger.ReceiptRow, error] {
	return func(yield func(ledger.ReceiptRow, error) bool) {
		err := s.readReceipts(ctx, func(db *sql.DB, byTenant bool) error {
			const all = `SELECT id, data FROM receipts WHERE id > ?1 AND id < ?2 ORDER BY id LIMIT ?3`
			const own = `SELECT id, data FROM receipts WHERE id IN (
				SELECT id FROM tenants WHERE tenant = ?4 AND id > ?1 AND id < ?2 UNION
				SELECT id FROM tenants WHERE tenant = '*' AND id > ?1 AND id < ?2 ORDER BY id LIMIT ?3) ORDER BY id`
			query, arguments := all, []any{after, before, receiptsPerRead}
			if tenant := ledger.TenantFromContext(ctx); tenant != "" && byTenant {
				query, arguments = own, append(arguments, tenant)
			}
			for {
				page, err := receiptRows(db.QueryContext(ctx, query, arguments...))
				for _, row := range page {
					if !yield(row, nil) {
						return nil
					}
				}
				if len(page) < receiptsPerRead {
					return err
				}
				arguments[0] = page[len(page)-1].ID
			}
		})
		if err != nil {
			yield(ledger.ReceiptRow{}, err)
		}
	}
}

// GetReceipts implements ledger.Receipts.
func (s *Store) GetReceipts(ctx context.Context, ids []string) (rows []ledger.ReceiptRow, err error) {
	err = s.readReceipts(ctx, func(db *sql.DB, _ bool) error {
		const query = `SELECT id, data FROM receipts WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id`
		rows, err = receiptRows(db.QueryContext(ctx, query, marshalList(ids)))
		return err
	})
	return rows, err
}

// TenantsRead implements ledger.Receipts with a skip scan over tenants.
func (s *Store) TenantsRead(ctx context.Context, after string) (tenants []string, err error) {
	err = s.readReceipts(ctx, func(db *sql.DB, byTenant bool) error {
		if !byTenant {
			tenants = []string{ledger.Shared}
			return nil
		}
		rows, err := db.QueryContext(ctx, `WITH RECURSIVE names(name) AS (
				SELECT min(tenant) FROM tenants UNION ALL
				SELECT (SELECT min(tenant) FROM tenants WHERE tenant > name) FROM names WHERE name IS NOT NULL)
			SELECT name FROM names WHERE EXISTS (SELECT 1 FROM tenants WHERE tenant = name AND id > ?)`, after)
		tenants, err = collect(rows, err, func(name *string) []any { return []any{name} })
		return err
	})
	return tenants, err
}

func receiptRows(rows *sql.Rows, err error) ([]ledger.ReceiptRow, error) {
	page, err := collect(rows, err, func(r *ledger.ReceiptRow) []any { return []any{&r.ID, &r.Data} })
	for i := range page {
		page[i].Data = bytes.TrimRight(page[i].Data, " ")
	}
	return page, err
}

// readReceipts calls read if the receipts file exists.
// It never creates or migrates the file. byTenant is false for schema 1, which has no tenants table.
func (s *Store) readReceipts(ctx context.Context, read func(db *sql.DB, byTenant bool) error) error {
	path, err := s.receiptsPath()
	if err != nil {
		return err
	}
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	options := url.Values{"mode": {"ro"}}
	if _, logErr := os.Stat(path + "-wal"); s.unlockedInfo != nil && errors.Is(logErr, os.ErrNotExist) {
		options.Set("immutable", "1")
	}
	db, err := connect(path, options, lockTimeout)
	if err != nil {
		return err
	}
	defer db.Close()
	version, err := receiptsSchema.version(ctx, db)
	if version > 0 {
		err = read(db, version > 1)
	}
	if err != nil {
		return fmt.Errorf("read the receipts: %w", classifyError(err))
	}
	return nil
}
