package evidence

import (
	"context"
	"errors"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// HasTenant reports whether store has a ledger of tenant, or an entry for it alone in the common admin ledger.
// It returns true if that ledger is malformed, since the corrupt entry may be the tenant's.
func HasTenant(ctx context.Context, store ledger.Reader, tenant string) (bool, error) {
	if agents, err := store.List(ctx, tenant+":", "", 1); len(agents) > 0 || err != nil {
		return len(agents) > 0, err
	}
	for _, admin := range []string{ledger.AdminOf(tenant), ledger.Admin} {
		for e, err := range store.Read(ctx, admin, 0, 0) {
			if err != nil && !errors.Is(err, ledger.ErrMalformed) {
				return false, err
			}
			if err != nil || admin != ledger.Admin || e.Tenant() == tenant {
				return true, nil
			}
		}
	}
	return false, nil
}

// isForeign reports whether e is an entry of the common admin ledger that concerns only a tenant other than that of scope.
func isForeign(scope memory.Scope, e *ledger.Entry) bool {
	tenant := ledger.TenantOf(string(scope))
	if e.Agent != ledger.Admin || tenant == "" {
		return false
	}
	owner := e.Tenant()
	if e.Action == ledger.Redact { // its memory_id is the scope of the hold or wall whose reason it erases
		owner = ledger.TenantOf(e.MemoryID)
	}
	return owner != "" && owner != tenant
}
