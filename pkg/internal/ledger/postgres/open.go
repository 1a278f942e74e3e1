// Package postgres stores the ledgers of any number of tenants in one PostgreSQL database, in the schema memanto. Open returns the Store.
//
// It needs no extension and no superuser. It has no session state, so it works behind a pooler in transaction mode.
// Each transaction first sets its tenant, and row-level security hides every other tenant's rows.
package postgres

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	// schemaVersion is that of the last migration.
	schemaVersion = 1
	// closeTimeout limits Close. pgx would wait 15 seconds for an unresponsive database.
	closeTimeout = time.Second
)

// VacuumStatement is the statement that rewrites the table files without residue of erased text. It locks each table meanwhile.
const VacuumStatement = "VACUUM FULL memanto.entries, memanto.vectors, memanto.files, memanto.receipts"

// ResidualCopies describes where erased text can remain after no query returns it.
const ResidualCopies = "PostgreSQL keeps its own copies: in the tables' files until their space is used again or VACUUM FULL has run, " +
	"and in its write-ahead log, replicas and backups for as long as those are kept."

// Store is a ledger.Store.
type Store struct {
	pool *pgxpool.Pool
	// tenantLimiter limits the connections that one tenant holds.
	tenantLimiter *fairshare.Limiter
	// tenant is the only tenant that the store can access, or ledger.Shared.
	tenant string
	// serverTime is the database's time in its last response.
	serverTime atomic.Pointer[time.Time]
}

// IsURL reports whether setting is a PostgreSQL URL.
func IsURL(setting string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(setting), ":")
	return found && (scheme == "postgres" || scheme == "postgresql")
}

// Options configures Open.
type Options struct {
	// Tenant, if set, restricts the store to one tenant.
	Tenant string
	// Create allows Open to create the schema if it is missing.
	Create bool
	// RequirePrimary rejects connections to a standby, whose reads may be stale.
	RequirePrimary bool
}

// ErrNoStore is returned by Open for a database without the schema.
var ErrNoStore = errors.New("it contains no ledgers")

// Open connects to url and migrates the schema. No error contains the URL's password.
func Open(ctx context.Context, url string, opts Options) (*Store, error) {
	cfg, err := parseConfig(url, opts)
	if err != nil {
		return nil, err
	}
	if err := prepare(ctx, cfg.ConnConfig, opts.Create); err != nil {
		return nil, fmt.Errorf("open %s: %w", displayURL(cfg.ConnConfig), withAdvice(err))
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), cfg)
	size := int(cfg.MaxConns)
	return &Store{pool: pool, tenantLimiter: fairshare.NewLimiter(size, size-size/5), tenant: cmp.Or(opts.Tenant, ledger.Shared)}, err
}

// Close closes the connections. After closeTimeout it returns, and the rest close in the background.
func (s *Store) Close() error {
	closed := make(chan struct{})
	go func() {
		s.pool.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
	return nil
}

// DisplayURL returns the database's URL without its password and options, for messages.
func (s *Store) DisplayURL() string { return displayURL(s.pool.Config().ConnConfig) }

func displayURL(cfg *pgx.ConnConfig) string {
	return "postgres://" + cfg.User + "@" + net.JoinHostPort(cfg.Host, strconv.Itoa(int(cfg.Port))) + "/" + cfg.Database
}

// prepare checks and migrates the database.
// Behind a pooler, which it detects by a mismatched process id, it also disables named statements in cfg.
func prepare(ctx context.Context, cfg *pgx.ConnConfig, create bool) error {
	conn, err := pgx.ConnectConfig(ctx, cfg)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var pid uint32
	var encoding string
	var hasVersions bool
	err = conn.QueryRow(ctx, `SELECT pg_backend_pid(), current_setting('server_encoding'), to_regclass('memanto.migrations') IS NOT NULL`,
		pgx.QueryExecModeExec).Scan(&pid, &encoding, &hasVersions)
	if err != nil {
		return err
	}
	if encoding != "UTF8" {
		return fmt.Errorf("its encoding is %s. Create a database with ENCODING 'UTF8'", encoding)
	}
	if pid != conn.PgConn().PID() && cfg.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		cfg.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	version := 0
	if hasVersions {
		err = conn.QueryRow(ctx, `SELECT coalesce(max(version_id), 0) FROM memanto.migrations`, pgx.QueryExecModeExec).Scan(&version)
	}
	switch {
	case err != nil || version == schemaVersion:
		return err
	case version > schemaVersion:
		return fmt.Errorf("schema %d: %w", version, ledger.ErrNewerFormat)
	case version == 0 && !create:
		return ErrNoStore
	}
	return migrate(ctx, conn)
}

// migrate applies the pending migrations on a second connection, while conn holds a lock.
// The lock is transaction-scoped, so it works behind a pooler.
func migrate(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, `BEGIN; SELECT pg_advisory_xact_lock(hashtextextended('memanto migrations', 0))`); err != nil {
		return err
	}
	cfg := conn.Config()
	cfg.DefaultQueryExecMode = pgx.QueryExecModeExec
	db := stdlib.OpenDB(*cfg)
	defer db.Close()
	// IF NOT EXISTS would require the CREATE privilege even if the schema exists.
	_, err := db.ExecContext(ctx, `DO $$ BEGIN IF to_regnamespace('memanto') IS NULL THEN CREATE SCHEMA memanto; END IF; END $$`)
	if err != nil {
		return err
	}
	steps, _ := fs.Sub(migrations, "migrations") // it is embedded
	migrator, err := goose.NewProvider(goose.DialectPostgres, db, steps, goose.WithTableName("memanto.migrations"))
	if err == nil {
		_, err = migrator.Up(ctx)
	}
	_, unlockErr := conn.Exec(ctx, `ROLLBACK`)
	return cmp.Or(err, unlockErr)
}

// withAdvice appends a remedy to the common connection errors.
func withAdvice(err error) error {
	advice := map[string]string{
		"28P01": "Check the user and the password",
		"28000": "Check the user, sslmode and the server's pg_hba.conf",
		"3D000": "Create the database, or correct its name",
		"42501": "The role must own the database, or its schema memanto",
	}[sqlState(err)]
	if _, isConnectError := errors.AsType[*pgconn.ConnectError](err); isConnectError && sqlState(err) == "" {
		advice = "Check the host, the port and sslmode, and that PostgreSQL is running"
	}
	if errors.Is(err, pgconn.ErrReadOnlyConnection) {
		advice = "It is a standby, or is set to be read-only. Name the primary, or list every host in the URL"
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		err = pgErr // drop the per-address details
	}
	if advice == "" {
		return err
	}
	return fmt.Errorf("%w. %s", err, advice)
}
