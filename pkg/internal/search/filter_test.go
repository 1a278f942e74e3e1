package search

import (
	stdcmp "cmp"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

func day(text string) *memory.Instant {
	at, _ := time.Parse(time.DateOnly, text)
	return new(memory.At(at, 0))
}

// stored returns the index of versions that were recorded on one occasion, and each have a memory of their own.
func stored(t testing.TB, all ...memory.Fields) *Index {
	x := together(t)
	x.View.Exists = true
	for n, f := range all {
		f.Type, f.ValidTo = stdcmp.Or(f.Type, "fact"), memory.Forever
		f.ValidFrom = stdcmp.Or(f.ValidFrom, memory.Always)
		e := f.Entry(ledger.Remember, fmt.Sprint("m", n), 1)
		e.Agent, e.At, e.Principal = "a", occasionStart, fmt.Sprint("user-", n)
		e.Seal(x.View.Head)
		if err := x.View.Apply(e); err != nil {
			t.Fatal(err)
		}
	}
	return x
}

// outlineOf returns x as a process has it that opened its kept file.
func outlineOf(t testing.TB, x *Index) *Index {
	file := indexfile.InMemory(x.Sections())
	cover, err := ReadSnapshotHeader(t.Context(), nil, file)
	if err != nil {
		t.Fatal(err)
	}
	opened, err := OpenSnapshot(t.Context(), nil, x.View.Agent, file, cover)
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

// expectRanked asks both the whole index and its outline.
func expectRanked(t *testing.T, x *Index, q Query, want ...int) {
	t.Helper()
	for name, index := range map[string]*Index{"whole": x, "outline": outlineOf(t, x)} {
		if diff := cmp.Diff(want, ranked(index, q)); diff != "" {
			t.Errorf("%q in the %s index (-want +got):\n%s", q.Text, name, diff)
		}
	}
}

func TestEachFilterKeepsTheSameVersionsInAViewAndInItsFacets(t *testing.T) {
	x := stored(t,
		memory.Fields{Content: "a", Type: "decision", Tags: []string{"red", "blue"}, Confidence: 0.9},
		memory.Fields{Content: "b", Tags: []string{"red"}, Citation: &memory.Citation{SourceURI: "dms://a/1"}, DueAt: *day("2026-02-01")},
		memory.Fields{Content: "c", Citation: &memory.Citation{SourceURI: "dms://a/10"}, DueAt: *day("2026-02-01"), Done: true},
		memory.Fields{Content: "d", ValidFrom: *day("2025-03-01"), BasedOn: []ledger.Link{{Agent: "a", MemoryID: "m1", Version: 1}}},
		memory.Fields{Content: "e", ValidFrom: *day("2025-04-01")},
	)
	for name, c := range map[string]struct {
		Filter
		want []int
	}{
		"types":          {Filter{Types: []string{"decision", "goal"}}, []int{0}},
		"all tags":       {Filter{Tags: []string{"red", "blue"}}, []int{0}},
		"confidence":     {Filter{MinConfidence: 0.9}, []int{0}},
		"cited":          {Filter{CitedOnly: true}, []int{2, 1}},
		"one source":     {Filter{SourceURI: "dms://a/1"}, []int{1}},
		"sources":        {Filter{SourceURI: "dms://a/1*"}, []int{2, 1}},
		"writer":         {Filter{WrittenBy: "USER-2"}, []int{2}},
		"due":            {Filter{DueBefore: day("2026-02-01")}, []int{1}},
		"based on":       {Filter{BasedOn: "m1"}, []int{3}},
		"based on other": {Filter{BasedOn: "m"}, nil},
		"from":           {Filter{From: day("2025-04-01")}, []int{4, 2, 1}},
		"to":             {Filter{To: day("2025-03-01")}, []int{3}},
		"since":          {Filter{Since: day("2026-01-11")}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			q := asking("*", 10, 0)
			q.Filter = c.Filter
			expectRanked(t, x, q, c.want...)
		})
	}
}

func TestKeepNeedsAWholeView(t *testing.T) {
	x, q := stored(t, memory.Fields{Content: "a"}, memory.Fields{Content: "b"}), asking("*", 10, 0)
	q.Keep = func(_ *view.View, i int) bool { return i == 0 }
	if diff := cmp.Diff([]int{0}, ranked(x, q)); diff != "" {
		t.Error(diff)
	}
	if err := Prepare(t.Context(), nil, []*Index{outlineOf(t, x)}, &q); !errors.Is(err, ErrNeedsView) {
		t.Errorf("an outline gave %v", err)
	}
}

func events(t *testing.T) *Index {
	return stored(t,
		memory.Fields{Content: "A note on the hearing."},
		memory.Fields{Content: "The second hearing.", ValidFrom: *day("2025-04-02")},
		memory.Fields{Content: "The first hearing.", ValidFrom: *day("2025-03-05")},
		memory.Fields{Content: "Lunch.", ValidFrom: *day("2025-03-05")},
		memory.Fields{Content: "The claim was filed.", ValidFrom: *day("2024-12-31")},
	)
}

func TestATimelineHasTheEarliestFirstAndTheUndatedLast(t *testing.T) {
	for text, want := range map[string][]int{"*": {4, 2, 3, 1, 0}, "hearing": {2, 1, 0}} {
		for n := range want {
			q := asking(text, n+1, 0)
			q.Order = ByTimeline
			expectRanked(t, events(t), q, want[:n+1]...)
		}
	}
}

func TestAPeriodFindsItsEvents(t *testing.T) {
	expectRanked(t, events(t), asking("What happened in March 2025?", 10, 0), 2, 3)
	expectRanked(t, events(t), asking("What happened in 2024?", 10, 0), 4)
	expectRanked(t, events(t), asking("hearing in April 2025", 1, 0), 1)
}

func TestAPartyIsFoundByEachOfItsNames(t *testing.T) {
	party := &memory.Party{Name: "Globex", Role: "adverse", AKA: []string{"Initech"}, Related: []string{"Hooli"}}
	x := stored(t, memory.Fields{Content: "The other side.", Party: party}, memory.Fields{Content: "Rain."})
	for _, name := range []string{"Globex", "Initech", "Hooli"} {
		expectRanked(t, x, asking(name, 10, 0), 0)
	}
	redact(t, x, 0, ledger.Party)
	expectRanked(t, x, asking("Globex", 10, time.Hour))
}
