package receipt

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// adviceTools are the writes whose results show conflicting memories from anywhere in their workspace.
var adviceTools = []string{"memanto_remember", "memanto_batch_remember"}

// RevealsHiddenWrite reports whether r records the conflict advice for a write that may be outside a viewer's scopes.
// The receipt does not name the agent that was written to, so the viewer needs its whole workspace.
// maySeeAll reports whether the viewer's scopes cover all of a scope.
func (r *Receipt) RevealsHiddenWrite(maySeeAll func(memory.Scope) bool) bool {
	if !slices.Contains(adviceTools, r.Tool) {
		return false
	}
	for _, from := range r.From {
		// Only the agent that was written to can have a repeated memory.
		if slices.ContainsFunc(from.Shown, func(shown Shown) bool { return shown.Repeated }) {
			return !maySeeAll(memory.Scope(from.Agent))
		}
	}
	return slices.ContainsFunc(r.From, func(from Source) bool {
		workspace, inWorkspace := memory.Scope(from.Agent).Workspace()
		return inWorkspace && !maySeeAll(workspace)
	})
}
