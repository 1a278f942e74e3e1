package conflicts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/pagination"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/planner"
)

// A page ends when it reaches any of these limits.
const (
	maxCheckedPerPage     = 5000
	maxModelInputsPerPage = 300 // texts passed to a model
	conflictsPerPage      = 100
)

// ConflictsRequest is the input of List.
type ConflictsRequest struct {
	AgentID string `json:"agent"`
	// Latest,, if set, limits the check to that many of the newest memories.
	Latest int    `json:"latest"`
	Cursor string `json:"cursor"`
}

// ConflictsResult is one page of the output of List.
type ConflictsResult struct {
	Conflicts []Conflict `json:"conflicts"`
	// Checked counts the memories that were compared with those before them.
	Checked    int    `json:"checked"`
	NextCursor string `json:"next_cursor,omitempty"`
	Incomplete string `json:"incomplete,omitempty"`
	service.ReceiptInfo
}

// listCursor is the sort key of a memory in the list: by group, and then newest first.
type listCursor struct {
	Group    string
	Recorded memory.Instant
	Agent    string
	Seq      uint64
	// hasConflicts is true if a write recorded a conflict. Such a memory is checked even if it is not among the latest.
	hasConflicts bool
}

func (a listCursor) compare(b listCursor) int {
	return cmp.Or(
		cmp.Compare(a.Group, b.Group), cmp.Compare(b.Recorded, a.Recorded),
		cmp.Compare(a.Agent, b.Agent), cmp.Compare(b.Seq, a.Seq))
}

// group is a set of agents whose memories are compared with one another.
type group struct {
	*planner.Source
	name string
	// latest is the number of the group's newest memories to check.
	latest int
}

// pageBuilder holds the state of one page of List.
type pageBuilder struct {
	ConflictsResult
	target      memory.Selector
	from        listCursor
	modelInputs int
}

// List returns one page of the open conflicts in req.AgentID. Both sides of a conflict are in one workspace. It is open
// while both are current.
func List(ctx context.Context, s *service.Service, c auth.Caller, req ConflictsRequest) (ConflictsResult, error) {
	target, err := s.AuthorizeSelector(c, auth.Read, req.AgentID)
	from, cursorErr := pagination.Decode[listCursor](req.Cursor)
	l := &pageBuilder{ConflictsResult: ConflictsResult{Conflicts: []Conflict{}}, target: target, from: from}
	err = cmp.Or(err, service.CheckRange("latest", req.Latest, 0, service.MaxOffset), cursorErr)
	if err != nil {
		return ConflictsResult{}, err
	}
	groups, err := l.buildGroups(ctx, s, c)
	if err == nil {
		err = l.distributeLatest(ctx, groups, req.Latest)
	}
	if err != nil {
		return ConflictsResult{}, err
	}
	var corruptions repository.CorruptionErrors
	found := req.Cursor != ""
	for _, g := range groups {
		if g.name < l.from.Group || l.NextCursor != "" {
			continue
		}
		err := l.addGroup(ctx, g)
		if err != nil && !g.Empty {
			return ConflictsResult{}, err
		}
		found = found || err == nil
		corruptions = append(corruptions, g.CorruptionErrors...)
	}
	if !found {
		return ConflictsResult{}, cmp.Or(corruptions.Err(), service.ErrNoAgent(target.String()))
	}
	slices.SortStableFunc(l.Conflicts, func(a, b Conflict) int { return cmp.Compare(b.recorded, a.recorded) })
	l.Incomplete = strings.TrimSpace(corruptions.Summary() + " " + l.Incomplete)
	return l.ConflictsResult, nil
}

