package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/retry"
)

// failureBackoff retries well within a minute of a failure's cause being fixed.
var failureBackoff = retry.Policy{InitialDelay: 500 * time.Millisecond, MaxDelay: 20 * time.Second}

// Start runs every job in the background until stop is called, which cancels them. The next process resumes their work.
func (r *Runner) Start(log *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var loops sync.WaitGroup
	for _, q := range r.queues {
		loops.Go(func() {
			r.loop(ctx, q, log)
			if q.ShutdownGrace > 0 {
				r.drain(context.WithoutCancel(ctx), q)
			}
		})
	}
	return func() {
		cancel()
		loops.Wait()
	}
}

func (r *Runner) loop(ctx context.Context, q *queue, log *slog.Logger) {
	delays, failing := failureBackoff.NewBackOff(), false
	nextRun := time.Now().Add(q.Debounce)
	for ctx.Err() == nil {
		due, next := q.take(time.Now(), nextRun)
		isRunDue := !time.Now().Before(nextRun)
		if due == nil && !isRunDue {
			select {
			case <-ctx.Done():
			case <-q.wakeup:
			case <-time.After(time.Until(next)):
			}
			continue
		}
		delay := delays.NextBackOff()
		reschedule := func(j queuedRef) { q.add(cmp.Or(j.at, time.Now().Add(delay)), j.Ref) }
		_, failures := r.processRefs(ctx, q, due, reschedule)
		if isRunDue {
			wait, more := r.runWithLease(ctx, q, reschedule)
			nextRun, failures = time.Now().Add(wait), append(failures, more...)
		}
		if failures == nil {
			delays.Reset()
		} else if !failing && ctx.Err() == nil {
			log.Warn("background work failed, and will be tried again", "follower", q.Name, "error", failures.Err())
		}
		failing = failures != nil
	}
}

// maxTickRetryDelay limits the delay before a failed Tick is retried.
const maxTickRetryDelay = time.Hour

// runWithLease performs one periodic run under the lease, and returns the delay until the next.
// With nothing to do, it makes one request and writes nothing.
func (r *Runner) runWithLease(ctx context.Context, q *queue, reschedule func(queuedRef)) (wait time.Duration, failures Failures) {
	if q.Interval == 0 {
		return 24 * time.Hour, nil
	}
	var err error
	if q.Tick != nil {
		wait, err = r.tick(ctx, q)
	} else {
		wait = q.Interval
		failures, err = r.processLagging(ctx, q, reschedule)
	}
	if err != nil {
		wait = min(q.Interval, leaseDuration/2)
	}
	if errors.Is(err, errLeased) {
		err = nil
	}
	return wait, append(failures, r.reportFailure(q, err)...)
}

func (r *Runner) processLagging(ctx context.Context, q *queue, reschedule func(queuedRef)) (failures Failures, err error) {
	lagging, err := r.store.ListLagging(ctx, q.Name, q.Prefix)
	if len(lagging) == 0 {
		return nil, err
	}
	l, err := readLease(ctx, r.store, q.Name)
	if err != nil {
		return nil, err
	}
	err = l.runExclusive(ctx, func(ctx context.Context) { failures = r.catchUp(ctx, q, lagging, reschedule) })
	return failures, err
}

// tick calls Tick if it is due, and stores the next due time in the lease, so that only one process runs it.
func (r *Runner) tick(ctx context.Context, q *queue) (wait time.Duration, err error) {
	l, err := readLease(ctx, r.store, q.Name)
	if wait := time.Until(l.Next); err != nil || wait > 0 && wait <= q.Interval { // a later time comes from a wrong clock
		return wait, err
	}
	var failure error
	started, since := time.Now(), l.Since
	err = l.runExclusive(ctx, func(ctx context.Context) {
		failure = q.Tick(ctx, since)
		l.mu.Lock()
		defer l.mu.Unlock()
		if failure == nil {
			r.observe(q, nil)
			l.Since, l.Next = started, time.Now().Add(q.Interval)
		} else if ctx.Err() == nil {
			l.Next = time.Now().Add(min(q.Interval, maxTickRetryDelay))
		}
	})
	return time.Until(l.Next), cmp.Or(failure, err)
}
