package app

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/worker"
)

// ErrSyncPending reports that an erasure is not yet confirmed, or that another process holds the upload lease. The sync must be
// retried.
var ErrSyncPending = errors.New("the semantic index is not up to date yet")

const (
	// syncTimeout is how long SyncAgent retries before it returns ErrSyncPending.
	syncTimeout = 5 * time.Second
	// syncTimeSlice limits one sync, so that one agent's backlog does not delay another's erasure.
	syncTimeSlice = time.Minute
	indexInterval = 5 * time.Minute
)

// SyncAgent updates the semantic index to the head of agent's ledger. It is idempotent, and does nothing if there is no index or no
// key yet.
func (p *Providers) SyncAgent(ctx context.Context, agent string) error {
	deadline := time.Now().Add(syncTimeout)
	for p.shouldIndex(agent) {
		outcome, err := p.Index.Sync(ctx, agent, func(uint64) {})
		if err != nil || !outcome.IsPending {
			return err
		}
		if outcome.RetryAt.After(deadline) || time.Now().After(deadline) {
			return ErrSyncPending
		}
		select {
		case <-time.After(time.Until(outcome.RetryAt)):
		case <-ctx.Done():
			return ErrSyncPending
		}
	}
	return nil
}

func (p *Providers) shouldIndex(agent string) bool {
	return p.Index != nil && !ledger.IsAdmin(agent) && strings.HasPrefix(agent, p.Prefix)
}

// IndexJobName returns the name of the semantic index's job. It includes the model, so that a new model starts at offset 0.
func (p *Providers) IndexJobName() string {
	return strings.TrimSpace("index " + p.IndexName + " " + p.EmbedModel)
}

// newIndexJob returns the job that updates the semantic index. If blocking is false, unfinished work is rescheduled by the runner.
func (p *Providers) newIndexJob(blocking bool) worker.Job {
	f := worker.Job{
		Name: p.IndexJobName(), Interval: indexInterval, Prefix: p.Prefix, OnWrite: true,
		Debounce: 200 * time.Millisecond, ShutdownGrace: 1500 * time.Millisecond, Process: p.syncForTimeSlice,
	}
	if blocking {
		f.ShutdownGrace = 0
		f.Process = func(ctx context.Context, lagging []ledger.Ref) (time.Time, error) {
			return time.Time{}, p.SyncAgent(ctx, lagging[0].Agent)
		}
	}
	return f
}

func (p *Providers) syncForTimeSlice(ctx context.Context, lagging []ledger.Ref) (retryAt time.Time, err error) {
	if !p.shouldIndex(lagging[0].Agent) {
		return time.Time{}, nil
	}
	if p.IndexName == "moorcheh" && errors.Is(p.Moorcheh.Ready(ctx), moorcheh.ErrNoKey) {
		return time.Now().Add(indexInterval), nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	start, yielded := time.Now(), false
	outcome, err := p.Index.Sync(ctx, lagging[0].Agent, func(uint64) {
		if yielded = time.Since(start) > syncTimeSlice; yielded {
			cancel()
		}
	})
	if yielded {
		return time.Now(), nil
	}
	return outcome.RetryAt, err
}
