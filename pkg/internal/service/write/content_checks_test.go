package write_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
)

func TestUpdate_RejectsNewDateInContentWithoutDateField(t *testing.T) {
	w := servicetest.New(t)
	for _, c := range []struct {
		before, after, field string
		isRejected           bool
	}{
		{"File by 26 February.", "File by 5 January.", "due_at", true},
		{"File by 26 February.", "File by 5 May.", "due_at", true},
		{"File by Friday.", "File by Monday.", "due_at", true},
		{"File within 14 days.", "File within 28 days.", "due_at", true},
		{"Einreichen bis 26. Februar.", "Einreichen bis 3. März.", "due_at", true},
		{"File the reply by 26 February.", "File the defence by February 26th, 2026.", "due_at", false},
		{"File the reply.", "File the reply by 26 February.", "due_at", false},
		{"Answer the letter of 2 January.", "Answer Acme's letter of 2 January.", "due_at", false},
		{"The injunction runs until 26 February.", "The injunction runs until 1 June.", "valid_to", true},
		{"The discount was agreed on 2 January.", "The discount was agreed on 3 January.", "valid_to", true},
	} {
		t.Run(c.after, func(t *testing.T) {
			w := w.InSubtest(t)
			id := w.Remember(c.before, obj{c.field: "2026-02-26", "source": c.after})
			change := obj{"memory_id": id, "content": c.after}
			if c.isRejected {
				w.ExpectError("update_memory", change, apierror.InvalidArgument, "Pass "+c.field)
				change[c.field] = "2026-06-01"
			}
			w.Expect("Version", 2, w.CallTool("update_memory", change).Version)
		})
	}
}

func TestRemember_WarnsWhenContentDisagreesWithFields(t *testing.T) {
	w := servicetest.New(t)
	cited := func(content, quote string) obj {
		return obj{"content": content, "source_uri": "dms://a", "quote": quote}
	}
	for _, c := range []struct {
		given    obj
		expected string
	}{
		{obj{"content": "Send the draft by 5 March.", "memory_type": "commitment"}, "has no deadline (due_at)"},
		{obj{"content": "Send the brief by 5 March.", "memory_type": "commitment", "due_at": "2026-03-05"}, ""},
		{obj{"content": "Keep the client informed.", "memory_type": "commitment"}, ""},
		{obj{"content": "The hearing is Tomorrow."}, `"tomorrow" will mean another day`},
		{obj{"content": "The court sits on Mondays."}, ""},
		{cited("The cap is £2 million.", "shall not exceed £3,000,000"), "quote has another amount"},
		{cited("Matter 4711: a 90-day notice period.", "sixty (60) days' written notice"), "quote has another amount"},
		{cited("Takes 50 mg daily.", "50 mcg once a day"), "quote has another amount"},
		{cited("Matter 4711: a 60-day notice period.", "sixty (60) days' written notice"), ""},
		{cited("The limit is £2m.", "shall not exceed £2,000,000"), ""},
		{cited("Clause 12 allows termination.", "either party may terminate"), ""},
	} {
		t.Run(fmt.Sprint(c.given["content"]), func(t *testing.T) {
			w := w.InSubtest(t)
			actual := strings.Join(w.CallTool("remember", c.given).Warnings, " ")
			if !strings.Contains(actual, c.expected) || (actual == "") != (c.expected == "") {
				t.Errorf("%v: warnings = %q, expected %q", c.given, actual, c.expected)
			}
		})
	}
	id := w.CallTool("remember", cited("Rent is due monthly.", "payable monthly")).ID
	reworded := w.CallTool("update_memory", obj{"memory_id": id, "content": "The rent is due each month."})
	w.Expect("len(reworded.Warnings)", 1, len(reworded.Warnings))
	w.ExpectContains("reworded.Warnings[0]", reworded.Warnings[0], "no citation")
}
