package search

import (
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// Selection says which versions are candidates. It applies before any ranking.
type Selection struct {
	// Known is the recorded time to look from.
	Known memory.Instant
	// Valid, if set, asks what held at that instant rather than at Known or later.
	Valid *memory.Instant
	// History adds the versions that no longer hold.
	History bool
	Filter

	// at is Known as it applies to one view.
	at view.ReadTime
}

// standing is a version's part in one search.
type standing uint8

const (
	excluded standing = iota
	holding
	upcoming
	lapsed // expired or retracted
	superseded
)

// mark sets the standing of each of x's versions. It goes backwards, so that a
// superseded version can see whether its replacement is a candidate.
func (s *Selection) mark(x *Index, marks []standing) {
	v := x.View
	var passes func(int) bool
	if !s.IsZero() {
		passes = s.passing(x, s.at)
	}
	for i := len(marks) - 1; i >= 0; i-- {
		mark := excluded
		switch {
		case s.Valid != nil:
			if v.IsValidAt(i, s.at, *s.Valid) {
				mark = holding
			}
		case v.IsCurrentOrUpcoming(i, s.at):
			if mark = holding; v.Status(i, s.at) == view.Upcoming {
				mark = upcoming
			}
		case s.History && v.IsVisible(i):
			mark = s.past(x, i, marks)
		}
		if mark != excluded && passes != nil && !passes(i) {
			mark = excluded
		}
		marks[i] = mark
	}
}

func (s *Selection) past(x *Index, i int, marks []standing) standing {
	v := x.View
	switch status := v.Status(i, s.at); {
	case status == view.Expired || status == view.Retracted:
		return lapsed
	case status != view.Superseded || s.isRepeated(x, i):
		return excluded
	case marks[s.shownReplacement(x, i)] == excluded: // an old version is never shown without what replaced it
		return excluded
	}
	return superseded
}

// shownReplacement returns what replaced version i, passing over versions that
// are left out because their own replacement has the same content.
func (s *Selection) shownReplacement(x *Index, i int) int {
	v := x.View
	j := v.Replacement(i, s.at)
	for next := v.Replacement(j, s.at); next != 0 && s.isRepeated(x, j); next = v.Replacement(j, s.at) {
		j = next
	}
	return j
}

// isRepeated reports whether the content of the superseded version i continues in its replacement or in a remainder.
func (s *Selection) isRepeated(x *Index, i int) bool {
	return x.sameContent(x.View.Replacement(i, s.at), i) || x.View.IsRestated(i, s.at)
}
