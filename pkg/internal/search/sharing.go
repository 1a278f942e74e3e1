package search

import (
	"cmp"
	"slices"
)

// Bounds that keep the cost of Sharing flat however large an agent is.
const (
	sharingTerms    = 6  // the rarest terms that are looked up
	sharingPostings = 48 // the newest versions that are read for each
)

// Sharing returns the wanted versions before end that have the rarest of some terms. The score says how many, and how rare.
func (x *Index) Sharing(terms []string, end int, wanted func(i int) bool) (hits []Hit) {
	x.catchUp()
	var lists [][]posting
	for _, term := range terms {
		list := x.postingsOf(term)
		if list = list[:seek(list, end)]; len(list) > 0 {
			lists = append(lists, list)
		}
	}
	slices.SortStableFunc(lists, func(a, b []posting) int { return cmp.Compare(len(a), len(b)) })
	scores, used := make(map[int]float32, 2*sharingPostings), 0
	for _, list := range lists {
		found := 0
		for _, p := range list[max(0, len(list)-sharingPostings):] {
			if wanted(p.version()) {
				scores[p.version()] += 1 / float32(len(list))
				found = 1
			}
		}
		used += found
		if used == sharingTerms {
			break
		}
	}
	for i, score := range scores {
		hits = append(hits, Hit{View: x.View, Version: i, Score: score})
	}
	return hits
}

// Frequency returns how many of the versions before end have a term.
func (x *Index) Frequency(term string, end int) int {
	x.catchUp()
	return seek(x.postingsOf(term), end)
}

// Has reports whether the content of version i has a term, which is no function word. It is wrong once in some thousands.
func (x *Index) Has(i int, term string) bool { return slices.Contains(x.sequenceOf(i), markOf(term)) }

// Best sorts hits, and returns the first n.
func Best(hits []Hit, n int) []Hit {
	slices.SortFunc(hits, compareHits)
	return hits[:min(len(hits), n)]
}
