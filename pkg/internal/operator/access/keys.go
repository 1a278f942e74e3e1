package access

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// KeyRequest is the input of CreateKey.
type KeyRequest struct {
	Name string `json:"name"`
	Role string `json:"role"`
	// Person is the key's user, whose walls apply to it.
	Person  string   `json:"person"`
	Scopes  []string `json:"scope"`
	Deny    []string `json:"deny"`
	Expires string   `json:"expires"` // a date, or "" for never
	// DryRun validates the request and creates no key.
	DryRun bool `json:"dry_run"`
}

// KeyResult is a key after a change. Secret is returned only on creation or rotation, and is never stored.
type KeyResult struct {
	Secret string `json:"key,omitempty"`
	auth.Key
	// Made lists the active keys that this key created, directly or indirectly.
	Made []string `json:"made,omitempty"`
	// Unchanged is true if the key already had the requested settings.
	Unchanged bool     `json:"unchanged,omitzero"`
	Warnings  []string `json:"warnings,omitempty"`
}

// CreateKey creates an API key whose scopes and expiry do not exceed those of c. A name is never reused in a tenant, so an
// audit entry identifies exactly one key.
func CreateKey(ctx context.Context, svc *service.Service, c auth.Caller, req KeyRequest) (result KeyResult, err error) {
	if _, err := svc.AuthorizeTenant(c, auth.Operate); err != nil {
		return result, err
	}
	if result.Key, err = parseKey(svc, c, req); err != nil {
		return result, err
	}
	if result.Scopes == nil {
		result.Scopes = defaultScopes(svc, c)
	}
	if len(req.Scopes) == 0 && slices.Contains(result.Scopes, memory.Everything) {
		result.warn("no scope was given and no tenant is bound, so this key reaches every tenant in the store. Give a scope such as acme:*.")
	}
	if result.Outlives(c.Principal) {
		result.ExpiresAt = c.Expires
		result.warn("it expires when your own key does.")
	}
	if err := checkWalls(ctx, svc, c, &result, result.Deny); err != nil {
		return KeyResult{}, err
	}
	requested, secret := result, auth.NewSecret()
	err = appendAccessEntry(ctx, svc, c, requested.Scopes, func(c auth.Caller, admin *view.Admin, now memory.Instant) (*ledger.Entry, error) {
		result = requested
		if err := result.restrictToCaller(c); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(admin.Keys, func(k auth.Key) bool { return k.Name == result.Name }) {
			return nil, apierror.Invalid("the key name %q is taken. Names are never reused, so that audit entries stay unambiguous. Choose another.", result.Name)
		}
		result.MadeBy, result.CreatedAt = c.Name, now.Time()
		if err := result.addInheritedWalls(svc, c, admin.Walls()); err != nil || req.DryRun {
			return nil, err
		}
		return result.Entry(secret), nil
	})
	if err == nil && !req.DryRun {
		result.Secret = secret
	}
	return result, err
}

// bypassedWalls returns the stored walls that bind another key, even a revoked one, and do not restrict key, which has
// its inherited walls. It returns none if key has a person. Without one, nothing shows whether it replaces a walled key.
func bypassedWalls(existing auth.Walls, key auth.Key) []auth.Wall {
	existing = existing.ForTenant(auth.TenantOf(key.Scopes...))
	return slices.DeleteFunc(slices.Clone(existing.Stored), func(wall auth.Wall) bool {
		return key.Person != "" || !key.Principal().CanReadBehind(wall.Scope) || existing.KeysBoundTo(wall.Person) == nil
	})
}

