package service

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/pack"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/dateparse"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
)

// Config configures a Service. Only Store is required.
type Config struct {
	repository.Config
	// Tenant, if set, is the only first segment that an agent id may have.
	Tenant string
	Rules  memory.Rules
	// NoReceipts disables receipts for reads.
	NoReceipts bool
	// KeysMaxAge is how long a revoked key may still be accepted. With 0, the keys are read on every request.
	KeysMaxAge time.Duration
	Providers
}

// Service holds the dependencies that all operations share. It is safe for concurrent use.
type Service struct {
	Authorizer
	Rules memory.Rules
	// Receipts is the receipt store. Only FinalizeResponse adds receipts.
	Receipts   receipt.Store
	NoReceipts bool
	Providers  Providers
	// Checkpoints may be nil, which disables evidence packs.
	Checkpoints Checkpoints
	// PublicKey returns the key that verifies those checkpoints. It is nil, or returns nil, if this program signs none.
	PublicKey func() (*ecdsa.PublicKey, error)
	Packs     *pack.Cache
	Keys      *keyCache
}

// Checkpoints returns the signed checkpoint for a pack of tenant: the one with id if it is still available, or else a new one.
type Checkpoints func(ctx context.Context, tenant, id string) (*checkpoint.Checkpoint, error)

// New returns a Service for cfg. It does not access the store.
func New(cfg Config) *Service {
	cfg.Rules.Zone = cmp.Or(cfg.Rules.Zone, time.UTC)
	return &Service{
		Authorizer: Authorizer{Tenant: cfg.Tenant, Repository: repository.New(cfg.Config)},
		Rules:      cfg.Rules,
		Receipts:   cfg.Store,
		NoReceipts: cfg.NoReceipts,
		Providers:  cfg.Providers,
		Packs:      new(pack.Cache),
		Keys:       &keyCache{maxAge: cfg.KeysMaxAge},
	}
}

// ForTenant returns a copy of s that is restricted to tenant. An empty tenant adds no restriction.
func (s *Service) ForTenant(tenant string) *Service {
	narrowed := *s
	narrowed.callTenant = cmp.Or(s.callTenant, tenant)
	return &narrowed
}

// WithDeadlineMargin returns a context whose deadline is margin before that of ctx. If ctx has no deadline, neither does the result.
func WithDeadlineMargin(ctx context.Context, margin time.Duration) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline.Add(-margin))
}

// RulesFor returns the validation rules for a call by c: dates are in its time zone and may be relative to now.
func (s *Service) RulesFor(c auth.Caller) memory.Rules {
	rules := s.Rules
	rules.Now = s.Repository.Now().Time()
	if zone, err := dateparse.ParseZone(c.Timezone); err == nil { // the dispatcher has rejected invalid zone names
		rules.Zone = zone
	}
	return rules
}

// ResponseTimeMargin returns the part of the time left in ctx that is reserved for responding, rather than loading stale ledgers.
func ResponseTimeMargin(ctx context.Context) time.Duration {
	deadline, _ := ctx.Deadline()
	return time.Until(deadline) * 2 / 5
}
