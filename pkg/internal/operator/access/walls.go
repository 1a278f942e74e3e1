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

// WallRequest is the input of SetWall and LiftWall.
type WallRequest struct {
	Scope  string `json:"scope"`
	Person string `json:"person"`
	Reason string `json:"reason"`
	// NewPerson lets SetWall accept a person who does not appear in the store.
	NewPerson bool `json:"new_person,omitzero"`
}

// WallResult is the output of SetWall and LiftWall.
type WallResult struct {
	Person string       `json:"person"`
	Scope  memory.Scope `json:"scope"`
	// Changed is false if the wall already existed.
	Changed bool `json:"changed"`
	// Made lists the keys that the person created, which the wall also binds.
	Made []string `json:"made,omitempty"`
	// Keys lists every active key that the wall binds.
	Keys     []string `json:"keys,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// SetWall denies req.Person access to req.Scope. The wall also binds the keys that they created and calls made on their behalf.
func SetWall(ctx context.Context, svc *service.Service, c auth.Caller, req WallRequest) (result WallResult, err error) {
	requested, err := parseWall(svc, c, req)
	if err != nil {
		return result, err
	}
	if !req.NewPerson {
		if err := checkPersonKnown(ctx, svc, c, &requested); err != nil {
			return result, err
		}
	}
	unknown, err := emptyWallWarnings(ctx, svc, c, requested.Scope)
	if err != nil {
		return result, err
	}
	requested.Warnings = append(requested.Warnings, unknown...)
	err = appendAccessEntry(ctx, svc, c, []memory.Scope{requested.Scope}, func(c auth.Caller, admin *view.Admin, _ memory.Instant) (*ledger.Entry, error) {
		result = requested
		if err := cmp.Or(authorizeWall(c, result.Scope), checkWalledKey(svc, c, admin, &result)); err != nil {
			return nil, err
		}
		result.Made = keysCreatedBy(svc, c, admin.Walls(), result.Person)
		result.Keys = boundKeyNames(svc, c, admin.Walls(), result.Person)
		result.warnOfUnboundKeys(svc, c, admin.Walls())
		result.Changed = findWall(admin.StoredWalls, &result) == nil
		if !result.Changed {
			return nil, nil
		}
		return result.buildEntry(ledger.SetWall, req.Reason), nil
	})
	return result, err
}

// LiftWall removes a wall. A caller cannot lift a wall that binds it.
func LiftWall(ctx context.Context, svc *service.Service, c auth.Caller, req WallRequest) (result WallResult, err error) {
	if result, err = parseWall(svc, c, req); err != nil {
		return result, err
	}
	err = appendAccessEntry(ctx, svc, c, []memory.Scope{result.Scope}, func(c auth.Caller, admin *view.Admin, _ memory.Instant) (*ledger.Entry, error) {
		if err := authorizeWall(c, result.Scope); err != nil {
			return nil, err
		}
		wall := findWall(admin.StoredWalls, &result)
		if wall == nil {
			return nil, apierror.Invalid("there is no wall between %s and %s. See the walls with: memanto-mcp wall list", result.Person, result.Scope)
		}
		result.Person, result.Changed = wall.Person, true
		return result.buildEntry(ledger.LiftWall, req.Reason), nil
	})
	return result, err
}

// WallEntry returns the entry that sets a wall restored from another store.
func WallEntry(svc *service.Service, c auth.Caller, req WallRequest) (*ledger.Entry, error) {
	wall, err := parseWall(svc, c, req)
	return wall.buildEntry(ledger.SetWall, req.Reason), err
}

func parseWall(svc *service.Service, c auth.Caller, req WallRequest) (wall WallResult, err error) {
	if _, err := svc.AuthorizeTenant(c, auth.Operate); err != nil {
		return wall, err
	}
	scopes, err := svc.ParseScopes("scope", []string{req.Scope})
	person, personErr := parsePerson(req.Person)
	if err := cmp.Or(err, personErr, memory.CheckReason(req.Reason)); err != nil {
		return wall, err
	}
	wall = WallResult{Scope: scopes[0], Person: person}
	wall.Warnings, err = svc.Rules.Secrets.Check(req.Reason)
	return wall, cmp.Or(err, authorizeWall(c, wall.Scope))
}

// parsePerson returns the argument person as a ledger stores it.
func parsePerson(text string) (string, error) {
	if err := memory.CheckText("person", text, 255); err != nil {
		return "", err
	}
	person, id := strings.ToLower(strings.TrimSpace(text)), auth.ParsePerson(text)
	if id.Name == "" || person != ledger.SanitizeLabel(person) {
		return "", apierror.Invalid("person must be a principal on one line, as in the audit log: user:jdoe or key:jdoe.")
	}
	if id.Kind == "os:" {
		return "", apierror.Invalid("a wall cannot restrict %s, who has direct access to the store. Create a key for them, and remove their access to the file.", person)
	}
	return person, nil
}

// authorizeWall returns an error unless c may operate on all of scope, which a wall on c or its creator prevents.
func authorizeWall(c auth.Caller, scope memory.Scope) error {
	if !c.HasPermissionOnAll(auth.Operate, scope) {
		return apierror.New(apierror.Forbidden, "%s may not set or lift a wall on %s, because it lacks access to all of that scope.", c.Name, scope)
	}
	return nil
}

// findWall returns the stored wall with the person and the scope of target, or nil.
func findWall(stored []auth.Wall, target *WallResult) *auth.Wall {
	person := auth.ParsePerson(target.Person)
	for i, wall := range stored {
		if wall.Scope == target.Scope && auth.ParsePerson(wall.Person) == person {
			return &stored[i]
		}
	}
	return nil
}

// warnOfUnboundKeys adds a warning for the keys that a wall on the bare name would bind and this wall does not.
func (r *WallResult) warnOfUnboundKeys(svc *service.Service, c auth.Caller, walls auth.Walls) {
	bareName := auth.ParsePerson(r.Person).Name
	unbound := slices.DeleteFunc(boundKeyNames(svc, c, walls, bareName), func(name string) bool { return slices.Contains(r.Keys, name) })
	if len(unbound) > 0 {
		r.Warnings = append(slices.Clip(r.Warnings),
			"the wall does not bind the keys "+strings.Join(unbound, ", ")+". If they are this person's, set it for "+bareName+" too.")
	}
}

func (r *WallResult) buildEntry(action ledger.Action, reason string) *ledger.Entry {
	e := &ledger.Entry{Header: ledger.Header{Action: action, Person: r.Person, Scope: string(r.Scope)}}
	e.SetText(ledger.Reason, reason)
	return service.IndexByScope(e)
}

// checkWalledKey returns an error if wall names a key and is outside that key's scopes.
func checkWalledKey(svc *service.Service, c auth.Caller, admin *view.Admin, wall *WallResult) error {
	person := auth.ParsePerson(wall.Person)
	exists := slices.ContainsFunc(svc.TenantKeys(admin.Walls()), func(k auth.Key) bool { return k.Name == person.Name })
	if person.Kind != "key:" || !exists || !c.HasPermissionOnAll(auth.Operate, svc.TenantScope()) {
		return nil
	}
	key, err := findManagedKey(svc, c, admin.Walls(), person.Name)
	if err != nil {
		return err
	}
	return checkWallsOverlapKey(key, wall.Scope)
}

// checkWalls checks walls against the scopes of key and the existing agents, since a mistyped wall has no effect.
func checkWalls(ctx context.Context, svc *service.Service, c auth.Caller, key *KeyResult, walls []memory.Scope) error {
	if err := checkWallsOverlapKey(key.Key, walls...); err != nil {
		return err
	}
	unknown, err := emptyWallWarnings(ctx, svc, c, walls...)
	key.Warnings = append(key.Warnings, unknown...)
	return err
}

func checkWallsOverlapKey(key auth.Key, walls ...memory.Scope) error {
	for _, wall := range walls {
		if !key.OverlapsWall(wall) {
			return apierror.Invalid("the wall %s is outside the key's scopes, so it would have no effect. Check its spelling.", wall)
		}
	}
	return nil
}

// emptyWallWarnings returns a warning for each of walls that covers no agent. It is not an error, since the matter may not exist yet.
func emptyWallWarnings(ctx context.Context, svc *service.Service, c auth.Caller, walls ...memory.Scope) (warnings []string, _ error) {
	for _, wall := range walls {
		if !c.HasPermissionOnAll(auth.Operate, wall) { // c may not learn what exists there
			continue
		}
		bare := strings.TrimSuffix(string(wall), ":*")
		under, err := svc.Repository.Reader().List(ctx, bare+":", "", 1)
		if err != nil {
			return nil, err
		}
		own, err := svc.Repository.Reader().Head(ctx, bare)
		if err != nil {
			return nil, err
		}
		if len(under) == 0 && own == nil && wall != memory.Everything {
			warnings = append(warnings, "the wall "+string(wall)+" names no workspace or agent that exists. Check its spelling.")
		}
	}
	return warnings, nil
}

// Wall is an active wall.
type Wall struct {
	auth.Wall
	Reason string `json:"reason"`
	// Keys lists the active keys that the wall binds.
	Keys []string `json:"keys,omitempty"`
}

// WallList is the output of Walls.
type WallList struct {
	Walls []Wall `json:"walls"`
}

// Walls lists the walls on the scopes that c may operate on, oldest first.
func Walls(ctx context.Context, svc *service.Service, c auth.Caller, _ struct{}) (list WallList, err error) {
	if _, err := svc.AuthorizeTenant(c, auth.Operate); err != nil {
		return list, err
	}
	walls, err := svc.ReadWalls(ctx)
	if err != nil {
		return list, err
	}
	err = svc.Repository.ReadAdmins(ctx, svc.TenantScope(), func(admin *view.Admin) error {
		for _, wall := range admin.StoredWalls {
			if svc.CanEraseAnnotation(c, wall.Scope) {
				reason, _ := admin.AnnotationAt(wall.Seq)
				list.Walls = append(list.Walls, Wall{Wall: wall, Reason: reason})
			}
		}
		return nil
	})
	for i := range list.Walls {
		wall := &list.Walls[i]
		wall.Keys = boundKeyNames(svc, c, walls.ForTenant(auth.TenantOf(wall.Scope)), wall.Person)
	}
	return list, err
}
