package worker

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// memoryStore holds one job's offsets, and a log of the work that all runners did.
type memoryStore struct {
	mu       sync.Mutex
	metadata map[string]string
	lagging  map[string]ledger.Ref
	done     []string
}

func newStore(lagging ...string) *memoryStore {
	s := &memoryStore{metadata: map[string]string{}, lagging: map[string]ledger.Ref{}}
	for _, name := range lagging {
		s.lagging[name] = ledger.Ref{Agent: name, Seq: 1}
	}
	return s
}

func (s *memoryStore) ListLagging(context.Context, string, string) ([]ledger.Ref, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.lagging)), nil
}

func (s *memoryStore) CommitOffsets(_ context.Context, _ string, offsets []ledger.Ref) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ref := range offsets {
		delete(s.lagging, ref.Agent)
	}
	return nil
}

func (s *memoryStore) GetMetadata(_ context.Context, name string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.metadata[name], nil
}

func (s *memoryStore) SwapMetadata(_ context.Context, name, old, value string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.metadata[name] != old {
		return ledger.ErrConflict
	}
	s.metadata[name] = value
	return nil
}

func (s *memoryStore) record(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done = append(s.done, what)
}

func (s *memoryStore) assertDoneAfter(t *testing.T, after time.Duration, done ...string) {
	t.Helper()
	time.Sleep(after)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if diff := cmp.Diff(done, s.done); diff != "" {
		t.Errorf("completed work (-expected +actual):\n%s", diff)
	}
}

func (s *memoryStore) startRunners(t *testing.T, servers int, f Job) (last *Runner) {
	for range servers {
		last = New(s)
		last.Add(f)
		t.Cleanup(last.Start(slog.New(slog.DiscardHandler)))
	}
	return last
}

func TestTick_RunsOnOneRunnerPerInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore()
		s.startRunners(t, 3, Job{Name: "f", Interval: time.Hour, Tick: func(_ context.Context, since time.Time) error {
			s.record(since.UTC().Format("2006 15:04"))
			time.Sleep(5 * time.Minute) // far longer than a lease that is not renewed
			return nil
		}})
		s.assertDoneAfter(t, 3*time.Hour, "0001 00:00", "2000 00:00", "2000 01:05")
	})
}

func TestRunner_TakesOverExpiredLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore("a", "b")
		dead, _ := readLease(t.Context(), s, "f")
		_ = dead.save(t.Context(), time.Now().Add(leaseDuration))
		s.startRunners(t, 3, Job{Name: "f", Interval: 15 * time.Second, Process: func(_ context.Context, refs []ledger.Ref) (time.Time, error) {
			s.record(refs[0].Agent)
			time.Sleep(time.Second)
			return time.Time{}, nil
		}})
		s.assertDoneAfter(t, leaseDuration-time.Second)
		s.assertDoneAfter(t, 30*time.Second, "a", "b")
	})
}

func TestRunner_CapsRetryDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, recoversAt := newStore(), time.Now().Add(time.Hour)
		r := s.startRunners(t, 1, Job{Name: "f", OnWrite: true, Process: func(_ context.Context, refs []ledger.Ref) (time.Time, error) {
			if refs[0].Agent == "blocked" && time.Now().Before(recoversAt) {
				return time.Time{}, errors.New("locked")
			}
			s.record(refs[0].Agent)
			return time.Time{}, nil
		}})
		r.NotifyWrite(ledger.Ref{Agent: "blocked"})
		r.NotifyWrite(ledger.Ref{Agent: "free"})
		s.assertDoneAfter(t, time.Hour-time.Second, "free")
		s.assertDoneAfter(t, 32*time.Second, "free", "blocked")
	})
}

func TestRunOnce_CommitsOnlyCompletedLedgers(t *testing.T) {
	s, down := newStore("done", "failed", "later"), errors.New("down")
	r := New(s)
	r.Add(Job{Name: "f", Interval: time.Hour, Process: func(_ context.Context, refs []ledger.Ref) (time.Time, error) {
		return map[string]time.Time{"later": time.Now()}[refs[0].Agent], map[string]error{"failed": down}[refs[0].Agent]
	}})
	if failures, expected := r.RunOnce(t.Context()), (Failures{{"f", "failed", down}}); !slices.Equal(failures, expected) {
		t.Errorf("got %v, expected %v", failures, expected)
	}
	if diff := cmp.Diff([]string{"failed", "later"}, slices.Sorted(maps.Keys(s.lagging))); diff != "" {
		t.Errorf("lagging ledgers (-expected +actual):\n%s", diff)
	}
}
