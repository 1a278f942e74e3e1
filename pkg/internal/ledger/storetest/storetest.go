// Package storetest is the conformance suite for ledger.Store implementations. Call Run from each store's tests.
package storetest

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"

	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

const agent = "acme:matter-4711:user-jdoe"

// Run runs the suite. open must return a new, empty store.
func Run(t *testing.T, open func(*testing.T) ledger.Store) {
	for name, check := range map[string]func(*testing.T, ledger.Store){
		"RoundTrip": testRoundTrip, "Conflict": testConflict, "Race": testConcurrentAppends, "Ranges": testRanges,
		"Erase": testErase, "Preconditions": testPreconditions, "List": testList, "Vectors": testVectors, "Metadata": testMetadata,
		"GetEntries": testGetEntries, "Blobs": testBlobs, "Offsets": testOffsets, "Receipts": testReceipts,
		"ForksAndGaps": testForksAndGaps, "AtomicBatch": testAtomicBatch, "HoldAgainstErasure": testHoldRacesErasure,
		"SharedPrecondition": testSharedPrecondition, "PendingPurges": testPendingPurges, "IndependentOffsets": testIndependentOffsets,
	} {
		t.Run(name, func(t *testing.T) { check(t, open(t)) })
	}
}

// Memories returns one sealed remember entry for each content, following prev.
func Memories(agent string, prev ledger.Position, contents ...string) []*ledger.Entry {
	var entries []*ledger.Entry
	for _, content := range contents {
		e := &ledger.Entry{Header: ledger.Header{
			Agent: agent, At: epoch, Action: ledger.Remember, Principal: "test", MemoryID: fmt.Sprint("m", prev.Seq+1),
			Version: 1, MemoryType: "fact", Provenance: "observed",
		}}
		e.SetText(ledger.Content, content)
		e.SetText(ledger.Source, "test")
		e.Seal(prev)
		entries, prev = append(entries, e), e.Position()
	}
	return entries
}

var epoch = time.Date(2026, 1, 10, 9, 0, 0, 123456000, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T any](t *testing.T, name string, actual, expected T) {
	t.Helper()
	if diff := cmp.Diff(expected, actual, cmpopts.EquateErrors(), cmpopts.EquateComparable(ledger.Offset{})); diff != "" {
		t.Fatalf("%s (-expected +actual):\n%.2000s", name, diff)
	}
}

func collect[T any](t *testing.T, items iter.Seq2[T, error]) (all []T) {
	t.Helper()
	for item, err := range items {
		must(t, err)
		all = append(all, item)
	}
	return all
}

func appendMemories(t *testing.T, s ledger.Store, agent string, contents ...string) []*ledger.Entry {
	t.Helper()
	entries := Memories(agent, ledger.Position{}, contents...)
	must(t, s.Append(t.Context(), slices.Values(entries)))
	return entries
}

func testRoundTrip(t *testing.T, s ledger.Store) {
	head, err := s.Head(t.Context(), agent)
	must(t, err)
	assertEqual(t, "head of no ledger", head, nil)
	must(t, s.Append(t.Context(), slices.Values([]*ledger.Entry{})))
	expected := appendMemories(t, s, agent, "plain", " 合同\x00\r\n'\"; -- ", strings.Repeat("😀", 10000))
	appendMemories(t, s, agent+"2", "another ledger")
	assertEqual(t, "entries", collect(t, s.Read(t.Context(), agent, 0, 0)), expected)
	head, err = s.Head(t.Context(), agent)
	must(t, err)
	assertEqual(t, "head", head, expected[2])
}

func testConflict(t *testing.T, s ledger.Store) {
	expected := appendMemories(t, s, agent, "one", "two")
	for _, prev := range []ledger.Position{{}, expected[0].Position()} {
		err := s.Append(t.Context(), slices.Values(Memories(agent, prev, "late", "later", "latest")))
		assertEqual(t, "a stale append", err, ledger.ErrConflict)
	}
	assertEqual(t, "entries", collect(t, s.Read(t.Context(), agent, 0, 0)), expected)
}

func testConcurrentAppends(t *testing.T, s ledger.Store) {
	prev := appendMemories(t, s, agent, "first")[0].Position()
	var wg sync.WaitGroup
	results := make([]error, 6)
	for i := range results {
		wg.Go(func() { results[i] = s.Append(t.Context(), slices.Values(Memories(agent, prev, fmt.Sprint(i)))) })
	}
	wg.Wait()
	var winners, stored []string
	for i, err := range results {
		if !errors.Is(err, ledger.ErrConflict) {
			must(t, err)
			winners = append(winners, fmt.Sprint(i))
		}
	}
	for _, e := range collect(t, s.Read(t.Context(), agent, 1, 0)) {
		stored = append(stored, e.Body[ledger.Content].Value)
	}
	assertEqual(t, "winners", len(winners), 1)
	assertEqual(t, "stored", stored, winners)
}

// testRanges reads more data than fits in one DynamoDB transaction or page.
func testRanges(t *testing.T, s ledger.Store) {
	expected := appendMemories(t, s, agent, slices.Repeat([]string{strings.Repeat("x", 10000)}, 130)...)
	assertEqual(t, "all", collect(t, s.Read(t.Context(), agent, 0, 0)), expected)
	assertEqual(t, "a range", collect(t, s.Read(t.Context(), agent, 5, 120)), expected[5:125])
	assertEqual(t, "the tail", collect(t, s.Read(t.Context(), agent, 128, 10)), expected[128:])
	assertEqual(t, "past the end", collect(t, s.Read(t.Context(), agent, 130, 0)), nil)
	for e, err := range s.Read(t.Context(), agent, 0, 0) {
		must(t, err)
		assertEqual(t, "a read that stops early", e, expected[0])
		break
	}
}