// addInheritedWalls sets r.Inherited for a new key. It returns an error if the key has any bypassedWalls.
func (r *KeyResult) addInheritedWalls(svc *service.Service, c auth.Caller, existing auth.Walls) error {
	created := r.Entry("")
	created.Principal = c.Name
	key := auth.KeyOf(created)
	key = existing.Join(auth.Walls{Keys: []auth.Key{key}}).WithInheritedWalls(key)
	r.Inherited = redactWalls(c, auth.Key{Inherited: key.Inherited}).Inherited
	existing = existing.ForTenant(auth.TenantOf(key.Scopes...))
	var walledPeople []string
	for _, wall := range existing.Stored {
		if key.Principal().CanReadBehind(wall.Scope) && svc.CanEraseAnnotation(c, wall.Scope) && !slices.Contains(walledPeople, wall.Person) {
			walledPeople = append(walledPeople, wall.Person)
		}
	}
	if len(bypassedWalls(existing, key)) > 0 {
		return apierror.Invalid("person (--person) is required, because key %q would access a scope behind a wall that applies to another key. "+
			"Pass the person who will use it, or the key's own name for a service. To replace a key's secret, use `keys rotate`.", r.Name)
	}
	if similar := similarPeople(cmp.Or(r.Person, r.Name), walledPeople); similar != nil {
		r.warn("it does not have the walls of " + strings.Join(similar, " or ") + ". If it is theirs, revoke it and make one with that person.")
	}
	return nil
}

func (r *KeyResult) warn(warning string) { r.Warnings = append(r.Warnings, warning) }

func defaultScopes(svc *service.Service, c auth.Caller) []memory.Scope {
	if c.CanGrant(svc.TenantScope()) {
		return []memory.Scope{svc.TenantScope()}
	}
	return slices.DeleteFunc(c.OperatorScopes(), func(scope memory.Scope) bool { return !c.CanGrant(scope) || !svc.TenantScope().Covers(scope) })
}

// restrictToCaller returns an error for a scope that c may not grant, and adds the walls of c to the key.
func (r *KeyResult) restrictToCaller(c auth.Caller) error {
	for _, scope := range r.Scopes {
		if !c.CanGrant(scope) {
			return apierror.New(apierror.Forbidden, "%s may not grant %s, which is outside its own scopes or behind its wall.", c.Name, scope)
		}
	}
	if walls := c.WallsFor(r.Key); len(walls) > 0 {
		r.Deny = slices.Concat(r.Deny, walls)
		r.warn("it keeps your own walls: " + auth.JoinScopes(walls))
	}
	if len(r.Deny) > service.MaxScopes {
		return apierror.New(apierror.LimitExceeded, "deny exceeds the limit of %d walls. Use broader patterns.", service.MaxScopes)
	}
	return nil
}

// redactWalls returns k without the walls that would reveal a scope that c may not operate on.
func redactWalls(c auth.Caller, k auth.Key) auth.Key {
	hidden := func(wall memory.Scope) bool {
		return !c.HasPermission(auth.Operate, wall) && !slices.Contains(c.Deny, wall)
	}
	k.Deny = slices.DeleteFunc(slices.Clone(k.Deny), hidden)
	k.Inherited = slices.DeleteFunc(slices.Clone(k.Inherited), hidden)
	return k
}

// keysCreatedBy returns the names of the active keys that person created and c may see.
func keysCreatedBy(svc *service.Service, c auth.Caller, walls auth.Walls, person string) []string {
	return visibleKeyNames(svc, c, walls, walls.KeysCreatedBy(person))
}

// visibleKeyNames returns the names of those keys that are active and that c may see.
func visibleKeyNames(svc *service.Service, c auth.Caller, walls auth.Walls, keys []auth.Key) (names []string) {
	for _, k := range keys {
		if k.IsActive(svc.Repository.Now().Time()) && svc.IsTenantKey(k) && c.Manages(walls.WithInheritedWalls(k)) {
			names = append(names, k.Name)
		}
	}
	return names
}

// findManagedKey returns the key name. A missing key and one with more access than c give the same error.
func findManagedKey(svc *service.Service, c auth.Caller, walls auth.Walls, name string) (auth.Key, error) {
	found := slices.DeleteFunc(svc.TenantKeys(walls), func(k auth.Key) bool { return k.Name != name || !c.Manages(walls.WithInheritedWalls(k)) })
	switch len(found) {
	case 0:
		return auth.Key{}, apierror.Invalid("no key is named %.200q. See the names with: memanto-mcp keys list", name)
	case 1:
		return walls.WithInheritedWalls(found[0]), nil
	}
	tenant := auth.TenantOf(found[1].Scopes...)
	return auth.Key{}, apierror.Invalid("%d tenants have a key named %s. Add the tenant, as in %s:%[2]s", len(found), name, tenant)
}

