package indexer

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

const (
	// MaxUnindexedAgents is the number of ledgers up to which replaying all of them costs no more than reading a tenant index.
	// A tenant with no more has no index.
	MaxUnindexedAgents = 16
	// MaxProbedAgents is the number of ledgers up to which a read checks each summary against its ledger.
	// Above it, a read relies on ListLagging.
	MaxProbedAgents = 500
	// sweepThreshold is the number of stale summaries above which a read schedules a sweep.
	sweepThreshold = 2 * MaxUnindexedAgents
)

// cachedPage is this process's copy of one page of a tenant index. It is immutable.
type cachedPage struct {
	// file is nil if the store has none. page is nil if file is nil or corrupt.
	file *indexfile.File
	page *tenantindex.Page
	// overlay holds the digests that this process has computed since. They take precedence over page.
	overlay *tenantindex.Page
}

func (s *cachedPage) find(agent string) tenantindex.Member {
	if m := s.overlay.Find(agent); m.Summary != nil {
		return m
	}
	return s.page.Find(agent)
}

func (s *cachedPage) forEachMember(visit func(tenantindex.Member)) {
	for _, p := range []*tenantindex.Page{s.overlay, s.page} {
		for index := 0; p != nil && index < len(p.Summaries); index++ {
			if p == s.overlay || s.overlay.Find(p.Summaries[index].Agent).Summary == nil {
				visit(p.Member(index))
			}
		}
	}
}

// cachedPages holds the cached pages of one tenant.
type cachedPages [tenantindex.PageCount]atomic.Pointer[cachedPage]

func (ix *Indexer) tenantPages(tenant string) *cachedPages {
	all, known := ix.pages.Load(tenant)
	if !known {
		all, _ = ix.pages.LoadOrStore(tenant, new(cachedPages))
	}
	return all.(*cachedPages)
}

// hasMoreThan reports whether the cached summaries include more than limit ledgers with prefix.
// Ledgers are never removed, so true is always correct.
func (s *cachedPages) hasMoreThan(prefix string, limit int) bool {
	for n := range s {
		if item := s[n].Load(); item != nil && limit >= 0 {
			item.forEachMember(func(m tenantindex.Member) {
				if strings.HasPrefix(m.Agent, prefix) {
					limit--
				}
			})
		}
	}
	return limit < 0
}

// Snapshot is the current state of the tenant index for some of a tenant's ledgers.
type Snapshot struct {
	// Subset has the ledgers whose summaries are current.
	tenantindex.Subset
	// Stale has the others.
	Stale []Stale

	tenant string
	pages  [tenantindex.PageCount]*cachedPage // only the opened pages are set
}

// Names returns the sorted names of all ledgers in s.
func (s *Snapshot) Names() (names []string) {
	for _, m := range s.Members {
		names = append(names, m.Agent)
	}
	for _, stale := range s.Stale {
		names = append(names, stale.Agent)
	}
	slices.Sort(names)
	return names
}

// Stale is a ledger that has no current summary.
type Stale struct {
	Agent string
	// Earlier describes a prefix of the ledger, unless its Summary is nil.
	Earlier tenantindex.Member
}

// Scope selects the ledgers of one tenant for a Snapshot.
type Scope struct {
	// Prefix starts with the tenant and its colon.
	Prefix string
	// Names, if set, lists all the relevant ledgers with Prefix.
	Names []string
	// Filter, if set, selects ledgers. Nothing is read for those that it rejects.
	Filter func(agent string) bool
}

func (s *Scope) has(agent string) bool {
	return strings.HasPrefix(agent, s.Prefix) && (s.Filter == nil || s.Filter(agent))
}

// ScopeOf returns the Scope of the ledgers with prefix. It sets Names unless there are more than MaxProbedAgents.
func (ix *Indexer) ScopeOf(ctx context.Context, prefix string) (Scope, error) {
	if ix.tenantPages(ledger.TenantPrefix(prefix)).hasMoreThan(prefix, MaxProbedAgents) {
		return Scope{Prefix: prefix}, nil
	}
	names, err := ix.store.List(ctx, prefix, "", MaxProbedAgents+1)
	if len(names) > MaxProbedAgents {
		return Scope{Prefix: prefix}, err
	}
	return Scope{Prefix: prefix, Names: append([]string{}, names...)}, err
}

// OpenSnapshot calls use with a snapshot that reflects every write acknowledged before the call.
// If use encounters a corrupt or replaced page, it is called again with a snapshot that excludes that page.
func (ix *Indexer) OpenSnapshot(ctx context.Context, scope Scope, use func(*Snapshot) error) error {
	const attempts = 8
	for attempt := 1; ; attempt++ {
		s, err := ix.buildSnapshot(ctx, scope, attempt < attempts)
		if err == nil && len(s.Stale) > sweepThreshold {
			ix.runner.Enqueue(sweepJobName, ledger.Ref{Agent: s.tenant})
		}
		if err == nil {
			err = use(s)
		}
		if !errors.Is(err, indexfile.ErrCorrupt) || attempt == attempts {
			return err
		}
	}
}

func (ix *Indexer) buildSnapshot(ctx context.Context, scope Scope, withPages bool) (_ *Snapshot, err error) {
	s := &Snapshot{Subset: tenantindex.Subset{Files: ix.store}, tenant: ledger.TenantPrefix(scope.Prefix)}
	var lagging []ledger.Ref
	if scope.Names == nil {
		// A lag marker is removed only after its page is stored, so read the markers first.
		lagging, err = ix.store.ListLagging(ctx, ledger.TenantIndex, scope.Prefix)
		if err != nil {
			return nil, err
		}
	}
	if err := ix.openPages(ctx, s, pagesOf(scope), withPages); err != nil {
		return nil, err
	}
	toProbe := slices.Clone(scope.Names)
	if scope.Names == nil {
		toProbe, err = ix.namesWithoutPage(ctx, s, scope.Prefix)
		if err != nil {
			return nil, err
		}
		toProbe = append(toProbe, s.classifyByOffsets(scope, lagging)...)
	}
	toProbe = slices.DeleteFunc(toProbe, func(agent string) bool { return !scope.has(agent) })
	return s, ix.probe(ctx, s, toProbe)
}