// buildGroups returns, sorted by name, the readable agents of each workspace in which the target has an agent.
func (l *pageBuilder) buildGroups(ctx context.Context, s *service.Service, c auth.Caller) (groups []*group, err error) {
	within := l.target.Scope
	if !l.target.IsCrossWorkspace() {
		within = within.WorkspaceOrSelf()
	}
	names, err := s.ListLedgers(ctx, c, auth.Read, within)
	byWorkspace := map[memory.Scope][]string{}
	for _, name := range filterReadable(c, names) {
		byWorkspace[memory.Scope(name).WorkspaceOrSelf()] = append(byWorkspace[memory.Scope(name).WorkspaceOrSelf()], name)
	}
	for workspace, names := range byWorkspace {
		size := len(names)
		if size > maxComparedAgents {
			size = 1
		}
		for chunk := range slices.Chunk(names, size) {
			if !slices.ContainsFunc(chunk, l.target.Covers) {
				continue
			}
			src := &planner.Source{Service: s, Target: memory.Selector{Scope: workspace}, Names: chunk}
			name := string(workspace)
			if len(names) > maxComparedAgents {
				name = chunk[0]
				l.Incomplete = fmt.Sprintf("In a workspace of more than %d agents, each is compared only with itself.", maxComparedAgents)
			}
			groups = append(groups, &group{Source: src, name: name, latest: service.MaxOffset})
		}
	}
	slices.SortFunc(groups, func(a, b *group) int { return cmp.Compare(a.name, b.name) })
	return groups, err
}

// distributeLatest sets each group's share of the latest newest current memories. If latest is 0, all are checked.
func (l *pageBuilder) distributeLatest(ctx context.Context, groups []*group, latest int) error {
	if latest == 0 {
		return nil
	}
	type dated struct {
		recorded memory.Instant
		*group
	}
	var all []dated
	for _, g := range groups {
		current, err := l.listCurrent(ctx, g)
		if err != nil && !g.Empty {
			return err
		}
		for _, m := range current[:min(len(current), latest)] {
			all = append(all, dated{m.Recorded, g})
		}
		g.latest = 0
	}
	slices.SortStableFunc(all, func(a, b dated) int { return cmp.Compare(b.recorded, a.recorded) })
	for _, m := range all[:min(len(all), latest)] {
		m.latest++
	}
	return nil
}

// listCurrent returns the current memories of g, newest first. It includes agents outside the target, which may contradict
// an earlier memory inside it.
func (l *pageBuilder) listCurrent(ctx context.Context, g *group) (all []listCursor, err error) {
	var q search.Query
	err = g.Reader(ctx, &q)(func(indexes []*search.Index) error {
		if !slices.ContainsFunc(indexes, func(x *search.Index) bool { return l.target.Covers(x.View.Agent) }) {
			g.Empty = true
			return cmp.Or(g.CorruptionErrors.Err(), service.ErrNoAgent(l.target.String()))
		}
		for _, x := range indexes {
			v, now := x.View, x.View.Present(q.Now)
			for i := v.Len() - 1; i >= 0; i-- {
				if v.IsCurrent(i, now) {
					all = append(all, listCursor{g.name, v.Recorded(i), v.Agent, v.Version(i).Seq, v.HasConflicts(v.Version(i).ID)})
				}
			}
		}
		return nil
	})
	slices.SortFunc(all, listCursor.compare)
	return all, err
}

// addGroup compares each memory of g with earlier ones, until the page is full.
func (l *pageBuilder) addGroup(ctx context.Context, g *group) error {
	current, err := l.listCurrent(ctx, g)
	if err != nil {
		return err
	}
	finder := newFinder(ctx, g.Source)
	var found []Conflict
	for n, at := range current {
		if at.compare(l.from) < 0 || n >= g.latest && !at.hasConflicts {
			continue
		}
		isFull := l.Checked == maxCheckedPerPage || l.modelInputs+finder.ModelInputCount >= maxModelInputsPerPage
		if isFull || len(l.Conflicts)+len(found) >= conflictsPerPage {
			l.NextCursor = pagination.Encode(at)
			break
		}
		conflicts, err := findConflicts(finder, at.Agent, func(v *view.View) (int, bool) { return v.VersionAt(at.Seq) })
		if err != nil {
			return err
		}
		found = append(found, slices.DeleteFunc(conflicts, func(c Conflict) bool {
			return !l.target.Covers(c.Later.AgentID) && !l.target.Covers(c.Earlier.AgentID)
		})...)
		l.Checked++
	}
	l.modelInputs += finder.ModelInputCount
	found, err = filterOpen(ctx, g.Source, found)
	l.Conflicts = append(l.Conflicts, found...)
	return err
}
