package tenantindex

import (
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Member is one agent's summary and its position in a page.
type Member struct {
	*Summary
	page  *Page
	index int
}

// Subset is the set of agents that one caller may read.
// Its results are computed from these alone, so they reveal nothing about other agents on the same pages.
type Subset struct {
	Files   ledger.BlobStore
	Members []Member
}

// subsetPage is a page, with the index in the subset of each of its agents, or -1.
type subsetPage struct {
	*Page
	members []int
}

func (r Subset) pages() (pages []subsetPage) {
	known := map[*Page]int{}
	for i, m := range r.Members {
		at, ok := known[m.page]
		if !ok {
			at = len(pages)
			known[m.page] = at
			pages = append(pages, subsetPage{m.page, make([]int, len(m.page.Summaries))})
			for index := range pages[at].members {
				pages[at].members[index] = -1
			}
		}
		pages[at].members[m.index] = i
	}
	return pages
}

func (r Subset) load(ctx context.Context, pages []subsetPage, sections ...int) error {
	var requests []indexfile.SectionRequest
	for _, l := range pages {
		requests = append(requests, l.Request(sections...)...)
	}
	return indexfile.Load(ctx, r.Files, requests)
}

// Times returns, for each member, the write time of each of its entries.
func (r Subset) Times(ctx context.Context) ([][]memory.Instant, error) {
	if err := r.load(ctx, r.pages(), timesSection); err != nil {
		return nil, err
	}
	all := make([][]memory.Instant, len(r.Members))
	for i, m := range r.Members {
		times, err := m.page.times()
		if err != nil {
			return nil, err
		}
		all[i] = times[m.index]
	}
	return all, nil
}

// termLookup is a query for the agents of one page that have a term in Range.
type termLookup struct {
	subsetPage
	indexfile.Range
	accepts      func(term string) bool // or nil
	notInEnglish bool
	onMatch      func(member int)
}

// runLookups fetches the blocks that lookups need in one request, and runs them. The pages' term directories must be loaded.
func (r Subset) runLookups(ctx context.Context, lookups []termLookup) error {
	var requests []indexfile.SectionRequest
	for _, q := range lookups {
		terms, err := q.terms()
		if err != nil {
			return err
		}
		requests = terms.AppendRequests(requests, q.Range)
	}
	if err := indexfile.Load(ctx, r.Files, requests); err != nil {
		return err
	}
	for _, q := range lookups {
		q.run()
		if q.IsCorrupt() {
			return indexfile.ErrCorrupt
		}
	}
	return nil
}

func (q termLookup) run() {
	terms, _ := q.terms() // runLookups has already checked the error
	for term, list := range terms.Scan(q.Range) {
		if q.accepts != nil && !q.accepts(term) {
			continue
		}
		for n := range list.Below(uint32(2 * len(q.members))) {
			if member := q.members[n/2]; member >= 0 && (!q.notInEnglish || n%2 == 1) {
				q.onMatch(member)
			}
		}
	}
}
