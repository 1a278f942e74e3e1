package evidence

import "github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"

// Gap describes a missing entry in an exported ledger, as a point-in-time restore can cause.
type Gap struct {
	Agent string `json:"agent_id"`
	// Missing is the seq of the first missing entry, and Beyond the number of later entries that are present.
	Missing uint64 `json:"missing"`
	Beyond  int    `json:"beyond"`
	// Unsafe reports that the entries before the gap cannot be restored alone, because a later entry erases, quarantines or holds their
	// text.
	Unsafe bool `json:"unsafe"`
}

// skipAfterGap reports whether e follows a gap in an agent's ledger, and if so records it in r.gap.
// A gap in an admin ledger remains an error, since it may hide a hold or a wall.
func (r *exportReader) skipAfterGap(e *ledger.Entry) bool {
	if !r.allowGaps || e.Agent != r.chain.Agent || ledger.IsAdmin(e.Agent) {
		return false
	}
	if r.gap == nil && e.Seq > r.chain.Head.Seq+1 {
		r.gap = &Gap{Agent: e.Agent, Missing: r.chain.Head.Seq + 1, Unsafe: r.chain.End() != nil}
	}
	if r.gap == nil {
		return false
	}
	r.Entries++
	r.gap.Beyond++
	r.gap.Unsafe = r.gap.Unsafe || e.IsTombstone() || e.Action == ledger.Quarantine || e.Action == ledger.SetHold
	return true
}

// closeGap ends the current ledger, which has a gap.
func (r *exportReader) closeGap() {
	r.Ledgers++
	r.Heads[r.gap.Agent] = r.chain.Head
	r.Gaps = append(r.Gaps, *r.gap)
	r.gap, r.chain = nil, nil
}
