package importer

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
)

// maxLinks is the limit of based_on in remember.
const maxLinks = 20

// dependency is one id of a row's based_on.
type dependency struct {
	id string
	// row is the row of the same file and agent that has the id, if there is one.
	row *checkedRow
	// link is to the stored memory of the workspace that has the id, if there is one.
	link ledger.Link
}

// memoryID returns the id without the prefix that parse.Options.Source adds, in the form of a memory's own id.
func (d *dependency) memoryID() string { return memory.FoldCase(d.id[strings.LastIndex(d.id, "#")+1:]) }

func parseDependencies(ids []string) (dependencies []dependency, _ error) {
	if len(ids) > maxLinks {
		return nil, apierror.Invalid("based_on has %d ids; the limit is %d. Keep the most important ones.", len(ids), maxLinks)
	}
	for _, id := range ids {
		if d := (dependency{id: strings.TrimSpace(id)}); !memory.IsNone(d.memoryID()) {
			dependencies = append(dependencies, d)
		}
	}
	return dependencies, nil
}

func errCycle(row *checkedRow) error {
	return apierror.Invalid("%s: based_on forms a cycle. Nothing was stored. Remove one id of the cycle.", row.location)
}

// sortByDependency moves each group after the groups that it depends on. byID has the index of each group that has an id.
func sortByDependency(groups []group, byID map[string]int) ([]group, error) {
	sorted := make([]group, 0, len(groups))
	started, finished := make([]bool, len(groups)), make([]bool, len(groups))
	var visit func(i int) error
	visit = func(i int) error {
		if finished[i] {
			return nil
		}
		if started[i] {
			return errCycle(groups[i].newest())
		}
		started[i] = true
		for _, row := range groups[i] {
			for j := range row.dependencies {
				target, inFile := byID[row.dependencies[j].id]
				if !inFile {
					continue
				}
				row.dependencies[j].row = groups[target].newest()
				groups[target].newest().isDependency = true
				if err := visit(target); err != nil {
					return err
				}
			}
		}
		finished[i], sorted = true, append(sorted, groups[i])
		return nil
	}
	for i := range groups {
		if err := visit(i); err != nil {
			return nil, err
		}
	}
	return sorted, nil
}

// findStoredDependencies looks up the ids of based_on among the memories of agent's workspace.
func (r *importRun) findStoredDependencies(ctx context.Context, agent string) error {
	var pending []*dependency
	for _, g := range r.byAgent[agent] {
		for _, row := range g {
			for i := range row.dependencies {
				pending = append(pending, &row.dependencies[i])
			}
		}
	}
	workspace, inWorkspace := memory.Scope(agent).Workspace()
	if pending == nil || !inWorkspace {
		return nil
	}
	names, err := r.ListSelectedLedgers(ctx, r.caller, auth.Read, memory.Selector{Scope: workspace})
	if err != nil {
		return err
	}
	corruptionErrors, err := r.Repository.ForEach(ctx, names, func(a *repository.Agent) error {
		for _, d := range pending {
			if _, exists := a.Last(d.memoryID()); exists {
				d.link = cmp.Or(linkToStored(a.View, d.memoryID(), r.Repository.Now()), d.link)
			}
		}
		return nil
	})
	return cmp.Or(err, corruptionErrors.Err())
}

// resolveLinks sets row.BasedOn. An existing link keeps its version, so an import never clears needs_review.
func (m *matcher) resolveLinks(c *change, row *checkedRow) error {
	if row.isDependency {
		m.byRow[c.newest()] = c
	}
	var existing []ledger.Link
	if c.stored != nil {
		existing = c.stored.last().BasedOn
	}
	for _, d := range row.dependencies {
		link := m.findLink(&d)
		if i := slices.IndexFunc(existing, func(l ledger.Link) bool { return l.MemoryID == cmp.Or(link.MemoryID, d.memoryID()) }); i >= 0 {
			link = existing[i]
		}
		switch {
		case link.Version == 0 && row.linksAreOptional:
			c.isUnlinked = true
		case link.Version == 0:
			return apierror.Invalid("%s: based_on names %.60q, which is neither a row for this agent nor a memory of its workspace. "+
				"Nothing was stored. Correct the id, or add option 'ignore' based_on.", row.location, d.id)
		case c.stored != nil && m.dependsOn(link.MemoryID, c.stored, map[string]bool{}):
			return errCycle(row)
		case !slices.Contains(row.BasedOn, link):
			row.BasedOn = append(row.BasedOn, link)
		}
	}
	return nil
}

// findLink returns the link for d. Its Version is 0 if d names no memory with content.
func (m *matcher) findLink(d *dependency) ledger.Link {
	target := m.findByID(d.id)
	if c := m.byRow[d.row]; c != nil {
		target = c.stored
		for _, s := range slices.Backward(c.pending) {
			if !s.Retraction && s.Content == d.row.Content {
				return ledger.Link{Agent: m.view.Agent, MemoryID: c.assignMemoryID(m.now), Version: s.Number, Ended: s.ValidTo < m.now}
			}
		}
	}
	if target == nil {
		return d.link
	}
	link := linkToStored(m.view, target.last().ID, m.now)
	link.MemoryID = target.last().ID
	return link
}

// assignMemoryID returns the id of c's memory, and generates it if the memory is new.
func (c *change) assignMemoryID(now memory.Instant) string {
	if c.stored != nil {
		return c.stored.last().ID
	}
	if c.newID == "" {
		c.newID = memory.NewID(now)
	}
	return c.newID
}

// dependsOn reports whether the memory with id is target, or depends on it through this agent's memories.
func (m *matcher) dependsOn(id string, target *storedMemory, visited map[string]bool) bool {
	s := m.byID[id]
	if s == target || s == nil || visited[id] {
		return s == target
	}
	visited[id] = true
	links := s.last().BasedOn
	if s.matchedBy != nil && len(s.matchedBy.newest().BasedOn) > 0 {
		links = s.matchedBy.newest().BasedOn
	}
	return slices.ContainsFunc(links, func(link ledger.Link) bool { return m.dependsOn(link.MemoryID, target, visited) })
}

// linkToStored links to the current version of id, or to the one before its retraction, so that the row needs review immediately. It
// returns the zero Link for an erased or quarantined memory.
func linkToStored(v *view.View, id string, now memory.Instant) ledger.Link {
	link, version := v.LinkTo(id, v.Present(now))
	for version.Retraction && version.Previous >= 0 {
		version = v.Version(int(version.Previous))
		link.Version = int(version.Number)
	}
	if version.Content == "" || v.QuarantineOf(id) != nil {
		return ledger.Link{}
	}
	return link
}
