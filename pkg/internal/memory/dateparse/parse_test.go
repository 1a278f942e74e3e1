package dateparse

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestParse(t *testing.T) {
	newYork, _ := time.LoadLocation("America/New_York")
	for _, text := range []string{"2026-02-28", "2026/02/28", "28 Feb 2026", "February 28, 2026", "28.02.2026", "02/28/2026",
		"28/2/2026", " Saturday, 28th of FEBRUARY 2026 ", "28-Feb-2026", "20260228", "2026年2月28日", "Feb. 28 2026"} {
		actual, err := Parse(text, newYork)
		if err != nil || actual.Start.Format(time.RFC3339) != "2026-02-28T00:00:00-05:00" || actual.End.Format(time.RFC3339Nano) != "2026-02-28T23:59:59.999999-05:00" {
			t.Errorf("%q: %v, %v", text, actual, err)
		}
	}
	for _, text := range []string{"2026-02-28T19:00:00Z", "2026-02-28 14:00", "2026-02-28T14:00:00", "2/28/2026 2:00 PM", "28 Feb 2026 at 2pm",
		"2026-02-28 20:00:00+01", "2026-02-28 19:00:00 UTC", "Sat, 28 Feb 2026 11:00:00 -0800", "2026-02-28T19:00:00.0000009Z", "1772305200"} {
		actual, err := Parse(text, newYork)
		if err != nil || actual.Start.UTC().Format(time.RFC3339Nano) != "2026-02-28T19:00:00Z" || actual.End != actual.Start {
			t.Errorf("%q: %v, %v", text, actual, err)
		}
	}
	for text, expected := range map[string]string{
		"03/04/2026": "3 April 2026 or March 4, 2026", "2026-02-30": "calendar", "2/28/26": "four-digit", "soon": "not a date",
		"2026-02-28 25:00": "time of day", "0001-01-01T00:00:00Z": "years", "2026-07-28 14:00 EST": "EDT applies",
		"2026-02-28 14:00 IST": "more than one zone", "2026-02-28 14:00 Mars/Olympus": "no time zone", "last week": "relative",
	} {
		t.Run(text, func(t *testing.T) {
			if _, err := Parse(text, newYork); err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("%q: got %v, expected %q", text, err, expected)
			}
		})
	}
}

func TestParse_StartsDayAfterSkippedMidnight(t *testing.T) {
	santiago, _ := time.LoadLocation("America/Santiago")
	actual, _ := Parse("2026-09-06", santiago)
	if start := actual.Start.In(santiago); start.Day() != 6 || start.Hour() != 1 {
		t.Errorf("the day starts at %v", start)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"2026-02-28", "28 Feb 2026 at 2pm", "03/04/2026", "2026-02-28 20:00:00.5+01"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		span, err := Parse(text, time.UTC)
		if err != nil {
			return
		}
		again, err := Parse(span.End.Format(time.RFC3339Nano), time.UTC)
		if err != nil || !again.Start.Equal(span.End) || span.End.Before(span.Start) {
			t.Fatalf("%q gave %v, then %v, %v", text, span, again, err)
		}
	})
}

func TestParseAt_PreservesInputOffset(t *testing.T) {
	losAngeles, _ := time.LoadLocation("America/Los_Angeles")
	now := time.Date(2026, 12, 31, 2, 30, 0, 0, time.UTC) // the evening of Wednesday the 30th in Los Angeles
	for text, expected := range map[string]string{
		"today":                            "2026-12-30T00:00:00-08:00 2026-12-30T23:59:59-08:00",
		"in two weeks":                     "2027-01-13T00:00:00-08:00 2027-01-13T23:59:59-08:00",
		"a month from now":                 "2027-01-30T00:00:00-08:00 2027-01-30T23:59:59-08:00",
		"last week":                        "2026-12-21T00:00:00-08:00 2026-12-27T23:59:59-08:00",
		"next month":                       "2027-01-01T00:00:00-08:00 2027-01-31T23:59:59-08:00",
		"past 7 days":                      "2026-12-23T00:00:00-08:00 2026-12-30T23:59:59-08:00",
		"the past week":                    "2026-12-23T00:00:00-08:00 2026-12-30T23:59:59-08:00",
		"last 24 hours":                    "2026-12-29T18:30:00-08:00 2026-12-30T18:30:00-08:00",
		"in the next 3 days":               "2026-12-30T00:00:00-08:00 2027-01-02T23:59:59-08:00",
		"tomorrow 5pm":                     "2026-12-31T17:00:00-08:00 2026-12-31T17:00:00-08:00",
		"Tomorrow at 17:00":                "2026-12-31T17:00:00-08:00 2026-12-31T17:00:00-08:00",
		"noon tomorrow":                    "2026-12-31T12:00:00-08:00 2026-12-31T12:00:00-08:00",
		"2027-01-15 17:00 America/Chicago": "2027-01-15T17:00:00-06:00 2027-01-15T17:00:00-06:00",
		"15 July 2027 5 p.m. ET":           "2027-07-15T17:00:00-04:00 2027-07-15T17:00:00-04:00",
		"2027-01-15 Asia/Kolkata":          "2027-01-15T00:00:00+05:30 2027-01-15T23:59:59+05:30",
		"2027-01-15T09:00:00+09:00":        "2027-01-15T09:00:00+09:00 2027-01-15T09:00:00+09:00",
		"2027-03-14":                       "2027-03-14T00:00:00-08:00 2027-03-14T23:59:59-07:00",
		"1850-01-01":                       "1850-01-01T00:00:00-07:52 1850-01-01T23:59:59-07:52",
	} {
		t.Run(text, func(t *testing.T) {
			span, err := ParseAt(text, losAngeles, now)
			if actual := span.Start.Format(time.RFC3339) + " " + span.End.Format(time.RFC3339); err != nil || actual != expected {
				t.Errorf("%q: got %s, %v; expected %s", text, actual, err, expected)
			}
		})
	}
	for _, text := range []string{"last week 5pm", "in several days", "in 3 days ago", "3 days", "this 3 days", "next friday"} {
		if span, err := ParseAt(text, losAngeles, now); err == nil {
			t.Errorf("%q was taken for %v", text, span)
		}
	}
}
