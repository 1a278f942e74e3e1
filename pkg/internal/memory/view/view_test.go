package view

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
)

func expect[T any](t *testing.T, name string, expected, actual T) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("%s (-expected +actual):\n%s", name, diff)
	}
}

const testAgent = "acme:m:ann"

// testLedger applies entries to a view, and records them. Entry n is written on day n.
type testLedger struct {
	*View
	t       *testing.T
	entries []*ledger.Entry
}

func newTestLedger(t *testing.T) *testLedger {
	l := &testLedger{View: New(testAgent), t: t}
	l.add(ledger.Header{Action: ledger.CreateAgent}, ledger.Description, "Ann's notes")
	return l
}

func sealNext(base *Ledger, e *ledger.Entry) *ledger.Entry {
	e.Agent, e.At, e.Principal = base.Agent, day(int(base.Head.Seq)+1), "key:ann"
	e.Seal(base.Head)
	return e
}

func (l *testLedger) apply(e *ledger.Entry) *ledger.Entry {
	l.t.Helper()
	if err := l.Apply(sealNext(l.Base(), e)); err != nil {
		l.t.Fatal(err)
	}
	l.entries = append(l.entries, e)
	return e
}

func (l *testLedger) add(header ledger.Header, field ledger.Field, text string) *ledger.Entry {
	e := &ledger.Entry{Header: header, PurgePending: header.IsTombstone()}
	e.SetText(field, text)
	return l.apply(e)
}

// write adds the next version of id.
func (l *testLedger) write(id, content string, header ledger.Header) *ledger.Entry {
	header.MemoryID, header.Version, header.MemoryType = id, len(l.History(id))+1, "fact"
	if header.Action == "" {
		header.Action = ledger.Update
	}
	return l.add(header, ledger.Content, content)
}

func (l *testLedger) redact(id string) *ledger.Entry {
	return l.add(ledger.Header{Action: ledger.Redact, MemoryID: id, Erases: ledger.MemoryFields}, ledger.Reason, "requested")
}

func (l *testLedger) quarantine(id string) {
	l.add(ledger.Header{Action: ledger.Quarantine, MemoryID: id, ReviewID: "q"}, ledger.Reason, "misfiled")
}

func (l *testLedger) review(id, verdict string) {
	l.add(ledger.Header{Action: ledger.Review, ReviewID: id, Verdict: verdict}, ledger.Reason, "")
}

func (l *testLedger) graph() *DependencyGraph {
	return &DependencyGraph{View: func(string) *View { return l.View }, Known: memory.Forever, Clock: present.Now}
}

var present = Present(dayInstant(20))

func TestApply_RejectsEntryAndKeepsHead(t *testing.T) {
	for name, test := range map[string]struct {
		header   ledger.Header
		previous ledger.Position
		expected error
	}{
		"gap":               {ledger.Header{Action: ledger.CreateAgent}, ledger.Position{Seq: 5}, ErrBrokenChain},
		"unknown action":    {ledger.Header{Action: "merge"}, ledger.Position{}, ledger.ErrNewerFormat},
		"unknown verdict":   {ledger.Header{Action: ledger.Review, Verdict: "maybe"}, ledger.Position{}, ledger.ErrNewerFormat},
		"restates a future": {ledger.Header{Action: ledger.Update, Version: 1, Restates: 1}, ledger.Position{}, ledger.ErrMalformed},
	} {
		t.Run(name, func(t *testing.T) {
			v, e := New(testAgent), &ledger.Entry{Header: test.header}
			e.Agent = testAgent
			e.Seal(test.previous)
			if err := v.Apply(e); !errors.Is(err, test.expected) {
				t.Errorf("error = %v, expected %v", err, test.expected)
			}
			expect(t, "head", ledger.Position{}, v.Head)
		})
	}
}

func TestView_IndexesVersions(t *testing.T) {
	l := newTestLedger(t)
	l.write("a", "Rent is due.", ledger.Header{ExternalHash: "h"})
	l.write("b", "rent  is DUE", ledger.Header{})
	l.write("a", "Rent is paid.", ledger.Header{ValidFrom: day(25)})

	external, _ := l.External("h")
	atSeq, _ := l.VersionAt(3)
	current, _ := l.CurrentIndex("a", present)
	expect(t, "description", "Ann's notes", l.Description())
	expect(t, "history", []int{0, 2}, l.History("a"))
	expect(t, "index by external hash", 2, external)
	expect(t, "index at seq 3", 1, atSeq)
	expect(t, "current index", 0, current)
	expect(t, "latest indexes", []int{2, 1}, slices.Collect(l.LatestVersionIndexes()))
	expect(t, "duplicates", []int{1, 0}, slices.Collect(l.FindDuplicates(&memory.Fields{Content: "Rent is due"})))
	expect(t, "memory count", 2, l.Count(present))
	expect(t, "next change", dayInstant(25), l.NextChange(present))
	expect(t, "topics", []Topic{{"a", 2}, {"b", 3}}, l.Topics(2))
}

