// Package auth defines callers and their permissions.
//
// A Principal has Grants, each a Role on some scopes, and denied scopes, which take precedence. Principal.HasPermission evaluates them.
// A Caller is a principal making one request, optionally restricted by a Binding.
// Identify resolves an API Key's secret to a principal, and Walls.Bind adds the ethical walls that apply to a caller.
package auth

import (
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Permission is a class of operations on an agent.
type Permission int

// The permissions that make up roles.
const (
	Read    Permission = iota // recall, answer, history, agents
	Write                     // remember, update, create; review a proposal
	Audit                     // the audit log, which holds no memory text
	Erase                     // redact and delete
	Operate                   // keys, holds, erasure by text, retention, export, rollback, evidence
	Propose                   // remember and update, to be reviewed unless the caller may also Write
	// Anyone is the permission of an operation that every credential may call. No role has it.
	Anyone
)

// Permissions lists the permissions that make up roles.
var Permissions = []Permission{Read, Propose, Write, Audit, Erase, Operate}

// Name returns the name of r in results. String returns the verb for messages.
func (r Permission) Name() string {
	return [...]string{"read", "write", "audit", "erase", "operate", "propose", ""}[r]
}

func (r Permission) String() string {
	return [...]string{"read", "write to", "audit", "erase from", "operate on", "write to", "use"}[r]
}

// Role is a named set of permissions.
type Role string

// The roles of the public contract.
const (
	Reader      Role = "reader"
	Contributor Role = "contributor"
	Writer      Role = "writer"
	Auditor     Role = "auditor"
	Admin       Role = "admin"
	Operator    Role = "operator"
)

// Roles lists every role, the least privileged first.
var Roles = []string{string(Reader), string(Contributor), string(Writer), string(Auditor), string(Admin), string(Operator)}

var rolePermissions = map[Role][]Permission{
	Reader:      {Read},
	Contributor: {Read, Propose},
	Writer:      {Read, Propose, Write},
	Auditor:     {Audit},
	Admin:       {Read, Propose, Write, Audit, Erase},
	Operator:    {Read, Propose, Write, Audit, Erase, Operate},
}

// Grant is a role over some agents.
type Grant struct {
	Role   Role
	Scopes []memory.Scope
}

// Principal is an authenticated identity. The zero value has no permissions.
type Principal struct {
	// Name is recorded in every entry that the caller writes.
	Name   string
	Grants []Grant
	// Deny takes precedence over every grant.
	Deny []memory.Scope
	// Expires is the expiry of the principal's key, or zero.
	Expires time.Time
	// Owner marks a principal with direct access to the store. Only an owner may import or restore.
	Owner bool
}

// Caller is a principal making one request.
type Caller struct {
	Principal
	Binding
	RequestID string
	// Conversation and OnBehalfOf are unverified values from the caller. They are recorded, and grant nothing.
	Conversation, OnBehalfOf string
	// Timezone, if set, names the time zone of the call's dates.
	Timezone string
}

// Administrator returns a principal with the Admin role on every agent.
func Administrator(name string) Principal {
	return Principal{Name: name, Grants: []Grant{{Role: Admin, Scopes: []memory.Scope{memory.Everything}}}}
}

// Owner returns a principal with direct access to the store, and the Operator role on every agent.
func Owner(name string) Principal {
	p := Administrator(name)
	p.Grants[0].Role = Operator
	p.Owner = true
	return p
}

// ParseRole parses a role's name.
func ParseRole(text string) (Role, error) {
	role, err := memory.ParseEnum("role", text, Roles)
	return Role(role), err
}

// ParseScopes normalises scope patterns.
func ParseScopes(patterns []string) ([]memory.Scope, error) {
	var scopes []memory.Scope
	for _, pattern := range patterns {
		scope, err := memory.ParseScope(pattern)
		if err != nil {
			return nil, err
		}
		scopes = append(scopes, scope)
	}
	return scopes, nil
}

// HasPermission reports whether p has permission on target or, for a wildcard, could have it on some agent in target.
// The result never depends on which agents exist.
func (p Principal) HasPermission(permission Permission, target memory.Scope) bool {
	return p.isGranted(permission, func(scope memory.Scope) bool {
		if scope.Covers(target) {
			return !p.isDenied(target)
		}
		return target.Covers(scope) && !p.isDenied(scope)
	})
}

// HasPermissionOnAll reports whether p has permission on every agent in target.
func (p Principal) HasPermissionOnAll(permission Permission, target memory.Scope) bool {
	return !p.isDenied(target) && !slices.ContainsFunc(p.Deny, target.Covers) &&
		p.isGranted(permission, func(scope memory.Scope) bool { return scope.Covers(target) })
}

func (p Principal) isDenied(target memory.Scope) bool {
	// With or without its final :*, a wall covers the agent of that name and every one under it.
	return slices.ContainsFunc(p.Deny, func(deny memory.Scope) bool {
		return deny.Covers(target) || (deny + ":*").Covers(target) || deny == target+":*"
	})
}

func (p Principal) isGranted(permission Permission, matches func(memory.Scope) bool) bool {
	return slices.ContainsFunc(p.Grants, func(g Grant) bool {
		return slices.Contains(rolePermissions[g.Role], permission) && slices.ContainsFunc(g.Scopes, matches)
	})
}
