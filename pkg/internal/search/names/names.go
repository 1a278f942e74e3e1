// Package names finds a name in a text and compares two names. Access requests, erasure and name checks all use it. Its results
// depend only on the input texts.
//
// A name may also be a number, an email address or a phrase. Those have fewer variants than a person's name.
package names

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"sync"
)

// Grade is the confidence level of a match. A higher grade is more confident.
type Grade uint8

// The grades.
const (
	None Grade = iota
	// Partial is a match of one component, such as the surname, or of the name inside a longer word. It should be reviewed
	// before an erasure is considered complete, but does not indicate a conflict of interest.
	Partial
	// Loose is a match that differs in one word, as after a marriage. It is usually another person, so searches that must have
	// no false negatives list it last.
	Loose
	// Similar is a match of the full name with a different spelling or abbreviation, which another name could share.
	Similar
	// Same is a match of a standard variant of the name, at word boundaries.
	Same
)

func (g Grade) String() string { return [...]string{"none", "partial", "loose", "similar", "same"}[g] }

// Match is the best occurrence of a name in a text.
type Match struct {
	Grade Grade
	// Score ranks matches, from 0 to 1. One of a higher grade always has a higher score.
	Score float64

	start, end int // in words
}

// Name is a parsed name to search for. It is safe for concurrent use, and caches comparisons with the words of texts.
type Name struct {
	text *Text
	// variants are the spellings that get the grade Same. The first is the name as given.
	variants []variant
	// isCode marks an address or an identifier, whose punctuation matters.
	isCode bool
	// prefixSymbols and suffixSymbols must also occur in the text, as in @jroe or C++.
	prefixSymbols, suffixSymbols string
	// firstWords contains the first word of each variant.
	firstWords []word
	// startsWithLegalForm is set for a name such as OOO Romashka, whose first word has other spellings.
	startsWithLegalForm bool

	terms []term
	// anchors are spellings of which a similar name must contain at least one. anchorCache maps a word to whether it matches
	// one.
	anchors     []spelling
	anchorCache sync.Map

	// initialisms are the initials of a name of several words. initialism is set if the name is itself such initials.
	initialisms []string
	initialism  string
}

// symbols are the characters that are significant at the start or end of a name.
const symbols = "@#$€£+"

// maxTerms is the maximum number of terms for approximate matching. A longer name matches only exactly.
const maxTerms = 24

// Parse parses text as a name. A name without letters or digits is empty and matches nothing.
func Parse(text string) *Name {
	t := Tokenize(strings.TrimSpace(text))
	n := &Name{text: t}
	if n.Len() == 0 {
		return n
	}
	n.prefixSymbols, n.suffixSymbols = filterRunes(t.words[0].separator, symbols), filterRunes(t.tail, symbols)
	t.words[0].separator = ""
	n.isCode = isCode(t.words)
	n.variants = buildVariants(t, n.isCode || n.prefixSymbols+n.suffixSymbols != "")
	for _, f := range n.variants {
		short, _ := legalFormAt(f.words)
		n.startsWithLegalForm = n.startsWithLegalForm || short != ""
		if !slices.ContainsFunc(n.firstWords, func(w word) bool { return w.original == f.words[0].original }) {
			n.firstWords = append(n.firstWords, f.words[0])
		}
	}
	if len(t.words) <= 2*maxTerms {
		n.terms = addJoinedSpellings(parseTerms(t, 0, len(t.words), nil), nil)
	}
	if len(n.terms) > maxTerms {
		n.terms = nil
	}
	for i := range n.terms {
		n.terms[i].buildPrefixSpellings()
	}
	n.anchors = buildAnchors(n.terms)
	n.initialism = t.getOwnInitialism()
	if !n.isCode && n.terms != nil {
		n.initialisms = initialismsOf(n.variants[0].words)
	}
	return n
}

func filterRunes(text, allowed string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(allowed, r) {
			return r
		}
		return -1
	}, text)
}

func isCode(words []word) bool {
	coded := func(w word) bool { return w.class == digits || strings.ContainsAny(w.separator, `@._/\:`) }
	return !strings.Contains(joinOriginalText(words), " ") && slices.ContainsFunc(words, coded)
}

// Len counts the characters of the name's words.
func (n *Name) Len() (count int) {
	for i := range n.text.words {
		count += len([]rune(n.text.words[i].folded))
	}
	return count
}

// OccursIn reports whether Find would return the grade Same. It is much faster than Find.
func (n *Name) OccursIn(t *Text) bool { return n.findSame(t, t.indexes()).Grade == Same }

// Find returns the best match of n in t.
func (n *Name) Find(t *Text) Match {
	if whole := n.findFullName(t, t.indexes(), n.findAnchors(t), nil); whole.Grade >= Loose {
		return whole
	}
	return cmp.Or(n.findInsideWords(t), n.findComponent(t))
}

// findFullName returns the best match of the whole name. starts must include the index of each word of t
// for which mayStartAt is true, and clues must have those for which isAnchorTerm is.
func (n *Name) findFullName(t *Text, starts, anchors iter.Seq[int], cache *termCache) Match {
	if same := n.findSame(t, starts); same.Grade == Same {
		// "Ali Hassan" is in "Ali Hassan Salameh", but ranks below a text that has just that name.
		if n.terms != nil {
			same.Score = computeSameScore(n.compareAround(t, same.start, cache).Score)
		}
		return same
	}
	best := n.findSimilar(t, anchors, cache)
	for start := range starts {
		if best.Grade >= Similar {
			break
		}
		best = cmp.Or(n.initialismMatchAt(t, start), best)
	}
	return best
}

// Compare returns the match of two complete names. Its grade is never Partial.
func (n *Name) Compare(other *Name) Match {
	if n.matchesEntireName(other) || other.matchesEntireName(n) {
		return Match{Grade: Same, Score: 1}
	}
	if m := gradeSimilarity(alignTerms(n.terms, other.terms).computeScore(n.terms, other.terms)); m.Grade != None {
		return m
	}
	if slices.Contains(n.initialisms, other.initialism) || slices.Contains(other.initialisms, n.initialism) {
		return gradeSimilarity(similarThreshold)
	}
	return Match{}
}

func (n *Name) matchesEntireName(other *Name) bool {
	m := n.findSame(other.text, other.text.indexes())
	return m.Grade == Same && m.end == len(other.text.words) && m.start <= countLeadingTitles(other.text.words)
}

// Each grade has its own range of scores.
const (
	partialScore    = 0.1
	maxSimilarScore = 0.9
)

func computeSameScore(similarScore float64) float64 { return 1 - (maxSimilarScore-similarScore)/10 }

// gradeSimilarity converts a similarity from 0 to 1 to a Match.
func gradeSimilarity(similarity float64) Match {
	m := Match{Score: similarity * maxSimilarScore}
	if similarity >= similarThreshold {
		m.Grade = Similar
	} else if similarity >= looseThreshold {
		m.Grade = Loose
	}
	return m
}
