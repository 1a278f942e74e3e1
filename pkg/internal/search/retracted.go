package search

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// RetractedMatchesBest reports whether a retracted memory matches the words of q better than every memory that is true or upcoming.
func RetractedMatchesBest(indexes []*Index, q Query) bool {
	if q.IsListing() || q.Valid != nil || !slices.ContainsFunc(indexes, func(x *Index) bool { return x.View.Retractions() != nil }) {
		return false
	}
	q.History = true
	r := begin(indexes, &q)
	defer r.end()
	if !r.weighTerms() {
		return false
	}
	var bestRetracted, bestStanding float32
	for _, s := range r.shards {
		r.scoreWords(s)
		for i, score := range s.scores {
			switch mark := s.marks[i]; {
			case mark == holding || mark == upcoming:
				bestStanding = max(bestStanding, score)
			case score > bestRetracted && mark == lapsed && s.View.Status(i, s.chosen.at) == view.Retracted:
				bestRetracted = score
			}
		}
	}
	return bestRetracted > bestStanding
}
