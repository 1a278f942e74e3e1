package planner

import (
	"context"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// providerErrors holds a notice for each provider that failed during one search.
type providerErrors struct{ semantic, coverage, reranker string }

func (b *providerErrors) Degraded() string {
	return strings.Join(strings.Fields(b.semantic+" "+b.coverage+" "+b.reranker), " ")
}

// AttachProviders sets the semantic index and reranker of s on q, and returns a collector of their failures. A provider failure
// never fails the search.
func AttachProviders(ctx context.Context, s *service.Service, src *Source, q *search.Query) *providerErrors {
	b := &providerErrors{}
	if s.Providers.Semantic != nil && !q.IsListing() {
		agents := src.Names
		if src.rankedNames != nil {
			agents = src.rankedNames
		}
		q.Semantic = s.Providers.Semantic(ctx, agents, q, func(err error) {
			b.semantic = FormatDegraded(err, "a memory that shares no word with the query may be missing")
		})
		b.coverage = src.expandForSemanticSearch(q)
	}
	if s.Providers.Rerank != nil {
		q.EnglishReranker = s.Providers.EnglishRerank
		q.Reranker = func(query string, passages []string) []float32 {
			logits, err := s.Providers.Rerank(ctx, query, passages)
			if err != nil {
				b.reranker = "The local cross-encoder could not be used, so the results are not reranked."
				return nil
			}
			return logits
		}
	}
	return b
}

// FormatDegraded returns a sentence for the degraded field that states cause and its effect.
func FormatDegraded(cause error, effect string) string {
	text := cause.Error()
	return strings.ToUpper(text[:1]) + text[1:] + ", so " + effect + "."
}
