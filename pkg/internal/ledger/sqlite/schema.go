package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// schema describes one kind of database file. A file's version is the number of migrations applied to it.
type schema struct {
	applicationID int
	migrations    []string
}

var ledgersSchema = schema{applicationID: 0x4d4d4350 /* MMCP */, migrations: []string{`
CREATE TABLE entries (
	id      INTEGER PRIMARY KEY,
	agent   TEXT NOT NULL,
	seq     INTEGER NOT NULL,
	unswept INTEGER NOT NULL,
	hash    TEXT NOT NULL,
	header  TEXT NOT NULL,
	body    BLOB NOT NULL
);
CREATE UNIQUE INDEX entries_by_seq ON entries (agent, seq);
CREATE INDEX ledgers ON entries (agent) WHERE seq = 1;
CREATE TABLE vectors (
	id    INTEGER PRIMARY KEY,
	agent TEXT NOT NULL,
	seq   INTEGER NOT NULL,
	live  INTEGER NOT NULL,
	model TEXT NOT NULL,
	data  BLOB NOT NULL
);
CREATE UNIQUE INDEX vectors_by_seq ON vectors (agent, seq) WHERE live = 1;
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
`, `
CREATE TABLE IF NOT EXISTS kept (file TEXT NOT NULL, part INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (file, part));
DROP TABLE IF EXISTS changed;
DROP TABLE IF EXISTS settled;
CREATE TABLE behind (follower TEXT NOT NULL, agent TEXT NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (follower, agent)) WITHOUT ROWID;
CREATE TABLE followed (follower TEXT PRIMARY KEY, id INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX unfinished ON entries (agent, seq) WHERE unswept = 1;
`}}

// A receipt's tenant is in a separate table, because a new column would change the size of a row when it is next overwritten.
var receiptsSchema = schema{applicationID: 0x4d4d4352 /* MMCR */, migrations: []string{`
CREATE TABLE receipts (id TEXT PRIMARY KEY, data BLOB NOT NULL);
`, `
CREATE TABLE IF NOT EXISTS sealed (one INTEGER PRIMARY KEY, settled INTEGER NOT NULL, nonce INTEGER NOT NULL);
CREATE TABLE tenants (tenant TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (tenant, id)) WITHOUT ROWID;
INSERT INTO tenants SELECT '*', id FROM receipts;
`}}

type rowQuerier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// version returns the schema version of db, or 0 if it is empty.
// It returns an error, without writing, for a file of another application or a later release.
func (s schema) version(ctx context.Context, db rowQuerier) (version int, err error) {
	var application, tables int
	err = db.QueryRowContext(ctx, `SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &tables)
	switch {
	case err != nil || application == 0 && tables == 0:
		return 0, err
	case application != s.applicationID:
		return 0, errors.New("it belongs to another application; set MEMANTO_DB to a different file")
	case version > len(s.migrations):
		return 0, fmt.Errorf("schema %d: %w", version, ledger.ErrNewerFormat)
	}
	return version, nil
}

// migrate applies the pending migrations in one transaction.
func (s schema) migrate(ctx context.Context, w *writer) error {
	if version, err := s.version(ctx, w.conn); err != nil || version == len(s.migrations) {
		return err
	}
	if _, err := w.conn.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
		return err
	}
	return w.transact(ctx, func(tx *sql.Tx) error {
		version, err := s.version(ctx, tx) // another process may have migrated it concurrently
		for ; err == nil && version < len(s.migrations); version++ {
			setVersion := fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d;", s.applicationID, version+1)
			_, err = tx.ExecContext(ctx, s.migrations[version]+setVersion)
		}
		return err
	})
}
