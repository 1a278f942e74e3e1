package dateparse

import (
	"errors"
	"regexp"
	"strings"
	"sync"
	"time"
)

// timeOfDay is a parsed time of day. zone is nil unless the text had an offset.
type timeOfDay struct {
	hour, minute, second, nanosecond int
	zone                             *time.Location
}

const timePattern = `(\d{1,2})(?::(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?([ap]m)?| ?([ap]m)) ?(z|utc|gmt)? ?(?:([+-])(\d\d?):?(\d\d)?)?`

var (
	trailingTime     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:t|,? (?:at )?)` + timePattern + `$`) })
	leadingTime      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:at )?` + timePattern + `,? (?:on )?`) })
	timeWordReplacer = strings.NewReplacer("noon", "12pm", "a.m.", "am", "p.m.", "pm")
)

// cutTimeOfDay removes a time of day from either end of lower-case text. It returns nil if there is none.
func cutTimeOfDay(text string) (rest string, _ *timeOfDay, _ error) {
	text = timeWordReplacer.Replace(text)
	groups := trailingTime().FindStringSubmatch(text)
	if groups != nil {
		rest = strings.TrimSuffix(text, groups[0])
	} else if groups = leadingTime().FindStringSubmatch(text); groups != nil {
		rest = strings.TrimPrefix(text, groups[0])
	} else {
		return text, nil, nil
	}
	c := &timeOfDay{hour: parseDigits(groups[1]), minute: parseDigits(groups[2]), second: parseDigits(groups[3]), nanosecond: parseDigits((groups[4] + "000000000")[:9])}
	meridiem, offsetHours, offsetMinutes := groups[5]+groups[6], parseDigits(groups[9]), parseDigits(groups[10])
	if c.hour > 23 || c.minute > 59 || c.second > 59 || meridiem != "" && c.hour > 12 || offsetHours > 14 || offsetMinutes > 59 {
		return "", nil, errors.New("has an invalid time of day")
	}
	switch meridiem {
	case "am":
		c.hour %= 12
	case "pm":
		c.hour = c.hour%12 + 12
	}
	if offset := offsetHours*3600 + offsetMinutes*60; groups[8] == "-" {
		c.zone = time.FixedZone("", -offset)
	} else if groups[7]+groups[8] != "" {
		c.zone = time.FixedZone("", offset)
	}
	return rest, c, nil
}

// onDay returns the instant of c on day, which must be a single day in zone.
func (c *timeOfDay) onDay(day Span, zone *time.Location) (Span, error) {
	y, m, d := day.Start.Date()
	if !day.End.Equal(Days(y, m, d, 1, zone).End) {
		return Span{}, errors.New("has a time of day, and so must name one day")
	}
	return instantSpan(time.Date(y, m, d, c.hour, c.minute, c.second, c.nanosecond, zone)), nil
}
