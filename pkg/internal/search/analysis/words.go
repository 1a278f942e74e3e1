// Package analysis converts text in any language to the tokens that are indexed and searched. Its results depend only on the
// text.
package analysis

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Kind is the type of a token.
type Kind uint8

// The kinds of token.
const (
	// Word is a content word.
	Word Kind = iota
	// Function is an article, a pronoun or the like in the text's language.
	Function
	// Label is a function word in capitals, as in IT or Schedule A. Its text stays in capitals.
	Label
	// Number has no unit, and its text is in one spelling: 1500 for 1.500,00.
	Number
	// Quantity is a number and its unit or currency, such as 500mg.
	Quantity
	// Fragment is part of a word, such as one Chinese character or one part of a camelCase word.
	Fragment
	// Compound is an identifier, an address or a date whose parts are also tokens.
	Compound
	// Alias is an additional index term for the preceding token. Queries do not search for their own aliases.
	Alias
	// Respelling is the token before it in another spelling, such as Mueller for Müller.
	Respelling
)

// Token is one searchable unit of a text.
type Token struct {
	// Text is folded, but not stemmed.
	Text string
	Kind Kind
	// IsCapitalized is set if it starts with a capital letter. StartsSentence is set if it is first in its sentence.
	IsCapitalized, StartsSentence bool
	// IsPossessive is set for the possessive of a name, such as Will's but not It's.
	IsPossessive bool
	// InDate is set if the token is part of one of the text's Dates.
	InDate bool
	// IsOverlay is set if it has no position of its own, because it overlaps another token.
	IsOverlay bool
}

// Text is an analyzed text. The zero value is ready for Read.
type Text struct {
	Tokens []Token
	// Dates lists the days and months that the text names.
	Dates []Date
	// Languages is empty if no language was detected.
	Languages Languages
	// Negated is set if the text contains a negation, such as not, kein or не.
	Negated bool

	source   string
	segments []segment
}

// Analyze returns the tokens, dates and languages of text.
func Analyze(text string) *Text {
	t := new(Text)
	t.Read(text)
	return t
}

// Read analyzes text into t, and reuses the memory of t.
func (t *Text) Read(text string) {
	*t = Text{Tokens: t.Tokens[:0], Dates: t.Dates[:0], source: normalizeText(text), segments: t.segments[:0]}
	t.segments = appendSegments(t.segments, t.source)
	t.Languages = detectLanguages(t.segments)
	t.findDates()
	for first := 0; first < len(t.segments); {
		first = t.readJoined(first)
	}
	for _, date := range t.Dates {
		for _, term := range date.Terms() {
			t.Tokens = append(t.Tokens, Token{Text: term, Kind: Compound, InDate: true, IsOverlay: true})
		}
	}
}

// readJoined tokenizes segments that punctuation joins, such as INV-2026-0042, and returns the index of the next segment.
func (t *Text) readJoined(first int) int {
	if p := &t.segments[first]; t.isSimpleWord(first) {
		t.readWord(p, false)
		return first + 1
	}
	if next := t.readInitials(first); next > first {
		return next
	}
	before, next := len(t.Tokens), t.readSegment(first)
	single := next
	for next < len(t.segments) && t.isJoined(next) {
		next = t.readSegment(next)
	}
	t.readSubsections(next - 1)
	if next == single || len(t.Tokens) == before || t.segments[first].inDate {
		return next
	}
	whole := t.source[t.segments[first].start:t.segments[next-1].end()]
	if strings.ContainsAny(whole, "0123456789@._") {
		t.addOverlay(foldCase(whole), Compound)
	}
	head, tail := &t.segments[first], &t.segments[next-1]
	if next == first+2 && head.class == letters && tail.separator == "-" && isInteger(tail.text) {
		t.addOverlay(head.folded+tail.text, Respelling) // B-12 is B12
	}
	return next
}

// readSubsections adds 4(a) and 4(a)(i) if segment i is their number. Alone, a and i are function words.
func (t *Text) readSubsections(i int) {
	const maxLength, maxDepth = 4, 4
	if t.segments[i].class != digits {
		return
	}
	reference, opening := t.segments[i].text, "("
	for at := i; at < i+maxDepth && t.separatorAfter(at) == opening; at++ {
		label := &t.segments[at+1]
		if len(label.text) > maxLength || !strings.HasPrefix(t.source[label.end():], ")") {
			return
		}
		reference += "(" + label.folded + ")"
		opening = ")("
		t.addOverlay(reference, Compound)
	}
}

