package repository

import (
	"context"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// Summary is one item in a list of agents.
type Summary struct {
	Agent, Description, Pattern string
	CreatedAt                   memory.Instant
	Count                       int
	Held                        bool
}

// Summary returns the summary of a, which must exist.
func (repo *Repository) Summary(a *Agent, holds Holds) Summary {
	return Summary{
		Agent: a.Agent, Description: a.Description(), Pattern: a.Pattern, CreatedAt: a.CreatedAt,
		Count: a.Count(repo.PresentTimeIn(&a.Ledger)), Held: holds.Covers(a),
	}
}

// Summaries returns the summaries of the existing agents in names, in order.
// It reads only the ledgers that have no current summary in the tenant index.
func (repo *Repository) Summaries(ctx context.Context, names []string, holds Holds) (summaries []Summary, corruptions CorruptionErrors, err error) {
	known := map[string]*Summary{} // nil for a deleted agent
	for tenant, own := range indexer.ByTenant(names) {
		if tenant == "" || len(own) <= maxIndividualFetches {
			continue
		}
		scope := indexer.Scope{Prefix: tenant, Names: own}
		err := repo.OpenSnapshot(ctx, scope, func(s *indexer.Snapshot) error { return repo.addIndexedSummaries(ctx, s, holds, known) })
		if err != nil {
			return nil, nil, err
		}
	}
	var unknown []string
	for _, name := range names {
		if _, ok := known[name]; !ok {
			unknown = append(unknown, name)
		}
	}
	corruptions, err = repo.ForEach(ctx, unknown, func(a *Agent) error {
		if a.Exists {
			known[a.Agent] = new(repo.Summary(a, holds))
		}
		return nil
	})
	for _, name := range names {
		if known[name] != nil {
			summaries = append(summaries, *known[name])
		}
	}
	return summaries, corruptions, err
}

func (repo *Repository) addIndexedSummaries(ctx context.Context, s *indexer.Snapshot, holds Holds, known map[string]*Summary) error {
	now := repo.Now()
	var described []ledger.Ref
	for _, m := range s.Members {
		switch {
		case !m.Exists:
			known[m.Agent] = nil
		case m.CountedAt <= max(now, min(m.WrittenAt, now+view.MaxClockSkew)) && now < m.CountUntil && !m.HasHolds:
			held := holds.ForAgent(&view.Ledger{Agent: m.Agent}) != nil
			known[m.Agent] = &Summary{Agent: m.Agent, Pattern: m.Pattern, CreatedAt: m.CreatedAt, Count: m.Count, Held: held}
			if m.Description > 0 {
				described = append(described, ledger.Ref{Agent: m.Agent, Seq: m.Description})
			}
		}
	}
	entries, err := repo.cfg.Store.GetEntries(ctx, described)
	if err != nil && CorruptionErrorsIn("", err) == nil {
		return err
	}
	for i, ref := range described {
		if err != nil || entries[i] == nil {
			delete(known, ref.Agent)
		} else {
			known[ref.Agent].Description = entries[i].Body[ledger.Description].Value
		}
	}
	return nil
}

// Tenants returns the prefix of every tenant in the store, and the names of the ledgers without a tenant.
// It skips over each tenant's remaining ledgers.
func (repo *Repository) Tenants(ctx context.Context) (prefixes, untenanted []string, err error) {
	const pageSize = 100
	for after := ""; ; {
		names, err := repo.cfg.Store.List(ctx, "", after, pageSize)
		for _, after = range names {
			tenant := ledger.TenantPrefix(after)
			if tenant == "" {
				untenanted = append(untenanted, after)
			} else if len(prefixes) == 0 || prefixes[len(prefixes)-1] != tenant {
				prefixes = append(prefixes, tenant)
			}
		}
		if err != nil || len(names) < pageSize {
			return prefixes, untenanted, err
		}
		if tenant, found := strings.CutSuffix(ledger.TenantPrefix(after), ":"); found {
			after = tenant + ";" // the character after the colon
		}
	}
}
