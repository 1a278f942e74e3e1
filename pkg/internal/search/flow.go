package search

import (
	"math"
	"slices"
)

// flow is how an agent's memories follow one another.
type flow struct {
	// cohesion is how far a memory's neighbours tell what it is about: 1 in a
	// conversation or a document, and 0 among notes that merely came in one file.
	cohesion float32
	// talk is 1 where two speakers take turns. requests is 1 where many ask
	// a question and nobody answers, as when only a user's side of a chat is stored.
	talk, requests float32
	measured       bool
}

func (s *shard) flowing() flow {
	s.measuring.Lock()
	defer s.measuring.Unlock()
	if !s.flow.measured {
		s.flow = s.measureFlow()
	}
	return s.flow
}

const (
	flowSamples = 256
	flowWords   = 48 // of each text
)

// measureFlow compares the words that neighbours share with those that strangers do.
func (s *shard) measureFlow() flow {
	var sampled []int
	stride, seen := s.count/flowSamples+1, 0
	for i := 1; i < len(s.marks); i++ {
		if s.marks[i] == excluded {
			continue
		}
		if seen%stride == 0 && s.together(i, i-1) {
			sampled = append(sampled, i)
		}
		seen++
	}
	var near, far, questions, turns float32
	for n, i := range sampled {
		stranger := sampled[(n+len(sampled)/2)%len(sampled)]
		near += overlap(s.sequenceOf(i), s.sequenceOf(i-1))
		far += overlap(s.sequenceOf(stranger), s.sequenceOf(i-1))
		turns += float32(bit(s.takesTurn(i)))
		questions += float32(bit(s.traitsAt(i - 1).asks))
	}
	// With few memories to go by, they are taken to cohere but not to be talk. By chance alone, near is about far.
	cohesion := between(1.3, 1.8, (near+1)/(far+0.5))
	talk := between(0.3, 0.6, turns/float32(len(sampled)+20))
	requests := max(0, between(0.05, 0.15, questions/float32(len(sampled)+20))-talk)
	// Without its reply, a request is no answer to the one before.
	return flow{cohesion: cohesion * (1 - requests), talk: talk, requests: requests, measured: true}
}

// takesTurn reports a memory that starts with the name that the one before the last started with.
func (s *shard) takesTurn(i int) bool {
	return i >= 2 && s.openers[i] != 0 && s.openers[i] == s.openers[i-2] && s.openers[i] != s.openers[i-1]
}

// firstMention is the share of the query that i is the first of its occasion to bring up.
// People say what happened when they open a subject, and then ask about details.
func (r *run) firstMention(s *shard, i int) (gain float32) {
	const opening = 0.33
	if !s.together(i, i-1) {
		gain = opening
	}
	for n, list := range s.lists {
		at := seek(list, i)
		if at == len(list) || list[at].version() != i {
			continue
		}
		earlier := list[seek(list, max(0, i-topicRadius)):at]
		if !slices.ContainsFunc(earlier, func(p posting) bool { return s.together(i, p.version()) }) {
			gain += r.terms[n].share
		}
	}
	return gain
}

// between is 0 up to low, 1 from high, and rises evenly.
func between(low, high, value float32) float32 { return min(max((value-low)/(high-low), 0), 1) }

// turnRadius is how many turns on each side make up a stretch of talk.
const turnRadius = 5

// exchange is what the talk around a turn says for it, in the units of words and meaning.
func (s *shard) exchange(i int) (gain float32) {
	scoreOf := func(j int) float32 {
		if !s.together(i, j) {
			return 0
		}
		return s.spare[j]
	}
	// An answer takes up its question, and a remark on a turn takes up that turn.
	if asked := scoreOf(i - 1); asked > s.spare[i] && s.traitsAt(i-1).asks {
		gain += 0.5 * (asked - s.spare[i])
	}
	gain += 0.15 * scoreOf(i+1)
	var sum, turns float32
	for j := i - turnRadius; j <= i+turnRadius; j++ {
		sum += scoreOf(j)
		turns += float32(bit(s.together(i, j)))
	}
	gain += 0.6 * sum / turns
	// People who meet again bring their news first, and at length.
	const opening, longTurn = 4, 80
	if !s.together(i, i-opening) {
		gain += 0.5
	}
	return gain + 0.4*float32(math.Log(float64(min(max(s.lengths[i], 1), longTurn))))
}

// overlap is the share of a's words that b has. The first is left out, since it is so often a speaker's name.
func overlap(a, b []mark) float32 {
	if len(a) < 2 || len(b) < 2 {
		return 0
	}
	a, b = a[1:min(len(a), flowWords)], b[1:min(len(b), flowWords)]
	var has sieve
	for _, m := range b {
		has.add(uint64(m))
	}
	var shared int32
	for _, m := range a {
		shared += bit(has.has(uint64(m)))
	}
	return float32(shared) / float32(max(len(a), len(b)))
}
