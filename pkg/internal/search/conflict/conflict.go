// Package conflict finds the memories that a statement may contradict. A lexical search selects a bounded number of candidates,
// so the cost does not grow with the agent. Optional local models then score only those candidates.
package conflict

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

// maxConflicts is the maximum number of conflicts reported for one statement.
const maxConflicts = 3

// Models are the optional in-process models. Each function returns nil on failure.
type Models struct {
	// Similarities returns the semantic similarity of text to each of others, from about 0 to 1.
	Similarities func(text string, others []string) []float32
	// Classify returns, for each pair, the probability that its second text contradicts its first.
	Classify func(pairs [][2]string) []float32
	// IsEmbedderEnglishOnly and IsClassifierEnglishOnly are set if that model supports only English.
	IsEmbedderEnglishOnly, IsClassifierEnglishOnly bool
}

// Statement is a stored version for which to find conflicts.
type Statement struct {
	memory.Fields
	Agent, ID string
	Version   int
	// OnlyEarlier excludes versions that were recorded later, so that a listing contains each pair once.
	OnlyEarlier bool
}

// Result is the outcome of a search for one statement. Its hits are valid only while the read lock is held.
type Result struct {
	// Conflicts is sorted by descending score.
	Conflicts []search.Hit
	// Duplicates are other agents' memories with the same content.
	Duplicates []search.Hit
}

// Finder finds conflicts for the statements of one request, and caches parsed texts. It is not safe for concurrent use.
type Finder struct {
	Models
	Read search.Reader
	Now  func() memory.Instant
	// ModelInputCount is the number of texts passed to the models so far.
	ModelInputCount int

	claims map[string]*claim
}

func (f *Finder) getClaim(text string) *claim {
	if f.claims == nil {
		f.claims = map[string]*claim{}
	}
	if f.claims[text] == nil {
		f.claims[text] = parseClaim(text)
	}
	return f.claims[text]
}

// Find calls onResult with the lexical result while it holds the read lock. If a model applies, Find runs it without the lock
// and calls onResult again, so a caller that times out still has the lexical result.
func (f *Finder) Find(statement *Statement, onResult func(Result)) error {
	s := &statementSearch{Finder: f, Statement: statement, claim: f.getClaim(statement.Content)}
	var selected []candidate
	err := f.Read(func(indexes []*search.Index) error {
		candidates := s.findCandidates(indexes)
		onResult(s.buildResult(indexes, candidates))
		selected = s.selectCandidates(candidates)
		return nil
	})
	if err != nil || !s.scoreWithModels(selected) {
		return err
	}
	return f.Read(func(indexes []*search.Index) error {
		onResult(s.buildResult(indexes, selected))
		return nil
	})
}

// statementSearch is the state of one call of Find.
type statementSearch struct {
	*Finder
	*Statement
	claim      *claim
	duplicates []candidate
}

func (s *statementSearch) buildResult(indexes []*search.Index, candidates []candidate) Result {
	conflicts := slices.DeleteFunc(slices.Clone(candidates), func(other candidate) bool { return other.score == 0 })
	return Result{
		Conflicts:  search.Best(s.filterCurrent(indexes, conflicts), maxConflicts),
		Duplicates: s.filterCurrent(indexes, s.duplicates),
	}
}

// filterCurrent returns the candidates as hits, omitting those that were updated or erased while a model ran.
func (s *statementSearch) filterCurrent(indexes []*search.Index, candidates []candidate) (hits []search.Hit) {
	for _, other := range candidates {
		x := findAgentIndex(indexes, other.agent)
		if x == nil {
			continue
		}
		i, present := x.VersionAt(other.seq)
		if present && x.View.Version(i).Content == other.content && x.View.IsCurrent(i, x.View.Present(s.Now())) {
			hits = append(hits, search.Hit{View: x.View, Version: i, Score: min(other.score, 1)})
		}
	}
	return hits
}

func findAgentIndex(indexes []*search.Index, agent string) *search.Index {
	index := slices.IndexFunc(indexes, func(x *search.Index) bool { return x.View.Agent == agent })
	if index < 0 {
		return nil
	}
	return indexes[index]
}
