package parse

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// owner identifies whom a Mem0 or OpenMemory item belongs to. Its id is case-sensitive, unlike an agent id.
type owner struct{ field, id string }

// defaultOwner owns the items that name no user, agent, app or run.
var defaultOwner = owner{"no owner", "unassigned"}

// ownerRegistry tracks the owners seen, so that two owners never share a workspace.
type ownerRegistry struct {
	onlyUser string
	byAgent  map[string]owner
}

// resolveAgent returns the agent for an item of o, or "" for the import's target. named is the item's agent_id.
func (f *File) resolveAgent(o owner, named string) (string, error) {
	// An agent_id is Mem0's own unless it has three segments, in which case it must match the import's target.
	if memory.Scope(named).Segments() != 3 {
		named = ""
	}
	isUser := o.field == "user_id"
	target, _ := memory.ParseSelector(f.Agent) // Import rejects a malformed selector
	if target.Actor == "" {
		if isUser {
			f.owners.onlyUser = cmp.Or(f.owners.onlyUser, o.id)
		}
		if target.Scope.IsWorkspace() && named == "" || isUser && o.id != f.owners.onlyUser {
			return "", apierror.Invalid("the export may have more than one user_id, and those in one workspace see each other's memories. "+
				"Give each a workspace with option 'agent' '%s:*:mem0'.", cmp.Or(target.Scope.Tenant(), "TENANT"))
		}
		return named, nil
	}
	if named != "" && (!isUser || !target.Covers(memory.FoldCase(named))) {
		return named, nil
	}
	o = cmp.Or(o, defaultOwner)
	if f.owners.byAgent == nil {
		f.owners.byAgent = map[string]owner{}
	}
	name := workspaceName(o.id)
	if other, ok := f.owners.byAgent[name]; ok && other != o {
		return "", apierror.Invalid("%s %.100q and %s %.100q would share one workspace. Rename one of them, or make them the same.",
			other.field, other.id, o.field, o.id)
	}
	f.owners.byAgent[name] = o
	agent := target.Scope.Tenant() + ":" + name + ":" + target.Actor
	if target.Scope.Shared().Covers(memory.Scope(memory.FoldCase(agent))) {
		return "", apierror.Invalid("%s %q would become the shared workspace, whose rules every agent reads. Rename it.", o.field, o.id)
	}
	return agent, nil
}

// workspaceName returns id as a segment of an agent id. If id has characters that a segment cannot, such as a space,
// hyphens replace them and a hash of id follows, so that "Jane Roe" never shares a workspace with "jane-roe".
func workspaceName(id string) string {
	isSegment := func(text string) bool {
		_, isValid := memory.ParseTenant(text)
		return isValid
	}
	if isSegment(id) {
		return memory.FoldCase(id)
	}
	const maxPrefixRunes = 100
	words := strings.FieldsFunc(memory.FoldCase(id), func(r rune) bool { return !isSegment(string(r)) })
	return fmt.Sprintf("%.*s-%.4x", maxPrefixRunes, strings.Join(words, "-"), sha256.Sum256([]byte(id)))
}