func pagesOf(scope Scope) (pages []int) {
	var needed [tenantindex.PageCount]bool
	for _, name := range scope.Names {
		needed[tenantindex.PageOf(name)] = needed[tenantindex.PageOf(name)] || scope.has(name)
	}
	for n := range needed {
		if needed[n] || scope.Names == nil {
			pages = append(pages, n)
		}
	}
	return pages
}

// openPages loads the store's current version of pages into s. It fetches summaries only for pages that are not cached.
func (ix *Indexer) openPages(ctx context.Context, s *Snapshot, pages []int, withPages bool) error {
	parts := make([]ledger.BlobPart, len(pages))
	for i, n := range pages {
		parts[i].File = tenantindex.FileOf(s.tenant, n)
	}
	heads, err := ix.store.GetBlobParts(ctx, parts)
	if err != nil || !withPages {
		heads = make([][]byte, len(parts))
	}
	if ctx.Err() != nil { // after any other failure, fall back to the ledgers
		return ctx.Err()
	}
	cached := ix.tenantPages(s.tenant)
	var opening []int
	var requests []indexfile.SectionRequest
	for i, n := range pages {
		s.pages[n] = cached[n].Load().revalidate(parts[i].File, heads[i])
		if item := s.pages[n]; item.page == nil && item.file != nil && !item.file.IsCorrupt() {
			opening = append(opening, n)
			requests = append(requests, tenantindex.SectionsToOpen(item.file)...)
		}
	}
	if err := indexfile.Load(ctx, ix.store, requests); err != nil && !errors.Is(err, indexfile.ErrCorrupt) {
		return err
	}
	for _, n := range opening {
		file := s.pages[n].file
		if page, err := tenantindex.Open(file); err == nil {
			s.pages[n] = &cachedPage{file: file, page: page}
		}
	}
	for _, n := range pages {
		cached[n].Store(s.pages[n])
	}
	return nil
}

// revalidate returns the part of s, which may be nil, that is still valid now that the file name has head.
func (s *cachedPage) revalidate(name string, head []byte) *cachedPage {
	if s != nil && s.file != nil && s.file.HasHead(head) {
		if s.file.IsCorrupt() {
			return &cachedPage{file: s.file, overlay: s.overlay}
		}
		return s
	}
	file := indexfile.Open(name, head)
	if s != nil && s.file == nil && file == nil {
		return s
	}
	return &cachedPage{file: file}
}

// classifyByOffsets classifies the ledgers of the loaded pages as current or stale, using lagging. It returns those whose summary exists
// only in this process, which must be probed: a store restored from a backup keeps its pages and markers consistent, but not this cache.
func (s *Snapshot) classifyByOffsets(scope Scope, lagging []ledger.Ref) (toProbe []string) {
	isLagging := map[string]bool{}
	for _, ref := range lagging {
		item := s.pages[tenantindex.PageOf(ref.Agent)]
		m := item.find(ref.Agent)
		if item.page != nil && scope.has(ref.Agent) && (m.Summary == nil || m.Seq < ref.Seq) {
			isLagging[ref.Agent] = true
			s.Stale = append(s.Stale, Stale{ref.Agent, m})
		}
	}
	for _, item := range s.pages {
		if item.page == nil {
			continue
		}
		item.forEachMember(func(m tenantindex.Member) {
			switch {
			case isLagging[m.Agent] || !scope.has(m.Agent):
			case m.Blank:
				s.Stale = append(s.Stale, Stale{Agent: m.Agent})
			case item.overlay.Find(m.Agent).Summary != nil:
				toProbe = append(toProbe, m.Agent)
			default:
				s.Members = append(s.Members, m)
			}
		})
	}
	return toProbe
}

// namesWithoutPage returns the ledgers whose page is missing.
func (ix *Indexer) namesWithoutPage(ctx context.Context, s *Snapshot, prefix string) ([]string, error) {
	if !slices.ContainsFunc(s.pages[:], func(item *cachedPage) bool { return item.page == nil }) {
		return nil, nil
	}
	names, err := ledger.AllNames(ctx, ix.store, prefix)
	return slices.DeleteFunc(names, func(name string) bool { return s.pages[tenantindex.PageOf(name)].page != nil }), err
}

// probe classifies names as current or stale by comparing each ledger's head with its summary.
func (ix *Indexer) probe(ctx context.Context, s *Snapshot, names []string) error {
	var summarised []tenantindex.Member
	var ends []ledger.End
	for _, name := range names {
		m := s.pages[tenantindex.PageOf(name)].find(name)
		if m.Summary == nil || m.Blank {
			s.Stale = append(s.Stale, Stale{Agent: name})
			continue
		}
		summarised = append(summarised, m)
		ends = append(ends, ledger.End{Agent: name, Position: m.Position()})
	}
	probes, err := ledger.Probe(ctx, ix.store, ends)
	for i, p := range probes {
		switch m := summarised[i]; {
		case p.Last == nil:
			s.Stale = append(s.Stale, Stale{Agent: m.Agent})
		case p.Grown:
			s.Stale = append(s.Stale, Stale{m.Agent, m})
		default:
			s.Members = append(s.Members, m)
		}
	}
	return err
}
