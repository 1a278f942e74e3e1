package backup

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// copyReceipts writes the id and the data of each stored receipt to out.
func copyReceipts(ctx context.Context, store ledger.Receipts, out *spoolWriter) error {
	for row, err := range store.Receipts(ctx, "", receipt.End) {
		if err == nil {
			err = out.writeRecords([]byte(row.ID), row.Data)
		}
		if err != nil {
			return err
		}
	}
	return out.flush()
}

// writeReceipts writes the tenant's part of each copied receipt. missing describes those that are missing or corrupt.
func writeReceipts(ctx context.Context, svc *service.Service, w *evidence.Writer, s *snapshot, copied []block) (missing []string, err error) {
	gap, err := receipt.FindGap(ctx, svc.Receipts)
	if err != nil {
		return nil, err
	}
	if gap != nil {
		missing = append(missing, gap.String())
	}
	permits, err := receipt.ReadPermits(ctx, snapshotReader{s.store, s}, svc.TenantScope())
	if err != nil {
		return nil, err
	}
	for _, b := range copied {
		records, err := s.spool.readRecords(b)
		if err != nil {
			return nil, err
		}
		var receipts []*receipt.Receipt
		for record := range slices.Chunk(records, 2) {
			r, err := receipt.FromRow(ledger.ReceiptRow{ID: string(record[0]), Data: record[1]})
			if broken, ok := errors.AsType[*ledger.Break](err); ok {
				missing = append(missing, broken.Problem)
			} else if err != nil {
				return nil, err
			} else {
				receipts = append(receipts, r)
			}
		}
		if err := applyErasures(ctx, svc.Receipts, permits, receipts); err != nil {
			return nil, err
		}
		if err := applyPendingErasures(ctx, svc, permits, receipts); err != nil {
			missing = append(missing, "it has claims whose erasure was ordered, since their legal holds cannot be read: "+err.Error())
		}
		for _, r := range receipts {
			if part := r.ForTenant(svc.TenantScope()); part != nil {
				if err := w.Receipt(part); err != nil {
					return nil, err
				}
			}
		}
	}
	return missing, nil
}

// snapshotReader is a ledger.Reader whose Read yields a snapshot's whole copy of a ledger, which is all that
// receipt.ReadPermits needs.
type snapshotReader struct {
	ledger.Reader
	snapshot *snapshot
}

func (r snapshotReader) Read(_ context.Context, name string, _ uint64, _ int) iter.Seq2[*ledger.Entry, error] {
	return r.snapshot.readEntries(name)
}

// applyErasures removes from receipts what permits cover and the store has erased since they were copied.
// A permit alone is not enough, since it also covers the receipts that a legal hold keeps.
func applyErasures(ctx context.Context, store ledger.Receipts, permits receipt.Permits, receipts []*receipt.Receipt) error {
	covered := map[string]*receipt.Receipt{}
	var ids []string
	for _, r := range receipts {
		if r.Expired == nil && (mayExpire(permits, r) || erasableMetadata(permits, r) != nil) {
			covered[r.ID], ids = r, append(ids, r.ID)
		}
	}
	if ids == nil {
		return nil
	}
	rows, err := store.GetReceipts(ctx, ids)
	for _, row := range rows {
		stored, err := receipt.FromRow(row)
		if err != nil {
			return err
		}
		r := covered[row.ID]
		if stored.Expired != nil && mayExpire(permits, r) {
			*r = *stored
			continue
		}
		remaining := erasableMetadata(permits, stored)
		r.ClearMetadata(slices.DeleteFunc(erasableMetadata(permits, r), func(field receipt.MetadataField) bool {
			return slices.ContainsFunc(remaining, func(kept receipt.MetadataField) bool { return kept.Field == field.Field })
		}))
	}
	return err
}

// applyPendingErasures removes from receipts the metadata that has a tombstone but is not yet erased in the store, unless
// a legal hold keeps it.
func applyPendingErasures(ctx context.Context, svc *service.Service, permits receipt.Permits, receipts []*receipt.Receipt) error {
	var metadata []receipt.MetadataField
	for _, r := range receipts {
		metadata = append(metadata, erasableMetadata(permits, r)...)
	}
	isHeld, err := svc.Repository.CheckMetadataHolds(ctx, metadata)
	if err != nil {
		return err
	}
	for _, field := range slices.DeleteFunc(metadata, isHeld) {
		field.Receipt.ClearMetadata([]receipt.MetadataField{field})
	}
	return nil
}

// mayExpire reports whether permits let r be emptied for each tenant that it read.
func mayExpire(permits receipt.Permits, r *receipt.Receipt) bool {
	return !slices.ContainsFunc(r.From, func(from receipt.Source) bool { return !permits.AllowsExpiry(ledger.TenantOf(from.Agent), r.ID) })
}

// erasableMetadata returns the metadata fields that r still has and that permits allow to be erased.
func erasableMetadata(permits receipt.Permits, r *receipt.Receipt) (metadata []receipt.MetadataField) {
	for _, field := range r.Matching(func(string) bool { return true }) {
		if permits.AllowsErasure(field.Target()) {
			metadata = append(metadata, field)
		}
	}
	return metadata
}
