package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"iter"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// PutVectors implements ledger.Store.
func (s *Store) PutVectors(ctx context.Context, agent string, vectors []ledger.Vector) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		for _, v := range vectors {
			if err := putVector(ctx, tx, agent, v); err != nil {
				return err
			}
		}
		return nil
	})
}

func putVector(ctx context.Context, tx *sql.Tx, agent string, v ledger.Vector) error {
	var packed []byte
	err := tx.QueryRowContext(ctx, `SELECT body FROM entries WHERE agent = ? AND seq = ?`, agent, int64(v.Seq)).Scan(&packed)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	b, err := ledger.UnpackBody(packed)
	if err != nil || b[ledger.Content].Salt == "" {
		return err
	}
	rewritten, err := tx.ExecContext(ctx, `UPDATE vectors SET data = ?4
		WHERE agent = ?1 AND seq = ?2 AND live = 1 AND model = ?3 AND length(data) = length(?4)`, agent, int64(v.Seq), v.Model, v.Data)
	if err != nil {
		return err
	}
	if n, err := rewritten.RowsAffected(); n > 0 || err != nil {
		return err
	}
	if err := zeroVectors(ctx, tx, agent, v.Seq); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO vectors (agent, seq, live, model, data) VALUES (?, ?, 1, ?, ?)`, agent, int64(v.Seq), v.Model, v.Data)
	return err
}

func zeroVectors(ctx context.Context, tx *sql.Tx, agent string, seqs ...uint64) error {
	_, err := tx.ExecContext(ctx, `UPDATE vectors SET live = 0, data = zeroblob(length(data))
		WHERE agent = ? AND seq IN (SELECT value FROM json_each(?)) AND live = 1`, agent, marshalList(seqs))
	return err
}

// Vectors implements ledger.Store.
func (s *Store) Vectors(ctx context.Context, agent string, after uint64) iter.Seq2[ledger.Vector, error] {
	return func(yield func(ledger.Vector, error) bool) {
		for last := after; ; {
			rows, err := s.db.QueryContext(ctx, `SELECT seq, model, data FROM vectors
				WHERE agent = ? AND seq > ? AND live = 1 ORDER BY seq LIMIT ?`, agent, int64(last), pageRows)
			page, err := collect(rows, err, func(v *ledger.Vector) []any { return []any{&v.Seq, &v.Model, &v.Data} })
			if err != nil {
				yield(ledger.Vector{}, err)
			}
			for _, v := range page {
				if !yield(v, nil) {
					return
				}
				last = v.Seq
			}
			if len(page) < pageRows {
				return
			}
		}
	}
}

// GetMetadata implements ledger.Store.
func (s *Store) GetMetadata(ctx context.Context, name string) (string, error) {
	return getMetadata(ctx, s.db, name)
}

func getMetadata(ctx context.Context, db rowQuerier, name string) (value string, err error) {
	err = db.QueryRowContext(ctx, `SELECT value FROM notes WHERE name = ?`, name).Scan(&value)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return value, err
}

// SwapMetadata implements ledger.Store.
func (s *Store) SwapMetadata(ctx context.Context, name, old, value string) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		switch current, err := getMetadata(ctx, tx, name); {
		case err != nil:
			return err
		case current != old:
			return ledger.ErrConflict
		}
		_, err := tx.ExecContext(ctx, `INSERT OR REPLACE INTO notes (name, value) VALUES (?, ?)`, name, value)
		return err
	})
}
