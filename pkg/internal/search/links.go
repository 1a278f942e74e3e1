package search

import (
	"math"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// name stands for a word with a capital. Its lowest bits say where in its text it is.
type name uint32

const (
	// leads marks a word of the name that a text starts with, and so is likely to be about.
	leads name = 1 << iota
	// unsure marks a word that may have its capital only for starting a sentence.
	unsure
	nameFlags = leads | unsure
)

// nameOf is never 0.
func nameOf(word string) name { return max(name(hashOf(word))&^nameFlags, nameFlags+1) }

func (n name) word() name { return n &^ nameFlags }

func isName(token analysis.Token) bool {
	return token.IsCapitalized && !token.IsOverlay && token.Kind != analysis.Function && !token.InDate
}

// joinsNames reports the "of" of Bank of England.
func joinsNames(token analysis.Token) bool {
	return token.Text == "of" || token.Text == "the" || token.Text == "and" || analysis.IsNameParticle(token.Text)
}

func appendNames(names []name, tokens []analysis.Token) []name {
	isLeading := true
	for at, token := range tokens {
		isLeading = isLeading && (at == 0 || !token.StartsSentence) && (token.IsCapitalized || token.IsOverlay || joinsNames(token))
		if !isName(token) {
			continue
		}
		n := nameOf(token.Text)
		if isLeading {
			n |= leads
		}
		if token.StartsSentence && (at+1 == len(tokens) || !isName(tokens[at+1])) {
			n |= unsure
		}
		names = append(names, n)
	}
	return names
}

const (
	// followed is how many of the best hits have their names followed.
	followed = 2
	// rareName is how many candidates may have a name of the query for it to point to any of them.
	rareName = 25
	// shortestTitled is the fewest words of a memory that is about the name it starts with, and not a mere heading.
	shortestTitled = 8
	// mentionShare is what having a name is worth, beside starting with it.
	mentionShare = 0.33
	// leastGain, as a share of the best score, keeps a common name from raising hundreds of memories a little.
	leastGain = 0.1
)

// followNames is the second step for an answer that needs two memories: "who chairs the Halden lease's landlord?"
// finds the memory that names the landlord, and then raises those about that name. It makes no match, so
// it pads nothing, and the best hit stays first. best is sorted, and so is what it returns.
func (r *run) followNames(best []Hit) []Hit {
	asked := r.askedNames()
	if len(best) < 2 || len(asked) == 0 {
		return best
	}
	first := best[0]
	for _, hit := range best {
		if !r.isInNamedDocument(hit) {
			best = r.raise(best, hit, r.Title*first.Score*r.shards[hit.shard].titleIn(hit.Version, asked))
		}
	}
	slices.SortFunc(best, compareHits)
	sources := slices.Clone(best[:followed])
	links := r.linksFrom(sources, asked)
	for _, hit := range r.linked(links) {
		title, mention := r.shards[hit.shard].linksIn(hit.Version, links, asked)
		if slices.ContainsFunc(sources, hit.isSame) {
			mention = 0
		}
		if gain := r.Link * max(title, mentionShare*mention); gain >= leastGain*first.Score && !r.isInNamedDocument(hit) {
			best = r.raise(best, hit, gain)
		}
	}
	slices.SortFunc(best, compareHits)
	if !best[0].isSame(first) {
		best = r.raise(best, first, 1.01*best[0].Score-r.shards[first.shard].scores[first.Version])
		slices.SortFunc(best, compareHits)
	}
	return best
}

// isInNamedDocument reports a clause of the document that the query asks about. The capitals there are its defined terms.
func (r *run) isInNamedDocument(hit Hit) bool {
	return r.named[r.shards[hit.shard].documents[hit.Version]] >= surelyNamed
}

func (h Hit) isSame(other Hit) bool { return h.shard == other.shard && h.Version == other.Version }

// raise adds to a match's score, and sees that it is among the hits.
func (r *run) raise(hits []Hit, hit Hit, gain float32) []Hit {
	if gain == 0 {
		return hits
	}
	scores := r.shards[hit.shard].scores
	scores[hit.Version] += gain
	hit.Score = scores[hit.Version]
	at := slices.IndexFunc(hits, hit.isSame)
	if at < 0 {
		return append(hits, hit)
	}
	hits[at] = hit
	return hits
}

// askedNames has each word of the query, and from 0 to 1 how rare it is. It is empty if none is rare.
func (r *run) askedNames() map[name]float32 {
	if !slices.ContainsFunc(r.terms, func(t term) bool { return t.having > 0 && t.having <= rareName }) {
		return nil
	}
	asked := make(map[name]float32, len(r.terms))
	for _, t := range r.terms {
		asked[nameOf(t.said)] = 0
		if t.having <= rareName {
			asked[nameOf(t.said)] = 1 / float32(math.Sqrt(float64(max(t.having, 1))))
		}
	}
	return asked
}

// titleIn returns the rarity of the name that version i starts with, if the query has all of it.
func (s *shard) titleIn(i int, asked map[name]float32) (rarity float32) {
	for _, n := range s.namesOf(i) {
		if n&leads == 0 || s.lengths[i] < shortestTitled {
			break
		}
		own, isAsked := asked[n.word()]
		if !isAsked {
			return 0
		}
		rarity = max(rarity, own)
	}
	return rarity
}

// link is a name that one of the best hits has, and the query does not.
type link struct {
	score  float32 // of that hit
	having int
}

func (l *link) strength() float32 {
	return l.score * float32(math.Pow(float64(max(l.having-1, 1)), -0.4))
}

// linksFrom passes over a hit that has no rare name of the query, and one that leaves nothing of it unanswered.
func (r *run) linksFrom(sources []Hit, asked map[name]float32) map[name]*link {
	links := map[name]*link{}
	for _, hit := range sources {
		s := r.shards[hit.shard]
		names := s.namesOf(hit.Version)
		if !slices.ContainsFunc(names, func(n name) bool { return asked[n.word()] > 0 }) {
			continue
		}
		const enoughLeft = 0.1
		score := hit.Score * min(1, r.unanswered(s, hit.Version)/enoughLeft)
		for _, n := range names {
			if _, isAsked := asked[n]; n&nameFlags == 0 && !isAsked && links[n] == nil && score > 0 {
				links[n] = &link{score: score}
			}
		}
	}
	return links
}

// unanswered is the share of the query that version i lacks.
func (r *run) unanswered(s *shard, i int) (share float32) {
	for n, list := range s.lists {
		if !hasAny(list, []int32{int32(i)}) {
			share += r.terms[n].share
		}
	}
	return share
}

// linked counts the candidates that have each link, and returns the matches among them.
func (r *run) linked(links map[name]*link) (hits []Hit) {
	if len(links) == 0 {
		return nil
	}
	var maybe sieve
	for n := range links {
		maybe.add(uint64(n >> 2))
	}
	for k, s := range r.shards {
		for at := 0; at < len(s.names); at++ {
			if n := s.names[at]; !maybe.has(uint64(n>>2)) || links[n.word()] == nil {
				continue
			}
			i, _ := slices.BinarySearch(s.nameEnds, uint32(at+1))
			if s.marks[i] != excluded {
				countOnce(s.names[at:s.nameEnds[i]], links)
			}
			if s.scores[i] > 0 {
				hits = append(hits, Hit{View: s.View, Version: i, shard: k})
			}
			at = int(s.nameEnds[i]) - 1
		}
	}
	return hits
}

func countOnce(names []name, links map[name]*link) {
	for at, n := range names {
		l := links[n.word()]
		if l != nil && !slices.ContainsFunc(names[:at], func(earlier name) bool { return earlier.word() == n.word() }) {
			l.having++
		}
	}
}

// linksIn returns the strength of the best link that version i starts with, as a whole name, and of the best that it has at all.
func (s *shard) linksIn(i int, links map[name]*link, asked map[name]float32) (title, mention float32) {
	isWhole := true
	for _, n := range s.namesOf(i) {
		l := links[n.word()]
		if l == nil {
			_, isAsked := asked[n.word()]
			isWhole = isWhole && (n&leads == 0 || isAsked)
			continue
		}
		mention = max(mention, l.strength())
		if n&leads != 0 {
			title = mention
		}
	}
	if !isWhole {
		return 0, mention
	}
	return title, mention
}

// sieve rules out most hashes without a look in a map.
type sieve [64]uint64

func (s *sieve) add(hash uint64)      { s[hash>>6&63] |= 1 << (hash & 63) }
func (s *sieve) has(hash uint64) bool { return s[hash>>6&63]&(1<<(hash&63)) != 0 }
