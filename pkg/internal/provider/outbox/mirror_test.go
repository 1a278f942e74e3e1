package outbox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/sqlite"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh/moorchehtest"
)

const agent = "acme:project-bluebird:jdoe"

type behaviour = moorchehtest.Behaviour

// fixture is a ledger whose tombstones are never purged, so the store still returns the erased text.
type fixture struct {
	*testing.T
	*moorchehtest.Server
	store ledger.Store
	head  ledger.Position
	clock time.Time
}

func newFixture(t *testing.T) *fixture {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "test.db"))
	r := &fixture{T: t, Server: moorchehtest.New(t), store: store, clock: time.Now()}
	r.must(err)
	t.Cleanup(func() { _ = store.Close() })
	return r
}

func (r *fixture) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// write appends one entry for each memory id. A version's content names its id.
func (r *fixture) write(action ledger.Action, ids ...string) {
	var entries []*ledger.Entry
	for _, id := range ids {
		e := &ledger.Entry{Header: ledger.Header{Agent: agent, At: r.clock, Action: action, Principal: "test", MemoryID: id}}
		if e.IsVersion() {
			e.MemoryType, e.Version = "fact", 1
			e.SetText(ledger.Content, "the text of "+id)
		} else if action == ledger.Redact {
			e.Erases = ledger.AllFields
		}
		e.Seal(r.head)
		r.head, entries = e.Position(), append(entries, e)
	}
	r.must(r.store.Append(r.Context(), slices.Values(entries)))
}

// newMirror simulates a new process, which has only the state in the store.
func (r *fixture) newMirror() *Mirror {
	client, err := moorcheh.New(r.URL, moorcheh.StaticKey(moorchehtest.Key))
	r.must(err)
	m := NewMirror(r.store, client)
	m.now = func() time.Time { return r.clock }
	return m
}

func (r *fixture) syncAfter(delay time.Duration) (Outcome, error) {
	r.clock = r.clock.Add(delay)
	return r.newMirror().Sync(r.Context(), agent, func(uint64) {})
}

// expectPending advances the clock by delay, syncs, and checks which erasures are pending.
func (r *fixture) expectPending(delay time.Duration, pending ...string) Outcome {
	r.Helper()
	outcome, err := r.syncAfter(delay)
	r.must(err)
	if actual, err := PendingErasures(r.Context(), r.store, agent); err != nil || !slices.Equal(actual, pending) || outcome.IsPending != (len(pending) > 0) {
		r.Fatalf("pending %q, expected %q; %+v, %v", actual, pending, outcome, err)
	}
	return outcome
}

func (r *fixture) countRequestsContaining(text string) (requests int) {
	for _, request := range r.Requests() {
		if strings.Contains(request.Target+request.Body, text) {
			requests++
		}
	}
	return requests
}

func makeMemoryIDs(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprint("m", i)
	}
	return ids
}

func TestSync_ConcurrentProcessesUploadBatchesWithoutAgentID(t *testing.T) {
	r := newFixture(t)
	r.write(ledger.Remember, makeMemoryIDs(250)...)
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			if _, err := r.newMirror().Sync(t.Context(), agent, func(uint64) {}); err != nil {
				t.Error(err)
			}
		})
	}
	workers.Wait()
	r.expectPending(0)
	// One more upload than batches: the first finds that the namespace is missing.
	if indexed, uploads := len(r.Indexed()), r.countRequestsContaining(`"documents"`); indexed != 250 || uploads != 4 {
		t.Errorf("%d documents from %d uploads", indexed, uploads)
	}
	if r.countRequestsContaining("bluebird")+r.countRequestsContaining("acme")+r.countRequestsContaining("jdoe") > 0 {
		t.Error("a part of the agent's id was sent")
	}
}

func TestSync_SkipsRejectedTextButFailsIfAllAreRejected(t *testing.T) {
	r := newFixture(t)
	r.write(ledger.Remember, append(makeMemoryIDs(20), "unwelcome")...)
	r.Set(func(b *behaviour) { b.RejectText = "text" })
	if _, err := r.syncAfter(0); err == nil {
		t.Fatal("every text was skipped")
	}
	r.Set(func(b *behaviour) { b.RejectText = "unwelcome" })
	if r.expectPending(0); len(r.Indexed()) != 20 {
		t.Fatalf("%d documents", len(r.Indexed()))
	}
}

