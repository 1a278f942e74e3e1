package names

import (
	"slices"
	"strings"
)

func newPartialMatch(start, end int) Match {
	return Match{Grade: Partial, Score: partialScore, start: start, end: end}
}

// findInsideWords matches the name's characters without regard to word boundaries, such as Ann Lee in Joann Leeds.
func (n *Name) findInsideWords(t *Text) Match {
	if n.variants == nil {
		return Match{}
	}
	patternWords := n.variants[0].words
	if len(patternWords) == 1 && patternWords[0].class == letters { // Ann is not in "an note"
		if i := slices.IndexFunc(t.words, func(w word) bool { return strings.Contains(w.folded, patternWords[0].folded) }); i >= 0 {
			return newPartialMatch(i, i+1)
		}
		return Match{}
	}
	needle := concatenateWords(patternWords)
	index := strings.Index(concatenateWords(t.words), needle)
	if index < 0 {
		return Match{}
	}
	start, end := t.findWordAtOffset(index), t.findWordAtOffset(index+len(needle)-1)+1
	if last := len(n.text.words) - 1; !n.isCode && parseNumeralAt(n.text, last) != "" && patternWords[len(patternWords)-1].class == letters &&
		!t.words[end-1].equals(&n.text.words[last]) && parseNumeralAt(t, end-1) != "" { // Fund II is not in Fund III
		return Match{}
	}
	return newPartialMatch(start, end)
}

func concatenateWords(words []word) string {
	var all strings.Builder
	for i := range words {
		all.WriteString(words[i].folded)
	}
	return all.String()
}

// findWordAtOffset returns the index of the word that contains byte offset of the concatenated words.
func (t *Text) findWordAtOffset(offset int) (i int) {
	for ; offset >= len(t.words[i].folded); i++ {
		offset -= len(t.words[i].folded)
	}
	return i
}

// findComponent matches a person's surname, any distinctive word of the name that occurs alone, or a username such as jroe.
func (n *Name) findComponent(t *Text) Match {
	components := n.listComponents()
	for i := range t.words {
		for k, component := range components {
			end := i + len(component)
			isSurname := k == len(components)-1 && len(n.variants) > 1
			switch {
			case isSurname && isUsernameOf(&t.words[i], components[0], component) && t.isInAddress(i):
				return newPartialMatch(i, i+1)
			case end > len(t.words) || !slices.EqualFunc(component, t.words[i:end], func(a, b word) bool { return a.equals(&b) }):
			case !t.isProper(i) && (t.hasCapitals || !n.isProper()):
			case t.continuesName(end) && parseNumeralAt(t, end) != "" && t.words[end].class == letters: // a numeral follows, so it names another member of a series
			case isSurname && t.followsName(i):
				return newPartialMatch(i-1, end)
			case isSurname || !t.followsName(i) && !t.precedesName(end-1):
				return newPartialMatch(i, end)
			}
		}
	}
	return Match{}
}

// listComponents returns the words that can refer to the full name. A person's surname is last.
func (n *Name) listComponents() (components [][]word) {
	if n.isCode || n.terms == nil {
		return nil
	}
	words := n.variants[min(1, len(n.variants)-1)].words
	if words[0].class == unspacedCharacter {
		const minSurnameLength = 2 // one character alone is in too many words
		components = splitComponents(words)
		if len(components) == 1 && len(words) > minSurnameLength {
			return [][]word{words[:minSurnameLength]}
		}
		return slices.DeleteFunc(components, func(part []word) bool { return len(part) < minSurnameLength })
	}
	named := &Text{words: words}
	for _, t := range parseTerms(named, 0, len(words), nil) {
		if t.role == distinctive {
			components = append(components, words[t.start:t.end])
		}
	}
	return components
}

// isUsernameOf reports whether a word is a surname with the initial of a given name before or after it.
func isUsernameOf(w *word, given, surname []word) bool {
	rest, ok := strings.CutSuffix(w.folded, surname[0].folded)
	if !ok {
		rest, ok = strings.CutPrefix(w.folded, surname[0].folded)
	}
	return ok && rest != "" && strings.HasPrefix(given[0].folded, rest)
}
