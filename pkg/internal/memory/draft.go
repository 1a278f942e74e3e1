package memory

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// Draft holds a memory's unvalidated fields from a request. A zero value means that the field was omitted.
type Draft struct {
	Content    string   `json:"content,omitzero"`
	Type       string   `json:"memory_type,omitzero"`
	Title      string   `json:"title,omitzero"`
	Tags       []string `json:"tags,omitzero"`
	Confidence *float64 `json:"confidence,omitzero"`
	Provenance string   `json:"provenance,omitzero"`
	Source     string   `json:"source,omitzero"`
	SourceURI  string   `json:"source_uri,omitzero"`
	SourceSpan string   `json:"source_span,omitzero"`
	Quote      string   `json:"quote,omitzero"`
	CapturedAt string   `json:"captured_at,omitzero"`
	ValidFrom  string   `json:"valid_from,omitzero"`
	ValidTo    string   `json:"valid_to,omitzero"`
	DueAt      string   `json:"due_at,omitzero"`
	Done       *bool    `json:"done,omitzero"`
	Pinned     *bool    `json:"pinned,omitzero"`
	Party      *Party   `json:"party,omitzero"`
	// BasedOn lists memory ids, or the single value "none". Links holds the resolved ids.
	BasedOn []string      `json:"based_on,omitzero"`
	Links   []ledger.Link `json:"-"`
	// ExternalID is the caller's id for the memory. It is not a field of a version.
	ExternalID string `json:"external_id,omitzero"`
}

// Rules holds a deployment's settings for parsing and validating drafts.
type Rules struct {
	Zone    *time.Location
	Tags    TagSchema
	Secrets SecretPolicy
	// Now is the reference time for relative dates. If it is zero, they are an error.
	Now time.Time
}

var errBlankContent = apierror.Invalid("content is blank. Pass 1 to %d characters.", MaxContentChars)

var defaultFields = Fields{
	Type: Types[0], Provenance: Provenances[0], Source: DefaultSource, Confidence: DefaultConfidence, ValidFrom: Always, ValidTo: Forever,
}

// New validates d and returns the fields of a new memory's first version.
func (r Rules) New(d Draft) (Fields, error) {
	f := defaultFields
	if d.Content == "" {
		return f, errBlankContent
	}
	if err := r.applyDraft(&f, d); err != nil {
		return f, err
	}
	return f, cmp.Or(f.CheckValidity(), r.Tags.Check(f.Tags))
}

// Revise returns base with the values of d. New content resets those ContentFields that d does not give.
// The caller decides to which periods the result applies, and so checks its validity.
func (r Rules) Revise(base Fields, d Draft) (Fields, error) {
	f := base
	if d.Content != "" && d.Content != base.Content {
		f.CopyFrom(&defaultFields, ContentFields)
	}
	if f.Citation != nil && d.SourceURI != "" && d.SourceURI != f.Citation.SourceURI {
		f.Citation = nil // its quote, span and date belong to the previous source_uri
	}
	err := r.applyDraft(&f, d)
	if err != nil || d.Tags == nil { // a tag schema that was adopted later must not block other changes
		return f, err
	}
	return f, r.Tags.Check(f.Tags)
}

// CheckValidity returns an error unless ValidFrom is before ValidTo.
func (f *Fields) CheckValidity() error {
	if f.ValidTo <= f.ValidFrom {
		return apierror.Invalid("valid_to %s is not after valid_from %s, so the period would end before it starts. Pass a later valid_to or an earlier valid_from.", f.To().Short(), f.From().Short())
	}
	return nil
}

