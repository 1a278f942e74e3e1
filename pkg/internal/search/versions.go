package search

import (
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// These are all that a search asks of a version beyond its stub and its terms. An outline answers without the text.

func traitsOf(content string) traits {
	return traits{asks: strings.Contains(content, "?") || strings.Contains(content, "？"), endsAsking: strings.HasSuffix(content, "?")}
}

func (x *Index) traitsAt(i int) traits {
	if x.outline != nil {
		return x.outline.traits[i]
	}
	return traitsOf(x.View.Version(i).Content)
}

// sameContent compares two versions of one memory.
func (x *Index) sameContent(i, j int) bool {
	if x.outline == nil {
		return x.View.Version(i).Content == x.View.Version(j).Content
	}
	first := func(i int) int {
		if earlier, repeats := x.outline.wordings[i]; repeats {
			return earlier
		}
		return i
	}
	return first(i) == first(j)
}

func (x *Index) seqAt(i int) uint64 {
	if x.outline != nil {
		return x.outline.seqs[i]
	}
	return x.View.Version(i).Seq
}

// idAt returns "" for an outline.
func (x *Index) idAt(i int) string {
	if x.outline != nil {
		return ""
	}
	return x.View.Version(i).ID
}

// meeting returns the test of whether a version meets some demands.
func (x *Index) meeting(demands []FacetFilter) func(i int) bool {
	if x.outline != nil {
		return x.outline.meeting(demands)
	}
	return func(i int) bool { return meetsAll(x.View.Version(i), demands) }
}

// dates returns a function that gives the value of a date field for a version, and whether it has one.
func (x *Index) dates(field typedField[memory.Instant]) func(i int) (memory.Instant, bool) {
	inFile, loaded := map[int]memory.Instant{}, x.View.Version
	firstLoaded := 0
	if o := x.outline; o != nil {
		firstLoaded, loaded = o.inFile(), func(i int) *view.Version { return &o.tail[i-o.inFile()] }
		o.eachWith(FacetFilter{Range: indexfile.Range{Term: field.facet, Prefix: true}}, func(i int, facet string) { inFile[i] = field.valueIn(facet) })
	}
	return func(i int) (date memory.Instant, ok bool) {
		if i < firstLoaded {
			date, ok = inFile[i]
			return date, ok
		}
		ok = field.has(loaded(i), func(value memory.Instant) bool { date = value; return true })
		return date, ok
	}
}
