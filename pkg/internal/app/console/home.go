package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/review"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
)

type homePage struct {
	Deadlines     []service.Hit
	MoreDeadlines bool
	Overdue       int
	Waiting       []review.Item
	MoreWaiting   bool
	// Matters has the open matters with the earliest deadlines. Total counts all matters.
	Matters []workspace.Workspace
	Total   int
}

const maxHomeDeadlines, maxHomeReviews, maxHomeMatters = 15, 6, 10

func loadHome(v *requestContext) (any, error) {
	all, err := v.listMatters()
	if err != nil {
		return nil, err
	}
	page := homePage{Total: len(all)}
	open := slices.DeleteFunc(slices.Clone(all), func(w workspace.Workspace) bool { return w.ClosedAt != "" })
	for _, w := range open {
		page.Overdue += w.Overdue
	}
	slices.SortStableFunc(open, func(a, b workspace.Workspace) int { return compareDeadlines(a.NextDeadline, b.NextDeadline) })
	page.Matters = open[:min(len(open), maxHomeMatters)]
	if page.Deadlines, page.MoreDeadlines, err = v.fetchDeadlines("in 30 days", 0, maxHomeDeadlines); err != nil || !v.User.HasPermission("write") {
		return page, err
	}
	// Conflict detection is too slow for a page that is opened this often.
	queue, err := invoke[review.ReviewsResult](v, "list_reviews", review.ReviewsRequest{Kinds: []string{"proposal", "quarantine", "needs_review"}})
	decidable := slices.DeleteFunc(queue.Reviews, func(w review.Item) bool { return v.newReviewItem(w).Choices == nil })
	page.Waiting, page.MoreWaiting = decidable[:min(len(decidable), maxHomeReviews)], len(decidable) > maxHomeReviews || queue.NextCursor != ""
	return page, err
}

// compareDeadlines orders two RFC 3339 deadlines, with "" last.
func compareDeadlines(a, b string) int {
	if a == "" || b == "" {
		return strings.Compare(b, a)
	}
	first, _ := time.Parse(time.RFC3339, a)
	second, _ := time.Parse(time.RFC3339, b)
	return first.Compare(second)
}

// fetchDeadlines returns one page of each scope's open deadlines before dueBefore, earliest first.
func (v *requestContext) fetchDeadlines(dueBefore string, offset, limit int) (hits []service.Hit, more bool, _ error) {
	scopes, err := v.readScopes()
	if err != nil {
		return nil, false, err
	}
	for _, scope := range scopes {
		request := recall.RecallRequest{AgentID: scope, Query: "*", DueBefore: dueBefore}
		found, hasMore, err := v.recallPage("recall_current", request, offset, limit)
		if err != nil && (v.Get("agent") != "" || apierror.From(err).Code != apierror.AgentNotFound) {
			return nil, false, err
		}
		hits, more = append(hits, found.Results...), more || hasMore
	}
	slices.SortStableFunc(hits, func(a, b service.Hit) int {
		return cmp.Or(compareDeadlines(a.Metadata.DueAt, b.Metadata.DueAt), cmp.Compare(a.Status, b.Status)) // current before upcoming
	})
	// A planned change with the same date is not a second deadline.
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(hits, func(h service.Hit) bool {
		key := [2]string{h.ID, h.Metadata.DueAt}
		repeated := seen[key]
		seen[key] = true
		return repeated
	}), more, nil
}

type deadlinesPage struct {
	Open []service.Hit
	Done workspace.MemoryList
	pager
}

const deadlinesPerPage = 40

func loadDeadlines(v *requestContext) (any, error) {
	open, more, err := v.fetchDeadlines(cmp.Or(v.Get("due_before"), "in 100 years"), v.offset(), deadlinesPerPage)
	if err != nil {
		return nil, err
	}
	page := deadlinesPage{Open: open, pager: v.newPager(deadlinesPerPage, more)}
	if v.Matter != nil && !more {
		page.Done, err = invoke[workspace.MemoryList](v, "list_memories", workspace.MemoriesRequest{AgentID: v.scope(), With: "done"})
	}
	return page, err
}
