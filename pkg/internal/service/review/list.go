package review

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/pagination"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/conflicts"
)

// ReviewsRequest is the input of List.
type ReviewsRequest struct {
	AgentID string `json:"agent"`
	// Kinds filters by kind. Empty means all pending kinds.
	Kinds  []string `json:"kinds"`
	Cursor string   `json:"cursor"`
}

// Kinds lists the kinds of review. The last is not pending: it is an upheld quarantine, which can still be lifted.
var Kinds = []string{"proposal", "quarantine", "conflict", "needs_review", keptHidden}

const keptHidden = "kept_hidden"

// Item is one entry of the review queue.
type Item struct {
	ID string `json:"id"`
	// Kind is one of Kinds. Proposes is remember, update, retract or quarantine.
	Kind      string `json:"kind"`
	Proposes  string `json:"proposes,omitempty"`
	AgentID   string `json:"agent_id"`
	MemoryID  string `json:"memory_id"`
	Principal string `json:"principal"`
	At        string `json:"at"`
	Reason    string `json:"reason,omitempty"`
	// Memory is the subject of the review. It is omitted for a quarantined memory unless the caller is an admin.
	Memory *service.Hit `json:"memory,omitempty"`
	// Against is the version that a proposal would replace, or the earlier side of a conflict.
	Against *service.Hit `json:"against,omitempty"`
	// Cancels lists the upcoming versions that an approval would cancel, other than Against.
	Cancels []service.Hit `json:"cancels,omitempty"`
	// Obstacle is the reason why the proposal can no longer be approved.
	Obstacle string `json:"obstacle,omitempty"`
}

// ReviewsResult is one page of the review queue, by workspace.
type ReviewsResult struct {
	Reviews    []Item `json:"reviews"`
	NextCursor string `json:"next_cursor,omitempty"`
	Incomplete string `json:"incomplete,omitempty"`
	service.ReceiptInfo
}

const (
	reviewsPerPage = 50
	// conflictCheckCount is the number of a workspace's newest memories that the queue checks for conflicts.
	conflictCheckCount = 100
)

// List returns one page of the reviews that c may decide.
func List(ctx context.Context, s *service.Service, c auth.Caller, req ReviewsRequest) (result ReviewsResult, err error) {
	var selector memory.Selector
	selector.Scope, err = s.AuthorizeTenant(c, auth.Write)
	if req.AgentID != "" {
		selector, err = s.AuthorizeSelector(c, auth.Write, req.AgentID)
	}
	if err != nil {
		return result, err
	}
	kinds, err := parseKinds(req.Kinds)
	if err != nil {
		return result, err
	}
	names, err := s.ListSelectedLedgers(ctx, c, auth.Write, selector)
	if err != nil {
		return result, err
	}
	searchCtx, cancel := service.WithDeadlineMargin(ctx, 15*time.Second)
	defer cancel()
	from, err := pagination.Decode[listCursor](req.Cursor)
	if err != nil {
		return result, err
	}
	for _, group := range groupByWorkspace(names, selector) {
		if group.scope < from.Workspace {
			continue
		}
		if len(result.Reviews) == reviewsPerPage || searchCtx.Err() != nil {
			result.NextCursor = pagination.Encode(listCursor{Workspace: group.scope})
			break
		}
		items, incomplete, err := listGroupItems(ctx, s, c, group, kinds)
		if err != nil {
			return result, err
		}
		result.Incomplete = strings.TrimSpace(result.Incomplete + " " + incomplete)
		if group.scope == from.Workspace {
			items = slices.DeleteFunc(items, func(w Item) bool { return w.ID <= from.Review })
		}
		result.Reviews = append(result.Reviews, items...)
		if len(result.Reviews) > reviewsPerPage {
			result.Reviews = result.Reviews[:reviewsPerPage]
			result.NextCursor = pagination.Encode(listCursor{group.scope, result.Reviews[reviewsPerPage-1].ID})
			break
		}
	}
	return result, nil
}

func parseKinds(given []string) (map[string]bool, error) {
	if len(given) == 0 {
		given = Kinds[:len(Kinds)-1]
	}
	kinds := map[string]bool{}
	for _, name := range given {
		kind, err := memory.ParseEnum("kinds", name, Kinds)
		if err != nil {
			return nil, err
		}
		kinds[kind] = true
	}
	return kinds, nil
}

// agentGroup is the agents of one workspace, or a single agent.
type agentGroup struct {
	scope memory.Scope
	names []string
}

