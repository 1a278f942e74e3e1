package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/retry"
)

// noTenant encodes the empty tenant, because an unset setting also reads as "".
const noTenant = ":"

func tenantOf(agent string) string { return cmp.Or(ledger.TenantOf(agent), noTenant) }

// tenantOfKey returns the tenant of a metadata key or blob name, which has an agent id or a tenant prefix after a slash, or else
// fallback.
func tenantOfKey(name, fallback string) string {
	_, subject, _ := strings.Cut(name, "/")
	return cmp.Or(ledger.TenantOf(subject), fallback)
}

// visibleTenant returns the tenant whose rows ctx can access, or ledger.Shared for all.
func (s *Store) visibleTenant(ctx context.Context) string {
	if s.tenant != ledger.Shared {
		return s.tenant
	}
	return cmp.Or(ledger.TenantFromContext(ctx), ledger.Shared)
}

// transactionSettings applies to one transaction. Every statement here is written for an index. The planner cannot estimate the row-level
// policy's selectivity, and would otherwise sort a whole ledger to find its head, or keep a plan made for an empty table.
const transactionSettings = `SELECT now(), ARRAY[set_config('memanto.tenant', $1, true), set_config('jit', 'off', true),
	set_config('enable_sort', 'off', true), set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true)]`

// begin returns a batch that starts a transaction. A write sets its isolation level and durability instead of relying on server defaults.
func (s *Store) begin(ctx context.Context, writes bool) *pgx.Batch {
	b := &pgx.Batch{}
	if writes {
		b.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
		b.Queue(writeSettings)
		b.Queue(`SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`)
	}
	b.Queue(transactionSettings, s.visibleTenant(ctx)).QueryRow(func(row pgx.Row) error {
		var now time.Time
		if err := row.Scan(&now, nil); err != nil {
			return err
		}
		s.serverTime.Store(&now)
		return nil
	})
	return b
}

// reconnectPolicy allows one more attempt than the pool has connections, since a database restart breaks all of them.
var reconnectPolicy = retry.Policy{InitialDelay: time.Millisecond, MaxDelay: 50 * time.Millisecond, MaxAttempts: defaultMaxConns + 1}

// withConnection calls use with a connection that counts towards the share of ctx's tenant.
func (s *Store) withConnection(ctx context.Context, use func(*pgx.Conn) error) error {
	tenant := ledger.TenantFromContext(ctx)
	if err := s.tenantLimiter.Acquire(ctx, tenant); err != nil {
		return err
	}
	defer s.tenantLimiter.Release(tenant)
	// The pool closes a connection that is still in its transaction.
	err := s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return use(conn.Conn()) })
	if sqlState(err) == codeReadOnlyTransaction { // after a failover, new connections find the new primary
		s.pool.Reset()
	}
	return err
}

// query runs a read-only statement in one round trip, and calls scan for each row.
func (s *Store) query(ctx context.Context, scan func(pgx.Rows) error, sql string, arguments ...any) error {
	hasRows := false
	isRetryable := func(err error) bool { return !hasRows && isConnectionLost(err) }
	return classifyError(reconnectPolicy.While(ctx, isRetryable, func() error {
		b := s.begin(ctx, false)
		b.Queue(sql, arguments...).Query(func(rows pgx.Rows) error {
			for rows.Next() {
				hasRows = true
				if err := scan(rows); err != nil {
					return err
				}
			}
			return rows.Err()
		})
		if ledger.TenantFromContext(ctx) == "" { // authentication for all tenants takes this path, and must not share one tenant's quota
			return s.pool.SendBatch(ctx, b).Close()
		}
		return s.withConnection(ctx, func(conn *pgx.Conn) error { return conn.SendBatch(ctx, b).Close() })
	}))
}

// collect runs a query and returns its rows. columns returns the scan targets in one row.
func collect[T any](ctx context.Context, s *Store, columns func(*T) []any, sql string, arguments ...any) (all []T, err error) {
	scan := func(rows pgx.Rows) error {
		all = append(all, *new(T))
		return rows.Scan(columns(&all[len(all)-1])...)
	}
	if err := s.query(ctx, scan, sql, arguments...); err != nil {
		return nil, err
	}
	return all, nil
}

func singleColumn[T any](value *T) []any { return []any{value} }

// write runs the statements that fill queues as one transaction, in one round trip.
// Except after a lock timeout, it does not retry once they may have been sent, so the outcome after an error is unknown.
func (s *Store) write(ctx context.Context, fill func(*pgx.Batch)) error {
	unsent := func(err error) bool { return pgconn.SafeToRetry(err) && isConnectionLost(err) }
	return classifyError(reconnectPolicy.While(ctx, unsent, func() error {
		return s.retryOnLockTimeout(ctx, func(conn *pgx.Conn) error {
			b := s.begin(ctx, true)
			fill(b)
			b.Queue(`COMMIT`)
			return conn.SendBatch(ctx, b).Close()
		})
	}))
}

// exec calls write with one statement, and returns the number of affected rows.
func (s *Store) exec(ctx context.Context, sql string, arguments ...any) (rows int64, err error) {
	err = s.write(ctx, func(b *pgx.Batch) { captureRowCount(b.Queue(sql, arguments...), &rows) })
	return rows, err
}

func captureRowCount(statement *pgx.QueuedQuery, rows *int64) {
	statement.Exec(func(tag pgconn.CommandTag) error {
		*rows = tag.RowsAffected()
		return nil
	})
}

// conflictUnless returns err, or ledger.ErrConflict if a conditional write was not applied.
func conflictUnless(applied bool, err error) error {
	if err == nil && !applied {
		return ledger.ErrConflict
	}
	return err
}

// The SQLSTATE codes that the store handles specially.
const (
	codeReadOnlyTransaction = "25006"
	codeLockNotAvailable    = "55P03"
)

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// isConnectionLost reports whether err is the loss of an established connection.
func isConnectionLost(err error) bool {
	_, isConnectError := errors.AsType[*pgconn.ConnectError](err)
	code := sqlState(err)
	return !isConnectError && (code == "" || strings.HasPrefix(code, "57P") || strings.HasPrefix(code, "08"))
}

// classifyError wraps err with the matching ledger error, unless it is an error in the statement.
func classifyError(err error) error {
	kind := map[string]error{"53100": ledger.ErrFull, codeReadOnlyTransaction: ledger.ErrStandby, "42501": ledger.ErrReadOnly}[sqlState(err)]
	if err == nil || kind == nil && isStatementError(err) {
		return err
	}
	return fmt.Errorf("%w: %w", cmp.Or(kind, ledger.ErrUnavailable), err)
}

// isStatementError reports whether the SQLSTATE class of err is data exception, constraint violation or syntax error.
func isStatementError(err error) bool {
	code := sqlState(err)
	return strings.HasPrefix(code, "22") || strings.HasPrefix(code, "23") || strings.HasPrefix(code, "42")
}
