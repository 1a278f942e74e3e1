package namecheck

import (
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// SearchAfter snapshots agent, calls change, and then searches the snapshot for name.
func SearchAfter(ctx context.Context, s *service.Service, c auth.Caller, agent, name string, change func()) (Check, error) {
	nameChecker := &checker{Service: s, caller: c, searchContext: ctx}
	if err := nameChecker.addQueries([]string{name}); err != nil {
		return Check{}, err
	}
	scan := nameChecker.newScan(nameChecker.next)
	var snapshot agentSnapshot
	err := s.Repository.ReadOne(ctx, agent, func(a *repository.Agent) error {
		snapshot = scan.takeSnapshot(a.View)
		return nil
	})
	if err != nil {
		return Check{}, err
	}
	change()
	err = scan.searchSnapshot(ctx, &snapshot)
	return nameChecker.queries[0].result(), err
}
