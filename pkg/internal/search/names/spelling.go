package names

import (
	"math/bits"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/gosimple/unidecode"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// spelling is a word in Latin letters, at three levels of detail.
type spelling struct {
	latin string
	// phonetic is latin with the common transliterations of each sound normalized.
	phonetic string
	// consonants is phonetic without the vowels after its first letter.
	consonants string
	// isAbjad marks a word of a script that writes few vowels, such as Arabic.
	isAbjad bool
	// latinSet, phoneticSet and consonantSet have one bit for each distinct letter of those three strings.
	latinSet, phoneticSet, consonantSet uint64
}

// maxWordBytes is the length to which words are truncated. A longer word is an identifier, not a name.
const maxWordBytes = 64

func newSpelling(folded string) spelling {
	latin := folded
	if !analysis.IsASCII(folded) {
		latin = filterRunes(strings.ToLower(unidecode.Unidecode(folded)), "abcdefghijklmnopqrstuvwxyz0123456789")
	}
	isAbjadRune := func(r rune) bool { return 0x0590 <= r && r <= 0x06ff }
	return newLatinSpelling(latin[:min(len(latin), maxWordBytes)], strings.ContainsFunc(folded, isAbjadRune))
}

func newLatinSpelling(latin string, isAbjad bool) spelling {
	phonetic := collapseDoubleLetters(phoneticReplacer.Replace(latin))
	if len(phonetic) > 3 {
		phonetic = strings.TrimSuffix(phonetic, "h")
	}
	consonants := []byte{}
	for i := range len(phonetic) {
		if strings.IndexByte("aeiou", phonetic[i]) < 0 {
			consonants = append(consonants, phonetic[i])
		} else if i == 0 {
			consonants = append(consonants, 'a')
		}
	}
	s := spelling{latin: latin, phonetic: phonetic, consonants: string(consonants), isAbjad: isAbjad}
	s.latinSet, s.phoneticSet, s.consonantSet = letterSet(s.latin), letterSet(s.phonetic), letterSet(s.consonants)
	return s
}

func letterSet(text string) (set uint64) {
	for i := range len(text) {
		set |= 1 << (text[i] % 64)
	}
	return set
}

// phoneticReplacer normalizes the English, French, German and Spanish transliterations of a sound. C represents sh and ch.
var phoneticReplacer = strings.NewReplacer(
	"shch", "C", "tsch", "C", "sch", "C", "tch", "C", "dzh", "j", "sh", "C", "ch", "C", "zh", "j", "dj", "j",
	"kh", "h", "gh", "g", "ph", "f", "th", "t", "dh", "d", "ck", "k", "ce", "se", "ci", "si", "c", "k", "q", "k", "x", "ks",
	"ts", "s", "tz", "s", "z", "s", "w", "v", "ou", "u", "oo", "u", "ee", "i", "y", "i")

func collapseDoubleLetters(text string) string {
	single := make([]byte, 0, len(text))
	for i := range len(text) {
		if i == 0 || text[i] != text[i-1] {
			single = append(single, text[i])
		}
	}
	return string(single)
}

// computeSimilarity returns 1 for equal spellings, and down to 0 for different ones. Vowels have less weight than consonants.
func (s *spelling) computeSimilarity(other *spelling) float64 {
	switch shorter, longer := min(len(s.phonetic), len(other.phonetic)), max(len(s.phonetic), len(other.phonetic)); {
	case shorter == 0 || longer > 2*shorter+1:
		return 0
	case s.latin == other.latin:
		return 1
	case s.isAbjad != other.isAbjad: // its w and y may be vowels
		return 0.9 * computeEditSimilarity(strings.ReplaceAll(s.consonants, "v", ""), strings.ReplaceAll(other.consonants, "v", ""))
	}
	written := computeEditSimilarity(s.latin, other.latin)
	phoneticSimilarity := (computeEditSimilarity(s.phonetic, other.phonetic) + computeEditSimilarity(s.consonants, other.consonants)) / 2
	return 0.85*max(written, phoneticSimilarity) + 0.15*min(written, phoneticSimilarity)
}

// computeSimilarityAbove is likeness, except that it may return 0 in place of a value below threshold.
// It rejects most pairs without computing an edit distance.
func (s *spelling) computeSimilarityAbove(other *spelling, threshold float64) float64 {
	if len(s.phonetic) > 2*len(other.phonetic)+1 || len(other.phonetic) > 2*len(s.phonetic)+1 {
		return 0
	}
	if s.isAbjad == other.isAbjad {
		written := boundEditSimilarity(s.latin, other.latin, s.latinSet, other.latinSet)
		phoneticSimilarity := boundEditSimilarity(s.phonetic, other.phonetic, s.phoneticSet, other.phoneticSet) +
			boundEditSimilarity(s.consonants, other.consonants, s.consonantSet, other.consonantSet)
		if max(written, phoneticSimilarity/2) < threshold {
			return 0
		}
	}
	return s.computeSimilarity(other)
}

// boundEditSimilarity returns an upper bound of computeEditSimilarity(a, b). Each letter that only one string contains, and
// each letter of extra length, requires an edit.
func boundEditSimilarity(a, b string, aSet, bSet uint64) float64 {
	minEdits := max(bits.OnesCount64(aSet&^bSet), bits.OnesCount64(bSet&^aSet), len(a)-len(b), len(b)-len(a))
	return 1 - float64(minEdits)/float64(max(len(a), len(b), 1))
}

// computeEditSimilarity returns 1 minus the normalized Levenshtein distance. A single transposition counts as one edit.
func computeEditSimilarity(a, b string) float64 {
	edits := levenshtein.ComputeDistance(a, b)
	if edits == 2 && isTransposition(a, b) {
		edits = 1
	}
	return 1 - float64(edits)/float64(max(len(a), len(b), 1))
}

func isTransposition(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	i := 0
	for a[i] == b[i] {
		i++
	}
	return i+1 < len(a) && a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
}
