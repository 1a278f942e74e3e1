package repository

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/retry"
)

// Each tenant's keys, walls and holds are written to one admin ledger. The common ledger, ledger.Admin, has those that span tenants.
// It also serves a store's first tenant, and every tenant that used it before per-tenant ledgers existed.
// A reader reads both the common ledger and the tenant's own, so no hold or wall depends on which of them is written to.

// ReadAdmin is like ReadOne for an admin ledger. It may be called while an agent is locked, but use must not lock an agent.
func (repo *Repository) ReadAdmin(ctx context.Context, name string, use func(*view.Admin) error) error {
	return repo.readOne(ctx, name, func(cached *cacheEntry) error {
		repo.enqueuePendingPurges(cached)
		return use(cached.state.(*view.Admin))
	})
}

// Admins returns the names of the admin ledgers that apply to scope.
func (repo *Repository) Admins(ctx context.Context, scope memory.Scope) ([]string, error) {
	tenant := ledger.TenantOf(string(scope))
	if tenant == "" && scope != memory.Everything {
		return []string{ledger.Admin}, nil
	}
	return ledger.Admins(ctx, repo.cfg.Store, tenant)
}

// ReadAdmins calls ReadAdmin for each admin ledger that applies to scope.
func (repo *Repository) ReadAdmins(ctx context.Context, scope memory.Scope, use func(*view.Admin) error) error {
	names, err := repo.Admins(ctx, scope)
	for _, name := range names {
		if err == nil {
			err = repo.ReadAdmin(ctx, name, use)
		}
	}
	return err
}

// AdminLedger identifies the admin ledger to which a tenant's entries are appended.
type AdminLedger struct {
	Name string
	// IsAssigned is false until the tenant has been assigned a ledger.
	IsAssigned bool
	// ends holds the observed head of each ledger that could receive the tenant's next entry.
	ends []ledger.End
}

// AdminLedgerOf returns the admin ledger of scope's tenant. It also calls use with each admin ledger that applies to scope.
func (repo *Repository) AdminLedgerOf(ctx context.Context, scope memory.Scope, use func(*view.Admin)) (adminLedger AdminLedger, err error) {
	tenant := ledger.TenantOf(string(scope))
	err = repo.ReadAdmins(ctx, scope, func(admin *view.Admin) error {
		use(admin)
		end := ledger.End{Agent: admin.Agent, Position: admin.Head}
		switch {
		case admin.Agent == ledger.Admin && repo.usesCommonAdmin(admin, tenant):
			adminLedger = AdminLedger{Name: ledger.Admin, IsAssigned: tenant == "" || admin.Tenants != nil, ends: []ledger.End{end}}
		case admin.Agent == ledger.Admin || tenant == "":
		case end.Seq > 0 || adminLedger.Name == "":
			adminLedger = AdminLedger{Name: admin.Agent, IsAssigned: end.Seq > 0, ends: []ledger.End{end}}
		case !adminLedger.IsAssigned: // a restore may still create the tenant's own ledger
			adminLedger.ends = append(adminLedger.ends, end)
		}
		return nil
	})
	return adminLedger, err
}

func (repo *Repository) usesCommonAdmin(common *view.Admin, tenant string) bool {
	return tenant == "" || slices.Contains(common.Tenants, tenant) || common.Tenants == nil && !repo.cfg.SeparateTenants
}

var errCommonAdminTaken = errors.New("the common admin ledger was assigned to another tenant")

// AppendTenantAdmin calls AppendAdmin on the admin ledger of scope's tenant.
func (repo *Repository) AppendTenantAdmin(ctx context.Context, c auth.Caller, scope memory.Scope, w Write[*view.Admin]) error {
	buildEntries := w.BuildEntries
	w.BuildEntries = func(admin *view.Admin, now memory.Instant) (iter.Seq[*ledger.Entry], error) {
		if admin.Agent == ledger.Admin && !repo.usesCommonAdmin(admin, ledger.TenantOf(string(scope))) {
			return nil, errCommonAdminTaken
		}
		return buildEntries(admin, now)
	}
	return retry.WriteConflict.On(ctx, errCommonAdminTaken, func() error {
		adminLedger, err := repo.AdminLedgerOf(ctx, scope, func(*view.Admin) {})
		if err != nil {
			return err
		}
		return repo.AppendAdmin(ctx, c, adminLedger.Name, w)
	})
}

// AppendAdmin is like Append for the admin ledger name.
func (repo *Repository) AppendAdmin(ctx context.Context, c auth.Caller, name string, w Write[*view.Admin]) error {
	buildEntries := w.BuildEntries
	w.BuildEntries = func(admin *view.Admin, now memory.Instant) (iter.Seq[*ledger.Entry], error) {
		entries, err := buildEntries(admin, now)
		if entries == nil || err != nil || name == ledger.Admin {
			return entries, err
		}
		for e := range entries {
			if e.KeyHash != "" && err == nil {
				err = ledger.SetMetadata(ctx, repo.cfg.Store, keyTenantMetadataKey(e.KeyHash), ledger.TenantOf(name))
			}
		}
		return entries, err
	}
	return appendTo(ctx, repo, c, name, w)
}

// keyTenantMetadataKey returns the metadata key that maps an API key's hash to its tenant, so that a request need not scan every admin
// ledger.
func keyTenantMetadataKey(hash string) string { return "key " + hash[:min(len(hash), 24)] }

// TenantOfKey returns the tenant whose own admin ledger may contain the key with secret, or "".
func (repo *Repository) TenantOfKey(ctx context.Context, secret string) (string, error) {
	name := keyTenantMetadataKey(auth.HashSecret(secret))
	if tenant, known := repo.keyTenants.Load(name); known {
		return tenant.(string), nil
	}
	tenant, err := repo.cfg.Store.GetMetadata(ctx, name)
	if tenant != "" {
		repo.keyTenants.Store(name, tenant)
	}
	return tenant, err
}
