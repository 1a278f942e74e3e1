package timeline

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Diff returns the versions to append to the history of current, so that it replays to target. It returns nil if they are equal.
//
// A stored version replaces everything from its start onward, so every period after the first difference is written again.
// Those that did not change are remainders, and have Restates set.
func Diff(current, target Timeline) []Version {
	from, to := current.unerasedPeriods(), target.unerasedPeriods()
	if len(to) == 0 {
		if !slices.ContainsFunc(from, func(p Period) bool { return p.IsTrue() }) {
			return nil
		}
		retraction := from[len(from)-1]
		retraction.Retraction = true
		retraction.SetFrom(from[0].From())
		to, target.Shared = []Period{retraction}, current.Shared
	}
	first := firstDifference(from, to)
	if first == len(to) {
		if first == len(from) && current.Shared.Diff(&target.Shared, memory.SharedFields) == 0 {
			return nil
		}
		first-- // the last period is written again, to store the shared fields or to replace what follows it
	}
	versions := make([]Version, 0, len(to)-first)
	for i := first; i < len(to); i++ {
		version := Version{Fields: to[i].Fields, Retraction: to[i].Retraction, ReplacesFrom: to[i].ValidFrom, SameWrite: i > first}
		version.Number = len(current.history) + len(versions) + 1
		version.CopyFrom(&target.Shared, memory.SharedFields)
		if i+1 < len(to) && to[i].meets(&to[i+1]) && to[i].statedEnd.At > version.ValidTo {
			version.SetTo(to[i].statedEnd)
		}
		if index := slices.IndexFunc(from, to[i].isPartOf); index >= 0 {
			version.Restates, version.Author, version.Reason = from[index].Number, from[index].Author, from[index].Reason
		}
		versions = append(versions, version)
	}
	if !slices.ContainsFunc(versions, func(v Version) bool { return v.Restates == 0 }) {
		versions[0].Restates, versions[0].Author = 0, "" // every write has a version that is its writer's
	}
	if first < len(from) {
		versions[0].ReplacesFrom = min(versions[0].ValidFrom, from[first].ValidFrom)
	}
	return versions
}

func (t *Timeline) unerasedPeriods() []Period {
	return slices.DeleteFunc(slices.Clone(t.periods), func(p Period) bool { return p.Content == "" })
}

// firstDifference returns the index of the first period of to that must be written.
func firstDifference(from, to []Period) int {
	for i := range to {
		if i == len(from) || to[i].ValidFrom != from[i].ValidFrom || !to[i].isPartOf(from[i]) {
			return i
		}
		if to[i].ValidTo == from[i].ValidTo || to[i].Retraction {
			continue
		}
		if i+1 < len(to) && to[i].meets(&to[i+1]) { // the next period shortens it
			return i + 1
		}
		return i
	}
	return len(to)
}

// isPartOf reports whether p equals other, apart from being shorter.
func (p *Period) isPartOf(other Period) bool {
	isWithin := other.ValidFrom <= p.ValidFrom && p.ValidTo <= other.ValidTo
	return isWithin && p.hasEqualFields(&other)
}

func (p *Period) hasEqualFields(other *Period) bool {
	return p.Retraction == other.Retraction && p.Diff(&other.Fields, memory.StatementFields|memory.TaskFields) == 0
}

// Entry returns the unsealed ledger entry that stores v as a version of memoryID. A remainder keeps its own reason.
// So does a retraction that is written again, if reason is empty.
func (v *Version) Entry(memoryID, reason string) *ledger.Entry {
	action := ledger.Update
	switch {
	case v.Retraction:
		action = ledger.Retract
	case v.Number == 1:
		action = ledger.Remember
	}
	e := v.Fields.Entry(action, memoryID, v.Number)
	if v.ReplacesFrom < v.ValidFrom {
		e.ReplacesFrom = new(v.ReplacesFrom.Time())
	}
	if v.Restates != 0 {
		e.Restates, e.Author, reason = v.Restates, v.Author, v.Reason
	} else if v.Retraction && reason == "" {
		reason = v.Reason
	}
	e.SetText(ledger.Reason, reason)
	return e
}

// Entries returns the Entry of each of versions.
func Entries(memoryID string, versions []Version, reason string) (entries []*ledger.Entry) {
	for i := range versions {
		entries = append(entries, versions[i].Entry(memoryID, reason))
	}
	return entries
}

// ReplacedUntil returns the last instant that the write of history[index] changed from that version on.
// That is the instant before the write's next remainder, or Forever.
func ReplacedUntil(history []Version, index int) memory.Date {
	for i := index + 1; i < len(history) && history[i].SameWrite; i++ {
		if history[i].Restates != 0 {
			return dateBefore(history[i].From())
		}
	}
	return memory.Date{At: memory.Forever}
}
