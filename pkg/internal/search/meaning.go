package search

import (
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/vector"
)

// SemanticScores is a semantic index's opinion of one query. It only ever proposes:
// which versions are candidates, and what they say, comes from the views.
type SemanticScores interface {
	// Compare sets out[i], which starts as vector.Unknown, to the similarity of
	// x's version i if it knows it. A ledger is locked, so it must not wait for anything.
	Compare(x *Index, out []float32)
}

// Embedding is a Meaning that compares the query with the vectors kept in each
// Index. No lock waits for Embed or Fetch, so they may take their time.
type Embedding interface {
	SemanticScores
	// Embed is given the query without its common subjects, before any Compare.
	Embed(focus string)
	// Fetch returns the stored vectors that would fill a gap. It may be called from several goroutines.
	Fetch(gap Gap) Vectors
	// Similarities embeds some texts afresh, and compares each with one. It returns nil if it fails.
	Similarities(text string, others []string) []float32
}

// related is the similarity from which a memory matches without sharing a word.
const related = 0.224

// focus drops the names that many candidates are about, and a document's. An embedding is drawn to
// them, although they tell no candidate from another.
func (r *run) focus() string {
	var common []string
	for _, t := range r.terms {
		if t.isSubject || t.isAddress {
			common = append(common, t.stem)
		}
	}
	if !r.Focus || common == nil {
		return r.Text
	}
	var text analysis.Text
	var rest []string
	telling := false
	isCommon := func(t analysis.Token) bool { return slices.Contains(common, analysis.Stem(t.Text)) }
	for word := range strings.FieldsSeq(r.Text) {
		text.Read(word)
		if slices.ContainsFunc(text.Tokens, isCommon) {
			continue
		}
		rest = append(rest, word)
		telling = telling || slices.ContainsFunc(text.Tokens, inSequence)
	}
	if !telling {
		return r.Text
	}
	return strings.Join(rest, " ")
}

// scoreMeaning adds each candidate's similarity. A match that the index does
// not know yet is taken to be as close in meaning as it is in words, so a new
// memory is not outranked by older ones merely because they are indexed.
func (r *run) scoreMeaning() {
	var closest float32
	for _, s := range r.shards {
		s.spare = resized(s.spare, len(s.scores))
		fill(s.spare, vector.Unknown)
		r.Semantic.Compare(s.Index, s.spare)
		if r.EnglishSemantic {
			s.forget(foreign, s.spare)
			if s.isMostlyForeign() {
				s.forget(unclear, s.spare)
			}
		}
		for i, similarity := range s.spare {
			if similarity > closest && s.marks[i] != excluded {
				closest = similarity
			}
		}
	}
	weight := r.Meaning
	for _, s := range r.shards {
		scores, marks := s.scores[:len(s.spare)], s.marks[:len(s.spare)]
		for i, similarity := range s.spare {
			if similarity == vector.Unknown {
				scores[i] += weight * closest * min(1, scores[i]/r.Words)
				continue
			}
			// Whether a version matches is as good as random, so it is worked out without a branch.
			matches := (bit(scores[i] > 0) | bit(similarity >= related)) & bit(marks[i] != excluded) & bit(similarity > 0)
			scores[i] += weight * similarity * float32(matches)
		}
	}
}

func (x *Index) forget(unread tongue, similarities []float32) {
	for i, tongue := range x.tongues {
		if tongue == unread {
			similarities[i] = vector.Unknown
		}
	}
}

// isMostlyForeign reports whether more candidates show another language than show
// English. A few bare words among them are then likely to be in that language too.
func (s *shard) isMostlyForeign() bool {
	var lead int32
	for i, tongue := range s.tongues {
		lead += (bit(tongue == foreign) - bit(tongue == english)) * bit(s.marks[i] != excluded)
	}
	return lead > 0
}

// withoutUnread leaves out the models that cannot read the query.
func (q *Query) withoutUnread() {
	if !q.EnglishSemantic && !q.EnglishReranker || !analysis.Analyze(q.Text).Languages.IsNonEnglish() {
		return
	}
	if q.EnglishSemantic {
		q.Semantic = nil
	}
	if q.EnglishReranker {
		q.Reranker = nil
	}
}

func bit(b bool) int32 {
	if b {
		return 1
	}
	return 0
}

func fill(values []float32, value float32) {
	for done := copy(values, []float32{value}); done < len(values); {
		done += copy(values[done:], values[:done])
	}
}
