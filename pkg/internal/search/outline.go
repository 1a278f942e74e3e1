package search

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// ErrNeedsView reports work that an outline cannot do, and an agent's whole view can.
var ErrNeedsView = errors.New("the index snapshot cannot serve this query")

// outline is what an Index has in place of its view's versions, if it was opened from a kept file.
// It ranks exactly as the whole index does. The text of its hits comes from the ledger.
type outline struct {
	file  *indexfile.File
	terms *indexfile.Terms
	// hasErasures says that a read of the past would have to count them.
	hasErasures bool

	// These have one element for each version.
	seqs    []uint64
	traits  []traits
	present []ledger.FieldSet
	// wordings has, for a version that repeats an earlier one of its memory, the first with that content.
	wordings map[int]int

	// tail is the versions after the file's, which the Index has indexed in the usual way.
	tail       []view.Version
	tailBytes  int
	lastInTail map[string]int // by memory id

	mu        sync.Mutex
	lists     map[string][]posting // the file's and the tail's together
	listBytes int
}

// traits is what ranking reads off a version's content.
type traits struct{ asks, endsAsking bool }

// IsSnapshot reports whether x was opened from a kept file.
func (x *Index) IsSnapshot() bool { return x.outline != nil }

func (o *outline) inFile() int { return len(o.seqs) - len(o.tail) }

func (o *outline) bytes() int {
	const perVersion, perTailVersion = 52, 400
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.file.Bytes() + o.listBytes + o.tailBytes + perVersion*len(o.seqs) + perTailVersion*len(o.tail)
}

// postingsOf joins the file's postings of a term to the tail's.
func (o *outline) postingsOf(term string, inTail []posting) []posting {
	o.mu.Lock()
	defer o.mu.Unlock()
	list, known := o.lists[term]
	if known {
		return list
	}
	for _, encoded := range o.terms.Scan(indexfile.Range{Term: term}) {
		for n := range encoded.Below(uint32(o.inFile() << 4)) {
			list = append(list, posting(n))
		}
	}
	if list == nil {
		return inTail
	}
	list = append(list, inTail...)
	o.lists[term] = list
	o.listBytes += termBytes + postingBytes*len(list)
	return list
}

// eachWith calls visit with each of the file's versions that meets a demand, and the term by which it does.
func (o *outline) eachWith(d FacetFilter, visit func(i int, term string)) {
	for term, list := range o.terms.Scan(d.Range) {
		if d.Accepts != nil && !d.Accepts(term) {
			continue
		}
		for i := range list.Below(uint32(o.inFile())) {
			visit(int(i), term)
		}
	}
}

func (o *outline) meeting(demands []FacetFilter) func(i int) bool {
	met := make([]uint16, o.inFile()) // how many of the first demands
	for n, d := range demands {
		o.eachWith(d, func(i int, _ string) {
			if int(met[i]) == n {
				met[i]++
			}
		})
	}
	return func(i int) bool {
		if i >= len(met) {
			return meetsAll(&o.tail[i-len(met)], demands)
		}
		return int(met[i]) == len(demands)
	}
}

// Prepare fetches whatever the outlines among indexes need for a query, with or without its filter.
func Prepare(ctx context.Context, files ledger.BlobStore, indexes []*Index, q *Query) error {
	var needs []indexfile.SectionRequest
	for _, x := range indexes {
		if x.outline == nil {
			continue
		}
		if q.Keep != nil || x.outline.hasErasures && (q.Known != memory.Forever || q.Valid != nil) {
			return ErrNeedsView
		}
		for _, r := range x.rangesFor(q) {
			needs = x.outline.terms.AppendRequests(needs, r)
		}
	}
	return indexfile.Load(ctx, files, needs)
}

func (x *Index) rangesFor(q *Query) (ranges []indexfile.Range) {
	for _, d := range q.FacetFilters() {
		ranges = append(ranges, d.Range)
	}
	if q.Order != ByRelevance {
		ranges = append(ranges, DateFacets(q.Order, nil, nil).Range)
	}
	if q.IsListing() {
		return ranges
	}
	r := &run{Query: q, request: requestOf(q.Text)}
	r.readDates()
	hasDocuments := x.hasDocuments()
	for _, t := range r.terms {
		if t.isSpelt {
			t.forms = x.formsLike(spellingKey{t.stem, r.tongue != english, !x.surelyHas(t.stem, q)}, t.forms)
		}
		if hasDocuments {
			ranges = append(ranges, indexfile.Range{Term: addressFacet + t.stem})
		}
		for _, f := range t.forms {
			ranges = append(ranges, indexfile.Range{Term: f.stem})
		}
	}
	return ranges
}

