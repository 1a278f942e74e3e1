package repository_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// newHarnessWithPendingPurge returns a world with a tombstone whose purge failed.
func newHarnessWithPendingPurge(t *testing.T) *servicetest.Harness {
	w := servicetest.New(t)
	id := w.Remember("xyzzy")
	failing := w.NewInstance(func(c *service.Config) {
		c.Store = servicetest.HookedStore{Store: c.Store, BeforeErase: func() error { return errors.New("down") }}
	})
	w.Expect("pending locations", []string{"store"}, failing.CallTool("redact_memory", obj{"memory_id": id, "reason": "r"}).Pending)
	if page, err := backup.Export(t.Context(), failing.Service, w.Caller, backup.ExportRequest{}); err == nil || strings.Contains(page.Data, "xyzzy") {
		t.Errorf("the export gave %v", err)
	}
	return w
}

func TestRead_HidesErasedTextWithoutWaitingForPurge(t *testing.T) {
	w := newHarnessWithPendingPurge(t)
	w.ExpectHits("recall", obj{})
	w.CallTool("get_agent", nil)
	w.Expect("pending purges", 1, w.ExpectValidStore().Unfinished)
	w.Expect("pending locations after PurgeErased", []string(nil), w.Service.Repository.PurgeErased(t.Context(), jdoe).Locations(""))
	w.Expect("pending purges after PurgeErased", 0, w.ExpectValidStore().Unfinished)
}

func TestRead_EnqueuesPendingPurge(t *testing.T) {
	w := newHarnessWithPendingPurge(t)
	w.ExpectHits("recall", obj{})
	w.RequireNoError(w.Service.Repository.Runner.Drain(t.Context()).Err())
	w.Expect("pending purges", 0, w.ExpectValidStore().Unfinished)
}

func TestRunner_PurgesWithoutRequest(t *testing.T) {
	w := newHarnessWithPendingPurge(t)
	server := w.NewInstance().Service.Repository.Runner
	finished := make(chan error, 1)
	server.Observe = func(follower string, err error) {
		if follower == ledger.Erasures {
			finished <- err
		}
	}
	defer server.Start(slog.New(slog.DiscardHandler))()
	w.RequireNoError(<-finished)
	w.ExpectErased("xyzzy")
}

func TestAppend_ConcurrentHoldBlocksTombstone(t *testing.T) {
	for _, scope := range []string{jdoe, servicetest.Matter, "acme:*"} {
		w := servicetest.New(t)
		id := w.Remember("xyzzy")
		hold := sync.OnceValue(func() error {
			w.SetHold(scope)
			return nil
		})
		racing := w.NewInstance(func(c *service.Config) { c.Store = servicetest.HookedStore{Store: c.Store, BeforeAppend: hold} })
		_, err := racing.TryTool("redact_memory", obj{"memory_id": id, "reason": "r"})
		w.Expect("error code", apierror.LegalHold, apierror.From(err).Code)
		w.ExpectHits("recall", obj{}, "xyzzy/current")
	}
}

func TestPendingPurges_IncludesTextInWriteAheadLog(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("xyzzy")
	db, err := sql.Open("sqlite", w.Path)
	w.RequireNoError(err)
	defer db.Close()
	rows, err := db.QueryContext(t.Context(), "SELECT seq FROM entries")
	w.RequireNoError(err)
	rows.Next()
	w.Expect("pending locations", []string{"store"}, w.CallTool("redact_memory", obj{"memory_id": id, "reason": "r"}).Pending)
	other := w.NewInstance()
	findings, err := erasure.Find(t.Context(), other.Service, w.Caller, erasure.MatchNothing)
	w.RequireNoError(err)
	w.Expect("pending purges in another instance", []erasure.PendingErasure{{AgentID: jdoe, Pending: []string{"store"}}}, findings.Unfinished)
	w.RequireNoError(rows.Close())
	w.Expect("pending purges after the read ends", []erasure.PendingErasure(nil), erasure.PurgeErased(t.Context(), other.Service, findings.Unfinished))
}

func TestPurgeErased_BatchesTombstones(t *testing.T) {
	w, purges := servicetest.New(t), 0
	w.ImportRows(200, func(i int) importer.Row {
		return importer.Row{Draft: memory.Draft{Content: fmt.Sprint("Jane Roe ", i)}}
	})
	counting := w.NewInstance(func(c *service.Config) { c.Store = countingStore{c.Store, &purges} })
	counting.EraseText("Jane Roe")
	w.Expect("Erase calls", 1, purges)
	w.Expect("tombstones", 200, w.ExpectValidStore().Erasures)
	w.Expect("pending purges", 0, w.ExpectValidStore().Unfinished)
}

type countingStore struct {
	ledger.Store
	erasures *int
}

func (s countingStore) Erase(ctx context.Context, agent string, orders []uint64, targets []ledger.Erasure) error {
	*s.erasures++
	return s.Store.Erase(ctx, agent, orders, targets)
}

// BenchmarkRetention erases half of an agent, and compares a cold recall after it with one before.
func BenchmarkRetention(b *testing.B) {
	const erased = 50_000
	for b.Loop() {
		w := servicetest.New(b)
		w.ImportRows(2*erased, func(i int) importer.Row {
			content := fmt.Sprintf("Supplier %d agreed to a notice period of %d days for the warehouse lease.", i, i%90)
			return importer.Row{Draft: memory.Draft{Content: content, Type: []string{"fact", "observation"}[i%2]}}
		})
		before := coldRecall(w)
		started := time.Now()
		done := w.SetDate("2026-02-01").NewInstance().ApplyRetention("type:observation=1d").Erased
		b.ReportMetric(time.Since(started).Seconds(), "s/retention")
		w.Expect("erased memories", erased, len(done))
		w.Expect("pending locations", []string(nil), done[0].Pending)
		b.ReportMetric(float64(coldRecall(w))/float64(before), "after/before")
	}
}

// coldRecall returns the minimum duration of three recalls with an empty cache.
func coldRecall(w *servicetest.Harness) time.Duration {
	best := time.Hour
	for range 3 {
		runtime.GC()
		started := time.Now()
		w.NewInstance().CallTool("recall_current", obj{"query": "notice period"})
		best = min(best, time.Since(started))
	}
	return best
}
