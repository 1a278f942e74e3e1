package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// RestoreOptions configures Restore.
type RestoreOptions struct {
	DryRun bool
	// ReleaseHolds accepts the export's release of a mirrored hold.
	ReleaseHolds bool
}

// RestoreResult counts what a restore did, or in a dry run would do.
type RestoreResult struct {
	Ledgers int `json:"ledgers"`
	// Restored counts the entries that were new to the store, and Present those that it already had.
	Restored int `json:"restored"`
	Present  int `json:"present"`
	Receipts int `json:"receipts"`
	Walls    int `json:"walls"`
	// Keys counts the active API keys restored from a backup. SkippedKeys counts those in an export, which are not restored.
	Keys        int            `json:"keys"`
	SkippedKeys int            `json:"skipped_keys"`
	Holds       []memory.Scope `json:"workspace_holds"`
	AgentHolds  []memory.Scope `json:"agent_holds,omitempty"`
	Released    []memory.Scope `json:"released_holds"`
	// Gaps lists the ledgers that were restored only up to a missing entry, or were skipped because that is unsafe.
	Gaps []evidence.Gap `json:"gaps,omitempty"`
}

// restorer holds the state of one restore.
type restorer struct {
	RestoreResult
	RestoreOptions
	caller  auth.Caller
	ledgers []*incomingLedger
	// sources are the export's admin ledgers, and targets the store's affected admin ledgers, by name.
	sources map[string]*sourceAdmin
	targets map[string]*targetAdmin
	// adminByTenant maps each tenant to the name of its target.
	adminByTenant map[string]string
	// importNumber is 0 if the export has no receipts.
	importNumber int
	exportedAt   time.Time
}

// incomingLedger is one agent's ledger in an export.
type incomingLedger struct {
	agent string
	admin *targetAdmin
	// stored is the ledger's head in the store, and head its head in the export.
	stored, head ledger.Position
	// holds are those in the exported ledger, and storedHolds those in the prefix that the store has.
	holds, storedHolds view.Holds
	// tombstones are the new tombstones for a ledger that the store already has.
	tombstones []*ledger.Entry
	erases     bool
	// restoredThrough is the seq that an earlier restore recorded as its goal.
	restoredThrough uint64
	isStarted       bool
}

// Restore validates all of export, and then appends the entries that the store lacks, with ids, times and hashes
// unchanged. It never rewrites an existing entry, so erased text is not restored.
func Restore(ctx context.Context, svc *service.Service, c auth.Caller, export evidence.Export, opts RestoreOptions) (RestoreResult, error) {
	if err := service.AuthorizeOwner(c); err != nil {
		return RestoreResult{}, err
	}
	r := &restorer{RestoreOptions: opts, caller: c}
	r.sources, r.targets, r.adminByTenant = map[string]*sourceAdmin{}, map[string]*targetAdmin{}, map[string]string{}
	export.AllowGaps = true
	if err := inspect(ctx, svc, r, export); err != nil {
		return RestoreResult{}, err
	}
	if err := checkHolds(ctx, svc, r); err != nil {
		return RestoreResult{}, err
	}
	if opts.DryRun {
		return r.RestoreResult, nil
	}
	// Restore walls and holds first, so that restored text is never without them.
	for _, t := range r.sortedTargets() {
		if err := restoreAdmin(ctx, svc, r, t); err != nil {
			return RestoreResult{}, err
		}
	}
	if err := appendMissing(ctx, svc, r, export); err != nil {
		return RestoreResult{}, err
	}
	if r.importNumber > 0 {
		if err := restoreReceipts(ctx, svc, r, export); err != nil {
			return RestoreResult{}, err
		}
	}
	return r.RestoreResult, purgeRestored(ctx, svc, r)
}

