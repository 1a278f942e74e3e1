package memory

import (
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

func TestNew_NormalizesDraft(t *testing.T) {
	f := newFields(t, fullDraft())
	expect(t, "type", "commitment", f.Type)
	expect(t, "tags", []string{"uk"}, f.Tags)
	expect(t, "party", &Party{Name: "Globex", Role: "client", AKA: []string{"GBX"}}, f.Party)
	expect(t, "party names", []string{"Globex", "GBX"}, f.Party.Names())
	expect(t, "valid_from", "2026-01-10T00:00:00+02:00", f.From().String())
	expect(t, "valid_to", "2026-04-01T23:59:59.999999+02:00", f.To().String())
	expect(t, "due_at", "2026-03-02 17:00:00 +00:00", f.Deadline().Short())
	expect(t, "due zone", "Europe/London", f.DueZone)
	expect(t, "timeline date", "2026-03-02T17:00:00Z", f.TimelineDate().String())
	expect(t, "secondary texts", []string{"by March", "doc://1", "p. 2", "uk", "jdoe"}, f.SecondaryTexts())
}

func TestNew_AppliesDefaults(t *testing.T) {
	content := strings.Repeat("é", 51)
	f := newFields(t, Draft{Content: content})
	expect(t, "fields", Fields{
		Content: content, Type: "fact", Provenance: "explicit_statement", Source: "claude", Confidence: 0.8, ValidFrom: Always, ValidTo: Forever,
	}, f)
	expect(t, "title", strings.Repeat("é", 50)+"...", f.DisplayTitle())
}

func TestNew_RejectsInvalidDraft(t *testing.T) {
	for expected, draft := range map[string]Draft{
		"content is blank":                     {Content: " "},
		"title has 201 characters":             {Content: "x", Title: strings.Repeat("t", 201)},
		"content is not valid UTF-8":           {Content: "\xff"},
		`memory_type "rumour" is unknown`:      {Content: "x", Type: "rumour"},
		`provenance "guessed" is unknown`:      {Content: "x", Provenance: "guessed"},
		"confidence is 95":                     {Content: "x", Confidence: new(95.0)},
		"control character":                    {Content: "x", Tags: []string{"a\nb"}},
		"party.name is required":               {Content: "x", Party: &Party{Role: "client"}},
		`valid_from "soon" is not a date`:      {Content: "x", ValidFrom: "soon"},
		"valid_to 2026-01-01 is not after":     {Content: "x", ValidFrom: "2026-02-01", ValidTo: "2026-01-01"},
		"due_at is the Unix epoch":             {Content: "x", DueAt: "1970-01-01T00:00:00Z"},
		"done applies only to a commitment":    {Content: "x", Done: new(true)},
		"quote and captured_at require source": {Content: "x", Quote: "q"},
	} {
		t.Run(expected, func(t *testing.T) {
			_, err := testRules.New(draft)
			expectError(t, err, expected)
		})
	}
}

func TestRevise(t *testing.T) {
	base := newFields(t, fullDraft())
	for name, test := range map[string]struct {
		draft   Draft
		changed FieldSet
		warning string
	}{
		"new content resets its source": {Draft{Content: "New."}, ContentFields, "the new content has no citation"},
		"equal content resets nothing":  {Draft{Content: base.Content}, 0, ""},
		"new source_uri drops a quote":  {Draft{SourceURI: "doc://2"}, FieldCitation, "source_uri changed"},
		"none clears": {
			Draft{ValidTo: "none", DueAt: " None ", Party: &Party{Name: "none"}, BasedOn: []string{"none"}},
			FieldValidTo | FieldDueAt | FieldParty | FieldBasedOn, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			revised, err := testRules.Revise(base, test.draft)
			if err != nil {
				t.Fatal(err)
			}
			expect(t, "changed fields", test.changed.Names(), revised.Diff(&base, AllFields).Names())
			if actual := strings.Join(revised.WarningsAfter(&base), " "); !strings.HasPrefix(actual, test.warning) || (actual == "") != (test.warning == "") {
				t.Errorf("warnings = %q, expected %q", actual, test.warning)
			}
		})
	}
}

func TestFieldsOf_RejectsMalformedParty(t *testing.T) {
	e := &ledger.Entry{}
	e.SetText(ledger.Party, "{")
	_, err := FieldsOf(e)
	expectError(t, err, "cannot decode the party")
}

func TestTagSchema_Check(t *testing.T) {
	schema, err := ParseTagSchema(`{"Region": {"values": ["UK", "us"], "required": true}, "team": {}}`)
	if err != nil {
		t.Fatal(err)
	}
	if err := schema.Check([]string{"region:uk", "team:tax", "free"}); err != nil {
		t.Errorf("valid tags: %v", err)
	}
	expectError(t, schema.Check([]string{"team:tax"}), "tags needs a region tag. Add one of region:uk, region:us")
	expectError(t, schema.Check([]string{"region:fr"}), `"region:fr" violates the tag schema`)
	expectError(t, schema.Check([]string{"region:uk", "team:"}), "Use team:<value>")
	_, err = ParseTagSchema(`{"a:b": {}}`)
	expectError(t, err, "contains a colon")
}

func TestSecretPolicy_NamesKindButNotValue(t *testing.T) {
	texts := (&Draft{Content: "x", Quote: "The password is hunter22"}).Texts()
	_, err := RejectSecrets.Check(texts...)
	expectError(t, err, "appears to contain a password, which")
	warnings, _ := WarnOnSecrets.Check(texts...)
	if len(warnings) != 1 || strings.Contains(warnings[0], "hunter22") {
		t.Errorf("warnings = %q, expected one without the secret", warnings)
	}
	if warnings, err := IgnoreSecrets.Check(texts...); warnings != nil || err != nil {
		t.Errorf("policy off gave %q, %v", warnings, err)
	}
}

func TestExternalHash_DependsOnAgent(t *testing.T) {
	first, _ := ExternalHash("a", "id")
	padded, _ := ExternalHash("a", " id ")
	expect(t, "hash of the padded id", first, padded)
	if other, _ := ExternalHash("b", "id"); other == first {
		t.Errorf("two agents have the same hash %s", first)
	}
}

func TestSelector_Covers(t *testing.T) {
	agents := []string{"acme:m47:ann", "acme:m47:bob", "acme:m4711:ann", "globex:m47:ann"}
	for raw, expected := range map[string][]string{
		"acme:m47:ann": agents[:1], "acme:m47:*": agents[:2], "acme:*": agents[:3], "acme:*:ann": {agents[0], agents[2]},
	} {
		t.Run(raw, func(t *testing.T) {
			selector, err := ParseSelector(strings.ToUpper(raw))
			if err != nil {
				t.Fatal(err)
			}
			var actual []string
			for _, agent := range agents {
				if selector.Covers(agent) {
					actual = append(actual, agent)
				}
			}
			expect(t, "agents", expected, actual)
			expect(t, "String", raw, selector.String())
		})
	}
}

func TestScope_WorkspaceOrSelf(t *testing.T) {
	for scope, expected := range map[Scope]Scope{"acme:m:ann": "acme:m:*", "acme:m:*": "acme:m:*", "acme:*": "acme:*", "solo": "solo"} {
		expect(t, string(scope), expected, scope.WorkspaceOrSelf())
	}
}
