package postgres

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// Limits on one transaction of a long append or erasure.
const (
	batchEntries = 2000
	batchBytes   = 8 << 20
)

// appendStatement stores nothing unless the ledger's head is $3 and $4, and each ledger in $5 and $6 has the head hash in $7. A seq is
// not sufficient: after a failover to an older replica, the same seq can be a different entry.
const appendStatement = `WITH allowed AS (
		SELECT WHERE coalesce((
			SELECT seq = $3 AND hash = $4 FROM memanto.entries WHERE tenant = $1 AND agent = $2 ORDER BY seq DESC LIMIT 1
		), $3::bigint = 0) AND NOT EXISTS (
			SELECT FROM unnest($5::text[], $6::text[], $7::text[]) AS seen (t, a, h)
			WHERE h <> coalesce((SELECT hash FROM memanto.entries WHERE tenant = t AND agent = a ORDER BY seq DESC LIMIT 1), ''))
	), head AS (
		INSERT INTO memanto.heads SELECT $1, $2, $3 + cardinality($8::bigint[]) FROM allowed
		ON CONFLICT (tenant, agent) DO UPDATE SET seq = excluded.seq
	)
	INSERT INTO memanto.entries
	SELECT $1, $2, run.* FROM allowed, unnest($8::bigint[], $9::bool[], $10::bool[], $11::text[], $12::text[], $13::bytea[]) AS run`

// Append implements ledger.Log.
func (s *Store) Append(ctx context.Context, entries iter.Seq[*ledger.Entry], unchanged ...ledger.End) error {
	for batch := range ledger.Batches(entries, batchEntries, batchBytes) {
		if err := s.appendBatch(ctx, batch, unchanged); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) appendBatch(ctx context.Context, batch []*ledger.Entry, unchanged []ledger.End) error {
	var seqs []uint64
	var isTombstone, restored []bool
	var hashes, headers []string
	var bodies [][]byte
	for _, e := range batch {
		seqs, isTombstone, restored = append(seqs, e.Seq), append(isTombstone, e.IsTombstone()), append(restored, e.Restored)
		hashes, headers, bodies = append(hashes, e.Hash), append(headers, e.Encoded), append(bodies, ledger.PackBody(&e.Body))
	}
	first := batch[0]
	var tenants, others, seen []string
	for _, end := range unchanged {
		tenants, others, seen = append(tenants, tenantOf(end.Agent)), append(others, end.Agent), append(seen, end.Hash)
	}
	var stored int64
	err := s.write(ctx, func(b *pgx.Batch) {
		lockLedgers(b, first.Agent, others)
		captureRowCount(b.Queue(appendStatement, tenantOf(first.Agent), first.Agent, first.Seq-1, first.PrevHash, tenants, others, seen,
			seqs, isTombstone, restored, hashes, headers, bodies), &stored)
	})
	return conflictUnless(stored > 0, err)
}

// lockLedgers keeps the ledgers in others from growing until the transaction ends, which reading their heads would not.
// Writers with a precondition on the same ledger share its lock, and its own writer queues fairly among them.
func lockLedgers(b *pgx.Batch, own string, others []string) {
	for _, name := range slices.Sorted(slices.Values(append([]string{own}, others...))) { // sorted, to prevent deadlock
		if name == own {
			b.Queue(`SELECT pg_advisory_xact_lock(hashtextextended('memanto ledger ' || $1, 0))`, name)
		} else {
			b.Queue(`SELECT pg_advisory_xact_lock_shared(hashtextextended('memanto ledger ' || $1, 0))`, name)
		}
	}
}

// Erase implements ledger.Log. No query returns the text afterwards, and the schema's autovacuum settings remove the dead rows.
func (s *Store) Erase(ctx context.Context, agent string, tombstoneSeqs []uint64, targets []ledger.Erasure) error {
	fields := map[uint64]ledger.FieldSet{}
	for _, target := range targets {
		fields[target.Seq] |= target.Fields
	}
	for seqs := range slices.Chunk(slices.Sorted(maps.Keys(fields)), batchEntries) {
		err := s.retryOnLockTimeout(ctx, func(conn *pgx.Conn) error { return s.eraseFields(ctx, conn, agent, seqs, fields) })
		if err != nil {
			return classifyError(err)
		}
	}
	return s.write(ctx, func(b *pgx.Batch) {
		for _, seq := range tombstoneSeqs {
			b.Queue(`UPDATE memanto.entries SET unfinished = false WHERE tenant = $1 AND agent = $2 AND seq = $3`, tenantOf(agent), agent, seq)
		}
	})
}

// eraseFields locks the rows while it computes their new bodies, so that it cannot restore text that a concurrent erasure removed.
func (s *Store) eraseFields(ctx context.Context, conn *pgx.Conn, agent string, seqs []uint64, fields map[uint64]ledger.FieldSet) error {
	changes := &pgx.Batch{}
	b := s.begin(ctx, true)
	b.Queue(`SELECT s, body FROM unnest($3::bigint[]) AS s,
		LATERAL (SELECT body FROM memanto.entries WHERE tenant = $1 AND agent = $2 AND seq = s LIMIT 1 FOR UPDATE) AS locked`,
		tenantOf(agent), agent, seqs).Query(func(rows pgx.Rows) error {
		var seq uint64
		var packed []byte
		_, err := pgx.ForEachRow(rows, []any{&seq, &packed}, func() error {
			body, err := ledger.UnpackBody(packed)
			for f := range fields[seq].All() {
				body[f] = ledger.Text{}
			}
			if fields[seq].Has(ledger.Content) {
				changes.Queue(`DELETE FROM memanto.vectors WHERE tenant = $1 AND agent = $2 AND seq = $3`, tenantOf(agent), agent, seq)
			}
			changes.Queue(`UPDATE memanto.entries SET body = $4 WHERE tenant = $1 AND agent = $2 AND seq = $3`,
				tenantOf(agent), agent, seq, ledger.PackBody(&body))
			return err
		})
		return err
	})
	if err := conn.SendBatch(ctx, b).Close(); err != nil {
		return err
	}
	changes.Queue(`COMMIT`)
	return conn.SendBatch(ctx, changes).Close()
}

// CommitOffsets implements ledger.OffsetStore. It caps each offset at the ledger's head, so that the next entry is not skipped.
func (s *Store) CommitOffsets(ctx context.Context, job string, offsets []ledger.Ref) error {
	if job == ledger.Erasures || len(offsets) == 0 { // Erase has already cleared the flag
		return nil
	}
	inOrder := slices.SortedFunc(slices.Values(offsets), func(a, b ledger.Ref) int { return strings.Compare(a.Agent, b.Agent) })
	tenants, agents, seqs := refColumns(inOrder)
	_, err := s.exec(ctx, `INSERT INTO memanto.progress AS p
		SELECT t, $1, a, least(s, seq) FROM unnest($2::text[], $3::text[], $4::bigint[]) AS reached (t, a, s),
			LATERAL (SELECT seq FROM memanto.heads WHERE tenant = t AND agent = a LIMIT 1) AS head
		ON CONFLICT (tenant, follower, agent) DO UPDATE SET seq = greatest(p.seq, excluded.seq)`, job, tenants, agents, seqs)
	return err
}
