package planner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// Source is the set of agents that one read searches.
type Source struct {
	*service.Service
	Target memory.Selector
	Names  []string
	// AllowSnapshots is true if the read needs only the versions of its hits, so index snapshots suffice.
	AllowSnapshots bool
	// CorruptionErrors lists the corrupt ledgers that the last read found.
	CorruptionErrors repository.CorruptionErrors
	// Empty is set once a read has found no existing agent.
	Empty bool
	// Seen,, if set, avoids a store request for ledgers that this call has already read.
	MinSeqs repository.MinSeqs
	// isOwn lets a connection read its default workspace while that is still empty.
	isOwn bool

	selection
}

// selection is the result of narrowing a large scope with the tenant index.
type selection struct {
	// Subset has every agent in scope that the caller may read.
	Subset tenantindex.Subset
	// workspaces are the workspace ledgers, which Subset excludes.
	workspaces []tenantindex.Member
	narrowed   bool
	// rankedNames is Names in descending order of relevance.
	rankedNames []string
	// unreadable and unsearched describe the skipped agents that may have hits.
	unreadable repository.CorruptionErrors
	unsearched []string
}

// Chooser selects the agents to read from src.Subset, and reports skipped ones with src.AddIncomplete.
type Chooser func(ctx context.Context, src *Source) ([]tenantindex.Member, error)

// NewSource returns the agents in target that c may read or, in a large scope, those that choose selects. The size threshold
// counts only agents that c may read.
func NewSource(ctx context.Context, s *service.Service, c auth.Caller, target memory.Selector, choose Chooser) (*Source, error) {
	src := &Source{Service: s, Target: target, MinSeqs: repository.MinSeqs{}, isOwn: c.IsOwn(target.Scope)}
	prefix, isWildcard := target.Scope.Prefix()
	if !isWildcard {
		src.Names = []string{prefix}
		return src, nil
	}
	fullReadLimit := indexer.MaxProbedAgents
	if target.IsCrossWorkspace() {
		fullReadLimit = indexer.MaxUnindexedAgents
	}
	scope, err := s.Repository.ScopeOf(ctx, prefix)
	if err != nil {
		return nil, err
	}
	isSelected := service.SelectorFilter(c, auth.Read, target)
	scope.Filter = func(name string) bool {
		return isSelected(name) || memory.Scope(name).IsWorkspace() && c.HasPermission(auth.Read, memory.Scope(name))
	}
	src.Names = slices.DeleteFunc(slices.Clone(scope.Names), func(name string) bool { return !scope.Filter(name) })
	if scope.Names != nil && len(src.Names) <= fullReadLimit {
		return src, nil
	}
	return src, s.Repository.OpenSnapshot(ctx, scope, func(snapshot *indexer.Snapshot) error {
		src.selection = selection{}
		if len(snapshot.Members)+len(snapshot.Stale) <= fullReadLimit {
			src.Names = snapshot.Names()
			return nil
		}
		return src.narrow(ctx, snapshot, choose)
	})
}

func (src *Source) narrow(ctx context.Context, snapshot *indexer.Snapshot, choose Chooser) (err error) {
	loadCtx, cancel := service.WithDeadlineMargin(ctx, service.ResponseTimeMargin(ctx))
	defer cancel()
	src.unreadable, err = src.Repository.LoadStale(loadCtx, snapshot)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if len(snapshot.Stale) > 0 {
		src.AddIncomplete("%d agents are not in the tenant index yet, and there was no time to read them. Try again, or ask an operator to run memanto-mcp reindex.",
			len(snapshot.Stale))
	}
	src.Subset, src.narrowed = snapshot.Subset, true
	src.workspaces = slices.DeleteFunc(slices.Clone(snapshot.Members), func(m tenantindex.Member) bool { return !memory.Scope(m.Agent).IsWorkspace() })
	src.Subset.Members = slices.DeleteFunc(snapshot.Members, func(m tenantindex.Member) bool { return !m.Exists })
	chosen, err := choose(ctx, src)
	src.setAgents(chosen)
	return err
}

func (src *Source) setAgents(chosen []tenantindex.Member) {
	src.rankedNames = make([]string, len(chosen))
	for i, m := range chosen {
		src.rankedNames[i] = m.Agent
	}
	src.Names = slices.Compact(slices.Sorted(slices.Values(src.rankedNames)))
}

// AddIncomplete adds a formatted sentence to Incomplete.
func (src *Source) AddIncomplete(format string, arguments ...any) {
	src.unsearched = append(src.unsearched, fmt.Sprintf(format, arguments...))
}

// Incomplete describes the agents that were not searched, including those in more. It returns "" if there are none.
func (src *Source) Incomplete(more ...*repository.CorruptionError) string {
	summary := slices.Concat(src.unreadable, src.CorruptionErrors, more).Summary()
	return strings.TrimSpace(summary + " " + strings.Join(src.unsearched, " "))
}

// Reader returns a search.Reader over the existing agents of src. Each call of it updates q.Now.
func (src *Source) Reader(ctx context.Context, q *search.Query) search.Reader {
	if src.MinSeqs == nil {
		src.MinSeqs = repository.MinSeqs{}
	}
	q.Yield = func() error { return fairshare.Yield(ctx) }
	return func(use func([]*search.Index) error) (err error) {
		found := false
		useExisting := func(readable []*repository.Agent) error {
			var indexes []*search.Index
			for _, a := range readable {
				if a.Exists {
					indexes = append(indexes, a.Index)
				}
			}
			found = indexes != nil
			if !found {
				return nil
			}
			q.Now = src.Repository.Now()
			return use(indexes)
		}
		if src.AllowSnapshots {
			src.CorruptionErrors, err = src.Repository.ReadForQuery(ctx, src.Names, src.MinSeqs, q, useExisting)
		} else {
			src.CorruptionErrors, err = src.Repository.ReadAtLeast(ctx, src.Names, src.MinSeqs, useExisting)
		}
		if err != nil || found {
			return err
		}
		src.Empty = true
		if src.unsearched != nil {
			return apierror.New(apierror.Unavailable, "%s", src.Incomplete())
		}
		if err := cmp.Or(src.CorruptionErrors.Err(), src.unreadable.Err()); err != nil {
			return err
		}
		if src.isOwn {
			q.Now = src.Repository.Now()
			return use(nil)
		}
		return service.ErrNoAgent(src.Target.String())
	}
}