// applyDraft validates each field that is set in d, and copies it to f.
func (r Rules) applyDraft(f *Fields, d Draft) (err error) {
	if d.Content != "" && strings.TrimSpace(d.Content) == "" {
		return errBlankContent
	}
	if err := cmp.Or(CheckText("content", d.Content, MaxContentChars), CheckText("title", d.Title, maxLabelChars), CheckText("source", d.Source, maxLabelChars)); err != nil {
		return err
	}
	f.Content, f.Title, f.Source = cmp.Or(d.Content, f.Content), cmp.Or(d.Title, f.Title), cmp.Or(d.Source, f.Source)
	if f.Type, err = ParseEnum("memory_type", cmp.Or(d.Type, f.Type), Types); err != nil {
		return err
	}
	if f.Provenance, err = ParseEnum("provenance", cmp.Or(d.Provenance, f.Provenance), Provenances); err != nil {
		return err
	}
	if d.Confidence != nil {
		if err := CheckFraction("confidence", *d.Confidence); err != nil {
			return err
		}
		f.Confidence = math.Abs(*d.Confidence) // -0 is 0
	}
	if d.Tags != nil {
		if f.Tags, err = ParseTags(d.Tags); err != nil {
			return err
		}
	}
	if d.Pinned != nil {
		f.Pinned = *d.Pinned
	}
	if len(d.BasedOn) > 0 {
		f.BasedOn = d.Links
	}
	if d.Party != nil {
		if f.Party, err = d.Party.normalize(); err != nil {
			return err
		}
	}
	return cmp.Or(r.SetValidity(f, d), r.applyDeadline(f, d), r.applyCitation(f, d))
}

// SetValidity sets in f the valid_from and valid_to that d gives.
func (r Rules) SetValidity(f *Fields, d Draft) error {
	if d.ValidFrom != "" {
		from, _, err := r.ParseDates("valid_from", d.ValidFrom)
		if err != nil {
			return err
		}
		f.SetFrom(from)
	}
	if IsNone(d.ValidTo) {
		f.SetTo(Date{At: Forever})
	} else if d.ValidTo != "" {
		_, to, err := r.ParseDates("valid_to", d.ValidTo)
		if err != nil {
			return err
		}
		f.SetTo(to)
	}
	return nil
}

// IsNone reports whether text is "none", the value that clears a field.
func IsNone(text string) bool { return strings.EqualFold(strings.TrimSpace(text), "none") }

func (r Rules) applyDeadline(f *Fields, d Draft) error {
	if IsNone(d.DueAt) {
		f.CopyFrom(&defaultFields, FieldDueAt)
	} else if d.DueAt != "" {
		span, err := r.parseSpan("due_at", d.DueAt)
		if err != nil {
			return err
		}
		due := DateOf(span.End)
		if due.At == NotDue {
			return apierror.Invalid("due_at is the Unix epoch, which denotes a missing date. Pass the actual date, or none.")
		}
		if due.At != f.DueAt { // repeating the stored instant, as an offset, keeps its zone
			f.DueAt, f.Offsets.Due, f.DueZone = due.At, due.Offset, zoneName(span.End)
		}
	}
	if d.Done == nil {
		return nil
	}
	if *d.Done && !f.Done && !f.IsTask() {
		return apierror.Invalid("done applies only to a commitment, a goal or a memory with due_at, and this is a %s. If it is no longer true, retract it.", f.Type)
	}
	f.Done = *d.Done
	return nil
}

// IsTask reports whether Done can be set: f is a commitment or a goal, or has a deadline.
func (f *Fields) IsTask() bool {
	return f.Type == "commitment" || f.Type == "goal" || f.DueAt != NotDue
}

func (r Rules) applyCitation(f *Fields, d Draft) error {
	if d.SourceURI+d.SourceSpan+d.Quote+d.CapturedAt == "" {
		return nil
	}
	c := f.citationOrZero()
	c.SourceURI, c.SourceSpan, c.Quote = cmp.Or(d.SourceURI, c.SourceURI), cmp.Or(d.SourceSpan, c.SourceSpan), cmp.Or(d.Quote, c.Quote)
	if c.SourceURI == "" {
		return apierror.Invalid("source_span, quote and captured_at require source_uri. Add source_uri, or omit them.")
	}
	if d.CapturedAt != "" {
		captured, _, err := r.ParseDates("captured_at", d.CapturedAt)
		if err != nil {
			return err
		}
		c.CapturedAt = captured.String()
	}
	f.Citation = &c
	return cmp.Or(CheckText("source_uri", c.SourceURI, maxURIChars), CheckText("source_span", c.SourceSpan, maxLabelChars), CheckText("quote", c.Quote, MaxContentChars))
}
