package search

import (
	"slices"
	"sync"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// Reader locks some ledgers, catches their views up, calls use, and unlocks them.
type Reader func(use func([]*Index) error) error

// Find searches with the help of q's providers, and no lock ever waits for one:
// they work between uses of read. The hits are ranked under the last lock, and
// given to use under it, so none has been erased or replaced meanwhile.
// With no provider, Find reads once.
func Find(read Reader, q *Query, use func([]*Index, []Hit) error) error {
	q.withoutUnread()
	if embedding, ok := q.Semantic.(Embedding); ok && !q.IsListing() {
		supplied, err := embed(read, embedding, q)
		if err != nil {
			return err
		}
		read = supplied
	}
	if q.Reranker != nil && !q.IsListing() {
		if err := askReranker(read, q); err != nil {
			return err
		}
	}
	return read(func(indexes []*Index) error {
		if err := q.buildIndexes(indexes); err != nil {
			return err
		}
		hits := search(indexes, *q)
		if err := q.excerpt(indexes, hits); err != nil {
			return err
		}
		return use(indexes, hits)
	})
}

func (q *Query) buildIndexes(indexes []*Index) error {
	if q.Yield == nil || q.IsListing() {
		return nil
	}
	return Build(indexes, q.Yield)
}

func (q *Query) excerpt(indexes []*Index, hits []Hit) error {
	if q.LoadPartialViews == nil {
		return nil
	}
	return q.LoadPartialViews(indexes, hits)
}

// embed has the focus of q embedded, and the missing vectors
// fetched. It returns a Reader whose indexes have those vectors.
func embed(read Reader, embedding Embedding, q *Query) (Reader, error) {
	s := &supply{embedding: embedding, fetched: map[string]*delivery{}}
	defer s.fetching.Wait()
	var text string
	err := read(func(indexes []*Index) error {
		// On a cold start, the vectors load while the words are indexed.
		s.order(indexes)
		if err := q.buildIndexes(indexes); err != nil {
			return err
		}
		text = focusOf(indexes, q)
		return nil
	})
	if err != nil {
		return nil, err
	}
	embedding.Embed(text)
	return func(use func([]*Index) error) error { return s.read(read, use) }, nil
}

// parallelFetches bounds the store requests that one search has in flight.
const parallelFetches = 8

// supply carries vectors from the store to the indexes.
type supply struct {
	embedding Embedding
	fetching  sync.WaitGroup
	fetched   map[string]*delivery // by agent
	complete  []string             // the agents whose index lacked nothing
}

type delivery struct {
	Gap
	Vectors
}

// order starts to fetch what the indexes lack.
func (s *supply) order(indexes []*Index) {
	turns := make(chan struct{}, parallelFetches)
	for _, x := range indexes {
		gap, lacking := x.gap()
		if !lacking {
			s.complete = append(s.complete, x.View.Agent)
			continue
		}
		d := &delivery{Gap: gap}
		s.fetched[gap.Agent] = d
		s.fetching.Go(func() {
			turns <- struct{}{}
			d.Vectors = s.embedding.Fetch(gap)
			<-turns
		})
	}
}

// read hands over what was fetched. An index that the cache dropped in the
// meantime has lost the vectors that it had, so those are fetched once more.
func (s *supply) read(read Reader, use func([]*Index) error) error {
	again := false
	err := read(func(indexes []*Index) error {
		again = slices.ContainsFunc(indexes, s.wasDropped)
		s.deliver(indexes)
		if again {
			s.order(indexes)
			return nil
		}
		return use(indexes)
	})
	if !again {
		return err
	}
	s.fetching.Wait()
	return read(func(indexes []*Index) error {
		s.deliver(indexes)
		return use(indexes)
	})
}

func (s *supply) wasDropped(x *Index) bool {
	embedded := x.embeddedThrough()
	if d, ok := s.fetched[x.View.Agent]; ok {
		return embedded < d.After
	}
	return embedded == 0 && x.View.Len() > 0 && slices.Contains(s.complete, x.View.Agent)
}

func (s *supply) deliver(indexes []*Index) {
	for _, x := range indexes {
		if d, ok := s.fetched[x.View.Agent]; ok {
			x.fill(d.Gap, &d.Vectors)
			delete(s.fetched, d.Agent)
			if x.embeddedThrough() > 0 {
				s.complete = append(s.complete, d.Agent)
			}
		}
	}
}

func focusOf(indexes []*Index, q *Query) string {
	r := begin(indexes, q)
	defer r.end()
	r.weighTerms()
	return r.focus()
}

// askReranker leaves in q the reranker's opinion of the best matches.
func askReranker(read Reader, q *Query) error {
	var passages []string
	q.logits, q.passages = nil, map[ledger.Ref]string{}
	err := read(func(indexes []*Index) error {
		if err := q.buildIndexes(indexes); err != nil {
			return err
		}
		r := begin(indexes, q)
		defer r.end()
		if r.weighTerms() {
			r.score()
		}
		readable := slices.DeleteFunc(r.shortlist, func(hit Hit) bool {
			return q.EnglishReranker && r.shards[hit.shard].tongues[hit.Version] == foreign
		})
		if len(readable) == 0 {
			return nil
		}
		if err := q.excerpt(indexes, readable); err != nil {
			return err
		}
		for _, hit := range readable {
			passages = append(passages, hit.content())
			q.passages[ledger.Ref{Agent: hit.View.Agent, Seq: hit.View.Version(hit.Version).Seq}] = hit.content()
		}
		return nil
	})
	if err != nil || len(passages) < 2 {
		return err
	}
	q.logits = map[string]float32{}
	for n, logit := range q.Reranker(q.Text, passages) {
		q.logits[passages[n]] = logit
	}
	return nil
}
