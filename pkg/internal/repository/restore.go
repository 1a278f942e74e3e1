package repository

import (
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// checkRestoreComplete returns an error if the ledger is partially restored, because a write would fork it.
func (repo *Repository) checkRestoreComplete(ctx context.Context, cached *cacheEntry) error {
	a, isAgent := cached.state.(*Agent)
	_, marked := repo.cfg.Store.(ledger.RestoreMarker)
	if !isAgent || marked && a.Head.Seq > 0 && !a.restored {
		return nil
	}
	head := a.Head
	expectedSeq, err := ledger.RestoredThrough(ctx, repo.cfg.Store, cached.name)
	if err != nil || expectedSeq <= head.Seq {
		return err
	}
	return apierror.New(apierror.Unavailable, "%s is being restored, and has %d of its %d entries. If that restore has stopped, run it again, "+
		"or abandon it with: memanto-mcp restore --abandon --agent %[1]s", cached.name, head.Seq, expectedSeq)
}
