package sqlite

import (
	"context"
	"database/sql"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// Entries selects the entries after a job's id in the table followed. Entry ids increase in write order, so an append needs no marker.
// The table behind lists the ledgers that were lagging as of that id.
const entriesAfterOffset = `SELECT agent, seq FROM entries NOT INDEXED WHERE id > (SELECT coalesce(max(id), 0) FROM followed WHERE follower = ?1)`

// ListLagging implements ledger.OffsetStore.
func (s *Store) ListLagging(ctx context.Context, job, prefix string) ([]ledger.Ref, error) {
	lagging := `SELECT agent, seq FROM behind WHERE follower = ?1 UNION ALL ` + entriesAfterOffset
	if job == ledger.Erasures {
		lagging = `SELECT agent, seq FROM entries WHERE unswept = 1`
	} else if s.outdated {
		lagging = `SELECT agent, seq FROM entries`
	}
	rows, err := s.db.QueryContext(ctx, `SELECT agent, max(seq) FROM (`+lagging+`)
		WHERE agent >= ?2 AND agent < ?2 || x'ff' GROUP BY agent`, job, prefix)
	return collect(rows, err, func(r *ledger.Ref) []any { return []any{&r.Agent, &r.Seq} })
}

// CommitOffsets implements ledger.OffsetStore.
func (s *Store) CommitOffsets(ctx context.Context, job string, offsets []ledger.Ref) error {
	if job == ledger.Erasures { // Erase has already cleared the flag
		return nil
	}
	return s.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `
			INSERT OR REPLACE INTO behind SELECT ?1, agent, max(seq) FROM (`+entriesAfterOffset+`) GROUP BY agent;
			INSERT OR REPLACE INTO followed SELECT ?1, coalesce(max(id), 0) FROM entries;
			DELETE FROM behind WHERE follower = ?1 AND agent IN (SELECT agent FROM json_each(?2) AS reached
				CROSS JOIN behind ON follower = ?1 AND agent = reached.value ->> 'Agent' AND seq <= reached.value ->> 'Seq');`,
			job, marshalList(offsets))
		return err
	})
}
