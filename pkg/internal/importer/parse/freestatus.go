package parse

import (
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
)

var (
	endingWord = lazyregexp.New(`(?i)\b(?:dead|old|former|historical|past|wrong|false|moot|over|gone|dropped|stopped|denied|declined|won['’]?t|` +
		`not (?:true|current|active|in force|needed))\b|[❌🚫⛔🗑]`)
	doneSymbol = lazyregexp.New(`[✅✓✔☑]`)
)

// withStatusAsText unmaps a status that is not a known word, such as "⚠️ URGENT", so that it stays in the content. A status that may
// end the row or close its deadline keeps its field, and is rejected.
func withStatusAsText(r record) record {
	for i, m := range r {
		if m.field != "status" || isUnset(m) {
			continue
		}
		status := m.text()
		if _, isKnown := lifecycleOfStatus(status); isKnown || !strings.ContainsFunc(status, func(c rune) bool { return c > '9' }) {
			continue
		}
		maxState := stateActive
		for word := range strings.FieldsSeq(splitName(status)) {
			s, _ := lifecycleOfStatus(word)
			maxState = max(maxState, s)
		}
		mayBeEnded := maxState >= stateEnded || isEndingName(status) || endingWord().MatchString(status)
		mayBeDone := (maxState == stateDone || doneSymbol().MatchString(status)) && r.field("due_at").text() != ""
		if _, isBoolean := parseBoolean(m); !mayBeEnded && !mayBeDone && !isBoolean {
			r = slices.Clone(r)
			r[i].fieldMapping = fieldMapping{}
		}
	}
	return r
}
