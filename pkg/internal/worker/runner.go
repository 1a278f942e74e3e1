// Package worker runs all background work. A Job processes ledgers that have grown, or runs on a timer.
// The Runner owns the queues, offsets, leases, retries and logging.
//
// A process handles the ledgers that it enqueued itself immediately.
// Work that any process left unfinished, and timed work, is done in periodic runs by the process that holds the job's lease.
// A lease only avoids duplicate work: every job is safe to run concurrently with itself.
package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// Job is one kind of background work. Set either Process or Tick.
type Job struct {
	// Name is also the key of the job's offsets, so a renamed job starts from the beginning.
	Name string
	// Interval is the time between periodic runs. Zero disables them.
	Interval time.Duration

	// Process handles one group of ledgers. A non-zero retryAt asks to be called again then, even if nothing is written.
	Process func(ctx context.Context, refs []ledger.Ref) (retryAt time.Time, err error)
	// Group returns the group of the ledger name. If it is nil, each ledger is its own group.
	Group func(name string) string
	// Prefix restricts periodic runs and write notifications to the ledgers whose names start with it.
	Prefix string
	// OnWrite enqueues each ledger that this process writes to.
	OnWrite bool
	// Debounce is the delay before an enqueued ledger is processed, which batches bursts.
	Debounce time.Duration
	// Grace, if set, is how long the job may delay the exit of any process. Otherwise a command waits for it, and a server does not.
	ShutdownGrace time.Duration

	// Tick runs every Interval. since is the start of the last successful run, or zero.
	Tick func(ctx context.Context, since time.Time) error
}

// Store is the subset of ledger.Store that a Runner uses.
type Store interface {
	ledger.OffsetStore
	ledger.MetadataStore
}

// Runner schedules and runs jobs. It is safe for concurrent use once all jobs are added.
type Runner struct {
	// Parallel is the maximum number of groups that a job processes concurrently. The default is 1.
	Parallel int
	// Observe, if set, is called with the result of each unit of work.
	Observe func(jobName string, err error)

	store  Store
	queues []*queue
}

// New returns a Runner that does nothing until Start, Drain or RunOnce is called.
func New(store Store) *Runner { return &Runner{store: store} }

// Add registers jobs.
func (r *Runner) Add(jobs ...Job) {
	for _, f := range jobs {
		r.queues = append(r.queues, &queue{Job: f, pending: map[string]queuedRef{}, wakeup: make(chan struct{}, 1)})
	}
}

// Enqueue schedules ref for the job jobName. It never blocks.
func (r *Runner) Enqueue(jobName string, ref ledger.Ref) {
	for _, q := range r.queues {
		if q.Name == jobName {
			q.add(time.Now().Add(q.Debounce), ref)
		}
	}
}

// NotifyWrite schedules ref for every job with OnWrite set.
func (r *Runner) NotifyWrite(ref ledger.Ref) {
	for _, q := range r.queues {
		if q.OnWrite && q.selects(ref.Agent) {
			q.add(time.Now().Add(q.Debounce), ref)
		}
	}
}

// Failure is an error of one job on one ledger, or of the whole job if Ledger is empty.
type Failure struct {
	Job, Ledger string
	Err         error
}

// Failures lists the failures of a run.
type Failures []Failure

// Err joins the first error of each job.
func (fs Failures) Err() (err error) {
	for _, f := range slices.CompactFunc(slices.Clone(fs), func(a, b Failure) bool { return a.Job == b.Job }) {
		err = errors.Join(err, f.Err)
	}
	return err
}

// selectQueues returns the queues of the jobs in names, or all queues if names is nil.
func (r *Runner) selectQueues(names []string) []*queue {
	return slices.DeleteFunc(slices.Clone(r.queues), func(q *queue) bool { return names != nil && !slices.Contains(names, q.Name) })
}

// Drain processes the queued ledgers of the jobs in names, or of all jobs, once. Failures are left to a periodic run.
func (r *Runner) Drain(ctx context.Context, names ...string) (failures Failures) {
	for _, q := range r.selectQueues(names) {
		failures = append(failures, r.drain(ctx, q)...)
	}
	return failures
}

func (r *Runner) drain(ctx context.Context, q *queue) Failures {
	if q.ShutdownGrace > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, q.ShutdownGrace)
		defer cancel()
	}
	_, failures := r.processRefs(ctx, q, q.takeAll(), func(queuedRef) {})
	return failures
}

// RunOnce performs one periodic run of the jobs in names, or of all jobs, now and without a lease.
// It is for a caller with its own scheduler.
func (r *Runner) RunOnce(ctx context.Context, names ...string) (failures Failures) {
	for _, q := range r.selectQueues(names) {
		if q.Interval == 0 {
			continue
		}
		if q.Tick != nil {
			failures = append(failures, r.reportFailure(q, q.Tick(ctx, time.Time{}))...)
			continue
		}
		lagging, err := r.store.ListLagging(ctx, q.Name, q.Prefix)
		failures = slices.Concat(failures, r.reportFailure(q, err), r.catchUp(ctx, q, lagging, func(queuedRef) {}))
	}
	return failures
}

// catchUp processes the ledgers in lagging, and commits the offsets of those that are done.
func (r *Runner) catchUp(ctx context.Context, q *queue, lagging []ledger.Ref, reschedule func(queuedRef)) Failures {
	done, failures := r.processRefs(ctx, q, lagging, reschedule)
	if done == nil {
		return failures
	}
	return append(failures, r.reportFailure(q, r.store.CommitOffsets(ctx, q.Name, done))...)
}

// processRefs processes refs by group, and continues after a failure.
// It calls reschedule for each unfinished ledger, with the zero time if it failed.
func (r *Runner) processRefs(ctx context.Context, q *queue, refs []ledger.Ref, reschedule func(queuedRef)) (done []ledger.Ref, failures Failures) {
	groups := q.groups(refs)
	var mu sync.Mutex
	var workers errgroup.Group
	workers.SetLimit(max(r.Parallel, 1))
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		workers.Go(func() error {
			retryAt, err := time.Time{}, ctx.Err()
			if err == nil {
				retryAt, err = q.Process(ctx, groups[name])
				r.observe(q, err)
			}
			mu.Lock()
			defer mu.Unlock()
			for _, ref := range groups[name] {
				if err != nil {
					failures = append(failures, Failure{q.Name, ref.Agent, err})
				}
				if err == nil && retryAt.IsZero() {
					done = append(done, ref)
				} else {
					reschedule(queuedRef{ref, retryAt})
				}
			}
			return nil
		})
	}
	_ = workers.Wait()
	slices.SortFunc(failures, func(a, b Failure) int { return cmp.Compare(a.Ledger, b.Ledger) })
	return done, failures
}

func (r *Runner) observe(q *queue, err error) {
	if r.Observe != nil {
		r.Observe(q.Name, err)
	}
}

func (r *Runner) reportFailure(q *queue, err error) Failures {
	if err == nil {
		return nil
	}
	r.observe(q, err)
	return Failures{{Job: q.Name, Err: err}}
}
