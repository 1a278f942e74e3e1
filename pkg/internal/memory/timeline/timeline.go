// Package timeline implements valid time for one memory, as SQL:2011 defines it for a table with an application-time period.
//
// Replay derives a memory's periods from its versions. Timeline.Apply applies a Change to them, as FOR PORTION OF does.
// Diff returns the versions to append so that a replay gives the new periods.
// The package is pure: it has no store, caller or clock.
package timeline

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Version is one stored version of a memory.
type Version struct {
	memory.Fields
	Number     int
	Retraction bool
	// ReplacesFrom is the instant from which the version replaces all earlier ones. It is at most ValidFrom.
	ReplacesFrom memory.Instant
	// Restates is set on a remainder: the number of the version that it repeats, because that one was replaced only in part.
	Restates int
	// SameWrite reports that one write stored this version and the previous one.
	SameWrite bool
	// Author and Reason are copied to a remainder.
	Author, Reason string
}

// Period is an interval of valid time with the fields that apply during it. ValidFrom and ValidTo are its effective bounds.
// A Period whose Retraction is set is a retraction: nothing is true from its start until the next period.
type Period struct {
	Version
	// statedEnd is the version's own valid_to, which is after ValidTo if the next period cuts it short.
	statedEnd memory.Date
	// statement is the number of the version that first stated the content. The parts of a split period share it.
	statement int
	// modified is set by Apply on a period that it changed.
	modified bool
}

// IsTrue reports whether p states something: it is not a retraction, and its content was not erased.
func (p *Period) IsTrue() bool { return !p.Retraction && p.Content != "" }

// StatedEnd returns the valid_to of the version that states p. The next period may end p earlier.
func (p *Period) StatedEnd() memory.Date { return p.statedEnd }

// Contains reports whether instant is within p.
func (p *Period) Contains(instant memory.Instant) bool {
	return p.ValidFrom <= instant && instant <= p.ValidTo
}

// meets reports whether next starts at the instant after p ends.
func (p *Period) meets(next *Period) bool { return p.ValidTo == next.ValidFrom-1 }

func (p *Period) setEnd(end memory.Date) {
	p.SetTo(end)
	p.statedEnd = end
}

// Timeline is the periods of one memory. They are sorted, and never overlap. The zero value has none.
type Timeline struct {
	periods []Period
	// Shared has the values of memory.SharedFields for all the periods.
	Shared  memory.Fields
	history []Version
}

// Replay returns the timeline that history, oldest first, results in.
func Replay(history []Version) Timeline {
	t := Timeline{history: make([]Version, 0, len(history))}
	statements := make(map[int]int, len(history))
	for _, version := range history {
		statement, isRemainder := statements[version.Restates]
		if !isRemainder {
			statement = t.findStatement(&version)
		}
		statements[version.Number] = statement
		t.push(version, statement)
	}
	return t
}

// findStatement returns the statement that version continues, or version.Number if it starts one.
// It continues a period with equal content that it replaces or meets, or that the same write stored.
func (t *Timeline) findStatement(version *Version) int {
	writeStart := version.Number
	if version.SameWrite {
		writeStart = t.history[writeStartIndex(t.history, len(t.history)-1)].Number
	}
	for _, p := range slices.Backward(t.periods) {
		if p.ValidTo < before(version.ReplacesFrom) && p.Number < writeStart {
			break
		}
		touches := p.ValidTo >= before(version.ReplacesFrom) && before(p.ValidFrom) <= version.ValidTo
		if p.Content == version.Content && (touches || p.Number >= writeStart) {
			return p.statement
		}
	}
	return version.Number
}

// writeStartIndex returns the index of the first version of the write that stored history[index].
func writeStartIndex(history []Version, index int) int {
	for index > 0 && history[index].SameWrite {
		index--
	}
	return index
}

// Append advances t by one stored version. Unlike Replay, it does not track which periods share a statement.
func (t *Timeline) Append(version Version) { t.push(version, version.Number) }

func (t *Timeline) push(version Version, statement int) {
	t.truncate(memory.Date{At: version.ReplacesFrom, Offset: version.Offsets.From})
	t.periods = append(t.periods, Period{Version: version, statedEnd: version.To(), statement: statement})
	t.history = append(t.history, version)
	t.Shared = version.Fields
}

// truncate removes everything from start onward.
func (t *Timeline) truncate(start memory.Date) {
	count := len(t.periods)
	for count > 0 && t.periods[count-1].ValidFrom >= start.At {
		count--
	}
	t.periods = t.periods[:count]
	if count > 0 && t.periods[count-1].ValidTo >= start.At {
		t.periods[count-1].SetTo(dateBefore(start))
	}
}

// Overwrite replaces the interval from version.ReplacesFrom to end, inclusive, with version. What is outside it stays.
func (t *Timeline) Overwrite(version Version, end memory.Date) {
	var remainders []Period
	for _, p := range t.periods {
		if p.ValidTo <= end.At {
			continue
		}
		if p.ValidFrom <= end.At {
			p.SetFrom(dateAfter(end))
		}
		remainders = append(remainders, p)
	}
	t.truncate(memory.Date{At: version.ReplacesFrom, Offset: version.Offsets.From})
	period := Period{Version: version, statedEnd: version.To(), modified: true}
	if period.ValidTo > end.At {
		period.SetTo(end)
	}
	t.periods = append(append(t.periods, period), remainders...)
}

// Periods returns the periods in which something is true, with the values of Shared.
func (t *Timeline) Periods() (periods []Period) {
	for _, p := range t.periods {
		if p.IsTrue() {
			p.CopyFrom(&t.Shared, memory.SharedFields)
			periods = append(periods, p)
		}
	}
	return periods
}

// At returns the last period that starts at or before instant, or else the first. It may be a retraction, or have ended.
// It returns nil if t is empty.
func (t *Timeline) At(instant memory.Instant) *Period {
	for i := range slices.Backward(t.periods) {
		if t.periods[i].ValidFrom <= instant || i == 0 {
			return &t.periods[i]
		}
	}
	return nil
}

// IsRetractedAt reports whether a retraction is in effect at instant, or has cancelled a memory that was to start later.
func (t *Timeline) IsRetractedAt(instant memory.Instant) bool {
	p := t.At(instant)
	return p != nil && p.Retraction
}

// nextTrueIndex returns the index of the first true period that starts after instant, or -1.
func (t *Timeline) nextTrueIndex(instant memory.Instant) int {
	return slices.IndexFunc(t.periods, func(p Period) bool { return p.IsTrue() && p.ValidFrom > instant })
}

// hasOwnEnd reports whether p ends other than by the start of the next true period.
func (t *Timeline) hasOwnEnd(p *Period) bool {
	next := t.nextTrueIndex(p.ValidFrom)
	return p.ValidTo != memory.Forever && (next < 0 || !p.meets(&t.periods[next]))
}

// before returns the instant that precedes instant. Always has none, and is returned unchanged.
func before(instant memory.Instant) memory.Instant { return max(instant, memory.Always+1) - 1 }

func dateBefore(date memory.Date) memory.Date {
	return memory.Date{At: before(date.At), Offset: date.Offset}
}

func dateAfter(date memory.Date) memory.Date {
	return memory.Date{At: date.At + 1, Offset: date.Offset}
}
