package backup

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// receiptBatchSize is the number of exported receipts that are compared with the store in one read.
const receiptBatchSize = 2000

// receiptDiff is the changes that a batch of exported receipts makes to the store.
type receiptDiff struct {
	added []*receipt.Receipt
	// erased is the stored metadata that is erased in the export.
	erased []receipt.MetadataField
	// resumed is true if the store has receipts from an interrupted run of this import.
	resumed bool
}

// inspectReceipts validates and counts the receipts of export, and picks an import number above any that they have.
func inspectReceipts(ctx context.Context, svc *service.Service, r *restorer, export evidence.Export) (err error) {
	if r.importNumber, err = receipt.Imports(ctx, svc.Receipts); err != nil {
		return err
	}
	for read, err := range export.Receipts() {
		if err != nil {
			return err
		}
		isOtherTenant := slices.ContainsFunc(read.Traces(), func(t receipt.Trace) bool { return !t.In(svc.TenantScope()) })
		if isOtherTenant {
			return svc.NewTenantMismatchError("a receipt in the export")
		}
		r.importNumber = max(r.importNumber, read.Imported)
	}
	r.importNumber++
	return forEachReceiptDiff(ctx, svc, r, export, func(a *receiptDiff) error {
		r.Receipts += len(a.added)
		return nil
	})
}

// restoreReceipts adds the receipts that the store lacks. No seal covers them until it has finished.
func restoreReceipts(ctx context.Context, svc *service.Service, r *restorer, export evidence.Export) error {
	hasImported := false
	err := forEachReceiptDiff(ctx, svc, r, export, func(a *receiptDiff) error {
		hasImported = hasImported || a.resumed || a.added != nil
		if err := appendMissingTombstones(ctx, svc, r, a); err != nil {
			return err
		}
		if err := receipt.EraseMetadata(ctx, svc.Receipts, a.erased); err != nil {
			return err
		}
		return repository.RunParallel(len(a.added), func(i int) error { return receipt.Put(ctx, svc.Receipts, a.added[i]) })
	})
	if err != nil || !hasImported {
		return err
	}
	return receipt.FinishImport(ctx, svc.Receipts, r.importNumber, r.exportedAt)
}

func forEachReceiptDiff(ctx context.Context, svc *service.Service, r *restorer, export evidence.Export, visit func(*receiptDiff) error) error {
	var batch []*receipt.Receipt
	flush := func() error {
		if batch == nil {
			return nil
		}
		found, err := diffReceipts(ctx, svc, batch, r.importNumber)
		if batch = nil; err != nil {
			return err
		}
		return visit(found)
	}
	for read, err := range export.Receipts() {
		if err == nil && len(batch) == receiptBatchSize {
			err = flush()
		}
		if err != nil {
			return err
		}
		batch = append(batch, read)
	}
	return flush()
}

// extraRowMarker marks the id of an additional row of a receipt, part of which another matter's export has restored.
const extraRowMarker = ".x"

// diffReceipts compares batch with the store. It never rewrites a stored receipt, so erased metadata is not restored.
func diffReceipts(ctx context.Context, svc *service.Service, batch []*receipt.Receipt, number int) (*receiptDiff, error) {
	rowOf := func(r *receipt.Receipt) string { return strings.Split(r.ID, extraRowMarker)[0] }
	stored := map[string][]*receipt.Receipt{}
	for _, r := range batch {
		stored[rowOf(r)] = nil
	}
	first, last := batch[0].ID[:receipt.IDLength], batch[len(batch)-1].ID[:receipt.IDLength]
	for local, err := range receipt.Between(ctx, svc.Receipts, receipt.JustBefore(first), last+"/") {
		if err != nil {
			return nil, err
		}
		if rows, isInBatch := stored[rowOf(local)]; isInBatch {
			stored[rowOf(local)] = append(rows, local)
		}
	}
	found := &receiptDiff{}
	for _, r := range batch {
		row := rowOf(r)
		for _, local := range stored[row] {
			found.resumed = found.resumed || local.Imported == number
			found.erased = append(found.erased, erasedMetadata(r, local)...)
		}
		if rest := missingPart(r, stored[row]); rest != nil {
			rest.Imported = number
			if taken := slices.ContainsFunc(stored[row], func(local *receipt.Receipt) bool { return local.ID == r.ID }); taken {
				rest.ID = fmt.Sprintf("%s%s%06d", row, extraRowMarker, number)
			}
			found.added = append(found.added, rest)
		}
	}
	return found, nil
}

