package backup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/pagination"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// ExportRequest is the input of Export.
type ExportRequest struct {
	// Agent is one agent or a workspace, or empty for all that the caller may operate on.
	Agent  string `json:"agent"`
	Cursor string `json:"cursor"`
}

// ExportPage is the output of Export. The Data of all pages, joined, is the file.
type ExportPage struct {
	Data       string `json:"data"`
	NextCursor string `json:"next_cursor,omitempty"`
	service.ReceiptInfo
}

// exportCursor is the progress of an export.
type exportCursor struct {
	Agent string `json:"agent"`
	// After is the seq of the last entry written from Agent. End is the last seq to write, or 0 until that is chosen.
	After  uint64          `json:"after"`
	End    uint64          `json:"end"`
	Totals evidence.Totals `json:"totals"`
	// LastReceipt is fixed at the export's start, so that no exported receipt refers to entries beyond the export.
	LastReceipt string `json:"last_receipt"`
	// Receipt is the id of the last receipt scanned, once the ledgers are done.
	Receipt string `json:"receipt"`
}

// Export returns one page of the ledgers of req.Agent, with their receipts. Legal holds are included in the admin ledger
// or, if that is not exported, as a list.
func Export(ctx context.Context, svc *service.Service, c auth.Caller, req ExportRequest) (page ExportPage, err error) {
	scope, names, err := resolveExportScope(ctx, svc, c, req.Agent)
	if err != nil {
		return page, err
	}
	at, err := pagination.Decode[exportCursor](req.Cursor)
	if err != nil {
		return page, err
	}
	names, holds, err := addAdminLedgerOrHolds(ctx, svc, c, req.Agent == "", scope, names)
	if err != nil {
		return page, err
	}
	var data strings.Builder
	w := evidence.ResumeWriter(&data, at.Totals)
	if req.Cursor == "" {
		at.LastReceipt = receipt.NewID(svc.ReceiptTime(ctx))
		if w, err = evidence.NewWriter(&data, scope, svc.Repository.Now().Time(), holds); err != nil {
			return page, err
		}
		if err := listWalls(ctx, svc, w, scope, names); err != nil {
			return page, err
		}
	}
	workCtx, cancel := service.WithDeadlineMargin(ctx, paging.ApplyTimeMargin)
	defer cancel()
	isFull := func() bool { return data.Len() >= paging.MaxPageBytes || workCtx.Err() != nil }
	start, _ := slices.BinarySearch(names, at.Agent)
	if at.Receipt != "" {
		start = len(names)
	}
	for i, name := range names[start:] {
		if name != at.Agent {
			at = exportCursor{Agent: name, LastReceipt: at.LastReceipt}
		}
		isDeferred := i > 0 && isFull()
		if !isDeferred && at.End == 0 {
			var found ledgerStats
			found, err = statAfterPurge(ctx, svc, name)
			at.End = found.end
			// Keep a small ledger within one page, so that no erasure can interrupt it.
			isDeferred = i > 0 && found.byteCount <= paging.MaxPageBytes && data.Len()+found.byteCount > paging.MaxPageBytes
		}
		if err == nil && !isDeferred && at.End > 0 {
			err = exportLedger(ctx, svc, w, &at, isFull, &page.ReceiptInfo)
		}
		if err != nil {
			return ExportPage{}, err
		}
		if isDeferred || at.After < at.End {
			at.Totals, err = w.Pause()
			page.Data, page.NextCursor = data.String(), pagination.Encode(at)
			return page, err
		}
	}
	whole := req.Agent == "" && c.HasPermissionOnAll(auth.Operate, scope)
	if done, err := exportReceipts(ctx, svc, c, w, &at, names, whole, isFull); err != nil {
		return ExportPage{}, err
	} else if !done {
		at.Totals, err = w.Pause()
		page.Data, page.NextCursor = data.String(), pagination.Encode(at)
		return page, err
	}
	err = w.Close()
	page.Data = data.String()
	return page, err
}

// exportReceipts writes the part of each receipt that concerns the agents names. Emptied receipts are included only if
// whole, for a whole tenant.
func exportReceipts(
	ctx context.Context, svc *service.Service, c auth.Caller, w *evidence.Writer, at *exportCursor, names []string, whole bool, isFull func() bool,
) (done bool, err error) {
	filter := func(agent string) bool {
		_, found := slices.BinarySearch(names, agent)
		return found
	}
	isOtherTenant := func(t receipt.Trace) bool { return !t.In(svc.TenantScope()) }
	permits, err := receipt.ReadPermits(ctx, svc.Repository.Reader(), svc.TenantScope())
	if err != nil {
		return false, err
	}
	for r, err := range receipt.Between(ctx, svc.Receipts, at.Receipt, at.LastReceipt) {
		if err == nil && erasableMetadata(permits, r) != nil && r.FilterSources(filter) != nil {
			err = applyPendingErasures(ctx, svc, permits, []*receipt.Receipt{r})
		}
		if err != nil {
			return false, wrapExportError(err)
		}
		part := r.FilterSources(filter)
		if whole && r.Expired != nil && !slices.ContainsFunc(r.Expired, isOtherTenant) {
			part = r
		}
		if part != nil && !service.HidesReceipt(c, r) {
			if err := w.Receipt(part); err != nil {
				return false, err
			}
		}
		if at.Receipt = r.ID; isFull() {
			return false, nil
		}
	}
	return true, nil
}

func wrapExportError(err error) error {
	if broken, ok := errors.AsType[*ledger.Break](err); ok {
		return apierror.New(apierror.Unavailable, "%s. Use backup, which omits it and saves the rest.", broken.Problem)
	}
	return err
}

