package names

import (
	"iter"
	"slices"
	"strings"
	"unicode"
)

// findSame returns the first occurrence in t of a variant of the name at word boundaries.
func (n *Name) findSame(t *Text, starts iter.Seq[int]) Match {
	for start := range starts {
		for i := range n.variants {
			f := &n.variants[i]
			end, ok := n.matchVariantAt(f, t, start)
			if ok && n.isDelimited(t, start, end) && (!f.isDerived || n.isWrittenAsName(f, t, start, end)) {
				return Match{Grade: Same, Score: 1, start: start, end: end}
			}
		}
	}
	return Match{}
}

// mayStartAt reports whether a form of the name, or an initialism match, can start with w.
func (n *Name) mayStartAt(w *word) bool {
	for i := range n.firstWords {
		first := &n.firstWords[i]
		if strings.HasPrefix(first.folded, w.folded) || strings.HasPrefix(w.folded, first.folded) || first.expanded == w.expanded {
			return true
		}
	}
	return n.startsWithLegalForm && (w.isLetter() || legalForms[w.folded] != "" || longForms[w.folded] != nil) || n.mayStartInitialism(w)
}

// matchVariantAt reports whether the words of f occur in t at index, and returns the index after them.
func (n *Name) matchVariantAt(f *variant, t *Text, index int) (end int, ok bool) {
	for i := 0; i < len(f.words); {
		if index == len(t.words) || i > 0 && !n.isSeparatorCompatible(f, i, t, index) {
			return 0, false
		}
		patternWordCount, textWordCount := n.matchNextWords(f.words[i:], t, index)
		if patternWordCount == 0 {
			return 0, false
		}
		i, index = i+patternWordCount, index+textWordCount
	}
	return index, true
}

// isSeparatorCompatible reports whether the separator before word index of t may replace that before word i of f.
func (n *Name) isSeparatorCompatible(f *variant, i int, t *Text, index int) bool {
	expected, actual := &f.words[i], &t.words[index]
	switch {
	case expected.separator == actual.separator, actual.continuesNumber(&t.words[index-1]):
		return true
	case n.isCode:
		return expected.separatorKind() == noSeparator && actual.separatorKind() == joinerSeparator // AB123 is AB-123
	case expected.separatorKind() > spaceSeparator && expected.punctuation() == actual.punctuation(), expected.separatorKind() != otherSeparator && t.continuesName(index):
		return true
	case actual.separatorKind() == commaSeparator:
		short, _ := legalFormAt(t.words[index:])
		return i == f.commaIndex || short != ""
	}
	return false
}

// matchNextWords returns the numbers of words at the start of patternWords and at index in t that spell the same. Both are 0 if
// there is no match.
func (n *Name) matchNextWords(patternWords []word, t *Text, index int) (patternWordCount, textWordCount int) {
	if patternWords[0].class == anyInitial {
		if t.isInitial(index) {
			return 1, 1
		}
		return 0, 0
	}
	if short, patternWordCount := legalFormAt(patternWords); short != "" && !n.isCode {
		if other, textWordCount := legalFormAt(t.words[index:]); other == short && len(n.text.words) > patternWordCount {
			return patternWordCount, textWordCount
		}
	}
	if patternWords[0].equals(&t.words[index]) {
		return 1, 1
	}
	return n.matchResegmented(patternWords, t, index)
}

// matchResegmented is matchNextWords for the same characters with different word boundaries, as in O'Neil and ONeil, Jane Roe
// and janeroe@example.com, or 4111 1111 and 41111111.
func (n *Name) matchResegmented(patternWords []word, t *Text, index int) (patternWordCount, textWordCount int) {
	expected, actual := patternWords[0].folded, t.words[index].folded
	for patternWordCount, textWordCount = 1, 1; expected != actual; {
		if rest, ok := strings.CutPrefix(actual, expected); ok && patternWordCount < len(patternWords) && n.mayOmitSeparator(patternWords, patternWordCount, t, index+textWordCount-1) {
			expected, actual = patternWords[patternWordCount].folded, rest
			patternWordCount++
		} else if rest, ok := strings.CutPrefix(expected, actual); ok && n.mayInsertSeparator(t, index+textWordCount) {
			expected, actual = rest, t.words[index+textWordCount].folded
			textWordCount++
		} else {
			return 0, 0
		}
	}
	return patternWordCount, textWordCount
}

