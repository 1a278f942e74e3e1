package names

import (
	"iter"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// findSimilar compares the name with the words around each index in anchors, and returns the best match.
func (n *Name) findSimilar(t *Text, anchors iter.Seq[int], cache *termCache) (best Match) {
	if n.isAddress() || n.anchors == nil {
		return best
	}
	for i := range anchors {
		if m := n.compareAround(t, i, cache); m.Score > best.Score {
			best = m
		}
	}
	return best
}

// compareAround compares n with the name that contains word i of t.
func (n *Name) compareAround(t *Text, i int, cache *termCache) Match {
	terms := cache.parseTermsAround(t, i, len(n.text.words)+maxJoinedTerms)
	pairs := alignTerms(n.terms, terms)
	// A paired particle or legal form alone does not extend the range.
	first, last := len(terms), 0
	for _, p := range pairs {
		if role := terms[p.b.start].role; role != filler && role != legalForm || p.b.len() > 1 {
			first, last = min(first, p.b.start), max(last, p.b.end)
		}
	}
	if first >= last {
		return Match{}
	}
	first, last = t.extendToFullName(terms, first, last)
	if last-first < len(terms) {
		terms = terms[first:last]
		pairs = alignTerms(n.terms, terms)
	}
	m := gradeSimilarity(pairs.computeScore(n.terms, terms))
	m.start, m.end = terms[0].start, terms[len(terms)-1].end
	return m
}

// findWindow returns the range of words within distance of word i that are separated only by punctuation that a name can
// contain.
func (t *Text) findWindow(i, distance int) (start, end int) {
	continuesWindow := func(i int) bool {
		marks := t.words[i].punctuation()
		return t.continuesName(i) || t.words[i].separatorKind() == commaSeparator || marks == "&" || marks == "-" || marks == "/"
	}
	for start = i; start > max(0, i-distance) && continuesWindow(start); {
		start--
	}
	for end = i + 1; end < min(len(t.words), i+1+distance) && continuesWindow(end); {
		end++
	}
	return start, end
}

// extendToFullName extends the range of terms from first to last over adjacent capitalized terms, because "Ann Lee" is less
// similar to "Anne Lea Smith" than to "Anne Lea".
func (t *Text) extendToFullName(terms []term, first, last int) (int, int) {
	belongs := func(i int) bool {
		return t.words[terms[i].start].isUpper() || terms[i].role == numeral || terms[i].role == legalForm
	}
	bridges := func(i, next int) bool {
		return terms[i].role == filler && next >= 0 && next < len(terms) && t.words[terms[next].start].isUpper() &&
			!slices.Contains([]string{"and", "for", "in", "at", "as"}, terms[i].latin)
	}
	for first > 0 && (belongs(first-1) || bridges(first-1, first-2)) && !t.startsSentence(terms[first-1].start) {
		first--
	}
	for last < len(terms) && (belongs(last) || bridges(last, last+1)) {
		last++
	}
	return first, last
}

// startsSentence reports whether word i is capitalized and is the first word of a sentence.
func (t *Text) startsSentence(i int) bool {
	return t.words[i].isTitleCase() && (i == 0 || t.words[i].separatorKind() == periodSeparator && !t.continuesName(i))
}

// buildAnchors returns the spellings of the distinctive terms, alone and concatenated with adjacent terms.
func buildAnchors(terms []term) (anchors []spelling) {
	isSignificant := func(t term) bool { return t.role == distinctive }
	if !slices.ContainsFunc(terms, isSignificant) {
		isSignificant = func(t term) bool { return t.role == common || t.role == initial }
	}
	for start := range terms {
		for end := start + 1; end <= min(start+maxJoinedTerms, len(terms)); end++ {
			if slices.ContainsFunc(terms[start:end], isSignificant) {
				anchors = append(anchors, *joinedSpelling(terms[start:end]))
			}
		}
	}
	return anchors
}

// findAnchors yields the index of each word of t for which isAnchorTerm is true.
func (n *Name) findAnchors(t *Text) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range t.words {
			if n.isAnchorWord(&t.words[i]) && !yield(i) {
				return
			}
		}
	}
}

// isAnchorWord is isAnchorTerm with a cache.
func (n *Name) isAnchorWord(w *word) bool {
	if known, ok := n.anchorCache.Load(w.folded); ok {
		return known == true
	}
	found := n.isAnchorTerm(new(candidateTerm(w)))
	n.anchorCache.Store(strings.Clone(w.folded), found)
	return found
}

