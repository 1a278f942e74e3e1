package search

import (
	"math"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// The costlier signals are worked out for the best matches only. How many does
// not depend on the page that was asked for, and these signals only ever add,
// so the order is the same for every page.
const (
	refined     = 64
	surrounded  = 24 // the best of those bring in the matches next to them
	reranked    = 20
	topicRadius = 8
	fullLength  = 30
	lowestLogit = -12
)

// occasion is the longest pause between memories that were recorded together.
const occasion = memory.Instant(30 * time.Minute / time.Microsecond)

// contextShares is what a term is worth from two places before to two after.
var contextShares = [...]float32{0.5, 0.5, 0, 0.4, 0.3}

const contextRadius = len(contextShares) / 2

// Reranker returns a logit for how well each passage answers the query, or nil if it cannot.
type Reranker func(query string, passages []string) []float32

// refine raises the best matches by what surrounds them. A memory that does
// not match by itself gets nothing, however good its neighbours.
func (r *run) refine() []Hit {
	best := r.best(refined)
	for _, hit := range best[:min(len(best), surrounded)] {
		s := r.shards[hit.shard]
		for j := hit.Version - contextRadius; j <= hit.Version+contextRadius; j++ {
			listed := func(h Hit) bool { return h.Version == j && h.shard == hit.shard }
			if s.together(hit.Version, j) && s.scores[j] > 0 && !slices.ContainsFunc(best, listed) {
				best = append(best, Hit{View: s.View, Version: j, shard: hit.shard})
			}
		}
	}
	phrases, asked := r.phrasesOf(best), askedFor(r.Text)
	for n, hit := range best {
		s, i := r.shards[hit.shard], hit.Version
		s.scores[i] += r.Phrases*phrases[n] + r.Substance*s.substance(i)
		if s.answers[i]&asked != 0 {
			s.scores[i] *= 1 + r.Answer
		}
		flow := s.flowing()
		if flow.cohesion > 0 {
			topic := r.Topic * (1 - 0.3*flow.talk) // in talk, Exchange does some of its work
			s.scores[i] += flow.cohesion * (r.Context*r.context(s, i) + topic*s.topic(i))
		}
		if flow.talk > 0 {
			s.scores[i] += flow.talk * r.Exchange * s.exchange(i)
		}
		if flow.requests > 0 {
			s.scores[i] += flow.requests * r.FirstMention * r.firstMention(s, i)
		}
		best[n].Score = s.scores[i]
	}
	slices.SortFunc(best, compareHits)
	best = r.followNames(best)
	r.shortlist = best[:min(len(best), reranked)]
	if len(r.logits) > 0 {
		r.rerank(r.shortlist)
	}
	return best
}

// together reports whether j is a candidate from the same occasion as i.
func (s *shard) together(i, j int) bool {
	if j < 0 || j >= len(s.marks) || s.marks[j] == excluded {
		return false
	}
	pause := s.View.Recorded(i) - s.View.Recorded(j)
	return max(pause, -pause) <= occasion
}

// context is the share of the query that i lacks and its neighbours have: an
// answer often follows the memory that names its subject, or that asks for it.
func (r *run) context(s *shard, i int) (gain float32) {
	shares := contextShares
	for n := range shares {
		if !s.together(i, i+n-contextRadius) {
			shares[n] = 0
		}
	}
	if shares[contextRadius-1] > 0 && s.traitsAt(i-1).asks {
		shares[contextRadius-1] = 0.9
	}
	for n := range r.terms {
		t := &r.terms[n]
		list := s.lists[n]
		from := seek(list, max(0, i-contextRadius))
		var own, nearby float32
		for _, p := range list[from:] {
			if p.version() > i+contextRadius {
				break
			}
			if p.version() == i {
				own = r.strength(s, p)
			}
			nearby = max(nearby, r.strength(s, p)*shares[p.version()-i+contextRadius])
		}
		gain += t.share * max(0, nearby-own)
	}
	return gain
}

// topic is the best that words and meaning gave to i or to a memory around it.
func (s *shard) topic(i int) (best float32) {
	for j := max(0, i-topicRadius); j < min(len(s.spare), i+topicRadius+1); j++ {
		if s.spare[j] > best && s.together(i, j) {
			best = s.spare[j]
		}
	}
	return best
}

func (s *shard) substance(i int) float32 {
	substance := float32(math.Log(float64(min(max(s.lengths[i], 1), fullLength))))
	if !s.traitsAt(i).endsAsking {
		substance++
	}
	return substance
}

// rerank applies the reranker's logits. A memory with none, because it is new or
// in a language that the model cannot read, gets what the one below it does.
func (r *run) rerank(hits []Hit) {
	var bonus float32
	for n := len(hits) - 1; n >= 0; n-- {
		hit := &hits[n]
		if logit, ok := r.logits[r.passageOf(*hit)]; ok {
			bonus = r.Weights.Reranker * max(0, logit-lowestLogit)
		}
		hit.Score += bonus
		r.shards[hit.shard].scores[hit.Version] = hit.Score
	}
	slices.SortFunc(hits, compareHits)
}

// passageOf returns a hit's content. Of an outline's, it knows only those that the reranker was asked about.
func (r *run) passageOf(hit Hit) string {
	if s := r.shards[hit.shard]; s.outline != nil {
		return r.passages[ledger.Ref{Agent: s.View.Agent, Seq: s.seqAt(hit.Version)}]
	}
	return hit.content()
}