func parseKey(svc *service.Service, c auth.Caller, req KeyRequest) (key auth.Key, err error) {
	var ok bool
	if key.Name, ok = memory.ParseTenant(req.Name); !ok {
		return key, apierror.Invalid("name accepts 1 to 200 letters, digits and ._@+- only, such as jdoe@acme.example.")
	}
	if key.Role, err = auth.ParseRole(req.Role); err != nil {
		return key, err
	}
	if req.Person != "" {
		if key.Person, err = parsePerson(req.Person); err != nil {
			return key, err
		}
	}
	var scopeErr, denyErr error
	key.Scopes, scopeErr = parseKeyScopes(svc, req.Scopes)
	key.Deny, denyErr = svc.ParseScopes("the wall", req.Deny)
	if err := cmp.Or(scopeErr, denyErr); err != nil {
		return key, err
	}
	if req.Expires != "" {
		_, end, err := svc.RulesFor(c).ParseDates("expires", req.Expires)
		key.ExpiresAt = end.At.Time().In(end.Offset.Zone(time.UTC))
		if err != nil || !key.IsActive(svc.Repository.Now().Time()) {
			return key, cmp.Or(err, apierror.Invalid("expires is in the past. Pass a later date."))
		}
	}
	return key, nil
}

// parseKeyScopes parses patterns. It rejects an empty, non-nil list, so that a user with no matters does not get the default of all.
func parseKeyScopes(svc *service.Service, patterns []string) ([]memory.Scope, error) {
	if patterns != nil && len(patterns) == 0 {
		return nil, apierror.Invalid("scope is an empty list, and a key requires at least one scope. To remove all access, revoke the key.")
	}
	return svc.ParseScopes("the scope", patterns)
}

// KeyName is the input of RevokeKey.
type KeyName struct {
	Name string `json:"name"`
}

// RevokeKey revokes a key. Other instances reject it within their KeysMaxAge.
func RevokeKey(ctx context.Context, svc *service.Service, c auth.Caller, req KeyName) (result KeyResult, err error) {
	if _, err := svc.AuthorizeTenant(c, auth.Operate); err != nil {
		return result, err
	}
	err = appendKeyEntry(ctx, svc, c, req.Name, func(c auth.Caller, admin *view.Admin, key auth.Key, now memory.Instant) (*ledger.Entry, error) {
		result = KeyResult{Key: redactWalls(c, key), Made: keysCreatedBy(svc, c, admin.Walls(), "key:"+key.Name)}
		if result.Made != nil {
			result.warn("the keys that it made still work: " + strings.Join(result.Made, ", ") + ". Rotate those that are still needed, and revoke the rest.")
		}
		if !key.RevokedAt.IsZero() {
			return nil, nil
		}
		result.RevokedAt = now.Time()
		return &ledger.Entry{Header: ledger.Header{Action: ledger.RevokeKey, KeyName: key.Name, Scope: auth.JoinScopes(key.Scopes)}}, nil
	})
	return result, err
}

// KeyList is the output of Keys.
type KeyList struct {
	Keys []auth.Key `json:"keys"`
}

// Keys lists all keys, including revoked ones, whose access does not exceed that of c, oldest first.
func Keys(ctx context.Context, svc *service.Service, c auth.Caller, _ struct{}) (list KeyList, err error) {
	if _, err := svc.AuthorizeTenant(c, auth.Operate); err != nil {
		return list, err
	}
	walls, err := svc.ReadWalls(ctx)
	for _, k := range svc.TenantKeys(walls) {
		if k = walls.WithInheritedWalls(k); c.Manages(k) {
			list.Keys = append(list.Keys, redactWalls(c, k))
		}
	}
	return list, err
}

// RevokeKeyIn is RevokeKey for the key name in the admin ledger admin.
func RevokeKeyIn(ctx context.Context, svc *service.Service, c auth.Caller, admin, name string) (KeyResult, error) {
	walls, err := svc.ReadWalls(ctx)
	if err != nil {
		return KeyResult{}, err
	}
	for _, k := range walls.Keys {
		if k.Ledger() == admin && k.Name == name {
			svc = svc.ForTenant(auth.TenantOf(k.Scopes...))
		}
	}
	return RevokeKey(ctx, svc, c, KeyName{Name: name})
}