// missingPart returns the part of r that is not in rows, the stored rows of the same read, or nil.
func missingPart(r *receipt.Receipt, rows []*receipt.Receipt) *receipt.Receipt {
	rest := *r
	rest.From = slices.Clone(r.From)
	for _, local := range rows {
		if r.Expired != nil || local.Expired != nil {
			if local.ID == r.ID {
				return nil
			}
			continue
		}
		rest.ClearMetadata(local.Erased())
		rest.From = slices.DeleteFunc(rest.From, func(from receipt.Source) bool {
			return slices.ContainsFunc(local.From, func(known receipt.Source) bool { return known.Agent == from.Agent })
		})
	}
	if len(rest.From)+len(rest.Expired) == 0 {
		return nil
	}
	return &rest
}

// erasedMetadata returns the metadata of local that is erased in exported.
func erasedMetadata(exported, local *receipt.Receipt) []receipt.MetadataField {
	return slices.DeleteFunc(local.Matching(func(string) bool { return local.Erasable() }), func(field receipt.MetadataField) bool {
		return !slices.ContainsFunc(exported.Erased(), func(erased receipt.MetadataField) bool { return erased.Target() == field.Target() })
	})
}

// appendMissingTombstones appends the tombstones that the store lacks for the erased parts of a. Metadata under a legal hold in this
// store is kept.
func appendMissingTombstones(ctx context.Context, svc *service.Service, r *restorer, a *receiptDiff) error {
	dropHeld := func() error {
		isHeld, err := svc.Repository.CheckMetadataHolds(ctx, a.erased)
		a.erased = slices.DeleteFunc(a.erased, isHeld)
		return err
	}
	plan := func(*view.Admin, memory.Instant) (iter.Seq[*ledger.Entry], error) {
		permits, err := receipt.ReadPermits(ctx, svc.Repository.Reader(), svc.TenantScope())
		return repository.Entries(a.buildTombstones(svc.TenantScope(), permits)...), err
	}
	if err := dropHeld(); err != nil {
		return err
	}
	if err := svc.Repository.AppendTenantAdmin(ctx, r.caller, svc.TenantScope(), repository.Write[*view.Admin]{BuildEntries: plan}); err != nil {
		return err
	}
	return dropHeld()
}

func (a *receiptDiff) buildTombstones(tenant memory.Scope, permits receipt.Permits) []*ledger.Entry {
	metadata := slices.Clone(a.erased)
	var emptiedUntil time.Time
	for _, r := range a.added {
		metadata = append(metadata, r.Erased()...)
		if slices.ContainsFunc(r.Expired, func(t receipt.Trace) bool { return !permits.AllowsExpiry(t.Tenant, r.ID) }) {
			emptiedUntil, _ = receipt.TimeOf(r.ID) // it was checked when the receipt was decoded
		}
	}
	tombstones := receipt.NewTombstones(tenant, slices.DeleteFunc(metadata, func(field receipt.MetadataField) bool { return permits.AllowsErasure(field.Target()) }))
	if !emptiedUntil.IsZero() {
		expiry := ledger.Header{Action: ledger.ExpireReceipts, Scope: string(tenant), ValidTo: emptiedUntil.Add(time.Millisecond)}
		tombstones = append(tombstones, &ledger.Entry{Header: expiry})
	}
	return tombstones
}
