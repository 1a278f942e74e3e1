package search

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// Query is one search.
type Query struct {
	// Text is plain words. Blank or "*" lists the candidates newest first.
	Text string
	Selection
	// Now is the clock's time.
	Now memory.Instant
	// Zone is where the dates that Text names are meant.
	Zone *time.Location
	// Limit is how many hits to return at most.
	Limit int
	// Order, unless it is ByRelevance, sorts all the matches by a date.
	Order Order
	// CollapseDuplicates makes one hit of the copies of a memory, unless the query is a listing or a timeline.
	CollapseDuplicates bool
	// Matches, if not nil, is told by Find how many matches each agent has, copies included.
	Matches map[string]Count

	// Semantic and Reranker are optional, and need Find. Weights, if nil, are the Standard ones.
	Semantic SemanticScores
	Reranker Reranker
	Weights  *Weights
	// EnglishSemantic and EnglishReranker say that the model reads nothing else, and so gets no say over other text.
	EnglishSemantic, EnglishReranker bool

	// Excerpts, which Find needs if an index may be an outline, calls the function of that name.
	LoadPartialViews func(indexes []*Index, hits []Hit) error

	// Yield, if set, is called by Find during long work. Its error ends the search.
	Yield func() error

	logits   map[string]float32 // the reranker's, by passage
	passages map[ledger.Ref]string
}

// IsListing reports whether the query asks for the newest memories rather than for words.
func (q *Query) IsListing() bool {
	text := strings.TrimSpace(q.Text)
	return text == "" || text == "*"
}

// IsSoonestFirst reports whether the query lists deadlines, which are in order of their dates.
func (q *Query) IsSoonestFirst() bool {
	return q.IsListing() && q.DueBefore != nil && q.Order == ByRelevance
}

// ReadTimeIn returns where the query stands in v.
func (q *Query) ReadTimeIn(v *view.View) view.ReadTime {
	return view.ReadTime{Known: q.Known, Now: min(q.Known, v.CurrentTime(q.Now))}
}

// Hit is a version that was found.
type Hit struct {
	View    *view.View
	Version int
	Score   float32 // 0 to 1
	// Copies is how many memories it stands for, if they are several.
	Copies int

	shard   int
	sortKey memory.Instant
}

func (h Hit) content() string { return h.View.Version(h.Version).Content }

// These rank a version that does not hold yet, or no longer does, below one that does.
const (
	upcomingWeight = 0.8
	pastWeight     = 0.4
)

// halfScore is the sum of signals that is reported as a score of 0.5.
const halfScore = 6

// shard is one index's working state during a search.
type shard struct {
	*Index
	*candidates
	scratch candidates
	chosen  Selection // the query's, as it applies to this index
	scores  []float32 // above 0 for the candidates that match
	tallies []tally
	lists   [][]posting // of each term of the query
	unsure  []int32     // the candidates that scored by a form which makes no match by itself
	spare   []float32   // similarities, and then what words and meaning scored
}

var shards = sync.Pool{New: func() any { return new(shard) }}

func resized[T any](buffer []T, n int) []T { return slices.Grow(buffer[:0], n)[:n] }

func zeroed[T any](buffer []T, n int) []T {
	buffer = resized(buffer, n)
	clear(buffer)
	return buffer
}

// run is one search under way.
type run struct {
	*Query
	Weights
	request
	shards    []*shard
	named     map[document]float32 // how surely the query names each
	bestNamed float32
	periods   []Period
	onlyWhen  bool    // the query asks for a period and for nothing else
	perWord   float32 // BM25's cost of one word of length
	shortlist []Hit   // the matches that a reranker would see
}

func begin(indexes []*Index, q *Query) *run {
	r := &run{Query: q, Weights: *cmp.Or(q.Weights, &Standard), shards: make([]*shard, len(indexes))}
	for i, x := range indexes {
		s := shards.Get().(*shard)
		s.Index = x
		s.chosen = q.Selection
		s.chosen.at = q.ReadTimeIn(x.View)
		s.candidates = x.candidatesOf(&s.chosen, &s.scratch)
		s.scores = zeroed(s.scores, x.View.Len())
		r.shards[i] = s
	}
	return r
}

