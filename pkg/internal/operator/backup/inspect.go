package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/legalhold"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// inspect is the first pass of a restore: it validates export and fills r. It stores nothing.
func inspect(ctx context.Context, svc *service.Service, r *restorer, export evidence.Export) error {
	report, err := export.Verify(nil, func(e *ledger.Entry) error { return inspectEntry(ctx, svc, r, e) })
	if broken, ok := errors.AsType[*ledger.Break](err); ok {
		return apierror.Invalid("the export is broken, so nothing was stored: %v", broken)
	}
	if err != nil {
		return err
	}
	r.dropUnsafeLedgers(report.Gaps)
	if err := inspectReceiptsAndAdmins(ctx, svc, r, export, &report); err != nil {
		return err
	}
	listed := report.Holds
	for _, name := range slices.Sorted(maps.Keys(r.sources)) {
		listed = append(listed, listHolds(r.sources[name].Admin, func(memory.Scope) bool { return true })...)
	}
	for i, h := range listed {
		if err := checkHoldScope(svc, r.caller, h.Scope); err != nil {
			return err
		}
		target, err := r.targetForTenant(ctx, svc, ledger.TenantOf(string(h.Scope)))
		if err != nil {
			return err
		}
		target.mirror.addListed(listed[i : i+1])
	}
	for _, l := range r.ledgers {
		l.admin, err = r.targetForTenant(ctx, svc, ledger.TenantOf(l.agent))
		if err := cmp.Or(err, checkAncestor(ctx, svc, l)); err != nil {
			return err
		}
		l.admin.mirror.addFromLedger(l, len(listed) == 0)
		l.admin.inLedgers = append(l.admin.inLedgers, l.storedHolds...)
		r.Present += int(min(l.head.Seq, l.stored.Seq))
		r.Restored += int(l.head.Seq - min(l.head.Seq, l.stored.Seq))
	}
	r.Ledgers = len(r.ledgers)
	for _, t := range r.sortedTargets() {
		if err := compareAdmin(ctx, svc, t.name, &t.backup); err != nil {
			return err
		}
		r.Walls += t.backup.countNewWalls()
		r.Keys += t.backup.countNewKeys()
		t.mirror.sameLedger = t.backup.continues
	}
	return nil
}

func (r *restorer) dropUnsafeLedgers(gaps []evidence.Gap) {
	r.Gaps = gaps
	for _, gap := range gaps {
		r.ledgers = slices.DeleteFunc(r.ledgers, func(l *incomingLedger) bool { return gap.Unsafe && l.agent == gap.Agent })
	}
}

// inspectReceiptsAndAdmins inspects the parts of export other than agent ledgers.
func inspectReceiptsAndAdmins(ctx context.Context, svc *service.Service, r *restorer, export evidence.Export, report *evidence.Report) error {
	r.exportedAt = report.CreatedAt
	if report.Receipts > 0 {
		if err := inspectReceipts(ctx, svc, r, export); err != nil {
			return err
		}
	}
	return r.assignAdminEntries(ctx, svc, report)
}

func checkHoldScope(svc *service.Service, c auth.Caller, scope memory.Scope) error {
	if !svc.TenantScope().Covers(scope) {
		return svc.NewTenantMismatchError("a hold in the export")
	}
	if admitted, err := legalhold.AuthorizeScope(svc, c, string(scope)); err != nil || admitted != scope {
		return apierror.Invalid("the export has a hold on %.200q, which is not an agent, workspace or tenant, so nothing was stored.", scope)
	}
	return nil
}

func inspectEntry(ctx context.Context, svc *service.Service, r *restorer, e *ledger.Entry) error {
	if ledger.IsAdmin(e.Agent) {
		return inspectAdminEntry(r, e)
	}
	if e.Seq == 1 {
		l, err := newIncomingLedger(ctx, svc, r.caller, e.Agent)
		if err != nil {
			return err
		}
		r.ledgers = append(r.ledgers, l)
	}
	if err := view.CheckReadable(e); err != nil {
		return apierror.Invalid("the export cannot be read, so nothing was stored: %s: %v", e.Agent, err)
	}
	if e.Action == ledger.SetHold {
		scope := memory.Scope(e.Scope)
		if err := checkHoldScope(svc, r.caller, scope); err != nil {
			return err
		}
		if !scope.Covers(memory.Scope(e.Agent)) {
			return apierror.Invalid("the ledger of %s has a hold on %s, which does not cover it, so nothing was stored.", e.Agent, scope)
		}
	}
	l := r.ledgers[len(r.ledgers)-1]
	if e.Seq == l.stored.Seq && e.Hash != l.stored.Hash {
		return newDivergedError(e.Agent)
	}
	l.addEntry(e)
	return nil
}

func inspectAdminEntry(r *restorer, e *ledger.Entry) error {
	if tenant := ledger.TenantOf(e.Agent); tenant != ledger.Shared {
		normal, ok := memory.ParseTenant(tenant)
		if !ok || normal != tenant || e.Scope != "" && e.Tenant() != tenant {
			return apierror.Invalid("the export's ledger %.200q has an entry outside its tenant, so nothing was stored.", e.Agent)
		}
	}
	if r.sources[e.Agent] == nil {
		r.sources[e.Agent] = &sourceAdmin{Admin: view.NewAdmin(e.Agent)}
	}
	source := r.sources[e.Agent]
	source.entries = append(source.entries, e)
	return source.Apply(e)
}

func newIncomingLedger(ctx context.Context, svc *service.Service, c auth.Caller, name string) (*incomingLedger, error) {
	scope, err := svc.Authorize(c, auth.Write, name)
	agent := string(scope)
	if err == nil && agent != name {
		err = apierror.Invalid("agent_id is not normalised.")
	}
	if err != nil {
		return nil, apierror.WithPrefix(fmt.Sprintf("the export contains %.200q, so nothing was stored", name), err)
	}
	l := &incomingLedger{agent: agent}
	head, err := svc.Repository.Reader().Head(ctx, agent)
	if head != nil {
		l.stored = head.Position()
	}
	return l, cmp.Or(repository.CorruptionErrorsIn(agent, err).Err(), err)
}

func (l *incomingLedger) addEntry(e *ledger.Entry) {
	l.head = e.Position()
	if e.Action == ledger.SetHold || e.Action == ledger.ReleaseHold {
		l.holds = l.holds.Apply(e)
	}
	if e.Seq <= l.stored.Seq {
		l.storedHolds = l.holds
	}
	if !e.IsTombstone() {
		return
	}
	l.erases = true
	if l.stored.Seq > 0 && e.Seq > l.stored.Seq {
		l.tombstones = append(l.tombstones, e)
	}
}

// checkAncestor returns an error if the exported ledger l is shorter than the stored one and not a prefix of it.
func checkAncestor(ctx context.Context, svc *service.Service, l *incomingLedger) error {
	if l.head.Seq >= l.stored.Seq {
		return nil
	}
	for e, err := range svc.Repository.Reader().Read(ctx, l.agent, l.head.Seq-1, 1) {
		if err != nil || e.Position() == l.head {
			return err
		}
	}
	return newDivergedError(l.agent)
}

func newDivergedError(agent string) error {
	return apierror.New(apierror.VersionConflict, "%s has diverged: the export and this store have different histories, so nothing was stored. Restore into an "+
		"empty store, or export the other agents with --agent.", agent)
}
