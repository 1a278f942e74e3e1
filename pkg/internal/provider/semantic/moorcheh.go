// Package semantic supplies semantic scores to recall, from Moorcheh ([Moorcheh]) or from the vectors in the store ([Vectors]). Assign
// the Ask method of either to service.Providers.Semantic.
package semantic

import (
	"context"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/outbox"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

// providerTimeout is how long a recall waits for a provider before it proceeds without semantic scores.
const providerTimeout = 1500 * time.Millisecond

// Moorcheh scores a query by searching Moorcheh.
type Moorcheh struct{ Mirror *outbox.Mirror }

// Score returns the semantic scores of agents' memories for q, or nil. It passes provider errors to onError.
func (m Moorcheh) Score(ctx context.Context, agents []string, q *search.Query, onError func(error)) search.SemanticScores {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	memoryType := ""
	if len(q.Types) == 1 {
		memoryType = q.Types[0]
	}
	scores, err := m.Mirror.Search(ctx, agents, q.Text, memoryType)
	if err != nil {
		onError(sanitizeError(err))
	}
	if len(scores) == 0 {
		return nil
	}
	return remoteScores(scores)
}

// remoteScores holds Moorcheh's scores, keyed by agent and seq.
type remoteScores map[string]map[uint64]float32

func (p remoteScores) Compare(x *search.Index, out []float32) {
	for seq, score := range p[x.View.Agent] {
		if i, ok := x.VersionAt(seq); ok {
			out[i] = score
		}
	}
}
