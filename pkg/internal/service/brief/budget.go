package brief

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

const truncatedNote = "Raise max_chars, or recall what is omitted."

// queue tracks the items of one category during budget allocation.
type queue struct {
	*category
	pending, selected    []*item
	usedChars, skipCount int
}

// budget is the remaining size of a brief.
type budget struct {
	chars, bytes int
	toHits       func(*item, *section) service.Hits
}

// allocateBudget selects the items for r. Pinned memories come first. Each category then gets a reserved share, so that none is
// starved. Deadlines and instructions take what they need of the rest, and all categories share the remainder equally.
func (b *builder) allocateBudget(r *BriefResult) {
	b.limitFocusMatches()
	b.keepLatestOfSeries()
	r.Omitted = map[string]int{}
	var all, urgent []*queue
	for _, l := range categories {
		if len(b.items[l]) == 0 {
			continue
		}
		q := &queue{category: l, pending: slices.SortedFunc(slices.Values(b.items[l]), l.compare)}
		r.Omitted[l.section.name] += len(q.pending)
		all = append(all, q)
		if l.urgent {
			urgent = append(urgent, q)
		}
	}
	remaining := b.newBudget(r)
	if len(all) > 0 && all[0].category == pins && !b.isCrossWorkspace {
		b.allocatePinned(r, remaining, all[0])
	}
	reservedChars := remaining.chars / 12
	for _, q := range all {
		limit := reservedChars
		if q.category == conflicts { // both sides of a conflict must fit
			limit *= 3
		}
		remaining.allocate([]*queue{q}, limit)
	}
	remaining.allocate(urgent, math.MaxInt)
	remaining.allocate(all, math.MaxInt)
	r.addSelected(all)
}

// allocatePinned selects the pinned items of q. Without max_chars, the brief grows so that half of the default size remains for
// other categories.
func (b *builder) allocatePinned(r *BriefResult, remaining *budget, q *queue) {
	if !b.mayGrow {
		remaining.allocate([]*queue{q}, math.MaxInt)
		return
	}
	maxGrowth := service.MaxResultChars - defaultMaxChars
	remaining.chars += maxGrowth
	remaining.allocate([]*queue{q}, math.MaxInt)
	growth := min(maxGrowth, max(0, q.usedChars-defaultMaxChars/2))
	remaining.chars -= maxGrowth - growth
	r.MaxChars += growth
}

// newBudget returns the budget that remains after the fixed fields of r.
func (b *builder) newBudget(r *BriefResult) *budget {
	r.Cut = truncatedNote
	empty, _ := json.Marshal(r) // cannot fail, since it has no hit
	overhead := len(empty) + service.ReceiptChars
	for name := range r.Omitted {
		if member := `"` + name + `":[]`; !bytes.Contains(empty, []byte(member)) { // the field is omitted when empty
			overhead += len(",") + len(member)
		}
	}
	return &budget{chars: r.Budget() - overhead, bytes: service.MaxResultBytes - overhead, toHits: b.toHits}
}

// addSelected copies the selected items of queues into r.
func (r *BriefResult) addSelected(queues []*queue) {
	shown := map[*section][]*item{}
	for _, q := range queues {
		shown[q.section] = append(shown[q.section], q.selected...)
	}
	for sec, items := range shown {
		slices.SortFunc(items, sec.compare)
		for _, it := range items {
			*sec.hits(r) = append(*sec.hits(r), it.hits...)
		}
		r.Omitted[sec.name] -= len(items)
	}
	maps.DeleteFunc(r.Omitted, func(_ string, count int) bool { return count == 0 })
	if len(r.Omitted) == 0 {
		r.Cut = ""
	}
}

// allocate adds items from the queue that has used the fewest characters, until each queue reaches limit or has nothing that fits.
func (b *budget) allocate(queues []*queue, limit int) {
	const maxSkips = 8 // items that may be skipped as too long
	queues = slices.Clone(queues)
	for len(queues) > 0 {
		q := slices.MinFunc(queues, func(a, b *queue) int { return cmp.Compare(a.usedChars, b.usedChars) })
		if len(q.pending) == 0 || q.skipCount > maxSkips || !b.tryAdd(q, limit) {
			queues = slices.DeleteFunc(queues, func(other *queue) bool { return other == q })
		}
	}
}

// tryAdd selects the next item of q if it fits the budget. It returns false if the item would take q over limit.
func (b *budget) tryAdd(q *queue, limit int) bool {
	it := q.pending[0]
	if it.hits == nil {
		it.hits = b.toHits(it, q.section)
	}
	encoded, _ := json.Marshal(it.hits) // an error recurs, and is reported, when the result is encoded
	encoded = encoded[1:]               // one comma replaces the two brackets
	chars := service.CountUTF16Units(encoded)
	// The first item may use twice the limit, so that one long memory does not exclude its category.
	if q.usedChars+chars > limit && (q.usedChars > 0 || chars/2 > limit) {
		return false
	}
	q.pending = q.pending[1:]
	if chars > b.chars || len(encoded) > b.bytes {
		q.skipCount++
		return true
	}
	q.selected = append(q.selected, it)
	q.usedChars += chars
	b.chars -= chars
	b.bytes -= len(encoded)
	return true
}
