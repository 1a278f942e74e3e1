package view

import (
	"slices"
	"sort"
)

// Topic is a subject of text in a ledger: a memory, the agent itself or, in an admin ledger, a scope.
type Topic struct {
	// ID is the memory id, or "" for the agent.
	ID string
	// Seq is the seq of the topic's first entry with text.
	Seq uint64
}

// Topics returns the topics whose Seq is at least from, in order, so that a long scan can resume.
func (l *Ledger) Topics(from uint64) []Topic {
	start := sort.Search(len(l.topics), func(i int) bool { return l.topics[i].Seq >= from })
	return slices.Clip(l.topics[start:])
}

// addTopic records id as a topic if it is new. Call it before adding the entry's text.
func (v *View) addTopic(id string, seq uint64) {
	if _, hasVersion := v.latest[id]; !hasVersion && v.reviews.byMemoryID[id] == nil {
		v.Ledger.addTopic(id, seq)
	}
}

func (l *Ledger) addTopic(id string, seq uint64) {
	if l.lastAnnotation[id] == 0 {
		l.topics = append(l.topics, Topic{id, seq})
	}
}
