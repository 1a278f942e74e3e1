package service

import (
	"context"
	"iter"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
)

// copyTokenWallsToKeys adds the walls that the grants give a signed-in person or an IAM identity to that person's keys. A
// group's wall is known only from a token, so an older key receives it on the person's next call.
func (s *Service) copyTokenWallsToKeys(ctx context.Context, c auth.Caller, walls auth.Walls) error {
	if kind, _ := auth.SplitKind(c.Name); len(c.Deny) == 0 || kind != "user:" && kind != "aws:" {
		return nil
	}
	for _, key := range walls.KeysBoundTo(c.Name) {
		if !key.IsActive(s.Repository.Now().Time()) || key.MissingWalls(c.Deny) == nil {
			continue
		}
		buildEntries := func(admin *view.Admin, _ memory.Instant) (iter.Seq[*ledger.Entry], error) {
			i := slices.IndexFunc(admin.Keys, func(k auth.Key) bool { return k.Name == key.Name })
			if i < 0 || admin.Keys[i].MissingWalls(c.Deny) == nil {
				return nil, nil
			}
			current, missing := admin.Keys[i], admin.Keys[i].MissingWalls(c.Deny)
			return repository.Entries(&ledger.Entry{Header: ledger.Header{
				Action: ledger.UpdateKey, KeyName: current.Name, Scope: auth.JoinScopes(current.Scopes),
				Deny: auth.JoinScopes(slices.Concat(current.Deny, missing)), WallsSet: auth.JoinScopes(missing),
			}}), nil
		}
		err := s.Repository.AppendAdmin(ctx, c, key.Ledger(), repository.Write[*view.Admin]{BuildEntries: buildEntries})
		s.Keys.Invalidate()
		if err != nil {
			return err
		}
	}
	return nil
}
