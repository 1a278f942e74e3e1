// Package memory defines a memory's fields and validates them.
//
// A Draft is a writer's input. Rules.New and Rules.Revise validate it and return Fields, the content of one version.
// Fields.Entry and FieldsOf convert to and from ledger entries. A FieldSet selects fields to compare or copy.
// Scope and Selector identify sets of agents, and Instant and Date represent times.
package memory

import (
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// Types lists the values of memory_type, the default first.
var Types = []string{"fact", "preference", "goal", "decision", "commitment", "instruction", "relationship",
	"context", "observation", "event", "artifact", "learning", "error"}

// Provenances lists the values of provenance, the default first.
var Provenances = []string{explicitStatement, "inferred", "observed", "validated", Corrected, "imported"}

// Patterns lists the values of an agent's pattern, the default first.
var Patterns = []string{"support", "project", "tool"}

const (
	explicitStatement = "explicit_statement"
	// Corrected is the provenance of a version that declares its predecessor wrong on every date.
	Corrected = "corrected"
)

// Defaults for omitted fields.
const (
	DefaultSource     = "claude"
	DefaultConfidence = 0.8
)

// Citation identifies the source document of a memory.
type Citation struct {
	SourceURI  string `json:"source_uri"`
	SourceSpan string `json:"source_span,omitempty"`
	Quote      string `json:"quote,omitempty"`
	CapturedAt string `json:"captured_at,omitempty"`
}

// inUTC returns c with CapturedAt in UTC, so that equal instants compare equal.
func (c Citation) inUTC() Citation {
	if c.CapturedAt == "" || strings.HasSuffix(c.CapturedAt, "Z") {
		return c
	}
	if captured, err := time.Parse(time.RFC3339, c.CapturedAt); err == nil {
		c.CapturedAt = At(captured, Always).String()
	}
	return c
}

// Fields holds the content and attributes of one version of a memory.
type Fields struct {
	Content    string
	Title      string // empty unless set explicitly
	Type       string
	Provenance string
	Source     string
	Tags       []string  // deduplicated, in input order
	Citation   *Citation // immutable: versions share it
	Confidence float64
	ValidFrom  Instant
	ValidTo    Instant // inclusive
	DueAt      Instant // inclusive, or NotDue
	Offsets    ledger.Offsets
	DueZone    string // the IANA name of the time zone in which DueAt was given, if it has one
	Done       bool
	Pinned     bool
	Party      *Party        // immutable
	BasedOn    []ledger.Link // immutable
}

// NotDue is the DueAt of a memory that has no deadline.
const NotDue Instant = 0

// Due returns when the memory is due, or Forever.
func (f *Fields) Due() Instant {
	if f.DueAt == NotDue {
		return Forever
	}
	return f.DueAt
}

// Scalars holds the comparable fields of a version, for hashing. Equal fields give equal Scalars.
type Scalars struct {
	content, title, kind, provenance, source, party string
	citation                                        Citation
	confidence                                      float64
	from, to, due                                   Instant
	done, pinned                                    bool
}

// Scalars returns the comparable fields of f. A title that equals the derived one counts as empty.
func (f *Fields) Scalars() Scalars {
	return Scalars{
		content: f.Content, title: f.ExplicitTitle(), kind: f.Type, provenance: f.Provenance, source: f.Source,
		citation: f.citationOrZero().inUTC(), confidence: f.Confidence, from: f.ValidFrom, to: f.ValidTo, due: f.DueAt,
		done: f.Done, pinned: f.Pinned, party: f.Party.encode(),
	}
}

// HasSameSubstance reports whether f and g have equal content, dates, Done and party. It ignores tags, confidence and source.
func (f *Fields) HasSameSubstance(g *Fields) bool {
	sameDates := f.ValidFrom == g.ValidFrom && f.ValidTo == g.ValidTo && f.DueAt == g.DueAt
	return f.Content == g.Content && sameDates && f.Done == g.Done && f.HasSameParty(g)
}

// IsEvent reports whether the memory is of type event, whose date is ValidFrom.
func (f *Fields) IsEvent() bool { return f.Type == "event" }

// HasSinglePeriod reports whether an update replaces the memory whole, as it does an event or a deadline.
func (f *Fields) HasSinglePeriod() bool { return f.IsEvent() || f.DueAt != NotDue }

// TimelineDate returns DueAt if there is one, and otherwise ValidFrom, which may be Always.
func (f *Fields) TimelineDate() Instant {
	if f.DueAt != NotDue {
		return f.DueAt
	}
	return f.ValidFrom
}

// HasSameParty reports whether f and g have equal parties, or both have none.
func (f *Fields) HasSameParty(g *Fields) bool { return f.Party.encode() == g.Party.encode() }

// SecondaryTexts returns the non-empty citation texts, tags and non-default source. Recall does not search them.
func (f *Fields) SecondaryTexts() []string {
	c := f.citationOrZero()
	texts := append([]string{c.Quote, c.SourceURI, c.SourceSpan}, f.Tags...)
	if f.Source != DefaultSource {
		texts = append(texts, f.Source)
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// FilesRoot is the root directory of the memory tool.
const FilesRoot = "/memories"

// IsFile reports whether the memory is a file of the memory tool. Its source is then its path.
func (f *Fields) IsFile() bool {
	return f.Type == "artifact" && strings.HasPrefix(f.Source, FilesRoot+"/")
}

// HasTags reports whether f.Tags contains every element of tags.
func (f *Fields) HasTags(tags []string) bool {
	return !slices.ContainsFunc(tags, func(tag string) bool { return !slices.Contains(f.Tags, tag) })
}

func (f *Fields) citationOrZero() Citation {
	if f.Citation == nil {
		return Citation{}
	}
	return *f.Citation
}

// DisplayTitle returns Title, or a prefix of Content if Title is empty.
func (f *Fields) DisplayTitle() string {
	if f.Title != "" {
		return f.Title
	}
	return f.derivedTitle()
}

// ExplicitTitle returns Title, or "" if it equals the title derived from Content.
func (f *Fields) ExplicitTitle() string {
	if f.Title == "" || f.Title == f.derivedTitle() {
		return ""
	}
	return f.Title
}

func (f *Fields) derivedTitle() string {
	const length = 50
	count := 0
	for i := range f.Content {
		if count == length {
			return f.Content[:i] + "..."
		}
		count++
	}
	return f.Content
}

// Warnings returns the non-fatal validation messages for f.
func (f *Fields) Warnings() []string {
	if f.Provenance == explicitStatement || f.Provenance == Corrected {
		return f.citationWarnings()
	}
	return nil
}

func (f *Fields) citationWarnings() []string {
	if f.Confidence >= 0.95 && f.Citation == nil {
		return []string{"confidence of 0.95 or more is meant for cited text. Add source_uri and quote, or use 0.8."}
	}
	return nil
}

// WarningsAfter is Warnings for a version that replaces previous. It also reports a dropped citation.
func (f *Fields) WarningsAfter(previous *Fields) []string {
	if previous.Citation != nil && f.Citation == nil {
		return append(f.citationWarnings(), "the new content has no citation, since the old one was for the old words. If it still applies, give source_uri and quote again.")
	}
	before, after := previous.citationOrZero(), f.citationOrZero()
	lost := before.Quote != "" && after.Quote == "" ||
		before.SourceSpan != "" && after.SourceSpan == "" ||
		before.CapturedAt != "" && after.CapturedAt == ""
	if lost && before.SourceURI != after.SourceURI {
		return []string{"source_uri changed, so the old quote, source_span and captured_at were dropped. Give them again for the new document."}
	}
	return f.Warnings()
}

// Canonical returns the element of values that matches text, ignoring case and separators, and whether there is one.
func Canonical(values []string, text string) (string, bool) {
	i := slices.Index(values, text)
	if i < 0 {
		i = slices.Index(values, strings.NewReplacer(" ", "_", "-", "_").Replace(FoldCase(text)))
	}
	if i < 0 {
		return text, false
	}
	return values[i], true
}
