package parse

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/dateparse"
)

const dateAndTime = `(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:Z| UTC|[+-]\d\d:\d\d)?)?)`

var (
	// recordingName matches the normalized column names that mean created_at, provided that the value is a date.
	recordingName = lazyregexp.New(`^(?:ts|time|datetime|when|(?:date|time)?(?:of)?` +
		`(?:created?|creation|added|decided|decision|recorded|logged|saved|stored|noted|entered|entry|inserted|learned|observed|written)` +
		`(?:at|on|date|time|timestamp)?)$`)
	wholeDate = lazyregexp.New(`^(?:\d{4}[-/.]\d\d?[-/.]\d\d?(?:[T ]\d.*)?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?(?:,? \d.*)?|` +
		`\d\d? \pL{3,9}\.?,? \d{4}|\pL{3,9}\.? \d\d?,? \d{4}|1\d{9}(?:\d{3}|\.\d+)?)$`)
	// leadingDate matches the date at the start of a journal line: "2025-03-04: ", "**2025-03-04** " or "(2025-03-04) ".
	leadingDate = lazyregexp.New(`^[*_(\[]*` + dateAndTime + `(?:[*_)\]:]|\s+[-–—(]|$)`)
	anyDate     = lazyregexp.New(`(?:^|\D)` + dateAndTime + `(?:\D|$)`)
)

// withDates returns r with date fields inferred from less common column names and from its metadata.
func (f *File) withDates(r record) record {
	own := len(r)
	for i, m := range f.withDetails(r) {
		if m.impliesCreated {
			m.field = "created_at"
		}
		isDateField := m.field == "created_at" || m.field == "valid_from" || m.field == "due_at"
		if !isDateField || r.field(m.field).value != nil || !wholeDate().MatchString(m.text()) && !isDateSerial(m) {
			continue
		}
		r = slices.Clone(r)
		if i < own {
			r[i] = m
		} else {
			r = append(r, m)
		}
	}
	return r
}

var (
	serialNumber = lazyregexp.New(`^[3-6]\d{4}(?:\.\d+)?$`)
	dateWord     = lazyregexp.New(`date|deadline`)
)

// isDateSerial reports whether m is a spreadsheet date serial (a day count). Such a member is assigned its field and then rejected as
// an invalid date, because the epoch is unknown.
func isDateSerial(m member) bool {
	return serialNumber().MatchString(m.text()) && dateWord().MatchString(strings.ToLower(m.name))
}

// parseLeadingDate returns the date that a line starts with, or "".
func parseLeadingDate(line string) string {
	return matchPastDate(leadingDate(), strings.TrimSpace(line))
}

// findPastDate returns the past date in name, a heading or a file name, or "".
func findPastDate(name string) string { return matchPastDate(anyDate(), name) }

func matchPastDate(form *regexp.Regexp, text string) string {
	if groups := form.FindStringSubmatch(text); groups != nil && isPast(groups[1]) {
		return groups[1]
	}
	return ""
}

// isPast reports whether date is valid and not in the future, as a recording time must be.
func isPast(date string) bool {
	span, err := dateparse.Parse(date, time.UTC)
	return err == nil && !span.Start.After(time.Now())
}
