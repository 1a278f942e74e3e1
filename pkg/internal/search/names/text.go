package names

import (
	"html"
	"iter"
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// Text is a tokenized text, in which any number of names can be searched for.
type Text struct {
	words []word
	// tail is the text after the last word.
	tail string
	// hasCapitals is false for an all-lowercase text, in which capitalization does not identify names.
	hasCapitals bool
}

type characterClass uint8

const (
	separatorClass characterClass = iota
	letters
	digits
	// unspacedCharacter is one character of a script without spaces, such as Chinese or Thai, or an emoji.
	unspacedCharacter
	// anyInitial is a wildcard in a variant that matches any middle initial. It never occurs in a text.
	anyInitial
)

type word struct {
	original string
	// folded has no case or accents. expanded is the same with ue for ü, and so on.
	folded, expanded string
	// separator is the text between the previous word and this one.
	separator string
	class     characterClass
}

// Tokenize normalizes text and splits it into words.
func Tokenize(text string) *Text {
	text = normalizeText(text)
	t := &Text{words: make([]word, 0, len(text)/6+1)}
	gapStart := 0
	for index := 0; index < len(text); {
		r, size := utf8.DecodeRuneInString(text[index:])
		kind := classOf(r)
		if kind == separatorClass {
			index += size
			continue
		}
		end := endOfWord(text, index+size, kind)
		w := newWord(text[index:end], kind)
		w.separator = text[gapStart:index]
		t.words = append(t.words, w)
		t.hasCapitals = t.hasCapitals || unicode.IsUpper(r)
		index, gapStart = end, end
	}
	t.tail = text[gapStart:]
	return t
}

// indexes yields the index of each word.
func (t *Text) indexes() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range t.words {
			if !yield(i) {
				return
			}
		}
	}
}

// MatchedText returns the words of t that m covers.
func (t *Text) MatchedText(m Match) string { return joinOriginalText(t.words[m.start:m.end]) }

// ContainsPassage reports whether t contains all words of passage, in order.
func (t *Text) ContainsPassage(passage string) bool {
	mayFit := len(Tokenize(passage).words) <= 2*len(t.words) // parsing a passage costs far more than counting its words
	return mayFit && Parse(passage).OccursIn(t)
}

func joinOriginalText(words []word) string {
	var quoted strings.Builder
	for i := range words {
		if i > 0 {
			quoted.WriteString(words[i].separator)
		}
		quoted.WriteString(words[i].original)
	}
	return strings.Join(strings.Fields(quoted.String()), " ")
}

func classOf(r rune) characterClass {
	switch {
	case unicode.IsDigit(r):
		return digits
	case r >= 0x0e00 && (r == 'ー' || unicode.In(r, unspacedScripts...)):
		return unspacedCharacter
	case unicode.IsLetter(r):
		return letters
	}
	return separatorClass
}

var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.So,
}

// endOfWord returns the byte offset at which the word ends. Combining marks, such as Indic and Thai vowel signs, belong to the
// word.
func endOfWord(text string, from int, kind characterClass) int {
	for index, r := range text[from:] {
		isMark := r >= utf8.RuneSelf && unicode.IsMark(r)
		if !isMark && (kind == unspacedCharacter || classOf(r) != kind) {
			return from + index
		}
	}
	return len(text)
}

func newWord(written string, kind characterClass) word {
	if analysis.IsASCII(written) {
		folded := strings.ToLower(written)
		return word{original: written, folded: folded, expanded: folded, class: kind}
	}
	// Converting to upper case first merges letters with the same upper case, such as σ and ς, or i and ı.
	lower := strings.ToLower(strings.ToUpper(written))
	return word{original: written, folded: removeAccents(lower), expanded: removeAccents(umlautReplacer.Replace(lower)), class: kind}
}

var (
	umlautReplacer = strings.NewReplacer("ä", "ae", "ö", "oe", "ü", "ue", "å", "aa", "ø", "oe")
	// letterReplacer transliterates the letters that have no Unicode decomposition.
	letterReplacer = strings.NewReplacer("ß", "ss", "ø", "o", "ł", "l", "đ", "d", "ħ", "h", "æ", "ae", "œ", "oe")
	// accents are the combining marks that writers often omit.
	accents = &unicode.RangeTable{R16: []unicode.Range16{
		{Lo: 0x0300, Hi: 0x036f, Stride: 1}, // Latin, Greek and Cyrillic
		{Lo: 0x05b0, Hi: 0x05bc, Stride: 1}, // Hebrew points
		{Lo: 0x064b, Hi: 0x0655, Stride: 1}, // Arabic short vowels and hamza
	}}
)

func removeAccents(text string) string {
	bare := strings.Map(func(r rune) rune {
		if unicode.Is(accents, r) {
			return -1
		}
		return r
	}, norm.NFD.String(text))
	return norm.NFC.String(letterReplacer.Replace(bare))
}

var (
	percentEscapePattern = regexp.MustCompile(`(?:%[[:xdigit:]]{2})+`)
	emphasisTagPattern   = regexp.MustCompile(`(?i)</?(?:b|i|u|em|strong|mark)>`)
)

// normalizeText decodes percent escapes and HTML entities, removes emphasis tags, and normalizes punctuation.
func normalizeText(text string) string {
	if strings.Contains(text, "%") {
		text = percentEscapePattern.ReplaceAllStringFunc(text, decodePercentEscapes)
	}
	if strings.Contains(text, "<") {
		text = emphasisTagPattern.ReplaceAllString(text, "*")
	}
	if strings.Contains(text, ";") {
		text = html.UnescapeString(text)
	}
	// NFKC both decomposes and produces such characters, so they are mapped before and after it.
	return strings.Map(normalizeRune, norm.NFKC.String(strings.Map(normalizeRune, text)))
}

func decodePercentEscapes(escaped string) string {
	text, err := url.PathUnescape(escaped)
	if err != nil || !utf8.ValidString(text) {
		return escaped
	}
	return text
}

func normalizeRune(r rune) rune {
	switch {
	case r == '`' || r == '"':
		return '\''
	case r < utf8.RuneSelf:
		return r
	case strings.ContainsRune("´ʼʻʹʺʾʿ′″‵‶", r) || unicode.Is(unicode.Quotation_Mark, r):
		return '\''
	case unicode.Is(unicode.Dash, r):
		return '-'
	case r == '・' || r == '·': // between the parts of a foreign name in Japanese and Chinese
		return ' '
	case r == '،':
		return ','
	case r == '™' || r == 'ـ' || unicode.In(r, unicode.Cf, unicode.Variation_Selector): // Cf is invisible, such as a soft hyphen
		return -1
	}
	return r
}
