package tenantindex

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

// FilterBySelection returns the members that may contain a candidate for s.
func (r Subset) FilterBySelection(ctx context.Context, s *search.Selection) (Subset, error) {
	dated := Subset{Files: r.Files}
	for _, m := range r.Members {
		switch {
		case m.First > m.Last, m.First > s.Known:
		case s.Since != nil && m.Last < *s.Since:
		case s.DueBefore != nil && m.MinDueAt(s) > *s.DueBefore:
		default:
			dated.Members = append(dated.Members, m)
		}
	}
	undated := s.Filter
	undated.DueBefore = nil
	return dated.filterByFacets(ctx, undated.FacetFilters())
}

// MinDueAt returns a lower bound on the deadlines of the agent's candidates for s.
func (c *Summary) MinDueAt(s *search.Selection) memory.Instant {
	if s.Known == memory.Forever && s.Valid == nil {
		return c.Due
	}
	return c.DueEver
}

func (r Subset) filterByFacets(ctx context.Context, filters []search.FacetFilter) (Subset, error) {
	if filters == nil {
		return r, nil
	}
	pages := r.pages()
	if err := r.load(ctx, pages, termsSection); err != nil {
		return Subset{}, err
	}
	matchCounts := make([]int, len(r.Members)) // per member: the number of leading filters that match
	var lookups []termLookup
	for n, d := range filters {
		onMatch := func(member int) {
			if matchCounts[member] == n {
				matchCounts[member]++
			}
		}
		for _, l := range pages {
			lookups = append(lookups, termLookup{subsetPage: l, Range: d.Range, accepts: d.Accepts, onMatch: onMatch})
		}
	}
	err := r.runLookups(ctx, lookups)
	return r.filter(func(member int) bool { return matchCounts[member] == len(filters) }), err
}

// FirstSortKeys returns, by agent, the lowest order.SortKey of a date between from and to, either of which may be nil.
func (r Subset) FirstSortKeys(ctx context.Context, order search.Order, from, to *memory.Instant) (map[string]memory.Instant, error) {
	pages := r.pages()
	if err := r.load(ctx, pages, termsSection); err != nil {
		return nil, err
	}
	facets, starts := search.DateFacets(order, from, to), map[string]memory.Instant{}
	var start memory.Instant // sort key of the facet being scanned
	accepts := func(facet string) bool {
		start = order.SortKey(search.DateIn(facet))
		return facets.Accepts(facet)
	}
	onMatch := func(member int) {
		agent := r.Members[member].Agent
		if earliest, known := starts[agent]; !known || start < earliest {
			starts[agent] = start
		}
	}
	var lookups []termLookup
	for _, l := range pages {
		lookups = append(lookups, termLookup{subsetPage: l, Range: facets.Range, accepts: accepts, onMatch: onMatch})
	}
	return starts, r.runLookups(ctx, lookups)
}

func (r Subset) filter(keep func(member int) bool) Subset {
	filtered := Subset{Files: r.Files}
	for i, m := range r.Members {
		if keep(i) {
			filtered.Members = append(filtered.Members, m)
		}
	}
	return filtered
}

// Labelled returns the members that have a term of q in a tag or a citation, by descending number of matches.
func (r Subset) Labelled(ctx context.Context, q *search.Query) ([]Member, error) {
	pages := r.pages()
	if err := r.load(ctx, pages, termsSection); err != nil {
		return nil, err
	}
	scores := make([]float32, len(r.Members))
	var lookups []termLookup
	for _, label := range q.Labels() {
		for _, l := range pages {
			lookups = append(lookups, termLookup{subsetPage: l, Range: label, onMatch: func(member int) { scores[member]++ }})
		}
	}
	err := r.runLookups(ctx, lookups)
	return r.rankByScore(scores), err
}

// rankByScore returns the members with a positive score, by descending score and then by CompareNewest.
func (r Subset) rankByScore(scores []float32) []Member {
	var order []int
	for member, score := range scores {
		if score > 0 {
			order = append(order, member)
		}
	}
	slices.SortFunc(order, func(a, b int) int {
		if scores[a] != scores[b] {
			return cmp.Compare(scores[b], scores[a])
		}
		return CompareNewest(r.Members[a], r.Members[b])
	})
	members := make([]Member, len(order))
	for i, member := range order {
		members[i] = r.Members[member]
	}
	return members
}

// CompareNewest orders members by their latest memory, newest first, as a listing orders hits.
func CompareNewest(a, b Member) int {
	if a.Last != b.Last {
		return cmp.Compare(b.Last, a.Last)
	}
	return strings.Compare(a.Agent, b.Agent)
}

// Matches lists the agents that may match a query's words.
type Matches struct {
	// Ranked orders the agents by IDF-weighted matches, best first.
	Ranked []Member
	// Words lists the query words that occur in any agent, the rarest first.
	Words []WordMatches
}

// WordMatches lists the agents that contain Word in any form.
type WordMatches struct {
	Word    string
	Members []Member
}

// Matching returns every member that may match the words of q.
func (r Subset) Matching(ctx context.Context, q *search.Query) (matches Matches, err error) {
	terms := q.Terms()
	similarities, err := r.similarities(ctx, terms.Words)
	if err != nil {
		return matches, err
	}
	scores := make([]float32, len(r.Members))
	for n, word := range terms.Words {
		members := r.filter(func(member int) bool { return similarities[n][member] > 0 }).Members
		if members == nil {
			continue
		}
		matches.Words = append(matches.Words, WordMatches{word.Said, members})
		weight := word.Weight * search.IDF(len(members), len(r.Members))
		for member, similarity := range similarities[n] {
			scores[member] += weight * similarity
		}
	}
	for _, period := range terms.Periods {
		starts, err := r.FirstSortKeys(ctx, search.ByNewest, &period.Start, &period.End)
		if err != nil {
			return matches, err
		}
		for member, m := range r.Members {
			_, hasEvent := starts[m.Agent]
			if hasEvent || terms.OnlyWhen && m.First <= period.RecordedBy && period.Start <= m.Last {
				scores[member]++
			}
		}
	}
	slices.SortStableFunc(matches.Words, func(a, b WordMatches) int { return cmp.Compare(len(a.Members), len(b.Members)) })
	matches.Ranked = r.rankByScore(scores)
	return matches, nil
}

// similarities returns, by word and member, the similarity of the member's best matching form.
func (r Subset) similarities(ctx context.Context, words []search.Word) ([][]float32, error) {
	pages := r.pages()
	if err := r.load(ctx, pages, vocabularySection, termsSection); err != nil {
		return nil, err
	}
	best := make([][]float32, len(words))
	for n := range best {
		best[n] = make([]float32, len(r.Members))
	}
	var lookups []termLookup
	for _, l := range pages {
		vocabulary, err := l.vocabulary()
		if err != nil {
			return nil, err
		}
		for n := range words {
			for _, form := range words[n].FormsIn(vocabulary) {
				onMatch := func(member int) { best[n][member] = max(best[n][member], form.Likeness) }
				lookups = append(lookups, termLookup{subsetPage: l, Range: indexfile.Range{Term: form.Term}, notInEnglish: form.NotInEnglish, onMatch: onMatch})
			}
		}
	}
	return best, r.runLookups(ctx, lookups)
}
