package importer

import (
	"cmp"
	"iter"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// outcome is the action that an import takes for one memory.
type outcome int

const (
	outcomeAdded outcome = iota
	outcomeUpdated
	outcomeAlreadyStored
	outcomeOutdated  // the store has a later version
	outcomeErased    // the memory has erased text
	outcomeDiscarded // deleted at the source, and never stored
	outcomeRetracted // previously stored, and since ended at the source
	outcomeKept      // removed from the source, but updated in the store
)

// pendingVersion is one version that an import appends.
type pendingVersion struct {
	timeline.Version
	recorded memory.Instant
	reason   string
}

// change is the planned outcome for one group, with the versions to append.
type change struct {
	group
	outcome outcome
	// stored is nil for a new memory.
	stored *storedMemory
	// adoptsOrigin is true if the memory's origin changes to this file.
	adoptsOrigin bool
	pending      []pendingVersion
	// newID is the id of a new memory, once assignMemoryID has generated it.
	newID string
	// isUnlinked is true if an optional id of based_on was not found.
	isUnlinked bool
}

// planImport returns the changes that groups require against the agent's view v.
func planImport(v *view.View, groups []group, files map[string]string, req *ImportRequest, now memory.Instant) ([]change, error) {
	m := newMatcher(v, groups, files, req, now)
	if err := m.match(); err != nil {
		return nil, err
	}
	dropped, err := m.findDropped()
	if err := cmp.Or(err, m.checkErased()); err != nil {
		return nil, err
	}
	var retractions []change
	end := func(s *storedMemory, at memory.Instant) {
		row := &checkedRow{ended: true, created: undated, updated: undated, endedAt: at}
		t := newPendingHistory(v, s, now)
		if t.retract(row); t.pending != nil && s.matchedBy == nil {
			s.matchedBy = &change{group: group{row}, outcome: outcomeRetracted, stored: s, pending: t.pending}
			retractions = append(retractions, *s.matchedBy)
		}
	}
	for i := range m.changes {
		c := &m.changes[i]
		if err := m.mergeGroup(c); err != nil {
			return nil, err
		}
		c.planVersions(v, req.AllowErased, now)
		for _, id := range c.newest().replacesStored {
			if s := m.findByID(id); s != nil && (!c.newest().localID || s.origin == c.newest().origin || req.Replace) {
				end(s, c.group[0].created)
			}
		}
	}
	for _, s := range dropped {
		end(s, undated)
	}
	return slices.Concat(m.changes, retractions, m.findKept()), nil
}

func (c *change) planVersions(v *view.View, allowErased bool, now memory.Instant) {
	newest := c.newest()
	t := newPendingHistory(v, c.stored, now)
	// Any row could restore text that was erased from the memory. Erased content is never replaced.
	isErasureLocked := c.stored != nil && slices.ContainsFunc(c.stored.versions, hasErasedText) && (!allowErased || t.last().Content == "")
	keepsStoreUpdate := newest.id == "" && isStoreUpdate(t.last())
	for _, row := range c.group {
		isSuperseded := t.storedCount > 0 && row != newest && row.recordedAt() <= t.last().Recorded
		if !keepsStoreUpdate && !isErasureLocked && !isSuperseded && !newest.deleted && !row.deleted {
			t.addRow(row)
		}
		if !keepsStoreUpdate && row.ended && (row == newest || row.endedAt != undated && row.endedAt >= t.last().Recorded) {
			t.retract(row)
		}
	}
	c.outcome = t.outcome(newest, isErasureLocked)
	needsID := newest.id != "" && c.stored != nil && (!c.stored.hasID || newest.formerIDs != nil && !c.stored.hasFile())
	if t.pending == nil && (needsID || c.adoptsOrigin && c.stored.tracksFile()) {
		t.appendIdentity()
	}
	c.pending = t.pending
}

// entries yields the ledger entries of c.
func (c *change) entries(now memory.Instant) iter.Seq[*ledger.Entry] {
	return func(yield func(*ledger.Entry) bool) {
		id, row := c.assignMemoryID(now), c.newest()
		for i, s := range c.pending {
			e := s.Entry(id, s.reason)
			// CreatedAt is set even if it is now, because it marks the version as imported.
			e.CreatedAt, e.CreatedOffset = s.recorded.Time(), c.findOffset(s.recorded)
			if c.stored == nil || c.stored.origin != "" || row.id != "" { // a memory created by remember gets an origin only through an id
				e.Origin = row.origin
			}
			if i == 0 && row.id != id {
				e.ExternalHash = row.hash
			}
			if !yield(e) {
				return
			}
		}
	}
}
