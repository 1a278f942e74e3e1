// Package repository owns all ledger state: the cache of views, their locks, appends and purges.
// It does no authorization, which is the service's job.
//
// Repository.Read and its variants bring views up to date with the store, and pass them to a callback under a shared lock.
// Repository.Append builds entries against a current view, and retries on a write conflict. A tombstone hides text as soon as it is
// appended. Repository.PurgeErased then removes that text from the store, and Repository.PendingPurges reports where it remains.
package repository

import (
	"cmp"
	"context"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/worker"
)

// Config configures a Repository. Only Store is required.
type Config struct {
	Store ledger.Store
	// CacheBytes limits the size of the cached views and indexes.
	CacheBytes int
	Clock      func() time.Time
	// Zone is the display zone for dates that were stored without an offset.
	Zone *time.Location
	// Replicas lists the external systems that receive memory text.
	Replicas []Replica
	// Prefix, if set, restricts index maintenance to the tenant with this id prefix.
	Prefix string
	// SeparateTenants gives even the store's first tenant an admin ledger of its own.
	SeparateTenants bool
	// ResidualCopies describes where the store retains copies of erased text, if it does.
	ResidualCopies string
	// MinIndexedEntries is the ledger length from which an agent's index is persisted.
	MinIndexedEntries uint64
}

// DefaultCacheBytes is enough for about half a million short memories.
const DefaultCacheBytes = 512 << 20

// Repository reads and appends to ledgers through a cache of views.
// It is safe for concurrent use, and all its state can be rebuilt from the store.
type Repository struct {
	cfg               Config
	cache             *cache
	cpu               *fairshare.Limiter
	workspaceStatuses workspaceStatusCache
	keyTenants        sync.Map
	*indexer.Indexer
	// Runner holds the background jobs on these ledgers. The application adds more, and starts it.
	Runner *worker.Runner
}

// New returns a Repository for cfg. It does not access the store.
func New(cfg Config) *Repository {
	if cfg.Clock == nil {
		cfg.Clock = time.Now
	}
	repo := &Repository{cfg: cfg, Runner: worker.New(cfg.Store), cpu: fairshare.NewLimiter(runtime.GOMAXPROCS(0), math.MaxInt)}
	repo.Runner.Add(worker.Job{Name: ledger.Erasures, Interval: 15 * time.Second, Process: repo.processTombstone})
	repo.Indexer = indexer.New(indexer.Config{Store: cfg.Store, Replay: repo.replay, Now: repo.Now, MinIndexedEntries: cfg.MinIndexedEntries, Prefix: cfg.Prefix}, repo.Runner)
	repo.cache = newCache(cmp.Or(cfg.CacheBytes, DefaultCacheBytes), repo.newState)
	return repo
}

// WithCPUShare returns the context for one request, whose work on agents counts towards the CPU share of ctx's tenant.
func (repo *Repository) WithCPUShare(ctx context.Context) context.Context {
	return fairshare.WithCPU(ctx, repo.cpu, ledger.TenantFromContext(ctx))
}

// Agent is one agent's view and search index. It is valid only inside the callback that receives it.
type Agent struct {
	*view.View
	Index *search.Index
	// times holds the write time of each entry, for the tenant index.
	times []memory.Instant
	// restored is the Restored flag of the last entry.
	restored bool
	// preconditions holds the preconditions that the running BuildEntries has added.
	preconditions []ledger.End
}

// AddPrecondition makes the current append conditional on another ledger still ending at seen, where seq 0 means empty.
// If that ledger has changed, no entry is stored and BuildEntries runs again.
func (a *Agent) AddPrecondition(seen ledger.End) {
	if !slices.ContainsFunc(a.preconditions, func(earlier ledger.End) bool { return earlier.Agent == seen.Agent }) {
		a.preconditions = append(a.preconditions, seen)
	}
}

// Apply advances the agent by one entry.
func (a *Agent) Apply(e *ledger.Entry) error {
	if err := a.View.Apply(e); err != nil {
		return err
	}
	a.times = append(a.times, a.HeadAt)
	a.restored = e.Restored
	return nil
}

// Bytes estimates the memory usage of a.
func (a *Agent) Bytes() int {
	return a.View.Bytes() + a.Index.Bytes() + 8*cap(a.times)
}

// state is an *Agent or a *view.Admin.
type state interface {
	Apply(*ledger.Entry) error
	Base() *view.Ledger
	Bytes() int
}

func (repo *Repository) newState(name string) state {
	if ledger.IsAdmin(name) {
		return view.NewAdmin(name)
	}
	v := view.New(name)
	v.Zone = repo.cfg.Zone
	return &Agent{View: v, Index: search.NewIndex(v)}
}

// Now returns the clock's time.
func (repo *Repository) Now() memory.Instant { return memory.At(repo.cfg.Clock(), memory.Always) }

// PresentTimeIn returns the ReadTime of a current read of v.
func (repo *Repository) PresentTimeIn(v *view.Ledger) view.ReadTime { return v.Present(repo.Now()) }

// Reader returns direct access to the stored entries, for work that needs no view, such as the audit log.
func (repo *Repository) Reader() ledger.Reader { return repo.cfg.Store }

// StoreVerifier returns a verifier for the store. If thorough is set, it also scans for ledgers and reads the audit table.
func (repo *Repository) StoreVerifier(thorough bool) evidence.StoreVerifier {
	if thorough {
		return evidence.StoreVerifier{Store: repo.cfg.Store}
	}
	return evidence.StoreVerifier{Store: struct{ ledger.Store }{repo.cfg.Store}}
}

// Names returns the name of every agent's ledger that starts with prefix, in order.
func (repo *Repository) Names(ctx context.Context, prefix string) ([]string, error) {
	return ledger.AllNames(ctx, repo.cfg.Store, prefix)
}
