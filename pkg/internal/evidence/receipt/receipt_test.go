package receipt_test

import (
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

func TestReceipt_RestrictsToTenantWithNewSalt(t *testing.T) {
	w := servicetest.New(t)
	r := &receipt.Receipt{Salt: "salt", From: []receipt.Source{{Agent: "acme:m:ann"}, {Agent: "globex:m:bob"}}}
	part := r.ForTenant("acme:*")
	w.Expect("sources", r.From[:1], part.From)
	if part.Salt == r.Salt {
		t.Error("the partial receipt has the original salt")
	}
	w.Expect("expired traces", r.Traces()[:1], r.Expire().ForTenant("acme:*").Expired)
	w.Expect("another tenant's part", (*receipt.Receipt)(nil), r.ForTenant("initech:*"))
}

func TestRevealsHiddenWrite(t *testing.T) {
	seesOnlyAnn := func(scope memory.Scope) bool { return scope == "acme:m:ann" }
	for name, test := range map[string]struct {
		tool                 string
		isRepeated, expected bool
	}{
		"recall":                    {"memanto_recall", false, false},
		"conflict in the workspace": {"memanto_remember", false, true},
		"duplicate in own agent":    {"memanto_remember", true, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := receipt.Receipt{Tool: test.tool, From: []receipt.Source{{Agent: "acme:m:ann", Shown: []receipt.Shown{{Repeated: test.isRepeated}}}}}
			if actual := r.RevealsHiddenWrite(seesOnlyAnn); actual != test.expected {
				t.Errorf("RevealsHiddenWrite = %v, expected %v", actual, test.expected)
			}
		})
	}
}

func TestFirstReceipt_LossIsReportedUntilAccepted(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("x")
	first := w.SetDate("2026-02-01").CallTool("recall", servicetest.Object{"query": "*"}).Receipt
	from := *w.Now
	w.SetDate("2026-02-03").CallTool("recall", servicetest.Object{"query": "*"})
	w.Path += ".receipts"
	w.Tamper(`DELETE FROM receipts WHERE id = ?`, first)

	gap, err := receipt.FindGap(t.Context(), w.Store)
	w.RequireNoError(err)
	w.Expect("gap", &receipt.Gap{From: from, Until: *w.Now}, gap)
	w.ExpectContains("message", gap.String(), "until "+w.Now.Format(time.RFC3339))

	w.RequireNoError(receipt.AcceptLoss(t.Context(), w.Store, *w.Now))
	gap, err = receipt.FindGap(t.Context(), w.Store)
	w.RequireNoError(err)
	w.Expect("gap after AcceptLoss", (*receipt.Gap)(nil), gap)
}
