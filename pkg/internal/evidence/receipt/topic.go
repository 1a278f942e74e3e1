package receipt

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Topic selects reads by the agents and memories that they returned.
type Topic struct {
	// Scopes contains the agents that were read.
	Scopes []memory.Scope
	// Memories, if set, restricts the topic to reads that returned one of these ids or a whole ledger.
	Memories []string
}

// tenant returns the single tenant of t's scopes, or "".
func (t Topic) tenant() (tenant string) {
	for i, scope := range t.Scopes {
		if i > 0 && ledger.TenantOf(string(scope)) != tenant {
			return ""
		}
		tenant = ledger.TenantOf(string(scope))
	}
	return tenant
}

func (t Topic) ranges() (ranges []indexfile.Range) {
	kind := agentTerm
	for _, id := range t.Memories {
		kind = wholeTerm
		ranges = append(ranges, indexfile.Range{Term: memoryTerm + id})
	}
	for _, scope := range t.Scopes {
		prefix, isWildcard := scope.Prefix()
		ranges = append(ranges, indexfile.Range{Term: kind + prefix, Prefix: isWildcard})
	}
	return ranges
}

// open restricts ctx to the topic's tenant, and returns its index. The index is empty if it would exclude nothing.
func (t Topic) open(ctx context.Context, store Store) (context.Context, *index, error) {
	tenant := t.tenant()
	ctx = ledger.WithTenant(ctx, tenant)
	if tenant == "" || t.Memories == nil && slices.Contains(t.Scopes, memory.TenantScope(tenant)) {
		return ctx, &index{store: store, tenant: tenant}, nil
	}
	x, err := openIndex(ctx, store, tenant)
	return ctx, x, err
}

// segmentBatchSize keeps the first page of a long listing cheap.
const segmentBatchSize = 32

// About is like Between for the receipts that match topic. It may yield others too, so the caller must still filter them.
func About(ctx context.Context, store Store, topic Topic, after, before string) iter.Seq2[*Receipt, error] {
	return func(yield func(*Receipt, error) bool) {
		ctx, x, err := topic.open(ctx, store)
		first, _ := slices.BinarySearch(x.ends, after)
		last, _ := slices.BinarySearch(x.ends, before)
		end := min(last+1, len(x.ends))
		for ; first < end && err == nil; first += segmentBatchSize {
			var batch []segmentMatches
			batch, err = x.search(ctx, first, min(first+segmentBatchSize, end), topic.ranges())
			for _, f := range batch {
				if !yieldAll(x.read(ctx, f, after, before), yield) {
					return
				}
			}
		}
		if err != nil {
			yield(nil, err)
			return
		}
		yieldAll(x.read(ctx, segmentMatches{segment: len(x.ends)}, after, before), yield)
	}
}

// yieldAll passes receipts to yield, and reports whether it reached the end without an error.
func yieldAll(receipts iter.Seq2[*Receipt, error], yield func(*Receipt, error) bool) bool {
	for r, err := range receipts {
		if !yield(r, err) || err != nil {
			return false
		}
	}
	return true
}

// read yields the receipts of f whose ids are strictly between after and before.
func (x *index) read(ctx context.Context, f segmentMatches, after, before string) iter.Seq2[*Receipt, error] {
	if f.file == nil {
		from, to := x.idRange(f.segment)
		return Between(ctx, x.store, max(after, from), min(before, to))
	}
	const rowBatchSize = 400
	ids := slices.DeleteFunc(slices.Clone(f.ids), func(id string) bool { return id <= after || id >= before })
	return func(yield func(*Receipt, error) bool) {
		for batch := range slices.Chunk(ids, rowBatchSize) {
			rows, err := x.store.GetReceipts(ctx, batch)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, row := range rows {
				if r, err := FromRow(row); !yield(r, err) || err != nil {
					return
				}
			}
		}
	}
}

// Day returns the UTC date of id, or "" if id is invalid.
func Day(id string) string {
	at, err := TimeOf(id)
	if err != nil {
		return ""
	}
	return at.Format(time.DateOnly)
}

// Days selects the days on which a tenant may have a receipt that matches a topic.
type Days struct {
	index *index
	found []segmentMatches
	// spans holds the first and last day of each range of such days.
	spans [][2]string
}

// DaysAbout looks up topic in its tenant's index, and returns the matching days.
func DaysAbout(ctx context.Context, store Store, topic Topic) (*Days, error) {
	ctx, x, err := topic.open(ctx, store)
	d := &Days{index: x}
	if err == nil && x.ends != nil {
		d.found, err = x.search(ctx, 0, len(x.ends), topic.ranges())
	}
	d.found = append(d.found, segmentMatches{segment: len(x.ends)})
	for _, f := range d.found {
		if f.file == nil {
			d.spans = append(d.spans, x.days(f.segment))
		}
		for _, id := range f.ids {
			d.spans = append(d.spans, [2]string{Day(id), Day(id)})
		}
	}
	d.spans = slices.Compact(d.spans)
	return d, err
}

func (x *index) days(segment int) [2]string {
	after, before := x.idRange(segment)
	return [2]string{Day(after), cmp.Or(Day(before), End)}
}

// Has reports whether d includes day.
func (d *Days) Has(day string) bool { return d.overlaps([2]string{day, day}) }

func (d *Days) overlaps(days [2]string) bool {
	return slices.ContainsFunc(d.spans, func(span [2]string) bool { return span[0] <= days[1] && days[0] <= span[1] })
}

// Receipts yields at least every receipt of the selected days, in order. One that does not match the topic may be in its expired form.
// A matching one that is missing from the store is missing here too.
func (d *Days) Receipts(ctx context.Context) iter.Seq2[*Receipt, error] {
	ctx = ledger.WithTenant(ctx, d.index.tenant)
	return func(yield func(*Receipt, error) bool) {
		for _, f := range d.found {
			receipts := d.index.read(ctx, f, "", End)
			if f.file != nil {
				receipts = d.index.mergeWithExpired(ctx, f, receipts)
			}
			if d.overlaps(d.index.days(f.segment)) && !yieldAll(receipts, yield) {
				return
			}
		}
	}
}

// mergeWithExpired merges the matching receipts of a segment with the expired form of its others.
func (x *index) mergeWithExpired(ctx context.Context, f segmentMatches, whole iter.Seq2[*Receipt, error]) iter.Seq2[*Receipt, error] {
	return func(yield func(*Receipt, error) bool) {
		all, err := x.expiredReceipts(ctx, f.file)
		all = slices.DeleteFunc(all, func(r *Receipt) bool {
			_, isMatch := slices.BinarySearch(f.ids, r.ID)
			return isMatch
		})
		for r, readErr := range whole {
			all, err = append(all, r), cmp.Or(err, readErr)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		slices.SortFunc(all, func(a, b *Receipt) int { return strings.Compare(a.ID, b.ID) })
		for _, r := range all {
			if !yield(r, nil) {
				return
			}
		}
	}
}
