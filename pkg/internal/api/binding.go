package api

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/params"
)

// The HTTP headers that bind a connection to an agent and a scope.
const (
	AgentHeader = "Memanto-Agent"
	ScopeHeader = "Memanto-Scope"
)

// ParseBinding returns the binding in header. A repeated agent or scope header is ambiguous, and is an error.
func ParseBinding(header http.Header) (b auth.Binding, _ error) {
	var agentErr, scopeErr error
	if given := header.Values(AgentHeader); given != nil {
		b.Agent, agentErr = auth.ParseAgent(AgentHeader, strings.Join(given, ","))
	}
	if given := header.Values(ScopeHeader); given != nil {
		b.Within, scopeErr = auth.ParseWithin(ScopeHeader, strings.Join(given, ","))
	}
	given := header.Values(OnBehalfOfHeader)
	if b.For = strings.Join(given, ","); given != nil && strings.TrimSpace(b.For) == "" {
		return b, apierror.Invalid("%s is blank. Set it to the person's name, or omit the header.", OnBehalfOfHeader)
	}
	return b, cmp.Or(agentErr, scopeErr)
}

// SetBindingHeaders writes b to header. It is the inverse of ParseBinding.
func SetBindingHeaders(header http.Header, b auth.Binding) {
	if b.Agent != "" {
		header.Set(AgentHeader, string(b.Agent))
	}
	if b.Within != nil {
		header.Set(ScopeHeader, auth.JoinScopes(b.Within))
	}
}

// applyBinding returns declared as it applies to a connection with binding b: if b has an agent, agent_id is optional.
func applyBinding(declared []params.Param, b auth.Binding) []params.Param {
	i := slices.IndexFunc(declared, func(p params.Param) bool { return p.Name == agentID.Name })
	if i < 0 || b.Agent == "" {
		return declared
	}
	declared = slices.Clone(declared)
	p := &declared[i]
	p.Required, p.Doc, p.Default = false, "Leave out for your own.", string(b.Agent)
	if p.TakesScope {
		p.Default = string(b.DefaultReadScope())
	}
	return declared
}
