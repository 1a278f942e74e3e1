package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// pageRows limits one read transaction, so that a slow consumer cannot keep Erase from truncating the write-ahead log.
const pageRows = 512

// Append implements ledger.Store. Any number of entries is one transaction.
func (s *Store) Append(ctx context.Context, entries iter.Seq[*ledger.Entry], unchanged ...ledger.End) error {
	if s.insert == nil {
		return ledger.ErrReadOnly
	}
	return s.transact(ctx, func(tx *sql.Tx) error {
		uncancellable := context.WithoutCancel(ctx)
		insert := tx.StmtContext(uncancellable, s.insert)
		defer func() { _ = insert.Close() }()
		first := true
		for e := range entries {
			if first {
				if err := s.checkEnds(uncancellable, tx, e, unchanged); err != nil {
					return err
				}
				first = false
			}
			if _, err := insert.ExecContext(uncancellable, e.Agent, int64(e.Seq), e.IsTombstone(), e.Hash, e.Encoded, ledger.PackBody(&e.Body)); err != nil {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) checkEnds(ctx context.Context, tx *sql.Tx, next *ledger.Entry, unchanged []ledger.End) error {
	for _, seen := range unchanged {
		if end, err := s.readHead(ctx, tx, seen.Agent); err != nil || end != seen.Position {
			return cmp.Or(err, ledger.ErrConflict)
		}
	}
	end, err := s.readHead(ctx, tx, next.Agent)
	if err == nil && !next.Follows(end) {
		return ledger.ErrConflict
	}
	return err
}

func (s *Store) readHead(ctx context.Context, tx *sql.Tx, agent string) (end ledger.Position, err error) {
	err = tx.StmtContext(ctx, s.end).QueryRowContext(ctx, agent).Scan(&end.Seq, &end.Hash)
	if errors.Is(err, sql.ErrNoRows) {
		return end, nil
	}
	return end, err
}

// Read implements ledger.Store.
func (s *Store) Read(ctx context.Context, agent string, after uint64, limit int) iter.Seq2[*ledger.Entry, error] {
	return func(yield func(*ledger.Entry, error) bool) {
		fetch := func(last uint64, remaining int) func() ([]entryRow, error) {
			size := pageRows
			if limit > 0 {
				size = min(size, remaining)
			}
			return sync.OnceValues(func() ([]entryRow, error) { return queryEntries(ctx, s.read, agent, int64(last), size) })
		}
		for next, remaining := fetch(after, limit), limit; ; {
			page, err := next()
			if len(page) == pageRows { // the next page is fetched while this one is decoded
				remaining -= pageRows
				next = fetch(page[pageRows-1].seq, remaining)
				go func(prefetch func() ([]entryRow, error)) { _, _ = prefetch() }(next)
			}
			for _, r := range page {
				e, err := r.decode()
				if !yield(e, err) || err != nil {
					return
				}
			}
			if err != nil {
				yield(nil, err)
			}
			if err != nil || len(page) < pageRows {
				return
			}
		}
	}
}

// Head implements ledger.Store.
func (s *Store) Head(ctx context.Context, agent string) (*ledger.Entry, error) {
	page, err := queryEntries(ctx, s.head, agent)
	if err != nil || len(page) == 0 {
		return nil, err
	}
	return page[0].decode()
}

type entryRow struct {
	seq          uint64
	purgePending bool
	hash, header string
	body         []byte
}

func queryEntries(ctx context.Context, stmt *sql.Stmt, args ...any) ([]entryRow, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// A page query is short, and watching a context costs a goroutine per query.
	rows, err := stmt.QueryContext(context.WithoutCancel(ctx), args...)
	return collect(rows, err, func(r *entryRow) []any { return []any{&r.seq, &r.purgePending, &r.hash, &r.header, &r.body} })
}

func collect[T any](rows *sql.Rows, err error, columns func(*T) []any) ([]T, error) {
	if err != nil {
		return nil, classifyError(err)
	}
	defer func() { _ = rows.Close() }()
	var all []T
	var item T
	for targets := columns(&item); rows.Next(); {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, classifyError(rows.Err())
}

func (r *entryRow) decode() (*ledger.Entry, error) {
	e, err := ledger.Decode(r.header, r.hash)
	if err == nil {
		e.PurgePending = r.purgePending
		e.Body, err = ledger.UnpackBody(r.body)
	}
	if err != nil {
		return nil, fmt.Errorf("entry %d: %w", r.seq, err)
	}
	return e, nil
}

// List implements ledger.Store.
func (s *Store) List(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	if prefix == "" {
		after = max(after, ledger.AfterAdmins)
	}
	// The query skips from name to name, so it finds a ledger that has lost its first entry.
	// The byte 0xff never occurs in UTF-8, so it is an upper bound for every name with the prefix.
	rows, err := s.db.QueryContext(ctx, `WITH RECURSIVE names(agent) AS (
			SELECT (SELECT min(agent) FROM entries WHERE agent >= max(?1, ?2))
			UNION ALL
			SELECT (SELECT min(agent) FROM entries WHERE agent > names.agent) FROM names WHERE agent < ?1 || x'ff')
		SELECT agent FROM names WHERE agent < ?1 || x'ff' AND agent != ?2 LIMIT ?3`,
		prefix, after, limit)
	return collect(rows, err, func(name *string) []any { return []any{name} })
}

// GetEntries implements ledger.Store.
func (s *Store) GetEntries(ctx context.Context, refs []ledger.Ref) ([]*ledger.Entry, error) {
	type placed struct {
		place int
		entryRow
	}
	var entries []*ledger.Entry
	for chunk := range slices.Chunk(refs, pageRows) {
		rows, err := s.getEntries.QueryContext(context.WithoutCancel(ctx), marshalList(chunk))
		page, err := collect(rows, err, func(r *placed) []any { return []any{&r.place, &r.seq, &r.purgePending, &r.hash, &r.header, &r.body} })
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		found := make([]*ledger.Entry, len(chunk))
		for _, r := range page {
			if found[r.place], err = r.decode(); err != nil {
				return nil, err
			}
		}
		entries = append(entries, found...)
	}
	return entries, nil
}
