package dateparse

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

var (
	namedDays   = map[string]int{"yesterday": -1, "today": 0, "tomorrow": 1}
	namedShifts = map[string]int{"last": -1, "previous": -1, "this": 0, "next": 1}
	numberWords = strings.Fields("one two three four five six seven eight nine ten eleven twelve thirteen fourteen")

	relativePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:(?:in )?the )?(?:(in|past|last|previous|this|next) )?(?:(\d{1,4}|[a-z]+) )?` +
			`(minute|hour|day|week|month|year)s?(?: (ago|from now))?$`)
	})
)

// parseRelative parses a date relative to now. It returns an error if now is zero.
func parseRelative(text string, now time.Time) (Span, error) {
	span, isRelative := matchRelative(text, now)
	switch {
	case !isRelative && now.IsZero():
		return Span{}, errNotDate
	case !isRelative:
		return Span{}, fmt.Errorf("%w, or like today, tomorrow 5pm, last week, 3 days ago or in 2 weeks", errNotDate)
	case now.IsZero():
		return Span{}, errors.New("is relative, and a file has no reference time. Write it like 2026-02-28")
	}
	return span, nil
}

func matchRelative(text string, now time.Time) (Span, bool) {
	if text == "now" {
		return instantSpan(now), true
	}
	if days, ok := namedDays[text]; ok {
		return addUnits(now, days, "day"), true
	}
	groups := relativePattern().FindStringSubmatch(text)
	if groups == nil {
		return Span{}, false
	}
	before, unit, after := groups[1], groups[3], groups[4]
	count, isCounted := parseCount(groups[2])
	shift, isShift := namedShifts[before]
	switch {
	case groups[2] != "" && !isCounted, before != "" && after != "":
		return Span{}, false
	case isShift && !isCounted:
		return calendarUnit(now, shift, unit)
	case isCounted && (before == "in" || after == "from now"):
		return addUnits(now, count, unit), true
	case isCounted && after == "ago":
		return addUnits(now, -count, unit), true
	case before == "past" || shift < 0:
		return Span{addUnits(now, -count, unit).Start, addUnits(now, 0, unit).End}, true
	case shift > 0:
		return Span{addUnits(now, 0, unit).Start, addUnits(now, count, unit).End}, true
	}
	return Span{}, false
}

// parseCount parses a count in digits or words. If word is not one, count is 1.
func parseCount(word string) (count int, found bool) {
	if n, err := strconv.Atoi(word); err == nil {
		return n, true
	}
	if i := slices.Index(numberWords, word); i >= 0 {
		return i + 1, true
	}
	return 1, word == "a" || word == "an"
}

// addUnits returns the instant, or for days and longer units the whole day, that lies count units from now.
func addUnits(now time.Time, count int, unit string) Span {
	y, m, d := now.Date()
	switch unit {
	case "minute":
		return instantSpan(now.Add(time.Duration(count) * time.Minute))
	case "hour":
		return instantSpan(now.Add(time.Duration(count) * time.Hour))
	case "day":
		d += count
	case "week":
		d += 7 * count
	case "month":
		m += time.Month(count)
		d = min(d, daysInMonth(y, m))
	case "year":
		y += count
		d = min(d, daysInMonth(y, m))
	}
	return Days(y, m, d, 1, now.Location())
}

// calendarUnit returns the week, month or year that is shift units from the current one. A week starts on Monday.
func calendarUnit(now time.Time, shift int, unit string) (Span, bool) {
	y, m, d := now.Date()
	zone := now.Location()
	switch unit {
	case "week":
		sinceMonday := (int(now.Weekday()) + 6) % 7
		return Days(y, m, d-sinceMonday+7*shift, 7, zone), true
	case "month":
		m += time.Month(shift)
		return Days(y, m, 1, daysInMonth(y, m), zone), true
	case "year":
		return Span{Days(y+shift, time.January, 1, 1, zone).Start, Days(y+shift, time.December, 31, 1, zone).End}, true
	}
	return Span{}, false
}

// daysInMonth returns the number of days in month m of year y.
func daysInMonth(y int, m time.Month) int { return time.Date(y, m+1, 0, 0, 0, 0, 0, time.UTC).Day() }
