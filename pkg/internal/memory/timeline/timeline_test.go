package timeline

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Every change in this file is made on day 10.
const today = 10

func dayStart(day int) memory.Date {
	return memory.DateOf(time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC))
}

type option func(*Change)

func set(field memory.FieldSet, assign func(*memory.Fields)) option {
	return func(c *Change) { c.Given |= field; assign(&c.Values) }
}

func content(text string) option {
	return set(memory.FieldContent, func(f *memory.Fields) { f.Content = text })
}

func from(day int) option {
	return set(memory.FieldValidFrom, func(f *memory.Fields) { f.SetFrom(dayStart(day)) })
}

func to(day int) option {
	return set(memory.FieldValidTo, func(f *memory.Fields) { f.SetTo(dateBefore(dayStart(day + 1))) })
}

func version(number int) option { return func(c *Change) { c.Version = number } }
func restore(number int) option { return func(c *Change) { c.RestoreVersion = number } }

var (
	noEnd     = set(memory.FieldValidTo, func(f *memory.Fields) { f.ValidTo = memory.Forever })
	event     = set(memory.FieldType, func(f *memory.Fields) { f.Type = "event" })
	deadline  = set(memory.FieldDueAt, func(f *memory.Fields) { f.DueAt = dayStart(28).At })
	tagged    = set(memory.FieldTags, func(f *memory.Fields) { f.Tags = []string{"x"} })
	keep      = func(c *Change) { c.LaterPeriods = Keep }
	replace   = func(c *Change) { c.LaterPeriods = Replace }
	retract   = func(c *Change) { c.Retract = true }
	reinstate = func(c *Change) { c.Reinstate = true }
	correct   = func(c *Change) {
		c.Correct, c.Given, c.Values.Provenance = true, c.Given|memory.FieldProvenance, memory.Corrected
	}
)

type edit []option

func (e edit) change() Change {
	c := Change{Now: dayStart(today), Values: memory.Fields{ValidFrom: memory.Always, ValidTo: memory.Forever}}
	for _, apply := range e {
		apply(&c)
	}
	return c
}

// buildHistory stores the first edit as a new memory, and applies the others. It returns the error of the last one.
func buildHistory(t *testing.T, edits []edit) ([]Version, error) {
	t.Helper()
	first := edits[0].change().Values
	history := []Version{{Fields: first, Number: 1, ReplacesFrom: first.ValidFrom}}
	for i, e := range edits[1:] {
		current := Replay(history)
		target, err := current.Apply(e.change())
		if err != nil && i < len(edits)-2 {
			t.Fatalf("edit %d: %v", i+1, err)
		} else if err != nil {
			return history, err
		}
		history = append(history, Diff(current, target)...)
		if diff := cmp.Diff(formatPeriods(target), formatPeriods(Replay(history))); diff != "" {
			t.Fatalf("edit %d: the stored versions do not replay to the target (-target +replayed):\n%s", i+1, diff)
		}
	}
	return history, nil
}

// formatPeriods writes each period as content[first day..last day].
func formatPeriods(t Timeline) string {
	day := func(instant memory.Instant) string {
		if instant.Time().IsZero() {
			return ""
		}
		return fmt.Sprint(instant.Time().Day())
	}
	var items []string
	for _, p := range t.Periods() {
		items = append(items, fmt.Sprintf("%s[%s..%s]", p.Content, day(p.ValidFrom), day(p.ValidTo)))
	}
	return strings.Join(items, " ")
}

