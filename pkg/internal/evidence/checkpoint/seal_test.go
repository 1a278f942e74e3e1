package checkpoint_test

import (
	"context"
	"database/sql"
	"errors"
	"iter"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
)

// newSealedHarness returns a harness with a read on each of three days, the last just before the second of two checkpoints.
func newSealedHarness(t *testing.T) (w *servicetest.Harness, last *checkpoint.Checkpoint, ids []string) {
	w = servicetest.New(t)
	w.Remember("x")
	w.Caller.Conversation, w.Caller.OnBehalfOf = "Call with Jane Roe", "rita"
	for _, day := range []string{"2026-01-10", "2026-01-11", "2026-01-12"} {
		ids = append(ids, w.SetDate(day).CallTool("recall", servicetest.Object{"query": "*"}).Receipt)
		if day != "2026-01-10" {
			var err error
			last, err = w.Checkpoint(last)
			w.RequireNoError(err)
		}
	}
	return w, last, ids
}

func TestVerifyReceipts_DetectsTampering(t *testing.T) {
	statements := []string{
		`DELETE FROM receipts WHERE id = ?`,
		`UPDATE receipts SET data = replace(data, 'os:test', 'os:else') WHERE id = ?`,
		`UPDATE receipts SET data = replace(data, '"v":1', '"v":2') WHERE id = ?`,
		`UPDATE receipts SET data = 'x' WHERE id = ?`,
		"emptied without a tombstone",
		`UPDATE receipts SET data = replace(data, 'Jane Roe', 'John Doe') WHERE id = ?`,
		`UPDATE receipts SET data = json_remove(CAST(data AS TEXT), '$.conversation', '$.conversation_salt') WHERE id = ?`,
	}
	for _, statement := range statements {
		for i := range 3 {
			w, last, ids := newSealedHarness(t)
			w.RequireNoError(verifyReceipts(w, last))
			if statement == statements[4] {
				rows, err := receipt.Find(t.Context(), w.Store, ids[i])
				w.RequireNoError(errors.Join(err, receipt.Put(t.Context(), w.Store, rows[0].Expire())))
			} else {
				db, _ := sql.Open("sqlite", w.Path+".receipts")
				_, err := db.Exec(statement, ids[i])
				w.RequireNoError(errors.Join(err, db.Close()))
			}
			if _, broken := errors.AsType[*ledger.Break](verifyReceipts(w, last)); !broken {
				t.Errorf("receipt %d: %s passed", i, statement)
			}
			if _, err := w.Checkpoint(last); i == 2 && err == nil {
				t.Errorf("%s was signed over", statement)
			}
		}
	}
}

func verifyReceipts(w *servicetest.Harness, c *checkpoint.Checkpoint) error {
	_, err := c.VerifyReceipts(w.Context(), w.Store)
	return err
}

func TestSeal_AllowsLateReceiptButNotBackdated(t *testing.T) {
	for late, broken := range map[time.Duration]bool{time.Minute: false, time.Hour: true} {
		w, last, _ := newSealedHarness(t)
		header := receipt.Receipt{ID: receipt.NewID(w.Now.Add(-late))}
		w.RequireNoError(receipt.Write(t.Context(), w.Store, header, []receipt.Item{{Agent: servicetest.Jdoe, Whole: true}}))
		if err := verifyReceipts(w, last); (err != nil) != broken {
			t.Errorf("receipt %v late: error = %v, expected an error: %v", late, err, broken)
		}
	}
}

func TestSeal_ToleratesWrongClock(t *testing.T) {
	w, last, _ := newSealedHarness(t)
	w.SetDate("2025-01-12").NewInstance().CallTool("recall", servicetest.Object{"query": "*"})
	w.RequireNoError(verifyReceipts(w, last))
	fast, err := w.SetDate("2027-01-12").Checkpoint(last)
	w.RequireNoError(err)
	filed, err := receipt.TimeOf(w.SetDate("2026-01-13").CallTool("recall", servicetest.Object{"query": "*"}).Receipt)
	w.RequireNoError(errors.Join(err, verifyReceipts(w, last), verifyReceipts(w, fast)))
	next, err := w.Checkpoint(fast)
	w.RequireNoError(errors.Join(err, verifyReceipts(w, next)))
	w.Expect("receipt time", *w.Now, filed)
	w.Expect("sealed leaves", uint64(5), next.Seal.Leaves())
}

func TestEraseMetadata_RemovesTextAndKeepsSealValid(t *testing.T) {
	w, last, ids := newSealedHarness(t)
	for range 200 { // enough to split pages
		w.CallTool("recall", servicetest.Object{"query": "*"})
	}
	var claims []receipt.MetadataField
	for token, err := range receipt.FindMetadata(t.Context(), w.Store, "", func(text string) bool { return strings.Contains(text, "Roe") }) {
		w.RequireNoError(err)
		claims = append(claims, token)
	}
	w.Caller.Conversation = ""
	w.RequireNoError(w.Service.Repository.AppendAdmin(t.Context(), w.Caller, ledger.Admin, repository.Write[*view.Admin]{
		BuildEntries: func(*view.Admin, memory.Instant) (iter.Seq[*ledger.Entry], error) {
			return repository.Entries(receipt.NewTombstones(memory.Everything, claims)...), nil
		},
	}))
	w.RequireNoError(errors.Join(receipt.EraseMetadata(t.Context(), w.Store, claims), verifyReceipts(w, last)))
	files, _ := filepath.Glob(w.Path + ".receipts*")
	for _, file := range files {
		// Read by another process, since closing the file here would drop SQLite's locks.
		if exec.Command("grep", "-q", "Jane Roe", file).Run() == nil {
			t.Errorf("%s still has the name", file)
		}
	}
	shown, err := api.Replay(t.Context(), w.Client(), ids[0])
	w.RequireNoError(err)
	w.Expect("erased claims", 203, len(claims))
	w.Expect("on_behalf_of", "rita", shown.Read.OnBehalfOf)
	w.Expect("erased fields", []string{"conversation"}, shown.Read.Erased)
	w.Service.Checkpoints = func(context.Context, string, string) (*checkpoint.Checkpoint, error) { return last, nil }
	_, report, err := api.Evidence(t.Context(), w.Client(), servicetest.Matter)
	w.RequireNoError(err)
	w.Expect("sealed reads", 3, report.Reads-report.NewerReads)
}
