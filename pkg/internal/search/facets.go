package search

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// field is something that a Filter can ask about. A facet is a term that stands for one of its values,
// so that kept data can apply the filter without the versions. Each starts with a byte that no word has.
type field interface {
	eachFacet(v *view.Version, visit func(string))
	demands(f *Filter) []FacetFilter
}

type typedField[T any] struct {
	facet string
	codec[T]
	// isShared marks one of memory.SharedFields, which is read from the latest version.
	isShared bool
	// has reports whether any of a version's values passes a test.
	has func(v *view.Version, test func(T) bool) bool
	// wants returns what a filter asks for. A version needs a value for each.
	wants func(f *Filter) []want[T]
}

// codec writes a value into a facet, and reads it back.
type codec[T any] struct {
	format func(T) string
	parse  func(string) T
}

var (
	asText   = codec[string]{func(text string) string { return text }, func(text string) string { return text }}
	asNumber = codec[float64]{
		func(n float64) string { return strconv.FormatFloat(n, 'g', -1, 64) },
		func(text string) float64 { n, _ := strconv.ParseFloat(text, 64); return n },
	}
	asInstant = codec[memory.Instant]{
		func(at memory.Instant) string { return strconv.FormatInt(int64(at), 10) },
		func(text string) memory.Instant { n, _ := strconv.ParseInt(text, 10, 64); return memory.Instant(n) },
	}
)

// want is a test of a value, and where among the written values those that pass it lie.
type want[T any] struct {
	among indexfile.Range
	test  func(T) bool
}

func wantIf[T any](asked bool, test func(T) bool) []want[T] {
	if !asked {
		return nil
	}
	return []want[T]{{indexfile.Range{Prefix: true}, test}}
}

func within(r indexfile.Range) want[string] { return want[string]{r, r.Has} }

func wantPattern(pattern string) []want[string] {
	if pattern == "" {
		return nil
	}
	start, isOpen := strings.CutSuffix(pattern, "*")
	return []want[string]{within(indexfile.Range{Term: start, Prefix: isOpen})}
}

func wantBetween(from, to *memory.Instant) []want[memory.Instant] {
	return wantIf(from != nil || to != nil, func(at memory.Instant) bool {
		return (from == nil || at >= *from) && (to == nil || at <= *to)
	})
}

// FacetFilter is met by a version that has any facet in its range which it Accepts.
type FacetFilter struct {
	indexfile.Range
	Accepts  func(facet string) bool
	metBy    func(v *view.Version) bool
	isShared bool
}

func (t typedField[T]) demands(f *Filter) (demands []FacetFilter) {
	for _, w := range t.wants(f) {
		demands = append(demands, t.demand(w))
	}
	return demands
}

func (t typedField[T]) demand(w want[T]) FacetFilter {
	return FacetFilter{
		Range:    indexfile.Range{Term: t.facet + w.among.Term, Prefix: w.among.Prefix},
		Accepts:  func(facet string) bool { return w.test(t.valueIn(facet)) },
		metBy:    func(v *view.Version) bool { return t.has(v, w.test) },
		isShared: t.isShared,
	}
}

func (t typedField[T]) valueIn(facet string) T { return t.parse(facet[len(t.facet):]) }

func (t typedField[T]) eachFacet(v *view.Version, visit func(string)) {
	t.has(v, func(value T) bool {
		visit(t.facet + t.format(value))
		return false
	})
}

func meetsAll(v *view.Version, demands []FacetFilter) bool {
	return !slices.ContainsFunc(demands, func(d FacetFilter) bool { return !d.metBy(v) })
}

// labelFacet is for the words of tags and citations, which make no match but explain a miss.
const labelFacet = "\x00w"

func eachFacet(version *view.Version, visit func(string)) {
	for _, row := range fields {
		row.eachFacet(version, visit)
	}
	labels := strings.Join(version.Tags, " ")
	if c := version.Citation; c != nil {
		labels += " " + c.SourceURI + " " + c.SourceSpan + " " + c.Quote
	}
	for _, word := range PlainWords(labels) {
		visit(labelFacet + word)
	}
}

// PlainWords splits text into lower-case words, with no stemming.
func PlainWords(text string) []string {
	isGap := func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) }
	return strings.FieldsFunc(strings.ToLower(text), isGap)
}

// Labels returns the facets of a version whose tags or citation have a word of the query.
func (q *Query) Labels() (labels []indexfile.Range) {
	words := slices.Compact(slices.Sorted(slices.Values(PlainWords(q.Text))))
	for _, word := range words[:min(len(words), maxTerms)] {
		labels = append(labels, indexfile.Range{Term: labelFacet + word})
	}
	return labels
}

// DateFacets returns the demand for the date that order sorts by, between two instants, either of which may be nil.
func DateFacets(order Order, from, to *memory.Instant) FacetFilter {
	return order.field().demand(wantBetween(cmp.Or(from, new(memory.Always)), to)[0])
}

// DateIn returns the date in a facet that a demand of DateFacets accepts.
func DateIn(facet string) memory.Instant { return startField.valueIn(facet) }
