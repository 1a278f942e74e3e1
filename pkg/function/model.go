package function

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local"
)

// EmbedModels returns the names that BundleModel takes, the default first.
func EmbedModels() []string { return local.EmbedderNames() }

// BundleModel writes a quantized embedding model to a new directory that a function can use as MEMANTO_MODELS. The download is
// verified against its SHA-256, and cached in MEMANTO_MODELS or else in the user's cache directory.
func BundleModel(ctx context.Context, name, dir string) error {
	env := config.FromEnvironment()
	kept := env.Models
	if kept == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("set MEMANTO_MODELS to a directory for the download: %w", err)
		}
		kept = filepath.Join(cache, "memanto-mcp", "models")
	}
	return local.ModelDirectory(kept).Bundle(ctx, local.Source{Model: name, Hub: env.Hub}, local.ModelDirectory(dir))
}
