package search

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// ranking keeps the best hits offered to it.
type ranking struct {
	want   int
	hits   []Hit
	floor  float32 // no lower score can still be among the best
	last   Hit     // nor can a hit that comes after this one, if it is set
	scores []float32
}

func (r *ranking) offer(s *shard, n int) {
	for i := lastAtLeast(s.scores, r.floor); i >= 0; i = lastAtLeast(s.scores[:i], r.floor) {
		hit := Hit{View: s.View, Version: i, Score: s.scores[i], shard: n}
		if hit.Score == r.floor && r.last.View != nil && compareHits(hit, r.last) > 0 {
			continue
		}
		if r.hits = append(r.hits, hit); len(r.hits)/2 >= r.want+16 {
			r.raiseFloor()
		}
	}
}

// raiseFloor drops the hits that can no longer be among the best. It compares whole hits only if many have one score.
func (r *ranking) raiseFloor() {
	r.scores = r.scores[:0]
	for i := range r.hits {
		r.scores = append(r.scores, r.hits[i].Score)
	}
	slices.Sort(r.scores)
	r.floor = r.scores[len(r.scores)-r.want]
	r.hits = slices.DeleteFunc(r.hits, func(h Hit) bool { return h.Score < r.floor })
	if len(r.hits) > r.want+r.want/2 {
		r.last = r.sorted()[r.want-1]
	}
}

// lastAtLeast returns the last index whose score reaches floor, or -1. Scores
// are never negative, so their bits order as they do, and four take one branch.
func lastAtLeast(scores []float32, floor float32) int {
	i, below := len(scores), int32(math.Float32bits(floor))-1
	for ; i >= 4; i -= 4 {
		if four := scores[i-4 : i]; gap(below, four[0])|gap(below, four[1])|gap(below, four[2])|gap(below, four[3]) < 0 {
			break
		}
	}
	for i--; i >= 0 && scores[i] < floor; {
		i--
	}
	return i
}

func (r *ranking) sorted() []Hit {
	slices.SortFunc(r.hits, compareHits)
	r.hits = r.hits[:min(len(r.hits), r.want)]
	return r.hits
}

// compareHits is a total order, so pages never overlap. Newer goes first among
// equals, which also puts a replacement before what it replaced.
func compareHits(a, b Hit) int {
	if a.Score != b.Score {
		return cmp.Compare(b.Score, a.Score)
	}
	return cmp.Or(
		cmp.Compare(b.View.Recorded(b.Version), a.View.Recorded(a.Version)),
		strings.Compare(a.View.Agent, b.View.Agent),
		cmp.Compare(b.Version, a.Version))
}

// Order is the sort order of a query's hits.
type Order uint8

// The sort orders. In the two by date, the hits that have no date come last.
const (
	ByRelevance Order = iota
	// ByTimeline sorts by due_at if there is one, and otherwise by valid_from, earliest first.
	ByTimeline
	// ByNewest sorts by valid_from, latest first.
	ByNewest
)

func (o Order) field() typedField[memory.Instant] {
	if o == ByTimeline {
		return timelineField
	}
	return startField
}

// SortKey returns a key for a date, or for a recorded time, that ascends in this order.
func (o Order) SortKey(date memory.Instant) memory.Instant {
	switch {
	case date == memory.Always:
		return memory.Forever
	case o == ByNewest:
		return -date
	}
	return date
}

// DateOf returns the date by which o sorts a version, or Always if it has none.
func (o Order) DateOf(f *memory.Fields) memory.Instant {
	if o == ByTimeline {
		return f.TimelineDate()
	}
	return f.ValidFrom
}

// sortedByDate returns all matches in the query's Order. Hits of one date are in the order of their recording, or for ByNewest its reverse.
func (r *run) sortedByDate() []Hit {
	return r.sortedBy(r.Order.field(), r.Order, func(a, b Hit) int {
		return cmp.Or(
			cmp.Compare(r.Order.SortKey(a.View.Recorded(a.Version)), r.Order.SortKey(b.View.Recorded(b.Version))),
			strings.Compare(a.View.Agent, b.View.Agent),
			cmp.Compare(r.Order.SortKey(memory.Instant(a.Version)), r.Order.SortKey(memory.Instant(b.Version))))
	})
}

func (r *run) soonest() []Hit { return r.sortedBy(dueField, ByTimeline, compareHits) }

// sortedBy returns all matches, sorted by a date field and then by tieBreak.
func (r *run) sortedBy(field typedField[memory.Instant], order Order, tieBreak func(a, b Hit) int) []Hit {
	hits := r.best(everything)
	dates := make([]func(int) (memory.Instant, bool), len(r.shards))
	for n, s := range r.shards {
		dates[n] = s.dates(field)
	}
	for i := range hits {
		hits[i].sortKey = memory.Forever
		if date, ok := dates[hits[i].shard](hits[i].Version); ok {
			hits[i].sortKey = order.SortKey(date)
		}
	}
	slices.SortFunc(hits, func(a, b Hit) int {
		if a.sortKey != b.sortKey {
			return cmp.Compare(a.sortKey, b.sortKey)
		}
		return tieBreak(a, b)
	})
	return hits
}

func gap(below int32, score float32) int32 { return below - int32(math.Float32bits(score)) }
