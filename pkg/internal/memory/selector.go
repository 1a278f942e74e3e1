package memory

import "strings"

// Selector selects the agents of one read: a scope, or one actor's agents in every workspace of a tenant.
// It is distinct from Scope because it cannot be granted.
type Selector struct {
	// Scope contains every selected agent.
	Scope Scope
	// Actor, if set, is the required last segment of an agent id.
	Actor string
}

// ParseSelector normalises a scope, or <tenant>:*:<actor>.
func ParseSelector(raw string) (Selector, error) {
	segments := strings.Split(raw, ":")
	if len(segments) != 3 || FoldCase(segments[1]) != "*" {
		scope, err := ParseScope(raw)
		return Selector{Scope: scope}, err
	}
	sampleAgent, err := ParseScope(segments[0] + ":w:" + segments[2])
	if err != nil {
		return Selector{}, err
	}
	selector := Selector{Scope: TenantScope(sampleAgent.Tenant())}
	if sampleAgent.IsAgent() {
		selector.Actor = FoldCase(segments[2])
	}
	return selector, nil
}

// IsCrossWorkspace reports whether r spans the workspaces of a tenant.
func (r Selector) IsCrossWorkspace() bool { return !r.Scope.IsAgent() && r.Scope.Segments() == 2 }

// Covers reports whether r selects agent.
func (r Selector) Covers(agent string) bool {
	if !r.Scope.Covers(Scope(agent)) {
		return false
	}
	return r.Actor == "" || Scope(agent).Segments() == 3 && agent[strings.LastIndexByte(agent, ':')+1:] == r.Actor
}

func (r Selector) String() string {
	if r.Actor == "" {
		return string(r.Scope)
	}
	return string(r.Scope) + ":" + r.Actor
}
