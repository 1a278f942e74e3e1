package conflict

import (
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// normalizedText is the word sequence of a text, with each amount and date in canonical form.
type normalizedText struct {
	words []claimWord
	// comparisons contains the comparison operators, which are not tokens but can reverse a statement.
	comparisons string
}

func normalizeText(content string, text *analysis.Text) (w normalizedText) {
	var dateIndexes []int // indexes in words
	wasInDate := false
	for _, token := range text.Tokens {
		if token.IsOverlay {
			continue
		}
		p := claimWord{term: token.Text, isFunction: token.Kind == analysis.Function}
		p.isValue = token.InDate || token.Kind == analysis.Quantity || token.Kind == analysis.Number
		if !token.InDate || !wasInDate {
			w.words = append(w.words, p)
		} else {
			w.words[len(w.words)-1].term += " " + token.Text
		}
		if token.InDate && !wasInDate {
			dateIndexes = append(dateIndexes, len(w.words)-1)
		}
		wasInDate = token.InDate
	}
	if len(dateIndexes) == len(text.Dates) { // otherwise a date is ambiguous, and all stay as written
		for n, index := range dateIndexes {
			w.words[index].term = text.Dates[n].Terms()[0]
		}
	}
	for _, r := range content {
		if strings.ContainsRune("<>=≤≥≠+", r) {
			w.comparisons += string(r)
		}
	}
	return w
}

func isSameWord(a, b claimWord) bool {
	return a.term == b.term || a.isValue && isSameValue(a.term, b.term)
}

func isSameValue(a, b string) bool { return a == b || slices.Contains(analysis.Synonyms(a), b) }

// isSame reports whether w and other differ only in formatting. The classifier would report €1500 and 1.500,00 € as a
// contradiction.
func (w normalizedText) isSame(other normalizedText) bool {
	return w.comparisons == other.comparisons && slices.EqualFunc(w.words, other.words, isSameWord)
}

// changesOneValue reports whether w and other are the same sentence except for one amount or date, as in "the rent is $900".
func (w normalizedText) changesOneValue(other normalizedText) bool {
	if len(w.words) != len(other.words) || isOnlyValues(w.words) || !slices.ContainsFunc(w.words, isFunction) {
		return false
	}
	changed := 0
	for i, p := range w.words {
		if isSameWord(p, other.words[i]) {
			continue
		}
		if !p.isValue || !other.words[i].isValue {
			return false
		}
		changed++
	}
	return changed == 1
}

func isFunction(p claimWord) bool { return p.isFunction }
