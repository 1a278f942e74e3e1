package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

const (
	// receiptsSuffix names the separate receipts file, so that a read never waits for a long import's lock.
	receiptsSuffix = ".receipts"
)

// receiptFile is the receipts database. It is opened on first use.
type receiptFile struct {
	mu                     sync.Mutex
	writer                 *writer
	put, putTenant, sealed *sql.Stmt
	// isFirstRecorded is true once the main database is known to store the first receipt's id.
	isFirstRecorded atomic.Bool
}

// receiptsPath resolves symbolic links, so that every path to a store gives the same receipts file.
func (s *Store) receiptsPath() (string, error) {
	target, err := filepath.EvalSymlinks(s.path)
	return target + receiptsSuffix, err
}

// A receipt may contain a name, so a rewritten row is padded with spaces to keep its size.
const (
	padded     = `CAST(?2 || printf('%*s', max(0, length(data) - length(?2)), '') AS BLOB)`
	putReceipt = `INSERT INTO receipts (id, data) VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET data = ` + padded
)

// PutReceipt implements ledger.Receipts.
func (s *Store) PutReceipt(ctx context.Context, row ledger.ReceiptRow) error {
	if err := s.openReceipts(ctx); err != nil {
		return err
	}
	// The read may have used a database file that has since been replaced.
	if err := s.watcher.check(ctx); err != nil {
		return err
	}
	f := &s.receipts
	err := f.writer.transact(ctx, func(tx *sql.Tx) error {
		uncancellable := context.WithoutCancel(ctx)
		if _, err := tx.StmtContext(uncancellable, f.put).ExecContext(uncancellable, row.ID, row.Data); err != nil {
			return err
		}
		_, err := tx.StmtContext(uncancellable, f.putTenant).ExecContext(uncancellable, row.Tenant, row.ID)
		return err
	})
	if err == nil && !f.isFirstRecorded.Load() {
		f.isFirstRecorded.Store(s.recordFirstReceipt(ctx) == nil)
	}
	return err
}

// recordFirstReceipt stores the first receipt's id in the main database, so that loss of the receipts file is detectable.
// Its timeout is short, and the next read retries.
func (s *Store) recordFirstReceipt(ctx context.Context) error {
	first, err := s.GetMetadata(ctx, ledger.FirstReceiptKey)
	if err != nil || first != "" {
		return err
	}
	if err := s.receipts.writer.conn.QueryRowContext(ctx, `SELECT min(id) FROM receipts`).Scan(&first); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sqliteBusyTimeout)
	defer cancel()
	return s.SwapMetadata(ctx, ledger.FirstReceiptKey, "", first)
}

// RewriteReceipts implements ledger.Receipts.
func (s *Store) RewriteReceipts(ctx context.Context, changes []ledger.ReceiptChange) error {
	if err := s.openReceipts(ctx); err != nil {
		return err
	}
	err := s.receipts.writer.transact(ctx, func(tx *sql.Tx) error {
		for _, change := range changes {
			done, err := tx.ExecContext(ctx, `UPDATE receipts SET data = `+padded+` WHERE id = ?1 AND CAST(rtrim(data) AS BLOB) = ?3`,
				change.Old.ID, change.Data, change.Old.Data)
			if err != nil {
				return err
			}
			if rows, err := done.RowsAffected(); rows == 0 {
				return cmp.Or(err, ledger.ErrConflict)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.receipts.writer.truncateLogWithRetry(ctx)
}

// EarliestReceipt implements ledger.Receipts.
func (s *Store) EarliestReceipt(ctx context.Context) (time.Time, error) {
	if err := s.openReceipts(ctx); err != nil {
		return time.Time{}, err
	}
	var cutoff int64
	err := s.receipts.sealed.QueryRowContext(context.WithoutCancel(ctx)).Scan(&cutoff)
	return time.UnixMilli(cutoff), classifyError(err)
}

// SealReceipts implements ledger.Receipts, even for a read-only store. It changes no receipt.
func (s *Store) SealReceipts(ctx context.Context, cutoff time.Time) error {
	path, err := s.receiptsPath()
	if err != nil {
		return err
	}
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	w, err := newWriter(path, url.Values{"mode": {"rw"}})
	if err != nil {
		return err
	}
	err = retryWhileBusy(ctx, lockTimeout, func() error { return receiptsSchema.migrate(ctx, w) })
	if err == nil {
		err = w.transact(ctx, func(tx *sql.Tx) error {
			// The nonce forces a write even if the time is unchanged, and a write syncs the log.
			_, err := tx.ExecContext(ctx, `INSERT OR REPLACE INTO sealed (one, settled, nonce)
				SELECT 1, max(?, coalesce(max(settled), 0)), random() FROM sealed`, cutoff.UnixMilli())
			return err
		})
	}
	if isPermissionError(err) { // receipts on read-only media cannot change
		err = nil
	}
	return errors.Join(classifyError(err), w.close())
}

func (s *Store) openReceipts(ctx context.Context) error {
	if s.insert == nil {
		return ledger.ErrReadOnly
	}
	if err := s.connectReceipts(ctx); err != nil {
		return fmt.Errorf("open the receipts: %w", classifyError(err))
	}
	return nil
}

func (s *Store) connectReceipts(ctx context.Context) error {
	f := &s.receipts
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.writer != nil {
		return nil
	}
	path, err := s.receiptsPath()
	if err != nil {
		return err
	}
	if err := createPrivate(path); err != nil {
		return err
	}
	w, err := newWriter(path, url.Values{"mode": {"rw"}}, "synchronous(NORMAL)")
	if err != nil {
		return err
	}
	err = retryWhileBusy(ctx, lockTimeout, func() error { return receiptsSchema.migrate(ctx, w) })
	if err == nil {
		f.put, err = w.conn.PrepareContext(ctx, putReceipt)
	}
	if err == nil {
		f.putTenant, err = w.conn.PrepareContext(ctx, `INSERT OR IGNORE INTO tenants VALUES (?, ?)`)
	}
	if err == nil {
		f.sealed, err = w.conn.PrepareContext(ctx, `SELECT coalesce(max(settled), 0) FROM sealed`)
	}
	if err == nil {
		err = w.watcher.start(ctx, "receipts", "id")
	}
	if err != nil {
		return errors.Join(err, w.close())
	}
	f.writer = w
	return nil
}

func (f *receiptFile) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.writer == nil {
		return nil
	}
	return f.writer.close()
}
