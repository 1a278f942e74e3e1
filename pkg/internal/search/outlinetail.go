package search

import (
	"context"
	"hash/crc32"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// Follows reports whether an outline can be extended by an entry. After one that hides or erases, it is of no more use.
func Follows(e *ledger.Entry) bool {
	return e.IsVersion() || slices.Contains([]ledger.Action{ledger.SetHold, ledger.ReleaseHold, ledger.Propose, ledger.Review, ledger.OpenConflict}, e.Action)
}

// memoryFacet leads to the last version of a memory, and now and then to another's too.
func memoryFacet(id string) string {
	sum := crc32.ChecksumIEEE([]byte(id))
	return string([]byte{0, 'm', byte(sum), byte(sum >> 8), byte(sum >> 16)})
}

// Extend brings an outline up to date with the entries after its head. After an error it must not be used.
func (x *Index) Extend(ctx context.Context, store Store, entries []*ledger.Entry) error {
	if slices.ContainsFunc(entries, func(e *ledger.Entry) bool { return !Follows(e) }) {
		return ErrNeedsView
	}
	earlier, err := x.revisedBy(ctx, store, entries)
	if err != nil {
		return err
	}
	text := newReader()
	for _, e := range entries {
		if err := x.View.SkipEntry(e); err != nil {
			return err
		}
		if !e.IsVersion() {
			continue
		}
		alone, err := x.View.PartialView([]*ledger.Entry{e})
		if err != nil {
			return err
		}
		version := *alone.Version(0)
		if (earlier[version.ID] == nil) != (e.Version == 1) {
			return ErrNeedsView
		}
		// An outline does not know of the quarantine of a memory that has no text left.
		if e.Version > 1 && !slices.ContainsFunc(earlier[version.ID], func(w wording) bool { return w.content != "" }) {
			return ErrNeedsView
		}
		earlier[version.ID] = append(earlier[version.ID], wording{x.View.Len(), version.Content})
		x.appendVersion(version, earlier[version.ID], text)
		x.outline.tailBytes += e.TextBytes()
	}
	clear(x.outline.lists)
	x.outline.listBytes = 0
	return nil
}

// wording is one version's content.
type wording struct {
	index   int
	content string
}

// revisedBy returns, by id, the versions so far of the memories that entries revise.
func (x *Index) revisedBy(ctx context.Context, store Store, entries []*ledger.Entry) (map[string][]wording, error) {
	o := x.outline
	var versions []int
	var facets []indexfile.Range
	var needs []indexfile.SectionRequest
	for _, e := range entries {
		if !e.IsVersion() || e.Version == 1 {
			continue
		}
		if i, ok := o.lastInTail[e.MemoryID]; ok {
			versions = append(versions, i)
			continue
		}
		facet := indexfile.Range{Term: memoryFacet(e.MemoryID)}
		facets = append(facets, facet)
		needs = o.terms.AppendRequests(needs, facet)
	}
	if err := indexfile.Load(ctx, store, needs); err != nil {
		return nil, err
	}
	for _, facet := range facets {
		o.eachWith(FacetFilter{Range: facet}, func(i int, _ string) { versions = append(versions, i) })
	}
	excerpt, indexes, err := x.excerpt(ctx, store, versions)
	earlier := map[string][]wording{}
	for n, i := range indexes {
		version := excerpt.Version(n)
		earlier[version.ID] = append(earlier[version.ID], wording{i, version.Content})
	}
	return earlier, err
}

// appendVersion adds the last of a memory's versions.
func (x *Index) appendVersion(version view.Version, lineage []wording, text *reader) {
	o, i := x.outline, x.View.Len()
	if len(lineage) > 1 {
		version.Previous = int32(lineage[len(lineage)-2].index)
	}
	first := lineage[slices.IndexFunc(lineage, func(w wording) bool { return w.content == version.Content })]
	if first.index != i {
		o.wordings[i] = first.index
	}
	x.View.AddVersionTimes(version.Times())
	o.seqs = append(o.seqs, version.Seq)
	o.traits = append(o.traits, traitsOf(version.Content))
	o.present = append(o.present, version.Present)
	o.tail = append(o.tail, version)
	o.lastInTail[version.ID] = i
	x.addNext(&version, text)
	x.series = append(x.series, seriesOf(&version.Fields))
}
