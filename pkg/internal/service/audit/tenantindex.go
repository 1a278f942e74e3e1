package audit

import (
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// ledgerRange is the entries of a ledger after a seq, which must be read without the tenant index.
type ledgerRange struct {
	agent string
	after uint64
}

// errIndexMismatch reports an entry that does not match the tenant index.
var errIndexMismatch = errors.New("the tenant index does not match a ledger")

// collectFromTenantIndex adds to p the entries that the tenant index dates within it. It returns the ranges that the index does not
// cover, and whether the scope has any ledger.
func collectFromTenantIndex(ctx context.Context, s *service.Service, prefix string, filter func(string) bool, p *auditPage) (unindexed []ledgerRange, hasLedgers bool, err error) {
	scope, err := s.Repository.ScopeOf(ctx, prefix)
	if err != nil {
		return nil, false, err
	}
	scope.Filter = filter
	names := slices.DeleteFunc(slices.Clone(scope.Names), func(name string) bool { return !filter(name) })
	if scope.Names != nil && len(names) <= indexer.MaxUnindexedAgents {
		return fullRanges(names), len(names) > 0, nil
	}
	err = s.Repository.OpenSnapshot(ctx, scope, func(snapshot *indexer.Snapshot) error {
		hasLedgers = len(snapshot.Members)+len(snapshot.Stale) > 0
		unreadable, err := loadStaleLedgers(ctx, s, snapshot, p)
		if err != nil {
			return err
		}
		unindexed = slices.Clone(unreadable)
		subset := snapshot.Subset
		for _, stale := range snapshot.Stale {
			unknown := ledgerRange{agent: stale.Agent}
			if stale.Earlier.Summary != nil {
				unknown.after = stale.Earlier.Seq
				subset.Members = append(subset.Members, stale.Earlier)
			}
			unindexed = append(unindexed, unknown)
		}
		err = addIndexedEntries(ctx, s, subset, p)
		if errors.Is(err, errIndexMismatch) || repository.CorruptionErrorsIn("", err) != nil {
			unindexed = append(unreadable, fullRanges(snapshot.Names())...)
			return nil
		}
		return err
	})
	return unindexed, hasLedgers, err
}

// loadStaleLedgers indexes many stale ledgers once, so that each later page need not search them. It removes those that cannot be
// replayed from snapshot, and returns them.
func loadStaleLedgers(ctx context.Context, s *service.Service, snapshot *indexer.Snapshot, p *auditPage) (unreadable []ledgerRange, err error) {
	isFirstPage := p.after.Agent == ""
	if isFirstPage || len(snapshot.Stale) <= indexer.MaxUnindexedAgents {
		return nil, nil
	}
	loadCtx, cancel := service.WithDeadlineMargin(ctx, service.ResponseTimeMargin(ctx))
	defer cancel()
	corruptions, err := s.Repository.LoadStale(loadCtx, snapshot)
	for _, corruption := range corruptions {
		unreadable = append(unreadable, ledgerRange{agent: corruption.Agent})
	}
	return unreadable, err
}

func fullRanges(names []string) []ledgerRange {
	ranges := make([]ledgerRange, len(names))
	for i, name := range names {
		ranges[i].agent = name
	}
	return ranges
}

// addIndexedEntries adds all entries of subset that belong on p, or none on error.
func addIndexedEntries(ctx context.Context, s *service.Service, subset tenantindex.Subset, p *auditPage) error {
	times, err := subset.Times(ctx)
	if err != nil {
		return err
	}
	choose := firstKeys
	if p.newestFirst {
		choose = lastKeys
	}
	keys := choose(subset.Members, times, p)
	refs := make([]ledger.Ref, len(keys))
	for i, key := range keys {
		refs[i] = ledger.Ref{Agent: key.Agent, Seq: key.Seq}
	}
	entries, err := s.Repository.Reader().GetEntries(ctx, refs)
	if err != nil {
		return err
	}
	for i, e := range entries {
		if e == nil || entryKey(e) != keys[i] {
			return errIndexMismatch
		}
	}
	for _, e := range entries {
		p.add(e)
	}
	return nil
}

// firstKeys returns the first p.limit+1 keys after the start of p.
func firstKeys(members []tenantindex.Member, times [][]memory.Instant, p *auditPage) (keys []auditKey) {
	before := p.before
	trim := func() {
		slices.SortFunc(keys, auditKey.compare)
		if len(keys) > p.limit {
			keys, before = keys[:p.limit+1], keys[p.limit]
		}
	}
	for n, m := range members {
		keyAt := func(i int) auditKey { return auditKey{times[n][i], m.Agent, uint64(i + 1)} }
		start := sort.Search(len(times[n]), func(i int) bool { return times[n][i] >= p.after.At && keyAt(i).compare(p.after) > 0 })
		for i := start; i < min(len(times[n]), start+p.limit+1) && keyAt(i).compare(before) < 0; i++ {
			keys = append(keys, keyAt(i))
		}
		if len(keys) > 2*p.limit {
			trim()
		}
	}
	trim()
	return keys
}
