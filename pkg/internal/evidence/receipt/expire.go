package receipt

import (
	"cmp"
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/retry"
)

// Expire removes the content of receipts, which must be sorted by id, and rebuilds the index segments that contain them.
func Expire(ctx context.Context, store Store, receipts []*Receipt) error {
	var ids []string
	tenants := map[string]bool{}
	for _, r := range receipts {
		ids = append(ids, r.ID)
		for _, from := range r.From {
			tenants[ledger.TenantOf(from.Agent)] = true
		}
	}
	firstErr := retry.WriteConflict.On(ctx, ledger.ErrConflict, func() error { return expireRows(ctx, store, ids) })
	for tenant := range tenants {
		ctx := ledger.WithTenant(ctx, tenant)
		x, err := openIndex(ctx, store, tenant)
		for segment := 0; segment < len(x.ends) && err == nil; segment++ {
			if after, before := x.idRange(segment); after < receipts[len(receipts)-1].ID && receipts[0].ID < before {
				err = retry.WriteConflict.On(ctx, ledger.ErrConflict, func() error { return x.rebuild(ctx, segment) })
			}
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

func expireRows(ctx context.Context, store Store, ids []string) error {
	rows, err := store.GetReceipts(ctx, ids)
	if len(rows) == 0 || err != nil {
		return err
	}
	var changes []ledger.ReceiptChange
	for _, row := range rows {
		r, err := FromRow(row)
		if err != nil {
			return err
		}
		emptied, err := r.Expire().Row()
		if err != nil {
			return err
		}
		changes = append(changes, ledger.ReceiptChange{Old: row, Data: emptied.Data})
	}
	return store.RewriteReceipts(ctx, changes)
}
