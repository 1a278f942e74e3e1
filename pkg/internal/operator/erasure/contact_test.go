package erasure_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
)

func TestEraseAndSubject_ListContactVariantsAsNearMatches(t *testing.T) {
	for name, test := range map[string]struct{ content, pattern, expected string }{
		"national finds international":  {"Call +44 7700 900123", "07700 900123", "+44 7700 900123"},
		"international finds national":  {"Call 07700 900123.", "+44 7700 900123", "07700 900123"},
		"no separators":                 {"tel:+447700900123", "07700-900-123", "+447700900123"},
		"call prefix":                   {"Call 0044 7700 900123", "+44 7700 900123", "0044 7700 900123"},
		"trunk prefix in parentheses":   {"Call +44 (0)7700 900123", "+447700900123", "+44 (0)7700 900123"},
		"no trunk prefix":               {"Call (202) 555-0143", "+1 202 555 0143", "(202) 555-0143"},
		"trunk prefix other than zero":  {"Call 8 916 555-01-43", "+7 916 555 0143", "8 916 555-01-43"},
		"eight digits":                  {"Ring 22 34 56 78", "+47 2234 5678", "22 34 56 78"},
		"followed by another number":    {"Call 07700 900123 9am", "+44 7700 900123", "07700 900123 9"},
		"another phone number":          {"Call +44 7700 900124", "07700 900123", ""},
		"address finds tagged address":  {"Write to ina.borg+bills@example.org.", "ina.borg@example.org", "ina.borg+bills@example.org"},
		"tagged address finds address":  {"Write to Ina.Borg@example.org", "ina.borg+bills@example.org", "Ina.Borg@example.org"},
		"tagged address finds next tag": {"Write to ina.borg+news@example.org", "ina.borg+bills@example.org", "ina.borg+news@example.org"},
		"another domain":                {"Write to ina.borg+bills@example.net", "ina.borg@example.org", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			id := w.Remember(test.content)
			var expected []erasure.NearMatchText
			if test.expected != "" {
				near := erasure.NearMatch{AgentID: jdoe, MemoryID: id, Version: 1, Field: "content", Match: "similar"}
				expected = append(expected, erasure.NearMatchText{NearMatch: near, Words: test.expected})
			}
			report, err := api.Subject(t.Context(), w.Client(), matching(test.pattern))
			w.RequireNoError(err)
			if diff := cmp.Diff(expected, report.NearPreview); diff != "" {
				t.Errorf("subject (-expected +actual):\n%s", diff)
			}
			preview, _ := erase(w, w.Client(), matching(test.pattern))
			if diff := cmp.Diff(expected, preview.NearPreview); diff != "" {
				t.Errorf("erase (-expected +actual):\n%s", diff)
			}
		})
	}
}
