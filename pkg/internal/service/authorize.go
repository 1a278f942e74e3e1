package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
)

// Authorizer checks a caller's permissions and lists the ledgers that it may access. Tools and operator commands both use it.
type Authorizer struct {
	// Tenant, if set, is the only first segment that an agent id may have.
	Tenant     string
	Repository *repository.Repository
	// callTenant is the tenant of the current call, on a multi-tenant server.
	callTenant string
}

// Authorize parses raw as an agent id or a workspace, and returns it if c has permission on it. It does not read the
// store, so an error never reveals whether an agent exists.
func (g Authorizer) Authorize(c auth.Caller, permission auth.Permission, raw string) (memory.Scope, error) {
	if strings.TrimSpace(raw) == "" {
		return "", apierror.Invalid("agent_id is required. Use <tenant>:<workspace>:<actor>, such as acme:matter-4711:user-jdoe.")
	}
	target, err := memory.ParseScope(raw)
	if err != nil {
		return "", err
	}
	_, isWildcard := target.Prefix()
	switch tenant := g.Tenant; {
	case tenant != "" && target.Segments() > 1 && target.Tenant() != tenant:
		return "", g.NewTenantMismatchError("agent_id")
	case isWildcard && !target.IsWorkspace():
		return "", apierror.Invalid("agent_id accepts * only in place of the actor, as in acme:matter-4711:*. Only a read may cross workspaces.")
	case tenant != "" && target.Segments() != 3:
		return "", apierror.Invalid("agent_id requires three segments here. Use %s:<workspace>:<actor>.", tenant)
	case !c.HasPermission(permission, target):
		return "", newForbiddenError(c, permission)
	}
	return target, nil
}

const accessAdvice = "Tell the user; an administrator can grant access."

func newForbiddenError(c auth.Caller, permission auth.Permission) error {
	return apierror.NewWithAdvice(apierror.Forbidden, accessAdvice, "%s may not %s this agent_id.", c.Name, permission)
}

// AuthorizeSelector is Authorize for a read, where raw may also be <tenant>:* or <tenant>:*:<actor>. Such a selector
// covers only the agents that pass SelectorFilter.
func (g Authorizer) AuthorizeSelector(c auth.Caller, permission auth.Permission, raw string) (memory.Selector, error) {
	selector, err := memory.ParseSelector(raw)
	switch {
	case err != nil && strings.TrimSpace(raw) != "":
		return memory.Selector{}, err
	case err != nil || !selector.IsCrossWorkspace():
		scope, err := g.Authorize(c, permission, raw)
		return memory.Selector{Scope: scope}, err
	case g.Tenant != "" && selector.Scope.Tenant() != g.Tenant:
		return memory.Selector{}, g.NewTenantMismatchError("agent_id")
	case !c.HasPermission(permission, selector.Scope):
		return memory.Selector{}, newForbiddenError(c, permission)
	}
	return selector, nil
}

// SelectorFilter returns a predicate that reports whether selector covers an agent and c has permission on it.
func SelectorFilter(c auth.Caller, permission auth.Permission, selector memory.Selector) func(agent string) bool {
	if c.HasPermissionOnAll(permission, selector.Scope) {
		return selector.Covers
	}
	return func(agent string) bool { return selector.Covers(agent) && hasLedgerPermission(c, permission, agent) }
}

// hasLedgerPermission reports whether c has permission on ledger. Read access to part of a workspace suffices to read the workspace's
// name and status; any other permission must cover the whole workspace.
func hasLedgerPermission(c auth.Caller, permission auth.Permission, ledger string) bool {
	scope := memory.Scope(ledger)
	if scope.IsAgent() || permission == auth.Read {
		return c.HasPermission(permission, scope)
	}
	return c.HasPermissionOnAll(permission, scope)
}

// AuthorizeWorkspace is Authorize for a change to a whole workspace.
func (g Authorizer) AuthorizeWorkspace(c auth.Caller, permission auth.Permission, raw string) (memory.Scope, error) {
	target, err := g.Authorize(c, permission, raw)
	switch {
	case err != nil:
		return "", err
	case !target.IsWorkspace():
		return "", apierror.Invalid("scope must name a workspace, as in acme:matter-4711:*.")
	case !c.HasPermissionOnAll(permission, target):
		return "", newForbiddenError(c, permission)
	}
	return target, nil
}

