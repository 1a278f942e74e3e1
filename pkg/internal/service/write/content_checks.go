package write

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// Patterns for the checks that compare a memory's content with its fields.

const (
	weekdays     = `(?:mon|tues|wednes|thurs|fri|satur|sun)day`
	relativeDays = `\b(?:today|tonight|tomorrow|yesterday|(?:next|last|this) (?:week|month|` + weekdays + `)|\w+ (?:days?|weeks?) ago)\b`
	otherTimes   = `\b(?:` + weekdays + `|\w+ (?:business |working |clear )?(?:days|weeks|months)|\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d|noon)\b`
)

var (
	relativeWords = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(relativeDays) })
	timeWords     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(relativeDays + `|` + otherTimes) })
	// fillerWords matches words that can occur between a deadline cue and its date.
	fillerWords = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?i:is|on|of|the|than|date:?|end|noon|\d\d?(?::\d\d)?[ap]m|` + weekdays + `),?$`)
	})
	// The query analyzer reads "5 may" as a verb. Capitalized, it is the month.
	dayInMay = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(\d\d?)(?:st|nd|rd|th)?(?: of)? May\b|\bMay (\d\d?)(?:st|nd|rd|th)?\b`)
	})
)

// extractDates returns the days and months that occur in text.
func extractDates(text string) []analysis.Date {
	dates := analysis.Analyze(text).Dates
	for _, g := range dayInMay().FindAllStringSubmatch(text, -1) {
		day, _ := strconv.Atoi(g[1] + g[2])
		dates = append(dates, analysis.Date{Month: time.May, Day: day})
	}
	return dates
}

// datesMatch reports whether a and b are equal. A missing year or day matches any value.
func datesMatch(a, b analysis.Date) bool {
	return a.Month == b.Month && (a.Year == b.Year || a.Year*b.Year == 0) && (a.Day == b.Day || a.Day*b.Day == 0)
}

func hasDate(dates []analysis.Date, target analysis.Date) bool {
	return slices.ContainsFunc(dates, func(d analysis.Date) bool { return datesMatch(d, target) })
}

func toCalendarDate(d memory.Date, zone *time.Location) analysis.Date {
	year, month, day := d.At.Time().In(d.Offset.Zone(zone)).Date()
	return analysis.Date{Year: year, Month: month, Day: day}
}

// introducesDate reports whether after contains a date that is neither in before nor equal to kept.
func introducesDate(before, after string, kept analysis.Date) bool {
	known := append(extractDates(before), kept)
	return slices.ContainsFunc(extractDates(after), func(d analysis.Date) bool { return !hasDate(known, d) })
}

// introducesTime reports whether after contains a weekday, time or duration that before does not.
func introducesTime(before, after string) bool {
	known := timeWords().FindAllString(strings.ToLower(before), -1)
	named := timeWords().FindAllString(strings.ToLower(after), -1)
	return slices.ContainsFunc(named, func(phrase string) bool { return !slices.Contains(known, phrase) })
}

// contentWarnings returns warnings for dates and amounts in the content of f that disagree with its other fields.
func contentWarnings(f *memory.Fields, given *memory.Draft, now memory.Instant) (warnings []string) {
	if given.Content != "" {
		warnings = dateWarnings(f, given, now)
	}
	if given.Content+given.Quote == "" || f.Citation == nil {
		return warnings
	}
	if amount := findMismatchedAmount(f.Content, f.Citation.Quote); amount != "" {
		warnings = append(warnings, fmt.Sprintf("content says %s, and its quote has another amount. Check it against the source.", amount))
	}
	return warnings
}

func dateWarnings(f *memory.Fields, given *memory.Draft, now memory.Instant) (warnings []string) {
	hasNoDeadline := f.DueAt == memory.NotDue && given.DueAt == "" && !f.Done
	if hasNoDeadline && f.Type == "commitment" && (len(extractDates(f.Content)) > 0 || timeWords().MatchString(strings.ToLower(f.Content))) {
		warnings = append(warnings, "this commitment names a date and has no deadline (due_at), so it will never show as due. Give it one.")
	} else if hasNoDeadline && statesDeadline(f.Content, now) {
		warnings = append(warnings, "the content states a deadline and the memory has no due_at, so it will never show as due. Give it one.")
	}
	if word := FindRelativeDay(f.Content); word != "" {
		warnings = append(warnings, fmt.Sprintf("%q will mean another day when this is read. Update it with the date spelled out.", word))
	}
	return warnings
}

var deadlineCues = []string{"by", "before", "due", "deadline", "later"}

// statesDeadline reports whether text has a date that has not passed at now, shortly after a word such as "by" or "due".
func statesDeadline(text string, now memory.Instant) bool {
	const maxGap, maxDateWords = 3, 4 // as in "deadline is Friday, 14th of January 2027"
	fields := strings.Fields(text)
	for i, field := range fields {
		cue := strings.ToLower(strings.Trim(field, ":,"))
		if !slices.Contains(deadlineCues, cue) {
			continue
		}
		start := i + 1
		for start < min(len(fields), i+1+maxGap) && fillerWords().MatchString(fields[start]) {
			start++
		}
		phrase := strings.Join(fields[start:min(len(fields), start+maxDateWords)], " ")
		dates, tokens := extractDates(phrase), analysis.Analyze(phrase).Tokens
		if len(dates) == 0 || !tokens[0].InDate && !dayInMay().MatchString(phrase[:min(len(phrase), len("31st of May"))]) {
			continue
		}
		date := dates[0]
		if date.Year == 0 || !time.Date(date.Year, date.Month, cmp.Or(date.Day, 31)+1, 0, 0, 0, 0, time.UTC).Before(now.Time()) {
			return true
		}
	}
	return false
}

// FindRelativeDay returns the first word such as "tomorrow" in a text, or "".
func FindRelativeDay(text string) string {
	lower := strings.ToLower(text)
	has := func(part string) bool { return strings.Contains(lower, part) }
	if !slices.ContainsFunc([]string{"day", "tonight", "tomorrow", "week", "month"}, has) { // skips the regexp for most inputs
		return ""
	}
	return relativeWords().FindString(lower)
}

// amount is a number in a text, with its unit or currency, if any.
type amount struct{ number, unit string }

func extractAmounts(text string) (amounts []amount) {
	for _, token := range analysis.Analyze(text).Tokens {
		if token.InDate || token.Kind != analysis.Number && token.Kind != analysis.Quantity {
			continue
		}
		unit := strings.Trim(token.Text, "-.0123456789")
		amounts = append(amounts, amount{number: strings.Replace(token.Text, unit, "", 1), unit: unit})
	}
	return amounts
}

// findMismatchedAmount returns an amount in content that differs from those in quote, or "". A number without a unit, such as a
// matter number, counts only if no amount in content matches.
func findMismatchedAmount(content, quote string) string {
	quoted := extractAmounts(quote)
	if len(quoted) == 0 {
		return ""
	}
	bare, anyQuoted := "", false
	for _, a := range extractAmounts(content) {
		switch {
		case slices.ContainsFunc(quoted, func(q amount) bool { return q == a || q.number == a.number && (q.unit == "" || a.unit == "") }):
			anyQuoted = true
		case a.unit != "":
			return a.number + " " + a.unit
		default:
			bare = cmp.Or(bare, a.number)
		}
	}
	if anyQuoted {
		return ""
	}
	return bare
}
