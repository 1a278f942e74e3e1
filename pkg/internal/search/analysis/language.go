package analysis

import (
	"cmp"
	"math/bits"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Languages is a set of the languages that a text may be in.
type Languages uint32

// The languages whose function words are known, and all the others.
const (
	English Languages = 1 << iota
	German
	French
	Spanish
	Italian
	Portuguese
	Dutch
	Scandinavian
	Polish
	Czech
	Romanian
	Finnish
	Hungarian
	Turkish
	Indonesian
	Vietnamese
	Russian // and Ukrainian
	Greek
	Arabic
	Hebrew
	Hindi
	// Other is a language that is not English, by its letters.
	Other
)

// IsEnglish reports whether the text was detected as English.
func (l Languages) IsEnglish() bool { return l&English != 0 }

// IsNonEnglish reports whether the text was detected as another language. For a very short text, both it and IsEnglish are
// false.
func (l Languages) IsNonEnglish() bool { return l != 0 && !l.IsEnglish() }

func (l Languages) orEnglish() Languages {
	if l == 0 {
		return English
	}
	return l
}

func (l Languages) usesDecimalComma() bool {
	return l.IsNonEnglish() && l&(Arabic|Hebrew|Hindi|Other) == 0
}

// functionWord lists the languages in which a word is a function word, those that it is evidence of, and those in which it is a
// negation.
type functionWord struct{ languages, evidenceFor, negationIn Languages }

var functionWords = sync.OnceValue(func() map[string]functionWord {
	table := make(map[string]functionWord, 2048)
	for language, list := range functionLists {
		for word := range strings.FieldsSeq(list) {
			word, isNegation := strings.CutPrefix(word, "!")
			// Vietnamese words differ by their accents alone.
			if language != Vietnamese {
				word = foldCase(word)
			}
			entry := table[word]
			entry.languages |= language
			if len(word) > 1 && (language == English || !alsoEnglish[word]) {
				entry.evidenceFor |= language
			}
			if isNegation {
				entry.negationIn |= language
			}
			table[word] = entry
		}
	}
	return table
})

func lookUpFunctionWord(table map[string]functionWord, p *segment) functionWord {
	entry := table[p.folded]
	if len(p.text) > len(p.folded) {
		accented := table[strings.ToLower(p.text)]
		entry = functionWord{entry.languages | accented.languages, entry.evidenceFor | accented.evidenceFor, entry.negationIn | accented.negationIn}
		entry.languages &^= English // à is not a, nor thế the
		entry.evidenceFor &^= English
	}
	return entry
}

// detectLanguages decides by script, and then by which language's function words are most frequent.
func detectLanguages(segments []segment) Languages {
	var votes [32]int
	var latin, otherScript, accented, words int
	for i := range segments {
		p := &segments[i]
		switch {
		case p.class == unspaced:
			otherScript += (utf8.RuneCountInString(p.text) + 1) / 2
		case p.class != letters:
			continue
		case p.text[0] >= utf8.RuneSelf && !isLatin(p.text):
			otherScript++
		default:
			latin++
		}
		// A capitalized word inside a sentence is a name or an acronym, such as Los Angeles, Müller, UN or the A of S.A.
		isAcronym := p.isCapitalized && len(p.text) > 1 && p.function.languages&English == 0 && p.text == strings.ToUpper(p.text)
		if isAcronym || p.isCapitalized && (!p.startsSentence || p.separator == ".") {
			continue
		}
		words++
		if !p.isCapitalized && len(p.text) != len(p.folded) {
			accented++
		}
		isEnding := p.separator == "'" && len(p.text) == 1 // the i of Ali'i is not the English word
		if p.function.languages == 0 || isEnding {
			continue
		}
		addVotes(&votes, p.function.languages)
		if p.function.evidenceFor&English != 0 {
			addVotes(&votes, English) // "to" and "we" alone do not make a text Polish
		} else {
			addVotes(&votes, p.function.evidenceFor)
		}
	}
	topLanguages := findTopLanguages(&votes)
	byScript := otherScript > 0 && (otherScript >= latin || !topLanguages.IsEnglish() && 4*otherScript >= latin)
	byAccents := accented >= 2 && 2*accented > votes[0] || topLanguages == 0 && accented > 0 && words <= 2*accented
	switch {
	case byScript || byAccents:
		return cmp.Or(topLanguages&^English, Other)
	case topLanguages.IsEnglish() || topLanguages == 0 && votes[0] > 0:
		return English
	}
	return topLanguages
}

func isLatin(word string) bool {
	first, _ := utf8.DecodeRuneInString(word)
	return unicode.Is(unicode.Latin, first)
}

func addVotes(votes *[32]int, languages Languages) {
	for ; languages != 0; languages &= languages - 1 {
		votes[bits.TrailingZeros32(uint32(languages))]++
	}
}

// findTopLanguages returns the languages with the most votes, if that is at least two: one unambiguous word or two ambiguous
// ones.
func findTopLanguages(votes *[32]int) (topLanguages Languages) {
	maxVotes := 2
	for n, count := range votes {
		if count > maxVotes {
			topLanguages, maxVotes = 0, count
		}
		if count == maxVotes {
			topLanguages |= 1 << n
		}
	}
	return topLanguages
}
