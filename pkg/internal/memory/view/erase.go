package view

import (
	"iter"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// erase removes the text that tombstone covers from the view, and records what the store must still purge.
func (v *View) erase(tombstone *ledger.Entry) {
	targets := v.eraseAnnotations(tombstone)
	for _, i := range v.coveredIndexes(tombstone) {
		version := &v.versions[i]
		fields := tombstone.ErasedFields(version.ID, version.Seq) & version.Present
		if fields == 0 {
			continue
		}
		targets = append(targets, ledger.Erasure{Seq: version.Seq, Fields: fields})
		version.Drop(fields)
		v.spans[i].erased = version.Content == ""
		v.erasedIndexes = append(v.erasedIndexes, int32(i))
	}
	v.addPendingPurge(tombstone, append(targets, v.eraseReviews(tombstone)...))
	v.duplicates = duplicateIndex{}
	v.Erasures++
	if tombstone.Action == ledger.DeleteAgent {
		v.reset(memory.At(tombstone.At, memory.Always))
	}
}

func (v *View) eraseReviews(tombstone *ledger.Entry) (targets []ledger.Erasure) {
	covered := v.Reviews()
	if tombstone.Action == ledger.Redact {
		covered = v.ReviewsOf(tombstone.MemoryID)
	}
	for _, r := range covered {
		fields := tombstone.ErasedFields(r.Written.ID, r.Written.Seq) & r.Written.Present
		if fields != 0 {
			targets = append(targets, ledger.Erasure{Seq: r.Written.Seq, Fields: fields})
			r.Written.Drop(fields)
		}
	}
	return targets
}

// ErasureTargets returns the entries and fields in v that tombstone would erase.
func (v *View) ErasureTargets(tombstone *ledger.Entry) (targets []ledger.Erasure) {
	for _, r := range v.coveredAnnotations(tombstone) {
		targets = append(targets, ledger.Erasure{Seq: r.Seq, Fields: r.Field.Set()})
	}
	written := v.AllWrites()
	if tombstone.Action == ledger.Redact {
		written = v.WritesOf(tombstone.MemoryID)
	}
	for version := range written {
		if fields := tombstone.ErasedFields(version.ID, version.Seq) & version.Present; fields != 0 {
			targets = append(targets, ledger.Erasure{Seq: version.Seq, Fields: fields})
		}
	}
	return targets
}

// AllWrites yields every version, proposal and quarantine, regardless of status.
func (v *View) AllWrites() iter.Seq[*Version] {
	return func(yield func(*Version) bool) {
		for i := range v.versions {
			if !yield(&v.versions[i]) {
				return
			}
		}
		for _, r := range v.Reviews() {
			if !yield(&r.Written) {
				return
			}
		}
	}
}

// WritesOf is like Written, restricted to memoryID.
func (v *View) WritesOf(memoryID string) iter.Seq[*Version] {
	return func(yield func(*Version) bool) {
		for _, i := range v.History(memoryID) {
			if !yield(&v.versions[i]) {
				return
			}
		}
		for _, r := range v.ReviewsOf(memoryID) {
			if !yield(&r.Written) {
				return
			}
		}
	}
}

func (v *View) coveredIndexes(tombstone *ledger.Entry) []int {
	if tombstone.Action == ledger.Redact {
		return v.History(tombstone.MemoryID)
	}
	all := make([]int, len(v.versions))
	for i := range all {
		all[i] = i
	}
	return all
}

// coveredAnnotations returns the annotations whose text tombstone erases.
func (l *Ledger) coveredAnnotations(tombstone *ledger.Entry) (covered []*Annotation) {
	addIfCovered := func(r *Annotation) {
		if r.Text != "" && tombstone.ErasedFields(r.MemoryID, r.Seq).Has(r.Field) {
			covered = append(covered, r)
		}
	}
	if tombstone.Action == ledger.Redact {
		for r := range l.AnnotationsOn(tombstone.MemoryID) {
			addIfCovered(r)
		}
		return covered
	}
	for i := range l.annotations {
		addIfCovered(&l.annotations[i])
	}
	return covered
}

func (l *Ledger) eraseAnnotations(tombstone *ledger.Entry) (targets []ledger.Erasure) {
	for _, r := range l.coveredAnnotations(tombstone) {
		targets = append(targets, ledger.Erasure{Seq: r.Seq, Fields: r.Field.Set()})
		r.Text = ""
	}
	return targets
}

func (l *Ledger) addPendingPurge(tombstone *ledger.Entry, targets []ledger.Erasure) {
	if tombstone.PurgePending {
		l.PendingPurges = append(l.PendingPurges, PendingPurge{TombstoneSeq: tombstone.Seq, MemoryID: strings.Clone(tombstone.MemoryID), Targets: targets})
	}
}

// lifetime holds the creation and deletion times of a memory of a deleted agent.
type lifetime struct{ recorded, deleted memory.Instant }

// reset clears the view of an agent that was deleted at at. It retains only what CountErased needs.
func (v *View) reset(at memory.Instant) {
	for i := range v.versions {
		if v.versions[i].Previous < 0 {
			v.deleted = append(v.deleted, lifetime{v.spans[i].recorded, at})
		}
	}
	v.annotations = nil
	v.lastAnnotation = nil
	v.topics = nil
	v.textBytes = 0
	*v = View{Ledger: v.Ledger, Erasures: v.Erasures, Deletions: v.Deletions + 1, deleted: v.deleted}
}

// CountErased returns the number of memories that a read at at would match if their content were not erased.
// If valid is set, it counts those that were valid then. It reads no text.
func (v *View) CountErased(at ReadTime, valid *memory.Instant) int {
	if v.Erasures == 0 {
		return 0
	}
	ids := map[string]bool{}
	for i := range v.spans {
		if v.spans[i].erased && v.matchesRead(i, at, valid) {
			ids[v.versions[i].ID] = true
		}
	}
	count := len(ids)
	for _, life := range v.deleted {
		if life.recorded <= at.Known && at.Known < life.deleted {
			count++
		}
	}
	return count
}

// Drop removes fields from the version.
func (version *Version) Drop(fields ledger.FieldSet) {
	version.EraseText(fields)
	if fields.Has(ledger.Reason) {
		version.Reason = ""
	}
	version.Present &^= fields
	version.Erased |= fields
}

// Texts calls visit with each text field of the version.
func (version *Version) Texts(visit func(ledger.Field, string)) {
	visit(ledger.Content, version.Content)
	visit(ledger.Title, version.Title)
	for _, tag := range version.Tags {
		visit(ledger.Tags, tag)
	}
	visit(ledger.Source, version.Source)
	if c := version.Citation; c != nil {
		for _, part := range [...]string{c.SourceURI, c.SourceSpan, c.Quote} {
			visit(ledger.Citation, part)
		}
	}
	for _, text := range version.Party.Texts() {
		visit(ledger.Party, text)
	}
	visit(ledger.Reason, version.Reason)
}

// WasErasedAfter reports whether a redaction of memoryID follows the entry at seq.
func (v *View) WasErasedAfter(memoryID string, seq uint64) bool {
	for r := range v.AnnotationsOn(memoryID) {
		if r.Action == ledger.Redact && r.Seq > seq {
			return true
		}
	}
	return false
}
