package memanto

// Agent is one actor's memory in one workspace.
type Agent struct {
	AgentID     string `json:"agent_id"`
	Description string `json:"description"`
	Pattern     string `json:"pattern"`
	CreatedAt   string `json:"created_at"`
	MemoryCount int    `json:"memory_count"`
	LegalHold   bool   `json:"legal_hold"`
}

// AgentRequest is the input of [Client.GetAgent] and [Client.DeleteAgent].
type AgentRequest struct {
	AgentID string `json:"agent_id"`
}

// CreateAgentRequest is the input of [Client.CreateAgent].
type CreateAgentRequest struct {
	// AgentID is tenant:workspace:actor.
	AgentID     string `json:"agent_id"`
	Description string `json:"description"`
	Pattern     string `json:"pattern"`
}

// CreateAgentResult is the output of [Client.CreateAgent].
type CreateAgentResult struct {
	Agent
	Created  bool     `json:"created"`
	Warnings []string `json:"warnings"`
}

// GetAgentResult is the output of [Client.GetAgent].
type GetAgentResult struct {
	// Agent is nil if the agent does not exist.
	Agent *Agent `json:"agent"`
}

// ListAgentsRequest is the input of [Client.ListAgents].
type ListAgentsRequest struct {
	Prefix string `json:"prefix"`
	Cursor string `json:"cursor"`
}

// ListAgentsResult is the output of [Client.ListAgents].
type ListAgentsResult struct {
	Agents     []Agent `json:"agents"`
	NextCursor string  `json:"next_cursor"`
	Incomplete string  `json:"incomplete"`
	Cut        string  `json:"cut"`
}

// DeleteAgentResult is the output of [Client.DeleteAgent].
type DeleteAgentResult struct {
	Status  string   `json:"status"`
	AgentID string   `json:"agent_id"`
	Ledger  Position `json:"ledger"`
	Pending []string `json:"pending"`
}
