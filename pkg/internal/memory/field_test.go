package memory

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

func expect[T any](t *testing.T, name string, expected, actual T) {
	t.Helper()
	if diff := cmp.Diff(expected, actual, cmp.AllowUnexported(ledger.Offset{})); diff != "" {
		t.Errorf("%s (-expected +actual):\n%s", name, diff)
	}
}

func expectError(t *testing.T, err error, substring string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), substring) {
		t.Errorf("error = %v, expected one that contains %q", err, substring)
	}
}

var testRules = Rules{Zone: time.FixedZone("", 2*3600)}

// fullDraft returns a draft in which every field is set.
func fullDraft() Draft {
	return Draft{
		Content: "File the reply.", Type: "Commitment", Title: "Reply", Tags: []string{"UK", "uk", " "}, Confidence: new(0.5),
		Provenance: "observed", Source: "jdoe", SourceURI: "doc://1", SourceSpan: "p. 2", Quote: "by March", CapturedAt: "2026-01-05",
		ValidFrom: "2026-01-10", ValidTo: "2026-04-01", DueAt: "2026-03-02 17:00 Europe/London", Done: new(true), Pinned: new(true),
		Party:   &Party{Name: " Globex ", Role: "Client", AKA: []string{"GBX", "GBX", ""}},
		BasedOn: []string{"m0"}, Links: []ledger.Link{{Agent: "a", MemoryID: "m0", Version: 1}}, ExternalID: "x1",
	}
}

func newFields(t *testing.T, d Draft) Fields {
	t.Helper()
	fields, err := testRules.New(d)
	if err != nil {
		t.Fatal(err)
	}
	return fields
}

func TestFieldDescriptors_CoverEveryFieldOfFields(t *testing.T) {
	full := newFields(t, fullDraft())
	for field, value := range reflect.ValueOf(full).Fields() {
		if value.IsZero() {
			t.Errorf("fullDraft does not set Fields.%s", field.Name)
		}
	}
	var copied Fields
	copied.CopyFrom(&full, AllFields)
	expect(t, "copy of every row", full, copied)

	for field := range AllFields.All() {
		t.Run(field.Names()[0], func(t *testing.T) {
			changed := full
			changed.CopyFrom(&Fields{}, field)
			expect(t, "Diff", field.Names(), changed.Diff(&full, AllFields).Names())
			if changed.Equal(&full) {
				t.Error("Equal ignores the field")
			}
			parsed, _ := ParseField(field.Names()[0])
			expect(t, "ParseField", field, parsed)
		})
	}
}

func TestFieldDescriptors_CoverEveryFieldOfDraft(t *testing.T) {
	kinds := map[string]string{"string": "string", "[]string": "array", "*float64": "number", "*bool": "boolean", "*memory.Party": "object"}
	var expected, actual []string
	for field := range reflect.TypeFor[Draft]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !slices.Contains([]string{"-", "external_id"}, name) {
			expected = append(expected, name+": "+kinds[field.Type.String()])
		}
	}
	for _, argument := range AllFields.Arguments() {
		actual = append(actual, argument.Name+": "+argument.Kind)
	}
	expect(t, "arguments", expected, actual)
}

func TestGivenFields(t *testing.T) {
	for name, test := range map[string]struct {
		draft    Draft
		expected FieldSet
	}{
		"every argument":          {fullDraft(), AllFields},
		"empty tags clear them":   {Draft{Tags: []string{}}, FieldTags},
		"empty based_on":          {Draft{BasedOn: []string{}}, 0},
		"false is a value":        {Draft{Pinned: new(false)}, FieldPinned},
		"one part of a citation":  {Draft{Quote: "q"}, FieldCitation},
		"external_id is no field": {Draft{ExternalID: "x"}, 0},
	} {
		t.Run(name, func(t *testing.T) { expect(t, "fields", test.expected.Names(), test.draft.GivenFields().Names()) })
	}
}

func TestWithDefaults(t *testing.T) {
	inherited := fullDraft()
	inherited.Done, inherited.Links, inherited.ExternalID = nil, nil, ""
	expect(t, "empty draft", inherited, Draft{}.WithDefaults(fullDraft()))

	defaults := Draft{Type: "goal", Tags: []string{"a"}, SourceURI: "doc://1", Quote: "q"}
	expect(t, "own values and another document", Draft{Type: "goal", Tags: []string{}, SourceURI: "doc://2"},
		Draft{Tags: []string{}, SourceURI: "doc://2"}.WithDefaults(defaults))
	expect(t, "same document", "q", Draft{SourceURI: "doc://1"}.WithDefaults(defaults).Quote)
}

func TestEraseText_MatchesEntryWithoutThatBodyField(t *testing.T) {
	full := newFields(t, fullDraft())
	for body := range ledger.AllFields.All() {
		t.Run(body.String(), func(t *testing.T) {
			e := full.Entry(ledger.Remember, "m1", 1)
			e.Body[body] = ledger.Text{}
			expected, err := FieldsOf(e)
			if err != nil {
				t.Fatal(err)
			}
			actual := full
			actual.EraseText(body.Set())
			expect(t, "fields", expected, actual)
		})
	}
}

func TestEqual_IgnoresRepresentation(t *testing.T) {
	a := newFields(t, Draft{Content: "x", Tags: []string{"a", "b"}, SourceURI: "u", CapturedAt: "2026-01-05T02:00:00+02:00"})
	b := newFields(t, Draft{Content: "x", Title: "x", Tags: []string{"b", "a"}, SourceURI: "u", CapturedAt: "2026-01-05T00:00:00Z"})
	if !a.Equal(&b) || a.Scalars() != b.Scalars() {
		t.Errorf("fields differ in %v", a.Diff(&b, AllFields).Names())
	}
}
