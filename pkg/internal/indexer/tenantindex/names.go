package tenantindex

import (
	"context"
	"strings"
	"unicode"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// secondaryTermPrefix prefixes the terms that only a name check searches: those of a description, proposal, citation, source or tag.
const secondaryTermPrefix = "\x00n"

func addSecondaryTerms(terms map[string]bool, v *view.View) map[string]bool {
	seen := map[string]bool{}
	add := func(text string) {
		if seen[text] {
			return
		}
		seen[text] = true
		for _, token := range analysis.Analyze(text).Tokens {
			if strings.ContainsFunc(token.Text, unicode.IsLetter) {
				terms[secondaryTermPrefix+analysis.Stem(token.Text)] = false
			}
		}
	}
	add(v.Description())
	for i := range v.LoadedCount() {
		for _, text := range v.Version(i).SecondaryTexts() {
			add(text)
		}
	}
	for r := range v.PendingReviews() {
		r.Written.Texts(func(_ ledger.Field, text string) { add(text) })
	}
	return terms
}

// HavingWords returns the members whose memories or description contain a word for which keep returns true, by descending count.
func (r Subset) HavingWords(ctx context.Context, keep func(word string) bool) ([]Member, error) {
	pages := r.pages()
	if err := r.load(ctx, pages, termsSection); err != nil {
		return nil, err
	}
	results := map[string]bool{} // most words occur on many pages
	accepts := func(term string) bool {
		term = strings.TrimPrefix(term, secondaryTermPrefix)
		if term[0] == 0 {
			return false
		}
		isMatch, known := results[term]
		if !known {
			isMatch = keep(term)
			results[strings.Clone(term)] = isMatch
		}
		return isMatch
	}
	counts := make([]float32, len(r.Members))
	var lookups []termLookup
	for _, l := range pages {
		lookups = append(lookups, termLookup{subsetPage: l, Range: indexfile.Range{Prefix: true}, accepts: accepts, onMatch: func(member int) { counts[member]++ }})
	}
	err := r.runLookups(ctx, lookups)
	return r.rankByScore(counts), err
}
