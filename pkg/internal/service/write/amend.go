package write

import (
	"cmp"
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// AmendRequest is the input of Amend.
type AmendRequest struct {
	AgentID  string `json:"agent_id"`
	MemoryID string `json:"memory_id"`
	Version  int    `json:"version"`
	memory.Draft
	// Clear names the fields to clear before the draft is applied.
	Clear           []string `json:"clear"`
	Reason          string   `json:"reason"`
	ExpectedVersion *int     `json:"expected_version"`
}

// ClearableFields lists the fields that Amend can clear and Update cannot.
var ClearableFields = []string{"title", "citation"}

// Amend updates the period of version req.Version, and keeps later periods.
func Amend(ctx context.Context, s *service.Service, c auth.Caller, req AmendRequest) (UpdateResult, error) {
	update := UpdateRequest{
		AgentID: req.AgentID, MemoryID: req.MemoryID, Draft: req.Draft, Version: &req.Version, LaterPeriods: timeline.Keep,
		Reason: req.Reason, ExpectedVersion: req.ExpectedVersion,
	}
	_, err := s.AuthorizeAgent(c, auth.Propose, req.AgentID)
	for _, name := range req.Clear {
		name, nameErr := memory.ParseEnum("clear", name, ClearableFields)
		field, _ := memory.ParseField(name)
		update.clear, err = update.clear|field, cmp.Or(err, nameErr)
	}
	if err := cmp.Or(err, memory.CheckReason(req.Reason)); err != nil {
		return UpdateResult{}, err
	}
	return Update(ctx, s, c, update)
}

// ReinstateRequest is the input of Reinstate.
type ReinstateRequest struct {
	AgentID  string `json:"agent_id"`
	MemoryID string `json:"memory_id"`
	Reason   string `json:"reason"`
	// ExpectedVersion is required, because a repeated call would otherwise also undo an earlier, planned retraction.
	ExpectedVersion int `json:"expected_version"`
}

// Reinstate undoes the latest retraction. Each period that it ended or cancelled returns with its own dates.
func Reinstate(ctx context.Context, s *service.Service, c auth.Caller, req ReinstateRequest) (UpdateResult, error) {
	_, err := s.AuthorizeAgent(c, auth.Propose, req.AgentID)
	if err := cmp.Or(err, memory.CheckReason(req.Reason)); err != nil {
		return UpdateResult{}, err
	}
	return Update(ctx, s, c, UpdateRequest{
		AgentID: req.AgentID, MemoryID: req.MemoryID, Retract: new(false), Reason: req.Reason, ExpectedVersion: &req.ExpectedVersion,
	})
}
