package indexer

import (
	"context"
	"errors"
	"fmt"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

// persistIndex rebuilds the persisted index of the agent name, if forced is set or the index is not usable.
func (ix *Indexer) persistIndex(ctx context.Context, name string, forced, verify bool) error {
	if !forced {
		isUsable, err := ix.isIndexUsable(ctx, name, verify)
		if isUsable || err != nil && !NeedsView(err) {
			return err
		}
	}
	file := IndexFile(name)
	token, err := ix.store.AcquireFencingToken(ctx, file)
	if err != nil {
		return err
	}
	var parts [][]byte // stays empty if the ledger is corrupt or short
	_, err = ix.replay(ctx, name, false, func(x *search.Index, _ []memory.Instant) {
		if x.View.Head.Seq >= ix.minIndexedEntries {
			parts = indexfile.Parts(file, x.Sections())
		}
	})
	if err == nil {
		err = ignoreConflict(ix.store.PutBlob(ctx, file, token, parts))
	}
	if err != nil {
		return fmt.Errorf("persisting the index of %s: %w", name, err)
	}
	return nil
}

// isIndexUsable reports whether a persisted index exists, and the entries after it are few and can be applied to it.
// If verify is set, it checks every section.
func (ix *Indexer) isIndexUsable(ctx context.Context, name string, verify bool) (bool, error) {
	file, err := ix.OpenFile(ctx, IndexFile(name))
	if file == nil {
		return false, err
	}
	if verify {
		if err := indexfile.Load(ctx, ix.store, file.RequestAll()); err != nil {
			return false, err
		}
	}
	header, err := search.ReadSnapshotHeader(ctx, ix.store, file)
	if err != nil {
		return false, err
	}
	// A longer tail would cost a cold start about as much as loading the index does.
	maxTail := max(ix.minIndexedEntries/5, header.Head.Seq/100)
	var last ledger.Position
	for e, err := range ix.store.Read(ctx, name, max(header.Head.Seq, 1)-1, int(maxTail)+2) {
		if err != nil {
			return false, err
		}
		if last.Seq == 0 && e.Position() != header.Head || last.Seq > 0 && !header.Outlasts(e) {
			return false, nil
		}
		last = e.Position()
	}
	return last.Seq > 0 && last.Seq <= header.Head.Seq+maxTail, nil
}

// IndexFile returns the blob name of agent's persisted index.
func IndexFile(agent string) string { return "index/" + agent }

// NeedsView reports whether err is a failure of a persisted index that a complete view would avoid, or report more precisely.
func NeedsView(err error) bool {
	return errors.Is(err, search.ErrNeedsView) || errors.Is(err, indexfile.ErrCorrupt) || errors.Is(err, view.ErrBrokenChain) || ledger.IsUnreadable(err)
}

// OpenFile opens the index file name. It returns nil if the file is missing or unreadable by this release.
func (ix *Indexer) OpenFile(ctx context.Context, name string) (*indexfile.File, error) {
	heads, err := ix.store.GetBlobParts(ctx, []ledger.BlobPart{{File: name}})
	if err != nil {
		return nil, err
	}
	return indexfile.Open(name, heads[0]), nil
}
