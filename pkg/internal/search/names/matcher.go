package names

import (
	"context"
	"iter"
	"slices"
	"strings"
)

// maxCachedWords bounds the memory of a Matcher. Its cache is emptied when it is full.
const maxCachedWords = 100_000

// Matcher searches texts for many names at once. It compares each distinct word with the names once,
// and afterwards examines a text only at the words where a name can match. It is not safe for concurrent use.
type Matcher struct {
	names []*Name
	// triggers is keyed by the word as written.
	triggers map[string][]trigger
	// positions is scratch space, by name index.
	positions []triggerPositions
	cache     *termCache
}

// trigger says that a word can start a match of a name, or is similar to one of its words.
type trigger struct {
	nameIndex         int32
	isStart, isAnchor bool
}

// triggerPositions holds the indexes of the words in one text that trigger one name.
type triggerPositions struct{ starts, anchors []int }

// NewMatcher returns a Matcher for names.
func NewMatcher(names []*Name) *Matcher {
	return &Matcher{names: names, triggers: map[string][]trigger{}, positions: make([]triggerPositions, len(names)), cache: newTermCache()}
}

// Find yields, in index order, each name for which Name.Find returns at least Loose, with that match.
// It stops early once ctx is done.
func (m *Matcher) Find(ctx context.Context, t *Text) iter.Seq2[int, Match] {
	return func(yield func(int, Match) bool) {
		clear(m.cache.terms)
		triggered := m.collectPositions(t)
		defer func() {
			for _, index := range triggered {
				p := &m.positions[index]
				p.starts, p.anchors = p.starts[:0], p.anchors[:0]
			}
		}()
		for _, index := range triggered {
			if ctx.Err() != nil {
				return
			}
			p := m.positions[index]
			match := m.names[index].findFullName(t, slices.Values(p.starts), slices.Values(p.anchors), m.cache)
			if match.Grade >= Loose && !yield(index, match) {
				return
			}
		}
	}
}

// collectPositions fills m.positions for t, and returns the sorted indexes of the names that have any.
func (m *Matcher) collectPositions(t *Text) (triggered []int) {
	for i := range t.words {
		for _, trigger := range m.triggersOf(&t.words[i]) {
			p := &m.positions[trigger.nameIndex]
			if len(p.starts)+len(p.anchors) == 0 {
				triggered = append(triggered, int(trigger.nameIndex))
			}
			if trigger.isStart {
				p.starts = append(p.starts, i)
			}
			if trigger.isAnchor {
				p.anchors = append(p.anchors, i)
			}
		}
	}
	slices.Sort(triggered)
	return triggered
}

func (m *Matcher) triggersOf(w *word) []trigger {
	triggers, isCached := m.triggers[w.original]
	if isCached {
		return triggers
	}
	candidate := candidateTerm(w)
	for index, name := range m.names {
		next := trigger{nameIndex: int32(index), isStart: name.mayStartAt(w), isAnchor: name.isAnchorTerm(&candidate)}
		if next.isStart || next.isAnchor {
			triggers = append(triggers, next)
		}
	}
	if len(m.triggers) == maxCachedWords {
		clear(m.triggers)
	}
	m.triggers[strings.Clone(w.original)] = triggers
	return triggers
}

// MayMatchTerm reports whether Name.MayMatchTerm is true for any of the names.
func (m *Matcher) MayMatchTerm(indexed string) bool { return anyMayMatchTerm(m.names, indexed) }
