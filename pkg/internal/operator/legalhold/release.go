package legalhold

import (
	"context"
	"iter"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// ReleaseResult is the output of Release.
type ReleaseResult struct {
	Scope memory.Scope `json:"scope"`
	// Released and Remaining are the ids of the holds on Scope that were released, and that are still active.
	Released   []string `json:"released"`
	Remaining  []string `json:"remaining,omitempty"`
	Incomplete string   `json:"incomplete,omitempty"`
}

// Release releases the hold with the id req.ID. Given a scope instead, it releases the store's own hold on exactly that
// scope or, if there is none, the mirrored ones.
func Release(ctx context.Context, svc *service.Service, c auth.Caller, req HoldRequest) (result ReleaseResult, err error) {
	scope, holdID, err := resolveHold(ctx, svc, c, req.ID)
	if err != nil {
		return result, err
	}
	r := release{ReleaseResult: ReleaseResult{Scope: scope}, id: holdID}
	if scope.IsAgent() {
		if err := releaseInAgent(ctx, svc, c, &r); err != nil {
			return result, err
		}
	}
	if err := releaseInAdmin(ctx, svc, c, &r); err != nil {
		return result, err
	}
	var t propagation
	if scope.IsWorkspace() && r.Remaining == nil {
		t, err = propagateToAgents(ctx, svc, c, ledger.ReleaseHold, scope)
		r.Incomplete = t.corruptions.Summary()
	}
	if err == nil && r.Released == nil && t.entries == 0 {
		err = apierror.Invalid("no hold was set on %q itself. See the holds with: memanto-mcp hold list", req.ID)
	}
	return r.ReleaseResult, err
}

// resolveHold returns the scope that given names, and given itself if it is a hold id.
func resolveHold(ctx context.Context, svc *service.Service, c auth.Caller, given string) (scope memory.Scope, holdID string, err error) {
	if view.IsHoldID(given) {
		list, err := List(ctx, svc, c, struct{}{})
		if err != nil {
			return "", "", err
		}
		if i := slices.IndexFunc(list.Holds, func(h Hold) bool { return h.ID == given }); i >= 0 {
			holdID = given
			given = string(list.Holds[i].Scope)
		}
	}
	scope, err = AuthorizeScope(svc, c, given)
	return scope, holdID, err
}

// release holds the state of one call of Release.
type release struct {
	ReleaseResult
	id string // if one was given
	// inAgent has the active holds that only the agent's ledger records.
	inAgent view.Holds
}

// selectHolds returns the holds to release, among those in active.
func (r *release) selectHolds(active view.Holds) view.Holds {
	if r.id != "" {
		return active.Filter(func(h view.Hold) bool { return h.ID == r.id })
	}
	own := active.Filter(IsOwn)
	if own != nil || r.Released != nil {
		return own
	}
	return active
}

func releaseInAgent(ctx context.Context, svc *service.Service, c auth.Caller, r *release) error {
	buildEntries := func(a *repository.Agent, _ memory.Instant) (iter.Seq[*ledger.Entry], error) {
		holds, err := svc.Repository.HoldsForAgent(ctx, a.Agent)
		if err != nil {
			return nil, err
		}
		r.Released = nil
		r.inAgent = holds.OnlyIn(&a.Ledger)
		isCopy, err := svc.Repository.IsCopy(ctx, a)
		if err != nil || isCopy || r.selectHolds(r.inAgent) == nil {
			return nil, err
		}
		r.Released = holdIDs(r.inAgent)
		r.inAgent = nil
		return repository.Entries(HoldEntry(ledger.ReleaseHold, r.Scope, "")), nil
	}
	return svc.Repository.Append(ctx, c, string(r.Scope), repository.Write[*repository.Agent]{BuildEntries: buildEntries})
}

func releaseInAdmin(ctx context.Context, svc *service.Service, c auth.Caller, r *release) error {
	var ending view.Holds
	buildEntries := func(admin *view.Admin, _ memory.Instant) (iter.Seq[*ledger.Entry], error) {
		active := append(admin.Holds.On(r.Scope), admin.Holds.Missing(r.inAgent)...)
		ending = r.selectHolds(active)
		r.Remaining = holdIDs(ending.Missing(active))
		changes := NewHoldChanges(admin)
		for _, h := range ending {
			changes.End(h)
		}
		return repository.Entries(changes.Entries...), nil
	}
	err := svc.Repository.AppendTenantAdmin(ctx, c, r.Scope, repository.Write[*view.Admin]{BuildEntries: buildEntries})
	r.Released = append(r.Released, holdIDs(ending)...)
	return err
}

func holdIDs(holds view.Holds) (ids []string) {
	for _, h := range holds {
		ids = append(ids, h.ID)
	}
	return ids
}

// HoldChanges accumulates entries for the admin ledger. Holds reflects the entries so far.
type HoldChanges struct {
	Holds   view.Holds
	Entries []*ledger.Entry
}

// NewHoldChanges returns a HoldChanges that starts from the holds of admin.
func NewHoldChanges(admin *view.Admin) *HoldChanges {
	return &HoldChanges{Holds: slices.Clip(admin.Holds)}
}

func (c *HoldChanges) add(e *ledger.Entry) {
	c.Entries = append(c.Entries, e)
	c.Holds = c.Holds.Apply(e)
}

// Mirror records h, a hold from another store, unless the ledger already has it.
func (c *HoldChanges) Mirror(h view.Hold, reason string) {
	if _, known := c.Holds.Find(h.ID); !known {
		e := service.IndexByScope(HoldEntry(ledger.SetHold, h.Scope, reason))
		e.CreatedAt = h.Since.Time()
		c.add(e)
	}
}

// End releases h. An unknown hold is recorded first, so that an older export cannot reactivate it.
func (c *HoldChanges) End(h view.Hold) {
	c.Mirror(h, "")
	if recorded, _ := c.Holds.Find(h.ID); recorded.Released {
		return
	}
	e := HoldEntry(ledger.ReleaseHold, h.Scope, "")
	if len(c.Holds.On(h.Scope)) > 1 {
		e.HoldID = h.ID
	}
	c.add(e)
}
