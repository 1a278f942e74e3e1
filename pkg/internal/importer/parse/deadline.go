package parse

import (
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/dateparse"
)

var (
	// deadlineName matches the words of a column's name such as "Filing deadline" or "Reply due by".
	deadlineName = lazyregexp.New(`(?:^| )(?:deadline|due)(?: (?:date|by|on|at))?$|^(?:deadline|due date) (?:for|of|to) |frist$|^fällig|échéance|^fecha límite`)
	// formerName matches the words of a name such as "Original deadline", which is not the current deadline.
	formerName = lazyregexp.New(`(?:^| )(?:original|initial|previous|prior|former|old|last|past|missed)(?: |$)`)
	// dueTimeName matches the normalized form of a name such as "Due Time".
	dueTimeName = lazyregexp.New(`(?:due|deadline)time$|^timedue$`)
	// deadlineHeading matches a heading or lead-in under which a date is a deadline.
	deadlineHeading = lazyregexp.New(`(?i)^[^\pL]*(?:\pL+ ){0,2}(?:deadlines|due dates)[^\pL]*$`)
	// embeddedDate matches text that may be a date with its day and year, within a longer cell.
	embeddedDate = lazyregexp.New(`\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|(?:\d{1,2}\S* \pL+\.?|\pL+\.? \d{1,2}\pL*),? \d{4}`)
	// durationLike matches a value such as 1:30 or 02:00, which may be either a duration or a time of day.
	durationLike = lazyregexp.New(`^(?:\d|0[0-6]):\d\d(?::\d\d)?$`)
	// noDatePhrase matches a cell that says that there is no date, and captures any remark after that.
	noDatePhrase = lazyregexp.New(`(?i)^(?:[?–—-]+|t\.?b\.?[acd]\.?|n\.?/?a\.?|none|nil|never|no|unknown|undated|unscheduled|unspecified|undecided|` +
		`ongoing|on-going|open(?:[ -]ended)?|indefinite(?:ly)?|any ?time|someday|to be (?:confirmed|determined|decided|announced|agreed|advised|set|fixed)|` +
		`(?:no|without)(?: (?:a|fixed|set|firm|hard|specific|due|end|time))* (?:date|deadline|limit|expiry|end)|` +
		`not(?: yet)? (?:set|fixed|known|scheduled|specified|applicable|given|decided|determined)|keine(?: frist)?|aucune|sans date|sin fecha)` +
		`(?: (?:set|fixed|given|specified|yet))*\.?(\s*[(,;:–—]\D*|\s+-\s\D*)?$`)
)

func isDeadlineName(name string) bool {
	words := splitName(name)
	return deadlineName().MatchString(words) && !formerName().MatchString(words)
}

// isWrittenDate reports whether text is a date, and not a number such as an amount that is due.
func isWrittenDate(text string) bool {
	return strings.ContainsAny(text, "0123456789") && strings.Trim(text, "0123456789") != "" && dateparse.IsDate(text)
}

// hasAnnotatedDate reports whether m has a date among other words, as in "2031-03-04 (extended)". As due_at it is rejected, instead of
// being stored without a deadline. A name that ends in "due" is exempt, since it may denote an amount.
func hasAnnotatedDate(m member) bool {
	return !strings.HasSuffix(splitName(m.name), "due") && slices.ContainsFunc(embeddedDate().FindAllString(m.text(), -1), isWrittenDate)
}

// withDeadline returns r with due_at taken from a column whose name denotes a deadline, joined with a time column if there is one. It
// returns an error if several columns could be the deadline.
func (f *File) withDeadline(r record) (record, error) {
	r = slices.Clone(r)
	var candidates []int
	for i, m := range r {
		if m.isDeadline && (isWrittenDate(m.text()) || isDateSerial(m) || hasAnnotatedDate(m)) {
			candidates = append(candidates, i)
		}
		if m.field != "due_at" {
			continue
		}
		if match := noDatePhrase().FindStringSubmatch(m.text()); match != nil && match[1] != "" {
			r[i].fieldMapping = fieldMapping{} // the remark stays in the text
		}
	}
	if len(candidates) > 0 && f.Columns["due_at"] == "" && f.normalizeDate(r.field("due_at").text()) == "" {
		first := r[candidates[0]]
		if len(candidates) > 1 {
			return r, apierror.Invalid("%.60q and %.60q are both deadlines, and a memory has one. Give each a row, or choose one with option 'column' 'due_at=%.60s'.",
				first.name, r[candidates[1]].name, first.name)
		}
		r[candidates[0]].field = "due_at"
		r = slices.DeleteFunc(r, func(m member) bool { return m.field == "due_at" && m.name != first.name })
	}
	return f.withDueTime(r)
}

// withDueTime joins a due date and its time of day. A column named only "Time" is used if the row has no other date, and is an error
// if its value may be a duration.
func (f *File) withDueTime(r record) (record, error) {
	due := r.field("due_at")
	if due.value == nil {
		return r, nil
	}
	hasOtherDate := r.field("created_at").value != nil || r.field("valid_from").value != nil
	for _, m := range r {
		isDueTime := m.field == "" && (dueTimeName().MatchString(m.normalized) || m.normalized == "time" && !hasOtherDate)
		if joined := f.normalizeDate(due.text()) + " " + m.text(); isDueTime && m.text() != "" && isWrittenDate(joined) {
			if m.normalized == "time" && durationLike().MatchString(m.text()) {
				return r, apierror.Invalid("%.60q is %q, which may be a duration or the deadline's time of day. "+
					"Rename the column to Due Time or Duration, or add option 'ignore' %.60q.", m.name, m.text(), m.name)
			}
			return slices.DeleteFunc(r, func(other member) bool { return other.name == m.name }).replace(due.name, joined), nil
		}
	}
	return r, nil
}
