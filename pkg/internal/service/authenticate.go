package service

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// keyCache caches keys and walls for maxAge. Only expiry refreshes it, so invalid tokens cause no extra ledger reads.
type keyCache struct {
	maxAge time.Duration
	scopes sync.Map // tenant scope -> *cachedWalls
}

type cachedWalls struct {
	mu      sync.Mutex
	walls   auth.Walls
	err     error
	expires time.Time
}

// Invalidate clears the cache, so the next request reads the keys from the store.
func (c *keyCache) Invalidate() { c.scopes.Clear() }

func (s *Service) loadCachedWalls(ctx context.Context) (auth.Walls, error) {
	maxAge := s.Keys.maxAge
	if maxAge == 0 {
		return s.ReadWalls(ctx)
	}
	stored, _ := s.Keys.scopes.LoadOrStore(s.TenantScope(), new(cachedWalls))
	c := stored.(*cachedWalls)
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := s.Repository.Now().Time(); !now.Before(c.expires) {
		c.walls, c.err = s.ReadWalls(ctx)
		switch {
		case c.err == nil:
			c.expires = now.Add(maxAge)
		case ctx.Err() == nil:
			c.expires = now.Add(min(maxAge, time.Second))
		}
	}
	return c.walls, c.err
}

// Identify returns the principal of the API key secret, or auth.ErrInvalidCredential. It fails closed if the keys cannot be read.
func (s *Service) Identify(ctx context.Context, secret string) (auth.Principal, error) {
	walls, err := s.readWallsForKey(ctx, secret)
	if err != nil {
		return auth.Principal{}, err
	}
	return auth.Identify(s.TenantKeys(walls), secret, s.Repository.Now().Time())
}

// readWallsForKey reads only the admin ledger that can contain the key secret, regardless of the number of tenants.
func (s *Service) readWallsForKey(ctx context.Context, secret string) (walls auth.Walls, err error) {
	if s.Tenant != "" {
		return s.loadCachedWalls(ctx)
	}
	name := ledger.Admin
	tenant, err := s.Repository.TenantOfKey(ctx, secret)
	if err != nil {
		return walls, err
	}
	if tenant != "" {
		name = ledger.AdminOf(tenant)
	}
	err = s.Repository.ReadAdmin(ctx, name, func(admin *view.Admin) error {
		walls = admin.Walls()
		return nil
	})
	return walls, err
}

// HasKeys reports whether an API key was ever created. Revoking the last key does not disable authentication.
func (s *Service) HasKeys(ctx context.Context) (bool, error) {
	walls, err := s.loadCachedWalls(ctx)
	return len(s.TenantKeys(walls)) > 0, err
}

// Bind returns c with its stored walls applied. If they cannot be read, it fails for every caller except the store's owner.
func (s *Service) Bind(ctx context.Context, c auth.Caller) (auth.Caller, error) {
	if c.Owner && c.OnBehalfOf == "" {
		return c, nil
	}
	walls, err := s.loadCachedWalls(ctx)
	if err == nil {
		// A failed write is retried on the person's next call. The token's walls apply to this call in either case.
		if err := s.copyTokenWallsToKeys(ctx, c, walls); err != nil {
			slog.WarnContext(ctx, "a group's wall could not be copied to a person's keys", "principal", c.Name, "error", err)
		}
	}
	return walls.Bind(c), err
}

// ReadWalls reads the tenant's walls and keys, bypassing the cache.
func (s *Service) ReadWalls(ctx context.Context) (walls auth.Walls, err error) {
	err = s.Repository.ReadAdmins(ctx, s.TenantScope(), func(admin *view.Admin) error {
		walls = walls.Join(admin.Walls())
		return nil
	})
	return walls.ForTenant(ledger.TenantOf(string(s.TenantScope()))), err
}

// TenantKeys returns a copy of the keys in walls that have a scope in the service's tenant.
func (s *Service) TenantKeys(walls auth.Walls) []auth.Key {
	return slices.DeleteFunc(slices.Clone(walls.Keys), func(k auth.Key) bool { return !s.IsTenantKey(k) })
}

// IsTenantKey reports whether k has a scope in the service's tenant.
func (s *Service) IsTenantKey(k auth.Key) bool {
	return slices.ContainsFunc(k.Scopes, func(scope memory.Scope) bool { return scope == memory.Everything || s.TenantScope().Covers(scope) })
}
