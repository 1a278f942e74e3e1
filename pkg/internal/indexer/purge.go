package indexer

import (
	"context"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/retry"
)

// PurgeAgent removes all terms of the agent name from the persisted indexes. Call it after storing a tombstone.
// Any later builder reads that tombstone, so a blob that never had a fencing token needs no change.
func (ix *Indexer) PurgeAgent(ctx context.Context, name string) error {
	if ledger.IsAdmin(name) {
		return nil
	}
	tenant, n := ledger.TenantPrefix(name), tenantindex.PageOf(name)
	index, page := IndexFile(name), tenantindex.FileOf(tenant, n)
	defer ix.tenantPages(tenant)[n].Store(nil)
	tokens, err := ix.store.GetBlobParts(ctx, []ledger.BlobPart{{File: index, Number: ledger.FencingTokenPart}, {File: page, Number: ledger.FencingTokenPart}})
	if err != nil {
		return err
	}
	if tokens[0] != nil {
		ix.RequestIndex(name)
		err = ix.withFencingToken(ctx, index, func(token string) error { return ix.store.PutBlob(ctx, index, token, nil) })
	}
	if err != nil || tokens[1] == nil {
		return err
	}
	return ix.withFencingToken(ctx, page, func(token string) error {
		old, err := ix.loadFullPage(ctx, page)
		if err != nil {
			return err
		}
		if old == nil {
			return ix.store.PutBlob(ctx, page, token, nil)
		}
		return ix.putPage(ctx, page, token, old, []tenantindex.Digest{tenantindex.BlankDigest(name)})
	})
}

// withFencingToken calls change with a new fencing token for file, and retries while other processes invalidate it.
func (ix *Indexer) withFencingToken(ctx context.Context, file string, change func(token string) error) error {
	return retry.Policy{InitialDelay: 4 * time.Millisecond, MaxDelay: time.Second, MaxAttempts: 10}.On(ctx, ledger.ErrConflict, func() error {
		token, err := ix.store.AcquireFencingToken(ctx, file)
		if err != nil {
			return err
		}
		return change(token)
	})
}
