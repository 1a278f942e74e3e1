package auth

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Principal returns the principal that k authenticates.
func (k Key) Principal() Principal {
	return Principal{Name: "key:" + k.Name, Grants: []Grant{{Role: k.Role, Scopes: k.Scopes}}, Deny: union(k.Deny, k.Inherited), Expires: k.ExpiresAt}
}

// OperatorScopes returns the scopes on which p has the Operate permission, ignoring walls.
func (p Principal) OperatorScopes() (scopes []memory.Scope) {
	for _, g := range p.Grants {
		if slices.Contains(rolePermissions[g.Role], Operate) {
			scopes = append(scopes, g.Scopes...)
		}
	}
	return scopes
}

// CanGrant reports whether p has Operate on all of scope, and scope is not entirely behind one of p's walls.
func (p Principal) CanGrant(scope memory.Scope) bool {
	return !p.isDenied(scope) && p.isGranted(Operate, func(own memory.Scope) bool { return own.Covers(scope) })
}

// WallsFor returns the walls of p that k does not have and that would restrict it.
func (p Principal) WallsFor(k Key) []memory.Scope {
	holder := k.Principal()
	holder.Grants[0].Role = Reader
	return slices.DeleteFunc(slices.Clone(p.Deny), func(wall memory.Scope) bool { return !holder.CanReadBehind(wall) })
}

// Manages reports whether p has Operate on everything that k can access. Only then may p see, change or revoke k.
func (p Principal) Manages(k Key) bool {
	exceeds := slices.ContainsFunc(k.Scopes, func(scope memory.Scope) bool { return !p.CanGrant(scope) })
	return !exceeds && len(p.WallsFor(k)) == 0
}

// Outlives reports whether k would be valid after p's own credential has expired.
func (k Key) Outlives(p Principal) bool {
	return !p.Expires.IsZero() && (k.ExpiresAt.IsZero() || k.ExpiresAt.After(p.Expires))
}
