package erasure

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// ExemptMemory is an expired memory that is kept because it is in use.
type ExemptMemory struct {
	AgentID  string `json:"agent_id"`
	MemoryID string `json:"memory_id"`
	// Why is pinned, instruction, due, promised or review.
	Why string `json:"why"`
}

// exemptionReason returns why an expired memory is kept, or "". A rule with a type condition allows no exemption for that type,
// other than a pending review.
func (r *retention) exemptionReason(v *view.View, last *view.Version, rules []*retentionRule) string {
	for _, review := range v.ReviewsOf(last.ID) {
		if v.IsPending(review) && r.isRetained(v.Agent, review.Written.Recorded, rules) {
			return "review"
		}
	}
	for _, i := range v.History(last.ID) {
		version, status := v.Version(i), v.Status(i, v.Present(r.now))
		isCurrent := (status == view.Current || status == view.Upcoming) && !version.Retraction && version.Content != ""
		namesType := func(rule *retentionRule) bool { return rule.memoryType == version.Type }
		if reason := inUseReason(&version.Fields); isCurrent && reason != "" && !slices.ContainsFunc(rules, namesType) {
			return reason
		}
	}
	return ""
}

func inUseReason(f *memory.Fields) string {
	switch {
	case f.Pinned:
		return "pinned"
	case f.Type == "instruction":
		return "instruction"
	case f.Done:
		return ""
	case f.DueAt != memory.NotDue:
		return "due"
	case f.Type == "commitment":
		return "promised"
	}
	return ""
}