func groupByWorkspace(names []string, selector memory.Selector) (groups []agentGroup) {
	groupIndexes := map[memory.Scope]int{}
	for _, name := range names {
		scope, ok := memory.Scope(name).Workspace()
		if !ok || !selector.Scope.Covers(scope) || selector.Actor != "" {
			scope = memory.Scope(name)
		}
		if _, known := groupIndexes[scope]; !known {
			groupIndexes[scope] = len(groups)
			groups = append(groups, agentGroup{scope: scope})
		}
		groups[groupIndexes[scope]].names = append(groups[groupIndexes[scope]].names, name)
	}
	slices.SortFunc(groups, func(a, b agentGroup) int { return strings.Compare(string(a.scope), string(b.scope)) })
	return groups
}

func listGroupItems(ctx context.Context, s *service.Service, c auth.Caller, group agentGroup,
	kinds map[string]bool) (items []Item, incomplete string, err error) {
	memories := 0
	corruptions, err := s.Repository.ForEach(ctx, group.names, func(a *repository.Agent) error {
		memories += a.Len()
		for _, r := range a.Reviews() {
			if kinds[reviewKind(a.View, r)] {
				items = append(items, newItem(c, a.View, r, s.Repository.PresentTimeIn(&a.Ledger)))
			}
		}
		return nil
	})
	var found conflicts.ConflictsResult
	if err == nil && memories > 0 && kinds["conflict"] {
		found, err = conflicts.List(ctx, s, c, conflicts.ConflictsRequest{AgentID: string(group.scope), Latest: conflictCheckCount})
	}
	for _, conflict := range found.Conflicts {
		if later := &conflict.Later; c.HasPermission(auth.Write, memory.Scope(conflict.LastChanged().AgentID)) {
			items = append(items, Item{
				ID: conflict.ID, Kind: "conflict", AgentID: later.AgentID, MemoryID: later.ID, Principal: later.Principal,
				At: later.Metadata.CreatedAt, Memory: later, Against: &conflict.Earlier,
			})
		}
	}
	if err == nil && kinds["needs_review"] {
		var stale []staleMemory
		stale, err = findStaleMemories(ctx, s, c, group.names)
		for _, m := range stale {
			items = append(items, m.Item)
		}
	}
	slices.SortFunc(items, func(a, b Item) int { return strings.Compare(a.ID, b.ID) })
	return items, corruptions.Summary(), err
}

// reviewKind returns the kind of r, or "" if r is closed.
func reviewKind(v *view.View, r *view.Review) string {
	switch {
	case v.IsPending(r) && r.Proposes != "":
		return "proposal"
	case v.IsPending(r):
		return string(ledger.Quarantine)
	case r.Verdict != "" && v.QuarantineOf(r.Written.ID) == r:
		return keptHidden
	}
	return ""
}

func newItem(c auth.Caller, v *view.View, r *view.Review, now view.ReadTime) Item {
	w := Item{
		ID: service.FormatReviewID(v.Agent, r.ID), Kind: reviewKind(v, r), Proposes: string(r.Proposes), AgentID: v.Agent, MemoryID: r.Written.ID,
		Principal: r.Written.Principal, At: r.Written.Recorded.String(), Obstacle: findApprovalObstacle(v, r),
	}
	if v.QuarantineOf(r.Written.ID) != nil && !service.CanReadQuarantined(c, v.Agent) {
		return w
	}
	w.Reason = r.Written.Reason
	newHit := func(i int) service.Hit { return service.NewRawHit(v, v.Version(i), v.Status(i, now).String()) }
	if !r.ProposesVersion() {
		if i, ok := v.Last(r.Written.ID); ok {
			w.Memory = new(newHit(i))
		}
		return w
	}
	history := v.History(r.Written.ID)
	if base := baseVersion(v, r, now.Now); base > 0 {
		w.Against = new(newHit(history[base-1]))
		w.Against.SetShared(v.Version(v.SharedSource(history[base-1], now)))
	}
	for _, p := range cancelledPeriods(v, r, now.Now) {
		if p.Number != w.Against.Version {
			w.Cancels = append(w.Cancels, newHit(history[p.Number-1]))
		}
	}
	w.Memory = new(service.NewRawHit(v, &r.Written, service.Proposed))
	if m := &w.Memory.Metadata; r.Written.Retraction { // a retraction's valid_from is the memory's end date
		m.RetractedFrom, m.ValidFrom, m.ValidTo = m.ValidFrom, "", ""
	}
	return w
}

// listCursor is the workspace in which the next page starts, and the last review id returned from it.
type listCursor struct {
	Workspace memory.Scope
	Review    string
}
