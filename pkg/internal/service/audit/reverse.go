package audit

import (
	"context"
	"slices"
	"sort"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// collectBackward is collectForward for a newest-first page.
func collectBackward(ctx context.Context, s *service.Service, from ledgerRange, p *auditPage) error {
	end, err := findSeq(ctx, s, from, p.before)
	if err != nil {
		return err
	}
	for size, taken := uint64(16), 0; end > from.after; size = uint64(p.limit) + 1 {
		start := end - min(size, end-from.after)
		var entries []*ledger.Entry
		for e, err := range s.Repository.Reader().Read(ctx, from.agent, start, int(end-start)) {
			if err != nil {
				return err
			}
			entries = append(entries, e)
		}
		if len(entries) == 0 { // a cursor may contain any seq
			return nil
		}
		for _, e := range slices.Backward(entries) {
			if e.Seq > end || entryKey(e).compare(p.before) >= 0 || !p.isVisible(e) {
				continue
			}
			taken++
			if !p.add(e) || taken > p.limit {
				return nil
			}
		}
		end = start
	}
	return nil
}

// lastKeys is firstKeys for a newest-first page.
func lastKeys(members []tenantindex.Member, times [][]memory.Instant, p *auditPage) (keys []auditKey) {
	after := p.after
	trim := func() {
		slices.SortFunc(keys, func(a, b auditKey) int { return b.compare(a) })
		if len(keys) > p.limit {
			keys, after = keys[:p.limit+1], keys[p.limit]
		}
	}
	for n, m := range members {
		keyAt := func(i int) auditKey { return auditKey{times[n][i], m.Agent, uint64(i + 1)} }
		end := sort.Search(len(times[n]), func(i int) bool { return keyAt(i).compare(p.before) >= 0 })
		for i := end - 1; i >= max(0, end-p.limit-1) && keyAt(i).compare(after) > 0; i-- {
			keys = append(keys, keyAt(i))
		}
		if len(keys) > 2*p.limit {
			trim()
		}
	}
	trim()
	return keys
}
