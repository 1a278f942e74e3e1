package analysis

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// IsASCII reports whether text contains only ASCII characters.
func IsASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// normalizeText applies NFKC and converts all digits to ASCII. It preserves letter case and accents.
func normalizeText(text string) string {
	if IsASCII(text) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	afterDigit := false
	for at, r := range text {
		if afterDigit {
			r = normalizeNumberMark(r, text[at:])
		}
		if afterDigit && unicode.Is(unicode.No, r) {
			out.WriteByte('^') // or 10² would become 102, and 1½ would become 11/2
		}
		r = normalizeRune(r)
		if r >= 0 {
			out.WriteRune(r)
			afterDigit = '0' <= r && r <= '9'
		}
	}
	return norm.NFKC.String(out.String())
}

// normalizeNumberMark maps the middle dot in 0·5 and a thin space between thousands to ASCII. text starts with r, which follows
// a digit.
func normalizeNumberMark(r rune, text string) rune {
	_, size := utf8.DecodeRuneInString(text)
	rest := text[size:]
	digitsAfter := len(rest) - len(strings.TrimLeft(rest, "0123456789"))
	switch {
	case r == '·' && digitsAfter > 0:
		return '.'
	case (r == '\u2009' || r == '\u202f') && digitsAfter == 3:
		return '\''
	}
	return r
}

// normalizeRune returns the canonical form of r, or -1 if r is invisible.
func normalizeRune(r rune) rune {
	switch {
	case r < utf8.RuneSelf:
		return r
	case r == '’' || r == 'ʼ':
		return '\''
	case r == '‐' || r == '‑':
		return '-'
	case r == '٫':
		return '.'
	case r == '٬':
		return ','
	case r == '，' || r == '．': // they end a clause, even between digits
		return ';'
	case r == '\u00ad' || r == '\u200c' || r == '\u200d' || r == 'ـ' || unicode.Is(unicode.Variation_Selector, r):
		return -1
	case unicode.IsDigit(r):
		zero := r
		for unicode.IsDigit(zero - 1) {
			zero--
		}
		return '0' + (r-zero)%10
	}
	return r
}

var letterReplacer = strings.NewReplacer(
	"ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ı", "i", "ς", "σ",
	"ة", "ه", "ى", "ي", "ی", "ي", "ک", "ك",
	"ך", "כ", "ם", "מ", "ן", "נ", "ף", "פ", "ץ", "צ")

// foldCase converts word to lower case and removes its accents and vowel points, so that muller matches Müller.
func foldCase(word string) string {
	if IsASCII(word) {
		return strings.ToLower(word)
	}
	var previous rune
	bare := strings.Map(func(r rune) rune {
		isShortI := previous == 'и' && r == '\u0306' // й is a letter of its own, and the stemmer needs it
		if isAccent(r) && !isShortI {
			return -1
		}
		previous = unicode.ToLower(r)
		return previous
	}, norm.NFD.String(word))
	return norm.NFC.String(letterReplacer.Replace(bare))
}

func isAccent(r rune) bool {
	const nukta = '\u093c'
	isPoint := 0x0591 <= r && r <= 0x06ed && unicode.Is(unicode.Mn, r) // Hebrew and Arabic
	return 0x0300 <= r && r <= 0x036f || isPoint || r == nukta
}
