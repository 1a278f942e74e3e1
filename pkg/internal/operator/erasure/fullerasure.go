package erasure

import (
	"context"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// fullErasure describes a purge of entire agents. A receipt's metadata is erased if it read such an agent, and no agent
// that it read has a memory left.
type fullErasure struct {
	// covers reports whether the purge applies to a read of agent at readAt.
	covers func(agent string, readAt memory.Instant) bool
	// erases reports whether the purge erases a memory.
	erases func(v *view.View, memoryID string) bool
}

// newFullErasure returns the fullErasure of all agents in selector.
func newFullErasure(selector memory.Selector) *fullErasure {
	return &fullErasure{
		covers: func(agent string, _ memory.Instant) bool { return selector.Covers(agent) },
		erases: func(v *view.View, _ string) bool { return selector.Covers(v.Agent) },
	}
}

// fullErasure returns the fullErasure of the rules that have no type or tag condition. It returns nil if there are none,
// or if a receipts rule sets the receipts' retention.
func (r *retention) fullErasure() *fullErasure {
	isUnconditional := func(rule retentionRule) bool { return rule.memoryType == "" && rule.tag == "" }
	if !slices.ContainsFunc(r.rules, isUnconditional) || slices.ContainsFunc(r.rules, func(rule retentionRule) bool { return rule.receipts }) {
		return nil
	}
	// Evaluating a rule marks it as used and records exemptions, so this works on a copy.
	scratch := retention{rules: slices.Clone(r.rules), now: r.now, workspaces: r.workspaces}
	return &fullErasure{
		covers: func(agent string, readAt memory.Instant) bool {
			rules, isCovered := scratch.rulesFor(agent, &view.Version{})
			return isCovered && !scratch.isRetained(agent, readAt, rules)
		},
		erases: func(v *view.View, memoryID string) bool { return scratch.findExpired(v, memoryID) != nil },
	}
}

// fullErasureSelector selects the receipt metadata for one page of a fullErasure.
type fullErasureSelector struct {
	*fullErasure
	svc    *service.Service
	caller auth.Caller
	holds  repository.Holds
	// previewedAt is when the page was first previewed.
	previewedAt memory.Instant
	// isRetained caches, by agent, whether it is under a hold or has a memory left after the purge.
	isRetained map[string]bool
	lastReadID string
}

// selectMetadata returns the metadata in all rows of the read that row belongs to, if it is to be erased.
func (s *fullErasureSelector) selectMetadata(ctx context.Context, row *receipt.Receipt) (metadata []receipt.MetadataField, err error) {
	anyText := func(string) bool { return true }
	readID, _, isContinuation := strings.Cut(row.ID, ".")
	isCovered := func(from receipt.Source) bool { return s.covers(from.Agent, memory.At(row.At, memory.Always)) }
	if readID == s.lastReadID || !isContinuation && row.Matching(anyText) == nil || !slices.ContainsFunc(row.From, isCovered) {
		return nil, nil
	}
	if s.isOwnPreview(row) {
		return nil, nil
	}
	s.lastReadID = readID
	rows, err := receipt.Find(ctx, s.svc.Receipts, readID)
	if err != nil {
		return nil, err
	}
	for _, r := range rows {
		if mayOperateOnAll(s.svc, s.caller, r) {
			metadata = append(metadata, r.Matching(anyText)...)
		}
	}
	if metadata == nil {
		return nil, nil
	}
	for _, r := range rows {
		for _, from := range r.From {
			if isRetained, err := s.checkRetained(ctx, from.Agent); isRetained || err != nil {
				return nil, err
			}
		}
	}
	return metadata, nil
}

// isOwnPreview reports whether row is the receipt of this purge's preview, which the confirmation must not count as a change.
func (s *fullErasureSelector) isOwnPreview(row *receipt.Receipt) bool {
	return (row.Tool == "erase" || row.Tool == "retention") && row.Principal == s.caller.Name && !row.At.Before(s.previewedAt.Time())
}

// checkRetained reports whether agent keeps any memory. A corrupt or inaccessible agent counts as retained.
func (s *fullErasureSelector) checkRetained(ctx context.Context, agent string) (isRetained bool, err error) {
	if !memory.Scope(agent).IsAgent() { // the scope of a name check
		return false, nil
	}
	isRetained, isCached := s.isRetained[agent]
	if isCached {
		return isRetained, nil
	}
	isRetained = true
	if s.svc.CanOperateOn(s.caller, memory.Scope(agent)) {
		_, err = s.svc.Repository.ForEach(ctx, []string{agent}, func(a *repository.Agent) error {
			isRetained = s.holds.Covers(a) || s.hasMemoryLeft(a.View)
			return nil
		})
	}
	s.isRetained[agent] = isRetained
	return isRetained, err
}

func (s *fullErasureSelector) hasMemoryLeft(v *view.View) bool {
	for i := range v.Len() {
		if version := v.Version(i); version.Content != "" && !s.erases(v, version.ID) {
			return true
		}
	}
	return false
}
