package memory

import (
	"iter"
	"math/bits"
	"reflect"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// FieldSet is a set of the fields of a version.
type FieldSet uint32

// The fields of a version, in the order of fieldDescriptors.
const (
	FieldContent FieldSet = 1 << iota
	FieldTitle
	FieldType
	FieldProvenance
	FieldSource
	FieldCitation
	FieldParty
	FieldBasedOn
	FieldTags
	FieldConfidence
	FieldPinned
	FieldDone
	FieldDueAt
	FieldValidFrom
	FieldValidTo

	// AllFields contains every field.
	AllFields = FieldValidTo<<1 - 1
	// ValidityFields are the bounds of a period.
	ValidityFields = FieldValidFrom | FieldValidTo
	// SharedFields have one value for all the periods of a memory. Reads take it from the latest version.
	SharedFields = FieldTags | FieldConfidence | FieldPinned
	// TaskFields also apply to the whole memory. They are stored in each period, because changing one is a change of substance.
	TaskFields = FieldDone | FieldDueAt
	// StatementFields describe what is true during one period.
	StatementFields = AllFields &^ (ValidityFields | SharedFields | TaskFields)
	// ContentFields are replaced together: new content resets those that are not given.
	ContentFields = FieldContent | FieldTitle | FieldProvenance | FieldSource | FieldCitation
)

// Argument describes one request argument of a memory.
type Argument struct {
	// Name is the JSON name of the argument's field in Draft.
	Name string
	// Kind is the argument's JSON Schema type.
	Kind string
	// Doc describes the argument of a new memory. It is empty for one that only an update takes.
	Doc  string
	Enum []string
}

// fieldDescriptor declares one field of Fields.
type fieldDescriptor struct {
	name string
	// arguments are the fields of Draft that set it.
	arguments []Argument
	// body is the ledger body field that stores it, if it is erasable text.
	body  ledger.FieldSet
	equal func(a, b *Fields) bool
	copy  func(to, from *Fields)
}

// describeField returns the descriptor of a comparable field that one argument sets.
func describeField[T comparable](argument Argument, body ledger.FieldSet, pointer func(*Fields) *T) fieldDescriptor {
	return fieldDescriptor{
		name: argument.Name, arguments: []Argument{argument}, body: body,
		equal: func(a, b *Fields) bool { return *pointer(a) == *pointer(b) },
		copy:  func(to, from *Fields) { *pointer(to) = *pointer(from) },
	}
}

// fieldDescriptors is the one list of a memory's fields. A proposal stores field names in this order, so add new rows at the end.
var fieldDescriptors = [...]fieldDescriptor{
	describeField(Argument{"content", "string", "One self-contained statement, up to 10,000 characters.", nil},
		ledger.Content.Set(), func(f *Fields) *string { return &f.Content }),
	{
		name: "title", arguments: []Argument{{"title", "string", "Default: the start of the content.", nil}}, body: ledger.Title.Set(),
		equal: func(a, b *Fields) bool { return a.ExplicitTitle() == b.ExplicitTitle() },
		copy:  func(to, from *Fields) { to.Title = from.Title },
	},
	describeField(Argument{"memory_type", "string", "Default fact.", Types}, 0, func(f *Fields) *string { return &f.Type }),
	describeField(Argument{"provenance", "string", "Default explicit_statement.", Provenances}, 0, func(f *Fields) *string { return &f.Provenance }),
	describeField(Argument{"source", "string", "Who said it. Default claude.", nil}, ledger.Source.Set(), func(f *Fields) *string { return &f.Source }),
	{
		name: "citation", body: ledger.Citation.Set(), arguments: []Argument{
			{"source_uri", "string", "The cited document.", nil}, {"source_span", "string", "Place in source_uri.", nil},
			{"quote", "string", "Exact words from source_uri.", nil}, {"captured_at", "string", "Date source_uri was read.", nil},
		},
		equal: func(a, b *Fields) bool { return a.citationOrZero().inUTC() == b.citationOrZero().inUTC() },
		copy:  func(to, from *Fields) { to.Citation = from.Citation },
	},
	{
		name: "party", arguments: []Argument{{"party", "object", "The person or company that it is about.", nil}}, body: ledger.Party.Set(),
		equal: (*Fields).HasSameParty,
		copy:  func(to, from *Fields) { to.Party = from.Party },
	},
	{
		name: "based_on", arguments: []Argument{{"based_on", "array", "Ids of the memories that it depends on.", nil}},
		equal: func(a, b *Fields) bool { return slices.Equal(a.BasedOn, b.BasedOn) },
		copy:  func(to, from *Fields) { to.BasedOn = from.BasedOn },
	},
	{
		name: "tags", arguments: []Argument{{"tags", "array", "Labels such as jurisdiction:uk.", nil}}, body: ledger.Tags.Set(),
		equal: func(a, b *Fields) bool { return len(a.Tags) == len(b.Tags) && a.HasTags(b.Tags) },
		copy:  func(to, from *Fields) { to.Tags = from.Tags },
	},
	describeField(Argument{"confidence", "number", "0 to 1: 0.95 cited verbatim, 0.8 stated (default), 0.6 paraphrase, 0.4 tentative.", nil},
		0, func(f *Fields) *float64 { return &f.Confidence }),
	describeField(Argument{"pinned", "boolean", "true: first in every brief, as for an allergy.", nil}, 0, func(f *Fields) *bool { return &f.Pinned }),
	describeField(Argument{"done", "boolean", "", nil}, 0, func(f *Fields) *bool { return &f.Done }),
	{
		name: "due_at", arguments: []Argument{{"due_at", "string", "Deadline. Always give it if there is one.", nil}},
		equal: func(a, b *Fields) bool { return a.DueAt == b.DueAt },
		copy: func(to, from *Fields) {
			to.DueAt, to.Offsets.Due, to.DueZone = from.DueAt, from.Offsets.Due, from.DueZone
		},
	},
	{
		name: "valid_from", arguments: []Argument{{"valid_from", "string", "Date it happened, or becomes true.", nil}},
		equal: func(a, b *Fields) bool { return a.ValidFrom == b.ValidFrom },
		copy:  func(to, from *Fields) { to.SetFrom(from.From()) },
	},
	{
		name: "valid_to", arguments: []Argument{{"valid_to", "string", "Last date it is true.", nil}},
		equal: func(a, b *Fields) bool { return a.ValidTo == b.ValidTo },
		copy:  func(to, from *Fields) { to.SetTo(from.To()) },
	},
}

// draftIndexes maps the JSON name of each field of Draft to its index.
var draftIndexes = func() map[string]int {
	indexes := map[string]int{}
	for field := range reflect.TypeFor[Draft]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		indexes[name] = field.Index[0]
	}
	return indexes
}()

