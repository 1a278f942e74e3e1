package write

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/planner"
)

const maxLinks = 20

// resolveBasedOn resolves the ids in d.BasedOn to versions and sets d.Links, unless that is already set. It searches the agents of
// the workspace that c may read. self is the id of the dependent memory, or "" if it is new.
func resolveBasedOn(ctx context.Context, s *service.Service, c auth.Caller, agent, self string, d *memory.Draft) error {
	if len(d.BasedOn) == 0 || d.Links != nil || len(d.BasedOn) == 1 && memory.IsNone(d.BasedOn[0]) {
		return nil
	}
	if len(d.BasedOn) > maxLinks {
		return apierror.Invalid("based_on has %d ids; the limit is %d. Keep only the most important dependencies.", len(d.BasedOn), maxLinks)
	}
	var ids []string
	for _, id := range d.BasedOn {
		if id = memory.FoldCase(id); !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	found, err := findDependencies(ctx, s, c, agent, ids, self == "")
	if err != nil {
		return err
	}
	d.Links = make([]ledger.Link, len(ids))
	for i, id := range ids {
		if d.Links[i] = found[id]; d.Links[i].Version == 0 {
			return apierror.New(apierror.MemoryNotFound, "based_on contains %.60q, which is not a readable memory in this workspace. Take each id from a recall of the workspace.", id)
		}
	}
	return checkNoCycle(ctx, s, c, memory.FoldCase(self), d.Links)
}

// findDependencies looks up ids in agent, and then in the other agents of its workspace. If isNew, a retracted memory resolves
// to the version before the retraction, since the writer may not know of it; the new memory is then stale at once.
func findDependencies(
	ctx context.Context, s *service.Service, c auth.Caller, agent string, ids []string, isNew bool,
) (map[string]ledger.Link, error) {
	found := map[string]ledger.Link{}
	lookUp := func(a *repository.Agent) error {
		for _, id := range ids {
			if _, has := a.Last(id); !has || a.QuarantineOf(id) != nil {
				continue
			}
			link, version := a.LinkTo(id, s.Repository.PresentTimeIn(&a.Ledger))
			for isNew && version.Retraction && version.Previous >= 0 {
				version = a.Version(int(version.Previous))
				link.Version = int(version.Number)
			}
			if version.Content != "" {
				found[id] = link
			}
		}
		return nil
	}
	err := s.Repository.ReadOne(ctx, agent, lookUp)
	workspace, hasWorkspace := memory.Scope(agent).Workspace()
	if err != nil || len(found) == len(ids) || !hasWorkspace {
		return found, err
	}
	workspaceAgents, err := s.ListLedgers(ctx, c, auth.Read, workspace)
	if err == nil {
		_, err = s.Repository.ForEach(ctx, workspaceAgents, lookUp)
	}
	return found, err
}

func checkNoCycle(ctx context.Context, s *service.Service, c auth.Caller, self string, links []ledger.Link) error {
	if self == "" {
		return nil
	}
	var cycle error
	err := s.FollowLinks(ctx, c, nil, repository.MinSeqs{}, func(views service.ViewLookup) {
		cycle = nil
		visited := map[string]bool{}
		for _, first := range links {
			if dependsOn(self, first, views, visited, s.Repository.Now()) {
				cycle = apierror.Invalid("based_on contains %s, which is this memory or depends on it. A memory cannot depend on itself.", first.MemoryID)
			}
		}
	})
	return cmp.Or(err, cycle)
}

// dependsOn reports whether id is reachable from link, through the links of current, upcoming and last versions.
func dependsOn(id string, link ledger.Link, views service.ViewLookup, visited map[string]bool, clock memory.Instant) bool {
	v := views(link.Agent)
	if link.MemoryID == id || visited[link.MemoryID] || v == nil {
		return link.MemoryID == id
	}
	visited[link.MemoryID] = true
	reachesID := func(next ledger.Link) bool { return dependsOn(id, next, views, visited, clock) }
	return slices.ContainsFunc(v.History(link.MemoryID), func(i int) bool {
		return (v.IsLast(i) || v.IsCurrentOrUpcoming(i, v.Present(clock))) && slices.ContainsFunc(v.Version(i).BasedOn, reachesID)
	})
}

// withHiddenLinks returns given plus the links of stored that c may not read. A caller cannot remove a link that it cannot see.
func withHiddenLinks(c auth.Caller, given, stored []ledger.Link) []ledger.Link {
	for _, link := range stored {
		if !c.HasPermission(auth.Read, memory.Scope(link.Agent)) && !slices.Contains(given, link) {
			given = append(slices.Clip(given), link)
		}
	}
	return given
}

// readMemoryID is service.ResolveMemoryID for a caller that has not locked agent.
func readMemoryID(ctx context.Context, s *service.Service, agent, memoryID, externalID string) (id string, err error) {
	err = s.Repository.ReadOne(ctx, agent, func(a *repository.Agent) (err error) {
		id, err = service.ResolveMemoryID(a.View, memoryID, externalID)
		return err
	})
	return id, err
}

// changesSubstance reports whether appending entries to v may make a dependent memory stale.
func changesSubstance(v *view.View, entries []*ledger.Entry) bool {
	if len(entries) == 0 || entries[0].Action == ledger.Propose {
		return false
	}
	last, known := v.Last(entries[0].MemoryID)
	next, _ := memory.FieldsOf(entries[0]) // the entry was just encoded from valid fields
	return len(entries) > 1 || !known || entries[0].Action != ledger.Update || entries[0].ReplacesFrom != nil ||
		!next.HasSameSubstance(&v.Version(last).Fields)
}

// Affected identifies a memory that an update has made stale.
type Affected struct {
	ID      string `json:"id"`
	AgentID string `json:"agent_id"`
}

const maxAffected = 100

// findAffected sets w.Affects to the transitive dependents of the updated memory. It runs after the commit, so a failure
// only adds a warning.
func (w *UpdateResult) findAffected(ctx context.Context, s *service.Service, c auth.Caller, agent string) {
	ctx, cancel := service.WithDeadlineMargin(ctx, time.Second)
	defer cancel()
	scope := memory.Scope(agent).WorkspaceOrSelf()
	stale, err := planner.FindStale(ctx, s, c, memory.Selector{Scope: scope}, memory.Forever, nil)
	if err != nil {
		w.Warnings = append(w.Warnings, "it is stored, but what depends on it could not be looked up. Recall with needs_review to see that.")
		return
	}
	dependents := map[string][]Affected{}
	for ref, version := range stale {
		for _, dependency := range version.Dependencies {
			dependents[dependency.ID] = append(dependents[dependency.ID], Affected{ID: version.ID, AgentID: ref.Agent})
		}
	}
	listed := map[string]bool{w.ID: true}
	for next := dependents[w.ID]; len(next) > 0; next = next[1:] {
		if !listed[next[0].ID] {
			listed[next[0].ID] = true
			w.Affects = append(w.Affects, next[0])
			next = append(next, dependents[next[0].ID]...)
		}
	}
	slices.SortFunc(w.Affects, func(a, b Affected) int { return strings.Compare(a.ID, b.ID) })
	if len(w.Affects) > maxAffected {
		w.Affects = w.Affects[:maxAffected]
		w.Warnings = append(w.Warnings, "more memories depend on it than affects lists. Recall with needs_review to see them all.")
	}
}
