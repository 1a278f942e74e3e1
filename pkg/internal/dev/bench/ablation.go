package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/sqlite"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/outbox"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/semantic"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

type ablationVariant struct {
	name          string
	modifyWeights func(*search.Weights)
}

var ablationVariants = []ablationVariant{
	{"every signal", func(*search.Weights) {}},
	{"without spelling", func(w *search.Weights) { w.Spelling = false }},
	{"without phrases", func(w *search.Weights) { w.Phrases = 0 }},
	{"without answer", func(w *search.Weights) { w.Answer = 0 }},
	{"without dates", func(w *search.Weights) { w.Date = 0 }},
	{"without subject", func(w *search.Weights) { w.Subject = 0 }},
	{"without documents", func(w *search.Weights) { w.Document = 0 }},
	{"without titles", func(w *search.Weights) { w.Title = 0 }},
	{"without links", func(w *search.Weights) { w.Link = 0 }},
	{"without first mention", func(w *search.Weights) { w.FirstMention = 0 }},
	{"without context", func(w *search.Weights) { w.Context = 0 }},
	{"without topic", func(w *search.Weights) { w.Topic = 0 }},
	{"without exchange", func(w *search.Weights) { w.Exchange = 0 }},
	{"without substance", func(w *search.Weights) { w.Substance = 0 }},
	{"without focus", func(w *search.Weights) { w.Focus = false }},
	{"words and meaning alone", func(w *search.Weights) { *w = search.Weights{Words: w.Words, Meaning: w.Meaning} }},
}

// measureAblation runs the search engine in this process, because the product has no option to disable ranking signals.
func (b *bench) measureAblation() error {
	collections, err := b.loadCollections(turnsDataset, factsDataset, contractsDataset, hopsDataset, longmemDataset)
	if err != nil {
		return err
	}
	model, err := local.ModelDirectory(filepath.Join(b.toolsDir, "models", b.newMiniLMSystem().modelSet)).Open(local.Embedder)
	if err != nil {
		return err
	}
	space := model.Space()
	space.Embedder = &cachingEmbedder{Model: model, cache: map[string][]float32{}}
	scores := make([][2]recallScores, len(ablationVariants))
	for i := range scores {
		scores[i] = [2]recallScores{{}, {}}
	}
	for _, c := range collections {
		if err := b.scoreVariants(c, &outbox.Vectors{Space: space}, scores); err != nil {
			return err
		}
	}
	labels := []string{"turns@10", "facts@10", "contracts@10", "hops@5", "longmem@5"}
	rows := table{slices.Concat([]string{"no model / MiniLM"}, labels)}
	for i, v := range ablationVariants {
		row := []string{v.name}
		for _, label := range labels {
			row = append(row, fmt.Sprintf("%.3f / %.3f", scores[i][0].computeMean(label), scores[i][1].computeMean(label)))
		}
		rows = append(rows, row)
	}
	return b.publishTables("", rows)
}

func (b *bench) scoreVariants(c collection, vectors *outbox.Vectors, scores [][2]recallScores) error {
	ctx := context.Background()
	dir, err := b.prepareStore(b.newMiniLMSystem(), c)
	if err != nil {
		return err
	}
	store, err := sqlite.Open(ctx, filepath.Join(dir, "memanto.db"))
	if err != nil {
		return err
	}
	defer store.Close()
	v := view.New(defaultAgentID)
	for e, err := range store.Read(ctx, defaultAgentID, 0, 0) {
		if err == nil {
			err = v.Apply(e)
		}
		if err != nil {
			return err
		}
	}
	vectors.Store = store
	index, indexes := &semantic.Vectors{Vectors: vectors, OnLag: func(string) {}, InProcess: true}, []*search.Index{search.NewIndex(v)}
	for i, variant := range ablationVariants {
		weights := search.Standard
		variant.modifyWeights(&weights)
		for _, question := range c.questions {
			q := search.Query{Text: question.Query, Zone: time.UTC, Limit: 20, Weights: &weights, CollapseDuplicates: true}
			q.Now, q.Known, q.History = memory.At(time.Now(), memory.Always), memory.Forever, true
			if askedAt, err := time.Parse(time.RFC3339, question.AskedAt); err == nil {
				q.Known, q.History = memory.At(askedAt, memory.Forever), false
			}
			for _, t := range scores[i] {
				var hits [][]string
				withIndexes := func(callback func([]*search.Index) error) error { return callback(indexes) }
				_ = search.Find(withIndexes, &q, func(_ []*search.Index, found []search.Hit) error {
					for _, hit := range found {
						hits = append(hits, v.Version(hit.Version).Tags)
					}
					return nil
				})
				t.addScores(c.dataset, question, hits)
				q.Semantic = index.Score(ctx, nil, &q, func(failure error) { err = failure })
			}
		}
	}
	return err
}

// cachingEmbedder caches vectors by text, so that each text is embedded once across all variants.
type cachingEmbedder struct {
	*local.Model
	mu    sync.Mutex
	cache map[string][]float32
}

func (r *cachingEmbedder) Embed(ctx context.Context, texts []string) (vectors [][]float32, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, text := range texts {
		if r.cache[text] == nil {
			embedded, err := r.Model.Embed(ctx, []string{text})
			if err != nil {
				return nil, err
			}
			r.cache[text] = embedded[0]
		}
		vectors = append(vectors, slices.Clone(r.cache[text]))
	}
	return vectors, nil
}
