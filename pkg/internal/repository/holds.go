package repository

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// Holds is a snapshot of the legal holds in the admin ledgers.
type Holds struct {
	view.Holds
	adminLedger AdminLedger
}

// Holds returns the current holds of the admin ledgers that apply to scope.
func (repo *Repository) Holds(ctx context.Context, scope memory.Scope) (holds Holds, err error) {
	holds.adminLedger, err = repo.AdminLedgerOf(ctx, scope, func(admin *view.Admin) { holds.Holds = append(holds.Holds, admin.Holds...) })
	return holds, err
}

// HoldsForAgent is like Holds for one agent.
func (repo *Repository) HoldsForAgent(ctx context.Context, agent string) (Holds, error) {
	return repo.Holds(ctx, memory.Scope(agent))
}

// Covers reports whether an active hold applies to a.
func (h Holds) Covers(a *Agent) bool { return len(h.ForAgent(&a.Ledger)) > 0 }

// CheckReceiptHolds returns a predicate that reports whether one of receipts involves an agent that is under a hold or has an unreadable ledger.
// Code that removes data from receipts calls it again after storing the tombstone, so that it misses no earlier hold in any ledger.
func (repo *Repository) CheckReceiptHolds(ctx context.Context, receipts []*receipt.Receipt) (isHeld func(*receipt.Receipt) bool, err error) {
	held := map[string]bool{}
	for _, r := range receipts {
		for _, from := range r.From {
			held[from.Agent] = true
		}
	}
	isHeld = func(r *receipt.Receipt) bool {
		return slices.ContainsFunc(r.From, func(from receipt.Source) bool { return held[from.Agent] })
	}
	if len(held) == 0 {
		return isHeld, nil
	}
	holds, err := repo.Holds(ctx, memory.TenantScope(ledger.TenantFromContext(ctx)))
	if err != nil {
		return isHeld, err
	}
	_, err = repo.ForEach(ctx, slices.Sorted(maps.Keys(held)), func(a *Agent) error {
		held[a.Agent] = holds.Covers(a)
		return nil
	})
	return isHeld, err
}

// CheckMetadataHolds is the same check for the receipts of claims.
func (repo *Repository) CheckMetadataHolds(ctx context.Context, claims []receipt.MetadataField) (isHeld func(receipt.MetadataField) bool, err error) {
	var receipts []*receipt.Receipt
	for _, claim := range claims {
		receipts = append(receipts, claim.Receipt)
	}
	held, err := repo.CheckReceiptHolds(ctx, receipts)
	return func(claim receipt.MetadataField) bool { return held(claim.Receipt) }, err
}

// AddPreconditions makes the current append to a conditional on h.
// If the tenant gets another hold before the tombstones are stored, BuildEntries runs again.
func (h Holds) AddPreconditions(a *Agent) {
	for _, end := range h.adminLedger.ends {
		a.AddPrecondition(end)
	}
}

// MarkCopy records that a restore is about to extend agent's ledger to seq. A ledger is a copy while a restore wrote its last entry.
// Its source may keep growing, so an implicit entry, such as a hold's, would fork it.
func (repo *Repository) MarkCopy(ctx context.Context, agent string, seq uint64) error {
	return ledger.SetMetadata(ctx, repo.cfg.Store, ledger.RestoreKey(agent), strconv.FormatUint(seq, 10))
}

// IsCopy reports whether the ledger of a was restored and has not been written to since.
func (repo *Repository) IsCopy(ctx context.Context, a *Agent) (bool, error) {
	restored, err := ledger.RestoredThrough(ctx, repo.cfg.Store, a.Agent)
	return restored > 0 && a.Head.Seq <= restored, err
}
