package console

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
)

// workspaceOf returns the workspace of agent, or agent itself if it is in none.
func workspaceOf(agent string) memory.Scope {
	if workspace, ok := memory.Scope(agent).Workspace(); ok {
		return workspace
	}
	return memory.Scope(agent)
}

// MatterScope exposes workspaceOf to templates.
func (v *requestContext) MatterScope(agent string) memory.Scope { return workspaceOf(agent) }

// resolveMatter sets v.Matter from the form's agent. Errors are ignored, since the page's loader reports them.
func (v *requestContext) resolveMatter() {
	if v.Page.menus&matterMenu == 0 && v.Page.parent == "" || v.Get("agent") == "" {
		return
	}
	scope, err := memory.ParseScope(v.scope())
	if err != nil || !scope.IsAgent() && !scope.IsWorkspace() {
		return
	}
	if scopedUser, err := v.fetchIdentity(string(scope)); err == nil {
		v.ScopedUser = scopedUser
	}
	v.Matter = &workspace.Workspace{Workspace: workspaceOf(string(scope))}
	if prefix, isWildcard := v.Matter.Workspace.Prefix(); isWildcard && v.ScopedUser.HasPermission("read") {
		if list, _ := api.Workspaces(v.ctx, v.call, prefix); len(list.Workspaces) == 1 {
			v.Matter = &list.Workspaces[0]
		}
	}
}

// CanEdit reports whether the user may write or propose in the page's matter.
func (v *requestContext) CanEdit() bool {
	return v.ScopedUser.HasPermission("propose") && (v.Matter == nil || v.Matter.ClosedAt == "")
}

// listMatters returns the matters that the user may read, sorted by name. The result is cached for the request.
func (v *requestContext) listMatters() ([]workspace.Workspace, error) {
	if v.matters != nil || !v.User.HasPermission("read") {
		return v.matters, nil
	}
	v.matters = []workspace.Workspace{}
	request, started := &workspace.ListAgentsRequest{}, time.Now()
	next := func(p *workspace.WorkspaceList) string { return p.NextCursor }
	for list, err := range api.Pages(v.ctx, v.call, "list_workspaces", request, &request.Cursor, next) {
		if err != nil {
			return nil, err
		}
		v.addWarnings(list.Incomplete)
		v.matters = append(v.matters, list.Workspaces...)
		if list.NextCursor != "" && v.isTimeBudgetSpent(started) {
			v.addWarnings("There was time to list only " + format.Count(len(v.matters), "matter", "matters") + ". Search for another by its whole id.")
			break
		}
	}
	slices.SortStableFunc(v.matters, func(a, b workspace.Workspace) int {
		return strings.Compare(strings.ToLower(v.Label(a)), strings.ToLower(v.Label(b)))
	})
	return v.matters, nil
}

// Matters is listMatters for a form's optional suggestions, and ignores errors.
func (v *requestContext) Matters() []workspace.Workspace {
	all, _ := v.listMatters()
	return all
}

// Reference returns the id of the matter scope without its :* suffix.
func (v *requestContext) Reference(scope memory.Scope) string {
	return strings.TrimSuffix(string(scope), ":*")
}

// Label returns a matter's name, or else its id.
func (v *requestContext) Label(w workspace.Workspace) string {
	return cmp.Or(w.Name, v.Reference(w.Workspace))
}

// matterLink is a link to an agent's matter. Address is "" if the user cannot open it.
type matterLink struct{ Label, Address string }

// MatterLink returns the link to the matter of agent, which may be an agent id or any scope.
func (v *requestContext) MatterLink(agent string) matterLink {
	if ledger.IsAdmin(agent) {
		return matterLink{Label: "Keys, holds and walls"}
	}
	scope := workspaceOf(agent)
	known := workspace.Workspace{Workspace: scope}
	if v.Matter != nil && v.Matter.Workspace == scope {
		known = *v.Matter
	} else if i := slices.IndexFunc(v.Matters(), func(w workspace.Workspace) bool { return w.Workspace == scope }); i >= 0 {
		known = v.matters[i]
	}
	found := matterLink{Label: v.Label(known)}
	switch {
	case !v.User.HasPermission("read"):
		found.Address = format.Link("audit", "agent", string(scope))
	case known.Agents > 0 || scope.IsAgent():
		found.Address = format.Link("brief", "agent", string(scope))
	}
	return found
}

