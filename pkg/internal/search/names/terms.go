package names

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// termRole is the function of a word in a name.
type termRole uint8

const (
	// distinctive words distinguish one name from another.
	distinctive termRole = iota
	common
	initial
	// numeral is a word such as 2, II or B that distinguishes the members of a series.
	numeral
	legalForm
	// filler is a title or a particle.
	filler
)

// term is a word of a name, preprocessed for comparison. A legal form is one term, even if it has several words.
type term struct {
	spelling
	role termRole
	// number is the value of a word that may be a numeral: 2 for II, and b for B.
	number string
	// isLowercase is set for a lowercase word in a text that has capitals. Such a word is rarely a name.
	isLowercase bool
	// isShortForm marks an abbreviation such as Mfg or Bros.
	isShortForm bool
	// nicknameGroups is set for a given name that has other forms.
	nicknameGroups []int
	// prefixes holds the term without its last letter, its last two, and so on. Only the terms of a Name have it.
	prefixes []spelling
	// joined holds the term concatenated with the next term, and with the next two.
	joined [maxJoinedTerms - 1]*spelling
	// count is 1, or 0.5 for an unspacedCharacter.
	count      float64
	start, end int // in words
}

func (t *term) weight() float64 {
	if t.role == distinctive { // a short word is more often shared by chance
		return min(1, 0.4+0.1*float64(len(t.latin)))
	}
	return [...]float64{common: 0.35, initial: 0.2, numeral: 0.6, legalForm: 0.08, filler: 0.08}[t.role]
}

func parseTerms(t *Text, start, end int, cache *termCache) []term {
	terms := make([]term, 0, end-start)
	for i := start; i < end; {
		next := parseTermAt(t, i, end, cache)
		terms = append(terms, next)
		i = next.end
	}
	return terms
}

// addJoinedSpellings fills the field joined of each term, which align requires, and returns terms.
func addJoinedSpellings(terms []term, cache *termCache) []term {
	latin := make([]byte, 0, maxWordBytes)
	for i := range terms {
		latin = append(latin[:0], terms[i].latin...)
		for j := i + 1; j < min(i+maxJoinedTerms, len(terms)); j++ {
			latin = append(latin, terms[j].latin...)
			terms[i].joined[j-i-1] = cache.getLatinSpelling(latin, terms[i].isAbjad)
		}
	}
	return terms
}

func parseTermAt(t *Text, i, end int, cache *termCache) term {
	w := &t.words[i]
	if short, length := legalFormAt(t.words[i:end]); short != "" {
		return term{spelling: cache.getSpelling(short), role: legalForm, start: i, end: i + length}
	}
	next := term{spelling: cache.getSpelling(w.folded), number: parseNumeralAt(t, i), isLowercase: t.hasCapitals && !t.isProper(i), count: 1, start: i, end: i + 1}
	next.isShortForm, next.nicknameGroups = w.isShortForm(), nicknameGroups[w.folded]
	switch {
	case w.class == unspacedCharacter:
		next.count = 0.5
	case next.number != "":
		next.role = numeral
	case titles[w.folded] || particles[w.folded]:
		next.role = filler
	case w.isLetter():
		next.role = initial
	case commonWords[w.folded]:
		next.role = common
	}
	return next
}

// parseNumeralAt returns the value of word i if it is a numeral, and "" otherwise. It excludes Xi in Xi Jinping, V in Ivan V.
// Petrov and the typo in Sech1n.
func parseNumeralAt(t *Text, i int) string {
	w := &t.words[i]
	if w.class == digits {
		if i > 0 && w.separator == "" && i+1 < len(t.words) && t.separatorAfter(i) == "" {
			return ""
		}
		return cmp.Or(strings.TrimLeft(w.folded, "0"), "0")
	}
	if value := slices.Index(numberWords, w.folded); value >= 0 {
		return strconv.Itoa(value%(len(numberWords)/2) + 1)
	}
	if !t.continuesName(i) || w.separator == "'" || w.isLetter() && w.isLower() && t.hasCapitals {
		return ""
	}
	if w.isLetter() && !commonWords[t.words[i-1].folded] && !endsName(t, i) {
		return ""
	}
	if value := slices.Index(romanNumerals, w.folded); value >= 0 && !w.isTitleCase() {
		return strconv.Itoa(value + 1)
	}
	if w.isLetter() && commonWords[t.words[i-1].folded] {
		return w.folded
	}
	return ""
}

func endsName(t *Text, i int) bool {
	if !t.continuesName(i + 1) {
		return true
	}
	short, _ := legalFormAt(t.words[i+1:])
	return short != "" || t.words[i+1].isLower()
}

// maxJoinedTerms is the maximum number of terms that match one word, as Abd al-Rahman matches Abdurrahman.
const maxJoinedTerms = 3

// joinedSpelling returns the concatenation of up to maxJoinedTerms adjacent terms from one call of addJoinedSpellings.
func joinedSpelling(terms []term) *spelling {
	if len(terms) == 1 {
		return &terms[0].spelling
	}
	return terms[0].joined[len(terms)-2]
}