// isSimpleWord reports whether segment i is a word followed by a space and another word. It is the tokenizer's fast path.
func (t *Text) isSimpleWord(i int) bool {
	p := &t.segments[i]
	return p.class == letters && p.text != "I" && t.separatorAfter(i) == " " && t.segments[i+1].class == letters
}

// isJoined reports whether one punctuation character joins segment i to the previous one.
func (t *Text) isJoined(i int) bool {
	p := &t.segments[i]
	return len(p.separator) == 1 && strings.Contains("-/@+._", p.separator) && p.isSpaced() && t.segments[i-1].isSpaced()
}

// readInitials reads U.K. as UK, and returns the next segment.
func (t *Text) readInitials(first int) int {
	next := first
	for next < len(t.segments) && t.segments[next].isLetter() && (next == first || t.segments[next].separator == ".") {
		next++
	}
	if next-first < 2 {
		return first
	}
	joined := t.segments[first]
	joined.text = strings.ReplaceAll(t.source[joined.start:t.segments[next-1].end()], ".", "")
	joined.folded = foldCase(joined.text)
	joined.function = functionWords()[joined.folded]
	t.readWord(&joined, false)
	return next
}

// readSegment adds the tokens of segment i and of any that belong to it, and returns the next.
func (t *Text) readSegment(i int) int {
	switch p := &t.segments[i]; p.class {
	case digits:
		return t.readNumber(i)
	case unspaced:
		t.readUnspaced(p)
	case emoji:
		t.addToken(p, p.text, Word)
	case letters:
		if t.separatorAfter(i) == "'" && t.segments[i+1].class == letters {
			t.readContraction(p, &t.segments[i+1])
			return i + 2
		}
		if len(p.text) == 3 && t.isCurrencyOfNext(i) || t.dollarAt(i) != "" {
			t.addOverlay(p.folded, Alias)
			break
		}
		t.readWord(p, p.text == "I" && i > 0 && designators[t.segments[i-1].folded])
		t.readLanguageName(p)
	}
	return i + 1
}

// separatorAfter returns the text between segment i and the next, or ". " at the end.
func (t *Text) separatorAfter(i int) string {
	if i+1 >= len(t.segments) {
		return ". "
	}
	return t.segments[i+1].separator
}

// readLanguageName adds the tokens that distinguish C++ and C# from C.
func (t *Text) readLanguageName(p *segment) {
	for _, suffix := range [...]string{"++", "#"} {
		if strings.HasPrefix(t.source[p.end():], suffix) {
			t.addOverlay(p.folded+suffix, Compound)
		}
	}
}

// readContraction reads it's, don't, l'article, O'Brien and Ankara'nın.
func (t *Text) readContraction(head, tail *segment) {
	switch {
	case tail.folded == "t" && strings.HasSuffix(head.folded, "n"):
		t.addToken(head, "not", Function)
		t.Negated = true
	case elided[head.folded] && (tail.folded != "s" || t.Languages&French != 0):
		t.addToken(head, head.folded, Function)
		t.readWord(tail, false)
		if head.isCapitalized && tail.isCapitalized {
			t.addOverlay(head.folded+tail.folded, Compound)
		}
		t.Negated = t.Negated || head.folded == "n"
	case tail.folded == "s" && head.isCapitalized && !contractsWithIs[head.folded]:
		t.readWord(head, false)
		t.Tokens[len(t.Tokens)-1].IsPossessive = true
	case len(tail.folded) <= 2 || t.Languages == Turkish:
		t.readWord(head, false)
	default:
		t.readWord(head, false)
		t.readWord(tail, false)
		t.addOverlay(head.folded+tail.folded, Compound)
	}
}

// readWord reads a word that may follow a designator, such as Schedule.
func (t *Text) readWord(p *segment, designated bool) {
	if p.function.negationIn&t.Languages.orEnglish() != 0 && !t.abbreviatesNumber(p) {
		t.Negated = true
	}
	switch {
	case p.function.languages != 0 && isLabel(p, designated):
		t.addToken(p, strings.ToUpper(p.folded), Label)
		t.addOverlay(p.folded, Alias)
	case p.function.languages&t.Languages.orEnglish() != 0 || p.function.languages&English != 0:
		t.addToken(p, p.folded, Function)
	case p.text == p.folded:
		t.addToken(p, p.folded, Word)
	case isPluralAcronym(p.text):
		t.addToken(p, strings.TrimSuffix(p.folded, "s"), Word)
		t.addOverlay(p.folded, Respelling)
	default:
		t.readCompound(p)
	}
}

