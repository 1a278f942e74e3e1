package rollback

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/review"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// The values of Undo.Action.
const (
	undoRetract    = "retract"
	undoRestore    = "restore"
	undoReject     = "reject"
	undoQuarantine = "quarantine"
	undoRevoke     = "revoke"
	undoSkip       = "skip"
	undoDone       = "already_undone"
)

// Undo is the rollback's action on one memory, proposal, quarantine, key or other entry.
type Undo struct {
	AgentID  string `json:"agent_id"`
	MemoryID string `json:"memory_id"`
	Key      string `json:"key,omitempty"`
	// Versions are those that the principal wrote, proposed, approved or released from quarantine in the range.
	Versions []int `json:"versions,omitempty"`
	// Action is retract, restore, reject (a proposal), quarantine (again), revoke (a key), skip or already_undone.
	Action string `json:"action"`
	// Restores is the number of the restored version.
	Restores int `json:"restores,omitzero"`
	// Left is true if part of the principal's change may remain and needs manual follow-up, which Note describes.
	Left bool   `json:"left,omitzero"`
	Note string `json:"note,omitempty"`
	// Text is the start of the principal's last content. It is set only in a preview.
	Text string `json:"text,omitempty"`
	// Returns is the start of the restored content. It is set only in a preview.
	Returns string `json:"returns,omitempty"`

	// first is the seq of the principal's first entry, which determines the page. last is that of the last entry that the
	// plan depends on.
	first, last       uint64
	written, restored *view.Version
	newVersions       []timeline.Version
	review            string
	// affectedVersions are the versions that contain any of the principal's changes, regardless of author.
	affectedVersions []int
}

// rollbackTarget is the principal and time range to undo.
type rollbackTarget struct {
	// principal is a full principal, or a bare name that matches any kind.
	principal string
	period    audit.Period
	// matchedPrincipals has each recorded principal that matched.
	matchedPrincipals map[string]bool
	// createdKeys has the keys that it created, transitively.
	createdKeys []string
	// reportedKeys has the (agent, key) pairs for which the page already reports a write.
	reportedKeys map[[2]string]bool
}

func newTarget(name string, period audit.Period) *rollbackTarget {
	name = strings.TrimSpace(name)
	if folded := memory.FoldCase(name); strings.HasPrefix(folded, "key:") {
		name = folded
	}
	return &rollbackTarget{principal: name, period: period, matchedPrincipals: map[string]bool{}, reportedKeys: map[[2]string]bool{}}
}

// matches reports whether an action by principal at time at is to be undone.
func (c *rollbackTarget) matches(principal string, at memory.Instant) bool {
	if !c.period.Contains(at) {
		return false
	}
	if principal != c.principal && (strings.Contains(c.principal, ":") || !auth.IsNamed(principal, c.principal)) {
		return false
	}
	c.matchedPrincipals[principal] = true
	return true
}

// skipWithNote turns u into a skip that needs manual follow-up.
func (u *Undo) skipWithNote(note string) {
	u.Action, u.Restores, u.Left, u.Note = undoSkip, 0, true, note
}

// isAuthor reports whether the target wrote version. It uses the import time if there is one, since an import can claim any
// earlier recorded time.
func (c *rollbackTarget) isAuthor(version *view.Version) bool {
	return c.matches(version.Principal, max(version.Recorded, version.ImportedAt))
}

// isResponsibleFor reports whether the target wrote, proposed or approved version in its range.
func (c *rollbackTarget) isResponsibleFor(v *view.View, version *view.Version) bool {
	if version.Restates != 0 { // a remainder is not a change
		return false
	}
	if c.isAuthor(version) {
		return true
	}
	if c.matches(v.ApproverOf(version), version.Recorded) {
		return true
	}
	return slices.ContainsFunc(v.ReviewsOf(version.ID), func(r *view.Review) bool {
		isFromProposal := r.ProposedNumber > 0 && r.ProposedNumber <= int(version.Number) && r.DecidedAt == version.Recorded
		return r.Verdict == ledger.Approved && isFromProposal && c.isAuthor(&r.Written)
	})
}

// planUndos returns the undos for versions, and for the reviews that the entries in others opened or closed.
func (c *rollbackTarget) planUndos(v *view.View, versions []*view.Version, others []*ledger.Entry) (undos []Undo) {
	isTargeted := func(i int) bool { return c.isResponsibleFor(v, v.Version(i)) }
	for _, version := range versions {
		if c.isResponsibleFor(v, version) && !slices.ContainsFunc(v.History(version.ID)[:version.Number-1], isTargeted) {
			undos = append(undos, c.planMemoryUndo(v, version))
		}
	}
	for _, e := range others {
		switch r := v.Review(e.ReviewID); {
		case r == nil:
		case e.Seq == r.Written.Seq && r.Proposes != "" && v.IsPending(r) && c.isAuthor(&r.Written):
			undos = append(undos, planRejection(v, r))
		case e.Seq == r.DecidedSeq && c.liftedQuarantine(r):
			undos = append(undos, c.planRequarantine(v, r))
		}
	}
	return undos
}

func planRejection(v *view.View, r *view.Review) Undo {
	return Undo{
		AgentID: v.Agent, MemoryID: r.Written.ID, Action: undoReject,
		first: r.Written.Seq, last: r.Written.Seq, written: &r.Written, review: r.ID,
	}
}

