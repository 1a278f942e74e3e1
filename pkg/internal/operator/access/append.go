package access

import (
	"context"
	"iter"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// entryBuilder returns the entry to append, or nil. Its view includes the tenant's keys and walls from other admin ledgers.
type entryBuilder func(auth.Caller, *view.Admin, memory.Instant) (*ledger.Entry, error)

// appendAccessEntry appends the entry that buildEntry returns, if any, to the admin ledger of the tenant of scopes.
func appendAccessEntry(ctx context.Context, svc *service.Service, c auth.Caller, scopes []memory.Scope, buildEntry entryBuilder) error {
	defer svc.Keys.Invalidate()
	tenant := auth.TenantOf(scopes...)
	write, err := newAdminWrite(ctx, svc, c, tenant, buildEntry)
	if err != nil {
		return err
	}
	return svc.Repository.AppendTenantAdmin(ctx, c, memory.TenantScope(tenant), write)
}

type keyEntryBuilder func(auth.Caller, *view.Admin, auth.Key, memory.Instant) (*ledger.Entry, error)

// appendKeyEntry is appendAccessEntry for the ledger that stores the key name, which may be qualified as <tenant>:<name>.
func appendKeyEntry(ctx context.Context, svc *service.Service, c auth.Caller, name string, buildEntry keyEntryBuilder) error {
	defer svc.Keys.Invalidate()
	name = strings.TrimPrefix(memory.FoldCase(name), "key:")
	if tenant, rest, qualified := strings.Cut(name, ":"); qualified && svc.TenantScope().Covers(memory.TenantScope(tenant)) {
		svc, name = svc.ForTenant(tenant), rest
	}
	walls, err := svc.ReadWalls(ctx)
	if err != nil {
		return err
	}
	key, err := findManagedKey(svc, c, walls, name)
	if err != nil {
		return err
	}
	onCurrent := func(c auth.Caller, admin *view.Admin, now memory.Instant) (*ledger.Entry, error) {
		current, err := findManagedKey(svc, c, admin.Walls(), name)
		if err != nil {
			return nil, err
		}
		return buildEntry(c, admin, current, now)
	}
	write, err := newAdminWrite(ctx, svc, c, auth.TenantOf(key.Scopes...), onCurrent)
	if err != nil {
		return err
	}
	return svc.Repository.AppendAdmin(ctx, c, key.Ledger(), write)
}

// newAdminWrite returns a write that calls buildEntry with c bound to the current walls, so that a stale cache cannot let c lift
// a wall that binds it.
func newAdminWrite(ctx context.Context, svc *service.Service, c auth.Caller, tenant string, buildEntry entryBuilder) (w repository.Write[*view.Admin], err error) {
	var names []string
	read := map[string]auth.Walls{}
	err = svc.Repository.ReadAdmins(ctx, svc.ForTenant(tenant).TenantScope(), func(admin *view.Admin) error {
		names, read[admin.Agent] = append(names, admin.Agent), admin.Walls().ForTenant(tenant)
		return nil
	})
	w.BuildEntries = func(admin *view.Admin, now memory.Instant) (iter.Seq[*ledger.Entry], error) {
		var walls auth.Walls
		for _, name := range names {
			if name == admin.Agent {
				walls = walls.Join(admin.Walls())
			} else {
				walls = walls.Join(read[name])
			}
		}
		e, err := buildEntry(walls.Bind(c), &view.Admin{Ledger: admin.Ledger, Keys: walls.Keys, StoredWalls: walls.Stored}, now)
		if e == nil || err != nil {
			return nil, err
		}
		return repository.Entries(e), nil
	}
	return w, err
}
