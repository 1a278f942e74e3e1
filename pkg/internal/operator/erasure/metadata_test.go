package erasure_test

import (
	"fmt"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
)

func recallOnBehalfOf(w *servicetest.Harness, agent, person, conversation string) {
	w.Helper()
	caller := w.Caller
	caller.OnBehalfOf, caller.Conversation = person, conversation
	_, err := w.Call(w.Context(), caller, api.Prefix+"recall_current", fmt.Appendf(nil, `{"agent_id": %q, "query": "*"}`, agent))
	w.RequireNoError(err)
}

func metadataTexts(w *servicetest.Harness) (texts []string) {
	for field, err := range receipt.FindMetadata(w.Context(), w.Store, "", func(string) bool { return true }) {
		w.RequireNoError(err)
		texts = append(texts, field.Text)
	}
	return texts
}

func TestErase_RemovesReceiptMetadataAndKeepsSealValid(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("The fee is 300.")
	recallOnBehalfOf(w, jdoe, "user:bo", "Call with Roe, Jane")
	recallOnBehalfOf(w, jdoe, "jane.roe@example.com", "Ms Roe again")
	sealed, err := w.SetDate("2026-03-01").Checkpoint(nil)
	w.RequireNoError(err)
	report, err := api.Subject(t.Context(), w.Client(), matching("Jane Roe"))
	w.Expect("len(report.Reads)", 2, len(report.Reads))
	w.Expect("report.Reads[0].Text", "Call with Roe, Jane", report.Reads[0].Text)
	w.Expect("report.NearPreview[0].Words", "Roe", report.NearPreview[0].Words)
	w.RequireNoError(err)

	w.SetHold(matter)
	_, done := erase(w, w.Client(), matching("Jane Roe"))
	w.Expect("done.CountClaims().Held", 2, done.CountClaims().Held)
	w.Expect("len(claimTexts(w))", 4, len(metadataTexts(w)))
	w.ReleaseHold(matter)
	walled := w.Caller.Principal
	walled.Deny = []memory.Scope{matter}
	_, done = erase(w, w.ClientFor(walled), matching("Jane Roe"))
	w.Expect("len(done.Claims)", 0, len(done.Claims))

	_, done = erase(w, w.Client(), matching("Jane Roe"))
	w.Expect("done.CountClaims().Erased", 2, done.CountClaims().Erased)
	w.Expect("claimTexts(w)", []string{"user:bo", "Ms Roe again"}, metadataTexts(w))
	_, err = sealed.VerifyReceipts(t.Context(), w.Store)
	w.RequireNoError(err)
	w.ExpectValidStore()
}

func TestErase_ReportsOldReceiptFormatAsKept(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("The fee is 300.")
	old := &receipt.Receipt{Format: 1, ID: receipt.NewID(*w.Now), At: *w.Now, From: []receipt.Source{{Agent: jdoe, Seq: 2}}}
	old.Conversation = "Jane Roe"
	w.RequireNoError(receipt.Put(t.Context(), w.Store, old))
	_, done := erase(w, w.Client(), matching("Jane Roe"))
	w.Expect("done.Claims", []erasure.MetadataOutcome{{Receipt: old.ID, Field: "conversation", Kept: "old_receipt"}}, done.Claims)
}

func TestErase_PaginatesReceiptsAfterLedgers(t *testing.T) {
	w := servicetest.New(t)
	const last = "über:m:x" // sorts after the prefix of a receipt position
	w.CallTool("create_agent", obj{"agent_id": last})
	w.Remember("Jane Roe called.", obj{"agent_id": last})
	for range 400 {
		recallOnBehalfOf(w, last, "", "Jane Roe")
	}
	var calls int
	report, err := api.Subject(t.Context(), w.NewPagedClient(&calls), matching("Jane Roe"))
	w.Expect("len(report.Memories)", 1, len(report.Memories))
	w.Expect("len(report.Reads)", 400, len(report.Reads))
	w.Expect("len(report.Workspaces)", 1, len(report.Workspaces))
	w.Expect("calls", 2, calls)
	w.RequireNoError(err)
	_, done := erase(w, w.NewPagedClient(&calls), matching("Jane Roe"))
	w.Expect("len(done.Erased)", 1, len(done.Erased))
	w.Expect("len(done.Claims)", 400, len(done.Claims))
	w.Expect("len(claimTexts(w))", 0, len(metadataTexts(w)))
}

func TestErase_RejectsMatchingCallerMetadata(t *testing.T) {
	w := servicetest.New(t)
	w.Caller.OnBehalfOf = "Jane Roe"
	_, err := w.CallOperation("erase", obj{"matching": "Jane Roe"})
	w.ExpectContains("fmt.Sprint(err)", fmt.Sprint(err), "would be stored")
}
