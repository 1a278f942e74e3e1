package auth

import (
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Binding restricts a connection to one matter. The zero value is unrestricted. It never grants a permission.
type Binding struct {
	// Agent is the default agent_id of a call.
	Agent memory.Scope
	// Within, if set, lists the only scopes that the connection may access, apart from reading the shared workspace.
	Within []memory.Scope
	// For is a person whose walls apply to the connection, in addition to any on_behalf_of of a call.
	For string
}

// ParseAgent parses text as the agent of a binding. name is the source header or variable, for the error.
func ParseAgent(name, text string) (memory.Scope, error) {
	agent, err := memory.ParseScope(text)
	if err != nil || !agent.IsAgent() {
		return "", apierror.Invalid("%s %.200q must name one agent, such as acme:matter-4711:user-jdoe.", name, text)
	}
	return agent, nil
}

// ParseWithin parses text as the space-separated scopes of a binding. Blank text is an error, because it would allow everything.
func ParseWithin(name, text string) ([]memory.Scope, error) {
	const maxScopes = 100
	scopes, err := ParseScopes(strings.Fields(text))
	if err != nil || len(scopes) == 0 || len(scopes) > maxScopes {
		return nil, apierror.Invalid("%s %.200q must be 1 to %d space-separated scopes, such as acme:matter-4711:*.", name, text, maxScopes)
	}
	return scopes, nil
}

// DefaultReadScope returns the default scope of a read: the bound agent's workspace, or the agent if it has none.
func (b Binding) DefaultReadScope() memory.Scope {
	if workspace, ok := b.Agent.Workspace(); ok {
		return workspace
	}
	return b.Agent
}

// IsOwn reports whether scope is the bound agent or its default read scope. Such a scope is not a typo, even if it does not exist yet.
func (b Binding) IsOwn(scope memory.Scope) bool {
	return b.Agent != "" && (scope == b.Agent || scope == b.DefaultReadScope())
}

// RestrictToBinding returns c with its grants restricted to its binding.
func (c Caller) RestrictToBinding() Caller {
	if c.Within == nil {
		return c
	}
	var shared []memory.Scope
	for _, scope := range c.Within {
		shared = append(shared, scope.Shared())
	}
	var grants []Grant
	for _, g := range c.Grants {
		grants = append(grants, Grant{Role: g.Role, Scopes: intersectScopes(g.Scopes, c.Within)})
		if slices.Contains(rolePermissions[g.Role], Read) {
			grants = append(grants, Grant{Role: Reader, Scopes: intersectScopes(g.Scopes, shared)})
		}
	}
	c.Grants, c.Owner = grants, false
	return c
}

// intersectScopes returns the intersection of left and right. Any two scopes are either disjoint or nested.
func intersectScopes(left, right []memory.Scope) (intersection []memory.Scope) {
	for _, a := range left {
		for _, b := range right {
			if a.Covers(b) {
				intersection = append(intersection, b)
			} else if b.Covers(a) {
				intersection = append(intersection, a)
			}
		}
	}
	return intersection
}