func TestRedact_HidesTextAndRecordsPurge(t *testing.T) {
	l := newTestLedger(t)
	l.write("a", "secret", ledger.Header{})
	l.write("b", "public", ledger.Header{})
	l.write("a", "secret too", ledger.Header{Action: ledger.Propose, Proposes: ledger.Update, ReviewID: "p"})
	targets := []ledger.Erasure{{Seq: 2, Fields: ledger.Content.Set()}, {Seq: 4, Fields: ledger.Content.Set()}}
	expect(t, "planned targets", targets, l.ErasureTargets(&ledger.Entry{Header: ledger.Header{Action: ledger.Redact, MemoryID: "a", Erases: ledger.MemoryFields}}))

	l.redact("a")
	var texts []string
	for version := range l.AllWrites() {
		version.Texts(func(_ ledger.Field, text string) { texts = append(texts, text) })
	}
	reason, _ := l.AnnotationAt(5)
	expect(t, "remaining text", []string{"public"}, slices.DeleteFunc(texts, func(text string) bool { return text == "" }))
	expect(t, "pending purges", []PendingPurge{{5, "a", targets}}, l.PendingPurges)
	expect(t, "erased memories", 1, l.CountErased(present, nil))
	expect(t, "pending reviews", 0, len(slices.Collect(l.PendingReviews())))
	expect(t, "reason", "requested", reason)
}

func TestDeleteAgent_ClearsViewAndCountsPastMemories(t *testing.T) {
	l := newTestLedger(t)
	l.write("a", "secret", ledger.Header{})
	l.add(ledger.Header{Action: ledger.DeleteAgent}, ledger.Reason, "")
	expect(t, "versions", 0, l.Len())
	expect(t, "description", "", l.Description())
	expect(t, "targets", []ledger.Erasure{{Seq: 1, Fields: ledger.Description.Set()}, {Seq: 2, Fields: ledger.Content.Set()}}, l.PendingPurges[0].Targets)
	expect(t, "erased as of before the deletion", 1, l.CountErased(AsOf(dayInstant(2)), nil))
	expect(t, "erased as of after it", 0, l.CountErased(present, nil))
}

func TestQuarantine_IsLiftedOnlyByApproval(t *testing.T) {
	for verdict, expectedCount := range map[string]int{ledger.Approved: 1, ledger.Rejected: 0} {
		t.Run(verdict, func(t *testing.T) {
			l := newTestLedger(t)
			l.write("a", "text", ledger.Header{})
			l.quarantine("a")
			expect(t, "visible before the verdict", 0, l.Count(present))
			expect(t, "pending reviews", 1, len(slices.Collect(l.PendingReviews())))
			l.review("q", verdict)
			expect(t, "visible", expectedCount, l.Count(present))
			expect(t, "quarantined", 1-expectedCount, l.CountQuarantined(present, nil))
		})
	}
}

func TestStaleDependencies_GivesReason(t *testing.T) {
	for name, test := range map[string]struct {
		change   func(*testLedger)
		expected string
	}{
		"equal substance": {func(l *testLedger) { l.write("a", "old", ledger.Header{Pinned: true}) }, ""},
		"new content":     {func(l *testLedger) { l.write("a", "new", ledger.Header{}) }, WasChanged},
		"planned change":  {func(l *testLedger) { l.write("a", "new", ledger.Header{ValidFrom: day(25)}) }, ""},
		"correction":      {func(l *testLedger) { l.write("a", "new", ledger.Header{Provenance: memory.Corrected}) }, WasCorrected},
		"retraction":      {func(l *testLedger) { l.write("a", "old", ledger.Header{Action: ledger.Retract}) }, WasRetracted},
		"expiry":          {func(l *testLedger) { l.write("a", "old", ledger.Header{ValidTo: day(9)}) }, HasExpired},
		"erasure":         {func(l *testLedger) { l.redact("a") }, WasErased},
		"quarantine":      {func(l *testLedger) { l.quarantine("a") }, IsWithheld},
	} {
		t.Run(name, func(t *testing.T) {
			l := newTestLedger(t)
			l.write("a", "old", ledger.Header{})
			linkToA, _ := l.LinkTo("a", present)
			l.write("b", "derived", ledger.Header{BasedOn: []ledger.Link{linkToA}})
			linkToB, _ := l.LinkTo("b", present)
			test.change(l)
			var expected []StaleDependency
			if test.expected != "" {
				expected = []StaleDependency{{"a", test.expected}, {"b", IsStale}}
			}
			expect(t, "stale dependencies", expected, l.graph().StaleDependencies([]ledger.Link{linkToA, linkToB}))
		})
	}
}

