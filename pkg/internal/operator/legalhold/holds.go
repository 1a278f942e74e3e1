package legalhold

import (
	"cmp"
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

// Hold is an active legal hold.
type Hold struct {
	ID        string       `json:"id"`
	Scope     memory.Scope `json:"scope"`
	Since     string       `json:"since"`
	Principal string       `json:"principal"`
	Reason    string       `json:"reason"`
	// Mirrored is true if the hold was restored from an export.
	Mirrored bool `json:"mirrored,omitzero"`
}

func newHold(h view.Hold, recordedIn *view.Ledger) Hold {
	reason, _ := recordedIn.AnnotationAt(h.Seq)
	return Hold{ID: h.ID, Scope: h.Scope, Since: h.Since.String(), Principal: h.Principal, Reason: reason, Mirrored: h.Mirrored}
}

// IsOwn reports whether h was set in this store, and not mirrored.
func IsOwn(h view.Hold) bool { return !h.Mirrored }

// HoldRequest is the input of Set and Release. ID is an agent, a workspace, a tenant or, for Release, a hold id.
type HoldRequest struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

// SetResult is the output of Set.
type SetResult struct {
	ID    string       `json:"id"`
	Scope memory.Scope `json:"scope"`
	// Created is false if the store already had its own hold on the scope. That hold keeps its reason.
	Created    bool     `json:"created"`
	Agents     int      `json:"agents"`
	Warnings   []string `json:"warnings,omitempty"`
	Incomplete string   `json:"incomplete,omitempty"`
}

// AuthorizeScope parses id as an agent, a workspace or a tenant, and checks that c may operate on all of it.
func AuthorizeScope(svc *service.Service, c auth.Caller, id string) (scope memory.Scope, err error) {
	selector, err := svc.AuthorizeSelector(c, auth.Operate, id)
	switch scope = selector.Scope; {
	case err != nil:
	case selector.Actor != "":
		err = apierror.Invalid("the scope of a legal hold must be an agent, a workspace or a tenant, such as %s", scope)
	case !c.HasPermissionOnAll(auth.Operate, scope):
		err = apierror.New(apierror.Forbidden, "%s may not operate on all of %s. Name one agent.", c.Name, scope)
	}
	return scope, err
}

// Set blocks all erasure in the scope req.ID, including agents that are created in it later.
func Set(ctx context.Context, svc *service.Service, c auth.Caller, req HoldRequest) (set SetResult, err error) {
	set.Scope, err = AuthorizeScope(svc, c, req.ID)
	if err := cmp.Or(err, memory.CheckReason(req.Reason)); err != nil {
		return set, err
	}
	if set.Warnings, err = svc.Rules.Secrets.Check(req.Reason); err != nil {
		return set, err
	}
	if set.Scope.IsAgent() {
		set.Agents = 1
		err = setInAgent(ctx, svc, c, req.Reason, &set)
		if err != nil || set.ID != "" {
			return set, err
		}
	}
	err = setInAdmin(ctx, svc, c, req.Reason, &set)
	if err != nil || set.Scope.IsAgent() {
		return set, err
	}
	if !set.Scope.IsWorkspace() { // propagating to a whole tenant would exceed the call's time limit
		names, err := svc.ListLedgers(ctx, c, auth.Operate, set.Scope)
		set.Agents = len(slices.DeleteFunc(names, func(name string) bool { return !memory.Scope(name).IsAgent() }))
		return set, err
	}
	propagated, err := propagateToAgents(ctx, svc, c, ledger.SetHold, set.Scope)
	set.Agents, set.Incomplete = propagated.agents, propagated.corruptions.Summary()
	return set, err
}

// useExisting reports whether holds has the store's own hold on set.Scope, and sets set.ID to it.
func (set *SetResult) useExisting(holds view.Holds) bool {
	own := holds.On(set.Scope).Filter(IsOwn)
	set.ID, set.Created = "", false
	if own != nil {
		set.ID = own[0].ID
	}
	return own != nil
}

func (set *SetResult) buildEntry(reason string, now memory.Instant) *ledger.Entry {
	set.ID, set.Created = view.HoldID(set.Scope, now), true
	return HoldEntry(ledger.SetHold, set.Scope, reason)
}

// setInAgent records the hold in the agent's ledger. It leaves set.ID empty if the hold must go in the admin ledger instead.
func setInAgent(ctx context.Context, svc *service.Service, c auth.Caller, reason string, set *SetResult) error {
	buildEntries := func(a *repository.Agent, now memory.Instant) (iter.Seq[*ledger.Entry], error) {
		if !a.Exists {
			return nil, service.ErrNoAgent(set.Scope)
		}
		holds, err := svc.Repository.HoldsForAgent(ctx, a.Agent)
		if err != nil || set.useExisting(holds.ForAgent(&a.Ledger)) {
			return nil, err
		}
		isCopy, err := svc.Repository.IsCopy(ctx, a)
		// A release in this ledger would end the source's hold in it too.
		if err != nil || isCopy || a.Holds.On(set.Scope) != nil {
			return nil, err
		}
		return repository.Entries(set.buildEntry(reason, a.NextRecorded(now))), nil
	}
	return svc.Repository.Append(ctx, c, string(set.Scope), repository.Write[*repository.Agent]{BuildEntries: buildEntries})
}

func setInAdmin(ctx context.Context, svc *service.Service, c auth.Caller, reason string, set *SetResult) error {
	buildEntries := func(admin *view.Admin, now memory.Instant) (iter.Seq[*ledger.Entry], error) {
		if set.useExisting(admin.Holds) {
			return nil, nil
		}
		return repository.Entries(service.IndexByScope(set.buildEntry(reason, now))), nil
	}
	return svc.Repository.AppendTenantAdmin(ctx, c, set.Scope, repository.Write[*view.Admin]{BuildEntries: buildEntries})
}

// propagation counts what propagateToAgents did.
type propagation struct {
	agents, entries int
	corruptions     repository.CorruptionErrors
}

// propagateToAgents appends action, a workspace's hold or release, to each agent's ledger for its audit log. It skips restored
// copies. The admin ledger enforces the hold, so an interrupted propagation is safe and can be repeated.
func propagateToAgents(ctx context.Context, svc *service.Service, c auth.Caller, action ledger.Action, scope memory.Scope) (t propagation, err error) {
	names, err := svc.ListLedgers(ctx, c, auth.Operate, scope)
	if err != nil {
		return t, err
	}
	write := repository.Write[*repository.Agent]{
		BuildEntries: func(a *repository.Agent, _ memory.Instant) (iter.Seq[*ledger.Entry], error) {
			isRecorded := a.Holds.On(scope) != nil
			if !a.Exists || isRecorded == (action == ledger.SetHold) {
				return nil, nil
			}
			isCopy, err := svc.Repository.IsCopy(ctx, a)
			if err != nil || isCopy {
				return nil, err
			}
			return repository.Entries(HoldEntry(action, scope, "")), nil
		},
		OnStored: func(count int) { t.entries += count },
		AfterCommit: func(a *repository.Agent) {
			if a.Exists {
				t.agents++
			}
		},
	}
	for _, name := range names {
		err := svc.Repository.Append(ctx, c, name, write)
		corruptions := repository.CorruptionErrorsIn(name, err)
		if err != nil && corruptions == nil {
			return t, err
		}
		t.corruptions = append(t.corruptions, corruptions...)
	}
	return t, nil
}

// HoldList is the output of List.
type HoldList struct {
	Holds      []Hold `json:"holds"`
	Incomplete string `json:"incomplete,omitempty"`
}

// List returns the active holds that c may operate on, sorted by scope.
func List(ctx context.Context, svc *service.Service, c auth.Caller, _ struct{}) (list HoldList, err error) {
	names, err := svc.ListOperableLedgers(ctx, c)
	if err != nil {
		return list, err
	}
	var recorded view.Holds
	err = svc.Repository.ReadAdmins(ctx, svc.TenantScope(), func(admin *view.Admin) error {
		recorded = append(recorded, admin.Holds...)
		for _, h := range admin.Holds.Filter(func(h view.Hold) bool { return svc.CanOperateOn(c, h.Scope) }) {
			list.Holds = append(list.Holds, newHold(h, &admin.Ledger))
		}
		return nil
	})
	corruptions := repository.CorruptionErrorsIn(ledger.Admin, err)
	if err != nil && corruptions == nil {
		return list, err
	}
	more, err := svc.Repository.ForEach(ctx, names, func(a *repository.Agent) error {
		for _, h := range recorded.OnlyIn(&a.Ledger) {
			list.Holds = append(list.Holds, newHold(h, &a.Ledger))
		}
		list.addReasons(a)
		return nil
	})
	list.Incomplete = append(corruptions, more...).Summary()
	slices.SortStableFunc(list.Holds, func(a, b Hold) int { return cmp.Compare(a.Scope, b.Scope) })
	return list, err
}

// addReasons fills in the reasons of mirrored holds from the restored ledger of a.
func (list *HoldList) addReasons(a *repository.Agent) {
	for _, h := range a.Holds.On(memory.Scope(a.Agent)) {
		i := slices.IndexFunc(list.Holds, func(listed Hold) bool { return listed.ID == h.ID })
		if i >= 0 && list.Holds[i].Reason == "" {
			list.Holds[i].Reason, _ = a.AnnotationAt(h.Seq)
		}
	}
}

// HoldEntry returns an entry with action and reason on scope.
func HoldEntry(action ledger.Action, scope memory.Scope, reason string) *ledger.Entry {
	e := &ledger.Entry{Header: ledger.Header{Action: action, Scope: string(scope)}}
	e.SetText(ledger.Reason, reason)
	return e
}
