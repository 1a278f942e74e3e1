// Package dateparse parses absolute and relative dates in common human-written formats.
// Parse and ParseAt return a Span, and reject ambiguous input instead of guessing.
package dateparse

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Span is the time range that a date denotes: a whole day for a date without a time, and otherwise one instant.
// Both ends are inclusive, have microsecond precision, and keep the input's offset.
type Span struct{ Start, End time.Time }

var errNotDate = errors.New("is not a date. Write it like 2026-02-28, 28 Feb 2026 or 2026-02-28T14:00:00Z")

// ErrAmbiguous matches the error for a date whose components could be in more than one order.
var ErrAmbiguous = errors.New("ambiguous date")

type ambiguousError string

func (a ambiguousError) Error() string { return string(a) }

func (ambiguousError) Is(kind error) bool { return kind == ErrAmbiguous }

type patterns struct{ weekday, numeric, compact, epoch, dayFirst, monthFirst *regexp.Regexp }

// datePatterns compiles the patterns on first use, to keep start-up fast.
var datePatterns = sync.OnceValue(func() patterns {
	const day, month, gap = `(\d{1,2})(?:st|nd|rd|th|\.)?`, `([a-z]{3,9})\.?`, `[ ,/-]+`
	return patterns{
		weekday:    regexp.MustCompile(`^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? `),
		numeric:    regexp.MustCompile(`^(\d{1,4})([/.-]) ?(\d{1,2})[/.-] ?(\d{1,4})$`),
		compact:    regexp.MustCompile(`^(\d{4})年?(\d\d|\d月)月?(\d\d|\d日)日?$`),
		epoch:      regexp.MustCompile(`^\d{10}(\d{3})?$`),
		dayFirst:   regexp.MustCompile(`^` + day + gap + `(?:of )?` + month + gap + `(\d{4})$`),
		monthFirst: regexp.MustCompile(`^` + month + gap + day + gap + `(\d{4})$`),
	}
})

// Parse parses an absolute date with an optional time. zone applies if text has no offset or zone name.
// The error message is a predicate, to be appended to the quoted text.
func Parse(text string, zone *time.Location) (Span, error) { return ParseAt(text, zone, time.Time{}) }

// IsDate reports whether text has the syntax of a date. Parse may still reject it as ambiguous or invalid.
func IsDate(text string) bool {
	_, err := Parse(text, time.UTC)
	return !errors.Is(err, errNotDate)
}

// ParseAt is like Parse, but also accepts dates relative to now, such as "tomorrow 5pm" and "last week", unless now is zero.
func ParseAt(text string, zone *time.Location, now time.Time) (Span, error) {
	span, err := parse(text, zone, now)
	if err != nil {
		return Span{}, err
	}
	if span.Start.UTC().Year() < 1000 || span.End.Year() > 9999 || span.End.UTC().Year() > 9999 {
		return Span{}, errors.New("is outside the years 1000 to 9999; omit it for no bound")
	}
	return span, nil
}

func parse(text string, zone *time.Location, now time.Time) (Span, error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return instantSpan(t), nil
	}
	if len(text) > 100 {
		return Span{}, errNotDate
	}
	text, named, err := cutZone(strings.Join(strings.Fields(text), " "))
	if err != nil {
		return Span{}, err
	}
	zone = cmp.Or(named.Location, zone)
	text = strings.ToLower(text)
	if datePatterns().epoch.MatchString(text) {
		millis, _ := strconv.ParseInt((text + "000")[:13], 10, 64)
		return instantSpan(time.UnixMilli(millis).In(zone)), nil
	}
	text, clock, err := cutTimeOfDay(text)
	if err != nil {
		return Span{}, err
	}
	if clock != nil && clock.zone != nil {
		zone = clock.zone
	}
	span, err := parseCalendarDay(text, zone)
	if errors.Is(err, errNotDate) {
		span, err = parseRelative(text, now.In(zone))
	}
	if err == nil && clock != nil {
		span, err = clock.onDay(span, zone)
	}
	if err != nil {
		return Span{}, err
	}
	return span, named.check(span.Start)
}

