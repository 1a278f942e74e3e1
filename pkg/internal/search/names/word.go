package names

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// separatorKind classifies the text between two words.
type separatorKind uint8

const (
	// noSeparator is the boundary between letters and digits, as in roe1984.
	noSeparator separatorKind = iota
	// joinerSeparator is punctuation without a space, as in Roe-Hart, O'Neil or jane.roe.
	joinerSeparator
	// spaceSeparator is whitespace, optionally with emphasis, quotes or brackets.
	spaceSeparator
	commaSeparator
	// periodSeparator ends a sentence or an abbreviation.
	periodSeparator
	// otherSeparator is any other punctuation. It always ends a name.
	otherSeparator
)

func (w *word) separatorKind() separatorKind {
	switch {
	case w.separator == " ":
		return spaceSeparator
	case w.separator == "":
		return noSeparator
	case strings.Trim(w.separator, "-_.+'^") == "" && !strings.Contains(w.separator, ".."), w.separator == "-\n":
		return joinerSeparator
	}
	switch w.punctuation() {
	case "":
		return spaceSeparator
	case ",", ".,":
		return commaSeparator
	case ".":
		return periodSeparator
	}
	return otherSeparator
}

// punctuation returns the separator before w without whitespace, emphasis, quotes and brackets.
func (w *word) punctuation() string {
	if w.separator == " " {
		return ""
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("*_~'()[]", r) {
			return -1
		}
		return r
	}, w.separator)
}

// continuesNumber reports whether w and the word before it are groups of one number, as in (555) 123-4567.
func (w *word) continuesNumber(before *word) bool {
	return w.class == digits && before.class == digits && strings.Trim(w.punctuation(), "-./") == ""
}

func (w *word) equals(other *word) bool {
	if w.folded == other.folded || w.expanded == other.expanded {
		return true
	}
	form := legalForms[w.folded]
	return form != "" && form == legalForms[other.folded]
}

func (w *word) firstRune() rune {
	r, _ := utf8.DecodeRuneInString(w.original)
	return r
}

func (w *word) isLower() bool { return unicode.IsLower(w.firstRune()) }

func (w *word) isUpper() bool { return unicode.IsUpper(w.firstRune()) }

// isTitleCase is true of Smith, and not of DOB or A.
func (w *word) isTitleCase() bool {
	return w.isUpper() && strings.ContainsFunc(w.original, unicode.IsLower)
}

func (w *word) isLetter() bool { return w.class == letters && utf8.RuneCountInString(w.folded) == 1 }

// isAbbreviation reports whether a period after w may be part of an abbreviation instead of ending the sentence.
func (w *word) isAbbreviation() bool {
	return w.isLetter() || titles[w.folded] || particles[w.folded] || legalForms[w.folded] != "" || w.isTitleCase() && w.isShortForm()
}

// isInitial reports whether word i is an initial. It excludes a in "gave Jane a rose" and v in "Jane v. Roe".
func (t *Text) isInitial(i int) bool {
	w := &t.words[i]
	if !w.isLetter() {
		return false
	}
	dot := strings.HasPrefix(t.separatorAfter(i), ".")
	return w.isUpper() || w.separatorKind() == joinerSeparator && w.separator != "'" || dot && w.folded != "v"
}

func (t *Text) separatorAfter(i int) string {
	if i+1 < len(t.words) {
		return t.words[i+1].separator
	}
	return t.tail
}

// continuesName reports whether word i and the previous word can belong to the same name.
func (t *Text) continuesName(i int) bool {
	if i <= 0 || i >= len(t.words) {
		return false
	}
	l := t.words[i].separatorKind()
	return l <= spaceSeparator || l == periodSeparator && t.words[i-1].isAbbreviation()
}

// isInAddress reports whether word i is part of an address, a tag or a file name, in which names have no spaces or capitals.
func (t *Text) isInAddress(i int) bool {
	isAddressSeparator := func(i int) bool {
		return i > 0 && i < len(t.words) && strings.Trim(t.words[i].separator, `@._/\:=`) == ""
	}
	return isAddressSeparator(i) || isAddressSeparator(i+1) || strings.HasSuffix(t.words[i].separator, "@") || strings.HasSuffix(t.words[i].separator, "#")
}

// isProper reports whether word i is written as a name would be.
func (t *Text) isProper(i int) bool { return !t.words[i].isLower() || t.isInAddress(i) }

// followsName reports whether word i follows another word of a name, as Lee does in "met Bruce Lee". The first word of a
// sentence is always capitalized, so it does not count.
func (t *Text) followsName(i int) bool {
	if !t.continuesName(i) {
		return false
	}
	before := &t.words[i-1]
	isSentenceStart := i == 1 || before.separatorKind() >= periodSeparator
	return before.isTitleCase() && !titles[before.folded] && !isSentenceStart
}

// precedesName reports whether another word of some name comes after word i.
func (t *Text) precedesName(i int) bool { return t.continuesName(i+1) && t.words[i+1].isTitleCase() }
