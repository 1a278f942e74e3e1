package importer

import (
	"cmp"
	"context"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
)

// filesByOriginHash returns the names of the imported files, keyed by their origin hash for agent.
func (r *importRun) filesByOriginHash(agent string) map[string]string {
	files := make(map[string]string, len(r.files))
	for origin, name := range r.files {
		files[hashOrigin(agent, origin)] = name
	}
	return files
}

// addEmptiedAgents adds to the result the agents that have memories from the imported files but no rows in them.
func (r *importRun) addEmptiedAgents(ctx context.Context) error {
	if len(r.files) == 0 {
		return nil
	}
	var others []string
	for _, selector := range r.targetSelectors() {
		names, err := r.ListSelectedLedgers(ctx, r.caller, auth.Write, selector)
		if err != nil {
			return err
		}
		others = append(others, slices.DeleteFunc(names, func(name string) bool { return r.byAgent[name] != nil })...)
	}
	slices.Sort(others)
	corruptionErrors, err := r.Repository.ForEach(ctx, others, func(a *repository.Agent) error {
		if hasMemoryFromFiles(a.View, r.filesByOriginHash(a.Agent)) {
			r.result.Agents = append(r.result.Agents, a.Agent)
		}
		return nil
	})
	slices.Sort(r.result.Agents)
	return cmp.Or(err, corruptionErrors.Err())
}

// targetSelectors returns the agents to which the rows could have been written: AgentID if set, otherwise the tenants that the rows
// name.
func (r *importRun) targetSelectors() (all []memory.Selector) {
	if target, err := memory.ParseSelector(r.AgentID); err == nil {
		return []memory.Selector{target}
	}
	for _, agent := range r.result.Agents {
		all = append(all, memory.Selector{Scope: memory.TenantScope(memory.Scope(agent).Tenant())})
	}
	return slices.Compact(all)
}

func hasMemoryFromFiles(v *view.View, files map[string]string) bool {
	for i := range v.LoadedCount() {
		version := v.Version(i)
		file, directory := splitOrigin(version.Origin)
		if (files[file] != "" || files[directory] != "") && v.IsLast(i) && !version.Retraction && version.Content != "" {
			return true
		}
	}
	return false
}
