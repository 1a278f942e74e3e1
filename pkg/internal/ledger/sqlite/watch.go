package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// fileWatcher detects that a database file was replaced while open.
// SQLite does not: it keeps writing to the original file, or from its page cache.
type fileWatcher struct {
	path, logPath string
	// changed is set when the file was modified, until the writer has dropped its page cache.
	changed atomic.Bool

	mu sync.Mutex
	// table is append-only, and column identifies its rows.
	table, column string
	// file and log are the last observed file states. file is nil until start is called.
	file, log os.FileInfo
	// pinnedConn is never interrupted, so it stays open and keeps other processes from removing the log.
	pinnedConn *sql.DB
	// last is the newest observed row, and lastInFile the newest one checkpointed into the main file.
	last, lastInFile knownRow
	replaced         error
}

// knownRow is a row that the file is known to have contained.
type knownRow struct {
	row   int64
	value string
}

// start begins watching. Call it once the file is migrated and open in this process.
func (w *fileWatcher) start(ctx context.Context, table, column string) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.table, w.column = table, column
	if w.path, err = filepath.Abs(w.path); err != nil {
		return err
	}
	if w.pinnedConn, err = connect(w.path, url.Values{"mode": {"ro"}}, lockTimeout); err != nil {
		return err
	}
	if w.last, err = w.queryNewestRow(context.WithoutCancel(ctx), w.pinnedConn); err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(w.path); err == nil {
		w.logPath = target + "-wal"
		w.log, _ = os.Stat(w.logPath) // a file that is not in WAL mode has none
	}
	_, _ = w.containsRow(ctx, &w.lastInFile, mainFileOnly) // if the main file is unreadable alone now, the next change sets lastInFile
	w.file, err = os.Stat(w.path)
	return err
}

func (w *fileWatcher) stop() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.file = nil
	if w.pinnedConn == nil {
		return nil
	}
	return w.pinnedConn.Close()
}

func (w *fileWatcher) queryNewestRow(ctx context.Context, db *sql.DB) (last knownRow, err error) {
	err = db.QueryRowContext(ctx, `SELECT rowid, `+w.column+` FROM `+w.table+` ORDER BY rowid DESC LIMIT 1`).Scan(&last.row, &last.value)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return last, err
}

// check returns ledger.ErrReplaced, permanently, once the file at path is not the one that was opened.
func (w *fileWatcher) check(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file == nil || w.replaced != nil {
		return w.replaced
	}
	same, err := w.isSame(context.WithoutCancel(ctx))
	if err == nil && !same {
		w.replaced = fmt.Errorf("%s: %w", w.path, ledger.ErrReplaced)
		return w.replaced
	}
	return classifyError(err)
}

func (w *fileWatcher) isSame(ctx context.Context) (bool, error) {
	now, err := os.Stat(w.path)
	if errors.Is(err, os.ErrNotExist) || err == nil && (!os.SameFile(now, w.file) || now.Size() < w.file.Size()) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if log, err := os.Stat(w.logPath); w.log != nil && (err != nil || !os.SameFile(log, w.log)) {
		return false, nil
	}
	if now.Size() == w.file.Size() && now.ModTime().Equal(w.file.ModTime()) {
		return true, nil
	}
	// The file was modified, either by SQLite, which only adds rows, or by a copy over it.
	if found, err := w.hasKnownRows(ctx); err != nil || !found {
		return false, err
	}
	w.file = now
	w.changed.Store(true)
	return true, nil
}

// hasKnownRows checks the file with its write-ahead log and then without, since the log can hide that the main file was reverted.
func (w *fileWatcher) hasKnownRows(ctx context.Context) (bool, error) {
	found, err := w.containsRow(ctx, &w.last, url.Values{"mode": {"ro"}})
	if code := primaryCode(codeOf(err)); code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB {
		return false, nil
	}
	if err != nil || !found {
		return false, err
	}
	found, err = w.containsRow(ctx, &w.lastInFile, mainFileOnly)
	return found || err != nil, nil // the main file is unreadable alone during a checkpoint
}

var mainFileOnly = url.Values{"mode": {"ro"}, "immutable": {"1"}}

// containsRow reports whether the file contains seen, using a new connection with an empty page cache.
// It advances seen to the newest row.
func (w *fileWatcher) containsRow(ctx context.Context, seen *knownRow, options url.Values) (bool, error) {
	db, err := connect(w.path, options, lockTimeout)
	if err != nil {
		return false, err
	}
	defer db.Close()
	var value string
	err = db.QueryRowContext(ctx, `SELECT coalesce(max(`+w.column+`), '') FROM `+w.table+` WHERE rowid = ?`, seen.row).Scan(&value)
	if err != nil || value != seen.value {
		return false, err
	}
	if newest, err := w.queryNewestRow(ctx, db); err == nil && newest.row > seen.row {
		*seen = newest
	}
	return true, nil
}

// recordNewestRow records the newest row. Call it after check and before truncating the log.
func (w *fileWatcher) recordNewestRow(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file == nil {
		return
	}
	if newest, err := w.queryNewestRow(ctx, w.pinnedConn); err == nil && newest.row > w.last.row {
		w.last = newest
	}
}
