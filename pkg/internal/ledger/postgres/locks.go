package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// A client that disconnects or freezes mid-transaction leaves a backend that keeps its locks.
// No PostgreSQL 15 timeout covers a backend with a partial pipeline, and TCP keepalives miss a client that is frozen or behind a pooler.
// A writer that times out on a lock therefore terminates such backends, which a role may do to its own sessions.

// writerLockKey is the key of a shared advisory lock that every write transaction holds.
// It distinguishes them from the role's other sessions.
const writerLockKey = `1835363681, 1853124463`

// writeSettings marks a write transaction, and sets its lock timeout.
const writeSettings = `SELECT pg_advisory_xact_lock_shared(` + writerLockKey + `), set_config('lock_timeout', '1s', true)`

// terminateStalled terminates each write transaction that has waited 3 seconds for its client. PostgreSQL rolls it back.
const terminateStalled = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE datname = current_database() AND usename = current_user
		AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '3 seconds'
		AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND (classid, objid) = (` + writerLockKey + `))`

// retryOnLockTimeout runs transaction, and retries it after each lock timeout (which rolls it back) until ctx is done.
// It releases the connection between attempts, so that the waiters on one lock cannot exhaust the pool.
func (s *Store) retryOnLockTimeout(ctx context.Context, transaction func(*pgx.Conn) error) error {
	for {
		err := s.withConnection(ctx, func(conn *pgx.Conn) error {
			err := transaction(conn)
			if sqlState(err) == codeLockNotAvailable {
				// If either fails, the next attempt reports why.
				_, _ = conn.Exec(ctx, `ROLLBACK`)
				_, _ = conn.Exec(ctx, terminateStalled)
			}
			return err
		})
		if sqlState(err) != codeLockNotAvailable {
			return err
		}
	}
}