// surelyHas reports that a candidate has a term, if that can be told without the store or a filter's facets.
// No slip of typing is then looked for.
func (x *Index) surelyHas(term string, q *Query) bool {
	if q.Valid != nil || !q.IsZero() || x.outline.terms.AppendRequests(nil, indexfile.Range{Term: term}) != nil {
		return false
	}
	at := q.ReadTimeIn(x.View)
	return slices.ContainsFunc(x.postingsOf(term), func(p posting) bool { return x.View.IsCurrentOrUpcoming(p.version(), at) })
}

// Store is where an outline finds the rest of its file, and the entries that it leads to.
type Store interface {
	ledger.BlobStore
	GetEntries(ctx context.Context, refs []ledger.Ref) ([]*ledger.Entry, error)
}

// LoadPartialViews points each hit in an outline at a view of its memory that is folded from the ledger.
// It fails if the two disagree, and so must follow every Search of an outline.
func LoadPartialViews(ctx context.Context, store Store, indexes []*Index, q *Query, hits []Hit) error {
	for n, x := range indexes {
		if x.outline == nil {
			continue
		}
		var own []*Hit
		for i := range hits {
			if hits[i].shard == n {
				own = append(own, &hits[i])
			}
		}
		err := x.excerptHits(ctx, store, own)
		if err == nil && len(hits) == 0 {
			err = x.outline.checkUnlabelled(ctx, store, q)
		}
		if x.outline.file.IsCorrupt() {
			err = indexfile.ErrCorrupt
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *Index) excerptHits(ctx context.Context, store Store, hits []*Hit) error {
	versions := make([]int, len(hits))
	for i, hit := range hits {
		versions[i] = hit.Version
	}
	excerpt, indexes, err := x.excerpt(ctx, store, versions)
	if err != nil {
		return err
	}
	for _, hit := range hits {
		hit.View = excerpt
		hit.Version, _ = slices.BinarySearch(indexes, hit.Version)
	}
	return nil
}

// longestExcerpt bounds the entries that are fetched one by one.
const longestExcerpt = 2000

// excerpt folds the memories of some versions. It also returns the index in x of each of the excerpt's versions.
func (x *Index) excerpt(ctx context.Context, store Store, versions []int) (excerpt *view.View, indexes []int, err error) {
	listed := map[int]bool{}
	for _, i := range versions {
		if listed[i] {
			continue
		}
		for _, j := range x.View.Lineage(i) {
			listed[j] = true
			indexes = append(indexes, j)
		}
	}
	if len(indexes) > longestExcerpt {
		return nil, nil, ErrNeedsView
	}
	slices.Sort(indexes)
	refs := make([]ledger.Ref, len(indexes))
	for n, i := range indexes {
		refs[n] = ledger.Ref{Agent: x.View.Agent, Seq: x.outline.seqs[i]}
	}
	entries, err := store.GetEntries(ctx, refs)
	if err != nil {
		return nil, nil, err
	}
	for n, e := range entries {
		if e == nil {
			return nil, nil, ErrNeedsView
		}
		// The store keeps hidden text until its clean-up, and the order that hid it is not in the excerpt.
		for f := range (e.Present() &^ x.outline.present[indexes[n]]).All() {
			e.Body[f] = ledger.Text{}
		}
	}
	excerpt, err = x.View.PartialView(entries)
	if err != nil || !x.agreesWith(excerpt, indexes) {
		return nil, nil, ErrNeedsView
	}
	return excerpt, indexes, nil
}

func (x *Index) agreesWith(excerpt *view.View, indexes []int) bool {
	for n, i := range indexes {
		stub := excerpt.VersionTimes(n)
		if stub.Previous >= 0 {
			stub.Previous = int32(indexes[stub.Previous])
		}
		if stub != x.View.VersionTimes(i) {
			return false
		}
	}
	return true
}

// checkUnlabelled leaves it to the whole view to explain a miss, if a tag or a citation could.
func (o *outline) checkUnlabelled(ctx context.Context, files ledger.BlobStore, q *Query) error {
	labels := q.Labels()
	var needs []indexfile.SectionRequest
	for _, label := range labels {
		needs = o.terms.AppendRequests(needs, label)
	}
	err := indexfile.Load(ctx, files, needs)
	var found error
	for _, label := range labels {
		for range o.terms.Scan(label) {
			found = ErrNeedsView
		}
	}
	for i := range o.tail {
		eachFacet(&o.tail[i], func(facet string) {
			if slices.Contains(labels, indexfile.Range{Term: facet}) {
				found = ErrNeedsView
			}
		})
	}
	return cmp.Or(err, found)
}
