package search

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/names"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// maxUnmatched bounds the work that a query full of numbers can cause.
const maxUnmatched = 12

// Unmatched returns the query's identifiers and amounts that none of the hits
// has. Such hits share its other words, and so look like an answer.
func Unmatched(query string, hits []Hit) []string {
	if !strings.ContainsAny(query, "0123456789") {
		return nil
	}
	wanted := identifiersOf(query)
	var text analysis.Text
	for i := 0; i < len(hits) && len(wanted) > 0; i++ {
		version := hits[i].View.Version(hits[i].Version)
		for _, part := range append(headingsOf(version), version.Content) {
			text.Read(part)
			for _, token := range text.Tokens {
				wanted = slices.DeleteFunc(wanted, func(t term) bool { return t.hasForm(token.Text) })
			}
		}
	}
	var missing []string
	for _, t := range wanted {
		// Name an identifier, and not its parts too.
		isPart := func(whole term) bool { return whole.stem != t.stem && strings.Contains(whole.stem, t.stem) }
		if !slices.ContainsFunc(wanted, isPart) {
			missing = append(missing, strings.TrimRightFunc(t.stem, analysis.IsCurrencySign))
		}
	}
	return missing
}

func identifiersOf(query string) (identifiers []term) {
	r := requestOf(query)
	for _, token := range r.text.Tokens {
		at := slices.IndexFunc(r.terms, func(t term) bool { return t.stem == token.Text })
		isDate := token.InDate || isYear(token) && token.Text >= "1900"
		if at < 0 || !r.terms[at].isNumber || len(token.Text) < 3 || isDate || analysis.IsMeasure(token.Text) {
			continue
		}
		isListed := slices.ContainsFunc(identifiers, func(t term) bool { return t.stem == token.Text })
		if !isListed && len(identifiers) < maxUnmatched {
			identifiers = append(identifiers, r.terms[at])
		}
	}
	return identifiers
}

func isYear(token analysis.Token) bool {
	return token.Kind == analysis.Number && len(token.Text) == 4 && "1000" <= token.Text && token.Text <= "2099"
}

// orders has the verbs that open a query with a capital, and are no part of the name after them.
var orders = analysis.NewTermSet(`ask call check compare consider describe email explain find get give list recall remind search show
	summarise summarize tell`)

// UnmatchedNames returns the query's names of several words of which the hits have only a part. Those may be a namesake's.
func UnmatchedNames(query string, hits []Hit) (missing []string) {
	for _, written := range namesIn(query) {
		if hasOnlyPart(written, hits) {
			missing = append(missing, written)
		}
	}
	return missing
}

// particles stand inside a name without a capital.
var particles = strings.Fields("al bin da de del della den der di dos du el ibn la le van von")

// namesIn returns each run of two or more words with a capital, as the query has it.
func namesIn(query string) (all []string) {
	var run []string
	end := func() {
		for len(run) > 0 && slices.Contains(particles, run[len(run)-1]) {
			run = run[:len(run)-1]
		}
		if len(run) >= 2 && len(all) < maxUnmatched {
			all = append(all, strings.Join(run, " "))
		}
		run = nil
	}
	for n, field := range strings.Fields(query) {
		word := strings.TrimFunc(field, unicode.IsPunct)
		word = strings.TrimSuffix(strings.TrimSuffix(word, "'s"), "’s")
		first, _ := utf8.DecodeRuneInString(word)
		isName := unicode.IsUpper(first) && (n > 0 || !opensQuery(word)) || run != nil && slices.Contains(particles, word)
		if !isName || !strings.HasPrefix(field, word) {
			end()
		}
		if isName {
			run = append(run, word)
		}
		if isInitial := len(word) == 1; !strings.HasSuffix(field, word) && !isInitial {
			end()
		}
	}
	end()
	if all == nil || !isProse(query, analysis.Analyze(query).Tokens) {
		return nil
	}
	return all
}

func opensQuery(word string) bool {
	tokens := analysis.Analyze(word).Tokens
	return len(tokens) == 0 || tokens[0].Kind == analysis.Function || orders[analysis.Stem(tokens[0].Text)]
}

func hasOnlyPart(written string, hits []Hit) (hasPart bool) {
	var texts []string
	for _, hit := range hits {
		version := hit.View.Version(hit.Version)
		texts = append(append(texts, version.Content), headingsOf(version)...)
	}
	// Most names are there as written, give or take a plural.
	if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, strings.TrimSuffix(written, "s")) }) {
		return false
	}
	name, parts := names.Parse(written), analysis.Analyze(written).Tokens
	isPart := func(token analysis.Token) bool {
		return isName(token) && slices.ContainsFunc(parts, func(part analysis.Token) bool { return part.Text == token.Text })
	}
	for _, text := range texts {
		if name.OccursIn(names.Tokenize(text)) {
			return false
		}
		hasPart = hasPart || slices.ContainsFunc(analysis.Analyze(text).Tokens, isPart)
	}
	return hasPart
}
