package backup_test

import (
	"context"
	"iter"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// interleavedStore reads one entry at a time, and runs write before the read whose number is at.
type interleavedStore struct {
	ledger.Store
	readCount, at int
	write         func()
}

func (s *interleavedStore) Read(ctx context.Context, name string, after uint64, _ int) iter.Seq2[*ledger.Entry, error] {
	return func(yield func(*ledger.Entry, error) bool) {
		for seq := after + 1; ; seq++ {
			if s.readCount++; s.readCount == s.at {
				s.write()
			}
			entries, err := s.GetEntries(ctx, []ledger.Ref{{Agent: name, Seq: seq}})
			if err != nil {
				yield(nil, err)
			}
			if err != nil || entries[0] == nil || !yield(entries[0], nil) {
				return
			}
		}
	}
}

// forEachInterleaving takes one backup for each of its reads, with the write that prepare returns just before that read.
// It verifies each backup, restores it, and gives check its text and the restored store.
func forEachInterleaving(t *testing.T, prepare func(*servicetest.Harness) (write func()), check func(text string, restored *servicetest.Harness)) {
	forEachInterleavingOf(t, backUp, prepare, check)
}

// forEachInterleavingOf is forEachInterleaving for the file that makeFile returns.
func forEachInterleavingOf(
	t *testing.T, makeFile func(*servicetest.Harness) evidence.Export, prepare func(*servicetest.Harness) (write func()), check func(text string, restored *servicetest.Harness),
) {
	for at := 1; ; at++ {
		w := servicetest.New(t)
		store := &interleavedStore{Store: w.Store, at: at, write: prepare(w)}
		file := makeFile(w.NewInstance(func(c *service.Config) { c.Store = store }))
		if store.readCount < at {
			return
		}
		if _, err := file.Verify(nil, nil); err != nil {
			t.Fatalf("write before read %d: %v", at, err)
		}
		restored := w.NewEmpty()
		w.RequireNoError(restored.Restore(file))
		check(textOf(w, file), restored)
	}
}

func TestBackup_HasEitherTextOrItsErasure(t *testing.T) {
	const secret = "xyzzy"
	recallWithClaim := func(w *servicetest.Harness) {
		w.Remember("60 days")
		w.Caller.Conversation = secret
		w.CallTool("recall", obj{"query": "*"})
		w.Caller.Conversation = ""
	}
	for action, prepare := range map[ledger.Action]func(*servicetest.Harness) func(){
		ledger.Redact: func(w *servicetest.Harness) func() {
			id := w.Remember(secret)
			w.CallTool("update_memory", obj{"memory_id": id, "content": secret + " again"})
			return func() { w.CallTool("redact_memory", obj{"memory_id": id, "reason": "r"}) }
		},
		ledger.DeleteAgent: func(w *servicetest.Harness) func() {
			w.Remember(secret)
			return func() { w.CallTool("delete_agent", nil) }
		},
		ledger.ExpireReceipts: func(w *servicetest.Harness) func() {
			recallWithClaim(w)
			return func() { w.SetDate("2026-03-01").ApplyRetention("receipts=30d") }
		},
		ledger.EraseClaims: func(w *servicetest.Harness) func() {
			recallWithClaim(w)
			return func() { eraseMetadata(w, secret) }
		},
	} {
		t.Run(string(action), func(t *testing.T) {
			t.Parallel()
			erasedCount := 0
			forEachInterleaving(t, prepare, func(text string, _ *servicetest.Harness) {
				hasTombstone, hasText := strings.Contains(text, `"action":"`+string(action)+`"`), strings.Contains(text, secret)
				if hasTombstone == hasText {
					t.Errorf("the backup has the tombstone: %t, and the text: %t; expected exactly one", hasTombstone, hasText)
				}
				if hasTombstone {
					erasedCount++
				}
			})
			if erasedCount == 0 {
				t.Error("no backup has the tombstone")
			}
		})
	}
}

// eraseMetadata appends a tombstone for the receipt metadata that equals text, and erases it.
func eraseMetadata(w *servicetest.Harness, text string) {
	w.RequireNoError(receipt.EraseMetadata(w.Context(), w.Store, appendMetadataTombstone(w, text)))
}

// appendMetadataTombstone appends a tombstone for the receipt metadata that equals text, and does not rewrite the receipt.
func appendMetadataTombstone(w *servicetest.Harness, text string) (metadata []receipt.MetadataField) {
	for field, err := range receipt.FindMetadata(w.Context(), w.Store, "", func(found string) bool { return found == text }) {
		w.RequireNoError(err)
		metadata = []receipt.MetadataField{field}
		tombstone := receipt.NewTombstones(memory.Everything, metadata)[0]
		tombstone.Agent, tombstone.At = ledger.Admin, *w.Now
		tombstone.Seal(ledger.Position{})
		w.RequireNoError(w.Store.Append(w.Context(), func(yield func(*ledger.Entry) bool) { yield(tombstone) }))
	}
	return metadata
}

func TestBackupAndExport_OmitMetadataWithPendingErasureUnlessHeld(t *testing.T) {
	for name, makeFile := range map[string]func(*servicetest.Harness) evidence.Export{
		"backup":           backUp,
		"tenant export":    func(w *servicetest.Harness) evidence.Export { return w.Export("") },
		"workspace export": func(w *servicetest.Harness) evidence.Export { return w.Export(matter) },
	} {
		for state, isHeld := range map[string]bool{"not held": false, "held": true} {
			t.Run(name+"/"+state, func(t *testing.T) {
				w := servicetest.New(t)
				w.Remember("60 days")
				w.Caller.Conversation = "xyzzy"
				w.CallTool("recall", obj{"query": "*"})
				w.Caller.Conversation = ""
				appendMetadataTombstone(w, "xyzzy")
				if isHeld {
					w.SetHold(matter)
				}
				file := makeFile(w)
				w.Expect("file contains the conversation", isHeld, strings.Contains(textOf(w, file), "xyzzy"))
				restored := w.NewEmpty()
				w.RequireNoError(restored.Restore(file))
				restored.ExpectValidStore()
			})
		}
	}
}

func TestBackup_HasEveryVersionThatItLinksTo(t *testing.T) {
	for name, source := range map[string]string{"in an earlier ledger": servicetest.Jdoe, "in a new ledger": "acme:matter-4711:new"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conclusionCount := 0
			forEachInterleaving(t, func(w *servicetest.Harness) func() {
				w.CallTool("create_agent", obj{"agent_id": servicetest.Sibling})
				return func() {
					premise := w.RememberIn(source, "The lease ends in May.")
					w.RememberIn(servicetest.Sibling, "Give notice by March.", obj{"based_on": []string{premise}})
				}
			}, func(_ string, restored *servicetest.Harness) {
				for _, hit := range restored.CallTool("recall", obj{"agent_id": servicetest.Sibling, "query": "*"}).Results {
					conclusionCount++
					if diff := cmp.Diff(service.Hit{}.NeedsReview, hit.NeedsReview); diff != "" {
						t.Errorf("needs_review (-expected +actual):\n%s", diff)
					}
				}
			})
			if conclusionCount == 0 {
				t.Error("no backup has the conclusion")
			}
		})
	}
}
