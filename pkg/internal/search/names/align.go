package names

import (
	"cmp"
	"slices"
	"strings"
)

// These values were tuned on the name benchmark in docs/benchmarks.md.
const (
	// minWordSimilarity is the minimum similarity for pairing two terms. minJoinedSimilarity is the minimum for pairing one
	// term with the concatenation of several.
	minWordSimilarity   = 0.6
	minJoinedSimilarity = 0.8
	// similarThreshold and looseThreshold are the minimum similarities for the grades Similar and Loose.
	similarThreshold = 0.72
	looseThreshold   = 0.57
	// higherCoverageWeight is the weight of the name with the higher coverage. It exceeds 0.5 because names are often given
	// without some of their words.
	higherCoverageWeight = 0.65
	// reorderingPenalty is subtracted for each change of word order that is not a rotation.
	reorderingPenalty = 0.02
	// minAnchorSimilarity is the similarity that at least one distinctive word must reach.
	minAnchorSimilarity = 0.75
)

// termRange is the half-open index range [start, end) in a slice of terms.
type termRange struct{ start, end int }

func (r termRange) len() int { return r.end - r.start }

// termPair pairs terms of one name with the corresponding terms of the other.
type termPair struct {
	a, b       termRange
	similarity float64
}

// alignment is a set of pairs in which each term occurs at most once.
type alignment []termPair

// alignTerms greedily selects the most similar pairs of terms, regardless of word order.
func alignTerms(a, b []term) (chosen alignment) {
	candidates := findTermPairs(a, b)
	for _, p := range findJoinedPairs(b, a) {
		candidates = append(candidates, termPair{a: p.b, b: p.a, similarity: p.similarity})
	}
	candidates = append(candidates, findJoinedPairs(a, b)...)
	// Ties go to the pair that covers more letters: Abdurrahman pairs with Abdul Rahman, not with Rahman alone.
	getPriority := func(p termPair) float64 {
		return p.similarity + 0.05*(sumWeights(a[p.a.start:p.a.end])+sumWeights(b[p.b.start:p.b.end]))
	}
	slices.SortStableFunc(candidates, func(p, q termPair) int { return cmp.Compare(getPriority(q), getPriority(p)) })
	overlap := func(r, s termRange) bool { return r.start < s.end && s.start < r.end }
	for _, p := range candidates {
		if !slices.ContainsFunc(chosen, func(q termPair) bool { return overlap(p.a, q.a) || overlap(p.b, q.b) }) {
			chosen = append(chosen, p)
		}
	}
	return chosen
}

func findTermPairs(a, b []term) (pairs []termPair) {
	for i := range a {
		for j := range b {
			if similarity := computeTermSimilarity(&a[i], &b[j]); similarity >= minWordSimilarity {
				pairs = append(pairs, termPair{termRange{i, i + 1}, termRange{j, j + 1}, similarity})
			}
		}
	}
	return pairs
}

func computeTermSimilarity(a, b *term) float64 {
	const abbreviated, minMixedCaseSimilarity, contracted = 0.7, 0.85, 0.9
	switch {
	case a.role == numeral && b.role == numeral:
		if a.number == b.number {
			return 1
		}
		return 0
	case a.latin == b.latin && a.latin != "":
		return 1
	case a.role == numeral || b.role == numeral, a.role == legalForm || b.role == legalForm:
		return 0
	}
	similarity := a.computeSimilarityAbove(&b.spelling, minWordSimilarity)
	if a.isLowercase == b.isLowercase && (a.isShortFor(b) || b.isShortFor(a) || a.isNicknameOf(b)) {
		similarity = max(similarity, contracted)
	}
	if a.abbreviates(b) || b.abbreviates(a) {
		similarity = max(similarity, abbreviated)
	}
	if a.isLowercase != b.isLowercase && similarity < minMixedCaseSimilarity {
		return 0
	}
	return similarity
}

// abbreviates reports whether t is an initial or a prefix of other, such as J for Jane or Chris for Christopher.
func (t *term) abbreviates(other *term) bool {
	const prefixLength = 5
	short := t.role == initial || t.role == distinctive && len(t.latin) >= 3
	start := t.latin[:min(len(t.latin), prefixLength)]
	return short && other.role == distinctive && t.isLowercase == other.isLowercase && start != "" && strings.HasPrefix(other.latin, start)
}