// candidateTerm returns w as a term, without regard to its neighbours.
func candidateTerm(w *word) term {
	return term{spelling: newSpelling(w.folded), isShortForm: w.isShortForm()}
}

// isAnchorTerm reports whether candidate is similar to a distinctive word of the name, or one abbreviates the other.
func (n *Name) isAnchorTerm(candidate *term) bool {
	for i := range n.anchors {
		if n.anchors[i].computeSimilarityAbove(&candidate.spelling, minAnchorSimilarity) >= minAnchorSimilarity {
			return true
		}
	}
	for i := range n.terms {
		if own := &n.terms[i]; own.role == distinctive && (own.hasPrefixOrSuffix(candidate.latin) || own.isShortFor(candidate) || candidate.isShortFor(own)) {
			return true
		}
	}
	return false
}

// hasPrefixOrSuffix reports whether latin is a prefix or suffix of t, as Rahman is of Abdulrahman.
func (t *term) hasPrefixOrSuffix(latin string) bool {
	return len(latin) >= 3 && (strings.HasPrefix(t.latin, latin) || strings.HasSuffix(t.latin, latin))
}

// MayMatchTerm reports whether the index term indexed, which may be a stem, can be part of a match of grade Loose or higher. A
// text without such a term can be skipped. It has false positives, and has false negatives only if IsInitialism is true.
func (n *Name) MayMatchTerm(indexed string) bool { return anyMayMatchTerm([]*Name{n}, indexed) }

func anyMayMatchTerm(names []*Name, indexed string) bool {
	for _, w := range Tokenize(indexed).words {
		candidate := candidateTerm(&w)
		for _, n := range names {
			if n.isAnchorTerm(&candidate) || n.hasWord(&w) || n.hasStem(&candidate.spelling) || n.hasIndexedInitialism(w.folded) {
				return true
			}
		}
	}
	return false
}

// hasIndexedInitialism reports whether indexed may be the index term for the name's initials. An index splits I.H.M. into
// letters. Any one letter is sufficient, so this selects one that is not an English word.
func (n *Name) hasIndexedInitialism(indexed string) bool {
	return slices.ContainsFunc(n.initialisms, func(initials string) bool {
		if len(indexed) == 1 {
			return indexed[0] == initials[max(0, strings.LastIndexFunc(initials, func(r rune) bool { return !strings.ContainsRune("aist", r) }))]
		}
		return indexed != "" && indexed[0] == initials[0] && (indexed == initials || indexed == analysis.Stem(initials))
	})
}

// hasWord matches w against words that have no anchors: numbers, single characters, and the words of a name that has only
// common words.
func (n *Name) hasWord(w *word) bool {
	return slices.ContainsFunc(n.text.words, func(own word) bool {
		if own.class == digits && w.class == digits {
			return strings.Contains(w.folded, own.folded) || strings.Contains(own.folded, w.folded)
		}
		return (n.anchors == nil || own.class == unspacedCharacter) && strings.HasPrefix(own.folded, w.folded)
	})
}

const minStemLength, maxSuffixLength = 4, 4

// buildPrefixSpellings fills t.prefixes.
func (t *term) buildPrefixSpellings() {
	for ending := 1; ending <= maxSuffixLength && len(t.latin)-ending >= minStemLength; ending++ {
		t.prefixes = append(t.prefixes, newLatinSpelling(t.latin[:len(t.latin)-ending], t.isAbjad))
	}
}

// hasStem reports whether stem may be the stem of a word that matches an anchor.
func (n *Name) hasStem(stem *spelling) bool {
	return len(stem.latin) >= minStemLength && slices.ContainsFunc(n.terms, func(t term) bool {
		// The last letters of Mfg correspond to a suffix that the stem manufactur lacks.
		if t.isShortForm && t.role == distinctive && isContractionOf(t.latin[:max(2, len(t.latin)-2)], stem.latin) {
			return true
		}
		if ending := len(t.latin) - len(stem.latin); ending < 1 || ending > maxSuffixLength || t.role != distinctive {
			return false
		}
		start := &t.prefixes[len(t.latin)-len(stem.latin)-1]
		return start.computeSimilarityAbove(stem, minAnchorSimilarity) >= minAnchorSimilarity
	})
}
