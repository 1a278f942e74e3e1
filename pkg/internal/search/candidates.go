package search

import (
	"sync"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// candidates is what a selection makes of one view.
type candidates struct {
	marks []standing
	aside []int32 // the candidates that do not hold yet, or no longer, in order
	count int

	// These are worked out by the first search by words that needs them.
	measuring sync.Mutex
	words     int // their total length, or -1
	flow      flow
	sizes     map[document]int
}

// keptCandidates spares the usual search, which has no filter, a walk over
// every version. It is good until the view grows, a quarantine begins or ends, or the clock reaches until.
type keptCandidates struct {
	candidates
	from        view.ReadTime
	until       memory.Instant
	quarantines int
}

// candidatesOf fills scratch, unless x has kept the answer.
func (x *Index) candidatesOf(s *Selection, scratch *candidates) *candidates {
	x.DropErased()
	if s.Valid != nil || !s.IsZero() {
		scratch.fill(x, s)
		return scratch
	}
	x.building.Lock()
	defer x.building.Unlock()
	place := &x.holding
	if s.History {
		place = &x.withHistory
	}
	kept := *place
	changed := kept == nil || len(kept.marks) != x.View.Len() || kept.quarantines != x.View.Quarantines
	if changed || s.at.Known != kept.from.Known || s.at.Now < kept.from.Now || s.at.Now >= kept.until {
		// Another search may still be using the old ones.
		kept = &keptCandidates{from: s.at, until: x.View.NextChange(s.at), quarantines: x.View.Quarantines}
		kept.fill(x, s)
		*place = kept
	}
	return &kept.candidates
}

func (c *candidates) fill(x *Index, s *Selection) {
	*c = candidates{marks: resized(c.marks, x.View.Len()), aside: c.aside[:0], words: -1}
	s.mark(x, c.marks)
	for i, mark := range c.marks {
		if mark != excluded {
			c.count++
		}
		if mark > holding {
			c.aside = append(c.aside, int32(i))
		}
	}
}

func (c *candidates) totalLength(lengths []uint16) int {
	c.measuring.Lock()
	defer c.measuring.Unlock()
	if c.words < 0 {
		c.words = 0
		for i, mark := range c.marks {
			if mark != excluded {
				c.words += int(lengths[i])
			}
		}
	}
	return c.words
}