// findJoinedPairs pairs concatenations of adjacent terms of a with single terms of b.
func findJoinedPairs(a, b []term) (pairs []termPair) {
	for start := range a {
		for end := start + 2; end <= min(start+maxJoinedTerms, len(a)); end++ {
			parts := a[start:end]
			joined := joinedSpelling(parts)
			hasNumeral := slices.ContainsFunc(parts, func(t term) bool { return t.role == numeral })
			for j := range b {
				similarity := joined.computeSimilarityAbove(&b[j].spelling, minJoinedSimilarity)
				if similarity < minJoinedSimilarity || similarity < 1 && (hasNumeral || parts[0].isLowercase != b[j].isLowercase) {
					continue
				}
				// Both the first and the last term must raise the similarity, or any short word would merge with its neighbor.
				head, tail := joinedSpelling(parts[:len(parts)-1]), joinedSpelling(parts[1:])
				if similarity > max(head.computeSimilarity(&b[j].spelling), tail.computeSimilarity(&b[j].spelling)) {
					pairs = append(pairs, termPair{termRange{start, end}, termRange{j, j + 1}, similarity})
				}
			}
		}
	}
	return pairs
}

func sumWeights(terms []term) (sum float64) {
	for i := range terms {
		sum += terms[i].weight()
	}
	return sum
}

// coverage summarizes how much of one name an alignment pairs.
type coverage struct {
	// weightShare is the fraction of the name's weight that is paired, scaled by similarity.
	weightShare float64
	// pairedCount and unpairedCount count distinctive terms. A paired initial counts too, and an unspacedCharacter counts as
	// half.
	pairedCount, unpairedCount float64
	// hasLongPairedTerm is set if a paired term is long enough that a chance match is unlikely.
	hasLongPairedTerm  bool
	hasUnpairedNumeral bool
	// hasLowercasePair is set if a lowercase term is paired. hasUnpairedTerm is set if a distinctive or common term is not.
	hasLowercasePair, hasUnpairedTerm bool
}

func (pairs alignment) computeCoverage(terms []term, of func(termPair) termRange) (s coverage) {
	similarities := make([]float64, len(terms))
	for _, p := range pairs {
		for i := of(p).start; i < of(p).end; i++ {
			similarities[i] = p.similarity
		}
	}
	for i, similarity := range similarities {
		t := &terms[i]
		s.weightShare += t.weight() * similarity
		if t.role == distinctive || t.role == common {
			s.hasLowercasePair = s.hasLowercasePair || similarity > 0 && t.isLowercase
			s.hasUnpairedTerm = s.hasUnpairedTerm || similarity == 0
		}
		switch {
		case similarity > 0 && (t.role == distinctive || t.role == initial):
			s.pairedCount += t.count
			s.hasLongPairedTerm = s.hasLongPairedTerm || t.weight() == 1 && !t.isLowercase
		case similarity == 0 && t.role == distinctive:
			s.unpairedCount += t.count
		case similarity == 0 && t.role == numeral:
			s.hasUnpairedNumeral = true
		}
	}
	s.weightShare /= sumWeights(terms)
	return s
}

// computeScore returns the similarity of the names a and b, from 0 to 1.
func (pairs alignment) computeScore(a, b []term) float64 {
	if len(pairs) == 0 {
		return 0
	}
	first, second := pairs.computeCoverage(a, func(p termPair) termRange { return p.a }), pairs.computeCoverage(b, func(p termPair) termRange { return p.b })
	if first.hasUnpairedNumeral && second.hasUnpairedNumeral { // Fund II is not Fund III
		return 0
	}
	better, worse := max(first.weightShare, second.weightShare), min(first.weightShare, second.weightShare)
	similarity := higherCoverageWeight*better + (1-higherCoverageWeight)*worse - reorderingPenalty*float64(pairs.countReorderings())
	if first.hasLowercasePair != second.hasLowercasePair && (first.hasUnpairedTerm || second.hasUnpairedTerm) { // "will generally grant" is not Will Grant
		return 0
	}
	long := first.hasLongPairedTerm && second.hasLongPairedTerm
	oneWord := max(first.pairedCount, second.pairedCount) < 2 && first.unpairedCount+second.unpairedCount > 0
	switch {
	case first.pairedCount == 0, second.pairedCount == 0, oneWord && !long: // one shared word is weak evidence
		return worse
	case oneWord:
		return (2*worse + similarity) / 3
	case first.unpairedCount > 0 && second.unpairedCount > 0: // each has a word that the other lacks, so neither is short for the other
		return min(similarity, similarity/2+0.3)
	}
	return similarity
}

// countReorderings returns the number of inversions between adjacent pairs, excluding the one that a rotation such as "Roe,
// Jane" causes.
func (pairs alignment) countReorderings() (count int) {
	sorted := slices.SortedFunc(slices.Values(pairs), func(p, q termPair) int { return cmp.Compare(p.a.start, q.a.start) })
	for i := range sorted {
		if sorted[(i+1)%len(sorted)].b.start < sorted[i].b.start {
			count++
		}
	}
	return max(count-1, 0)
}
