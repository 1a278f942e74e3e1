package search

import (
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// Filter narrows recall by a version's own fields. All its bounds are inclusive.
type Filter struct {
	Types         []string // any of
	Tags          []string // all of
	MinConfidence float64
	CitedOnly     bool
	// SourceURI and BasedOn, which is a memory's id, are prefixes if they end in *.
	SourceURI, BasedOn string
	WrittenBy          string
	DueBefore          *memory.Instant
	// From and To bound due_at if there is one, and otherwise valid_from. A memory that has neither does not pass.
	From, To *memory.Instant

	// Since bounds when a version was recorded, which a kept index and the catalogue know without a facet.
	Since *memory.Instant
	// Keep, if set, is one more test. It needs whole views, and the catalogue cannot narrow by it.
	Keep func(v *view.View, i int) bool
}

// fields defines each filter once. The test of a version, the facets of a kept
// index and the catalogue's narrowing all follow from its row.
var fields = []field{
	typedField[string]{
		facet: "\x00t", codec: asText,
		has: func(v *view.Version, test func(string) bool) bool { return test(v.Type) },
		wants: func(f *Filter) []want[string] {
			return wantIf(len(f.Types) > 0, func(kind string) bool { return slices.Contains(f.Types, kind) })
		},
	},
	typedField[string]{
		facet: "\x00g", codec: asText, isShared: true,
		has: func(v *view.Version, test func(string) bool) bool { return slices.ContainsFunc(v.Tags, test) },
		wants: func(f *Filter) (wants []want[string]) {
			for _, tag := range f.Tags {
				wants = append(wants, within(indexfile.Range{Term: tag}))
			}
			return wants
		},
	},
	typedField[string]{
		facet: "\x00s", codec: asText,
		has: func(v *view.Version, test func(string) bool) bool {
			return v.Citation != nil && test(v.Citation.SourceURI)
		},
		wants: func(f *Filter) []want[string] {
			if f.SourceURI == "" && f.CitedOnly {
				return wantPattern("*")
			}
			return wantPattern(f.SourceURI)
		},
	},
	typedField[string]{
		facet: "\x00b", codec: asText,
		has: func(v *view.Version, test func(string) bool) bool {
			return slices.ContainsFunc(v.BasedOn, func(link ledger.Link) bool { return test(link.MemoryID) })
		},
		wants: func(f *Filter) []want[string] { return wantPattern(f.BasedOn) },
	},
	typedField[string]{
		facet: "\x00p", codec: asText,
		has: func(v *view.Version, test func(string) bool) bool { return test(v.Principal) },
		wants: func(f *Filter) []want[string] {
			return wantIf(f.WrittenBy != "", func(name string) bool { return strings.EqualFold(name, f.WrittenBy) })
		},
	},
	typedField[float64]{
		facet: "\x00c", codec: asNumber, isShared: true,
		has: func(v *view.Version, test func(float64) bool) bool { return test(v.Confidence) },
		wants: func(f *Filter) []want[float64] {
			return wantIf(f.MinConfidence > 0, func(confidence float64) bool { return confidence >= f.MinConfidence })
		},
	},
	dueField,
	timelineField,
	startField,
}

var dueField = typedField[memory.Instant]{
	facet: "\x00d", codec: asInstant,
	has: func(v *view.Version, test func(memory.Instant) bool) bool {
		return !v.Done && v.DueAt != memory.NotDue && test(v.DueAt)
	},
	wants: func(f *Filter) []want[memory.Instant] { return wantBetween(nil, f.DueBefore) },
}

var timelineField = typedField[memory.Instant]{
	facet: "\x00l", codec: asInstant,
	has: func(v *view.Version, test func(memory.Instant) bool) bool {
		return v.TimelineDate() != memory.Always && test(v.TimelineDate())
	},
	wants: func(f *Filter) []want[memory.Instant] { return wantBetween(f.From, f.To) },
}

// startField is no filter. The catalogue uses its facets to order by valid_from, and to find the events of a period.
var startField = typedField[memory.Instant]{
	facet: "\x00f", codec: asInstant,
	has: func(v *view.Version, test func(memory.Instant) bool) bool {
		return v.ValidFrom != memory.Always && test(v.ValidFrom)
	},
	wants: func(*Filter) []want[memory.Instant] { return nil },
}

// FacetFilters returns what the filter asks of a version's fields. One passes if it meets them all, and Since and Keep.
func (f *Filter) FacetFilters() (demands []FacetFilter) {
	for _, row := range fields {
		demands = append(demands, row.demands(f)...)
	}
	return demands
}

// IsZero reports whether the filter lets everything pass.
func (f *Filter) IsZero() bool { return f.Since == nil && f.Keep == nil && f.FacetFilters() == nil }

// passing returns the test of whether a version of x passes.
func (f *Filter) passing(x *Index, at view.ReadTime) func(i int) bool {
	demands := f.FacetFilters()
	meetsOwn := x.meeting(slices.DeleteFunc(slices.Clone(demands), func(d FacetFilter) bool { return d.isShared }))
	meetsShared := func(int) bool { return true }
	if shared := slices.DeleteFunc(demands, func(d FacetFilter) bool { return !d.isShared }); len(shared) > 0 {
		meets := x.meeting(shared)
		meetsShared = func(i int) bool { return meets(x.View.SharedSource(i, at)) }
	}
	return func(i int) bool {
		return (f.Since == nil || x.View.Recorded(i) >= *f.Since) && meetsOwn(i) && meetsShared(i) && (f.Keep == nil || f.Keep(x.View, i))
	}
}
