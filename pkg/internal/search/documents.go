package search

import (
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// document stands for a source_uri, and 0 for none. The memories that share one are a document.
type document uint32

// addressFacet starts the terms of a version's source_uri. They make no match, but can name its document.
const addressFacet = "\x00a"

func (x *Index) addDocument(i int, source string, text *reader) {
	if source == "" {
		return
	}
	x.documents[i] = document(max(hashOf(source), 1))
	if source != text.source {
		text.source, text.address = source, text.address[:0]
		if plain, err := url.PathUnescape(source); err == nil {
			source = plain
		}
		text.Read(source)
		for _, token := range text.Tokens {
			if token.Kind != analysis.Function && token.Kind != analysis.Compound {
				text.address = append(text.address, x.termOf(addressFacet+analysis.Stem(token.Text), false))
			}
		}
	}
	for _, term := range text.address {
		x.post(term.list, i)
	}
}

func (x *Index) hasDocuments() bool {
	return slices.ContainsFunc(x.documents, func(d document) bool { return d != 0 })
}

// documentSizes counts the candidates in each document.
func (s *shard) documentSizes() map[document]int {
	s.measuring.Lock()
	defer s.measuring.Unlock()
	if s.sizes == nil {
		s.sizes = map[document]int{}
		for i, d := range s.documents {
			if d != 0 && s.marks[i] != excluded {
				s.sizes[d]++
			}
		}
	}
	return s.sizes
}

// isWhole reports a document of several candidates. One of a single memory is only a note that has a citation.
func (r *run) isWhole(d document) bool {
	parts := 0
	for _, s := range r.shards {
		parts += s.documentSizes()[d]
	}
	return parts > 1
}

// mostHolders is how many documents may have a term that still tells them from the others.
const mostHolders = 16

// holders adds the documents that have a term to a set, until it has more than most. It counts the notes that have the term.
func (r *run) holders(term string, set map[document]bool, most int) (notes int) {
	for _, s := range r.shards {
		if strings.HasPrefix(term, addressFacet) && len(s.documentSizes()) == 0 {
			continue // Prepare has not fetched it
		}
		var last document
		isWhole := false
		for _, p := range s.postingsOf(term) {
			if s.marks[p.version()] == excluded {
				continue
			}
			if d := s.documents[p.version()]; d != last {
				last, isWhole = d, strings.HasPrefix(term, addressFacet) || r.isWhole(d) // an address names even a single memory
				if isWhole {
					set[d] = true
				}
			}
			notes += int(bit(!isWhole))
			if len(set) > most {
				return notes
			}
		}
	}
	return notes
}

// surelyNamed is the score from which a document is taken to be the one that the query asks about.
const surelyNamed = 0.5

// addressWeight is what a word of that document's address still counts for in choosing among its parts.
const addressWeight = 0.05

// nameDocuments scores each document by the terms that few documents have, and that are in the address of one or
// written as a name. A question often names a contract, and then asks about a clause that does not.
func (r *run) nameDocuments() {
	if r.Document == 0 || !slices.ContainsFunc(r.shards, func(s *shard) bool { return len(s.documentSizes()) > 0 }) {
		return
	}
	r.named = map[document]float32{}
	addressed := make([]map[document]bool, len(r.terms))
	for n := range r.terms {
		addressed[n] = map[document]bool{}
		r.holders(addressFacet+r.terms[n].stem, addressed[n], math.MaxInt)
		r.nameBy(&r.terms[n], addressed[n])
	}
	var best document
	for d, score := range r.named {
		if score > r.named[best] || score == r.named[best] && d > best {
			best = d
		}
	}
	r.bestNamed = r.named[best]
	for n := range r.terms {
		t := &r.terms[n]
		isKind := t.isName && len(addressed[n]) > 1 // the Agreement of "Halden's Agreement"
		t.isAddress = r.bestNamed >= surelyNamed && (addressed[n][best] || isKind)
		if t.isAddress {
			t.weight *= addressWeight
		}
	}
}

func (r *run) nameBy(t *term, addressed map[document]bool) {
	if len(addressed) == 0 && !t.isName || len(addressed) > mostHolders {
		return
	}
	having := maps.Clone(addressed)
	notes := r.holders(t.stem, having, mostHolders)
	count := len(having)
	if len(addressed) == 0 { // a name that many notes have is a person's or a party's, and not a document's
		count += notes
	}
	if len(having) == 0 || count > mostHolders {
		return
	}
	t.naming = 1 / float32(count*count)
	for d := range having {
		r.named[d] += t.naming
	}
}

// scoreDocuments raises the matches in the documents that the query names. A note gets as much for having the name itself.
func (r *run) scoreDocuments(s *shard) {
	if len(r.named) == 0 {
		return
	}
	weight := r.Document / max(1, r.bestNamed)
	var last document
	var gain float32
	for i, d := range s.documents {
		if d != last {
			last, gain = d, weight*r.named[d]
		}
		if s.scores[i] > 0 {
			s.scores[i] += gain
		}
	}
	for n, t := range r.terms {
		if t.naming == 0 {
			continue
		}
		for _, p := range s.lists[n] {
			if i := p.version(); s.scores[i] > 0 && r.named[s.documents[i]] == 0 {
				s.scores[i] += weight * t.naming
			}
		}
	}
}
