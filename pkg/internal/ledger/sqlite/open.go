// Package sqlite is the embedded ledger store. Open or OpenReadOnly returns a Store, and any number of processes may share one file.
//
// Erasure depends on one invariant: a row that contains text or a vector is only appended, or overwritten with a row of the same size.
// SQLite then never moves it between pages, which would leave a copy that secure_delete does not clear.
// Blobs change size, and use padding instead (see blobPaddingBytes).
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Store is a ledger.Store in one SQLite file.
type Store struct {
	path                   string
	db                     *sql.DB
	read, head, getEntries *sql.Stmt

	*writer
	end, insert *sql.Stmt // prepared on the writer's connection

	receipts receiptFile

	// unlockedInfo is the file's state at open, if it is read without locks.
	unlockedInfo os.FileInfo
	// outdated is set for a read-only file with an older schema.
	outdated bool
}

// Open opens the database at path, creating it with mode 0600 if necessary.
func Open(ctx context.Context, path string) (*Store, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("create the database directory: %w", err)
	}
	if err := createPrivate(path); err != nil {
		return nil, fmt.Errorf("create the database: %w", classifyError(err))
	}
	return open(ctx, path, url.Values{"mode": {"rw"}})
}

// createPrivate creates an empty file with mode 0600, unless path exists.
func createPrivate(path string) error {
	// O_EXCL, because closing a file that SQLite has open drops this process's locks on it.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// OpenReadOnly opens an existing file and never changes it.
func OpenReadOnly(ctx context.Context, path string) (*Store, error) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	s, err := open(ctx, path, url.Values{"mode": {"ro"}})
	if !isPermissionError(err) {
		return s, err
	}
	// Even a reader creates files next to the database, unless it sets immutable. It then ignores the write-ahead log, so none may exist.
	if _, logErr := os.Stat(target + "-wal"); !errors.Is(logErr, os.ErrNotExist) {
		return nil, err
	}
	return openUnlocked(ctx, target)
}

func openUnlocked(ctx context.Context, path string) (*Store, error) {
	before, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	s, err := open(ctx, path, url.Values{"mode": {"ro"}, "immutable": {"1"}})
	if err == nil {
		s.unlockedInfo = before
	}
	return s, err
}

// CheckUnmodified returns an error if the file was opened without locks and has been modified since. The data read may then be inconsistent.
func (s *Store) CheckUnmodified() error {
	if s.unlockedInfo == nil {
		return nil
	}
	now, err := os.Stat(s.path)
	if err == nil && (now.Size() != s.unlockedInfo.Size() || !now.ModTime().Equal(s.unlockedInfo.ModTime())) {
		err = errors.New("the database was written to while it was read, and without write access to its directory it cannot be locked. Run this again, or on a copy")
	}
	return err
}

// connect returns a connection pool that waits up to busyTimeout for a lock.
func connect(path string, options url.Values, busyTimeout time.Duration, pragmas ...string) (*sql.DB, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	options = maps.Clone(options)
	options["_txlock"] = []string{"immediate"}
	options["_pragma"] = append([]string{
		fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()),
		"synchronous(FULL)", "fullfsync(ON)", "secure_delete(ON)", "temp_store(MEMORY)",
		"journal_size_limit(16777216)",
	}, pragmas...)
	dsn := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/"), RawQuery: options.Encode()}
	return sql.Open("sqlite", dsn.String())
}

func open(ctx context.Context, path string, options url.Values) (*Store, error) {
	db, err := connect(path, options, lockTimeout)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	w, err := newWriter(path, options)
	if err != nil {
		return nil, err
	}
	s := &Store{path: path, db: db, writer: w}
	err = retryWhileBusy(ctx, lockTimeout, func() error { return s.prepare(ctx, options.Get("mode") == "rw") })
	if err == nil {
		return s, nil
	}
	_ = s.Close()
	if isPermissionError(err) {
		err = fmt.Errorf("%w. Check its permissions, or copy it, with its -wal file if it has one, to a writable directory", err)
	}
	return nil, fmt.Errorf("open the database %s: %w", path, classifyError(err))
}

func (s *Store) prepare(ctx context.Context, mayCreate bool) error {
	if mayCreate {
		if err := ledgersSchema.migrate(ctx, s.writer); err != nil {
			return err
		}
	}
	version, err := ledgersSchema.version(ctx, s.db)
	if version == 0 {
		return cmp.Or(err, errors.New("it contains no ledgers"))
	}
	s.outdated = version < len(ledgersSchema.migrations)
	const columns = `SELECT seq, unswept, hash, header, body FROM entries WHERE agent = ?`
	if s.read, err = s.db.PrepareContext(ctx, columns+` AND seq > ? ORDER BY seq LIMIT ?`); err != nil {
		return err
	}
	if s.head, err = s.db.PrepareContext(ctx, columns+` ORDER BY seq DESC LIMIT 1`); err != nil {
		return err
	}
	if s.getEntries, err = s.db.PrepareContext(ctx, `SELECT requested.key, seq, unswept, hash, header, body FROM json_each(?) AS requested
		CROSS JOIN entries ON agent = requested.value ->> 'Agent' AND seq = requested.value ->> 'Seq'`); err != nil {
		return err
	}
	if !mayCreate {
		return nil
	}
	if s.end, err = s.conn.PrepareContext(ctx, `SELECT seq, hash FROM entries WHERE agent = ? ORDER BY seq DESC LIMIT 1`); err != nil {
		return err
	}
	s.insert, err = s.conn.PrepareContext(ctx, `INSERT INTO entries (agent, seq, unswept, hash, header, body) VALUES (?, ?, ?, ?, ?, ?)`)
	if err != nil {
		return err
	}
	s.idleTimer.Reset(idleDelay) // a killed process may have left a write-ahead log
	return s.watcher.start(ctx, "entries", "hash")
}

// Close releases the file.
func (s *Store) Close() error { return errors.Join(s.receipts.close(), s.close(), s.db.Close()) }
