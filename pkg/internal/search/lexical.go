package search

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// BM25's settings, for texts from a sentence to a paragraph.
const (
	saturation   = 1.0
	lengthEffect = 0.6
)

// enoughShare is how much of a query a candidate must have in fragments alone to be a match.
const enoughShare = 0.2

// A term is common if more than one candidate in commonShare has it, and at least commonCount do.
const (
	commonShare = 5
	commonCount = 20
)

// maxForms is how many of a term's forms are searched for, the likest first.
const maxForms = 12

// weighTerms takes the statistics of the candidates, and reports whether there are any.
func (r *run) weighTerms() bool {
	var count, length int
	for _, s := range r.shards {
		s.catchUp()
		count += s.count
		length += s.totalLength(s.lengths)
	}
	r.perWord = saturation * lengthEffect * float32(count) / float32(max(length, 1))
	r.request = requestOf(r.Text)
	r.readDates()
	r.nameDocuments()
	var whole float32
	for n := range r.terms {
		t := &r.terms[n]
		isHint := t.forms[0].support == faint
		r.weigh(t, max(count, 1))
		if !isHint {
			whole += t.share
		}
	}
	for n := range r.terms {
		t := &r.terms[n]
		t.share /= max(whole, math.SmallestNonzeroFloat32)
		for i := range t.forms {
			t.forms[i].share /= max(whole, math.SmallestNonzeroFloat32)
		}
	}
	return count > 0
}

// weigh keeps the forms of t that some candidate has. Each counts as rare as it
// is together with the likelier ones, so none can outweigh the term itself.
func (r *run) weigh(t *term, count int) {
	own := r.countCandidates(t.stem)
	t.having = own
	t.isSubject = own >= commonCount && own*commonShare > count && r.isSubject(t.stem)
	t.share = t.weight * IDF(max(own, 1), count)
	if t.isSpelt && r.Spelling {
		r.addSpellings(t, own == 0)
	}
	matching, kept := 0, t.forms[:0]
	for _, f := range t.forms {
		having := own
		if f.stem != t.stem {
			having = r.countCandidates(f.stem)
		}
		if having == 0 || slices.ContainsFunc(kept, func(other form) bool { return other.stem == f.stem }) {
			continue
		}
		matching = min(matching+having, count)
		f.share = t.weight * f.likeness * IDF(matching, count)
		kept = append(kept, f)
		if len(kept) == maxForms {
			break
		}
	}
	t.forms = kept
}

func (r *run) addSpellings(t *term, absent bool) {
	given := len(t.forms)
	for _, s := range r.shards {
		t.forms = s.formsLike(spellingKey{t.stem, r.tongue != english, absent}, t.forms)
	}
	slices.SortFunc(t.forms[given:], func(a, b form) int {
		return cmp.Or(cmp.Compare(b.likeness, a.likeness), strings.Compare(a.stem, b.stem))
	})
}

// IDF is the weight of a term that so many of count have.
func IDF(matching, count int) float32 {
	return float32(math.Log(1 + (float64(count-matching)+0.5)/(float64(matching)+0.5)))
}

func (r *run) countCandidates(term string) (n int) {
	for _, s := range r.shards {
		list := s.postingsOf(term)
		if s.count == len(s.marks) {
			n += len(list)
			continue
		}
		for _, p := range list {
			if s.marks[p.version()] != excluded {
				n++
			}
		}
	}
	return n
}

// strength is BM25's factor for one term in one version: 1 for a single use in a text of average length.
func (r *run) strength(s *shard, p posting) float32 {
	return bm25(p, r.perWord, s.lengths[p.version()])
}

func bm25(p posting, perWord float32, length uint16) float32 {
	f := p.frequency()
	return f * (saturation + 1) / (f + saturation*(1-lengthEffect) + perWord*float32(length))
}

// tally is what the words of a query have done for one candidate so far.
type tally struct {
	term    uint8 // the last that scored, counted from 1
	support uint8 // it is a match from enough on
}

const enough = math.MaxUint8

