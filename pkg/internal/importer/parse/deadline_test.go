package parse

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// parsedRow has the fields of a row that these tests compare.
type parsedRow struct {
	Content, DueAt, CreatedAt, AgentID string
	Tags                               []string
}

func parseRows(t *testing.T, options Options, text string) (rows []parsedRow) {
	t.Helper()
	for row, err := range (&File{Options: options}).Rows(strings.NewReader(text)) {
		if err != nil || row.Err != nil {
			t.Fatalf("file error: %v; row error: %v", err, row.Err)
		}
		rows = append(rows, parsedRow{row.Content, row.DueAt, row.CreatedAt, row.AgentID, row.Tags})
	}
	return rows
}

func TestRows_ReadsDeadlinesDatesAndStatuses(t *testing.T) {
	for name, test := range map[string]struct {
		file, text string
		expected   []parsedRow
	}{
		"deadline in a column's name": {"a.csv", "content,Reply due by\na,4 March 2031", []parsedRow{{Content: "a", DueAt: "4 March 2031"}}},
		"amount that is due":          {"a.csv", "content,Amount due\na,20310304", []parsedRow{{Content: "a (Amount due: 20310304)"}}},
		"deadline with a remark": {"a.csv", "content,Filing deadline\na,2031-03-04 (extended)\nb,by 4 March 2031 at the latest\nc,30 days after service", []parsedRow{
			{Content: "a", DueAt: "2031-03-04 (extended)"}, {Content: "b", DueAt: "by 4 March 2031 at the latest"},
			{Content: "c (Filing deadline: 30 days after service)"},
		}},
		"amount with a date": {"a.csv", "content,Amount due\na,90 since 2031-03-04", []parsedRow{{Content: "a (Amount due: 90 since 2031-03-04)"}}},
		"former deadline":    {"a.csv", "content,Original deadline\na,2031-03-04", []parsedRow{{Content: "a (Original deadline: 2031-03-04)"}}},
		"due column takes precedence": {"a.csv", "content,Due,Court deadline\na,2031-03-01,2031-03-04",
			[]parsedRow{{Content: "a (Court deadline: 2031-03-04)", DueAt: "2031-03-01"}}},
		"time column":         {"a.csv", "content,Deadline,Time\na,2031-03-04,5 PM", []parsedRow{{Content: "a", DueAt: "2031-03-04 5 PM"}}},
		"24-hour time column": {"a.csv", "content,Due,Time\na,2031-03-04,09:30", []parsedRow{{Content: "a", DueAt: "2031-03-04 09:30"}}},
		"duration column":     {"a.csv", "content,Due,Duration\na,2031-03-04,1:30", []parsedRow{{Content: "a (Duration: 1:30)", DueAt: "2031-03-04"}}},
		"time in words":       {"a.csv", "content,Due,Due Time\na,2031-03-04,COB", []parsedRow{{Content: "a (Due Time: COB)", DueAt: "2031-03-04"}}},
		"no date, in words":   {"a.csv", "content,Due\na,No fixed date\nb,Not yet set\nc,ongoing", []parsedRow{{Content: "a"}, {Content: "b"}, {Content: "c"}}},
		"no date, and why":    {"a.csv", "content,Due\na,None (stayed)", []parsedRow{{Content: "a (Due: None (stayed))"}}},
		"a date after no":     {"a.csv", "content,Due\na,No later than Friday", []parsedRow{{Content: "a", DueAt: "No later than Friday"}}},
		"based on, in prose":  {"a.csv", "content,Based on\na,Smith v Jones", []parsedRow{{Content: "a (Based on: Smith v Jones)"}}},
		"status in prose":     {"a.csv", "content,Status\na,Sent to the client", []parsedRow{{Content: "a (Status: Sent to the client)"}}},
		"list of deadlines": {"a.md", "## Key deadlines\n- 2024-11-18: a\n- [ ] 2031-03-04: b",
			[]parsedRow{{Content: "2024-11-18: a", DueAt: "2024-11-18"}, {Content: "2031-03-04: b", DueAt: "2031-03-04"}}},
		"table with past and future dates": {"a.md", "|Date|What|\n|-|-|\n|2024-11-18|a|\n|2999-01-01|b|",
			[]parsedRow{{Content: "Date: 2024-11-18; What: a"}, {Content: "Date: 2999-01-01; What: b"}}},
		"entries of a log": {"a.md", "[2025-03-04] - a\n\nb\n\n[unknown] - c\n\nd\n\n2025-03-06: e\n\nf\n\n# Rules\n\ng", []parsedRow{
			{Content: "a", CreatedAt: "2025-03-04"}, {Content: "b", CreatedAt: "2025-03-04"}, {Content: "c"}, {Content: "d"},
			{Content: "2025-03-06: e", CreatedAt: "2025-03-06"}, {Content: "f", CreatedAt: "2025-03-06"}, {Content: "g"},
		}},
		"dated item of a list": {"a.md", "- [2025-03-04] a\n- b", []parsedRow{{Content: "a", CreatedAt: "2025-03-04"}, {Content: "b"}}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(test.expected, parseRows(t, Options{Name: test.file}, test.text)); diff != "" {
				t.Errorf("rows (-expected +actual):\n%s", diff)
			}
		})
	}
}

func TestRows_RejectsAmbiguousDeadlineOrStatus(t *testing.T) {
	for name, test := range map[string]struct{ text, message string }{
		"two deadlines":                    {"content,Filing deadline,Reply deadline\na,2031-03-04,2031-04-01", "option 'column' 'due_at=Filing deadline'"},
		"time that may be a duration":      {"content,Due,Time\na,2031-03-04,1:30", "may be a duration"},
		"status that may end the row":      {"content,Status\na,Cancelled in May", "may mean"},
		"status that may close a deadline": {"content,Status,Due\na,Done (3 May),2031-03-04", "may mean"},
	} {
		t.Run(name, func(t *testing.T) {
			if actual, _ := parseText(test.text, Options{}); !strings.Contains(actual, test.message) {
				t.Errorf("%q does not contain %q", actual, test.message)
			}
		})
	}
}
