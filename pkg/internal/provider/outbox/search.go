package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
)

// maxWorkspaces limits the billed searches of one read.
const maxWorkspaces = 16

// ErrTooManyWorkspaces is returned together with the scores of the first maxWorkspaces workspaces.
var ErrTooManyWorkspaces = fmt.Errorf("semantic search covered only %d of the workspaces", maxWorkspaces)

// Search returns Moorcheh's scores for query, keyed by agent and seq. Results outside agents are dropped. memoryType, if set, filters
// by type.
func (m *Mirror) Search(ctx context.Context, agents []string, query, memoryType string) (map[string]map[uint64]float32, error) {
	if err := m.client.Ready(ctx); errors.Is(err, moorcheh.ErrNoKey) || len(agents) == 0 {
		return nil, nil
	}
	secret, err := m.loadNameSecret(ctx)
	if err != nil {
		return nil, err
	}
	results, err := m.searchEachWorkspace(ctx, secret, agents, query, memoryType)
	if err != nil && !errors.Is(err, ErrTooManyWorkspaces) {
		return nil, err
	}
	byAgent, byScope := map[string]map[uint64]float32{}, map[string]map[uint64]float32{}
	for _, agent := range agents {
		scores := map[uint64]float32{}
		byAgent[agent], byScope[secret.scope(agent)] = scores, scores
	}
	for _, result := range results {
		if scope, seq, ok := parseDocumentID(string(result.ID)); ok && byScope[scope] != nil {
			byScope[scope][seq] = max(byScope[scope][seq], float32(min(result.Score, 1)))
		}
	}
	return byAgent, err
}

// searchEachWorkspace runs one search per workspace. In a single search of the tenant, results from a walled matter would displace
// permitted ones.
func (m *Mirror) searchEachWorkspace(ctx context.Context, secret nameSecret, agents []string, query, memoryType string) ([]moorcheh.Result, error) {
	var searches []moorcheh.Search
	var limitErr error
	indexByWorkspace := map[string]int{}
	for _, agent := range agents {
		workspace := secret.workspace(agent)
		search := moorcheh.Search{Namespace: secret.namespace(agent), Query: query, MemoryType: memoryType}
		if index, exists := indexByWorkspace[workspace]; exists {
			search.Workspace = workspace
			searches[index] = search
			continue
		}
		if len(searches) == maxWorkspaces {
			limitErr = ErrTooManyWorkspaces
			continue
		}
		search.Scope = secret.scope(agent)
		indexByWorkspace[workspace] = len(searches)
		searches = append(searches, search)
	}
	results := make([][]moorcheh.Result, len(searches))
	var group errgroup.Group
	for i, search := range searches {
		group.Go(func() (err error) {
			results[i], err = m.client.Search(ctx, search)
			if remote.CauseOf(err) == remote.NotFound {
				return nil // nothing has been uploaded yet
			}
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(results...), cmp.Or(err, limitErr)
}
