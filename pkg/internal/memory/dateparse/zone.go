package dateparse

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

var errNoZone = errors.New("names no time zone. Write it like Europe/London or +05:30")

// ParseZone returns the zone with an IANA name, or with an offset such as +05:30.
func ParseZone(name string) (*time.Location, error) {
	if name == "" || name == "Local" { // LoadLocation would accept these
		return nil, errNoZone
	}
	if t, err := time.Parse("-07:00", name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, errNoZone
	}
	return zone, nil
}

// abbreviations maps the unambiguous zone abbreviations to IANA names.
var abbreviations = map[string]string{
	"ET": "America/New_York", "EST": "America/New_York", "EDT": "America/New_York",
	"CT": "America/Chicago", "CDT": "America/Chicago",
	"MT": "America/Denver", "MDT": "America/Denver",
	"PT": "America/Los_Angeles", "PST": "America/Los_Angeles", "PDT": "America/Los_Angeles",
	"CET": "Europe/Paris", "CEST": "Europe/Paris", "JST": "Asia/Tokyo", "HKT": "Asia/Hong_Kong",
}

var ambiguousZones = []string{"CST", "MST", "BST", "IST", "AST"}

// namedZone is a zone that a date's text names. The zero value is none.
type namedZone struct {
	*time.Location
	// seasonalName is an abbreviation that is valid for only part of the year, such as EST.
	seasonalName string
}

// cutZone removes a zone name from the end of text.
func cutZone(text string) (rest string, named namedZone, err error) {
	spaceIndex := strings.LastIndexByte(text, ' ')
	name := strings.Trim(text[spaceIndex+1:], "()[]")
	abbreviation := strings.ToUpper(name)
	isIANA := strings.Contains(name, "/") && !strings.ContainsAny(name[:1], "0123456789")
	switch {
	case spaceIndex < 0:
		return text, named, nil
	case slices.Contains(ambiguousZones, abbreviation):
		return "", named, fmt.Errorf("names %s, which is more than one zone. Write it like America/Chicago or -06:00", abbreviation)
	case abbreviations[abbreviation] == "" && !isIANA:
		return text, named, nil
	case !isIANA && len(abbreviation) > 2:
		named.seasonalName = abbreviation
	}
	named.Location, err = ParseZone(cmp.Or(abbreviations[abbreviation], name))
	return strings.TrimSuffix(text[:spaceIndex], ","), named, err
}

// check returns an error if the abbreviation is not in effect at t, as for EST in July, where either offset could be meant.
func (z namedZone) check(t time.Time) error {
	if z.seasonalName == "" {
		return nil
	}
	if activeName, _ := t.In(z.Location).Zone(); activeName != z.seasonalName {
		return fmt.Errorf("names %s, but %s applies on that day. Write %s, or an offset", z.seasonalName, activeName, z.Location)
	}
	return nil
}
