package dateparse

import (
	"strings"
	"testing"
	"time"
)

func TestParse_ChecksWeekdayAgainstDate(t *testing.T) {
	for text, isValid := range map[string]bool{
		"Tuesday 4 March 2031":              true,
		"Tues. March 4, 2031":               true,
		"Tue, 04 Mar 2031 23:30:00 -0800":   true,
		"Monday 4 March 2031":               false,
		"Wed 2031-03-04 09:30":              false,
		"5pm on Monday, 4th of March, 2031": false,
	} {
		t.Run(text, func(t *testing.T) {
			_, err := Parse(text, time.UTC)
			if isValid && err != nil {
				t.Errorf("unexpected error: %v", err)
			}
			if !isValid && (err == nil || !strings.Contains(err.Error(), "4 March 2031 is a Tuesday")) {
				t.Errorf("error = %v, expected one that names the weekday", err)
			}
		})
	}
}
