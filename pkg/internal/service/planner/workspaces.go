package planner

import (
	"context"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Workspaces is a set of workspace scopes.
type Workspaces map[memory.Scope]bool

// Has reports whether an agent is in one of the workspaces.
func (w Workspaces) Has(agent string) bool {
	workspace, _ := memory.Scope(agent).Workspace()
	return w[workspace]
}

// ClosedWorkspaces returns the closed workspaces in the scope of src.
func (src *Source) ClosedWorkspaces(ctx context.Context) (closed Workspaces, err error) {
	closed = Workspaces{}
	for _, m := range src.workspaces {
		if m.Closed {
			closed[memory.Scope(m.Agent)] = true
		}
	}
	if src.narrowed {
		return closed, nil
	}
	all, err := src.Repository.Workspaces(ctx, src.WorkspaceLedgers(), src.MinSeqs)
	for scope, workspace := range all {
		if workspace.IsClosed() {
			closed[scope] = true
		}
	}
	return closed, err
}

// WorkspaceLedgers returns the workspaces in scope that have a ledger, and so a name or a status.
func (src *Source) WorkspaceLedgers() (names []string) {
	if !src.narrowed {
		return slices.DeleteFunc(slices.Clone(src.Names), func(name string) bool { return !memory.Scope(name).IsWorkspace() })
	}
	for _, m := range src.workspaces {
		names = append(names, m.Agent)
	}
	return names
}

// WithWorkspaces returns src.Subset plus the workspace ledgers.
func (src *Source) WithWorkspaces() tenantindex.Subset {
	all := src.Subset
	all.Members = slices.Concat(all.Members, src.workspaces)
	return all
}