func TestSync_SeparatesStoresSharingOneKey(t *testing.T) {
	first, second := newFixture(t), newFixture(t)
	second.Server = first.Server
	for _, r := range []*fixture{first, second} {
		r.write(ledger.Remember, "a")
		r.expectPending(0)
	}
	if actual := first.Indexed(); len(actual) != 2 || actual[0].Namespace == actual[1].Namespace {
		t.Fatalf("got %+v", actual)
	}
}

func TestSync_KeepsErasurePendingWhileUploadIsQueued(t *testing.T) {
	r := newFixture(t)
	r.Set(func(b *behaviour) { b.PauseIndexing = true })
	r.write(ledger.Remember, "secret", "kept")
	r.write(ledger.Update, "secret")
	r.expectPending(0)
	r.write(ledger.Redact, "secret")
	r.expectPending(0, "secret")
	r.expectPending(10*time.Minute, "secret")
	r.Set(func(b *behaviour) { b.PauseIndexing = false })
	r.expectPending(time.Minute)
	if r.ContainsText("secret") || !r.ContainsText("kept") {
		t.Fatalf("Moorcheh holds %+v", r.Indexed())
	}
}

func TestSync_DeletesDuplicateIndexedAfterConfirmation(t *testing.T) {
	r := newFixture(t)
	r.write(ledger.Remember, "secret")
	r.expectPending(0)
	duplicate := r.Indexed()[0]
	r.write(ledger.DeleteAgent, "")
	retryAt := r.expectPending(0).RetryAt
	r.Put(duplicate)
	for checks := 0; !retryAt.IsZero(); checks++ {
		if retryAt = r.expectPending(retryAt.Sub(r.clock)).RetryAt; r.ContainsText("secret") || checks > 15 {
			t.Fatalf("after %d checks Moorcheh holds %+v", checks, r.Indexed())
		}
	}
}

func TestSync_NeverUploadsErasedText(t *testing.T) {
	r := newFixture(t)
	r.write(ledger.Remember, append([]string{"secret"}, makeMemoryIDs(150)...)...)
	r.write(ledger.Redact, "secret")
	if r.expectPending(0); r.countRequestsContaining("secret") > 0 || len(r.Indexed()) != 150 {
		t.Fatalf("%d requests held the secret", r.countRequestsContaining("secret"))
	}
}

// beforeLeaseStore calls a hook just before a lease is saved.
type beforeLeaseStore struct {
	ledger.Store
	beforeLease func() error
}

func (h beforeLeaseStore) SwapMetadata(ctx context.Context, name, old, value string) error {
	if strings.Contains(value, `"claimed"`) {
		if err := h.beforeLease(); err != nil {
			return err
		}
	}
	return h.Store.SwapMetadata(ctx, name, old, value)
}

func TestSync_AbortsUploadOnTombstoneBeforeLease(t *testing.T) {
	r := newFixture(t)
	r.write(ledger.Remember, "secret", "kept")
	r.store = beforeLeaseStore{r.store, sync.OnceValue(func() error {
		r.write(ledger.Redact, "secret")
		return nil
	})}
	if r.expectPending(0); r.countRequestsContaining("secret") > 0 || !r.ContainsText("kept") {
		t.Fatalf("Moorcheh holds %+v", r.Indexed())
	}
}

func TestSync_UploadsNothingIfLeaseIsNotSaved(t *testing.T) {
	r := newFixture(t)
	r.write(ledger.Remember, "a")
	r.store = beforeLeaseStore{r.store, func() error { return errors.New("disk full") }}
	if _, err := r.syncAfter(0); err == nil || len(r.Requests()) > 0 {
		t.Fatalf("%v after %d requests", err, len(r.Requests()))
	}
}