func TestApply(t *testing.T) {
	a, b, c := content("A"), content("B"), content("C")
	planned := func(more ...edit) []edit { return append([]edit{{a}, {b, from(20)}}, more...) }
	paused := func(more ...edit) []edit { return append([]edit{{a}, {b, from(12), to(15), keep}}, more...) }
	for name, test := range map[string]struct {
		edits           []edit
		expected, error string
	}{
		"new content applies from now":               {edits: []edit{{a}, {b}}, expected: "A[..9] B[10..]"},
		"a bounded change needs later_periods":       {edits: []edit{{a}, {b, from(12), to(15)}}, error: "version 1 from 2026-01-16"},
		"keep preserves the remainder":               {edits: paused(), expected: "A[..11] B[12..15] A[16..]"},
		"replace drops the remainder":                {edits: []edit{{a}, {b, from(12), to(15), replace}}, expected: "A[..11] B[12..15]"},
		"a backdated change needs later_periods":     {edits: planned(edit{c, from(5)}), error: "version 2 from 2026-01-20"},
		"keep ends at the next period":               {edits: planned(edit{c, from(5), keep}), expected: "A[..4] C[5..19] B[20..]"},
		"keep with an end splits the next period":    {edits: planned(edit{c, to(22), keep}), expected: "A[..9] C[10..22] B[23..]"},
		"later_periods is accepted with none later":  {edits: []edit{{a}, {b, keep}}, expected: "A[..9] B[10..]"},
		"new content in a bounded period needs end":  {edits: []edit{{a, to(11)}, {b}}, error: "Pass valid_to"},
		"new content can clear the end":              {edits: []edit{{a, to(11)}, {b, noEnd}}, expected: "A[..9] B[10..]"},
		"new content after expiry leaves the gap":    {edits: []edit{{a, to(5)}, {b}}, expected: "A[..5] B[10..]"},
		"restating the old content cancels a plan":   {edits: planned(edit{a, from(20)}), expected: "A[..]"},
		"a correction leaves the later period":       {edits: planned(edit{c, correct}), expected: "C[..19] B[20..]"},
		"a correction selects a version":             {edits: planned(edit{c, correct, version(2)}), expected: "A[..19] C[20..]"},
		"a correction selects by its start":          {edits: planned(edit{c, correct, from(20)}), expected: "A[..19] C[20..]"},
		"a correction fixes both parts":              {edits: paused(edit{c, correct}), expected: "C[..11] B[12..15] C[16..]"},
		"a second correction fixes both parts":       {edits: paused(edit{c, correct}, edit{content("D"), correct}), expected: "D[..11] B[12..15] D[16..]"},
		"a correction leaves an equal later value":   {edits: planned(edit{a, from(25)}, edit{c, correct}), expected: "C[..19] B[20..24] A[25..]"},
		"a later start extends the earlier period":   {edits: planned(edit{correct, version(2), from(25)}), expected: "A[..24] B[25..]"},
		"an earlier start shortens it":               {edits: planned(edit{correct, version(2), from(15)}), expected: "A[..14] B[15..]"},
		"a later start with nothing before":          {edits: []edit{{a, from(2)}, {correct, from(9)}}, expected: "A[9..]"},
		"a start cannot cover a whole period":        {edits: planned(edit{c, from(25)}, edit{correct, version(3), from(15)}), error: "would drop: version 2"},
		"a start cannot pass the end":                {edits: planned(edit{correct, from(25)}), error: "select another period with version"},
		"a later valid_from alone is ambiguous":      {edits: []edit{{a, from(2)}, {from(9)}}, error: `add provenance "corrected"`},
		"an earlier valid_from alone extends":        {edits: []edit{{a}, {b}, {from(5)}}, expected: "A[..4] B[5..]"},
		"valid_to alone ends the last period":        {edits: planned(edit{to(25)}), expected: "A[..19] B[20..25]"},
		"valid_to alone is ambiguous in a pause":     {edits: paused(edit{to(17)}), error: "Pass version"},
		"a pause is extended":                        {edits: paused(edit{to(17), version(2), keep}), expected: "A[..11] B[12..17] A[18..]"},
		"a pause is shortened":                       {edits: paused(edit{to(13), version(2), keep}), expected: "A[..11] B[12..13] A[14..]"},
		"an earlier end leaves a gap":                {edits: planned(edit{to(15), keep}), expected: "A[..15] B[20..]"},
		"tags start no period":                       {edits: planned(edit{tagged, from(15)}), expected: "A[..19] B[20..]"},
		"a deadline applies to every period":         {edits: planned(edit{deadline}), expected: "A[..19] B[20..]"},
		"an event moves later":                       {edits: []edit{{a, event, from(15)}, {b, from(22)}}, expected: "B[22..]"},
		"a past event moves":                         {edits: []edit{{a, event, from(5)}, {from(22)}}, expected: "A[22..]"},
		"new content keeps an event's date":          {edits: []edit{{a, event, from(5)}, {b}}, expected: "B[5..]"},
		"new content replaces a deadline":            {edits: []edit{{a, deadline}, {b}}, expected: "B[..]"},
		"a deadline does not drop a plan unasked":    {edits: planned(edit{c, deadline}), error: "has one period"},
		"an upcoming event is retracted":             {edits: []edit{{a, event, from(15)}, {retract}}, expected: ""},
		"content revives a retracted event":          {edits: []edit{{a, event, from(15)}, {retract}, {b}}, expected: "B[15..]"},
		"a retraction needs later_periods":           {edits: planned(edit{retract}), error: "later_periods"},
		"a retraction keeps the next period":         {edits: planned(edit{retract, keep}), expected: "A[..9] B[20..]"},
		"a bounded retraction is reinstated":         {edits: []edit{{a}, {retract, to(15), keep}, {reinstate}}, expected: "A[..]"},
		"a corrected retraction removes both parts":  {edits: paused(edit{retract, correct}), expected: "B[12..15]"},
		"a corrected retraction is reinstated":       {edits: paused(edit{retract, correct}, edit{reinstate}), expected: "A[..11] B[12..15] A[16..]"},
		"content after a retraction applies now":     {edits: []edit{{a}, {retract, from(5)}, {a}}, expected: "A[..4] A[10..]"},
		"a correction does not undo a retraction":    {edits: []edit{{a}, {retract, from(5)}, {c, correct}}, expected: "C[..4]"},
		"valid_to does not undo a retraction":        {edits: []edit{{a, to(25)}, {retract, from(5)}, {noEnd}}, expected: "A[..4]"},
		"reinstating keeps a correction made since":  {edits: planned(edit{retract, replace}, edit{c, correct}, edit{reinstate}), expected: "C[..19] B[20..]"},
		"restore undoes every later change":          {edits: planned(edit{c, from(5), replace}, edit{restore(2)}), expected: "A[..19] B[20..]"},
		"restore includes the version's remainders":  {edits: paused(edit{c, from(5), replace}, edit{restore(2)}), expected: "A[..11] B[12..15] A[16..]"},
		"restore removes an earlier start":           {edits: []edit{{a, from(20)}, {b, from(5), keep}, {restore(1)}}, expected: "A[20..]"},
		"a replaced version selects no period":       {edits: []edit{{a}, {b, correct}, {c, correct, version(1)}}, error: "not the version of any period"},
		"a version selects its remainder":            {edits: planned(edit{c, from(5), keep}, edit{content("D"), correct, version(2)}), expected: "A[..4] C[5..19] D[20..]"},
		"an end before the start is invalid":         {edits: []edit{{a}, {b, to(5)}}, error: "before it starts"},
		"a planned retraction bounds its period too": {edits: []edit{{a}, {retract, from(20)}, {b}}, error: "Pass valid_to"},
	} {
		t.Run(name, func(t *testing.T) {
			history, err := buildHistory(t, test.edits)
			if test.error != "" || err != nil {
				if err == nil || test.error == "" || !strings.Contains(err.Error(), test.error) {
					t.Fatalf("error = %v, expected one that contains %q", err, test.error)
				}
				return
			}
			if actual := formatPeriods(Replay(history)); actual != test.expected {
				t.Errorf("periods = %q, expected %q", actual, test.expected)
			}
			retried, err := buildHistory(t, append(test.edits, test.edits[len(test.edits)-1]))
			if err == nil && len(retried) != len(history) {
				t.Errorf("repeating the last change added %d versions: %s", len(retried)-len(history), formatPeriods(Replay(retried)))
			}
		})
	}
}

func TestDiff_MarksOnlyUnchangedPeriodsAsRemainders(t *testing.T) {
	history, _ := buildHistory(t, []edit{{content("A")}, {content("B"), from(20)}, {content("C"), from(5), to(8), keep}, {tagged}})
	var restates []int
	for _, version := range history {
		restates = append(restates, version.Restates)
	}
	if diff := cmp.Diff([]int{0, 0, 0, 1, 2, 0}, restates); diff != "" {
		t.Errorf("Restates (-expected +actual):\n%s", diff)
	}
}

func TestDecodeChange(t *testing.T) {
	change := edit{content("A"), from(5), keep, correct, retract, version(3)}.change()
	decoded, err := DecodeChange(change.Encode(), change.Values)
	if diff := cmp.Diff(change, decoded, cmp.AllowUnexported(change.Now.Offset)); err != nil || diff != "" {
		t.Errorf("DecodeChange: %v (-encoded +decoded):\n%s", err, diff)
	}
	for _, suffix := range []string{"&unknown=1", "&given=owner", "&later_periods=merge"} {
		if _, err := DecodeChange(change.Encode()+suffix, change.Values); err == nil {
			t.Errorf("DecodeChange accepted %q", suffix)
		}
	}
}