func TestOpenConflicts(t *testing.T) {
	other := ledger.Link{Agent: testAgent, MemoryID: "b", Version: 1}
	for name, test := range map[string]struct {
		change   func(*testLedger)
		expected []ledger.Link
	}{
		"unchanged":        {func(*testLedger) {}, []ledger.Link{other}},
		"other is changed": {func(l *testLedger) { l.write("b", "60 days", ledger.Header{}) }, nil},
		"other is erased":  {func(l *testLedger) { l.redact("b") }, nil},
		"both are kept":    {func(l *testLedger) { l.review(ConflictKey(l.View, 0, l.View, 1), ledger.KeptBoth) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			l := newTestLedger(t)
			l.write("a", "60 days", ledger.Header{})
			l.write("b", "90 days", ledger.Header{})
			l.add(ledger.Header{Action: ledger.OpenConflict, MemoryID: "a", Version: 1, ConflictsWith: []ledger.Link{other}}, ledger.Reason, "")
			test.change(l)
			expect(t, "open conflicts", test.expected, l.graph().OpenConflicts(l.View, 0))
		})
	}
}

func TestRemainder_IsLinkedInCompleteSnapshotAndPartialViews(t *testing.T) {
	l := newTestLedger(t)
	l.write("a", "open", ledger.Header{})
	current := l.Timeline("a", present.Now)
	target, err := current.Apply(timeline.Change{
		Given: memory.FieldContent | memory.ValidityFields | memory.FieldPinned, Now: memory.Date{At: present.Now}, LaterPeriods: timeline.Keep,
		Values: memory.Fields{Content: "paused", ValidFrom: dayInstant(22), ValidTo: dayInstant(24), Pinned: true},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range timeline.Entries("a", timeline.Diff(current, target), "") {
		l.apply(e)
	}
	expect(t, "original of the remainder", int32(1), l.Original(2).Number)
	expect(t, "source of the shared fields", int32(3), l.SharedSourceAt(0, 4, memory.Forever).Number)
	if !l.FieldsAt(0, present).Pinned {
		t.Error("pinned does not apply to the earlier period")
	}

	snapshot := NewSnapshotView(testAgent, l.Head, l.HeadAt, l.Len())
	for i := range l.Len() {
		snapshot.AddVersionTimes(l.VersionTimes(i))
	}
	partial, err := snapshot.PartialView(l.entries[1:])
	if err != nil {
		t.Fatal(err)
	}
	for name, v := range map[string]*View{"complete": l.View, "snapshot": snapshot, "partial": partial} {
		var actual []string
		for _, i := range v.Lineage(2) {
			actual = append(actual, fmt.Sprint(v.Status(i, present), " restated=", v.IsRestated(i, present)))
		}
		expect(t, name, []string{"current restated=true", "upcoming restated=false", "upcoming restated=false"}, actual)
	}
}

func TestAdmin_TracksKeysWallsAndHolds(t *testing.T) {
	admin := NewAdmin(ledger.Admin)
	for _, header := range []ledger.Header{
		{Action: ledger.CreateKey, KeyName: "tom", Scope: "acme:*"},
		{Action: ledger.RevokeKey, KeyName: "tom"},
		{Action: ledger.SetWall, Person: "tom", Scope: "acme:m:*"},
		{Action: ledger.SetWall, Person: "rita", Scope: "acme:m:*"},
		{Action: ledger.LiftWall, Person: "tom", Scope: "acme:m:*"},
		{Action: ledger.SetHold, Scope: "acme:m:*"},
		{Action: ledger.SetHold, Scope: "acme:*"},
		{Action: ledger.SetHold, Scope: "globex:*"},
		{Action: ledger.ReleaseHold, Scope: "acme:*"},
	} {
		if err := admin.Apply(sealNext(admin.Base(), &ledger.Entry{Header: header})); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, "revocation time", day(2), admin.Keys[0].RevokedAt)
	expect(t, "wall count", 1, len(admin.Walls().Stored))
	expect(t, "walled person", "rita", admin.Walls().Stored[0].Person)
	expect(t, "tenants", []string{"acme", "globex"}, admin.Tenants)

	l := newTestLedger(t)
	l.add(ledger.Header{Action: ledger.SetHold, Scope: testAgent}, ledger.Reason, "litigation")
	var scopes []memory.Scope
	for _, hold := range admin.Holds.ForAgent(l.Base()) {
		scopes = append(scopes, hold.Scope)
	}
	expect(t, "holds on the agent", []memory.Scope{"acme:m:*", testAgent}, scopes)
}

func TestNowBy_FollowsHeadOnlyWithinClockSkew(t *testing.T) {
	l := Ledger{HeadAt: dayInstant(2)}
	expect(t, "slightly slow clock", l.HeadAt, l.CurrentTime(l.HeadAt-MaxClockSkew))
	expect(t, "head far in the future", dayInstant(1), l.CurrentTime(dayInstant(1)))
	expect(t, "next recorded time", l.HeadAt+1, l.NextRecorded(dayInstant(1)))
}
