package workspace

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/pagination"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// AgentRequest names one agent.
type AgentRequest struct {
	AgentID string `json:"agent_id"`
}

// Agent describes an agent.
type Agent struct {
	AgentID     string `json:"agent_id"`
	Description string `json:"description"`
	Pattern     string `json:"pattern"`
	CreatedAt   string `json:"created_at"`
	MemoryCount int    `json:"memory_count"`
	LegalHold   bool   `json:"legal_hold"`
}

func newAgent(a repository.Summary) Agent {
	return Agent{
		AgentID: a.Agent, Description: a.Description, Pattern: a.Pattern, CreatedAt: a.CreatedAt.String(),
		MemoryCount: a.Count, LegalHold: a.Held,
	}
}

// CreateAgentRequest is the input of CreateAgent.
type CreateAgentRequest struct {
	AgentID     string `json:"agent_id"`
	Description string `json:"description"`
	Pattern     string `json:"pattern"`
}

// CreateAgentResult is the agent, and whether this call created it.
type CreateAgentResult struct {
	Agent
	Created  bool     `json:"created"`
	Warnings []string `json:"warnings,omitempty"`
}

// CreateAgent creates the agent req.AgentID. It is idempotent.
func CreateAgent(ctx context.Context, s *service.Service, c auth.Caller, req CreateAgentRequest) (result CreateAgentResult, err error) {
	agent, err := s.AuthorizeAgent(c, auth.Write, req.AgentID)
	if err != nil {
		return result, err
	}
	pattern, err := memory.ParseEnum("pattern", cmp.Or(req.Pattern, memory.Patterns[0]), memory.Patterns)
	if err := cmp.Or(err, memory.CheckText("description", req.Description, memory.MaxNoteChars)); err != nil {
		return result, err
	}
	if result.Warnings, err = s.Rules.Secrets.Check(req.Description); err != nil {
		return result, err
	}
	var holds repository.Holds
	err = s.Repository.Append(ctx, c, agent, repository.Write[*repository.Agent]{
		BuildEntries: func(a *repository.Agent, _ memory.Instant) (_ iter.Seq[*ledger.Entry], err error) {
			result.Created = !a.Exists
			holds, err = s.Repository.HoldsForAgent(ctx, a.Agent)
			if err != nil || a.Exists {
				return nil, err
			}
			return repository.Entries(BuildCreateEntries(a, pattern, req.Description, holds)...), nil
		},
		AfterCommit: func(a *repository.Agent) { result.Agent = newAgent(s.Repository.Summary(a, holds)) },
	})
	if req.Description != "" && req.Description != result.Description {
		result.Warnings = append(result.Warnings, "the agent exists already, so it keeps its description and the new one was ignored.")
	}
	if req.Pattern != "" && pattern != result.Pattern {
		result.Warnings = append(result.Warnings, "the agent exists already, so it keeps its pattern and the new one was ignored.")
	}
	return result, err
}

// BuildCreateEntries returns the entries that create a, including a set_hold entry if its workspace is under a legal hold.
func BuildCreateEntries(a *repository.Agent, pattern, description string, holds repository.Holds) []*ledger.Entry {
	e := &ledger.Entry{Header: ledger.Header{Action: ledger.CreateAgent, Pattern: pattern}}
	e.SetText(ledger.Description, description)
	for _, hold := range holds.ForAgent(&a.Ledger) {
		if hold.Scope.IsWorkspace() && a.Holds.On(hold.Scope) == nil {
			return []*ledger.Entry{e, {Header: ledger.Header{Action: ledger.SetHold, Scope: string(hold.Scope)}}}
		}
	}
	return []*ledger.Entry{e}
}

// GetAgentResult contains the agent, or null.
type GetAgentResult struct {
	Agent *Agent `json:"agent"`
}