func TestSync_AssumesFailedUploadMayHaveArrived(t *testing.T) {
	r := newFixture(t)
	r.write(ledger.Remember, "secret")
	r.Set(func(b *behaviour) { b.Fault = moorchehtest.Down })
	if _, err := r.syncAfter(0); err == nil {
		t.Fatal("an outage passed unnoticed")
	}
	r.Set(func(b *behaviour) { b.Fault = moorchehtest.Healthy })
	r.write(ledger.Redact, "secret")
	r.expectPending(0, "secret")
	r.expectPending(failedUploadWait + time.Second)
}

func TestSync_AppliesMoreThanMaxErasures(t *testing.T) {
	r := newFixture(t)
	ids := makeMemoryIDs(maxErasures + 5)
	r.write(ledger.Remember, ids...)
	r.expectPending(0)
	r.write(ledger.Redact, ids...)
	r.must(r.newMirror().Reset(t.Context(), agent))
	_, err := r.syncAfter(0)
	r.must(err)
	if r.expectPending(0); len(r.Indexed()) > 0 {
		t.Fatalf("%d documents are left", len(r.Indexed()))
	}
}

// afterUploadStore calls a hook once, between an accepted upload and the save that records it.
type afterUploadStore struct {
	ledger.Store
	run *func()
}

func (h afterUploadStore) SwapMetadata(ctx context.Context, name, old, value string) error {
	if run := *h.run; run != nil && strings.Contains(old, `"claimed"`) && !strings.Contains(value, `"claimed"`) {
		*h.run = nil
		run()
	}
	return h.Store.SwapMetadata(ctx, name, old, value)
}

// One process uploads while another redacts and syncs. Moorcheh accepts the upload, and has not indexed it yet.
func TestSync_TreatsUploadInFlightAsAccepted(t *testing.T) {
	r := newFixture(t)
	r.Set(func(b *behaviour) { b.PauseIndexing = true })
	r.write(ledger.Remember, "secret")
	other := func() {
		r.write(ledger.Redact, "secret")
		r.expectPending(0, "secret")
	}
	r.store = afterUploadStore{r.store, &other}
	r.expectPending(0, "secret")
	_, err := r.syncAfter(31 * time.Second)
	r.must(err)
	pending, err := PendingErasures(t.Context(), r.store, agent)
	r.must(err)
	r.Set(func(b *behaviour) { b.PauseIndexing = false })
	if len(pending) == 0 && r.ContainsText("secret") {
		t.Error("the erasure is confirmed after 31 seconds, and Moorcheh holds the text")
	}
}

func TestPrune_DeletesOnlyOrphanedDocuments(t *testing.T) {
	r := newFixture(t)
	r.write(ledger.Remember, append(makeMemoryIDs(150), "secret")...)
	r.expectPending(0)
	r.write(ledger.Redact, "secret")
	sample := r.Indexed()[0]
	scope, _, _ := parseDocumentID(sample.ID)
	for id, text := range map[string]string{
		documentID(scope, 152): "stray where the order now is", documentID(scope, 900): "stray past the end",
		documentID(strings.Repeat("0", len(scope)), 2): "stray of a lost agent", "handbook-2": "another client's",
	} {
		t.Run(id, func(t *testing.T) {
			r.Put(moorchehtest.Document{Namespace: sample.Namespace, ID: id, Text: text})
		})
	}
	r.Put(moorchehtest.Document{Namespace: "elsewhere", ID: documentID(scope, 900), Text: "another namespace's"})

	if removed, err := r.newMirror().Prune(t.Context(), "globex:"); removed != 0 || err != nil {
		t.Fatalf("another tenant removed %d: %v", removed, err)
	}
	r.Set(func(b *behaviour) { b.DropNext = 1 })
	if _, err := r.newMirror().Prune(t.Context(), ""); err == nil {
		t.Fatal("a delete that left a document passed")
	}
	if removed, err := r.newMirror().Prune(t.Context(), "acme:"); removed != 1 || err != nil {
		t.Fatalf("the second run removed %d: %v", removed, err)
	}
	if r.ContainsText("stray") || r.ContainsText("secret") || len(r.Indexed()) != 152 {
		t.Fatalf("Moorcheh holds %d documents", len(r.Indexed()))
	}
}
