package indexer

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

// digestBatchSize limits the digests in memory, each of which is far larger than its encoding in a page.
const digestBatchSize = 256

// LoadStale replays the ledgers in s.Stale, and adds them to s.Members. If ctx ends first, the rest stay in s.Stale.
// It returns the corruption errors that it encountered. The digests are cached for the next call.
func (ix *Indexer) LoadStale(ctx context.Context, s *Snapshot) (corruptions []error, err error) {
	keepViews := len(s.Stale) <= MaxProbedAgents
	slices.SortFunc(s.Stale, func(a, b Stale) int { return tenantindex.PageOf(a.Agent) - tenantindex.PageOf(b.Agent) })
	for len(s.Stale) > 0 {
		var names []string
		for _, stale := range s.Stale[:min(len(s.Stale), digestBatchSize)] {
			names = append(names, stale.Agent)
		}
		digests, more, err := ix.computeDigests(ctx, names, keepViews)
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			return nil, err
		}
		if err := ix.addToOverlay(s, digests); err != nil {
			return nil, err
		}
		corruptions = append(corruptions, more...)
		s.Stale = s.Stale[len(names):]
	}
	return corruptions, nil
}

func (ix *Indexer) addToOverlay(s *Snapshot, digests []tenantindex.Digest) error {
	byPage := map[int][]tenantindex.Digest{}
	for _, digest := range digests {
		if n := tenantindex.PageOf(digest.Agent); !digest.Blank {
			byPage[n] = append(byPage[n], digest)
		}
	}
	for n, digests := range byPage {
		old := s.pages[n]
		overlay, err := tenantindex.MergeInMemory(old.overlay, digests)
		if err != nil {
			return err
		}
		s.pages[n] = &cachedPage{file: old.file, page: old.page, overlay: overlay}
		ix.tenantPages(s.tenant)[n].CompareAndSwap(old, s.pages[n])
		for _, digest := range digests {
			s.Members = append(s.Members, overlay.Find(digest.Agent))
		}
	}
	return nil
}

// computeDigests returns a digest for each name, which is blank for a ledger that cannot be read.
func (ix *Indexer) computeDigests(ctx context.Context, names []string, keepViews bool) (_ []tenantindex.Digest, corruptions []error, err error) {
	const maxParallelReplays = 8
	digests := make([]tenantindex.Digest, len(names))
	corruptions = make([]error, len(names))
	var workers errgroup.Group
	workers.SetLimit(maxParallelReplays)
	for i, name := range names {
		digests[i] = tenantindex.BlankDigest(name)
		workers.Go(func() (err error) {
			corruptions[i], err = ix.replay(ctx, name, keepViews, func(x *search.Index, times []memory.Instant) {
				digests[i] = tenantindex.DigestOf(x, times, ix.now())
			})
			return err
		})
	}
	err = workers.Wait()
	return digests, slices.DeleteFunc(corruptions, func(corruption error) bool { return corruption == nil }), err
}