func parseCalendarDay(text string, zone *time.Location) (Span, error) {
	p := datePatterns()
	weekday := p.weekday.FindString(text)
	y, m, d, err := p.parseDate(text[len(weekday):])
	if err != nil {
		return Span{}, err
	}
	t := time.Date(y, time.Month(m), d, 0, 0, 0, 0, time.UTC)
	if t.Day() != d || int(t.Month()) != m {
		return Span{}, errors.New("is not a day in the calendar")
	}
	if weekday != "" && !strings.EqualFold(weekday[:3], t.Format("Mon")) {
		return Span{}, fmt.Errorf("has the wrong weekday: %s is a %s. Correct the weekday or the date", t.Format("2 January 2006"), t.Weekday())
	}
	return Days(y, time.Month(m), d, 1, zone), nil
}

// Days returns n whole days in zone, starting with the given one.
func Days(y int, m time.Month, d, n int, zone *time.Location) Span {
	return Span{roundOffset(startOfDay(y, m, d, zone)), roundOffset(startOfDay(y, m, d+n, zone).Add(-time.Microsecond))}
}

func startOfDay(y int, m time.Month, d int, zone *time.Location) time.Time {
	t := time.Date(y, m, d, 0, 0, 0, 0, zone)
	if t.Hour() == 23 { // a DST transition skips midnight, so the day starts an hour later
		t = t.Add(time.Hour)
	}
	return t
}

// roundOffset rounds the offset of t to minutes and preserves its time of day.
// Historical offsets can have seconds, which RFC 3339 cannot represent.
func roundOffset(t time.Time) time.Time {
	_, offset := t.Zone()
	extraSeconds := offset % 60
	if extraSeconds == 0 {
		return t
	}
	return t.Add(time.Duration(extraSeconds) * time.Second).In(time.FixedZone("", offset-extraSeconds))
}

func instantSpan(t time.Time) Span {
	t = roundOffset(t.Truncate(time.Microsecond))
	return Span{t, t}
}

func (p patterns) parseDate(text string) (y, m, d int, err error) {
	if groups := p.compact.FindStringSubmatch(text); groups != nil {
		return parseDigits(groups[1]), parseDigits(strings.TrimSuffix(groups[2], "月")), parseDigits(strings.TrimSuffix(groups[3], "日")), nil
	}
	if groups := p.dayFirst.FindStringSubmatch(text); groups != nil && ParseMonth(groups[2]) != 0 {
		return parseDigits(groups[3]), int(ParseMonth(groups[2])), parseDigits(groups[1]), nil
	}
	if groups := p.monthFirst.FindStringSubmatch(text); groups != nil && ParseMonth(groups[1]) != 0 {
		return parseDigits(groups[3]), int(ParseMonth(groups[1])), parseDigits(groups[2]), nil
	}
	groups := p.numeric.FindStringSubmatch(text)
	if groups == nil {
		return 0, 0, 0, errNotDate
	}
	a, b, c := parseDigits(groups[1]), parseDigits(groups[3]), parseDigits(groups[4])
	switch {
	case len(groups[1]) == 4:
		return a, b, c, nil
	case len(groups[4]) != 4:
		return 0, 0, 0, ambiguousError("is ambiguous without a four-digit year. Write it like 2026-02-28")
	case groups[2] == "." || a > 12 || a == b || a == 0 || b == 0:
		return c, b, a, nil
	case b > 12:
		return c, a, b, nil
	}
	return 0, 0, 0, ambiguousError(fmt.Sprintf("could be %d %s %d or %s %d, %d. Write %d-%02d-%02d or %d-%02d-%02d",
		a, time.Month(b), c, time.Month(a), b, c, c, b, a, c, a, b))
}

// ParseMonth returns the month with a lower-case English name or abbreviation, or 0.
func ParseMonth(name string) time.Month {
	for m := time.January; m <= time.December; m++ {
		if full := strings.ToLower(m.String()); name == full || name == full[:3] || name == "sept" && m == time.September {
			return m
		}
	}
	return 0
}

// parseDigits parses a matched group of digits. An unmatched group is 0.
func parseDigits(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
