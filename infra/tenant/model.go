package tenant

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/memanto-mcp/memanto-mcp/pkg/function"
)

const (
	localIndex = "local"
	// modelDirectory is relative to the function's binary, which is in Lambda's working directory.
	modelDirectory = "models"
)

func (b *builder) bundlesModel(p functionSpec) bool { return p.needsModel && b.Index == localIndex }

func (b *builder) modelSettings(p functionSpec) variables {
	if !b.bundlesModel(p) {
		return nil
	}
	return variables{"MEMANTO_MODELS": modelDirectory}
}

func (b *builder) bundleModel(p functionSpec, dir string) error {
	if !b.bundlesModel(p) {
		return nil
	}
	if err := function.BundleModel(context.Background(), b.EmbedModel, filepath.Join(dir, modelDirectory)); err != nil {
		return fmt.Errorf("bundling %s for index=local: %w", b.EmbedModel, err)
	}
	return nil
}

// allowInlineEmbedding lets the endpoint store vectors that the indexer has not computed yet, so that semantic search finds a
// new memory immediately.
func (b *builder) allowInlineEmbedding() statements {
	if b.Index != localIndex {
		return nil
	}
	return b.allowIndexing()
}
