package erasure_test

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
)

const otherAgent = "acme:other:u"

// newReadHarness has two matters, with receipts of reads of each and of both, and has closed the first.
func newReadHarness(t *testing.T) *servicetest.Harness {
	w := servicetest.New(t)
	w.Remember("We act for Globex.")
	w.RememberIn(otherAgent, "We act for Initech.")
	recallOnBehalfOf(w, jdoe, "patient-jane", "own conversation")
	recallOnBehalfOf(w, otherAgent, "", "other conversation")
	recallOnBehalfOf(w, "acme:*", "", "shared conversation")
	w.CallTool("check_names", obj{"agent_id": matter, "names": "Hooli"})
	w.CallTool("check_names", obj{"agent_id": "acme:*", "names": "Globex"})
	w.CallTool("check_names", obj{"agent_id": "acme:*", "names": "Initech"})
	_, err := w.CallOperation("close_workspace", obj{"scope": matter, "reason": "settled"})
	w.RequireNoError(err)
	return w.SetDate("2026-03-01")
}

func eraseScope(w *servicetest.Harness, scope string) {
	erase(w, w.Client(), erasure.SubjectQuery{Agent: &scope})
}

func TestFullErasure_ErasesReceiptMetadata(t *testing.T) {
	all := []string{"patient-jane", "own conversation", "other conversation", "shared conversation", "none: Hooli", "found: Globex", "found: Initech"}
	ofOtherMatter := []string{"other conversation", "shared conversation", "found: Initech"}
	for name, test := range map[string]struct {
		run            func(*servicetest.Harness)
		expectedClaims []string
	}{
		"erase":        {func(w *servicetest.Harness) { eraseScope(w, matter) }, ofOtherMatter},
		"both matters": {func(w *servicetest.Harness) { eraseScope(w, matter); eraseScope(w, "acme:other:*") }, nil},
		"legal hold":   {func(w *servicetest.Harness) { w.SetHold(matter); eraseScope(w, matter) }, all},

		"retention after closing":  {func(w *servicetest.Harness) { w.ApplyRetention("closed=30d") }, ofOtherMatter},
		"retention of the scope":   {func(w *servicetest.Harness) { w.ApplyRetention("scope:" + matter + "=30d") }, ofOtherMatter},
		"retention not yet due":    {func(w *servicetest.Harness) { w.ApplyRetention("closed=7y") }, all},
		"retention of one type":    {func(w *servicetest.Harness) { w.ApplyRetention("type:event=30d") }, all},
		"longer rule for receipts": {func(w *servicetest.Harness) { w.ApplyRetention("closed=30d", "receipts=7y") }, all},
	} {
		t.Run(name, func(t *testing.T) {
			w := newReadHarness(t)
			sealed, err := w.Checkpoint(nil)
			w.RequireNoError(err)
			test.run(w)
			if diff := cmp.Diff(test.expectedClaims, metadataTexts(w)); diff != "" {
				t.Errorf("remaining claims (-expected +actual):\n%s", diff)
			}
			_, err = sealed.VerifyReceipts(t.Context(), w.Store)
			w.RequireNoError(err)
			w.ExpectValidStore()
		})
	}
}

func TestFullErasure_IgnoresReceiptOfItsOwnPreview(t *testing.T) {
	w := newReadHarness(t)
	w.Caller.Conversation = "request 14"
	call := func(ctx context.Context, name string, arguments []byte) ([]byte, error) {
		return w.Call(ctx, w.Caller, name, arguments)
	}
	if _, done := erase(w, call, erasure.SubjectQuery{Agent: new(matter)}); done.CountClaims().Erased != 4 {
		t.Errorf("erased metadata = %+v, expected 4 fields", done.Claims)
	}
}
