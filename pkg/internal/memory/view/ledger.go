package view

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// ErrBrokenChain is returned for an entry that does not continue the hash chain.
var ErrBrokenChain = errors.New("the ledger's chain is broken")

// Ledger is the state that View and Admin share.
type Ledger struct {
	Agent  string
	Head   ledger.Position
	HeadAt memory.Instant
	// Zone is the display zone for dates that were stored without an offset. Nil means UTC.
	Zone *time.Location

	// annotations is in ledger order.
	annotations []Annotation
	// Holds is every hold that this ledger has recorded, released ones included.
	Holds Holds
	// PendingPurges lists the tombstones whose purge the store has not confirmed, oldest first.
	PendingPurges []PendingPurge

	lastAnnotation map[string]int32 // memory id to index plus one
	topics         []Topic
	interned       map[string]string
	textBytes      int
}

// Annotation is the text of an entry that is not a version, such as a redaction's reason.
type Annotation struct {
	Seq       uint64
	At        memory.Instant
	Action    ledger.Action
	Principal string
	MemoryID  string
	Text      string // "" once erased
	Field     ledger.Field
	// Erases and Targets are those of a redaction.
	Erases  ledger.FieldSet
	Targets []uint64

	previous int32 // index plus one of the memory's previous annotation
}

// PendingPurge lists the text that a store must still remove for one tombstone.
type PendingPurge struct {
	TombstoneSeq uint64
	MemoryID     string
	Targets      []ledger.Erasure
}

// Base returns l. It gives generic code access to the Ledger that a view embeds.
func (l *Ledger) Base() *Ledger { return l }

func (l *Ledger) checkNext(e *ledger.Entry) error {
	if e.Agent != l.Agent || !e.Follows(l.Head) {
		return fmt.Errorf("%w after entry %d", ErrBrokenChain, l.Head.Seq)
	}
	return nil
}

func unknownActionError(e *ledger.Entry) error {
	return fmt.Errorf("entry %d has the unknown action %.40q: %w", e.Seq, e.Action, ledger.ErrNewerFormat)
}

func (l *Ledger) advance(e *ledger.Entry) {
	l.Head = e.Position()
	l.HeadAt = memory.At(e.At, memory.Always)
}

// addAnnotations records each text field of e as an annotation, and calls addTopic with its memory id.
func (l *Ledger) addAnnotations(e *ledger.Entry, addTopic func(id string, seq uint64)) {
	for f := range e.Committed().All() {
		id := strings.Clone(e.MemoryID)
		addTopic(id, e.Seq)
		l.addAnnotation(Annotation{
			Seq: e.Seq, At: memory.At(e.At, memory.Always), Action: ledger.Action(l.intern(string(e.Action))),
			Principal: l.intern(e.Principal), MemoryID: id, Text: e.Body[f].Value, Field: f, Erases: e.Erases, Targets: e.Targets,
		})
	}
}

func (l *Ledger) addAnnotation(r Annotation) {
	if l.lastAnnotation == nil {
		l.lastAnnotation = map[string]int32{}
	}
	r.previous = l.lastAnnotation[r.MemoryID]
	l.annotations = append(l.annotations, r)
	l.lastAnnotation[r.MemoryID] = int32(len(l.annotations))
	l.textBytes += len(r.Text)
}

// Annotations yields every annotation, oldest first.
func (l *Ledger) Annotations() iter.Seq[*Annotation] {
	return func(yield func(*Annotation) bool) {
		for i := range l.annotations {
			if !yield(&l.annotations[i]) {
				return
			}
		}
	}
}

// AnnotationsOn yields the annotations on memoryID, or on the agent if memoryID is empty, newest first.
func (l *Ledger) AnnotationsOn(memoryID string) iter.Seq[*Annotation] {
	return func(yield func(*Annotation) bool) {
		for position := l.lastAnnotation[memoryID]; position > 0; position = l.annotations[position-1].previous {
			if !yield(&l.annotations[position-1]) {
				return
			}
		}
	}
}

// AnnotationAt returns the text of the entry at seq, and whether that entry ever had any.
func (l *Ledger) AnnotationAt(seq uint64) (string, bool) {
	i, ok := slices.BinarySearchFunc(l.annotations, seq, func(r Annotation, seq uint64) int { return int(r.Seq) - int(seq) })
	if !ok {
		return "", false
	}
	return l.annotations[i].Text, true
}

// intern returns a shared copy of the header value s, so that the header can be garbage-collected.
func (l *Ledger) intern(s string) string {
	if s == "" {
		return ""
	}
	if interned, ok := l.interned[s]; ok {
		return interned
	}
	if l.interned == nil {
		l.interned = map[string]string{}
	}
	interned := strings.Clone(s)
	l.interned[interned] = interned
	return interned
}

// Bytes estimates the memory usage of l.
func (l *Ledger) Bytes() int {
	const bytesPerAnnotation = int(unsafe.Sizeof(Annotation{})) + 64
	return 1024 + l.textBytes + cap(l.annotations)*bytesPerAnnotation + cap(l.topics)*int(unsafe.Sizeof(Topic{}))
}