// valueIn returns the field of d that holds a, and whether it was given. An empty list of tags is given, since it clears them.
func (a Argument) valueIn(d *Draft) (value reflect.Value, isGiven bool) {
	value = reflect.ValueOf(d).Elem().Field(draftIndexes[a.Name])
	return value, !value.IsZero() && (a.Name != "based_on" || value.Len() > 0)
}

// Arguments returns the arguments that set the fields of s, in the order of Draft.
func (s FieldSet) Arguments() (arguments []Argument) {
	for field := range s.All() {
		arguments = append(arguments, field.descriptor().arguments...)
	}
	slices.SortFunc(arguments, func(a, b Argument) int { return draftIndexes[a.Name] - draftIndexes[b.Name] })
	return arguments
}

// Has reports whether s contains any of fields.
func (s FieldSet) Has(fields FieldSet) bool { return s&fields != 0 }

// All yields each field of s as a set of one.
func (s FieldSet) All() iter.Seq[FieldSet] {
	return func(yield func(FieldSet) bool) {
		for rest := s; rest != 0 && yield(rest&-rest); {
			rest &= rest - 1
		}
	}
}

// descriptor returns the descriptor of the first field of s.
func (s FieldSet) descriptor() *fieldDescriptor {
	return &fieldDescriptors[bits.TrailingZeros32(uint32(s))]
}

// Names returns the names of the fields of s.
func (s FieldSet) Names() (names []string) {
	for field := range s.All() {
		names = append(names, field.descriptor().name)
	}
	return names
}

// ParseField returns the field with the given name.
func ParseField(name string) (FieldSet, bool) {
	index := slices.Index(AllFields.Names(), name)
	return 1 << max(index, 0), index >= 0
}

// GivenFields returns the fields for which d has a value.
func (d *Draft) GivenFields() (given FieldSet) {
	for field := range AllFields.All() {
		for _, argument := range field.descriptor().arguments {
			if _, isGiven := argument.valueIn(d); isGiven {
				given |= field
			}
		}
	}
	return given
}

// WithDefaults returns d with each omitted argument, other than done, taken from defaults.
func (d Draft) WithDefaults(defaults Draft) Draft {
	fields := defaults.GivenFields() &^ FieldDone
	if d.SourceURI != "" && d.SourceURI != defaults.SourceURI { // the default quote applies only to the default source_uri
		fields &^= FieldCitation
	}
	for _, argument := range fields.Arguments() {
		if value, isGiven := argument.valueIn(&d); !isGiven {
			defaultValue, _ := argument.valueIn(&defaults)
			value.Set(defaultValue)
		}
	}
	return d
}

// Equal reports whether f and other are equal in every field.
func (f *Fields) Equal(other *Fields) bool {
	return f.Content == other.Content && f.Diff(other, AllFields) == 0 // most comparisons end at the content
}

var zeroFields Fields

// EraseText clears the fields of f that the ledger stores in body.
func (f *Fields) EraseText(body ledger.FieldSet) {
	for i := range fieldDescriptors {
		if descriptor := &fieldDescriptors[i]; descriptor.body&body != 0 {
			descriptor.copy(f, &zeroFields)
		}
	}
}

// Diff returns those of fields in which f and other differ.
func (f *Fields) Diff(other *Fields, fields FieldSet) (different FieldSet) {
	for field := range fields.All() {
		if !field.descriptor().equal(f, other) {
			different |= field
		}
	}
	return different
}

// CopyFrom sets each of fields to its value in source.
func (f *Fields) CopyFrom(source *Fields, fields FieldSet) {
	for field := range fields.All() {
		field.descriptor().copy(f, source)
	}
}
