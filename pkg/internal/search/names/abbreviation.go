package names

import (
	"slices"
	"strings"
	"unicode"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// standardAbbreviations are the abbreviations in organisations' names that have a vowel after their first letter.
// Those without one, such as Mfg and Intl, are recognised by their form.
var standardAbbreviations = parseWordSet(`acad admin agric amer assoc assocs assur auth bros bur chem coll comm commn cons const constr
	corpn dept dev dist distrib econ educ elec eng engg engrs ent enters envtl equip fed fin found gen govt hosp ind indus inds
	info inst inv invs lab labs lib mach mech med mem meml mut nat natl org pharm pharma prod prods prop props pub publ res
	sav sci sec secs serv servs soc sols sys tech techs tel transp univ util`)

// isShortForm reports whether w is a standard abbreviation, or has no vowel after its first letter.
func (w *word) isShortForm() bool {
	if w.class != letters || len(w.folded) < 2 || !analysis.IsASCII(w.folded) {
		return false
	}
	return standardAbbreviations[w.folded] || len(w.folded) > 2 && !strings.ContainsAny(w.folded[1:], "aeiouy")
}

// isContractionOf reports whether short is a subsequence of long that starts with the same letter and omits at least two
// letters, such as mfg for manufacturing.
func isContractionOf(short, long string) bool {
	if short == "" || len(long) < len(short)+2 || short[0] != long[0] {
		return false
	}
	for i := range len(long) {
		if long[i] == short[0] {
			if short = short[1:]; short == "" {
				return true
			}
		}
	}
	return false
}

// isShortFor reports whether t is an abbreviation of other.
func (t *term) isShortFor(other *term) bool {
	return t.isShortForm && (other.role == distinctive || other.role == common) && isContractionOf(t.latin, other.latin)
}

// An initialism of two letters matches too many names to be evidence of any.
const minInitialismLength, maxInitialismLength = 3, 8

// initialismsOf returns the initials of words, with and without those of its particles and of its legal form:
// ihm and iohm for Institute of Hospital Management, bbc for British Broadcasting Corporation.
func initialismsOf(words []word) (initialisms []string) {
	if len(words) > 0 && words[0].folded == "the" {
		words = words[1:]
	}
	var all, significant string
	add := func() {
		for _, initials := range []string{significant, all} {
			if length := len(initials); minInitialismLength <= length && length <= maxInitialismLength && !slices.Contains(initialisms, initials) {
				initialisms = append(initialisms, initials)
			}
		}
	}
	for i := range words {
		w := &words[i]
		if w.class != letters || !analysis.IsASCII(w.folded) || w.folded == "" {
			return nil
		}
		if short, _ := legalFormAt(words[i:]); short != "" {
			add()
		}
		if w.separator == "'" { // the s of Children's
			continue
		}
		all += w.folded[:1]
		if !particles[w.folded] {
			significant += w.folded[:1]
		}
	}
	add()
	return initialisms
}

// initialismAt returns the initialism that starts at word i, written as IHM or I.H.M., and the index after it.
// It returns "" if there is none.
func (t *Text) initialismAt(i int) (initials string, end int) {
	w := &t.words[i]
	if w.class != letters || t.hasCapitals && (!w.isUpper() || w.isTitleCase()) {
		return "", i
	}
	isDottedLetter := func(i int) bool {
		return 0 < i && i < len(t.words) && t.words[i].isLetter() && t.words[i-1].isLetter() && t.words[i].punctuation() == "."
	}
	if isDottedLetter(i) {
		return "", i
	}
	for initials, end = w.folded, i+1; isDottedLetter(end); end++ {
		initials += t.words[end].folded
	}
	if len(initials) < minInitialismLength || len(initials) > maxInitialismLength {
		return "", i
	}
	return initials, end
}

// getOwnInitialism returns the initialism that is all of t, apart from an article and a legal form, or "".
func (t *Text) getOwnInitialism() string {
	initials, end := t.initialismAt(countLeadingTitles(t.words))
	for initials != "" && end < len(t.words) {
		short, length := legalFormAt(t.words[end:])
		if short == "" {
			return ""
		}
		end += length
	}
	return initials
}

// IsInitialism reports whether the name may stand for a longer one, as IHM does.
// No single word then indicates a match, so MayMatchTerm cannot exclude a text.
func (n *Name) IsInitialism() bool { return n.initialism != "" }

// mayStartInitialism reports whether initialismMatchAt can succeed at w.
func (n *Name) mayStartInitialism(w *word) bool {
	if !unicode.IsUpper(w.firstRune()) || w.folded == "" {
		return false
	}
	return n.initialism != "" && n.initialism[0] == w.folded[0] ||
		slices.ContainsFunc(n.initialisms, func(initials string) bool { return initials == w.folded || initials[:1] == w.folded })
}

// initialismMatchAt matches, from word start, the name's initials or the capitalised words whose initials the name is.
func (n *Name) initialismMatchAt(t *Text, start int) Match {
	if !n.mayStartInitialism(&t.words[start]) {
		return Match{}
	}
	initials, end := t.initialismAt(start)
	if initials == "" || !slices.Contains(n.initialisms, initials) {
		end = n.endOfExpansion(t, start)
	}
	if end == start {
		return Match{}
	}
	m := gradeSimilarity(similarThreshold)
	m.start, m.end = start, end
	return m
}

// endOfExpansion returns the end of the capitalised words from start whose initials are the name, or start if there are none.
func (n *Name) endOfExpansion(t *Text, start int) int {
	if n.initialism == "" || t.followsName(start) && t.words[start-1].folded != "the" {
		return start
	}
	continuesName := func(i int) bool {
		return i < len(t.words) && (t.continuesName(i) || t.words[i].punctuation() == "&")
	}
	for end := start + 1; end-start < 2*maxInitialismLength && continuesName(end); end++ {
		w := &t.words[end]
		if !w.isUpper() && !particles[w.folded] && w.separator != "'" {
			break
		}
		if w.isUpper() && slices.Contains(initialismsOf(t.words[start:end+1]), n.initialism) && t.endsOrganisation(end) {
			return end + 1
		}
	}
	return start
}

// endsOrganisation reports whether word i is followed by no capitalised word other than a legal form.
func (t *Text) endsOrganisation(i int) bool {
	if !t.precedesName(i) {
		return true
	}
	short, _ := legalFormAt(t.words[i+1:])
	return short != ""
}
