package memanto

import "context"

func call[Result any](ctx context.Context, c *Client, operation string, request any) (result Result, err error) {
	err = c.Call(ctx, operation, request, &result)
	return result, err
}

// CreateAgent creates an agent. It is safe to repeat.
func (c *Client) CreateAgent(ctx context.Context, request CreateAgentRequest) (CreateAgentResult, error) {
	return call[CreateAgentResult](ctx, c, "create_agent", request)
}

// ListAgents returns one page of the agents that the caller may read.
func (c *Client) ListAgents(ctx context.Context, request ListAgentsRequest) (ListAgentsResult, error) {
	return call[ListAgentsResult](ctx, c, "list_agents", request)
}

// GetAgent describes one agent.
func (c *Client) GetAgent(ctx context.Context, request AgentRequest) (GetAgentResult, error) {
	return call[GetAgentResult](ctx, c, "get_agent", request)
}

// DeleteAgent erases all of an agent's memories permanently. Its audit entries stay.
func (c *Client) DeleteAgent(ctx context.Context, request AgentRequest) (DeleteAgentResult, error) {
	return call[DeleteAgentResult](ctx, c, "delete_agent", request)
}

// Brief returns what is pinned, due, open or changed in a matter, with its rules, parties and facts.
func (c *Client) Brief(ctx context.Context, request BriefRequest) (BriefResult, error) {
	return call[BriefResult](ctx, c, "brief", request)
}

// Remember stores one memory, unless an equal one is stored already.
func (c *Client) Remember(ctx context.Context, request RememberRequest) (RememberResult, error) {
	return call[RememberResult](ctx, c, "remember", request)
}

// BatchRemember stores up to 40 memories, all or none.
func (c *Client) BatchRemember(ctx context.Context, request BatchRememberRequest) (BatchRememberResult, error) {
	return call[BatchRememberResult](ctx, c, "batch_remember", request)
}

// Recall is RecallCurrent with the superseded, expired and retracted versions too.
func (c *Client) Recall(ctx context.Context, request RecallRequest) (RecallResult, error) {
	return call[RecallResult](ctx, c, "recall", request)
}

// RecallCurrent searches what is true now or will be or, with ValidAt, what was true on that date.
func (c *Client) RecallCurrent(ctx context.Context, request RecallRequest) (RecallResult, error) {
	return call[RecallResult](ctx, c, "recall_current", request)
}

// RecallAsOf searches what was known on AsOfDate, which is required.
func (c *Client) RecallAsOf(ctx context.Context, request RecallRequest) (RecallResult, error) {
	return call[RecallResult](ctx, c, "recall_as_of", request)
}

// Answer answers a question from memories, with its sources.
func (c *Client) Answer(ctx context.Context, request RecallRequest) (AnswerResult, error) {
	return call[AnswerResult](ctx, c, "answer", request)
}

// CheckNames searches matters for people and companies, by spelling, alias or relation.
func (c *Client) CheckNames(ctx context.Context, request CheckNamesRequest) (CheckNamesResult, error) {
	return call[CheckNamesResult](ctx, c, "check_names", request)
}

// UpdateMemory changes, corrects, closes or retracts a memory. Fields that are not given are kept.
func (c *Client) UpdateMemory(ctx context.Context, request UpdateMemoryRequest) (UpdateMemoryResult, error) {
	return call[UpdateMemoryResult](ctx, c, "update_memory", request)
}

// RedactMemory erases text from every version of a memory permanently.
func (c *Client) RedactMemory(ctx context.Context, request RedactMemoryRequest) (RedactMemoryResult, error) {
	return call[RedactMemoryResult](ctx, c, "redact_memory", request)
}

// History returns a memory's versions, oldest first.
func (c *Client) History(ctx context.Context, request HistoryRequest) (HistoryResult, error) {
	return call[HistoryResult](ctx, c, "history", request)
}

// AuditLog returns one page of who wrote what, and when.
func (c *Client) AuditLog(ctx context.Context, request AuditLogRequest) (AuditLogResult, error) {
	return call[AuditLogResult](ctx, c, "audit_log", request)
}

// AccessLog returns one page of who was shown which versions.
func (c *Client) AccessLog(ctx context.Context, request AccessLogRequest) (AccessLogResult, error) {
	return call[AccessLogResult](ctx, c, "access_log", request)
}
