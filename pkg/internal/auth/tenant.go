package auth

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Tenant returns the single tenant that contains all of p's grants, or "".
func (p Principal) Tenant() string {
	var scopes []memory.Scope
	for _, g := range p.Grants {
		scopes = append(scopes, g.Scopes...)
	}
	return TenantOf(scopes...)
}

// UniqueName returns a string that identifies p across tenants, since two tenants may each have a key with the same name.
func (p Principal) UniqueName() string { return p.Name + " " + p.Tenant() }

// TenantOf returns the single tenant that contains all of scopes, or "".
func TenantOf(scopes ...memory.Scope) string {
	return (&ledger.Header{Scope: JoinScopes(scopes)}).Tenant()
}

// Ledger returns the name of the admin ledger that records k.
func (k Key) Ledger() string { return k.ledger }

// Join returns the walls and keys of two admin ledgers, with w's first.
func (w Walls) Join(more Walls) Walls {
	if len(w.Stored)+len(w.Keys) == 0 {
		return more
	}
	return Walls{Stored: append(slices.Clip(w.Stored), more.Stored...), Keys: append(slices.Clip(w.Keys), more.Keys...)}
}

// ForTenant returns w without the walls and keys that belong only to other tenants. An empty tenant keeps all.
func (w Walls) ForTenant(tenant string) Walls {
	if tenant == "" {
		return w
	}
	isOtherTenant := func(scopes ...memory.Scope) bool {
		owner := TenantOf(scopes...)
		return owner != "" && owner != tenant
	}
	return Walls{
		Stored: slices.DeleteFunc(slices.Clone(w.Stored), func(wall Wall) bool { return isOtherTenant(wall.Scope) }),
		Keys:   slices.DeleteFunc(slices.Clone(w.Keys), func(k Key) bool { return isOtherTenant(k.Scopes...) }),
	}
}
