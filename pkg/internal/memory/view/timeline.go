package view

import (
	"iter"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Status is the state of a version at a ReadTime.
type Status uint8

// The statuses. Unknown is that of a version not yet recorded.
const (
	Unknown Status = iota
	Current
	Upcoming
	Superseded
	Expired
	Retracted
)

func (s Status) String() string {
	return [...]string{"unknown", "current", "upcoming", "superseded", "expired", "retracted"}[s]
}

// span copies the time fields of a version into 40 bytes, so that a scan of many versions stays in the CPU cache.
type span struct {
	recorded, from, to, replacesFrom memory.Instant
	next                             int32 // the memory's next version, or 0
	retraction, erased               bool
	// cancels marks a retraction that covers the whole previous version, and so is never Upcoming.
	cancels bool
	// quarantined marks a version of a memory in quarantine.
	quarantined bool
	// immediate marks an unscheduled start: from equals the recorded time of this or an earlier version.
	immediate bool
}

// start returns from, capped at at.Now for an immediate version, which has started for every reader that sees it.
func (s *span) start(at ReadTime) memory.Instant {
	if s.immediate {
		return min(s.from, at.Now)
	}
	return s.from
}

// replacementStart returns the instant from which the version replaces the earlier ones.
func (s *span) replacementStart(at ReadTime) memory.Instant { return min(s.replacesFrom, s.start(at)) }

// link connects the versions of one memory. Each field is a version index, or -1 for none.
type link struct {
	previous int32
	// nextEarlierStart is the next version that starts before this one, and previousNotLater the last earlier one that does not start after it.
	nextEarlierStart, previousNotLater int32
	// first is the memory's first version, and last, which is set only on that one, its last.
	first, last int32
	// restates is the version that this remainder repeats, and restatedBy the first remainder that repeats this one.
	restates, restatedBy int32
	setsShared           bool
}

// AddVersionTimes appends a version's times to v. Other packages call it only on a snapshot view.
func (v *View) AddVersionTimes(times VersionTimes) {
	index := int32(len(v.spans))
	s := span{
		recorded: times.Recorded, from: times.From, to: times.To, replacesFrom: times.ReplacesFrom, retraction: times.Retraction, erased: times.Erased,
	}
	l := link{previous: times.Previous, nextEarlierStart: -1, first: index, restates: -1, restatedBy: -1, setsShared: times.SetsShared}
	earlier := times.Previous
	if earlier >= 0 {
		before := &v.spans[earlier]
		before.next = index
		s.cancels = s.retraction && s.from <= before.from && (!before.retraction || before.cancels)
		v.backdated = v.backdated || s.recorded < before.recorded
		l.first = v.links[earlier].first
	}
	for earlier >= 0 && v.spans[earlier].replacesFrom > s.replacesFrom {
		v.links[earlier].nextEarlierStart = index
		earlier = v.links[earlier].previousNotLater
	}
	l.previousNotLater = earlier
	s.immediate = s.from == s.recorded || earlier >= 0 && v.spans[earlier].immediate && v.spans[earlier].from == s.from
	v.spans, v.links = append(v.spans, s), append(v.links, l)
	v.links[l.first].last = index
	if times.Retraction {
		v.retractions = append(v.retractions, index)
	}
	if times.RestatesDistance > 0 {
		v.linkRemainder(index, times.RestatesDistance)
	}
}

// linkRemainder links the version at index to the one that it repeats, which is distance versions earlier.
func (v *View) linkRemainder(index, distance int32) {
	original := index
	for ; distance > 0 && original >= 0; distance-- {
		original = v.links[original].previous
	}
	v.links[index].restates = original
	if original >= 0 && v.links[original].restatedBy < 0 {
		v.links[original].restatedBy = index
	}
}

// IsRestated reports whether a remainder that is known at repeats version i.
func (v *View) IsRestated(i int, at ReadTime) bool {
	remainder := v.links[i].restatedBy
	return remainder >= 0 && v.spans[remainder].recorded <= at.Known
}

// SharedSource returns the index of the version whose memory.SharedFields apply to version i, as known at.
// That is the memory's latest version, unless version i has no period left, and so is shown as it was written.
func (v *View) SharedSource(i int, at ReadTime) int {
	if v.spans[i].next == 0 || v.supersedingIndex(i, at, v.spans[i].start(at)) != 0 {
		return i
	}
	latest := int(v.links[v.links[i].first].last)
	for latest > i && (v.spans[latest].recorded > at.Known || v.spans[latest].erased) {
		latest = int(v.links[latest].previous)
	}
	if !v.links[latest].setsShared {
		return i
	}
	return latest
}

// Retractions returns the indexes of the versions that are retractions, in ascending order.
func (v *View) Retractions() []int32 { return slices.Clip(v.retractions) }

// supersedingIndex returns the index of the first later version, known at at, that supersedes version i at valid.
// It returns 0, which is never a successor, if there is none.
func (v *View) supersedingIndex(i int, at ReadTime, valid memory.Instant) int {
	for j := v.spans[i].next; j > 0 && v.spans[j].recorded <= at.Known; j = v.nextCandidate(j, at) {
		if v.spans[j].replacementStart(at) <= valid {
			return int(j)
		}
	}
	return 0
}

// nextCandidate returns the next version to test after j, which has not started. It skips those that start no earlier than j, unless
// versions were recorded out of order or in the future, where skipping could miss one.
func (v *View) nextCandidate(j int32, at ReadTime) int32 {
	if v.backdated || min(at.Known, v.HeadAt) > at.Now {
		return v.spans[j].next
	}
	return v.links[j].nextEarlierStart
}

// nowOrStart returns the later of at.Now and the start of version i.
func (v *View) nowOrStart(i int, at ReadTime) memory.Instant {
	return max(at.Now, v.spans[i].start(at))
}

// Status returns the status of version i at at.
func (v *View) Status(i int, at ReadTime) Status {
	switch s := &v.spans[i]; {
	case s.recorded > at.Known:
		return Unknown
	case s.next != 0 && v.Replacement(i, at) != 0:
		return Superseded
	case s.start(at) > at.Now && !s.cancels:
		return Upcoming
	case s.retraction:
		return Retracted
	case s.to < at.Now:
		return Expired
	}
	return Current
}

// Replacement returns the version that has superseded version i, or 0.
func (v *View) Replacement(i int, at ReadTime) int {
	return v.supersedingIndex(i, at, v.nowOrStart(i, at))
}

// RetractedFrom returns the date from which a known retraction will end version i, or Forever.
func (v *View) RetractedFrom(i int, at ReadTime) memory.Date {
	j := v.supersedingIndex(i, at, memory.Forever)
	if j == 0 || !v.spans[j].retraction || !v.IsCurrentOrUpcoming(i, at) {
		return memory.Date{At: memory.Forever}
	}
	return v.versions[j].From()
}

// IsValidAt reports whether version i is visible and, as known at at, valid at the instant valid.
func (v *View) IsValidAt(i int, at ReadTime, valid memory.Instant) bool {
	return v.IsVisible(i) && v.matchesTimes(i, at, valid)
}

// matchesTimes is IsValidAt without the check for erasure and quarantine.
func (v *View) matchesTimes(i int, at ReadTime, valid memory.Instant) bool {
	s := &v.spans[i]
	inTime := s.recorded <= at.Known && s.start(at) <= valid && valid <= s.to
	return inTime && !s.retraction && v.supersedingIndex(i, at, valid) == 0
}

// matchesRead is IsValidAt, or IsCurrentOrUpcoming if valid is nil, without the check for erasure and quarantine.
func (v *View) matchesRead(i int, at ReadTime, valid *memory.Instant) bool {
	if valid != nil {
		return v.matchesTimes(i, at, *valid)
	}
	return v.matchesTimes(i, at, v.nowOrStart(i, at))
}

// IsCurrentOrUpcoming reports whether version i is valid at at.Now or will be later.
func (v *View) IsCurrentOrUpcoming(i int, at ReadTime) bool {
	return v.IsValidAt(i, at, v.nowOrStart(i, at))
}

// IsCurrent reports whether version i is valid at at.Now.
func (v *View) IsCurrent(i int, at ReadTime) bool { return v.IsValidAt(i, at, at.Now) }

// Count returns the number of current or upcoming memories.
func (v *View) Count(at ReadTime) int {
	n := 0
	for i := range v.spans {
		if !v.IsCurrentOrUpcoming(i, at) {
			continue
		}
		next := int(v.spans[i].next)
		for next != 0 && !v.IsCurrentOrUpcoming(next, at) {
			next = int(v.spans[next].next)
		}
		if next == 0 { // count a memory once, at its last current or upcoming version
			n++
		}
	}
	return n
}

// Recorded returns when version i was recorded.
func (v *View) Recorded(i int) memory.Instant { return v.spans[i].recorded }

// NextChange returns the first later instant at which a version's status may differ.
func (v *View) NextChange(at ReadTime) memory.Instant {
	next := memory.Forever
	for i := range v.spans {
		s := &v.spans[i]
		if s.recorded > at.Known {
			next = min(next, s.recorded)
		}
		if s.from > at.Now {
			next = min(next, s.from)
		}
		if s.replacesFrom > at.Now {
			next = min(next, s.replacesFrom)
		}
		if s.to >= at.Now && s.to < next {
			next = s.to + 1
		}
	}
	return next
}

// IsLast reports whether no version of its memory follows version i.
func (v *View) IsLast(i int) bool { return v.spans[i].next == 0 }

// LatestVersionIndexes yields the index of each memory's last version, the newest first.
func (v *View) LatestVersionIndexes() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := v.Len() - 1; i >= 0; i-- {
			if v.IsLast(i) && !yield(i) {
				return
			}
		}
	}
}

// Len returns the number of versions.
func (v *View) Len() int { return len(v.spans) }

// HasContent reports whether a visible version was recorded at or before knownAt.
func (v *View) HasContent(knownAt memory.Instant) bool {
	return slices.ContainsFunc(v.spans, func(s span) bool { return !s.erased && !s.quarantined && s.recorded <= knownAt })
}

// HasQuarantinedContent reports whether any quarantined version has unerased content.
func (v *View) HasQuarantinedContent() bool {
	return slices.ContainsFunc(v.spans, func(s span) bool { return s.quarantined && !s.erased })
}

// IsVisible reports whether version i has content that a read may show.
func (v *View) IsVisible(i int) bool { return !v.spans[i].erased && !v.spans[i].quarantined }
