package view

import (
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// versionSpec describes one version, with dates as days of January 2026. A zero from or to is unbounded.
type versionSpec struct {
	recorded, from, to int
	retract            bool
}

func day(n int) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC)
}

func dayInstant(n int) memory.Instant { return memory.At(day(n), memory.Always) }

func replayVersions(t *testing.T, steps []versionSpec) *View {
	v := New("a")
	for i, s := range steps {
		e := &ledger.Entry{Header: ledger.Header{
			Agent: "a", At: day(s.recorded), Action: ledger.Update, MemoryID: "m", Version: i + 1, ValidFrom: day(s.from), ValidTo: day(s.to),
		}}
		if s.retract {
			e.Action = ledger.Retract
		}
		e.SetText(ledger.Content, "text")
		e.Seal(v.Head)
		if err := v.Apply(e); err != nil {
			t.Fatal(err)
		}
	}
	return v
}

func TestStatus_AppliesRecordedAndValidTime(t *testing.T) {
	changed := []versionSpec{{recorded: 1}, {recorded: 10, from: 5}}
	planned := []versionSpec{{recorded: 1}, {recorded: 2, from: 20}}
	for name, c := range map[string]struct {
		steps        []versionSpec
		known, valid int
		statuses     string
		holding      int // a version number, or 0
	}{
		"before a change is recorded":       {changed, 7, 7, "current unknown", 1},
		"after it, about a day since":       {changed, 10, 7, "superseded current", 2},
		"after it, about a day before":      {changed, 10, 4, "superseded current", 1},
		"a correction takes the whole past": {[]versionSpec{{recorded: 1}, {recorded: 10}}, 10, 2, "superseded current", 2},
		"a planned change":                  {planned, 19, 19, "current upcoming", 1},
		"on its first day":                  {planned, 20, 20, "superseded current", 2},
		"a plan that is overridden":         {append(planned[:2:2], versionSpec{recorded: 3, from: 3}), 4, 25, "superseded superseded current", 3},
		"on the last valid day":             {[]versionSpec{{recorded: 1, to: 9}}, 9, 9, "current", 1},
		"after it":                          {[]versionSpec{{recorded: 1, to: 9}}, 10, 10, "expired", 0},
		"an expiry brings nothing back":     {[]versionSpec{{recorded: 1}, {recorded: 2, from: 2, to: 5}}, 9, 9, "superseded expired", 0},
		"a retraction":                      {[]versionSpec{{recorded: 1}, {recorded: 5, from: 5, retract: true}}, 6, 6, "superseded retracted", 0},
		"leaves the past":                   {[]versionSpec{{recorded: 1}, {recorded: 5, from: 5, retract: true}}, 6, 4, "superseded retracted", 1},
		"a planned retraction":              {[]versionSpec{{recorded: 1}, {recorded: 5, from: 9, retract: true}}, 6, 6, "current upcoming", 1},
		"a cancelled plan":                  {[]versionSpec{{recorded: 1, from: 9}, {recorded: 2, from: 9, retract: true}}, 3, 9, "superseded retracted", 0},
	} {
		t.Run(name, func(t *testing.T) {
			v := replayVersions(t, c.steps)
			var statuses []string
			validVersion := 0
			for i := range c.steps {
				statuses = append(statuses, v.Status(i, AsOf(dayInstant(c.known))).String())
				if v.IsValidAt(i, AsOf(dayInstant(c.known)), dayInstant(c.valid)) {
					validVersion = 10*validVersion + i + 1
				}
			}
			if actual := strings.Join(statuses, " "); actual != c.statuses || validVersion != c.holding {
				t.Errorf("statuses = %q and valid version = %d, expected %q and %d", actual, validVersion, c.statuses, c.holding)
			}
		})
	}
}