// addAdminLedgerOrHolds prepends the admin ledgers to names if c may export them in full, and otherwise returns the holds as a list.
func addAdminLedgerOrHolds(ctx context.Context, svc *service.Service, c auth.Caller, wholeTenant bool, scope memory.Scope, names []string) ([]string, []evidence.Hold, error) {
	if wholeTenant && c.HasPermissionOnAll(auth.Operate, scope) {
		admins, err := ledger.AdminsForEvidence(ctx, svc.Repository.Reader(), ledger.TenantOf(string(scope)))
		if err != nil {
			return nil, nil, err
		}
		if first, err := statLedger(ctx, svc, admins[0]); err != nil || !first.shared {
			return append(admins, names...), nil, err
		}
	}
	holds, err := overlappingHolds(ctx, svc, c, scope)
	return names, holds, err
}

// statAfterPurge is statLedger, and also purges any erased text that is pending in the ledger.
func statAfterPurge(ctx context.Context, svc *service.Service, name string) (ledgerStats, error) {
	found, err := statLedger(ctx, svc, name)
	if err == nil && found.hasPendingPurge {
		err = purgeErased(ctx, svc, name)
	}
	return found, err
}

// exportLedger writes the next entries as stored, even if their chain is broken, so that verify can detect the break in the export.
func exportLedger(
	ctx context.Context, svc *service.Service, w *evidence.Writer, at *exportCursor, isFull func() bool, page *service.ReceiptInfo,
) error {
	entries, err := readExportBatch(ctx, svc, at, isFull)
	if err != nil {
		return err
	}
	var head ledger.Position
	for _, e := range entries {
		if err := w.Entry(e); err != nil {
			return err
		}
		if head = e.Position(); head.Seq >= at.End || isFull() {
			break
		}
	}
	at.After = head.Seq
	if !ledger.IsAdmin(at.Agent) {
		page.AddReceiptItems(receipt.Item{Agent: at.Agent, Read: head, Whole: true})
	}
	if at.After < at.End {
		return nil
	}
	return w.EndLedger(at.Agent, head)
}

// resolveExportScope returns the scope id, or the tenant if id is empty, and the agents in it.
func resolveExportScope(ctx context.Context, svc *service.Service, c auth.Caller, id string) (memory.Scope, []string, error) {
	if id == "" {
		names, err := svc.ListOperableLedgers(ctx, c)
		return svc.TenantScope(), names, err
	}
	scope, err := svc.Authorize(c, auth.Operate, id)
	if err != nil {
		return "", nil, err
	}
	names, err := svc.ListExistingLedgers(ctx, c, auth.Operate, scope)
	if err == nil && len(names) == 0 {
		err = service.ErrNoAgent(scope)
	}
	return scope, names, err
}

// listWalls writes the active walls that cover any of names, so that a restore cannot bypass them.
func listWalls(ctx context.Context, svc *service.Service, w *evidence.Writer, scope memory.Scope, names []string) error {
	agents := slices.DeleteFunc(slices.Clone(names), ledger.IsAdmin)
	return svc.Repository.ReadAdmins(ctx, scope, func(admin *view.Admin) (err error) {
		if slices.Contains(names, admin.Agent) {
			return nil
		}
		for _, wall := range admin.StoredWalls {
			walled := auth.Owner(wall.Person)
			walled.Deny = []memory.Scope{wall.Scope}
			if slices.ContainsFunc(agents, func(name string) bool { return !walled.HasPermission(auth.Read, memory.Scope(name)) }) {
				err = errors.Join(err, w.Wall(evidence.Wall{Person: wall.Person, Scope: wall.Scope, Since: wall.Since}))
			}
		}
		return err
	})
}

// overlappingHolds returns the admin ledger's holds that overlap scope.
func overlappingHolds(ctx context.Context, svc *service.Service, c auth.Caller, scope memory.Scope) (holds []evidence.Hold, err error) {
	err = svc.Repository.ReadAdmins(ctx, scope, func(admin *view.Admin) error {
		holds = append(holds, listHolds(admin, func(held memory.Scope) bool {
			return svc.CanOperateOn(c, held) && (scope.Covers(held) || held.Covers(scope))
		})...)
		return nil
	})
	return holds, err
}

// listHolds returns an admin ledger's holds, released ones too, as an export lists them.
func listHolds(admin *view.Admin, filter func(memory.Scope) bool) (holds []evidence.Hold) {
	for _, h := range admin.Holds {
		if !filter(h.Scope) {
			continue
		}
		reason, written := admin.AnnotationAt(h.Seq)
		holds = append(holds, evidence.Hold{
			Scope: h.Scope, Since: h.Since.Time(), Released: h.Released,
			Reason: reason, ReasonErased: written && reason == "",
		})
	}
	return holds
}

// ledgerStats is what an export needs to know about a ledger before writing it.
type ledgerStats struct {
	end       uint64
	byteCount int
	// shared is true if the ledger has another tenant's entries, as only a shared admin ledger can.
	shared          bool
	hasPendingPurge bool
}

func statLedger(ctx context.Context, svc *service.Service, name string) (found ledgerStats, err error) {
	for e, err := range svc.Repository.Reader().Read(ctx, name, 0, 0) {
		if err != nil {
			return found, cmp.Or(repository.CorruptionErrorsIn(name, err).Err(), err)
		}
		found.end, found.byteCount = e.Seq, found.byteCount+estimateLineBytes(e)
		found.shared = found.shared || !svc.IsTenantEntry(e)
		found.hasPendingPurge = found.hasPendingPurge || e.PurgePending
	}
	return found, nil
}
