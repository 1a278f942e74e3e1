package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// leaseDuration is how long the lease of a dead process blocks the others.
const leaseDuration = 30 * time.Second

var errLeased = errors.New("another process has the lease")

// lease is a job's metadata value. It changes only by compare-and-swap, so the last writer of Until holds it.
type lease struct {
	Until time.Time `json:"until,omitzero"`
	// Since and Next are the last successful and the next run of a job with Tick.
	Since time.Time `json:"since,omitzero"`
	Next  time.Time `json:"next,omitzero"`

	mu           sync.Mutex
	store        ledger.MetadataStore
	name, stored string
}

func readLease(ctx context.Context, store ledger.MetadataStore, jobName string) (l *lease, err error) {
	l = &lease{store: store, name: "lease " + jobName}
	l.stored, err = store.GetMetadata(ctx, l.name)
	_ = json.Unmarshal([]byte(l.stored), l) // a missing value is a free lease
	return l, err
}

func (l *lease) save(ctx context.Context, until time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Until = until
	data, err := json.Marshal(l)
	if err == nil {
		err = l.store.SwapMetadata(ctx, l.name, l.stored, string(data))
	}
	if errors.Is(err, ledger.ErrConflict) {
		return errLeased
	}
	if err == nil {
		l.stored = string(data)
	}
	return err
}

// runExclusive acquires the lease and calls work, or returns errLeased. It renews the lease meanwhile, and cancels work if it is lost.
func (l *lease) runExclusive(ctx context.Context, work func(context.Context)) error {
	if remaining := time.Until(l.Until); remaining > 0 && remaining < 2*leaseDuration { // a longer remainder comes from a wrong clock
		return errLeased
	}
	if err := l.save(ctx, time.Now().Add(leaseDuration)); err != nil {
		return err
	}
	workCtx, stop := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		defer stop()
		for {
			select {
			case <-workCtx.Done():
				return
			case <-time.After(leaseDuration / 3):
			}
			if errors.Is(l.save(ctx, time.Now().Add(leaseDuration)), errLeased) {
				return
			}
		}
	})
	work(workCtx)
	stop()
	renewing.Wait()
	releaseCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	return l.save(releaseCtx, time.Time{})
}
