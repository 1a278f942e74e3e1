package view

import (
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
)

// TimelineVersions returns the versions of memoryID, oldest first, as package timeline takes them.
// A version that took effect at once under a clock that was ahead of now starts at now, as it does in a read.
func (v *View) TimelineVersions(memoryID string, now memory.Instant) []timeline.Version {
	indexes := v.History(memoryID)
	versions := make([]timeline.Version, len(indexes))
	for n, i := range indexes {
		stored := &v.versions[i]
		versions[n] = timeline.Version{
			Fields: stored.Fields, Number: n + 1, Retraction: stored.Retraction, Restates: min(int(stored.Restates), n),
			ReplacesFrom: v.spans[i].replacementStart(Present(now)), Author: stored.Principal, Reason: stored.Reason,
		}
		versions[n].ValidFrom = v.spans[i].start(Present(now))
		if n > 0 {
			isImported := stored.ImportedAt != memory.Always // one import can add several changes with one recorded time
			versions[n].SameWrite = stored.Restates > 0 && isImported || !isImported && stored.Recorded == v.versions[stored.Previous].Recorded
		}
	}
	return versions
}

// Timeline returns the periods of memoryID.
func (v *View) Timeline(memoryID string, now memory.Instant) timeline.Timeline {
	return timeline.Replay(v.TimelineVersions(memoryID, now))
}

// FieldsAt returns the fields of version i, with the memory.SharedFields that apply to it as known at.
func (v *View) FieldsAt(i int, at ReadTime) memory.Fields {
	fields := v.versions[i].Fields
	if source := v.SharedSource(i, at); source != i {
		fields.CopyFrom(&v.versions[source].Fields, memory.SharedFields)
	}
	return fields
}

// CurrentIndex returns the index of the version of memoryID that is true at at.Now, if there is one that can be shown.
func (v *View) CurrentIndex(memoryID string, at ReadTime) (int, bool) {
	i, ok := v.Last(memoryID)
	for ; ok && i >= 0; i = int(v.versions[i].Previous) {
		if v.IsCurrent(i, at) {
			return i, true
		}
	}
	return 0, false
}

// Original returns the version that the remainder at index i repeats, or version i itself if it is no remainder.
func (v *View) Original(i int) *Version {
	for v.links[i].restates >= 0 {
		i = int(v.links[i].restates)
	}
	return &v.versions[i]
}

// LastNumber returns the number of the last version of the memory that version i belongs to.
func (v *View) LastNumber(i int) int { return int(v.versions[v.links[v.links[i].first].last].Number) }

// SharedSourceAt returns the version whose memory.SharedFields applied to version i for a read as of asOf, when the ledger ended at seq.
func (v *View) SharedSourceAt(i int, seq uint64, asOf memory.Instant) *Version {
	known := v.Recorded(i)
	for _, j := range v.Lineage(i) {
		if v.versions[j].Seq <= seq && v.Recorded(j) <= asOf {
			known = max(known, v.Recorded(j))
		}
	}
	return &v.versions[v.SharedSource(i, AsOf(known))]
}
