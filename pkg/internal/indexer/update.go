package indexer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// DefaultMinIndexedEntries is the default ledger length from which an agent's index is persisted.
// A shorter ledger replays in under 50 ms.
const DefaultMinIndexedEntries = 5000

// maxStalePerPage is how many of a page's summaries may be stale between sweeps.
// Rewriting a page costs as much as a hundred writes, and a stale summary costs a cold read one request.
const maxStalePerPage = 2

// RepairMode selects what Sweep rewrites.
type RepairMode int

// The values of RepairMode.
const (
	// Repair rewrites what is missing, corrupt or stale.
	Repair RepairMode = iota
	// Rebuild rewrites everything.
	Rebuild
)

// Sweep checks and rewrites the indexes of the ledgers with prefix, which is a tenant prefix or "". It compares them with the ledgers
// instead of the lag markers, continues after a failure, and returns the first. Any number of processes may sweep concurrently.
func (ix *Indexer) Sweep(ctx context.Context, prefix string, mode RepairMode) error {
	names, err := ledger.AllNames(ctx, ix.store, prefix)
	if err != nil {
		return err
	}
	firstErr := ix.sweepIndexes(ctx, names, mode)
	for tenant, own := range ByTenant(names) {
		if tenant != "" && len(own) > MaxUnindexedAgents {
			firstErr = cmp.Or(firstErr, ix.sweepTenantIndex(ctx, Scope{Prefix: tenant, Names: own}, mode))
		}
	}
	return firstErr
}

func (ix *Indexer) sweepIndexes(ctx context.Context, names []string, mode RepairMode) (firstErr error) {
	refs := make([]ledger.Ref, len(names))
	for i, name := range names {
		refs[i] = ledger.Ref{Agent: name, Seq: ix.minIndexedEntries}
	}
	entries, err := ix.store.GetEntries(ctx, refs)
	if err != nil && !ledger.IsUnreadable(err) {
		return err
	}
	for i, name := range names {
		if err != nil || entries[i] != nil { // a decoding error does not identify its ledger
			firstErr = cmp.Or(firstErr, ix.persistIndex(ctx, name, mode == Rebuild, true))
		}
	}
	return firstErr
}

func (ix *Indexer) sweepTenantIndex(ctx context.Context, scope Scope, mode RepairMode) error {
	// A marker that its summary already covers was left by a process that exited between writing a page and committing offsets.
	lagging, err := ix.store.ListLagging(ctx, ledger.TenantIndex, scope.Prefix)
	if err != nil {
		return err
	}
	s, err := ix.uncached().buildVerifiedSnapshot(ctx, scope)
	if err != nil {
		return err
	}
	now := ix.now()
	stale := s.staleByPage()
	for _, m := range s.Members {
		if n := tenantindex.PageOf(m.Agent); m.CountUntil <= now {
			stale[n] = append(stale[n], m.Agent)
		}
	}
	lagging = slices.DeleteFunc(lagging, func(ref ledger.Ref) bool {
		m := s.pages[tenantindex.PageOf(ref.Agent)].find(ref.Agent)
		return m.Summary == nil || m.Seq < ref.Seq
	})
	firstErr := ix.store.CommitOffsets(ctx, ledger.TenantIndex, lagging)
	for n, item := range s.pages {
		if mode == Rebuild || item.page == nil || stale[n] != nil {
			firstErr = cmp.Or(firstErr, ix.rewritePage(ctx, s.tenant, n, stale[n], mode))
		}
	}
	return firstErr
}

// buildVerifiedSnapshot returns a snapshot after reading every page in full, so that a corrupt page counts as missing.
func (ix *Indexer) buildVerifiedSnapshot(ctx context.Context, scope Scope) (*Snapshot, error) {
	s := &Snapshot{tenant: scope.Prefix}
	if err := ix.openPages(ctx, s, pagesOf(Scope{}), true); err != nil {
		return nil, err
	}
	var requests []indexfile.SectionRequest
	for _, item := range s.pages {
		if item.page != nil {
			requests = append(requests, item.file.RequestAll()...)
		}
	}
	if err := indexfile.Load(ctx, ix.store, requests); err != nil && !errors.Is(err, indexfile.ErrCorrupt) {
		return nil, err
	}
	for n, item := range s.pages {
		if item.page != nil && item.file.IsCorrupt() {
			s.pages[n] = &cachedPage{}
		}
	}
	return s, ix.probe(ctx, s, scope.Names)
}

func (s *Snapshot) staleByPage() (stale [tenantindex.PageCount][]string) {
	for _, item := range s.Stale {
		n := tenantindex.PageOf(item.Agent)
		stale[n] = append(stale[n], item.Agent)
	}
	return stale
}

