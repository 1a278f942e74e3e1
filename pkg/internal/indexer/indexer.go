// Package indexer maintains the persisted indexes that let a read avoid replaying whole ledgers: a tenant index for each tenant, and an
// index snapshot for each large agent. Both only point to ledger entries, and either can be deleted and rebuilt.
//
// New registers the background jobs that update them. Indexer.OpenSnapshot reads a tenant index, Indexer.Sweep repairs all indexes, and
// Indexer.PurgeAgent removes an agent's terms after an erasure.
package indexer

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/worker"
)

// Store is the subset of ledger.Store that an Indexer uses.
type Store interface {
	ledger.Reader
	ledger.OffsetStore
	ledger.BlobStore
}

// ReplayFunc calls use with the current index of the agent name and the time of each entry. It skips use if the ledger is empty, or is
// unreadable, which it reports in corruption. It adds the agent to the view cache only if keepView is set.
type ReplayFunc func(ctx context.Context, name string, keepView bool, use func(*search.Index, []memory.Instant)) (corruption, err error)

// Indexer builds, updates and reads persisted indexes. It is safe for concurrent use.
type Indexer struct {
	store             Store
	replay            ReplayFunc
	now               func() memory.Instant
	minIndexedEntries uint64
	runner            *worker.Runner
	pages             sync.Map // tenant prefix to *cachedPages
}

// Config configures an Indexer.
type Config struct {
	Store  Store
	Replay ReplayFunc
	Now    func() memory.Instant
	// MinIndexedEntries is the ledger length from which an agent's index is persisted.
	MinIndexedEntries uint64
	// Prefix, if set, restricts maintenance to the tenant with this id prefix.
	Prefix string
}

const (
	// debounceDelay batches a burst of writes into one run, and keeps indexing from competing with a process's first request.
	debounceDelay = 2 * time.Second
	// The names of the jobs for this process's writes, and for the agents whose reads needed a long replay.
	writesJobName  = "writes"
	indexesJobName = "indexes"
)

// New returns an Indexer for cfg, and registers its jobs with runner.
func New(cfg Config, runner *worker.Runner) *Indexer {
	ix := &Indexer{store: cfg.Store, replay: cfg.Replay, now: cfg.Now, minIndexedEntries: cmp.Or(cfg.MinIndexedEntries, DefaultMinIndexedEntries), runner: runner}
	runner.Add(worker.Job{
		Name: indexesJobName, Debounce: debounceDelay,
		Process: func(ctx context.Context, refs []ledger.Ref) (time.Time, error) {
			return time.Time{}, ix.persistIndex(ctx, refs[0].Agent, false, true)
		},
	}, worker.Job{
		Name: sweepJobName, Debounce: debounceDelay, Interval: 15 * time.Minute, Prefix: cfg.Prefix, Group: ledger.TenantPrefix, Process: ix.sweepTenant,
	}, worker.Job{
		Name: writesJobName, Debounce: debounceDelay, OnWrite: true, Group: ledger.TenantPrefix,
		Process: func(ctx context.Context, written []ledger.Ref) (time.Time, error) {
			return time.Time{}, ix.UpdateIndexes(ctx, written)
		},
	})
	return ix
}

// sweepJobName includes the index format, so a release that changes the format sweeps everything again.
var sweepJobName = "sweep-" + strconv.Itoa(indexfile.Format)

// IsJobName reports whether name is one of an Indexer's jobs.
func IsJobName(name string) bool {
	return name == writesJobName || name == indexesJobName || name == sweepJobName
}

// sweepTenant is the sweep job. refs are ledgers of one tenant, or ledgers without a tenant.
func (ix *Indexer) sweepTenant(ctx context.Context, refs []ledger.Ref) (time.Time, error) {
	if tenant := ledger.TenantPrefix(refs[0].Agent); tenant != "" && !ledger.IsAdmin(refs[0].Agent) {
		return time.Time{}, ix.Sweep(ctx, tenant, Repair)
	}
	var names []string
	for _, ref := range refs {
		if !ledger.IsAdmin(ref.Agent) {
			names = append(names, ref.Agent)
		}
	}
	return time.Time{}, ix.sweepIndexes(ctx, names, Repair)
}

// RequestIndex schedules a check of agent's persisted index.
func (ix *Indexer) RequestIndex(agent string) {
	ix.runner.Enqueue(indexesJobName, ledger.Ref{Agent: agent})
}

// NoteReplayed requests an index for agent if a read had to replay at least MinIndexedEntries entries.
func (ix *Indexer) NoteReplayed(agent string, entries uint64) {
	if entries >= ix.minIndexedEntries {
		ix.RequestIndex(agent)
	}
}

// uncached returns a copy of the indexer with an empty page cache.
func (ix *Indexer) uncached() *Indexer {
	return &Indexer{store: ix.store, replay: ix.replay, now: ix.now, minIndexedEntries: ix.minIndexedEntries, runner: ix.runner}
}

// ByTenant groups names by their tenant's prefix.
func ByTenant(names []string) map[string][]string {
	groups := map[string][]string{}
	for _, name := range names {
		groups[ledger.TenantPrefix(name)] = append(groups[ledger.TenantPrefix(name)], name)
	}
	return groups
}
