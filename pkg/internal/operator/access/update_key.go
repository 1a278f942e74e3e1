package access

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// KeyChange is the input of UpdateKey. Scopes, if set, replaces the key's scopes. Deny adds walls, and Lift removes them.
type KeyChange struct {
	Name   string   `json:"name"`
	Scopes []string `json:"scope"`
	Deny   []string `json:"deny"`
	Lift   []string `json:"lift"`
	// DryRun validates the request and changes nothing.
	DryRun bool `json:"dry_run"`
}

// UpdateKey changes a key's scopes and walls, and keeps its secret.
func UpdateKey(ctx context.Context, svc *service.Service, c auth.Caller, req KeyChange) (result KeyResult, err error) {
	if _, err := svc.AuthorizeTenant(c, auth.Operate); err != nil {
		return result, err
	}
	scopes, scopeErr := parseKeyScopes(svc, req.Scopes)
	deny, denyErr := svc.ParseScopes("the wall", req.Deny)
	lift, liftErr := svc.ParseScopes("the wall to lift", req.Lift)
	if err := cmp.Or(scopeErr, denyErr, liftErr); err != nil {
		return result, err
	}
	if len(scopes)+len(deny)+len(lift) == 0 {
		return result, apierror.Invalid("there is nothing to change. Pass scope, deny or lift.")
	}
	tenantWalls, err := svc.ReadWalls(ctx) // the new scopes may be in a tenant with another admin ledger
	if err != nil {
		return result, err
	}
	err = appendKeyEntry(ctx, svc, c, req.Name, func(c auth.Caller, admin *view.Admin, old auth.Key, _ memory.Instant) (*ledger.Entry, error) {
		result = KeyResult{Key: old, Made: keysCreatedBy(svc, c, admin.Walls(), "key:"+old.Name)}
		if err := cmp.Or(result.applyUpdate(c, scopes, deny, lift), checkWalls(ctx, svc, c, &result, deny)); err != nil {
			return nil, err
		}
		walls := admin.Walls().Join(tenantWalls)
		isNewlyReached := func(wall auth.Wall) bool { return !old.Principal().CanReadBehind(wall.Scope) }
		if scopes != nil && slices.ContainsFunc(bypassedWalls(walls, walls.WithInheritedWalls(result.Key)), isNewlyReached) {
			return nil, apierror.Invalid("key %q has no person, and the new scope would include a scope behind a wall that applies to another key. "+
				"Add that wall with deny (--deny), or create a key with person (--person).", old.Name)
		}
		e := result.buildUpdateEntry(old)
		result.Unchanged = e == nil
		if req.DryRun {
			return nil, nil
		}
		return e, nil
	})
	result.Key = redactWalls(c, result.Key)
	return result, err
}

// buildUpdateEntry returns the entry that changes old to r.Key, or nil if they are equal.
func (r *KeyResult) buildUpdateEntry(old auth.Key) *ledger.Entry {
	set, lifted := subtractScopes(r.Deny, old.Deny), subtractScopes(old.Deny, r.Deny)
	rescoped := !slices.Equal(r.Scopes, old.Scopes)
	if !rescoped && len(set)+len(lifted) == 0 {
		return nil
	}
	if created := strings.Join(r.Made, ", "); created != "" && len(set) > 0 {
		r.warn("the wall also binds the keys that it made: " + created + ".")
	} else if created != "" && rescoped {
		r.warn("the keys that it made keep their own scopes: " + created + ".")
	}
	return &ledger.Entry{Header: ledger.Header{
		Action: ledger.UpdateKey, KeyName: r.Name, Scope: auth.JoinScopes(r.Scopes), Deny: auth.JoinScopes(r.Deny),
		WallsSet: auth.JoinScopes(set), WallsLifted: auth.JoinScopes(lifted),
	}}
}

func subtractScopes(scopes, others []memory.Scope) []memory.Scope {
	return slices.DeleteFunc(slices.Clone(scopes), func(scope memory.Scope) bool { return slices.Contains(others, scope) })
}

func (r *KeyResult) applyUpdate(c auth.Caller, scopes, deny, lift []memory.Scope) error {
	// A revoked key's walls still bind the keys that it created, and so can be lifted.
	if !r.RevokedAt.IsZero() && len(scopes)+len(deny) > 0 {
		return apierror.Invalid("key %s is revoked. Create a new key.", r.Name)
	}
	if (scopes != nil || lift != nil) && r.Outlives(c.Principal) {
		return apierror.New(apierror.Forbidden, "%s expires after your own key, so you may only add walls to it.", r.Name)
	}
	for _, wall := range lift {
		if !c.HasPermissionOnAll(auth.Operate, wall) {
			return apierror.New(apierror.Forbidden, "%s may not lift the wall on %s, because it lacks access to that scope.", c.Name, wall)
		}
		if slices.Contains(r.Inherited, wall) {
			return apierror.Invalid("%s inherits the wall %s from its person, its creator or `wall set`. Lift it there.", r.Name, wall)
		}
		if !slices.Contains(r.Deny, wall) {
			return apierror.Invalid("%s has no wall %s to lift. See its walls with: memanto-mcp keys list", r.Name, wall)
		}
	}
	r.Deny = subtractScopes(r.Deny, lift)
	for _, wall := range deny {
		if !slices.Contains(r.Deny, wall) {
			r.Deny = append(r.Deny, wall)
		}
	}
	if tenant := ledger.TenantOf(r.Ledger()); scopes != nil && tenant != ledger.Shared && auth.TenantOf(scopes...) != tenant {
		return apierror.Invalid("%s is a key of tenant %s, and cannot have a scope outside it. Create a new key.", r.Name, tenant)
	}
	if scopes != nil {
		r.Scopes = scopes
	}
	return r.restrictToCaller(c)
}
