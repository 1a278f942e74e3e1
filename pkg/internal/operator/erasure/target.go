package erasure

import (
	"context"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// SubjectQuery identifies the data subject of an access request or an erasure.
type SubjectQuery struct {
	Matching []string `json:"matching,omitzero"`
	// Agent restricts the search to a scope. Without Matching, it selects all text in that scope.
	Agent *string `json:"agent,omitzero"`
}

// target is a validated and authorized SubjectQuery.
type target struct {
	// patterns is nil to select all text in selector.
	patterns NamePatterns
	// contacts has the patterns that are phone numbers or email addresses.
	contacts []contact
	selector memory.Selector
	// agents are those in selector that the caller may operate on, including deleted ones.
	agents []string
}

// tenantTarget returns the target of all agents that c may operate on.
func tenantTarget(ctx context.Context, svc *service.Service, c auth.Caller) (target, error) {
	agents, err := svc.ListOperableLedgers(ctx, c)
	return target{selector: memory.Selector{Scope: svc.TenantScope()}, agents: agents}, err
}

func resolveTarget(ctx context.Context, svc *service.Service, c auth.Caller, s SubjectQuery) (q target, err error) {
	if s.Agent == nil {
		q, err = tenantTarget(ctx, svc, c)
	} else {
		q, err = scopedTarget(ctx, svc, c, *s.Agent)
	}
	switch {
	case err != nil:
	case s.Matching != nil:
		q.patterns, err = ParseNamePatterns(s.Matching)
		q.contacts = parseContacts(s.Matching)
	case s.Agent == nil:
		err = apierror.Invalid("--matching or --agent is required. Pass --matching with the person's name, address or number, or --agent with their workspace.")
	}
	return q, err
}

// scopedTarget returns the target of scope. A scope without agents is an error, so that a typo does not look like an empty result.
func scopedTarget(ctx context.Context, svc *service.Service, c auth.Caller, scope string) (q target, err error) {
	if q.selector, err = svc.AuthorizeSelector(c, auth.Operate, scope); err != nil {
		return q, err
	}
	if q.agents, err = svc.ListExistingLedgers(ctx, c, auth.Operate, q.selector.Scope); err != nil {
		return q, err
	}
	q.agents = slices.DeleteFunc(q.agents, func(agent string) bool { return !q.selector.Covers(agent) })
	if len(q.agents) == 0 {
		return q, service.ErrNoAgent(q.selector.String())
	}
	return q, nil
}

// criterion returns the Criterion of q. whole is passed to Matching.
func (q *target) criterion(whole bool) Criterion {
	if q.patterns == nil {
		return matchAll
	}
	return Matching(q.patterns, whole)
}

// groupName returns the workspace of agent, or agent itself if q does not cover the whole workspace.
func (q *target) groupName(agent string) string {
	workspace, ok := memory.Scope(agent).Workspace()
	if !ok || !q.selector.Covers(string(workspace)) {
		return agent
	}
	return string(workspace)
}
