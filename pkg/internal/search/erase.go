package search

import "slices"

// fewStripped is the number of versions up to which looking for each in a list beats reading the list.
const fewStripped = 8

// DropErased follows the view's erasures, so that no term or vector outlives its text.
// What is left scores exactly as an index that never saw that text.
func (x *Index) DropErased() {
	if x.deletions != x.View.Deletions {
		x.contents = contents{deletions: x.View.Deletions}
	}
	if x.stripped == len(x.View.ErasedIndexes()) {
		return
	}
	stripped := x.View.ErasedIndexes()[x.stripped:]
	x.stripped = len(x.View.ErasedIndexes())
	x.holding, x.withHistory, x.alike = nil, nil, alike{}
	x.dropVectors(stripped)
	for _, i := range stripped {
		if int(i) < len(x.series) {
			x.series[i] = seriesOf(&x.View.Version(int(i)).Fields)
		}
	}

	indexed := slices.Compact(slices.Sorted(slices.Values(stripped)))
	end, _ := slices.BinarySearch(indexed, int32(len(x.lengths)))
	indexed = indexed[:end]
	if len(indexed) == 0 {
		return
	}
	x.dropPostings(indexed)
	text := newReader()
	for _, i := range indexed {
		// Content stays whole or goes whole, so its marks and names fit where they were.
		marks, names := x.sequenceOf(int(i)), x.namesOf(int(i))
		clear(marks)
		clear(names)
		x.add(int(i), x.View.Version(int(i)), text, marks[:0], names[:0])
	}
	x.dropUnusedTerms()
}

func (x *Index) dropVectors(stripped []int32) {
	gone := make([]bool, x.View.LoadedCount())
	for _, i := range stripped {
		gone[i] = x.View.Version(int(i)).Content == ""
	}
	x.vectors.Renumber(func(i int) int {
		if gone[i] {
			return -1
		}
		return i
	})
}

// dropPostings visits every list, since the text that would name a version's terms is gone.
func (x *Index) dropPostings(versions []int32) {
	gone := make([]bool, len(x.lengths))
	for _, i := range versions {
		gone[i] = true
	}
	for term, list := range x.postings {
		if len(versions) <= fewStripped && !hasAny(list, versions) {
			continue
		}
		kept := slices.DeleteFunc(list, func(p posting) bool { return gone[p.version()] })
		x.postings[term] = kept
		x.bytes -= postingBytes * (len(list) - len(kept))
	}
}

func hasAny(list []posting, versions []int32) bool {
	for _, i := range versions {
		at := seek(list, int(i))
		if at < len(list) && list[at].version() == int(i) {
			return true
		}
	}
	return false
}

func (x *Index) dropUnusedTerms() {
	gone := map[string]bool{}
	for stem, term := range x.terms {
		if len(x.postings[term.list]) > 0 {
			continue
		}
		delete(x.terms, stem)
		x.postings[term.list] = nil
		x.unused = append(x.unused, term.list)
		x.bytes -= len(stem) + termBytes
		gone[stem] = true
	}
	if len(gone) > 0 {
		x.spellings.keep(func(term string) bool { return !gone[term] })
	}
}