func (r *run) end() {
	for _, s := range r.shards {
		s.Index, s.candidates, s.chosen = nil, nil, Selection{}
		clear(s.lists)
		shards.Put(s)
	}
}

// Search returns the best hits of all the indexes, best first, and calls no
// provider. Its statistics come from the candidates alone, so neither a later
// write nor an agent left out of indexes can move a hit or a score.
func Search(indexes []*Index, q Query) []Hit {
	q.Matches = nil
	return search(indexes, q)
}

func search(indexes []*Index, q Query) []Hit {
	r := begin(indexes, &q)
	defer r.end()
	var hits []Hit
	if q.IsListing() {
		for _, s := range r.shards {
			s.matchAll()
		}
	} else if r.weighTerms() {
		hits = r.score()
	}
	for _, s := range r.shards {
		if s.weighStanding(&q) {
			hits = nil
		}
	}
	switch {
	case q.Order != ByRelevance:
		hits = r.sortedByDate()
	case q.IsSoonestFirst():
		hits = r.soonest()
	case q.CollapseDuplicates && !q.IsListing():
		hits = r.different(hits)
	default:
		hits = r.first(q.Limit, hits)
	}
	hits = hits[:min(len(hits), q.Limit)]
	r.countMatches()
	if !q.IsListing() {
		for i := range hits {
			hits[i].Score = 1 - halfScore/(hits[i].Score+halfScore)
		}
	}
	return hits
}

// score finds the matches by words and meaning. The later signals only
// reorder them. It returns the refined matches, best first.
func (r *run) score() []Hit {
	for _, s := range r.shards {
		r.scoreWords(s)
	}
	if r.Semantic != nil {
		r.scoreMeaning()
	}
	for _, s := range r.shards {
		s.spare = append(s.spare[:0], s.scores...)
		r.scoreDocuments(s)
		r.scoreDates(s)
		r.scoreSubjects(s)
	}
	return r.refine()
}

// first returns the n best hits. It spares a look at every score if the refined ones, which may be nil, reach that far.
func (r *run) first(n int, refinedHits []Hit) []Hit {
	if refinedHits == nil || n > refined {
		return r.latestFirstInSeries(r.best(n))
	}
	return r.latestFirstInSeries(refinedHits[:min(len(refinedHits), n)])
}

// Count is how many matches an agent has, and the sum of signals of its best.
type Count struct {
	Matches int
	Best    float32
}

func (r *run) countMatches() {
	if r.Matches == nil {
		return
	}
	clear(r.Matches)
	for _, s := range r.shards {
		var c Count
		for _, score := range s.scores {
			c.Matches, c.Best = c.Matches+int(bit(score > 0)), max(c.Best, score)
		}
		if c.Matches > 0 {
			r.Matches[s.View.Agent] = c
		}
	}
}

const everything = math.MaxInt32 / 2

func (r *run) best(want int) []Hit {
	best := ranking{want: want, floor: math.SmallestNonzeroFloat32}
	for n, s := range r.shards {
		best.offer(s, n)
	}
	return best.sorted()
}

func (s *shard) matchAll() {
	for i, mark := range s.marks {
		if mark != excluded {
			s.scores[i] = 1
		}
	}
}

// weighStanding lowers what does not hold, and lends a superseded version's match
// to its replacement, which so ranks before it. It reports whether that changed a score.
func (s *shard) weighStanding(q *Query) (changed bool) {
	listing := q.IsListing()
	for _, i := range s.aside {
		if s.scores[i] == 0 || listing && s.marks[i] == upcoming {
			continue
		}
		weight := float32(pastWeight)
		switch s.marks[i] {
		case upcoming:
			weight = upcomingWeight
		case superseded:
			j := s.chosen.shownReplacement(s.Index, int(i))
			s.scores[j] = max(s.scores[j], s.scores[i])
		}
		s.scores[i], changed = s.scores[i]*weight, true
	}
	return changed
}
