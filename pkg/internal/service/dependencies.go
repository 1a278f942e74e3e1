package service

import (
	"context"
	"maps"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
)

// ViewLookup returns the view of agent, or nil if the caller may not read it.
type ViewLookup func(agent string) *view.View

// FollowLinks calls use with the agents in start locked. If use looks up other agents, it locks those too and calls use
// again; only the last call is valid. An unreadable ledger is treated as empty, which makes its dependents stale.
func (s *Service) FollowLinks(ctx context.Context, c auth.Caller, start []string, minSeqs repository.MinSeqs, use func(ViewLookup)) error {
	views := map[string]*view.View{}
	for _, name := range start {
		views[name] = nil
	}
	for {
		names := slices.Sorted(maps.Keys(views))
		_, err := s.Repository.ReadAtLeast(ctx, names, minSeqs, func(readable []*repository.Agent) error {
			clear(views)
			for _, a := range readable {
				views[a.Agent] = a.View
			}
			use(func(agent string) *view.View {
				if views[agent] == nil && c.HasPermission(auth.Read, memory.Scope(agent)) {
					views[agent] = view.New(agent)
				}
				return views[agent]
			})
			return nil
		})
		for _, name := range names {
			views[name] = nil
		}
		if err != nil || len(views) == len(names) {
			return err
		}
	}
}

// StaleVersions maps a version's ledger reference to its stale dependencies.
type StaleVersions map[ledger.Ref]StaleVersion

// StaleVersion is a current or upcoming version that depends on a memory that has changed.
type StaleVersion struct {
	ID           string
	Dependencies []view.StaleDependency
}

// Lookup returns the stale dependencies of version i of v, or nil.
func (d StaleVersions) Lookup(v *view.View, i int) []view.StaleDependency {
	return d[ledger.Ref{Agent: v.Agent, Seq: v.Version(i).Seq}].Dependencies
}

// FindStale returns the versions with stale dependencies in the agents names, as recorded by known. If valid is not nil,
// it considers the versions that are valid at that time.
func (s *Service) FindStale(
	ctx context.Context, c auth.Caller, names []string, minSeqs repository.MinSeqs, known memory.Instant, valid *memory.Instant,
) (stale StaleVersions, err error) {
	err = s.FollowLinks(ctx, c, names, minSeqs, func(links ViewLookup) {
		stale = StaleVersions{}
		graph := view.DependencyGraph{View: links, Known: known, Clock: s.Repository.Now(), Valid: valid}
		for _, name := range names {
			if v := links(name); v != nil {
				stale.add(ctx, v, &graph)
			}
		}
	})
	return stale, err
}

func (d StaleVersions) add(ctx context.Context, v *view.View, graph *view.DependencyGraph) {
	at := graph.ReadTimeIn(v)
	for _, i := range v.DependentIndexes() {
		if fairshare.Yield(ctx) != nil {
			return
		}
		isValid := v.IsCurrentOrUpcoming(i, at)
		if graph.Valid != nil {
			isValid = v.IsValidAt(i, at, *graph.Valid)
		}
		if !isValid {
			continue
		}
		version := v.Version(i)
		if dependencies := graph.StaleDependencies(version.BasedOn); dependencies != nil {
			d[ledger.Ref{Agent: v.Agent, Seq: version.Seq}] = StaleVersion{version.ID, dependencies}
		}
	}
}

// ResolveLinks sets based_on, needs_review and conflicts_with on each hit in result. FinalizeResponse calls it for every
// result, so no interface can omit a stale dependency or expose a link that c may not read.
func (s *Service) ResolveLinks(ctx context.Context, c auth.Caller, result any) error {
	var hits []*Hit
	var start []string
	minSeqs := repository.MinSeqs{}
	for hit := range findHits(result) {
		for _, link := range hit.links {
			if c.HasPermission(auth.Read, memory.Scope(link.Agent)) {
				start = append(start, link.Agent)
				hit.Metadata.BasedOn = append(hit.Metadata.BasedOn, link.MemoryID)
			}
		}
		if hit.hasConflicts {
			start = append(start, hit.AgentID)
		}
		if hit.links != nil || hit.hasConflicts {
			hits = append(hits, hit)
			minSeqs[hit.AgentID] = hit.readAt.Seq
		}
	}
	if hits == nil {
		return nil
	}
	err := s.FollowLinks(ctx, c, start, minSeqs, func(links ViewLookup) {
		var graph *view.DependencyGraph
		for _, hit := range hits {
			if graph == nil || graph.Known != hit.known || graph.Valid != hit.valid {
				graph = &view.DependencyGraph{View: links, Known: hit.known, Clock: s.Repository.Now(), Valid: hit.valid}
			}
			if hit.isInEffect() {
				hit.NeedsReview = graph.StaleDependencies(hit.links)
			}
			if own := links(hit.AgentID); hit.hasConflicts && own != nil {
				if history := own.History(hit.ID); hit.Version <= len(history) {
					hit.ConflictsWith = memoryIDs(graph.OpenConflicts(own, history[hit.Version-1]))
				}
			}
		}
	})
	for _, hit := range hits {
		hit.links, hit.hasConflicts = nil, false
	}
	return err
}

// maxConflictsShown bounds the size of a hit. The review queue lists every conflict.
const maxConflictsShown = 20

// memoryIDs returns the ids of the last maxConflictsShown of links.
func memoryIDs(links []ledger.Link) (ids []string) {
	for _, link := range links[max(0, len(links)-maxConflictsShown):] {
		ids = append(ids, link.MemoryID)
	}
	return ids
}

// OpenConflicts maps each current version in the agents names that has an open conflict to the ids of the conflicting memories.
func (s *Service) OpenConflicts(ctx context.Context, c auth.Caller, names []string, minSeqs repository.MinSeqs) (open map[ledger.Ref][]string, err error) {
	err = s.FollowLinks(ctx, c, names, minSeqs, func(links ViewLookup) {
		open = map[ledger.Ref][]string{}
		graph := view.DependencyGraph{View: links, Known: memory.Forever, Clock: s.Repository.Now()}
		for _, name := range names {
			v := links(name)
			if v == nil {
				continue
			}
			for _, id := range v.ConflictedMemories() {
				if i, isCurrent := v.CurrentIndex(id, graph.ReadTimeIn(v)); isCurrent {
					if ids := memoryIDs(graph.OpenConflicts(v, i)); ids != nil {
						open[ledger.Ref{Agent: name, Seq: v.Version(i).Seq}] = ids
					}
				}
			}
		}
	})
	return open, err
}

// isInEffect is false for a version that the result includes only as history.
func (h *Hit) isInEffect() bool {
	return h.valid != nil || slices.Contains([]string{view.Current.String(), view.Upcoming.String(), Proposed}, h.Status)
}

// SetValidAt sets the valid time of the query that produced the hits. valid may be nil.
func (hs Hits) SetValidAt(valid *memory.Instant) {
	for i := range hs {
		hs[i].valid = valid
	}
}