// IsNegation reports whether token is a negation in any supported language.
func IsNegation(token string) bool {
	return functionWords()[token].negationIn != 0 || unspacedNegations().Replace(token) != token
}

// abbreviatesNumber reports whether p is the No of "No. 5".
func (t *Text) abbreviatesNumber(p *segment) bool {
	if p.folded != "no" {
		return false
	}
	rest := strings.TrimLeft(t.source[p.end():], ". ")
	return rest != "" && isDigit(rest[0])
}

func isLabel(p *segment, designated bool) bool {
	const maxLength = 4
	if !p.isCapitalized || len(p.text) > maxLength || strings.ContainsFunc(p.text, unicode.IsLower) {
		return false
	}
	if utf8.RuneCountInString(p.text) > 1 || designated {
		return true
	}
	return p.text != "I" && !p.startsSentence
}

func isPluralAcronym(text string) bool {
	stem, plural := strings.CutSuffix(text, "s")
	return plural && len(stem) >= 2 && !strings.ContainsFunc(stem, func(r rune) bool { return r < 'A' || r > 'Z' })
}

// readCompound adds a word and its alternative terms: the parts of camelCase, and ue for ü.
func (t *Text) readCompound(p *segment) {
	if parts := splitCamelCase(p.text); parts == nil {
		t.addToken(p, p.folded, Word)
	} else {
		for _, part := range parts {
			t.addToken(p, foldCase(part), Fragment)
		}
		t.addToken(p, p.folded, Word)
		t.Tokens[len(t.Tokens)-1].IsOverlay = true
	}
	// Turkish has ü in every fifth word, and nobody types it as ue.
	if len(p.text) != len(p.folded) && (t.Languages != Turkish || p.isCapitalized) {
		if transliterated := foldCase(umlautReplacer.Replace(strings.ToLower(p.text))); transliterated != p.folded {
			t.addOverlay(transliterated, Respelling)
		}
	}
}

var umlautReplacer = strings.NewReplacer("ä", "ae", "ö", "oe", "ü", "ue", "å", "aa", "ø", "oe")

// splitCamelCase returns the words of PaymentGateway or HTTPServer, and nil for any other word.
func splitCamelCase(word string) (parts []string) {
	isUpper := func(i int) bool { return 'A' <= word[i] && word[i] <= 'Z' }
	isLower := func(i int) bool { return i < len(word) && 'a' <= word[i] && word[i] <= 'z' }
	start := 0
	for i := 2; i < len(word)-1; i++ {
		afterAcronym := isUpper(i-1) && isLower(i+1) && isLower(i+2)
		if i-start >= 2 && isUpper(i) && (isLower(i-1) || afterAcronym) {
			parts = append(parts, word[start:i])
			start = i
		}
	}
	if parts == nil {
		return nil
	}
	return append(parts, word[start:])
}

func (t *Text) addToken(p *segment, text string, kind Kind) {
	t.Tokens = append(t.Tokens, Token{Text: text, Kind: kind, IsCapitalized: p.isCapitalized, StartsSentence: p.startsSentence, InDate: p.inDate})
}

func (t *Text) addOverlay(text string, kind Kind) {
	t.Tokens = append(t.Tokens, Token{Text: text, Kind: kind, IsOverlay: true})
}

func parseWordSet(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

// designators are the words after which even I is a label.
var designators = parseWordSet(`annex appendix article attachment book category chapter class division exhibit form grade group
	level option part phase plan schedule section series stage tier title tranche type vitamin volume war`)

// contractsWithIs lists the function words after which 's is a verb.
var contractsWithIs = parseWordSet(`he how it she that there this what when where which who why es wie wer was`)

// elided lists the words that lose their vowel before an apostrophe in French, Italian and Irish names.
var elided = parseWordSet(`c d j l m n o s t qu jusqu lorsqu un all dall dell nell sull quest`)

var nameParticles = parseWordSet(`al bin da de del della der di do dos du el la le van von`)

// IsNameParticle reports a word such as van, which is a part of a name although it has no capital.
func IsNameParticle(token string) bool { return nameParticles[token] }
