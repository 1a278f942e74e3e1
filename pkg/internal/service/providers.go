package service

import (
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/answer"
)

// Providers are the optional models and external indexes of a service. They are never called with a ledger locked. Their
// errors are returned to callers, so they must not contain memory text or secrets.
type Providers struct {
	// Semantic returns semantic scores for q over agents, which are ordered by priority. It reports errors to failed,
	// possibly after it has returned.
	Semantic func(ctx context.Context, agents []string, q *search.Query, failed func(error)) search.SemanticScores
	// SemanticInProcess is true if Semantic sends no text out of the process, so conflict detection on a write may use it.
	SemanticInProcess bool
	// ClassifyContradictions returns, for each pair, the probability that its second text contradicts its first.
	ClassifyContradictions func(ctx context.Context, pairs [][2]string) ([]float32, error)
	// EnglishClassifier and EnglishRerank are true if that model supports only English.
	EnglishClassifier, EnglishRerank bool
	// Rerank returns a cross-encoder's logit for each passage.
	Rerank    func(ctx context.Context, query string, passages []string) ([]float32, error)
	Generator answer.Generator
}