// GetAgent describes the agent req.AgentID. A missing agent is not an error.
func GetAgent(ctx context.Context, s *service.Service, c auth.Caller, req AgentRequest) (GetAgentResult, error) {
	id, err := s.AuthorizeAgent(c, auth.Read, req.AgentID)
	if err != nil {
		return GetAgentResult{}, err
	}
	holds, err := s.Repository.HoldsForAgent(ctx, id)
	if err != nil {
		return GetAgentResult{}, err
	}
	var result GetAgentResult
	err = s.Repository.ReadOne(ctx, id, func(a *repository.Agent) error {
		if a.Exists {
			result.Agent = new(newAgent(s.Repository.Summary(a, holds)))
		}
		return nil
	})
	return result, err
}

// ListAgentsRequest is the input of ListAgents.
type ListAgentsRequest struct {
	Prefix string `json:"prefix"`
	Cursor string `json:"cursor"`
}

// ListAgentsResult is one page of agents.
type ListAgentsResult struct {
	Agents     []Agent `json:"agents"`
	NextCursor string  `json:"next_cursor,omitempty"`
	Incomplete string  `json:"incomplete,omitempty"`
	service.SizeLimit
}

const agentsPerPage = 100

type agentsCursor struct{ After string }

// ListAgents returns the agents that the caller may read, in order of id. A
// cursor names the last agent shown, so it reveals no other.
func ListAgents(ctx context.Context, s *service.Service, c auth.Caller, req ListAgentsRequest) (result ListAgentsResult, err error) {
	prefix, err := authorizePrefix(s, c, req.Prefix)
	if err != nil {
		return result, err
	}
	from, err := pagination.Decode[agentsCursor](req.Cursor)
	if err != nil {
		return result, err
	}
	after := from.After
	// If the admin ledger is corrupt, list the agents anyway and report it in incomplete.
	holds, err := s.Repository.Holds(ctx, s.TenantScope())
	corruptions := repository.CorruptionErrorsIn(ledger.Admin, err)
	if err != nil && corruptions == nil {
		return result, err
	}
	for more := true; more && len(result.Agents) <= agentsPerPage; {
		names, err := s.Repository.Reader().List(ctx, prefix, after, agentsPerPage+1)
		if err != nil {
			return result, err
		}
		more = len(names) > agentsPerPage
		if more {
			after = names[agentsPerPage]
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !c.HasPermission(auth.Read, memory.Scope(name)) })
		summaries, pageCorruptions, err := s.Repository.Summaries(ctx, names, holds)
		if err != nil {
			return result, err
		}
		for _, summary := range summaries {
			result.Agents = append(result.Agents, newAgent(summary))
		}
		corruptions = append(corruptions, pageCorruptions...)
	}
	result.Incomplete = corruptions.Summary()
	result.truncatePage(agentsPerPage)
	return result, nil
}

// truncatePage ends the page after its first n agents.
func (r *ListAgentsResult) truncatePage(n int) {
	if n < len(r.Agents) {
		r.Agents = r.Agents[:n]
		r.NextCursor = pagination.Encode(agentsCursor{r.Agents[n-1].AgentID})
	}
}

func (r *ListAgentsResult) TruncationSteps() []service.TruncationStep {
	return []service.TruncationStep{service.TruncatePage(&r.Agents, r.truncatePage, "cursor")}
}

// authorizePrefix normalizes raw, an agent id prefix, restricts it to the service's tenant, and checks the read permission.
func authorizePrefix(s *service.Service, c auth.Caller, raw string) (string, error) {
	if err := memory.CheckText("prefix", raw, 200); err != nil {
		return "", err
	}
	segments := strings.Split(raw, ":")
	for i := range segments {
		segments[i] = memory.FoldCase(segments[i])
	}
	prefix := strings.TrimSuffix(strings.Join(segments, ":"), "*")
	switch tenantPrefix, _ := s.TenantScope().Prefix(); {
	case strings.HasPrefix(tenantPrefix, prefix):
		prefix = tenantPrefix
	case !strings.HasPrefix(prefix, tenantPrefix):
		return "", s.NewTenantMismatchError("prefix")
	}
	_, err := s.AuthorizeTenant(c, auth.Read)
	return prefix, err
}