func testErase(t *testing.T, s ledger.Store) {
	expected := appendMemories(t, s, agent, "secret", "kept")
	tombstone := &ledger.Entry{Header: ledger.Header{
		Agent: agent, At: epoch, Action: ledger.Redact, Principal: "test", MemoryID: "m1", Erases: ledger.FieldSet(0).With(ledger.Content),
	}}
	tombstone.Seal(expected[1].Position())
	must(t, s.Append(t.Context(), slices.Values([]*ledger.Entry{tombstone})))
	assertEqual(t, "PurgePending of a new tombstone", collect(t, s.Read(t.Context(), agent, 2, 0))[0].PurgePending, true)
	expected[0].Body[ledger.Content] = ledger.Text{}
	for range 2 {
		must(t, s.Erase(t.Context(), agent, []uint64{3}, []ledger.Erasure{{Seq: 1, Fields: tombstone.Erases}}))
		assertEqual(t, "entries", collect(t, s.Read(t.Context(), agent, 0, 0)), append(expected, tombstone))
	}
}

func testPreconditions(t *testing.T, s ledger.Store) {
	const workspace = "acme:matter-4711:*"
	head := appendMemories(t, s, agent, "one")[0].Position()
	hold := appendMemories(t, s, ledger.Admin, "a hold")[0].Position()
	var workspaceEnd ledger.Position
	assertAppend := func(admin ledger.Position, expected error, stored int) {
		t.Helper()
		entries := Memories(agent, head, "two", "three")
		err := s.Append(t.Context(), slices.Values(entries),
			ledger.End{Agent: workspace, Position: workspaceEnd}, ledger.End{Agent: ledger.Admin, Position: admin})
		assertEqual(t, "outcome", err, expected)
		assertEqual(t, "entries", len(collect(t, s.Read(t.Context(), agent, 0, 0))), stored)
		if err == nil {
			head = entries[1].Position()
		}
	}
	assertAppend(ledger.Position{}, ledger.ErrConflict, 1)
	assertAppend(hold, nil, 3)
	workspaceEnd = hold // of a history that the store has lost
	assertAppend(hold, ledger.ErrConflict, 3)
	closed := appendMemories(t, s, workspace, "closed")[0].Position()
	for _, workspaceEnd = range []ledger.Position{{}, {Seq: closed.Seq, Hash: hold.Hash}, {Seq: closed.Seq + 1, Hash: hold.Hash}} {
		assertAppend(hold, ledger.ErrConflict, 3)
	}
	workspaceEnd = closed
	assertAppend(hold, nil, 5)
}

func testList(t *testing.T, s ledger.Store) {
	for _, name := range []string{"b:x:1", "a:m-47:z", "a:m-4711:z", "a:m-47:é", "a:m_47:z", ledger.Admin, ledger.AdminOf("a")} {
		appendMemories(t, s, name, "one", "two")
	}
	for _, c := range []struct {
		prefix, after string
		limit         int
		want          string
	}{
		{"", "", 10, "a:m-4711:z a:m-47:z a:m-47:é a:m_47:z b:x:1"},
		{"a:m-47:", "", 10, "a:m-47:z a:m-47:é"},
		{"a:m_", "", 10, "a:m_47:z"},
		{"a:", "a:m-4711:z", 2, "a:m-47:z a:m-47:é"},
		{"b:x:1", "a", 10, "b:x:1"},
		{"a:", "b", 10, ""},
		{"c", "", 10, ""},
		{ledger.AdminOf(""), "", 10, "#admin:a"},
	} {
		actual, err := s.List(t.Context(), c.prefix, c.after, c.limit)
		must(t, err)
		assertEqual(t, fmt.Sprint(c), strings.Join(actual, " "), c.want)
	}
}

func testVectors(t *testing.T, s ledger.Store) {
	appendMemories(t, s, agent, "one", "two", "three")
	old := []ledger.Vector{{Seq: 1, Model: "a", Data: []byte{1}}, {Seq: 2, Model: "a", Data: []byte{2}}, {Seq: 3, Model: "a", Data: []byte{3}}}
	must(t, s.PutVectors(t.Context(), agent, old))
	assertEqual(t, "after 1", collect(t, s.Vectors(t.Context(), agent, 1)), old[1:])
	assertEqual(t, "another ledger", collect(t, s.Vectors(t.Context(), "other", 0)), nil)

	must(t, s.Erase(t.Context(), agent, []uint64{3}, []ledger.Erasure{{Seq: 1, Fields: ledger.AllFields}, {Seq: 3, Fields: ledger.FieldSet(0).With(ledger.Source)}}))
	assertEqual(t, "after an erasure", collect(t, s.Vectors(t.Context(), agent, 0)), old[1:])
	replacement := ledger.Vector{Seq: 2, Model: "b", Data: []byte{0, 9}}
	must(t, s.PutVectors(t.Context(), agent, []ledger.Vector{old[0], replacement, old[2]}))
	assertEqual(t, "after a late put", collect(t, s.Vectors(t.Context(), agent, 0)), []ledger.Vector{replacement, old[2]})
}

func testMetadata(t *testing.T, s ledger.Store) {
	for _, step := range []struct {
		old, value, want string
		conflict         bool
	}{{"x", "1", "", true}, {"", "1", "1", false}, {"", "2", "1", true}, {"1", "2", "2", false}} {
		err := s.SwapMetadata(t.Context(), "progress", step.old, step.value)
		assertEqual(t, "conflict", errors.Is(err, ledger.ErrConflict), step.conflict)
		actual, err := s.GetMetadata(t.Context(), "progress")
		must(t, err)
		assertEqual(t, "note", actual, step.want)
	}
}
