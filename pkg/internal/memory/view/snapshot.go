package view

import (
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// VersionTimes holds the recorded time, valid time and flags of a version, without its text.
type VersionTimes struct {
	Recorded, From, To, ReplacesFrom memory.Instant
	// Previous is the index of the memory's version before this one, or -1.
	Previous int32
	// RestatesDistance is, for a remainder, its number minus that of the version that it repeats.
	RestatesDistance               int32
	Retraction, Erased, SetsShared bool
}

// Times returns the VersionTimes of version.
func (version *Version) Times() VersionTimes {
	times := VersionTimes{
		Recorded: version.Recorded, From: version.ValidFrom, To: version.ValidTo, ReplacesFrom: version.ReplacesFrom,
		Previous: version.Previous, Retraction: version.Retraction, Erased: version.Content == "", SetsShared: version.SetsShared,
	}
	if version.Restates > 0 {
		times.RestatesDistance = version.Number - version.Restates
	}
	return times
}

// VersionTimes returns the times of version i.
func (v *View) VersionTimes(i int) VersionTimes {
	s, l := &v.spans[i], &v.links[i]
	times := VersionTimes{
		Recorded: s.recorded, From: s.from, To: s.to, ReplacesFrom: s.replacesFrom,
		Previous: l.previous, Retraction: s.retraction, Erased: s.erased, SetsShared: l.setsShared,
	}
	for j := int32(i); l.restates >= 0 && j > l.restates; j = v.links[j].previous {
		times.RestatesDistance++
	}
	return times
}

// NewSnapshotView returns an empty snapshot view of agent with capacity for that many versions.
// A snapshot view stores VersionTimes instead of Versions, so it can compute each version's status but has no text.
func NewSnapshotView(agent string, head ledger.Position, headAt memory.Instant, capacity int) *View {
	return &View{
		Ledger: Ledger{Agent: agent, Head: head, HeadAt: headAt},
		Exists: true, spans: make([]span, 0, capacity), links: make([]link, 0, capacity),
	}
}

// SkipEntry advances a snapshot view past e without storing its text.
func (v *View) SkipEntry(e *ledger.Entry) error {
	if err := v.checkNext(e); err != nil {
		return err
	}
	v.advance(e)
	if e.Action == ledger.OpenConflict {
		v.addConflicts(e)
	}
	return CheckReadable(e)
}

// PartialView replays versions, the complete ordered history of some of v's memories, into a view that has only those memories.
func (v *View) PartialView(versions []*ledger.Entry) (*View, error) {
	partial := &View{Ledger: Ledger{Agent: v.Agent, Head: v.Head, HeadAt: v.HeadAt, Zone: v.Zone}, Exists: true, conflicts: v.conflicts}
	for _, e := range versions {
		if e == nil || e.Agent != v.Agent || !e.IsVersion() {
			return nil, ErrBrokenChain
		}
		if err := partial.addVersion(e); err != nil {
			return nil, err
		}
	}
	return partial, nil
}

// Lineage returns the indexes of all the versions of the memory that version i belongs to, oldest first.
func (v *View) Lineage(i int) (indexes []int) {
	i = int(v.links[i].first)
	for indexes = append(indexes, i); !v.IsLast(i); indexes = append(indexes, i) {
		i = int(v.spans[i].next)
	}
	return indexes
}
