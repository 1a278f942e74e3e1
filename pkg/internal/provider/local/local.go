package local

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local/bert"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/vector"
)

// ErrUnloadable reports an installed model whose files are missing or corrupt.
var ErrUnloadable = errors.New("the local model cannot be loaded (run memanto-mcp model pull again)")

// Model is an installed model. Its weights are memory-mapped on first use.
type Model struct {
	Manifest
	load func() (*bert.Model, error)
}

// Open returns the model for role, or an error that wraps fs.ErrNotExist.
func (s ModelDirectory) Open(role Role) (*Model, error) {
	m, err := s.Installed(role)
	if err != nil {
		return nil, err
	}
	if m.EnglishOnly == nil {
		m.EnglishOnly = new(hasEnglishVocabulary(s.modelPath(m)))
	}
	return &Model{Manifest: m, load: sync.OnceValues(func() (*bert.Model, error) {
		model, err := bert.Load(s.modelPath(m))
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnloadable, err)
		}
		return model, nil
	})}, nil
}

// Space returns the vector space of an embedder.
func (l *Model) Space() *vector.Space {
	return &vector.Space{
		Name: "local:" + l.SHA256[:12], Embedder: l, EnglishOnly: *l.EnglishOnly,
		QueryPrefix: l.QueryPrefix, PassagePrefix: l.PassagePrefix,
	}
}

// Embed returns one vector for each of texts, in order.
func (l *Model) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	return runParallel(ctx, l, texts, (*bert.Model).Embed)
}

// Score returns a reranker's logit for query and each of passages.
func (l *Model) Score(ctx context.Context, query string, passages []string) ([]float32, error) {
	return runParallel(ctx, l, passages, func(m *bert.Model, passage string) float32 { return m.Score(query, passage)[0] })
}

// contradictionLabel is the output label that identifies a natural language inference (NLI) model.
const contradictionLabel = "contradiction"

// Contradicts returns, for each of pairs, the NLI model's probability that the second text contradicts the first.
func (l *Model) Contradicts(ctx context.Context, pairs [][2]string) ([]float32, error) {
	return runParallel(ctx, l, pairs, func(m *bert.Model, pair [2]string) float32 {
		logits := m.Score(pair[0], pair[1])
		contradictionLogit, sum := logits[m.LabelIndex(contradictionLabel)], 0.0
		for _, logit := range logits {
			sum += math.Exp(float64(logit - contradictionLogit))
		}
		return float32(1 / sum)
	})
}

// runParallel applies run to each of inputs on all cores, and returns the results in order.
func runParallel[In, Out any](ctx context.Context, l *Model, inputs []In, run func(*bert.Model, In) Out) ([]Out, error) {
	model, err := l.load()
	if err != nil {
		return nil, err
	}
	results := make([]Out, len(inputs))
	var nextIndex atomic.Int64
	work := func() {
		for i := nextIndex.Add(1) - 1; i < int64(len(inputs)) && ctx.Err() == nil; i = nextIndex.Add(1) - 1 {
			results[i] = run(model, inputs[i])
		}
	}
	return results, fairshare.Run(ctx, func() error {
		var workers sync.WaitGroup
		for range min(runtime.GOMAXPROCS(0), len(inputs)) - 1 {
			workers.Go(work)
		}
		work()
		workers.Wait()
		return ctx.Err()
	})
}
