package search

import (
	"math"
	"math/bits"
	"slices"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// spellings finds the terms that are spelt like a query's. That does the work
// of a stemmer for every language, and of an index of letter groups several
// times as large, since it goes through the vocabulary and not through the texts.
type spellings struct {
	terms      []string
	signatures []signature
}

// signature rules out most terms without a look at their letters. It never rules out one that is alike.
type signature struct {
	triples uint64 // a bit for each run of three letters
	letters uint32 // a bit for each letter
	size    int32
}

func signatureOf(word string) (s signature) {
	var a, b rune
	for _, c := range word {
		s.triples |= tripleBit(a, b, c)
		s.letters |= 1 << (c % 32)
		s.size++
		a, b = b, c
	}
	return s
}

func (s *spellings) add(term string) {
	s.terms = append(s.terms, term)
	s.signatures = append(s.signatures, signatureOf(term))
}

func (s *spellings) from(n int) *spellings { return &spellings{s.terms[n:], s.signatures[n:]} }

func (s *spellings) keep(wanted func(term string) bool) {
	kept := 0
	for i, term := range s.terms {
		if wanted(term) {
			s.terms[kept], s.signatures[kept] = term, s.signatures[i]
			kept++
		}
	}
	clear(s.terms[kept:])
	clear(s.signatures[kept:])
	s.terms, s.signatures = s.terms[:kept], s.signatures[:kept]
}

// tripleBits returns a bit for the run of three that ends at each letter. The first two take in the word's start.
func tripleBits(word []rune) []uint64 {
	triples := make([]uint64, 0, len(word))
	var a, b rune
	for _, c := range word {
		triples = append(triples, tripleBit(a, b, c))
		a, b = b, c
	}
	return triples
}

func tripleBit(a, b, c rune) uint64 {
	hash := (uint64(a)<<42 | uint64(b)<<21 | uint64(c)) * 0x9e3779b97f4a7c15
	return 1 << ((hash ^ hash>>29) * 0xbf58476d1ce4e5b9 >> 58)
}

// The fewest letters that two words must share: at their start or as the whole of one, and anywhere else.
const (
	sharedStart  = 4
	sharedMiddle = 5
)

// The fewest letters of a word in which one slip is looked for, and two.
const (
	oneSlip  = 4
	twoSlips = 9
	// longWord is the fewest in which a slip makes a match by itself.
	longWord = 8
)

// spelling is a query's term, ready to be compared.
type spelling struct {
	stem  string
	runes []rune
	// least is sharedStart, or one fewer in a script that leaves out or joins its vowels.
	least int
	// inside says that it is looked for inside other words too, and slips how many typing errors are.
	inside bool
	slips  int

	signature
	// A related term has all the triples of start, or of one of runs. One of few letters has one of shortRuns.
	start           uint64
	runs, shortRuns []uint64
	// needsTwo says that each of those has two bits or more, which is quicker to rule out.
	needsTwo bool
}

func spellingOf(stem string, inside, absent bool) *spelling {
	s := &spelling{stem: stem, runes: []rune(stem), least: sharedStart, inside: inside}
	n := len(s.runes)
	if n < sharedStart-1 {
		return nil
	}
	if unicode.In(s.runes[0], unicode.Arabic, unicode.Hebrew, unicode.Devanagari) {
		s.least--
	}
	if absent && n >= oneSlip {
		s.slips = 1 + min(n/twoSlips, 1)
	}
	s.signature = signatureOf(stem)
	triples := tripleBits(s.runes)
	s.start = union(triples[:min(n, s.least)])
	if inside {
		s.start = union(triples[:sharedStart-1])
		s.shortRuns = runsOf(triples, s.least)
		s.runs = runsOf(triples, max(s.least, min(n, sharedMiddle)))
	}
	masks := append(slices.Concat(s.runs, s.shortRuns), s.start)
	s.needsTwo = !slices.ContainsFunc(masks, func(mask uint64) bool { return bits.OnesCount64(mask) < 2 })
	return s
}

// runsOf returns the triples of each run of so many letters.
func runsOf(triples []uint64, letters int) (runs []uint64) {
	for end := letters; end <= len(triples); end++ {
		runs = append(runs, union(triples[end-letters+2:end]))
	}
	return runs
}

func union(triples []uint64) (mask uint64) {
	for _, bit := range triples {
		mask |= bit
	}
	return mask
}

// like appends the forms of a query's term that the vocabulary has.
func (s *spellings) like(wanted *spelling, forms []form) []form {
	var letters []rune
	for i := wanted.next(s.signatures, 0); i < len(s.terms); i = wanted.next(s.signatures, i+1) {
		term := s.terms[i]
		letters = letters[:0]
		for _, r := range term {
			letters = append(letters, r)
		}
		found := wanted.related(letters, wanted.mayShareRun(s.signatures[i]))
		if wanted.mayBeMistyped(s.signatures[i]) {
			slip := wanted.mistyped(term, letters)
			found = form{likeness: max(found.likeness, slip.likeness), support: max(found.support, slip.support)}
		}
		if found.likeness > 0 && term != wanted.stem {
			found.stem = term
			forms = append(forms, found)
		}
	}
	return forms
}

// next returns the first of the signatures from i on that may be a form's.
func (s *spelling) next(signatures []signature, i int) int {
	start := s.start
	if !s.inside && s.slips == 0 {
		for i < len(signatures) && signatures[i].triples&start != start {
			i++
		}
		return i
	}
	for ; i < len(signatures); i++ {
		other := signatures[i]
		shared := other.triples & s.triples
		if shared&(shared-1) == 0 && s.needsTwo && !s.mayBeMistyped(other) {
			continue
		}
		if other.triples&start == start || s.mayBeMistyped(other) || s.mayShareRun(other) {
			break
		}
	}
	return i
}

func (s *spelling) mayBeMistyped(other signature) bool {
	return s.slips > 0 && bits.OnesCount32(s.letters^other.letters) <= 2*s.slips && int(max(s.size-other.size, other.size-s.size)) <= s.slips
}

func (s *spelling) mayShareRun(other signature) bool {
	runs := s.runs
	if other.size < sharedMiddle {
		runs = s.shortRuns
	}
	for _, run := range runs {
		if other.triples&run == run {
			return true
		}
	}
	return false
}

// related tells an inflection, a compound or a derivation by the letters that two words share.
func (s *spelling) related(other []rune, mayShareRun bool) form {
	shorter, longer := min(len(s.runes), len(other)), max(len(s.runes), len(other))
	start := commonStart(s.runes, other)
	shared, support := 0, faint
	if start >= s.least || s.inside && start == shorter && start >= sharedStart-1 {
		shared = start
	}
	const longestEnding = 2
	if start >= s.least && shorter-start <= longestEnding && 3*start >= 2*shorter {
		support = ifForeign
		if start > s.least && longer-start <= longestEnding {
			support = unlessEnglish
		}
	}
	if s.inside && start < shorter && mayShareRun {
		run := longestRun(s.runes, other)
		if run > shared && (run >= sharedMiddle || run == shorter && run >= s.least) {
			shared = run
		}
	}
	if shared == shorter && shared >= s.least {
		support = max(support, ifForeign)
		const longCompound = 11
		if longer >= longCompound && longer-shorter >= sharedStart || s.least < sharedStart {
			support = unlessEnglish
		}
	}
	if start == shorter && start >= longStem && isLeftoverEnding(s.runes[start:], other[start:]) {
		support = firm
	}
	if shared == 0 {
		return form{}
	}
	// What the query's word lacks matters more than what the other adds, as a compound does.
	own, theirs := float64(shared)/float64(len(s.runes)), float64(shared)/float64(len(other))
	return form{likeness: nearly * float32(math.Sqrt(own*math.Sqrt(own*theirs))), support: support}
}

// longStem is the fewest letters from which two stems that differ by a leftover ending are one word's.
const longStem = 6

// isLeftoverEnding reports what the English stemmer leaves of a noun and takes from its adjective: allergi and allerg.
func isLeftoverEnding(a, b []rune) bool {
	ending := string(a) + string(b)
	return ending == "i" || ending == "ia"
}

// nearly is the most that another spelling can be worth, beside the query's own.
const nearly = 0.95

func commonStart(a, b []rune) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func longestRun(a, b []rune) (longest int) {
	for i := 0; i+longest < len(a); i++ {
		for j := 0; j+longest < len(b) && i+longest < len(a); j++ {
			if a[i] == b[j] && a[i+longest] == b[j+longest] {
				longest = max(longest, commonStart(a[i:], b[j:]))
			}
		}
	}
	return longest
}

// mistyped finds what was meant by a word that no candidate has. Short words
// have many neighbours, so only a long one makes a match by itself.
func (s *spelling) mistyped(term string, letters []rune) form {
	n, m := len(s.runes), len(letters)
	if m < oneSlip {
		return form{}
	}
	slips := levenshtein.ComputeDistance(s.stem, term)
	if slips == 2 && isSwap(s.runes, letters) {
		slips = 1
	}
	if slips > s.slips {
		return form{}
	}
	found := form{likeness: nearly * (1 - 1.5*float32(slips)/float32(max(n, m))), support: faint}
	if slips == 1 && min(n, m) >= longWord {
		found.support = firm
	}
	return found
}

// isSwap reports whether two neighbouring letters have changed places.
func isSwap(a, b []rune) bool {
	i := commonStart(a, b)
	return len(a) == len(b) && i+1 < len(a) && a[i] == b[i+1] && a[i+1] == b[i] && slices.Equal(a[i+2:], b[i+2:])
}
