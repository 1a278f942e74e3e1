package workspace

import (
	"cmp"
	"context"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// MemoryFilters lists the values of MemoriesRequest.With.
var MemoryFilters = []string{"party", "done"}

// MemoriesRequest is the input of ListMemories. Exactly one of With and IDs must be set.
type MemoriesRequest struct {
	AgentID string   `json:"agent"`
	With    string   `json:"with"`
	IDs     []string `json:"ids"`
	Offset  int      `json:"offset"`
}

// MemoryList is one page of memories, newest first.
type MemoryList struct {
	Memories   []service.Hit `json:"memories"`
	Total      int           `json:"total"`
	Incomplete string        `json:"incomplete,omitempty"`
	service.ReceiptInfo
}

// MemoriesPerPage is the page size of ListMemories.
const MemoriesPerPage = 50

// ListMemories returns the memories of a scope that match req.With or req.IDs. Unlike a search, it adds only those to the receipt.
func ListMemories(ctx context.Context, s *service.Service, c auth.Caller, req MemoriesRequest) (list MemoryList, err error) {
	scope, err := s.Authorize(c, auth.Read, req.AgentID)
	if err := cmp.Or(err, service.CheckRange("offset", req.Offset, 0, service.MaxOffset), req.validate()); err != nil {
		return list, err
	}
	names, err := s.ListLedgers(ctx, c, auth.Read, scope)
	if err != nil {
		return list, err
	}
	var found []service.Hit
	recorded := map[string]memory.Instant{}
	corruptions, err := s.Repository.ForEach(ctx, names, func(a *repository.Agent) error {
		now := s.Repository.PresentTimeIn(&a.Ledger)
		for last := range a.LatestVersionIndexes() {
			if i, ok := req.selectVersion(a.View, last, now); ok {
				found = append(found, service.NewHit(search.Hit{View: a.View, Version: i, Score: 1}, now))
				recorded[a.Version(i).ID] = a.Recorded(i)
			}
		}
		return nil
	})
	slices.SortFunc(found, func(a, b service.Hit) int {
		return cmp.Or(cmp.Compare(recorded[b.ID], recorded[a.ID]), cmp.Compare(a.ID, b.ID))
	})
	list.Total, list.Incomplete = len(found), corruptions.Summary()
	list.Memories = found[min(req.Offset, len(found)):min(req.Offset+MemoriesPerPage, len(found))]
	return list, err
}

func (r *MemoriesRequest) validate() (err error) {
	if (r.With == "") == (len(r.IDs) == 0) || len(r.IDs) > MemoriesPerPage {
		return apierror.Invalid("exactly one of with and ids is required, and ids accepts 1 to %d items.", MemoriesPerPage)
	}
	if r.With != "" {
		r.With, err = memory.ParseEnum("with", r.With, MemoryFilters)
	}
	return err
}

// selectVersion returns the first current or upcoming version that matches r. A memory listed in IDs is returned even if it has ended.
func (r *MemoriesRequest) selectVersion(v *view.View, last int, now view.ReadTime) (int, bool) {
	id := v.Version(last).ID
	isNamed := slices.Contains(r.IDs, id)
	for _, i := range v.History(id) {
		version := v.Version(i)
		isMatch := isNamed || r.With == "party" && version.Party != nil || r.With == "done" && version.Done
		if isMatch && v.IsCurrentOrUpcoming(i, now) {
			return i, true
		}
	}
	return last, isNamed && v.IsVisible(last)
}
