package storetest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

func testForksAndGaps(t *testing.T, s ledger.Store) {
	expected := appendMemories(t, s, agent, "one")
	for name, invalid := range map[string][]*ledger.Entry{
		"a fork":                     Memories(agent, ledger.Position{Seq: 1, Hash: "another history"}, "stray"),
		"a gap":                      Memories(agent, ledger.Position{Seq: 2, Hash: expected[0].Hash}, "stray"),
		"a ledger that has no start": Memories(agent+"2", expected[0].Position(), "stray"),
	} {
		assertEqual(t, name, s.Append(t.Context(), slices.Values(invalid)), ledger.ErrConflict)
	}
	assertEqual(t, "entries", collect(t, s.Read(t.Context(), agent, 0, 0)), expected)
	assertEqual(t, "the other ledger", collect(t, s.Read(t.Context(), agent+"2", 0, 0)), nil)
}

// testAtomicBatch races whole batches, and checks that a batch with an invalid last entry stores nothing.
func testAtomicBatch(t *testing.T, s ledger.Store) {
	first := appendMemories(t, s, agent, "first")
	batch := func(text string) []*ledger.Entry {
		return Memories(agent, first[0].Position(), slices.Repeat([]string{text}, ledger.AtomicBatch)...)
	}
	invalid := batch("spoilt")
	invalid[len(invalid)-1] = first[0]
	if err := s.Append(t.Context(), slices.Values(invalid)); err == nil {
		t.Fatal("Append accepted a batch with a duplicate entry")
	}
	assertEqual(t, "after a rejected batch", collect(t, s.Read(t.Context(), agent, 0, 0)), first)

	var writers sync.WaitGroup
	batches, results := [][]*ledger.Entry{batch("a"), batch("b"), batch("c")}, make([]error, 3)
	for i := range batches {
		writers.Go(func() { results[i] = s.Append(t.Context(), slices.Values(batches[i])) })
	}
	writers.Wait()
	winner := slices.Index(results, nil)
	if winner < 0 {
		t.Fatal(errors.Join(results...))
	}
	assertEqual(t, "after a race", collect(t, s.Read(t.Context(), agent, 1, 0)), batches[winner])
}

func newTombstone(prev ledger.Position) *ledger.Entry {
	tombstone := &ledger.Entry{Header: ledger.Header{
		Agent: agent, At: epoch, Action: ledger.Redact, Principal: "test", MemoryID: "m1", Erases: ledger.Content.Set(),
	}}
	tombstone.Seal(prev)
	return tombstone
}

// testHoldRacesErasure reads the agent's head as soon as a hold is acknowledged.
// No tombstone that missed the hold may be stored after that.
func testHoldRacesErasure(t *testing.T, s ledger.Store) {
	ctx := t.Context()
	head, holds := appendMemories(t, s, agent, "one")[0].Position(), ledger.Position{}
	for round := range 12 {
		tombstone, hold := newTombstone(head), Memories(ledger.Admin, holds, "a hold")
		erased := make(chan error)
		go func() {
			erased <- s.Append(ctx, slices.Values([]*ledger.Entry{tombstone}), ledger.End{Agent: ledger.Admin, Position: holds})
		}()
		held := s.Append(ctx, slices.Values(hold))
		underHold, err := s.Head(ctx, agent)
		if outcome := <-erased; outcome == nil {
			head = tombstone.Position()
		} else {
			assertEqual(t, "the erasure's failure", outcome, ledger.ErrConflict)
		}
		must(t, errors.Join(held, err))
		assertEqual(t, fmt.Sprint("the agent's end under hold ", round), underHold.Position(), head)
		holds = hold[0].Position()
	}
}

func testSharedPrecondition(t *testing.T, s ledger.Store) {
	var writers sync.WaitGroup
	results := make([]error, 8)
	for i := range results {
		entries := Memories(fmt.Sprint("acme:matter-4711:user-", i), ledger.Position{}, "one")
		writers.Go(func() {
			results[i] = s.Append(t.Context(), slices.Values(entries), ledger.End{Agent: "acme:matter-4711:*"})
		})
	}
	writers.Wait()
	must(t, errors.Join(results...))
}

func testPendingPurges(t *testing.T, s ledger.Store) {
	ctx := t.Context()
	assertLagging := func(when string, expected ...ledger.Ref) {
		t.Helper()
		actual, err := s.ListLagging(ctx, ledger.Erasures, "")
		must(t, err)
		assertEqual(t, when, actual, expected)
	}
	first := newTombstone(appendMemories(t, s, agent, "one")[0].Position())
	assertLagging("before any order")
	second := newTombstone(first.Position())
	must(t, s.Append(ctx, slices.Values(append([]*ledger.Entry{first, second}, Memories(agent, second.Position(), "later")...))))
	for _, tombstone := range []uint64{2, 3} {
		assertLagging(fmt.Sprint("before order ", tombstone), ledger.Ref{Agent: agent, Seq: 3})
		must(t, s.Erase(ctx, agent, []uint64{tombstone}, nil))
		must(t, s.CommitOffsets(ctx, ledger.Erasures, []ledger.Ref{{Agent: agent, Seq: tombstone}}))
	}
	assertLagging("after both")
}

func testIndependentOffsets(t *testing.T, s ledger.Store) {
	appendMemories(t, s, agent, "one")
	must(t, s.CommitOffsets(t.Context(), ledger.TenantIndex, []ledger.Ref{{Agent: agent, Seq: 1}}))
	lagging, err := s.ListLagging(t.Context(), "another", "acme:")
	must(t, err)
	assertEqual(t, "lagging ledgers", len(lagging), 1)
}