// ActorIn returns the actor of the ledger name if it is inside a matter, and otherwise "".
func (v *requestContext) ActorIn(name string) string {
	if string(workspaceOf(name)) == name {
		return ""
	}
	return format.Actor(name)
}

// Named returns the label of scope if it is a whole matter. Any other scope keeps its id, so that an agent is not mistaken for its
// matter.
func (v *requestContext) Named(scope string) string {
	if !memory.Scope(scope).IsWorkspace() {
		return scope
	}
	return v.MatterLink(scope).Label
}

// filterMatters returns the matters whose name or id contains every word of input, so that "matter 4711" finds matter-4711.
func filterMatters(all []workspace.Workspace, input string) []workspace.Workspace {
	queryWords := strings.FieldsFunc(memory.FoldCase(input), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsPunct(r) })
	return slices.DeleteFunc(slices.Clone(all), func(w workspace.Workspace) bool {
		text := memory.FoldCase(w.Name + " " + string(w.Workspace))
		return slices.ContainsFunc(queryWords, func(word string) bool { return !strings.Contains(text, word) })
	})
}

type mattersPage struct {
	Matters []workspace.Workspace
	// UnscopedAgents has the agents that are in no matter.
	UnscopedAgents []workspace.Agent
}

func loadMatters(v *requestContext) (any, error) {
	all, err := v.listMatters()
	page := mattersPage{Matters: filterMatters(all, v.Get("query"))}
	if err != nil || v.User.Tenant != "" {
		return page, err
	}
	agents, err := v.listAgentsByPrefix("")
	page.UnscopedAgents = slices.DeleteFunc(agents, func(a workspace.Agent) bool {
		return !workspaceOf(a.AgentID).IsAgent() || !strings.Contains(a.AgentID, memory.FoldCase(v.Get("query")))
	})
	return page, err
}

// listAgentsByPrefix returns the agents whose ids start with prefix.
func (v *requestContext) listAgentsByPrefix(prefix string) (agents []workspace.Agent, _ error) {
	request := &workspace.ListAgentsRequest{Prefix: prefix}
	next := func(p *workspace.ListAgentsResult) string { return p.NextCursor }
	for list, err := range api.Pages(v.ctx, v.call, "list_agents", request, &request.Cursor, next) {
		if err != nil {
			return nil, err
		}
		agents = append(agents, list.Agents...)
	}
	return agents, nil
}

// listAgentsInScope returns the agents that scope covers.
func (v *requestContext) listAgentsInScope(scope string) ([]workspace.Agent, error) {
	parsed, err := memory.ParseScope(scope)
	if err != nil {
		return nil, err
	}
	prefix, _ := parsed.Prefix()
	agents, err := v.listAgentsByPrefix(prefix)
	return slices.DeleteFunc(agents, func(a workspace.Agent) bool { return !parsed.Covers(memory.Scope(a.AgentID)) }), err
}

// readScopes returns the form's agent or matter or, if there is none, every tenant, since a single read cannot cross tenants.
func (v *requestContext) readScopes() (scopes []string, _ error) {
	if v.Get("agent") != "" {
		return []string{v.scope()}, nil
	}
	if v.User.Tenant != "" {
		return []string{v.User.Tenant + ":*"}, nil
	}
	agents, err := v.listAgentsByPrefix("")
	for _, agent := range agents {
		scope := memory.Scope(agent.AgentID)
		if scope.Segments() > 1 {
			scope = memory.TenantScope(scope.Tenant())
		}
		scopes = append(scopes, string(scope))
	}
	slices.Sort(scopes)
	return slices.Compact(scopes), err
}
