package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// PutVectors implements ledger.Vectors. It locks each entry, in the same order as Erase, which serializes the two.
func (s *Store) PutVectors(ctx context.Context, agent string, vectors []ledger.Vector) error {
	// A packed body that still has its content starts with the byte 1.
	const put = `WITH unerased AS (
			SELECT FROM memanto.entries WHERE tenant = $1 AND agent = $2 AND seq = $3 AND substring(body FOR 1) = '\x01' FOR SHARE)
		INSERT INTO memanto.vectors SELECT $1, $2, $3, $4, $5 FROM unerased
		ON CONFLICT (tenant, agent, seq) DO UPDATE SET model = excluded.model, data = excluded.data`
	return s.write(ctx, func(b *pgx.Batch) {
		for _, v := range slices.SortedFunc(slices.Values(vectors), func(a, b ledger.Vector) int { return cmp.Compare(a.Seq, b.Seq) }) {
			b.Queue(put, tenantOf(agent), agent, v.Seq, v.Model, v.Data)
		}
	})
}

// Vectors implements ledger.Vectors.
func (s *Store) Vectors(ctx context.Context, agent string, after uint64) iter.Seq2[ledger.Vector, error] {
	return paginate(func(last *ledger.Vector, _ int) ([]ledger.Vector, error) {
		from := after
		if last != nil {
			from = last.Seq
		}
		return collect(ctx, s, func(v *ledger.Vector) []any { return []any{&v.Seq, &v.Model, &v.Data} }, `SELECT seq, model, data
			FROM memanto.vectors WHERE tenant = $1 AND agent = $2 AND seq > $3 ORDER BY seq LIMIT $4`, tenantOf(agent), agent, from, pageRows)
	})
}

// AcquireFencingToken implements ledger.BlobStore.
func (s *Store) AcquireFencingToken(ctx context.Context, file string) (string, error) {
	token := rand.Text()
	_, err := s.exec(ctx, `INSERT INTO memanto.files VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant, file, part) DO UPDATE SET data = excluded.data`,
		tenantOfKey(file, noTenant), file, ledger.FencingTokenPart, []byte(token))
	return token, err
}

// PutBlob implements ledger.BlobStore, in one transaction that locks the fencing token.
func (s *Store) PutBlob(ctx context.Context, file, token string, parts [][]byte) error {
	const tokenQuery = `SELECT FROM memanto.files WHERE tenant = $1 AND file = $2 AND part = $3 AND data = $4`
	key := []any{tenantOfKey(file, noTenant), file, ledger.FencingTokenPart, []byte(token)}
	var held int64
	err := s.write(ctx, func(b *pgx.Batch) {
		captureRowCount(b.Queue(tokenQuery+` FOR UPDATE`, key...), &held)
		b.Queue(`DELETE FROM memanto.files WHERE tenant = $1 AND file = $2 AND part >= 0 AND EXISTS (`+tokenQuery+`)`, key...)
		b.Queue(`INSERT INTO memanto.files SELECT $1, $2, n - 1, coalesce(bytes, '') FROM unnest($5::bytea[]) WITH ORDINALITY AS parts (bytes, n)
			WHERE EXISTS (`+tokenQuery+`)`, append(key, parts)...)
	})
	return conflictUnless(held > 0, err)
}

// GetBlobParts implements ledger.BlobStore.
func (s *Store) GetBlobParts(ctx context.Context, parts []ledger.BlobPart) ([][]byte, error) {
	var tenants, files []string
	var numbers []int
	for _, part := range parts {
		tenants, files, numbers = append(tenants, tenantOfKey(part.File, noTenant)), append(files, part.File), append(numbers, part.Number)
	}
	return collect(ctx, s, singleColumn[[]byte], `SELECT (SELECT data FROM memanto.files WHERE tenant = t AND file = f AND part = p)
		FROM unnest($1::text[], $2::text[], $3::int[]) WITH ORDINALITY AS requested (t, f, p, ordinal) ORDER BY ordinal`, tenants, files, numbers)
}

// GetMetadata implements ledger.MetadataStore.
func (s *Store) GetMetadata(ctx context.Context, name string) (value string, err error) {
	err = s.query(ctx, func(rows pgx.Rows) error { return rows.Scan(&value) },
		`SELECT value FROM memanto.notes WHERE tenant = $1 AND name = $2`, tenantOfKey(name, ledger.Shared), name)
	return value, err
}

// SwapMetadata implements ledger.MetadataStore.
func (s *Store) SwapMetadata(ctx context.Context, name, old, value string) error {
	swap := `UPDATE memanto.notes SET value = $4 WHERE tenant = $1 AND name = $2 AND value = $3`
	if old == "" {
		swap = `INSERT INTO memanto.notes AS n VALUES ($1, $2, $4) ON CONFLICT (tenant, name) DO UPDATE SET value = $4 WHERE n.value = $3`
	}
	swapped, err := s.exec(ctx, swap, tenantOfKey(name, ledger.Shared), name, old, value)
	return conflictUnless(swapped > 0, err)
}
