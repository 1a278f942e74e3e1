package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// eraseBatchSize limits one transaction, so that a large erasure does not block other writers.
const eraseBatchSize = 5000

// Erase implements ledger.Store. It confirms a tombstone only after truncating the write-ahead log, which contains earlier page images.
func (s *Store) Erase(ctx context.Context, agent string, tombstoneSeqs []uint64, targets []ledger.Erasure) error {
	for part := range slices.Chunk(targets, eraseBatchSize) {
		err := s.transact(ctx, func(tx *sql.Tx) error { return eraseFields(context.WithoutCancel(ctx), tx, agent, part) })
		if err != nil {
			return err
		}
	}
	if err := s.truncateLogWithRetry(ctx); err != nil {
		return fmt.Errorf("truncate the write-ahead log: %w", err)
	}
	return s.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE entries SET unswept = 0
			WHERE agent = ? AND seq IN (SELECT value FROM json_each(?))`, agent, marshalList(tombstoneSeqs))
		return err
	})
}

func eraseFields(ctx context.Context, tx *sql.Tx, agent string, targets []ledger.Erasure) error {
	fields := map[uint64]ledger.FieldSet{}
	var contents []uint64
	for _, target := range targets {
		fields[target.Seq] |= target.Fields
		if target.Fields.Has(ledger.Content) {
			contents = append(contents, target.Seq)
		}
	}
	type stored struct {
		id, seq uint64
		packed  []byte
	}
	rows, err := tx.QueryContext(ctx, `SELECT id, seq, body FROM entries
		WHERE agent = ? AND seq IN (SELECT value FROM json_each(?))`, agent, marshalList(slices.Collect(maps.Keys(fields))))
	bodies, err := collect(rows, err, func(r *stored) []any { return []any{&r.id, &r.seq, &r.packed} })
	if err != nil {
		return err
	}
	overwrite, err := tx.PrepareContext(ctx, `UPDATE entries SET body = ? WHERE id = ?`)
	if err != nil {
		return err
	}
	defer overwrite.Close()
	for _, r := range bodies {
		b, err := ledger.UnpackBody(r.packed)
		if err != nil {
			return err
		}
		for f := range fields[r.seq].All() {
			b[f] = ledger.Text{}
		}
		padded := make([]byte, len(r.packed))
		copy(padded, ledger.PackBody(&b))
		if _, err := overwrite.ExecContext(ctx, padded, int64(r.id)); err != nil {
			return err
		}
	}
	return zeroVectors(ctx, tx, agent, contents...)
}

// truncateLogWithRetry truncates the write-ahead log. Its timeout is short, because other writers queue behind it.
func (w *writer) truncateLogWithRetry(ctx context.Context) error {
	return classifyError(retryWhileBusy(ctx, 3*time.Second, func() error { return w.truncateLog(ctx) }))
}

func (w *writer) truncateLog(ctx context.Context) error {
	var busy, frames, moved int
	err := w.conn.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
	if err == nil && busy != 0 {
		return ledger.ErrLocked
	}
	return err
}
