package backup

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/legalhold"
)

// holdMirror computes the effect of a restore on legal holds. docs/compliance.md has the rules.
type holdMirror struct {
	// source has the export's holds, oldest first.
	source []sourceHold
	// endedInLedgers has the holds in stored agent ledgers that the export's new entries release.
	endedInLedgers view.Holds
	// sameLedger is true if the store's admin ledger is a copy of the source's, so its holds count as mirrored.
	sameLedger bool
}

// sourceHold is a hold as recorded in the export.
type sourceHold struct {
	view.Hold
	reason       string
	reasonErased bool
}

func (m *holdMirror) find(id string) (sourceHold, bool) {
	i := slices.IndexFunc(m.source, func(h sourceHold) bool { return h.ID == id })
	if i < 0 {
		return sourceHold{}, false
	}
	return m.source[i], true
}

// addListed adds the holds from the export's admin ledger, or from its list of holds.
func (m *holdMirror) addListed(listed []evidence.Hold) {
	for _, h := range listed {
		since := memory.At(h.Since, memory.Always)
		hold := view.Hold{ID: view.HoldID(h.Scope, since), Scope: h.Scope, Since: since, Released: h.Released}
		m.source = append(m.source, sourceHold{Hold: hold, reason: h.Reason, reasonErased: h.ReasonErased})
	}
}

// addFromLedger adds the unlisted holds in the agent ledger l. A propagated workspace hold counts only if trustPropagated,
// for an export that lists no holds, as format 1 may not.
func (m *holdMirror) addFromLedger(l *incomingLedger, trustPropagated bool) {
	for _, h := range l.holds {
		_, listed := m.find(h.ID)
		local, stored := l.storedHolds.Find(h.ID)
		if stored && !local.Released && h.Released && (!listed || !h.Scope.IsWorkspace()) {
			m.endedInLedgers = append(m.endedInLedgers, h)
		}
		if listed {
			continue
		}
		isNew := h.Seq > l.stored.Seq && !h.Released
		if isNew && h.Scope.IsWorkspace() {
			repeated := slices.ContainsFunc(m.source, func(other sourceHold) bool { return other.Scope == h.Scope && !other.Released })
			isNew = trustPropagated && !repeated
		}
		if isNew {
			m.source = append(m.source, sourceHold{Hold: h})
		}
	}
}

// holdPlan is the changes that the export makes to the store's holds.
type holdPlan struct {
	*legalhold.HoldChanges
	starting, ending view.Holds
}

// plan returns the entries that update the holds of admin to match the export. inLedgers has the holds recorded in stored
// agent ledgers.
func (m *holdMirror) plan(admin *view.Admin, inLedgers view.Holds) holdPlan {
	p := holdPlan{HoldChanges: legalhold.NewHoldChanges(admin)}
	for _, h := range m.source {
		local, known := admin.Holds.Find(h.ID)
		if !known {
			local, known = inLedgers.Filter(func(h view.Hold) bool { return !h.Scope.IsWorkspace() }).Find(h.ID)
		}
		switch {
		case known && legalhold.IsOwn(local):
		case h.Released:
			p.release(h.Hold, known && !local.Released)
			p.propagateReasonErasure(admin, local, h)
		case !known:
			p.starting = append(p.starting, h.Hold)
			p.Mirror(h.Hold, h.reason)
		}
	}
	for _, h := range m.endedInLedgers {
		local, known := p.Holds.Find(h.ID)
		if known && local.Mirrored {
			p.release(h, !local.Released)
		} else if !known && !h.Scope.IsWorkspace() { // the ledger's own new entry ends it
			p.ending = append(p.ending, h)
		}
	}
	return p
}

func (p *holdPlan) release(h view.Hold, isActive bool) {
	if isActive {
		p.ending = append(p.ending, h)
	}
	p.End(h)
}

// propagateReasonErasure erases a mirrored hold's reason if the source has erased it, unless the store's own hold prevents that.
func (p *holdPlan) propagateReasonErasure(admin *view.Admin, local view.Hold, h sourceHold) {
	reason, _ := admin.AnnotationAt(local.Seq)
	if !h.reasonErased || reason == "" || p.Holds.On(h.Scope).Filter(legalhold.IsOwn) != nil {
		return
	}
	tombstone := erasure.ReasonTombstone(admin, h.Scope, local.Seq)
	tombstone.SetText(ledger.Reason, "erased in the store that the hold came from")
	p.Entries = append(p.Entries, tombstone)
}

// blocks reports whether the active hold h forbids the export's erasures. ending has the holds that the export releases.
func (m *holdMirror) blocks(h view.Hold, ending view.Holds) bool {
	if _, ends := ending.Find(h.ID); ends {
		return false
	}
	// The source erases nothing under a hold, so a hold that is still active there was set after the erasures.
	atSource, known := m.find(h.ID)
	cameAfter := (h.Mirrored || m.sameLedger) && known && !atSource.Released
	return !cameAfter
}
