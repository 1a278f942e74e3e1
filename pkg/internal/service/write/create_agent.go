package write

import (
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
)

// WithAutoCreate calls write. If that fails because agent is the connection's default agent and does not exist, it creates
// the agent with the permissions of c and calls write again.
func WithAutoCreate(ctx context.Context, s *service.Service, c auth.Caller, agent string, write func() error) error {
	err := write()
	if err == nil || apierror.From(err).Code != apierror.AgentNotFound || !c.IsOwn(memory.Scope(agent)) || mustPropose(c, agent) {
		return err
	}
	if _, err := workspace.CreateAgent(ctx, s, c, workspace.CreateAgentRequest{AgentID: agent}); err != nil {
		return err
	}
	return write()
}