// liftedQuarantine reports whether r is a quarantine that the target lifted in its range. One that it also started there needs no undo.
func (c *rollbackTarget) liftedQuarantine(r *view.Review) bool {
	approved := r.Verdict == ledger.Approved && c.matches(r.Reviewer, r.DecidedAt)
	return r.Proposes == "" && approved && !c.isAuthor(&r.Written)
}

// planRequarantine returns the undo that quarantines the memory of r again, unless another principal's later quarantine has
// replaced r. Later versions do not prevent it: no version is lost, and a review can lift it.
func (c *rollbackTarget) planRequarantine(v *view.View, r *view.Review) Undo {
	u := Undo{AgentID: v.Agent, MemoryID: r.Written.ID, Action: undoQuarantine, first: r.DecidedSeq, last: r.DecidedSeq, written: &r.Written, review: r.ID}
	history := v.History(u.MemoryID)
	for _, i := range history {
		if v.Version(i).Seq < r.DecidedSeq {
			u.Versions = append(u.Versions, int(v.Version(i).Number))
		}
	}
	u.affectedVersions = u.Versions
	followed := slices.ContainsFunc(v.ReviewsOf(u.MemoryID), func(later *view.Review) bool {
		return later.Proposes == "" && later.Written.Seq > r.DecidedSeq && !c.isAuthor(&later.Written)
	})
	switch {
	case v.QuarantineOf(u.MemoryID) != nil:
		u.Action = undoDone
	case followed:
		u.Action, u.Note = undoSkip, "Another has since put it in quarantine, and a review let it out."
	case !slices.ContainsFunc(history, v.IsVisible):
		u.Action, u.Note = undoSkip, "Its content was erased."
	}
	return u
}

func (c *rollbackTarget) planMemoryUndo(v *view.View, first *view.Version) Undo {
	u := Undo{AgentID: v.Agent, MemoryID: first.ID, first: first.Seq}
	var history []*view.Version
	for _, i := range v.History(first.ID) {
		history = append(history, v.Version(i))
		if c.isResponsibleFor(v, v.Version(i)) {
			u.Versions, u.written = append(u.Versions, len(history)), v.Version(i)
		}
	}
	// A rollback does not depend on the clock, so the versions are taken with the dates that they were stored with.
	rebased := newRebasedHistory(v.TimelineVersions(first.ID, memory.Forever), func(number int) bool { return slices.Contains(u.Versions, number) })
	last := history[len(history)-1]
	u.last, u.newVersions, u.affectedVersions = last.Seq, timeline.Diff(rebased.actual, rebased.target), rebased.affectedVersions
	switch {
	case !slices.ContainsFunc(history, func(version *view.Version) bool { return version.Content != "" }):
		u.Action, u.Note = undoSkip, "Its content was erased."
	case rebased.lastDerived > int(u.written.Number):
		u.skipWithNote(fmt.Sprintf("%s has changed it since. Check version %d.", history[rebased.lastDerived-1].Principal, last.Number))
	case u.newVersions == nil:
		u.Action = undoDone
	case len(u.newVersions) > ledger.AtomicBatch:
		u.skipWithNote("It has too many planned versions to restore at once.")
	case rebased.kept == nil:
		u.Action = undoRetract
	default:
		u.restore(&rebased.kept[len(rebased.kept)-1], history)
	}
	if rebased.lastDerived > 0 && u.Action != undoSkip {
		u.Left, u.Note = true, fmt.Sprintf("Version %d, by %s, may build on its words. Check it.", rebased.lastDerived, history[rebased.lastDerived-1].Principal)
	}
	return u
}

func (u *Undo) restore(kept *timeline.Version, history []*view.Version) {
	if kept.Content == "" {
		u.Action, u.Note = undoRetract, "What it said before cannot come back, because that was erased."
		return
	}
	u.Action, u.Restores = undoRestore, kept.Number
	for _, version := range history[:kept.Number] { // kept may be another principal's change to an earlier version's text
		if version.Content == kept.Content {
			u.restored = version
		}
	}
	if stored := history[kept.Number-1]; !stored.Equal(&kept.Fields) {
		u.Note = fmt.Sprintf("Of version %d, only what %s changed is kept.", kept.Number, stored.Principal)
	}
}

// Acts reports whether u changes anything.
func (u *Undo) Acts() bool { return u.Action != undoSkip && u.Action != undoDone }

func (u *Undo) entries(v *view.View, reason string, now memory.Instant) []*ledger.Entry {
	switch u.Action {
	case undoReject:
		return []*ledger.Entry{review.VerdictEntry(u.review, u.MemoryID, ledger.Rejected, reason)}
	case undoQuarantine:
		return []*ledger.Entry{write.QuarantineEntry(u.MemoryID, reason, now)}
	}
	return timeline.Entries(u.MemoryID, u.newVersions, reason)
}

// replan plans u again from v, so that it copies no text that was erased since, and reports whether the plan is unchanged.
func (c *rollbackTarget) replan(v *view.View, u *Undo) (replanned Undo, unchanged bool) {
	switch r := v.Review(u.review); u.Action { // r is nil if the agent was deleted
	case undoReject:
		return *u, r != nil && v.IsPending(r)
	case undoQuarantine:
		return *u, r != nil && c.planRequarantine(v, r).Action == undoQuarantine
	}
	i, ok := v.VersionAt(u.first)
	if !ok {
		return replanned, false
	}
	replanned = c.planMemoryUndo(v, v.Version(i))
	return replanned, replanned.last == u.last && replanned.Action == u.Action
}
