package ledger

import (
	"iter"
	"slices"
)

// Field identifies one piece of erasable free text.
type Field int

// The body fields. Stores persist their names or these numbers, so the order is fixed.
const (
	Content Field = iota
	Title
	Tags
	Source
	Citation
	Reason
	Description
	Party
	NumFields
)

var fieldNames = [NumFields]string{"content", "title", "tags", "source", "citation", "reason", "description", "party"}

func (f Field) String() string { return fieldNames[f] }

// ParseField returns the field with the given name.
func ParseField(name string) (Field, bool) {
	i := slices.Index(fieldNames[:], name)
	return Field(i), i >= 0
}

// FieldSet is a set of body fields.
type FieldSet uint16

// AllFields contains every body field.
const AllFields FieldSet = 1<<NumFields - 1

// MemoryFields contains every field that a version of a memory can have.
const MemoryFields = AllFields &^ (1 << Description)

// Set returns the set that contains only f.
func (f Field) Set() FieldSet { return 1 << f }

// With returns the set with f added.
func (s FieldSet) With(f Field) FieldSet { return s | 1<<f }

// Has reports whether f is in the set.
func (s FieldSet) Has(f Field) bool { return s&(1<<f) != 0 }

// All yields the fields in the set, in order.
func (s FieldSet) All() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for f := range NumFields {
			if s.Has(f) && !yield(f) {
				return
			}
		}
	}
}

// Names returns the names of the fields in the set, in order.
func (s FieldSet) Names() []string {
	var names []string
	for f := range s.All() {
		names = append(names, f.String())
	}
	return names
}
