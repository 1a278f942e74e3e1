package evidence_test

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/storetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

func TestVerifyReads_DetectsLostHistoryUntilAccepted(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Read, and then lost")
	w.CallTool("recall", servicetest.Object{"query": "*"})
	verifier := evidence.StoreVerifier{Store: w.Store, Scope: memory.Everything}
	_, err := verifier.VerifyReads(t.Context())
	w.RequireNoError(err)

	w.Tamper(`DELETE FROM entries WHERE agent = ? AND seq = 2`, jdoe)
	_, err = verifier.VerifyReads(t.Context())
	assertBreak(t, "a reverted ledger", err, jdoe, 2)

	w.RequireNoError(receipt.AcceptLoss(t.Context(), w.Store, w.Now.Add(time.Hour)))
	accepted, err := verifier.VerifyReads(t.Context())
	w.RequireNoError(err)
	w.Expect("accepted reads", 1, accepted)
}

// auditedStore is a store whose audit table contains rows.
type auditedStore struct {
	ledger.Store
	rows []*ledger.Entry
}

func (s auditedStore) ReadAudit(_ context.Context, _ string, after uint64) iter.Seq2[*ledger.Entry, error] {
	return func(yield func(*ledger.Entry, error) bool) {
		for _, row := range s.rows {
			if row.Seq > after && !yield(row, nil) {
				return
			}
		}
	}
}

func TestVerifyOne_ComparesAuditRows(t *testing.T) {
	w := servicetest.New(t).NewEmpty()
	entries := storetest.Memories(jdoe, ledger.Position{}, "one", "two", "three")
	w.RequireNoError(w.Store.Append(t.Context(), slices.Values(entries[:2])))
	for name, test := range map[string]struct {
		rows     []*ledger.Entry
		breakSeq uint64
	}{
		"equal":                {entries[:2], 0},
		"missing row":          {entries[:1], 2},
		"different row":        {storetest.Memories(jdoe, ledger.Position{}, "other", "rows"), 1},
		"row without a record": {entries, 3},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := evidence.StoreVerifier{Store: auditedStore{w.Store, test.rows}}.VerifyOne(t.Context(), jdoe)
			if test.breakSeq > 0 {
				assertBreak(t, name, err, jdoe, test.breakSeq)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestHasTenant(t *testing.T) {
	w := servicetest.New(t)
	w.SetHold("globex:*")
	actual := map[string]bool{}
	for _, tenant := range []string{"acme", "globex", "acm"} {
		found, err := evidence.HasTenant(t.Context(), w.Store, tenant)
		w.RequireNoError(err)
		actual[tenant] = found
	}
	w.Expect("tenants", map[string]bool{"acme": true, "globex": true, "acm": false}, actual)
}

func TestBackup_RoundTripsWallsAndReceipts(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("x")
	receipts, err := receipt.Find(t.Context(), w.Store, w.CallTool("recall", servicetest.Object{"query": "*"}).Receipt)
	w.RequireNoError(err)
	wall := evidence.Wall{Person: "tom", Scope: servicetest.Matter, Since: *w.Now}

	var file bytes.Buffer
	writer, err := evidence.NewBackup(&file, memory.Everything, *w.Now)
	w.RequireNoError(errors.Join(err, writer.Wall(wall)))
	totals, err := writer.Pause()
	writer = evidence.ResumeWriter(&file, totals)
	w.RequireNoError(errors.Join(err, writer.Receipt(receipts[0]), writer.Close()))
	if !evidence.IsExport(file.Bytes()) {
		t.Errorf("IsExport rejects %s", &file)
	}

	report, err := exportOf(file.Bytes()).Verify(nil, nil)
	w.RequireNoError(err)
	w.Expect("walls", []evidence.Wall{wall}, report.Walls)
	var decoded []*receipt.Receipt
	for r, err := range exportOf(file.Bytes()).Receipts() {
		w.RequireNoError(err)
		decoded = append(decoded, r)
	}
	w.Expect("receipts", receipts, decoded)
}

func TestExportVerify_ReportsGapOnlyIfAllowed(t *testing.T) {
	entries := storetest.Memories(jdoe, ledger.Position{}, "one", "two", "three", "four")
	export := exportOf(writeExport(t, slices.Delete(entries, 1, 2)))
	_, err := export.Verify(nil, nil)
	assertBreak(t, "a gap", err, jdoe, 2)

	export.AllowGaps = true
	report, err := export.Verify(nil, nil)
	if expected := []evidence.Gap{{Agent: jdoe, Missing: 2, Beyond: 2}}; err != nil || !slices.Equal(report.Gaps, expected) {
		t.Errorf("gaps = %+v, %v; expected %+v", report.Gaps, err, expected)
	}
}
