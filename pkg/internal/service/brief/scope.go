package brief

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/planner"
)

// newAgentChooser returns a Chooser that selects every agent or, if there are too many, those with shared instructions, the
// nearest deadlines, matches for the focus and the latest changes.
func newAgentChooser(b *builder, q *search.Query) planner.Chooser {
	return func(ctx context.Context, src *planner.Source) ([]tenantindex.Member, error) {
		all := src.Subset.Members
		if !src.Target.IsCrossWorkspace() || planner.FitsInMemory(all) {
			return all, nil
		}
		closed, err := src.ClosedWorkspaces(ctx)
		if err != nil {
			return nil, err
		}
		if open := slices.DeleteFunc(slices.Clone(all), func(m tenantindex.Member) bool { return closed.Has(m.Agent) }); len(open) > 0 {
			all = open
		}
		if planner.FitsInMemory(all) {
			return all, nil
		}
		slices.SortFunc(all, tenantindex.CompareNewest)
		filter := func(predicate func(tenantindex.Member) bool) []tenantindex.Member {
			return slices.DeleteFunc(slices.Clone(all), func(m tenantindex.Member) bool { return !predicate(m) })
		}
		var p planner.AgentSet
		shared := src.Target.Scope.Shared()
		p.Fill(planner.RareTermAgentLimit, filter(func(m tenantindex.Member) bool { return shared.Covers(memory.Scope(m.Agent)) }))
		due := filter(func(m tenantindex.Member) bool { return m.Due <= b.horizon })
		slices.SortStableFunc(due, func(a, b tenantindex.Member) int { return cmp.Compare(a.Due, b.Due) })
		p.Fill(len(p.Members)+2*planner.RareTermAgentLimit, due)
		if !q.IsListing() {
			q.Now = src.Repository.Now()
			matches, err := src.Subset.Matching(ctx, q)
			if err != nil {
				return nil, err
			}
			p.Fill(len(p.Members)+planner.RareTermAgentLimit, matches.Ranked)
		}
		p.Fill(len(p.Members)+planner.RareTermAgentLimit, all)
		src.AddIncomplete("This covers the %d of %d agents with the nearest deadlines and the latest changes, and its counts are only of those. "+
			"A recall with due_before lists every deadline.", len(p.Members), len(all))
		return p.Members, nil
	}
}

// addSharedRules adds the instructions of the tenant's shared workspace to b, and returns a notice if any may be missing.
func addSharedRules(ctx context.Context, s *service.Service, c auth.Caller, src *planner.Source, b *builder) (missing string, _ error) {
	shared := src.Target.Scope.Shared()
	switch {
	case src.Target.Scope.Segments() == 1:
		return "", nil
	case !c.HasPermission(auth.Read, shared):
		return fmt.Sprintf("Rules for every matter are missing: this caller may not read %s.", shared), nil
	case !c.HasPermissionOnAll(auth.Read, shared):
		missing = fmt.Sprintf("Rules for every matter may be missing: this caller may not read all of %s.", shared)
	}
	names, err := s.ListLedgers(ctx, c, auth.Read, shared)
	if err != nil {
		return "", err
	}
	corruptions, err := s.Repository.ForEach(ctx, slices.DeleteFunc(names, src.Target.Covers), func(a *repository.Agent) error {
		b.addOutOfScope(a.View, s.Repository.PresentTimeIn(&a.Ledger), true)
		return nil
	})
	return strings.TrimSpace(missing + " " + corruptions.Summary()), err
}

// loadScopeState loads stale versions and open conflicts. It then loads the closed workspaces or, for one workspace, its
// name and the pinned memories of its other agents.
func (b *builder) loadScopeState(ctx context.Context, c auth.Caller, src *planner.Source, result *BriefResult) (err error) {
	if b.staleVersions, err = src.FindStale(ctx, c, src.Names, src.MinSeqs, memory.Forever, nil); err != nil {
		return err
	}
	if b.conflicts, err = src.OpenConflicts(ctx, c, src.Names, src.MinSeqs); err != nil {
		return err
	}
	if b.isCrossWorkspace = src.Target.IsCrossWorkspace(); b.isCrossWorkspace {
		b.closed, err = src.ClosedWorkspaces(ctx)
		return err
	}
	scope, hasWorkspace := src.Target.Scope.Workspace()
	if !hasWorkspace {
		return nil
	}
	result.Workspace = &Workspace{Workspace: scope, Status: repository.Workspace{}.Status()}
	names := src.WorkspaceLedgers()
	if src.Target.Scope.IsAgent() {
		if names, err = src.ListLedgers(ctx, c, auth.Read, scope); err != nil {
			return err
		}
		names = slices.DeleteFunc(names, src.Target.Covers)
	}
	_, err = src.Repository.ForEach(ctx, names, func(a *repository.Agent) error {
		if a.Agent == string(scope) {
			result.Workspace.set(repository.WorkspaceOf(a.View))
		} else if scope != src.Target.Scope.Shared() { // addSharedRules has added these
			b.addOutOfScope(a.View, src.Repository.PresentTimeIn(&a.Ledger), false)
		}
		return nil
	})
	return err
}

func (w *Workspace) set(stored repository.Workspace) {
	w.Name, w.Status = stored.Name, stored.Status()
	if stored.IsClosed() {
		w.ClosedAt = stored.ClosedAt.String()
	}
}
