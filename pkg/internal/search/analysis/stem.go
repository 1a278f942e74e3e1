package analysis

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/russian"
)

// maxWordBytes is the maximum length of a word. A longer run of letters is an identifier.
const maxWordBytes = 64

// IsAlphabetic reports whether text is a lowercase word of letters, and so may have inflections.
func IsAlphabetic(text string) bool {
	return text != "" && len(text) <= maxWordBytes && !strings.ContainsFunc(text, func(r rune) bool {
		if r < utf8.RuneSelf {
			return r < 'a' || r > 'z'
		}
		return classOfRune(r) != letters || unicode.IsUpper(r)
	})
}

// Stem returns the index term of token. It selects the stemmer by script, because a one-word query has no detectable language.
func Stem(token string) string {
	if base, ok := irregularForms[token]; ok {
		token = base
	}
	if len(token) < 3 || !IsAlphabetic(token) {
		return token
	}
	switch first, _ := utf8.DecodeRuneInString(token); {
	case IsASCII(token):
		return runSnowball(english.Stem, token)
	case unicode.Is(unicode.Cyrillic, first):
		return runSnowball(russian.Stem, token)
	case unicode.Is(unicode.Arabic, first):
		return removeSuffix(removePrefix(token, arabicArticles), arabicSuffixes)
	case unicode.Is(unicode.Greek, first):
		return removeSuffix(token, greekSuffixes)
	case unicode.Is(unicode.Devanagari, first):
		return removeSuffix(token, hindiSuffixes)
	}
	return token
}

func runSnowball(stem func(*snowballstem.Env) bool, word string) string {
	env := snowballstem.NewEnv(word)
	stem(env)
	return env.Current()
}

// The most common affixes, case-folded, longest first. Fuzzy matching finds the forms that these miss.
var (
	arabicArticles = strings.Fields("وبال وال بال كال فال ولل لل ال")
	arabicSuffixes = strings.Fields("يات ها هم ان ات ون ين يه ه ي ا")
	greekSuffixes  = strings.Fields("ουσ εισ ουν οσ ησ ασ εσ ων ου οι ει α ε η ι ο")
	hindiSuffixes  = strings.Fields("ियों ियां ियाँ ाओं ाएं ाएँ ों ें ां ीं ा े ी ि ो")
)

// minStemLength is the minimum number of letters that remain after an affix is removed.
const minStemLength = 3

func removePrefix(word string, prefixes []string) string {
	for _, prefix := range prefixes {
		rest, ok := strings.CutPrefix(word, prefix)
		if ok && utf8.RuneCountInString(rest) >= minStemLength-1 {
			return rest
		}
	}
	return word
}

func removeSuffix(word string, suffixes []string) string {
	for _, suffix := range suffixes {
		rest, ok := strings.CutSuffix(word, suffix)
		if ok && utf8.RuneCountInString(rest) >= minStemLength {
			return rest
		}
	}
	return word
}

// NewTermSet returns the set of index terms of the space-separated words in list.
func NewTermSet(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[Stem(Analyze(word).Tokens[0].Text)] = true
	}
	return set
}
