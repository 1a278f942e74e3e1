package recall_test

import (
	"context"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// blockingIndex is a semantic index that calls wait at each slow step.
type blockingIndex struct{ wait func(step string) }

func (s blockingIndex) Embed(string)                            { s.wait("embed") }
func (s blockingIndex) Compare(*search.Index, []float32)        {}
func (s blockingIndex) Similarities(string, []string) []float32 { return nil }

func (s blockingIndex) Fetch(gap search.Gap) search.Vectors {
	s.wait("fetch")
	return search.Vectors{Through: gap.Through}
}

func TestRecall_BlockedProviderDoesNotBlockWrites(t *testing.T) {
	for _, blocked := range []string{"embed", "fetch", "rerank"} {
		t.Run(blocked, func(t *testing.T) {
			entered, release := make(chan struct{}), make(chan struct{})
			wait := func(step string) {
				if step == blocked {
					close(entered)
					<-release
				}
			}
			w := servicetest.New(t, func(c *service.Config) {
				c.Semantic = func(context.Context, []string, *search.Query, func(error)) search.SemanticScores {
					return blockingIndex{wait}
				}
				c.Rerank = func(_ context.Context, _ string, passages []string) ([]float32, error) {
					wait("rerank")
					return make([]float32, len(passages)), nil
				}
			})
			w.Remember("The notice period is long.")
			secret := w.Remember("A secret notice.")
			recalled := make(chan servicetest.Reply, 1)
			go func() {
				defer close(recalled)
				recalled <- w.CallTool("recall", obj{"query": "notice"})
			}()
			<-entered
			w.CallTool("redact_memory", obj{"memory_id": secret, "reason": "asked to"})
			close(release)
			hits := (<-recalled).Results
			if len(hits) != 1 || hits[0].Content != "The notice period is long." {
				t.Errorf("after %s: hits = %+v, expected only the unredacted memory", blocked, hits)
			}
		})
	}
}
