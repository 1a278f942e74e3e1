package postgres

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// pageRows limits one statement, so that no connection waits for a slow consumer.
const pageRows = 1000

// maxSuffix, appended to a prefix, gives an upper bound for every name with that prefix.
const maxSuffix = "\U0010FFFF"

const entryColumns = `seq, unfinished, restored, hash, header, body`

type entryRow struct {
	seq                    uint64
	purgePending, restored bool
	hash, header           string
	body                   []byte
	ordinal                int
}

func (r *entryRow) columns() []any {
	return []any{&r.seq, &r.purgePending, &r.restored, &r.hash, &r.header, &r.body}
}

func (r *entryRow) decode() (*ledger.Entry, error) {
	e, err := ledger.Decode(r.header, r.hash)
	if err == nil {
		e.PurgePending, e.Restored = r.purgePending, r.restored
		e.Body, err = ledger.UnpackBody(r.body)
	}
	if err != nil {
		return nil, fmt.Errorf("entry %d: %w", r.seq, err)
	}
	return e, nil
}

// MarksRestored implements ledger.RestoreMarker.
func (s *Store) MarksRestored() {}

// paginate yields the items of successive pages until one is short. fetch receives the last item so far, or nil.
func paginate[T any](fetch func(last *T, taken int) ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var last *T
		for taken := 0; ; taken += pageRows {
			page, err := fetch(last, taken)
			if err != nil {
				yield(*new(T), err)
			}
			for _, item := range page {
				if !yield(item, nil) {
					return
				}
			}
			if len(page) < pageRows {
				return
			}
			last = &page[pageRows-1]
		}
	}
}

// Read implements ledger.Reader.
func (s *Store) Read(ctx context.Context, agent string, after uint64, limit int) iter.Seq2[*ledger.Entry, error] {
	rows := paginate(func(last *entryRow, taken int) ([]entryRow, error) {
		from, size := after, pageRows
		if last != nil {
			from = last.seq
		}
		if limit > 0 {
			size = min(size, limit-taken)
		}
		return collect(ctx, s, (*entryRow).columns, `SELECT `+entryColumns+` FROM memanto.entries
			WHERE tenant = $1 AND agent = $2 AND seq > $3 ORDER BY seq LIMIT $4`, tenantOf(agent), agent, min(from, 1<<62), size)
	})
	return func(yield func(*ledger.Entry, error) bool) {
		for r, err := range rows {
			var e *ledger.Entry
			if err == nil {
				e, err = r.decode()
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// Head implements ledger.Reader.
func (s *Store) Head(ctx context.Context, agent string) (*ledger.Entry, error) {
	rows, err := collect(ctx, s, (*entryRow).columns, `SELECT `+entryColumns+` FROM memanto.entries
		WHERE tenant = $1 AND agent = $2 ORDER BY seq DESC LIMIT 1`, tenantOf(agent), agent)
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0].decode()
}

// refColumns turns refs into arrays for unnest.
func refColumns(refs []ledger.Ref) (tenants, agents []string, seqs []int64) {
	for _, ref := range refs {
		tenants, agents, seqs = append(tenants, tenantOf(ref.Agent)), append(agents, ref.Agent), append(seqs, int64(ref.Seq))
	}
	return tenants, agents, seqs
}

// GetEntries implements ledger.Reader.
func (s *Store) GetEntries(ctx context.Context, refs []ledger.Ref) (entries []*ledger.Entry, err error) {
	for chunk := range slices.Chunk(refs, pageRows) {
		tenants, agents, seqs := refColumns(chunk)
		// LIMIT forces a lookup by key, even if the plan was made when the table was small.
		rows, err := collect(ctx, s, func(r *entryRow) []any { return append(r.columns(), &r.ordinal) }, `SELECT found.*, ordinal
			FROM unnest($1::text[], $2::text[], $3::bigint[]) WITH ORDINALITY AS requested (t, a, s, ordinal),
			LATERAL (SELECT `+entryColumns+` FROM memanto.entries WHERE tenant = t AND agent = a AND seq = s LIMIT 1) AS found`,
			tenants, agents, seqs)
		if err != nil {
			return nil, err
		}
		found := make([]*ledger.Entry, len(chunk))
		for _, r := range rows {
			if found[r.ordinal-1], err = r.decode(); err != nil {
				return nil, err
			}
		}
		entries = append(entries, found...)
	}
	return entries, nil
}

// List implements ledger.Reader.
func (s *Store) List(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	if prefix == "" {
		after = max(after, ledger.AfterAdmins)
	}
	// Without a prefix, restrict the range to the tenant's own ledgers.
	if tenant := s.visibleTenant(ctx); prefix == "" && tenant != ledger.Shared {
		prefix = tenant + ":"
	}
	return collect(ctx, s, singleColumn[string], `SELECT agent FROM memanto.heads
		WHERE agent >= $1 AND agent < $2 AND agent > $3 ORDER BY agent LIMIT $4`,
		prefix, prefix+maxSuffix, after, limit)
}

// ScanLedgers implements ledger.LedgerScanner with a skip scan over the entries table.
func (s *Store) ScanLedgers(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		from, to := "", maxSuffix
		if tenant := s.visibleTenant(ctx); tenant != ledger.Shared {
			from, to = tenant, tenant
		}
		names, err := collect(ctx, s, singleColumn[string], `WITH RECURSIVE found AS (
				(SELECT tenant, agent FROM memanto.entries WHERE tenant BETWEEN $1 AND $2 ORDER BY tenant, agent LIMIT 1)
				UNION ALL
				SELECT next.* FROM found, LATERAL (SELECT tenant, agent FROM memanto.entries
					WHERE (tenant, agent) > (found.tenant, found.agent) AND tenant <= $2 ORDER BY tenant, agent LIMIT 1) AS next)
			SELECT agent FROM found ORDER BY agent`, from, to)
		if err != nil {
			yield("", err)
		}
		for _, name := range names {
			if !yield(name, nil) {
				return
			}
		}
	}
}

// ListLagging implements ledger.OffsetStore.
func (s *Store) ListLagging(ctx context.Context, job, prefix string) ([]ledger.Ref, error) {
	columns := func(r *ledger.Ref) []any { return []any{&r.Agent, &r.Seq} }
	if job == ledger.Erasures {
		return collect(ctx, s, columns, `SELECT agent, max(seq) FROM memanto.entries
			WHERE unfinished AND agent >= $1 AND agent < $2 GROUP BY agent`, prefix, prefix+maxSuffix)
	}
	return collect(ctx, s, columns, `SELECT agent, seq FROM memanto.heads AS h WHERE agent >= $1 AND agent < $2 AND seq >
		coalesce((SELECT seq FROM memanto.progress WHERE tenant = h.tenant AND follower = $3 AND agent = h.agent), 0)`,
		prefix, prefix+maxSuffix, job)
}
