package parse

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

func TestRows_InfersCreatedAt(t *testing.T) {
	for text, expected := range map[string]string{
		"content,Date added\na,2025-03-01\n":                               "2025-03-01",
		"content,Decided on\na,1 March 2025\n":                             "1 March 2025",
		"content,Hearing date,Time,Decided\na,2025-03-01,10:30,by Ann\n":   "none",
		"content,Added,Created\na,2025-03-01,2025-01-01\n":                 "2025-01-01",
		`{"content":"a","ts":1771943534}`:                                  "1771943534",
		`{"content":"a","metadata":{"created_at":"2025-03-01T09:00:00Z"}}`: "2025-03-01T09:00:00Z",
		`{"name":"a","entityType":"b","observations":["[2025-03-01] c"]}`:  "none 2025-03-01",
		"- 2025-03-01: a\n- **2025-03-02** b\n- 2999-01-01: c":             "2025-03-01 2025-03-02 none",
		"- 2025-03-01 was a holiday\n- [ ] 2025-03-02: file":               "none none",
		"# 2025-03-01\n- a\n## Calls\n- b\n# Later\n- c":                   "2025-03-01 2025-03-01 none",
	} {
		t.Run(fmt.Sprintf("%.40s", text), func(t *testing.T) {
			var dates []string
			for row, err := range new(File).Rows(strings.NewReader(text)) {
				if err = cmp.Or(err, row.Err); err != nil {
					t.Fatalf("%q: %v", text, err)
				}
				dates = append(dates, cmp.Or(row.CreatedAt, "none"))
			}
			if actual := strings.Join(dates, " "); actual != expected {
				t.Errorf("%q: got %s, expected %s", text, actual, expected)
			}
		})
	}
}

func TestRows_ReadsFutureValidFromInMetadata(t *testing.T) {
	const dates = `"valid_from":"2999-01-01","due_at":"2999-01-05"`
	for text, expected := range map[string]string{
		`{"content":"a","metadata":{` + dates + `}}`: `{"content":"a",` + dates + `}`,
		// A compact recall hit.
		`{"id":"1","content":"a","principal":"p","metadata":{"memory_type":"goal",` + dates + `}}`: `"goal"`,
	} {
		t.Run(fmt.Sprintf("%.40s", text), func(t *testing.T) {
			if actual, _ := parseText(text, Options{}); !strings.Contains(actual, expected) || !strings.Contains(actual, dates) {
				t.Errorf("%s: got %s", text, actual)
			}
		})
	}
}
