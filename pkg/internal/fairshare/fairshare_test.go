package fairshare_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
)

// acquireAll takes slots for tenant until it would have to wait, and counts them. It needs the fake clock of synctest.
func acquireAll(t *testing.T, l *fairshare.Limiter, tenant string) (count int) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	for l.Acquire(ctx, tenant) == nil {
		count++
	}
	return count
}

// activate makes tenant an active tenant that holds no slot.
func activate(t *testing.T, l *fairshare.Limiter, tenant string) {
	if err := l.Acquire(t.Context(), tenant); err != nil {
		t.Fatal(err)
	}
	l.Release(tenant)
}

func TestLimiter_BoundsShare(t *testing.T) {
	for _, c := range []struct {
		name, neighbour string
		idleFor         time.Duration
		// expected are the slots that acme, globex and initech get, in that order.
		expected []int
	}{
		{"beside an active tenant", "globex", 0, []int{5, 3, 1}},
		{"beside work of no tenant", "", 0, []int{8, 1, 1}},
		{"after the neighbour has gone idle", "globex", 2 * time.Minute, []int{8, 1, 1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := fairshare.NewLimiter(10, 8)
				activate(t, l, c.neighbour)
				time.Sleep(c.idleFor)
				actual := []int{acquireAll(t, l, "acme"), acquireAll(t, l, "globex"), acquireAll(t, l, "initech")}
				if diff := cmp.Diff(c.expected, actual); diff != "" {
					t.Errorf("slot counts (-expected +actual):\n%s", diff)
				}
			})
		})
	}
}

// newContendedCPU returns a limiter that gives acme one slot.
func newContendedCPU(t *testing.T) *fairshare.Limiter {
	cpu := fairshare.NewLimiter(2, 100)
	activate(t, cpu, "globex")
	return cpu
}

func TestLongLoop_LetsShortCallRunAndStopsAtDeadline(t *testing.T) {
	for name, loop := range map[string]func(ctx context.Context, step func()) error{
		"Yield": func(ctx context.Context, step func()) error {
			return fairshare.Run(ctx, func() (err error) {
				for ; err == nil; err = fairshare.Yield(ctx) {
					step()
				}
				return err
			})
		},
		"Throttle": func(ctx context.Context, step func()) (err error) {
			endless := func(yield func(int, error) bool) {
				for yield(0, nil) {
				}
			}
			for _, err = range fairshare.Throttle(ctx, endless) {
				step()
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cpu, start := newContendedCPU(t), time.Now()
				long, cancel := context.WithTimeout(fairshare.WithCPU(t.Context(), cpu, "acme"), time.Second)
				defer cancel()
				var loopErr error
				var running sync.WaitGroup
				running.Go(func() { loopErr = loop(long, func() { time.Sleep(time.Millisecond) }) })
				synctest.Wait()

				var waited time.Duration
				err := fairshare.Run(fairshare.WithCPU(t.Context(), cpu, "acme"), func() error {
					waited = time.Since(start)
					return nil
				})
				running.Wait()
				if expected := 5 * time.Millisecond; waited != expected || err != nil {
					t.Errorf("the short call waited %v with the error %v, expected %v", waited, err, expected)
				}
				if !errors.Is(loopErr, context.DeadlineExceeded) {
					t.Errorf("the loop ended with %v, expected its deadline", loopErr)
				}
				activate(t, cpu, "acme") // deadlocks if a slot has leaked
			})
		})
	}
}

func TestAdmit_HoldsSlotForOneTimeSliceAtMost(t *testing.T) {
	for name, c := range map[string]struct{ firstCallTakes, expectedWait time.Duration }{
		"a short call":              {time.Millisecond, time.Millisecond},
		"a call that waits for I/O": {time.Second, 5 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cpu, start := newContendedCPU(t), time.Now()
				admit := func() (done func()) {
					done, err := fairshare.Admit(fairshare.WithCPU(t.Context(), cpu, "acme"))
					if err != nil {
						t.Fatal(err)
					}
					return done
				}
				time.AfterFunc(c.firstCallTakes, admit())
				admit()()
				if waited := time.Since(start); waited != c.expectedWait {
					t.Errorf("the second call waited %v, expected %v", waited, c.expectedWait)
				}
			})
		})
	}
}

func TestRun_IsReentrant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, expected := fairshare.WithCPU(t.Context(), newContendedCPU(t), "acme"), errors.New("from the inner work")
		err := fairshare.Run(ctx, func() error { return fairshare.Run(ctx, func() error { return expected }) })
		if !errors.Is(err, expected) {
			t.Errorf("got %v, expected %v", err, expected)
		}
	})
}
