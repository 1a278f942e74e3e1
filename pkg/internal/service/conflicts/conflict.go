package conflicts

import (
	"context"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/conflict"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/planner"
)

// Conflict is two current memories that may contradict each other.
type Conflict struct {
	// ID is the conflict's review id.
	ID string `json:"id"`
	// Later and Earlier are ordered by when each content was first written, so a tag change does not swap them.
	Later   service.Hit `json:"later"`
	Earlier service.Hit `json:"earlier"`

	// Key is the id under which a verdict is recorded, as view.ConflictKey returns it.
	Key string `json:"-"`

	recorded memory.Instant // of LastChanged
	swapped  bool
}

// LastChanged returns the side that was changed last. The review id names it, and its ledger stores the verdict.
func (c *Conflict) LastChanged() *service.Hit {
	lastChanged, _ := c.sides()
	return lastChanged
}

func (c *Conflict) sides() (lastChanged, other *service.Hit) {
	if c.swapped {
		return &c.Earlier, &c.Later
	}
	return &c.Later, &c.Earlier
}

// orderSides swaps Later and Earlier if the content of Later is older.
func (c *Conflict) orderSides(indexes []*search.Index) {
	later, earlier := firstVersionWithContent(indexes, &c.Later), firstVersionWithContent(indexes, &c.Earlier)
	isOlder := later.Recorded < earlier.Recorded
	if c.Later.AgentID == c.Earlier.AgentID && later.Recorded == earlier.Recorded {
		isOlder = later.Seq < earlier.Seq
	}
	if isOlder {
		c.Later.Score, c.Earlier.Score = c.Earlier.Score, c.Later.Score
		c.Later, c.Earlier, c.swapped = c.Earlier, c.Later, !c.swapped
	}
}

// firstVersionWithContent returns the earliest consecutive version with the content of hit.
func firstVersionWithContent(indexes []*search.Index, hit *service.Hit) *view.Version {
	v := findView(indexes, hit.AgentID)
	version := v.Version(v.History(hit.ID)[hit.Version-1])
	for version.Previous >= 0 && v.Version(int(version.Previous)).Content == version.Content {
		version = v.Version(int(version.Previous))
	}
	return version
}

// Find returns the open conflict id of agent, or nil. id ends in the later memory's id, so only that memory is checked.
func Find(ctx context.Context, s *service.Service, c auth.Caller, agent, id string) (*Conflict, error) {
	source, err := newComparisonSource(ctx, s, c, agent)
	if err != nil {
		return nil, err
	}
	_, later, _ := strings.Cut(strings.TrimPrefix(id, view.ConflictPrefix), "-")
	found, err := findConflicts(newFinder(ctx, source), agent, func(v *view.View) (int, bool) { return v.Last(later) })
	if err == nil {
		found, err = filterOpen(ctx, source, found)
	}
	at := slices.IndexFunc(found, func(c Conflict) bool { return c.ID == service.FormatReviewID(agent, id) })
	if at < 0 {
		return nil, err
	}
	return &found[at], err
}

// findConflicts compares a memory of agent with earlier memories. locate returns any version of it.
func findConflicts(finder *conflict.Finder, agent string, locate func(*view.View) (int, bool)) (found []Conflict, err error) {
	var statement *conflict.Statement
	var later Conflict
	var recorded []service.Hit
	err = finder.Read(func(indexes []*search.Index) error {
		v := findView(indexes, agent)
		i, ok := locate(v)
		if ok {
			i, ok = v.CurrentIndex(v.Version(i).ID, v.Present(finder.Now()))
		}
		if ok {
			statement = &conflict.Statement{Fields: v.Version(i).Fields, Agent: agent, ID: v.Version(i).ID, OnlyEarlier: true}
			later = Conflict{Later: service.Hit{ID: statement.ID, AgentID: agent, Version: int(v.Version(i).Number)}, recorded: v.Recorded(i)}
			recorded = recordedConflicts(indexes, v, i, finder.Now())
		}
		return nil
	})
	if statement == nil {
		return nil, err
	}
	err = finder.Find(statement, func(advice conflict.Result) {
		found = nil
		for _, later.Earlier = range slices.Concat(toHits(advice.Conflicts, finder.Now()), recorded) {
			if !slices.ContainsFunc(found, func(c Conflict) bool { return c.Earlier.ID == later.Earlier.ID }) {
				found = append(found, later)
			}
		}
	})
	return found, err
}

// recordedConflicts returns the earlier sides of the open conflicts that a write recorded for version i of v.
// The finder may not detect them again, if that write had another model.
func recordedConflicts(indexes []*search.Index, v *view.View, i int, now memory.Instant) (earlier []service.Hit) {
	graph := view.DependencyGraph{View: func(agent string) *view.View { return findView(indexes, agent) }, Known: memory.Forever, Clock: now}
	for _, link := range graph.OpenConflicts(v, i) {
		other := findView(indexes, link.Agent)
		j := other.History(link.MemoryID)[link.Version-1]
		if conflict.IsRecordedBefore(other, j, v, i) {
			earlier = append(earlier, service.Hit{ID: link.MemoryID, AgentID: link.Agent, Version: link.Version, Score: 1})
		}
	}
	return earlier
}

// findView returns the view of agent in indexes, or an empty view if it is absent.
func findView(indexes []*search.Index, agent string) *view.View {
	for _, x := range indexes {
		if x.View.Agent == agent {
			return x.View
		}
	}
	return view.New(agent)
}

// filterOpen rereads the store, since a memory may be updated or erased during a long listing. It returns the conflicts in
// found that are still current and have no keep-both verdict, with their ids and text set.
func filterOpen(ctx context.Context, from *planner.Source, found []Conflict) (open []Conflict, err error) {
	if len(found) == 0 {
		return nil, nil
	}
	var q search.Query
	from.MinSeqs = repository.MinSeqs{}
	err = from.Reader(ctx, &q)(func(indexes []*search.Index) error {
		reread := func(hit *service.Hit, score float64) (*view.View, int, bool) {
			v := findView(indexes, hit.AgentID)
			i, isCurrent := v.CurrentIndex(hit.ID, v.Present(q.Now))
			if !isCurrent || int(v.Version(i).Number) != hit.Version {
				return nil, 0, false
			}
			*hit = service.NewHit(search.Hit{View: v, Version: i}, v.Present(q.Now))
			hit.Score = score
			return v, i, true
		}
		for _, c := range found {
			lastChanged, i, isLastChangedCurrent := reread(&c.Later, 1)
			other, j, isOtherCurrent := reread(&c.Earlier, c.Earlier.Score)
			if !isLastChangedCurrent || !isOtherCurrent {
				continue
			}
			c.Key = view.ConflictKey(lastChanged, i, other, j)
			if !view.AreBothKept(lastChanged, i, other, j, memory.Forever) {
				c.ID = service.FormatReviewID(lastChanged.Agent, c.Key+"-"+c.Later.ID)
				c.orderSides(indexes)
				open = append(open, c)
			}
		}
		return nil
	})
	return open, err
}