// UpdateIndexes updates the indexes after writes up to the entries in written.
// It rewrites only those that lag enough to justify the cost.
func (ix *Indexer) UpdateIndexes(ctx context.Context, written []ledger.Ref) (firstErr error) {
	tenants := map[string][]ledger.Ref{}
	for _, ref := range written {
		if ledger.IsAdmin(ref.Agent) {
			continue
		}
		tenants[ledger.TenantPrefix(ref.Agent)] = append(tenants[ledger.TenantPrefix(ref.Agent)], ref)
		if ref.Seq >= ix.minIndexedEntries {
			firstErr = cmp.Or(firstErr, ix.persistIndex(ctx, ref.Agent, false, false))
		}
	}
	for tenant, own := range tenants {
		if tenant != "" {
			firstErr = cmp.Or(firstErr, ix.updateTenantIndex(ctx, tenant, own))
		}
	}
	return firstErr
}

func (ix *Indexer) updateTenantIndex(ctx context.Context, tenant string, written []ledger.Ref) error {
	if !ix.tenantPages(tenant).hasMoreThan(tenant, MaxUnindexedAgents) {
		names, err := ix.store.List(ctx, tenant, "", MaxUnindexedAgents+1)
		if len(names) <= MaxUnindexedAgents {
			return err
		}
	}
	lagging, err := ix.store.ListLagging(ctx, ledger.TenantIndex, tenant)
	if err != nil {
		return err
	}
	s, err := ix.openPagesFor(ctx, tenant, written)
	if err != nil {
		return err
	}
	var stale [tenantindex.PageCount][]string
	for _, ref := range lagging {
		n := tenantindex.PageOf(ref.Agent)
		stale[n] = append(stale[n], ref.Agent)
	}
	var firstErr error
	for n, item := range s.pages {
		if item != nil && (item.page == nil || len(stale[n]) > maxStalePerPage) {
			firstErr = cmp.Or(firstErr, ix.rewritePage(ctx, tenant, n, stale[n], Repair))
		}
	}
	return firstErr
}

// openPagesFor opens the pages of the agents in written. If one is missing, others may be too, so it opens all.
func (ix *Indexer) openPagesFor(ctx context.Context, tenant string, written []ledger.Ref) (*Snapshot, error) {
	scope := Scope{Prefix: tenant}
	for _, ref := range written {
		scope.Names = append(scope.Names, ref.Agent)
	}
	s, pages := &Snapshot{tenant: tenant}, pagesOf(scope)
	err := ix.openPages(ctx, s, pages, true)
	if err == nil && slices.ContainsFunc(pages, func(n int) bool { return s.pages[n].page == nil }) {
		err = ix.openPages(ctx, s, pagesOf(Scope{}), true)
	}
	return s, err
}

// rewritePage updates the summaries of names in page n, or of all its agents if the page is missing.
// A conflict with another process is not an error: the lag markers stay for the next run.
func (ix *Indexer) rewritePage(ctx context.Context, tenant string, n int, names []string, mode RepairMode) error {
	file := tenantindex.FileOf(tenant, n)
	token, err := ix.store.AcquireFencingToken(ctx, file)
	if err != nil {
		return err
	}
	old, err := ix.loadFullPage(ctx, file)
	if err != nil {
		return err
	}
	if old == nil || mode == Rebuild {
		// List after acquiring the token, so that names includes every agent whose marker was removed.
		old = nil
		names, err = ledger.AllNames(ctx, ix.store, tenant)
		if err != nil {
			return err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return tenantindex.PageOf(name) != n })
	}
	digests, _, err := ix.computeDigests(ctx, slices.Compact(slices.Sorted(slices.Values(names))), false)
	if err != nil {
		return err
	}
	err = ix.putPage(ctx, file, token, old, digests)
	if err != nil {
		return ignoreConflict(err)
	}
	offsets := make([]ledger.Ref, len(digests))
	for i, digest := range digests {
		offsets[i] = ledger.Ref{Agent: digest.Agent, Seq: digest.Seq}
	}
	return ix.store.CommitOffsets(ctx, ledger.TenantIndex, offsets)
}

func ignoreConflict(err error) error {
	if errors.Is(err, ledger.ErrConflict) {
		return nil
	}
	return err
}

// putPage stores old merged with digests. It removes a page that cannot be decoded, so that the next rewrite rebuilds it.
func (ix *Indexer) putPage(ctx context.Context, file, token string, old *tenantindex.Page, digests []tenantindex.Digest) error {
	sections, err := tenantindex.Sections(old, digests)
	if err != nil {
		return cmp.Or(ix.store.PutBlob(ctx, file, token, nil), ledger.ErrConflict)
	}
	return ix.store.PutBlob(ctx, file, token, indexfile.Parts(file, sections))
}

// loadFullPage loads every section of the page name. It returns nil if the page is missing or corrupt.
func (ix *Indexer) loadFullPage(ctx context.Context, name string) (page *tenantindex.Page, err error) {
	file, err := ix.OpenFile(ctx, name)
	if file == nil {
		return nil, err
	}
	err = indexfile.Load(ctx, ix.store, file.RequestAll())
	if err == nil {
		page, err = tenantindex.Open(file)
	}
	if errors.Is(err, indexfile.ErrCorrupt) {
		return nil, nil
	}
	return page, err
}
