package sqlite

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	driver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/retry"
)

const (
	// lockTimeout is the lock timeout for a caller without a deadline.
	lockTimeout = 60 * time.Second
	// sqliteBusyTimeout is SQLite's own busy timeout, during which it cannot be interrupted.
	sqliteBusyTimeout = 100 * time.Millisecond
	// idleDelay is the time after the last write at which a file counts as idle.
	idleDelay = 250 * time.Millisecond
)

// writer is a process's single write connection to a file.
type writer struct {
	conn *sql.DB
	// lock queues this process's writers, which is faster than SQLite's polling.
	lock          chan struct{}
	tenantLimiter *fairshare.Limiter
	watcher       *fileWatcher
	// idleTimer fires idleDelay after the last write.
	idleTimer *time.Timer
}

func newWriter(path string, options url.Values, pragmas ...string) (*writer, error) {
	conn, err := connect(path, options, sqliteBusyTimeout, pragmas...)
	if err != nil {
		return nil, err
	}
	conn.SetMaxOpenConns(1)
	w := &writer{conn: conn, lock: make(chan struct{}, 1), tenantLimiter: fairshare.NewLimiter(1, math.MaxInt), watcher: &fileWatcher{path: path}}
	w.idleTimer = time.AfterFunc(math.MaxInt64, w.checkpointIdle)
	return w, nil
}

// checkpointIdle moves the write-ahead log into the main file, so that a copy of an idle store's main file is complete.
func (w *writer) checkpointIdle() {
	ctx := context.Background()
	if w.watcher.check(ctx) != nil {
		return
	}
	w.watcher.recordNewestRow(ctx)
	if errors.Is(classifyError(w.truncateLog(ctx)), ledger.ErrLocked) {
		w.idleTimer.Reset(4 * idleDelay)
	}
}

func (w *writer) close() error {
	w.idleTimer.Stop()
	return errors.Join(w.watcher.stop(), w.conn.Close())
}

// withReplacementCheck calls write, and succeeds only if the file was not replaced before or during the call.
func (w *writer) withReplacementCheck(ctx context.Context, write func() error) error {
	if err := w.watcher.check(ctx); err != nil {
		return err
	}
	if w.watcher.changed.Swap(false) { // it may have been overwritten by a copy with the same rows on different pages
		if _, err := w.conn.ExecContext(context.WithoutCancel(ctx), `PRAGMA shrink_memory`); err != nil {
			return classifyError(err)
		}
	}
	if err := write(); err != nil {
		return err
	}
	w.idleTimer.Reset(idleDelay)
	return w.watcher.check(ctx)
}

// transact runs work in a write transaction. It waits for the lock until ctx is done.
func (w *writer) transact(ctx context.Context, work func(*sql.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Each tenant has at most one writer in the queue, so tenants are served round-robin.
	tenant := ledger.TenantFromContext(ctx)
	if err := w.tenantLimiter.Acquire(ctx, tenant); err != nil {
		return errors.Join(ledger.ErrLocked, err)
	}
	defer w.tenantLimiter.Release(tenant)
	select {
	case w.lock <- struct{}{}:
		defer func() { <-w.lock }()
	case <-ctx.Done():
		return errors.Join(ledger.ErrLocked, ctx.Err())
	}
	return w.withReplacementCheck(ctx, func() error { return w.commit(ctx, work) })
}

func (w *writer) commit(ctx context.Context, work func(*sql.Tx) error) error {
	var tx *sql.Tx
	err := retryWhileBusy(ctx, lockTimeout, func() (err error) {
		// The transaction ignores cancellation and ends by its own commit or rollback, so its outcome is always known.
		tx, err = w.conn.BeginTx(context.WithoutCancel(ctx), nil)
		return err
	})
	if err != nil {
		return classifyError(err)
	}
	defer func() { _ = tx.Rollback() }()
	if err := work(tx); err != nil {
		return classifyError(err)
	}
	return classifyError(tx.Commit())
}

// retryWhileBusy retries operation, for up to timeout, while another process holds the lock.
func retryWhileBusy(ctx context.Context, timeout time.Duration, operation func() error) error {
	busy := func(err error) bool { return errors.Is(classifyError(err), ledger.ErrLocked) }
	return retry.Policy{InitialDelay: 5 * time.Millisecond, MaxDelay: 5 * time.Millisecond, MaxElapsed: timeout}.While(ctx, busy, operation)
}

func codeOf(err error) int {
	if failure, ok := errors.AsType[*driver.Error](err); ok {
		return failure.Code()
	}
	return sqlite3.SQLITE_OK
}

// primaryCode returns the primary result code of an extended SQLite code.
func primaryCode(code int) int { return code & 0xff }

func isPermissionError(err error) bool {
	code := primaryCode(codeOf(err))
	return code == sqlite3.SQLITE_READONLY || code == sqlite3.SQLITE_CANTOPEN || errors.Is(err, os.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// classifyError wraps err with the matching ledger error, if there is one.
func classifyError(err error) error {
	var kind error
	switch code := codeOf(err); {
	case code == sqlite3.SQLITE_FULL, code == sqlite3.SQLITE_IOERR_WRITE, code == sqlite3.SQLITE_IOERR_SHMSIZE, errors.Is(err, syscall.ENOSPC):
		kind = ledger.ErrFull
	case primaryCode(code) == sqlite3.SQLITE_BUSY:
		kind = ledger.ErrLocked
	case isPermissionError(err):
		kind = ledger.ErrReadOnly
	case slices.Contains([]int{sqlite3.SQLITE_IOERR, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_INTERRUPT, sqlite3.SQLITE_PROTOCOL}, primaryCode(code)):
		kind = ledger.ErrUnavailable
	}
	if kind == nil || errors.Is(err, kind) {
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}

// CheckWritable performs a test write and checks for free disk space. It changes no ledger.
func (s *Store) CheckWritable(ctx context.Context) error {
	err := s.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT OR REPLACE INTO notes (name, value) VALUES ('writable', ?)`, rand.Text())
		return err
	})
	if err != nil {
		return err
	}
	return s.checkFreeSpace() // the write-ahead log reuses its own space, so that write can pass on a full disk
}

// CheckReady returns an error unless the file is readable, has not been replaced and has free disk space. It does not wait for writers.
func (s *Store) CheckReady(ctx context.Context) error {
	_, err := s.Head(ctx, ledger.Admin)
	return errors.Join(err, s.watcher.check(ctx), s.checkFreeSpace())
}

func (s *Store) checkFreeSpace() error {
	scratch, err := os.CreateTemp(filepath.Dir(s.path), ".memanto-space-")
	if err == nil {
		_, err = scratch.Write(make([]byte, 1<<20))
		err = errors.Join(err, scratch.Sync(), scratch.Close(), os.Remove(scratch.Name()))
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ledger.ErrFull, err)
	}
	return nil
}