func restoreAdmin(ctx context.Context, svc *service.Service, r *restorer, t *targetAdmin) error {
	if t.backup.missing != nil && !t.backup.continues {
		if err := rewriteAdminEntries(ctx, svc, r.caller, t); err != nil {
			return err
		}
	}
	plan := func(admin *view.Admin, _ memory.Instant) (iter.Seq[*ledger.Entry], error) {
		plan, err := r.planHolds(t, admin)
		if err != nil {
			return nil, err
		}
		return repository.Entries(plan.Entries...), nil
	}
	return svc.Repository.AppendAdmin(ctx, r.caller, t.name, repository.Write[*view.Admin]{BuildEntries: plan})
}

// planHolds returns the hold changes for t, and records in t which holds end.
func (r *restorer) planHolds(t *targetAdmin, admin *view.Admin) (plan holdPlan, err error) {
	plan = t.mirror.plan(admin, t.inLedgers)
	if t.backup.continues && r.sources[t.name] != nil {
		if plan, err = t.backup.continueWith(plan, admin, r.sources[t.name].Admin); err != nil {
			return plan, err
		}
	}
	if plan.ending != nil && !r.ReleaseHolds {
		return plan, apierror.New(apierror.LegalHold, "the export releases the legal hold on %s, which is active here, so nothing was stored. To release it here too,"+
			" and carry out the erasures that follow, add --release-holds.", plan.ending[0].Scope)
	}
	t.ending = plan.ending
	return plan, nil
}

