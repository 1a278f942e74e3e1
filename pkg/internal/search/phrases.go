package search

import (
	"math"
	"slices"
)

// phraseReach is how many words apart two words of a phrase may be, not counting function words.
const phraseReach = 4

// What a pair of words counts for, beside one that is side by side in both texts.
const (
	nearInText  = 0.4
	nearInQuery = 0.2
)

// phraseLikeness is the least with which another spelling takes a word's place in a phrase.
const phraseLikeness = 0.5

// phrasesOf returns, for each hit, the share of the query that it has as pairs of words close together.
func (r *run) phrasesOf(hits []Hit) []float32 {
	gains := make([]float32, len(hits))
	pairs := r.pairs()
	if len(pairs) == 0 {
		return gains
	}
	places := r.placesOf(pairs)
	closeness := make([]float32, len(pairs))
	for n, hit := range hits {
		s := r.shards[hit.shard]
		clear(closeness)
		findPairs(s.sequenceOf(hit.Version), places, pairs, closeness)
		for i, p := range pairs {
			gains[n] += p.share * closeness[i]
		}
		// A long text has more pairs by chance.
		gains[n] *= float32(math.Sqrt(float64(r.strength(s, posting(hit.Version<<4|1)))))
	}
	return gains
}

// pair is two terms of a query, by their places.
type pair struct {
	first, second int
	share         float32
	// isName says that both have a capital. Alex Brook and Rita Pardo are nothing of Alex Pardo.
	isName bool
}

func (r *run) pairs() (pairs []pair) {
	for gap, weight := range [...]float32{1, nearInQuery} {
		for i := gap + 1; i < len(r.order) && len(pairs) < maxTerms; i++ {
			first, second := r.order[i-gap-1], r.order[i]
			a, b := &r.terms[first], &r.terms[second]
			isListed := slices.ContainsFunc(pairs, func(p pair) bool { return p.first == first && p.second == second })
			if first != second && len(a.forms) > 0 && len(b.forms) > 0 && !isListed {
				pairs = append(pairs, pair{first, second, weight * (a.share + b.share) / 2, gap == 0 && a.isCapital && b.isCapital})
			}
		}
	}
	return pairs
}

// places tells which term of a query a mark stands for, and which pairs that term is in.
type places struct {
	maybe sieve // since most marks stand for none
	terms map[mark]int
	pairs [][]int
}

func (r *run) placesOf(pairs []pair) *places {
	p := &places{terms: make(map[mark]int, len(r.terms)), pairs: make([][]int, len(r.terms))}
	for i, pair := range pairs {
		p.pairs[pair.first] = append(p.pairs[pair.first], i)
		p.pairs[pair.second] = append(p.pairs[pair.second], i)
	}
	for n, t := range r.terms {
		for _, f := range t.forms {
			m := markOf(f.stem)
			_, taken := p.terms[m]
			if f.likeness >= phraseLikeness && (!taken || f.stem == t.stem) {
				p.terms[m] = n
				p.maybe.add(uint64(m))
			}
		}
	}
	return p
}

// findPairs sets closeness[i] to 1 if a text has pairs[i] side by side, and to less if it has them near.
func findPairs(sequence []mark, places *places, pairs []pair, closeness []float32) {
	var lastAt [maxTerms]uint16 // by term, counted from 1
	for at, m := range sequence {
		if !places.maybe.has(uint64(m)) {
			continue
		}
		term, ok := places.terms[m]
		if !ok {
			continue
		}
		here := uint16(at + 1)
		for _, i := range places.pairs[term] {
			other := pairs[i].first + pairs[i].second - term
			switch distance := here - lastAt[other]; {
			case lastAt[other] == 0 || distance > phraseReach || pairs[i].isName && distance > 2:
			case distance == 1 && other == pairs[i].first:
				closeness[i] = 1
			default:
				closeness[i] = max(closeness[i], nearInText)
			}
		}
		lastAt[term] = here
	}
}
