package ledger

import (
	"context"
	"strings"
)

// Shared is the tenant name for data that belongs to several tenants.
const Shared = "*"

// TenantPrefix returns "<tenant>:" for agent, or "" if it has no tenant.
func TenantPrefix(agent string) string { return agent[:strings.IndexByte(agent, ':')+1] }

// AdminOf returns the name of tenant's own admin ledger.
func AdminOf(tenant string) string { return Admin + ":" + tenant }

// IsAdmin reports whether a ledger is Admin, or a tenant's own.
func IsAdmin(name string) bool { return name == Admin || strings.HasPrefix(name, Admin+":") }

// TenantOf returns the tenant that owns the ledger name, Shared for Admin, or "" for an agent without a tenant.
func TenantOf(name string) string {
	if name == Admin {
		return Shared
	}
	if tenant, own := strings.CutPrefix(name, Admin+":"); own {
		return tenant
	}
	return strings.TrimSuffix(TenantPrefix(name), ":")
}

type tenantContextKey struct{}

// WithTenant returns a context that is restricted to tenant, unless tenant is "" or Shared.
// A store may then omit or reject other tenants' data.
func WithTenant(ctx context.Context, tenant string) context.Context {
	if tenant == "" || tenant == Shared {
		return ctx
	}
	if TenantFromContext(ctx) != "" { // code below the authorizer cannot change the tenant
		return ctx
	}
	return context.WithValue(ctx, tenantContextKey{}, tenant)
}

// TenantFromContext returns the first tenant passed to WithTenant, or "".
func TenantFromContext(ctx context.Context) string {
	tenant, _ := ctx.Value(tenantContextKey{}).(string)
	return tenant
}

// Tenant returns the single tenant in the scopes of an admin entry, or "" if there are several.
func (h *Header) Tenant() (tenant string) {
	for i, scope := range strings.Fields(h.Scope) {
		if i > 0 && TenantOf(scope) != tenant {
			return ""
		}
		tenant = TenantOf(scope)
	}
	return tenant
}

// Admins returns the names of the admin ledgers that apply to tenant, or to any tenant if it is "". Admin is first.
func Admins(ctx context.Context, store Reader, tenant string) ([]string, error) {
	if tenant != "" {
		return []string{Admin, AdminOf(tenant)}, nil
	}
	own, err := AllNames(ctx, store, AdminOf(""))
	return append([]string{Admin}, own...), err
}

// AdminsForEvidence returns the admin ledgers for tenant's evidence: its own if that exists, and otherwise Admin. An empty tenant selects all.
func AdminsForEvidence(ctx context.Context, store Reader, tenant string) ([]string, error) {
	if tenant == "" {
		return Admins(ctx, store, "")
	}
	names, err := store.List(ctx, AdminOf(tenant), "", 1)
	if len(names) == 1 && names[0] == AdminOf(tenant) {
		return names, err
	}
	return []string{Admin}, err
}

// WithoutTenant removes the tenant restriction for a store-wide check, such as whether the first receipt was lost or any agent exists.
// The caller must not disclose any row.
func WithoutTenant(ctx context.Context) context.Context {
	return context.WithValue(ctx, tenantContextKey{}, "")
}
