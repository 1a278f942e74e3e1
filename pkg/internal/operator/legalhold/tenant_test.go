package legalhold_test

import (
	"sync"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

func TestTenantHold_CoversNewAgentsAndIsExported(t *testing.T) {
	w := servicetest.New(t)
	w.SetHold("acme:*")
	id := w.RememberIn("acme:later:bob", "Kept.")
	isCopy := w.NewEmpty()
	w.RequireNoError(w.CopyTo(isCopy, "acme:later:*"))
	redaction := servicetest.Object{"agent_id": "acme:later:bob", "memory_id": id, "reason": "r"}
	w.ExpectError("redact_memory", redaction, apierror.LegalHold)
	isCopy.ExpectError("redact_memory", redaction, apierror.LegalHold)
	w.CallTool("redact_memory", servicetest.Object{"agent_id": "globex:m:bob", "memory_id": w.RememberIn("globex:m:bob", "Theirs."), "reason": "r"})
	w.ReleaseHold("acme:*")
	w.CallTool("redact_memory", redaction)
}

func TestHold_BlocksConcurrentReceiptExpiry(t *testing.T) {
	for _, scope := range []string{servicetest.Jdoe, servicetest.Matter, "acme:*"} {
		t.Run(scope, func(t *testing.T) {
			w := servicetest.New(t)
			w.Remember("Kept.")
			read := w.CallTool("recall", servicetest.Object{"query": "kept"})
			hold := sync.OnceValue(func() error {
				w.SetHold(scope)
				return nil
			})
			racing := w.SetDate("2027-01-10").NewInstance(func(c *service.Config) { c.Store = servicetest.HookedStore{Store: c.Store, BeforeAppend: hold} })
			done := racing.ApplyRetention("receipts=30d").Reads
			w.Expect("done.Expired", 0, done.Expired)
			w.Expect("done.Held", 1, done.Held)
			for r, err := range receipt.Between(t.Context(), w.Store, "", receipt.End) {
				if w.RequireNoError(err); r.Expired != nil {
					t.Errorf("under a hold on %s, the receipt of %s was emptied", scope, read.Raw)
				}
			}
		})
	}
}