// ListSelectedLedgers returns the ledgers that selector covers and on which c has permission.
func (g Authorizer) ListSelectedLedgers(ctx context.Context, c auth.Caller, permission auth.Permission, selector memory.Selector) ([]string, error) {
	names, err := g.ListLedgers(ctx, c, permission, selector.Scope)
	return slices.DeleteFunc(names, func(name string) bool { return !selector.Covers(name) }), err
}

// AuthorizeAgent is Authorize for an operation on exactly one agent.
func (g Authorizer) AuthorizeAgent(c auth.Caller, permission auth.Permission, raw string) (string, error) {
	target, err := g.Authorize(c, permission, raw)
	if target.IsWorkspace() {
		return "", apierror.Invalid("agent_id must name one agent here. Replace * with an actor.")
	}
	return string(target), err
}

// AuthorizeTenant returns the tenant's scope if c has permission on any agent in it. The operation must still filter by agent.
func (g Authorizer) AuthorizeTenant(c auth.Caller, permission auth.Permission) (memory.Scope, error) {
	if !g.HasAnyPermission(c, permission) {
		return "", apierror.NewWithAdvice(apierror.Forbidden, accessAdvice, "%s may not %s any agent.", c.Name, permission)
	}
	return g.TenantScope(), nil
}

// TenantScope returns the scope of all agents that the service, or the current call, may access.
func (g Authorizer) TenantScope() memory.Scope {
	return memory.TenantScope(cmp.Or(g.Tenant, g.callTenant))
}

// NewTenantMismatchError returns the tenant_mismatch error for an argument that names another tenant.
func (g Authorizer) NewTenantMismatchError(argument string) error {
	return apierror.New(apierror.TenantMismatch, "%s belongs to another tenant; this server serves only %q. Tell the user, and do not retry under another id.", argument, g.TenantScope().Tenant())
}

// ListLedgers returns the ledgers in scope on which c has permission, including deleted agents. If scope is a single agent,
// it is returned whether or not it exists.
func (g Authorizer) ListLedgers(ctx context.Context, c auth.Caller, permission auth.Permission, scope memory.Scope) ([]string, error) {
	prefix, isWildcard := scope.Prefix()
	if !isWildcard {
		return []string{prefix}, nil
	}
	names, err := g.Repository.Names(ctx, prefix)
	return slices.DeleteFunc(names, func(name string) bool { return !hasLedgerPermission(c, permission, name) }), err
}

// ListExistingLedgers is ListLedgers, but omits a single agent that has no ledger.
func (g Authorizer) ListExistingLedgers(ctx context.Context, c auth.Caller, permission auth.Permission, target memory.Scope) ([]string, error) {
	if _, isWildcard := target.Prefix(); !isWildcard {
		head, err := g.Repository.Reader().Head(ctx, string(target))
		if head == nil {
			return nil, err
		}
	}
	return g.ListLedgers(ctx, c, permission, target)
}

// IsTenantEntry reports whether e belongs to the service's tenant. It is false only for admin entries in a file that several tenants share.
func (g Authorizer) IsTenantEntry(e *ledger.Entry) bool {
	for scope := range strings.FieldsSeq(e.Scope + " " + e.Deny) {
		if scope != string(memory.Everything) && !g.TenantScope().Covers(memory.Scope(scope)) {
			return false
		}
	}
	return true
}

// ErrNoAgent returns the agent_not_found error for id.
func ErrNoAgent[T ~string](id T) error {
	scope := memory.Scope(id)
	message := fmt.Sprintf("agent_id %q matches no agent.", id)
	if _, isWildcard := scope.Prefix(); !isWildcard && scope.Segments() == 2 {
		message += fmt.Sprintf(" To read a whole workspace, give %q.", id+":*")
	}
	return apierror.NewWithAdvice(apierror.AgentNotFound, "Check it with memanto_list_agents, or create it with memanto_create_agent.", "%s", message)
}

// HasAnyPermission reports whether c could have permission on at least one agent of the tenant.
func (g Authorizer) HasAnyPermission(c auth.Caller, permission auth.Permission) bool {
	return c.HasPermission(permission, g.TenantScope())
}

// PartialAccessNotice returns the notice that a tenant-wide search adds to incomplete, or "" if c has permission on the whole
// tenant. It depends only on the permissions of c, so it never reveals whether inaccessible data exists.
func (g Authorizer) PartialAccessNotice(c auth.Caller, permission auth.Permission) string {
	if c.HasPermissionOnAll(permission, g.TenantScope()) {
		return ""
	}
	return "Your rights do not cover the whole tenant, and what lies outside them was not searched. " +
		"Ask someone who has no wall and no narrower scope to repeat this."
}
