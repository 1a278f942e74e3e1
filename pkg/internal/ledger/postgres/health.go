package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// Check returns an error if a server setting breaks isolation, durability or erasure. It then calls CheckReady.
func (s *Store) Check(ctx context.Context) error {
	var bypasses, durable, vacuums bool
	err := s.query(ctx, func(rows pgx.Rows) error { return rows.Scan(&bypasses, &durable, &vacuums) }, `
		SELECT rolsuper OR rolbypassrls, current_setting('fsync')::bool,
			current_setting('autovacuum')::bool AND current_setting('track_counts')::bool
		FROM pg_roles WHERE rolname = current_user`)
	switch {
	case err != nil:
		return err
	case bypasses:
		return errors.New("the role is a superuser or has BYPASSRLS, so row-level security does not apply to it")
	case !durable:
		return errors.New("fsync is off, so a power failure loses acknowledged writes")
	case !vacuums:
		return errors.New("autovacuum is off, so erased text stays in dead rows")
	}
	return s.CheckReady(ctx)
}

// CheckReady fails unless the database commits a write and has free disk space. It changes no ledger.
func (s *Store) CheckReady(ctx context.Context) error {
	return s.write(ctx, func(b *pgx.Batch) {
		// One row fits in a page that exists, even on a full disk. The series spills to a new file of about 280 kB.
		b.Queue(`SELECT set_config('work_mem', '64kB', true), set_config('temp_tablespaces', '', true)`)
		b.Queue(`SELECT count(*) FROM generate_series(1, 20000)`)
		b.Queue(`INSERT INTO memanto.notes VALUES ('*', 'writable', '') ON CONFLICT (tenant, name) DO UPDATE SET value = ''`)
	})
}
