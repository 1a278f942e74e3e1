package conflict

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

// maxLexicalCandidates is the maximum number of versions that are compared with a statement.
const maxLexicalCandidates = 16

// candidate is a version that appears to have the statement's subject. It remains valid after the lock is released.
type candidate struct {
	agent, content string
	seq            uint64
	claim          *claim
	termOverlap
	// score is above 0 if the candidate is reported as a conflict.
	score float32
}

// findCandidates returns the lexically most similar versions, except duplicates and versions with a different subject.
func (s *statementSearch) findCandidates(indexes []*search.Index) (candidates []candidate) {
	var hits []search.Hit
	frequencies, count := make([]int, len(s.claim.terms)), 0
	for _, x := range indexes {
		end, isCandidate := s.newCandidateFilter(x, indexes)
		hits = append(hits, x.Sharing(s.claim.terms, end, isCandidate)...)
		count += end
		for n, term := range s.claim.terms {
			frequencies[n] += x.Frequency(term, end)
		}
	}
	for _, hit := range search.Best(hits, maxLexicalCandidates) {
		x, version := findAgentIndex(indexes, hit.View.Agent), hit.View.Version(hit.Version)
		common := s.computeTermOverlap(func(term string) bool { return x.Has(hit.Version, term) }, frequencies, count)
		other := candidate{agent: hit.View.Agent, content: version.Content, seq: version.Seq, termOverlap: common}
		isForModel := common.sharesSubject() && s.hasModel()
		if !common.isHighOverlap() && !isForModel {
			continue // parsing the text is the most expensive step
		}
		other.claim = s.getClaim(version.Content)
		switch {
		case s.claim.normalized.isSame(other.claim.normalized):
			if other.agent != s.Agent && isDuplicate(version.Fields, s.Fields) {
				s.duplicates = append(s.duplicates, other)
			}
		case !s.claim.hasDifferentSubject(other.claim) && !s.isDifferentEvent(&version.Fields, other.claim):
			other.score = s.claim.computeLexicalScore(other.claim)
			candidates = append(candidates, other)
		}
	}
	return candidates
}

// isDuplicate reports whether a and b are duplicates when their tags are ignored.
func isDuplicate(a, b memory.Fields) bool {
	a.Tags, b.Tags = nil, nil
	return search.CopyKey(&a) == search.CopyKey(&b)
}

// termOverlap describes which terms of a statement a candidate contains.
type termOverlap struct {
	// wordCount is the number of the statement's terms that are not values. The candidate contains sharedWordCount of them.
	sharedWordCount, wordCount int
	// idfShare is the IDF-weighted fraction of the statement's terms that the candidate contains.
	idfShare                 float32
	hasRareTerm, hasRareName bool
	// hasFrequentName is set if the statement contains a name that occurs in many memories.
	hasFrequentName bool
}

// maxRareFrequency is the maximum document frequency of a rare term, excluding the statement.
const maxRareFrequency = 2

// computeTermOverlap computes a candidate's overlap. frequencies[n] is the document frequency of term n among count versions.
func (s *statementSearch) computeTermOverlap(has func(term string) bool, frequencies []int, count int) (c termOverlap) {
	const smoothingCount = 20 // added to the corpus size, so that terms in a small agent do not count as frequent
	own := 1
	if s.OnlyEarlier {
		own = 0
	}
	var totalIDF float32
	for n, term := range s.claim.terms {
		others := max(frequencies[n]-own, 0)
		idf := search.IDF(others+1, count-own+1+smoothingCount)
		isWord := !slices.Contains(s.claim.values, term)
		totalIDF += idf
		if isWord {
			c.wordCount++
		}
		isName := slices.Contains(s.claim.names, term)
		c.hasFrequentName = c.hasFrequentName || others > maxRareFrequency && isName
		if !has(term) {
			continue
		}
		if isWord {
			c.sharedWordCount++
		}
		c.idfShare += idf
		c.hasRareTerm = c.hasRareTerm || others <= maxRareFrequency
		c.hasRareName = c.hasRareName || others <= maxRareFrequency && isName
	}
	c.idfShare /= totalIDF
	return c
}

// isHighOverlap reports whether enough words are shared for a lexical comparison to find a conflict or a duplicate.
func (c termOverlap) isHighOverlap() bool { return 5*c.sharedWordCount >= 2*c.wordCount }

// sharesSubject reports whether the shared terms are rare enough to indicate the same subject.
func (c termOverlap) sharesSubject() bool {
	return c.hasRareName || c.idfShare >= 0.5 || c.hasRareTerm && c.idfShare >= 0.25 && !c.hasFrequentName
}

// isDifferentEvent reports whether the statement and f are events on different dates, such as two payments. A scheduling
// statement such as "the hearing is on" does not count.
func (s *statementSearch) isDifferentEvent(f *memory.Fields, other *claim) bool {
	if s.Type != "event" || f.Type != "event" {
		return false
	}
	areDated := s.ValidFrom != memory.Always && f.ValidFrom != memory.Always
	return areDated && s.ValidFrom != f.ValidFrom || bothHaveUniqueItems(s.claim.dates, other.dates) && !s.claim.isScheduled
}

// newCandidateFilter returns a predicate for the versions of x that can conflict with the statement. All of them have an index
// below end.
func (s *statementSearch) newCandidateFilter(x *search.Index, indexes []*search.Index) (end int, isCandidate func(i int) bool) {
	v, now := x.View, x.View.Present(s.Now())
	end = v.Len()
	isEarlier := func(int) bool { return true }
	if own, index, ok := s.findOwnVersion(indexes); ok && s.OnlyEarlier && own == v {
		end = index
	} else if ok && s.OnlyEarlier {
		isEarlier = func(i int) bool { return IsRecordedBefore(v, i, own, index) }
	}
	return end, func(i int) bool {
		if !v.IsCurrent(i, now) || !isEarlier(i) {
			return false
		}
		other := v.Version(i)
		return (other.ID != s.ID || v.Agent != s.Agent) && other.ValidTo >= s.ValidFrom && s.ValidTo >= other.ValidFrom
	}
}

// IsRecordedBefore reports whether version i of v precedes version j of other, in a total order of all versions.
func IsRecordedBefore(v *view.View, i int, other *view.View, j int) bool {
	if v == other {
		return i < j
	}
	return v.Recorded(i) < other.Recorded(j) || v.Recorded(i) == other.Recorded(j) && v.Agent < other.Agent
}

// findOwnVersion finds the statement's current version, or else its last.
func (s *statementSearch) findOwnVersion(indexes []*search.Index) (*view.View, int, bool) {
	x := findAgentIndex(indexes, s.Agent)
	if x == nil {
		return nil, 0, false
	}
	index, ok := x.View.CurrentIndex(s.ID, x.View.Present(s.Now()))
	if !ok {
		index, ok = x.View.Last(s.ID)
	}
	return x.View, index, ok
}
