package erasure

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// ReceiptExpiry reports the effect of retention on receipts.
type ReceiptExpiry struct {
	Before  time.Time `json:"before"`
	Expired int       `json:"expired"`
	// Held counts the receipts that are kept because they read an agent under a legal hold.
	Held int `json:"held"`
}

// expiriesPerPage is the number of receipts that are emptied after one check of the holds.
const expiriesPerPage = 2000

// retainReceipts empties one page of the receipts older than before whose ids sort after after. Their ids and hashes
// remain, so the checkpoints that sealed them still verify.
func retainReceipts(ctx context.Context, svc *service.Service, c auth.Caller, p *purge, before time.Time, after string) error {
	expired, err := findExpiredReceipts(ctx, svc, &p.Page, before, after)
	if err != nil {
		return err
	}
	isHeld, err := svc.Repository.CheckReceiptHolds(ctx, expired)
	if err != nil {
		return err
	}
	count := len(expired)
	expired = slices.DeleteFunc(expired, isHeld)
	for _, r := range expired {
		p.AddAction(r.ID, 0, 0)
	}
	p.result.ErasureReport = NewErasureReport(svc, c, ScanResult{}, nil, nil)
	p.result.Reason = p.reason
	p.result.Reads = &ReceiptExpiry{Before: before.UTC(), Expired: len(expired), Held: count - len(expired)}
	isConfirmed, err := p.Decide(&p.result.ConfirmResult)
	if !isConfirmed {
		return err
	}
	p.result.Reads.Expired, err = expireReceipts(ctx, svc, c, expired, before)
	p.result.Reads.Held = count - p.result.Reads.Expired
	return err
}

// expireReceipts appends the expiry entry, empties those of due that are not under a hold by then, and returns their count.
func expireReceipts(ctx context.Context, svc *service.Service, c auth.Caller, expired []*receipt.Receipt, before time.Time) (int, error) {
	tombstone := ledger.Header{Action: ledger.ExpireReceipts, Scope: string(svc.TenantScope()), ValidTo: before}
	if err := appendReceiptTombstones(ctx, svc, c, &ledger.Entry{Header: tombstone}); err != nil {
		return 0, err
	}
	isHeld, err := svc.Repository.CheckReceiptHolds(ctx, expired)
	if err != nil {
		return 0, err
	}
	expired = slices.DeleteFunc(expired, isHeld)
	return len(expired), receipt.Expire(ctx, svc.Receipts, expired)
}

func findExpiredReceipts(ctx context.Context, svc *service.Service, p *paging.Page, before time.Time, after string) (expired []*receipt.Receipt, err error) {
	scanCtx, cancel := service.WithDeadlineMargin(ctx, paging.ApplyTimeMargin)
	defer cancel()
	for r, err := range receipt.Between(ctx, svc.Receipts, after, receipt.Bound(before)) {
		if err != nil {
			return nil, err
		}
		isInaccessible := slices.ContainsFunc(r.From, func(from receipt.Source) bool { return !svc.TenantScope().Covers(memory.Scope(from.Agent)) })
		if r.Expired == nil && !isInaccessible {
			expired = append(expired, r)
		}
		last := paging.AtReceipt(r.ID)
		if len(expired) == expiriesPerPage || last == p.Until || !p.HasFixedEnd && scanCtx.Err() != nil {
			p.Next = last
			break
		}
	}
	return expired, nil
}

// appendReceiptTombstones appends tombstones to the admin ledger. Without them, a verifier reports an emptied receipt or erased
// metadata as tampering.
func appendReceiptTombstones(ctx context.Context, svc *service.Service, c auth.Caller, tombstones ...*ledger.Entry) error {
	buildEntries := func(*view.Admin, memory.Instant) (iter.Seq[*ledger.Entry], error) {
		var copies []*ledger.Entry // each attempt seals its entries, so a retry needs new ones
		for _, tombstone := range tombstones {
			copies = append(copies, new(*tombstone))
		}
		return repository.Entries(copies...), nil
	}
	return svc.Repository.AppendTenantAdmin(ctx, c, svc.TenantScope(), repository.Write[*view.Admin]{BuildEntries: buildEntries})
}