func scopesOf(holds view.Holds, filter func(memory.Scope) bool) (scopes []memory.Scope) {
	for _, h := range holds {
		if filter(h.Scope) {
			scopes = append(scopes, h.Scope)
		}
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

// checkHolds returns any legal hold error before anything is stored, and records in the result which holds start and end.
func checkHolds(ctx context.Context, svc *service.Service, r *restorer) error {
	var starting, ending view.Holds
	for _, t := range r.sortedTargets() {
		err := svc.Repository.ReadAdmin(ctx, t.name, func(admin *view.Admin) error {
			plan, err := r.planHolds(t, admin)
			starting, ending = append(starting, plan.starting...), append(ending, plan.ending...)
			return err
		})
		if err != nil {
			return err
		}
	}
	r.Released = scopesOf(ending, func(memory.Scope) bool { return true })
	r.Holds = scopesOf(starting, func(scope memory.Scope) bool { return !scope.IsAgent() })
	r.AgentHolds = scopesOf(starting, memory.Scope.IsAgent)
	for _, l := range r.ledgers {
		if l.tombstones == nil {
			continue
		}
		holds, err := svc.Repository.HoldsForAgent(ctx, l.agent)
		if err == nil {
			err = svc.Repository.ReadOne(ctx, l.agent, func(a *repository.Agent) error { return r.checkErasures(a, l, holds) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *restorer) checkErasures(a *repository.Agent, l *incomingLedger, holds repository.Holds) error {
	blocking := holds.ForAgent(&a.Ledger).Filter(func(h view.Hold) bool { return l.admin.mirror.blocks(h, l.admin.ending) })
	erasesText := func(tombstone *ledger.Entry) bool { return a.ErasureTargets(tombstone) != nil }
	if blocking == nil || !slices.ContainsFunc(l.tombstones, erasesText) {
		return nil
	}
	return apierror.New(apierror.LegalHold, "the export would erase text in %s, which is under the legal hold %s here, so none of its entries were stored. "+
		"Export the other agents with --agent, or see: memanto-mcp hold list", a.Agent, blocking[0].ID)
}

// appendMissing marks every ledger with its final seq before it appends to any. A ledger below its mark rejects other
// writes, so an interrupted restore can always be completed by repeating it.
func appendMissing(ctx context.Context, svc *service.Service, r *restorer, export evidence.Export) error {
	lagging := slices.DeleteFunc(slices.Clone(r.ledgers), func(l *incomingLedger) bool { return l.head.Seq <= l.stored.Seq })
	for _, l := range lagging {
		var err error
		if l.restoredThrough, err = ledger.RestoredThrough(ctx, svc.Receipts, l.agent); err != nil {
			return err
		}
		if err := svc.Repository.MarkCopy(ctx, l.agent, max(l.head.Seq, l.restoredThrough)); err != nil {
			return err
		}
	}
	next, stop := iter.Pull2(export.Entries())
	defer stop()
	for i, l := range lagging {
		if err := appendLedger(ctx, svc, r, l, next); err != nil {
			return errors.Join(err, unmarkAfter(ctx, svc, err, lagging[i:]))
		}
	}
	return nil
}

// unmarkAfter removes the marks of the ledgers in rest that were not started, if failure means that the restore may never complete.
func unmarkAfter(ctx context.Context, svc *service.Service, failure error, rest []*incomingLedger) error {
	if code := apierror.From(failure).Code; code != apierror.VersionConflict && code != apierror.LegalHold {
		return nil
	}
	for _, l := range rest {
		head, err := svc.Repository.Reader().Head(ctx, l.agent)
		if hasEntries := head != nil && head.Seq > l.stored.Seq && l.isStarted; err == nil && !hasEntries {
			err = svc.Repository.MarkCopy(ctx, l.agent, l.restoredThrough)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// AbandonRestore makes the partly restored agent id writable. Its remaining entries can then never be restored.
func AbandonRestore(ctx context.Context, svc *service.Service, c auth.Caller, id string) error {
	scope, err := svc.Authorize(c, auth.Write, id)
	agent := string(scope)
	if err := cmp.Or(service.AuthorizeOwner(c), err); err != nil {
		return err
	}
	head, err := svc.Repository.Reader().Head(ctx, agent)
	if err != nil {
		return err
	}
	headSeq := cmp.Or(head, &ledger.Entry{}).Seq
	if expectedSeq, err := ledger.RestoredThrough(ctx, svc.Receipts, agent); err != nil || expectedSeq <= headSeq {
		return cmp.Or[error](err, apierror.Invalid("%s has no incomplete restore.", agent))
	}
	return svc.Repository.MarkCopy(ctx, agent, headSeq)
}

// appendLedger appends the missing entries of l, reading them from next.
func appendLedger(ctx context.Context, svc *service.Service, r *restorer, l *incomingLedger, next func() (*ledger.Entry, error, bool)) error {
	var readErr error
	plan := func(a *repository.Agent, _ memory.Instant) (iter.Seq[*ledger.Entry], error) {
		if l.isStarted || a.Head != l.stored {
			return nil, apierror.New(apierror.VersionConflict, "%s or a legal hold changed during the restore. Run it again to check whether the histories still agree.", l.agent)
		}
		holds, err := svc.Repository.HoldsForAgent(ctx, l.agent)
		if err := cmp.Or(err, r.checkErasures(a, l, holds)); err != nil {
			return nil, err
		}
		l.isStarted = true
		if l.erases {
			holds.AddPreconditions(a)
		}
		return func(yield func(*ledger.Entry) bool) {
			for {
				e, err, ok := next()
				if err != nil || !ok {
					readErr = cmp.Or(err, apierror.Invalid("the export changed during the restore. Run it again."))
					return
				}
				if e.Agent != l.agent || e.Seq <= l.stored.Seq {
					continue
				}
				e.Restored = true
				if !yield(e) || e.Seq == l.head.Seq {
					return
				}
			}
		}, nil
	}
	err := svc.Repository.Append(ctx, r.caller, l.agent, repository.Write[*repository.Agent]{BuildEntries: plan, IsRestore: true})
	return cmp.Or(err, readErr)
}

func purgeRestored(ctx context.Context, svc *service.Service, r *restorer) error {
	names := slices.Sorted(maps.Keys(r.targets))
	for _, l := range r.ledgers {
		if l.erases {
			names = append(names, l.agent)
		}
	}
	for _, name := range names {
		if pending := svc.Repository.PurgeErased(ctx, name); pending.InStore() {
			message := fmt.Sprintf("the export is restored, but an erasure in %s cannot be purged now. Run the import again.", name)
			return &apierror.Error{Code: apierror.Unavailable, Message: message, Cause: pending.Cause}
		}
	}
	return nil
}
