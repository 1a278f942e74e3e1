package sqlite

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"

	json "github.com/go-json-experiment/json/v1"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// blobPaddingBytes is the number of zero bytes before each part that may contain text. They fill the portion of the row that SQLite moves
// between pages, so the text is only in overflow pages, which never move and are zeroed when freed.
const blobPaddingBytes = 4096

// AcquireFencingToken implements ledger.BlobStore.
func (s *Store) AcquireFencingToken(ctx context.Context, file string) (string, error) {
	token := rand.Text()
	return token, s.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT OR REPLACE INTO kept VALUES (?, ?, ?)`, file, ledger.FencingTokenPart, []byte(token))
		return err
	})
}

// PutBlob implements ledger.BlobStore, in one transaction.
func (s *Store) PutBlob(ctx context.Context, file, token string, parts [][]byte) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		var last []byte
		err := tx.QueryRowContext(ctx, `SELECT data FROM kept WHERE file = ? AND part = ?`, file, ledger.FencingTokenPart).Scan(&last)
		if errors.Is(err, sql.ErrNoRows) || err == nil && string(last) != token {
			return ledger.ErrConflict
		}
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM kept WHERE file = ? AND part >= 0`, file); err != nil {
			return err
		}
		for number, part := range parts {
			data := append(make([]byte, paddingOf(number), blobPaddingBytes+len(part)), part...)
			if _, err := tx.ExecContext(ctx, `INSERT INTO kept VALUES (?, ?, ?)`, file, number, data); err != nil {
				return err
			}
		}
		return nil
	})
}

func paddingOf(part int) int {
	if part > 0 {
		return blobPaddingBytes
	}
	return 0
}

// GetBlobParts implements ledger.BlobStore.
func (s *Store) GetBlobParts(ctx context.Context, parts []ledger.BlobPart) ([][]byte, error) {
	found := make([][]byte, len(parts))
	if s.outdated {
		return found, nil
	}
	type stored struct {
		place int
		data  []byte
	}
	rows, err := s.db.QueryContext(ctx, `SELECT requested.key, data FROM json_each(?) AS requested
		CROSS JOIN kept ON file = requested.value ->> 'File' AND part = requested.value ->> 'Number'`, marshalList(parts))
	all, err := collect(rows, err, func(r *stored) []any { return []any{&r.place, &r.data} })
	for _, r := range all {
		found[r.place] = r.data[min(len(r.data), paddingOf(parts[r.place].Number)):]
	}
	return found, err
}

// marshalList encodes list as JSON, so that one statement can take a list of any length.
func marshalList[T ledger.BlobPart | ledger.Ref | uint64 | string](list []T) string {
	encoded, _ := json.Marshal(append([]T{}, list...)) // cannot fail
	return string(encoded)
}
