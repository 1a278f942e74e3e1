package review

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// staleReviewPrefix starts the review id of a memory with stale dependencies.
const staleReviewPrefix = "doubt-"

// staleMemory is a version that needs review, with the current state of what it depends on.
type staleMemory struct {
	Item
	// links points at the current version of each dependency that the caller can read.
	links []ledger.Link
}

// findStaleMemories returns the memories of the named agents that need review.
// Each review id ends in a digest of the versions involved, so that a verdict applies only to what the reviewer saw.
func findStaleMemories(ctx context.Context, s *service.Service, c auth.Caller, names []string) (stale []staleMemory, _ error) {
	err := s.FollowLinks(ctx, c, names, repository.MinSeqs{}, func(views service.ViewLookup) {
		stale = nil
		graph := view.DependencyGraph{View: views, Known: memory.Forever, Clock: s.Repository.Now()}
		for _, name := range names {
			v := views(name)
			if v == nil {
				continue
			}
			listed, at := map[string]bool{}, graph.ReadTimeIn(v)
			for _, i := range v.DependentIndexes() {
				version := v.Version(i)
				if listed[version.ID] || !v.IsCurrentOrUpcoming(i, at) || graph.StaleDependencies(version.BasedOn) == nil {
					continue
				}
				listed[version.ID] = true
				hit := service.NewHit(search.Hit{View: v, Version: i, Score: 1}, at)
				links, lastVersions := currentLinks(&graph, version.BasedOn)
				digest := sha256.Sum256(fmt.Appendln(nil, hit.LastVersion, links, lastVersions))
				stale = append(stale, staleMemory{links: links, Item: Item{
					ID: service.FormatReviewID(name, fmt.Sprintf("%s%s-%x", staleReviewPrefix, version.ID, digest[:4])), Kind: "needs_review",
					AgentID: name, MemoryID: version.ID, Principal: hit.Principal, At: hit.Metadata.CreatedAt, Memory: &hit,
				}})
			}
		}
	})
	return stale, err
}

// currentLinks returns links to the current version of each of stored, and the last version number of each.
// It omits a memory that is erased, in quarantine or not readable.
func currentLinks(graph *view.DependencyGraph, stored []ledger.Link) (links []ledger.Link, lastVersions []int) {
	for _, link := range stored {
		v := graph.View(link.Agent)
		if v == nil || v.History(link.MemoryID) == nil || v.QuarantineOf(link.MemoryID) != nil {
			continue
		}
		if current, version := v.LinkTo(link.MemoryID, graph.ReadTimeIn(v)); version.Content != "" {
			links, lastVersions = append(links, current), append(lastVersions, len(v.History(link.MemoryID)))
		}
	}
	return links, lastVersions
}

// decideStale applies a verdict on a stale memory. An approval links it to the current versions of its dependencies, and a
// rejection retracts it.
func decideStale(ctx context.Context, s *service.Service, d *decision) error {
	if d.verdict != ledger.Approved && d.verdict != ledger.Rejected {
		return apierror.Invalid("that verdict is for a conflict. Pass approve if the memory is still true, or reject to retract it.")
	}
	stale, err := findStaleMemories(ctx, s, d.caller, []string{d.result.AgentID})
	if err != nil {
		return err
	}
	memoryID, _, _ := strings.Cut(strings.TrimPrefix(d.id, staleReviewPrefix), "-")
	index := slices.IndexFunc(stale, func(m staleMemory) bool { return m.MemoryID == memoryID })
	if index < 0 {
		return newNotFoundError(d.result.ID)
	}
	reviewed := &stale[index]
	if reviewed.ID != d.result.ID {
		return apierror.New(apierror.VersionConflict, "the memory, or one that it is based on, has changed since this review was listed. List the reviews again.")
	}
	change := write.UpdateRequest{
		AgentID: d.result.AgentID, MemoryID: memoryID, Reason: d.reason,
		Version: &reviewed.Memory.Version, LaterPeriods: timeline.Keep, ExpectedVersion: &reviewed.Memory.LastVersion,
	}
	if d.verdict == ledger.Rejected {
		change.Retract, d.result.Effect = new(true), "The memory is retracted."
	} else {
		change.BasedOn, change.Links = []string{"none"}, reviewed.links
		d.result.Effect = "The memory now depends on the current versions in based_on. It needs review only while one of those does."
	}
	written, err := write.Update(ctx, s, d.caller, change)
	d.result.MemoryID, d.result.Ledger = memoryID, written.Ledger
	return err
}
