package outbox

import (
	"context"
	"errors"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/vector"
)

// quotaEmbedder embeds texts until its quota is exhausted.
type quotaEmbedder struct{ quota int }

func (*quotaEmbedder) BatchSize() int { return 8 }

func (r *quotaEmbedder) Embed(_ context.Context, texts []string) (vectors [][]float32, err error) {
	for range texts {
		if r.quota == 0 {
			return nil, errors.New("throttled")
		}
		r.quota--
		vectors = append(vectors, []float32{1})
	}
	return vectors, nil
}

func TestVectorsSync_SavesProgressWhenQuotaIsExhausted(t *testing.T) {
	r := newFixture(t)
	r.write(ledger.Remember, makeMemoryIDs(150)...)
	model := &quotaEmbedder{}
	index := &Vectors{Store: r.store, Space: &vector.Space{Name: "rationed", Embedder: model}}
	for _, expected := range []uint64{56, 112, 150} {
		model.quota = 60
		_, syncErr := index.Sync(t.Context(), agent, func(uint64) {})
		indexedSeq, err := index.IndexedSeq(t.Context(), agent)
		r.must(err)
		if indexedSeq != expected || (syncErr == nil) != (expected == 150) {
			t.Fatalf("reached %d, expected %d; %v", indexedSeq, expected, syncErr)
		}
	}
}
