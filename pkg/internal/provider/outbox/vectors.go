package outbox

import (
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/retry"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/vector"
)

const embedBatch = 128

// Vectors is an Index that stores one embedding of each version in the store, where it is erased with its text.
type Vectors struct {
	Store Store
	Space *vector.Space
}

type vectorProgress struct {
	Model      string `json:"model"`
	IndexedSeq uint64 `json:"done"`
}

// readProgress returns agent's progress record, reset to zero if the stored vectors are from another model.
func (v *Vectors) readProgress(ctx context.Context, agent string) (*record[vectorProgress], error) {
	n, err := readRecord[vectorProgress](ctx, v.Store, "vectors/"+agent)
	if n.value.Model != v.Space.Name {
		n.value = vectorProgress{Model: v.Space.Name}
	}
	return n, err
}

// IndexedSeq implements Index.
func (v *Vectors) IndexedSeq(ctx context.Context, agent string) (uint64, error) {
	n, err := v.readProgress(ctx, agent)
	return n.value.IndexedSeq, err
}

// Reset implements Index.
func (v *Vectors) Reset(ctx context.Context, agent string) error {
	return retry.WriteConflict.On(ctx, ledger.ErrConflict, func() error {
		n, err := v.readProgress(ctx, agent)
		if err != nil {
			return err
		}
		n.value.IndexedSeq = 0
		return n.save(ctx)
	})
}

// batchSize returns the number of entries to embed between saves of the progress record.
func (v *Vectors) batchSize() int {
	if sized, ok := v.Space.Embedder.(interface{ BatchSize() int }); ok {
		return sized.BatchSize()
	}
	return embedBatch
}

// Sync implements Index.
func (v *Vectors) Sync(ctx context.Context, agent string, onProgress func(uint64)) (Outcome, error) {
	return Outcome{}, retry.WriteConflict.On(ctx, ledger.ErrConflict, func() error {
		n, err := v.readProgress(ctx, agent)
		if err != nil {
			return err
		}
		erased, err := readTombstones(ctx, v.Store, agent, n.value.IndexedSeq)
		if err != nil {
			return err
		}
		onProgress(n.value.IndexedSeq)
		for b, err := range erased.batches(ctx, v.Store, agent, n.value.IndexedSeq, erased.head, v.batchSize()) {
			if err != nil {
				return err
			}
			if err := v.embed(ctx, agent, b.versions); err != nil {
				return err
			}
			n.value.IndexedSeq = b.lastSeq
			if err := n.save(ctx); err != nil {
				return err
			}
			onProgress(b.lastSeq)
		}
		return nil
	})
}

func (v *Vectors) embed(ctx context.Context, agent string, versions []*ledger.Entry) error {
	if len(versions) == 0 {
		return nil
	}
	texts := make([]string, len(versions))
	for i, e := range versions {
		texts[i] = e.Body[ledger.Content].Value
	}
	encoded, err := v.Space.Encode(ctx, texts)
	if err != nil {
		return err
	}
	vectors := make([]ledger.Vector, len(versions))
	for i, e := range versions {
		vectors[i] = ledger.Vector{Seq: e.Seq, Model: v.Space.Name, Data: encoded[i]}
	}
	return v.Store.PutVectors(ctx, agent, vectors)
}