// scoreWords makes a match of each candidate that shares enough with the query.
func (r *run) scoreWords(s *shard) {
	s.tallies = zeroed(s.tallies, len(s.scores))
	s.unsure, s.lists = s.unsure[:0], s.lists[:0]
	for n := range r.terms {
		t := &r.terms[n]
		s.lists = append(s.lists, s.postingsOf(t.stem))
		if t.isPlain() {
			r.scorePlain(s, t.forms[0].stem, r.Words*t.forms[0].share)
		}
	}
	for n := range r.terms {
		t := &r.terms[n]
		for i := 0; i < len(t.forms) && !t.isPlain(); i++ {
			r.scoreForm(s, uint8(n+1), t.forms[i], r.Words*t.forms[i].share)
		}
	}
	for _, i := range s.unsure {
		if s.tallies[i].support < enough {
			s.scores[i] = 0
		}
	}
}

// isPlain reports a term with one form that always makes a match, and so needs no tally.
func (t *term) isPlain() bool { return len(t.forms) == 1 && t.forms[0].support == firm }

// columns returns what the loops over postings read, in slices of one length, which spares them most checks of bounds.
func (s *shard) columns() (marks []standing, lengths []uint16, scores []float32, tallies []tally) {
	n := len(s.marks)
	return s.marks, s.lengths[:n], s.scores[:n], s.tallies[:n]
}

func (r *run) scorePlain(s *shard, stem string, weight float32) {
	marks, lengths, scores, _ := s.columns()
	perWord := r.perWord
	for _, p := range s.postingsOf(stem) {
		if i := p.version(); marks[i] != excluded {
			scores[i] += weight * bm25(p, perWord, lengths[i])
		}
	}
}

// scoreFirm is scoreForm for a form that always makes a match.
func (r *run) scoreFirm(s *shard, term uint8, stem string, weight float32) {
	marks, lengths, scores, tallies := s.columns()
	perWord := r.perWord
	for _, p := range s.postingsOf(stem) {
		if i := p.version(); marks[i] != excluded && tallies[i].term != term {
			scores[i] += weight * bm25(p, perWord, lengths[i])
			tallies[i] = tally{term, enough}
		}
	}
}

func (r *run) scoreForm(s *shard, term uint8, f form, weight float32) {
	if f.support == firm {
		r.scoreFirm(s, term, f.stem, weight)
		return
	}
	supports := r.supportsOf(f)
	for _, p := range s.postingsOf(f.stem) {
		i := p.version()
		tally := &s.tallies[i]
		if s.marks[i] == excluded || tally.term == term {
			continue
		}
		hasPlain := tally.term == 0 && s.scores[i] > 0
		s.scores[i] += weight * r.strength(s, p)
		support := enough
		if !hasPlain {
			support = min(enough, int(tally.support)+supports[s.tongues[i]])
		}
		if support < enough && tally.term == 0 {
			s.unsure = append(s.unsure, int32(i))
		}
		tally.term, tally.support = term, uint8(support)
	}
}

// supportsOf returns what having f adds to the support of a candidate in each tongue.
func (r *run) supportsOf(f form) (supports [3]int) {
	switch {
	case f.support == partial:
		part := int(math.Ceil(float64(enough * f.share / enoughShare)))
		return [3]int{part, part, part}
	case r.tongue == english || f.support == faint:
		return supports
	case f.support == unlessEnglish || r.tongue == foreign:
		supports[unclear] = enough
	}
	supports[foreign] = enough
	return supports
}

// isSubject reports whether a common term often opens a memory, as a name does in a chat or in notes on a person.
func (r *run) isSubject(stem string) bool {
	const sampled = 1000 // of each agent's candidates
	subject, opening, having := markOf(stem), 0, 0
	for _, s := range r.shards {
		list, most := s.postingsOf(stem), having+sampled
		for at := len(list) - 1; at >= 0 && having < most; at-- {
			if i := list[at].version(); s.marks[i] != excluded {
				having++
				opening += int(bit(s.openers[i] == subject))
			}
		}
	}
	return 5*opening >= 2*having
}

// scoreSubjects tells a memory about someone from one that only mentions them.
func (r *run) scoreSubjects(s *shard) {
	for n, t := range r.terms {
		if !t.isSubject {
			continue
		}
		subject := markOf(t.stem)
		for _, p := range s.lists[n] {
			if i := p.version(); s.openers[i] == subject && s.scores[i] > 0 {
				s.scores[i] += r.Subject
			}
		}
	}
}