// mayOmitSeparator reports whether word index of t may omit the separator before patternWords[i]. Li Na does not match Lina.
func (n *Name) mayOmitSeparator(patternWords []word, i int, t *Text, index int) bool {
	if patternWords[i].continuesNumber(&patternWords[i-1]) {
		return true
	}
	written := t.words[index].original
	camelCase := t.words[index].isTitleCase() && strings.ContainsFunc(written[1:], unicode.IsUpper)
	return !n.isCode && patternWords[i].class != anyInitial && (patternWords[i].separatorKind() == joinerSeparator || camelCase || t.isInAddress(index))
}

// mayInsertSeparator reports whether t may have a separator before word index where the name has none. Shell does not match
// she'll.
func (n *Name) mayInsertSeparator(t *Text, index int) bool {
	if index == len(t.words) {
		return false
	}
	w := &t.words[index]
	return w.continuesNumber(&t.words[index-1]) || !n.isCode && w.separatorKind() == joinerSeparator && w.isUpper()
}

// isDelimited reports whether the words from start to end are not part of a longer name or address.
func (n *Name) isDelimited(t *Text, start, end int) bool {
	before, after := filterRunes(t.words[start].separator, symbols), filterRunes(t.separatorAfter(end-1), symbols)
	if !strings.HasSuffix(before, n.prefixSymbols) || !strings.HasPrefix(after, n.suffixSymbols) {
		return false
	}
	return !n.isAttachedToNeighbor(t, start, start-1, start, end) && !n.isAttachedToNeighbor(t, end, end, start, end)
}

// isAttachedToNeighbor reports whether the separator before word edge joins word neighbor to the words from start to end.
func (n *Name) isAttachedToNeighbor(t *Text, edge, neighbor, start, end int) bool {
	if neighbor < 0 || neighbor == len(t.words) || t.words[neighbor].class == unspacedCharacter {
		return false
	}
	gap, found := t.words[edge].separator, t.words[start:end]
	switch {
	case n.isAddress(): // roe@example.com is not jane.roe@example.com
		return gap == "" || len(gap) == 1 && strings.Contains("-_.+", gap)
	case n.isCode: // AB123 is not AB123X
		return gap == "" && slices.ContainsFunc(found, func(w word) bool { return w.class == letters })
	}
	// Ann Lee does not match Mary-Ann Lee, but matches Letter-Ann-Lee.pdf.
	hasSpace := strings.Contains(joinOriginalText(found), " ")
	return hasSpace && (gap == "-" || gap == "'") && t.words[neighbor].isTitleCase()
}

func (n *Name) isAddress() bool {
	return n.isCode && slices.ContainsFunc(n.text.words, func(w word) bool { return w.separator == "@" })
}

// isWrittenAsName rejects accidental matches of a derived variant, such as Mark Price in "the price mark" and Ann Lee in "Bruce
// Lee, Ann Smith".
func (n *Name) isWrittenAsName(f *variant, t *Text, start, end int) bool {
	if f.commaIndex > 0 {
		otherInitial := f.lacksMiddle && t.continuesName(end) && t.isInitial(end)
		inList := strings.Contains(joinOriginalText(t.words[start:end]), " ") && (t.followsName(start) || t.precedesName(end-1))
		if otherInitial || inList {
			return false
		}
	}
	proper, punctuated := true, false
	for i := start; i < end; i++ {
		proper = proper && (t.isProper(i) || particles[t.words[i].folded])
		punctuated = punctuated || i > start && t.words[i].separatorKind() != spaceSeparator
	}
	return proper || punctuated && n.isProper()
}

// isProper reports whether the name was typed as one, and not as a phrase.
func (n *Name) isProper() bool {
	words := n.text.words
	return !words[0].isLower() && !words[len(words)-1].isLower()
}
