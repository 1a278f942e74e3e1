package repository_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/legalhold"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

func TestRead_ReportsCorruptLedgerAndServesOthers(t *testing.T) {
	for _, isRetry := range []int{1, 2} {
		w := servicetest.New(t)
		w.CallTool("create_agent", obj{"agent_id": sibling})
		for _, agent := range []string{jdoe, jdoe, sibling} {
			w.Remember(fmt.Sprint("Jane Roe ", w.CallTool("get_agent", nil).Agent.MemoryCount), obj{"agent_id": agent})
		}
		w.SetHold("acme:other:*")
		w.Tamper("DELETE FROM entries WHERE agent = ? AND seq = ?", jdoe, isRetry)
		w = w.NewInstance()

		w.ExpectError("recall", obj{"query": "*"}, apierror.Unavailable, jdoe, "damaged")
		listed, found := w.CallTool("list_agents", nil), w.ExpectHits("recall", obj{"agent_id": matter}, "Jane Roe 2/current")
		holds, err := legalhold.List(t.Context(), w.Service, w.Caller, struct{}{})
		w.RequireNoError(err)
		w.Expect("listed agents", 1, len(listed.Agents))
		w.Expect("listed holds", 1, len(holds.Holds))
		w.Expect("erased memories", 1, len(w.EraseMatching("Jane Roe")))
		findings, err := erasure.Find(t.Context(), w.Service, w.Caller, erasure.MatchNothing)
		w.RequireNoError(err)
		for _, message := range []string{listed.Incomplete, found.Incomplete, holds.Incomplete, findings.Corruptions.Summary()} {
			if !strings.Contains(message, jdoe) {
				t.Errorf("message %q does not name %s", message, jdoe)
			}
		}
		w.SetHold(matter)
		w.ExpectError("delete_agent", obj{"agent_id": sibling}, apierror.LegalHold)
	}
}

func TestDeleteAgent_FailsIfAdminLedgerIsCorrupt(t *testing.T) {
	w := servicetest.New(t)
	w.SetHold(matter)
	w.SetHold("acme:other:*")
	w.Tamper("DELETE FROM entries WHERE agent = ? AND seq = 1", ledger.Admin)
	w = w.NewInstance()
	w.ExpectError("delete_agent", nil, apierror.Unavailable, ledger.Admin)
	if message := w.CallTool("list_agents", nil).Incomplete; !strings.Contains(message, ledger.Admin) {
		t.Errorf("incomplete = %q, expected it to name %s", message, ledger.Admin)
	}
}

func TestAppend_StopsWaitingForLockAtDeadline(t *testing.T) {
	w := servicetest.New(t)
	db, err := sql.Open("sqlite", "file:"+w.Path+"?_txlock=immediate")
	w.RequireNoError(err)
	defer db.Close()
	tx, err := db.BeginTx(t.Context(), nil)
	w.RequireNoError(err)
	defer func() { _ = tx.Rollback() }()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	done := make(chan error)
	go func() {
		_, err := write.Remember(ctx, w.Service, w.Caller, write.RememberRequest{AgentID: jdoe, Draft: memory.Draft{Content: "x"}})
		done <- err
	}()
	select {
	case err := <-done:
		if !errors.Is(err, ledger.ErrLocked) && !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error = %v, expected ErrLocked or DeadlineExceeded", err)
		}
	case <-time.After(30 * time.Second): // half the store's own lock timeout
		t.Error("the write did not return at its deadline")
	}
}
