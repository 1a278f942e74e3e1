package analysis

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// characterClass is the kind of characters in a segment.
type characterClass uint8

const (
	separatorClass characterClass = iota
	letters                       // a word, which may have digits after its first letter
	digits                        // with the marks between them: 1,500.00 or 4.1.2
	unspaced                      // a run in a script that has no spaces between its words
	sign                          // a currency's, or %
	emoji
)

// segment is a maximal run of characters of one class.
type segment struct {
	text, folded          string
	separator             string // the text between the previous segment and this one
	start                 int
	function              functionWord
	class                 characterClass
	startsSentence        bool
	isCapitalized, inDate bool
}

func (p *segment) end() int       { return p.start + len(p.text) }
func (p *segment) isSpaced() bool { return p.class == letters || p.class == digits }
func (p *segment) isLetter() bool { return p.class == letters && len(p.folded) == 1 }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

var asciiClasses = func() (classes [utf8.RuneSelf]characterClass) {
	for c := range classes {
		classes[c] = classOfRune(rune(c))
	}
	return classes
}()

func classOfRune(r rune) characterClass {
	switch {
	case '0' <= r && r <= '9':
		return digits
	case r == '%' || unicode.Is(unicode.Sc, r):
		return sign
	case unicode.In(r, unicode.L, unicode.M, unicode.N):
		if isUnspaced(r) {
			return unspaced
		}
		return letters
	case r > unicode.MaxLatin1 && r != utf8.RuneError && unicode.Is(unicode.So, r):
		return emoji
	}
	return separatorClass
}

func classAt(text string, i int) (characterClass, int) {
	if text[i] < utf8.RuneSelf {
		return asciiClasses[text[i]], 1
	}
	r, size := utf8.DecodeRuneInString(text[i:])
	return classOfRune(r), size
}

// appendSegments appends the segments of a normalized text.
func appendSegments(segments []segment, text string) []segment {
	functions, last := functionWords(), 0
	for i := 0; i < len(text); {
		class, size := classAt(text, i)
		if startsFraction(text, i) {
			class = digits
		}
		if class == separatorClass {
			i += size
			continue
		}
		end := findSegmentEnd(text, i+size, class)
		if class == unspaced && i-last <= 1 && endsInAmount(segments) {
			if measure := measurePrefixLength(text[i:end]); measure > 0 {
				end = i + measure
			}
		}
		segments = append(segments, segment{})
		p := &segments[len(segments)-1]
		p.text, p.folded, p.separator, p.start, p.class = text[i:end], text[i:end], text[last:i], i, class
		p.startsSentence = last == 0 || p.separator != " " && strings.ContainsAny(p.separator, ".!?:\n")
		if class == letters {
			p.readLetters(functions)
		}
		if p.folded == "" { // accents with no letter
			segments = segments[:len(segments)-1]
			i = end
			continue
		}
		i, last = end, end
	}
	return segments
}

// endsInAmount reports whether the last segments are a number, with or without its scale.
func endsInAmount(segments []segment) bool {
	n := len(segments)
	if n > 0 && segments[n-1].class == unspaced && scales[segments[n-1].text] > 0 {
		n--
	}
	return n > 0 && segments[n-1].class == digits
}

func (p *segment) readLetters(functions map[string]functionWord) {
	isLowerASCII, isWord := true, true // only lowercase ASCII; no digit
	for _, c := range []byte(p.text) {
		isLowerASCII = isLowerASCII && (c >= 'a' || isDigit(c)) && c < utf8.RuneSelf
		isWord = isWord && !isDigit(c)
	}
	if !isLowerASCII {
		first, _ := utf8.DecodeRuneInString(p.text)
		p.isCapitalized = unicode.IsUpper(first)
		p.folded = foldCase(p.text)
	}
	if isWord {
		p.function = lookUpFunctionWord(functions, p)
	}
}

// startsFraction reports whether text[i] is a leading decimal point, as in " .5". Dropping it would multiply a dose by ten.
func startsFraction(text string, i int) bool {
	return text[i] == '.' && i+1 < len(text) && isDigit(text[i+1]) && (i == 0 || strings.IndexByte(" \n($", text[i-1]) >= 0)
}

// findSegmentEnd returns the end offset of a segment that extends at least to i.
func findSegmentEnd(text string, i int, of characterClass) int {
	for i < len(text) && of != sign && of != emoji {
		if c := text[i]; c < utf8.RuneSelf && asciiClasses[c] == of {
			i++
			continue
		}
		class, size := classAt(text, i)
		if class != of && (of != letters || class != digits) && !isDigitSeparator(text, i, of) {
			break
		}
		i += size
	}
	return i
}

func isDigitSeparator(text string, i int, of characterClass) bool {
	if !isDigit(text[i-1]) || i+1 == len(text) || !isDigit(text[i+1]) {
		return false
	}
	return text[i] == '.' || of == digits && (text[i] == ',' || text[i] == '\'')
}
