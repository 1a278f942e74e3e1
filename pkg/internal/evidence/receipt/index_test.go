package receipt_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// countingStore counts the receipts that leave a store.
type countingStore struct {
	receipt.Store
	rows int
}

func (c *countingStore) Receipts(ctx context.Context, after, before string) iter.Seq2[ledger.ReceiptRow, error] {
	return func(yield func(ledger.ReceiptRow, error) bool) {
		for row, err := range c.Store.Receipts(ctx, after, before) {
			if c.rows++; !yield(row, err) {
				return
			}
		}
	}
}

func (c *countingStore) GetReceipts(ctx context.Context, ids []string) ([]ledger.ReceiptRow, error) {
	c.rows += len(ids)
	return c.Store.GetReceipts(ctx, ids)
}

const ownReads = 50

var matter = receipt.Topic{Scopes: []memory.Scope{servicetest.Matter}}

// newHarnessWithReads stores reads receipts, a thousand a day, with those of one matter spread among them.
func newHarnessWithReads(t testing.TB, reads int) (w *servicetest.Harness, own []*receipt.Receipt) {
	w = servicetest.New(t)
	start := w.Now.AddDate(-1, 0, 0)
	for n := range reads {
		at := start.Add(time.Duration(n) * 24 * time.Hour / 1000)
		r := &receipt.Receipt{Format: 2, ID: receipt.NewID(at), At: at, Salt: "s", Principal: "key:ann", Tool: "memanto_recall"}
		r.From = []receipt.Source{{Agent: fmt.Sprintf("acme:m%d:ann", n%500), Seq: 1, Shown: []receipt.Shown{{ID: fmt.Sprint("id", n), Version: 1}}}}
		if n%(reads/ownReads) == 0 && len(own) < ownReads {
			r.From[0].Agent = servicetest.Jdoe
			own = append(own, r)
		}
		w.RequireNoError(receipt.Put(t.Context(), w.Store, r))
	}
	return w, own
}

func searchTopic(w *servicetest.Harness, topic receipt.Topic) (ids []string, rows int) {
	store := &countingStore{Store: w.Store}
	for r, err := range receipt.About(w.Context(), store, topic, "", receipt.End) {
		if w.RequireNoError(err); r.Expired == nil && r.From[0].Agent == servicetest.Jdoe {
			ids = append(ids, r.ID)
		}
	}
	return ids, store.rows
}

func proveLeaves(w *servicetest.Harness, signed *checkpoint.Checkpoint) (_ []checkpoint.ProvedLeaf, rows int, err error) {
	store := &countingStore{Store: w.Store}
	found, err := signed.Prover().Leaves(w.Context(), store, servicetest.Matter, func(_, agent string) bool { return agent == servicetest.Jdoe })
	return found, store.rows, err
}

func TestIndex_GivesSameResultsAsScan(t *testing.T) {
	const reads, tail = 2*receipt.SegmentSize + 8, 8
	w, own := newHarnessWithReads(t, reads)
	extend := func() { w.RequireNoError(receipt.ExtendIndex(t.Context(), w.Store, "acme", *w.Now)) }
	signed, err := w.Checkpoint(nil)
	w.RequireNoError(err)
	expectedIDs, _ := searchTopic(w, matter)
	expectedLeaves, _, err := proveLeaves(w, signed)
	w.RequireNoError(err)
	w.Expect("receipts of the matter", ownReads, len(expectedIDs))
	w.Expect("leaves of the matter", ownReads, len(expectedLeaves))
	check := func(when string, maxRows int) {
		t.Helper()
		ids, searched := searchTopic(w, matter)
		proved, read, err := proveLeaves(w, signed)
		w.RequireNoError(err)
		w.Expect(when+": receipt ids", expectedIDs, ids)
		w.Expect(when+": leaves", expectedLeaves, proved)
		if max(searched, read) > maxRows {
			t.Errorf("%s: a search read %d receipts and a proof %d, expected at most %d", when, searched, read, maxRows)
		}
	}
	extend()
	check("indexed", ownReads+tail+1)
	ofMemory := receipt.Topic{Scopes: matter.Scopes, Memories: []string{own[3].From[0].Shown[0].ID}}
	ids, rows := searchTopic(w, ofMemory)
	w.Expect("receipts of the memory", []string{own[3].ID}, ids)
	w.Expect("rows read", 1+tail+1, rows)

	w.Tamper(`UPDATE kept SET data = zeroblob(length(data)) WHERE file = 'reads/acme:0' AND part > 0`)
	check("with a corrupt segment", receipt.SegmentSize+ownReads+tail)
	extend()
	check("repaired", ownReads+tail+1)

	w.RequireNoError(receipt.Expire(t.Context(), w.Store, own[3:4]))
	_, rows = searchTopic(w, ofMemory)
	w.Expect("rows read after expiry", tail+1, rows)

	late := *own[0]
	late.ID, late.Imported = receipt.NewID(late.At), 1
	w.RequireNoError(receipt.Put(t.Context(), w.Store, &late))
	w.RequireNoError(receipt.FinishImport(t.Context(), w.Store, 1, *w.Now))
	ids, _ = searchTopic(w, matter)
	w.Expect("receipts after an import", ownReads, len(ids)) // one has expired, and one was imported

	extend()
	w.Path += ".receipts"
	w.Tamper(`DELETE FROM receipts WHERE id = ?`, own[20].ID)
	if _, _, err := proveLeaves(w, signed); err == nil || !strings.Contains(err.Error(), "a receipt of") {
		t.Errorf("a removed receipt gave %v", err)
	}
}

// BenchmarkOneMatter finds and proves the same 50 reads among more and more of others.
func BenchmarkOneMatter(b *testing.B) {
	for _, reads := range []int{20_000, 200_000} {
		w, own := newHarnessWithReads(b, reads)
		signed, err := w.Checkpoint(nil)
		w.RequireNoError(err)
		ofMemory := receipt.Topic{Scopes: matter.Scopes, Memories: []string{own[3].From[0].Shown[0].ID}}
		for _, how := range []string{"scanned", "indexed"} {
			run := func(name string, work func()) {
				b.Run(fmt.Sprint(reads, "/", how, "/", name), func(b *testing.B) {
					for b.Loop() {
						work()
					}
				})
			}
			run("agent", func() { searchTopic(w, matter) })
			run("memory", func() { searchTopic(w, ofMemory) })
			run("proofs", func() {
				_, _, err := proveLeaves(w, signed)
				w.RequireNoError(err)
			})
			w.RequireNoError(receipt.ExtendIndex(b.Context(), w.Store, "acme", *w.Now))
		}
	}
}
