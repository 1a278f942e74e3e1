package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local/bert"
)

// Bundle creates a world-readable model directory, to, with only the files needed to run the model in from. s caches the download, and
// its role assignments are unchanged.
func (s ModelDirectory) Bundle(ctx context.Context, from Source, to ModelDirectory) error {
	m, err := s.download(ctx, from)
	if err != nil {
		return err
	}
	packed, err := os.ReadFile(filepath.Join(s.modelPath(m), bert.PackedFile))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to.modelPath(m), 0o700); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(filepath.Join(to.modelPath(m), bert.PackedFile), packed, 0o600), to.assignRole(m)); err != nil {
		return err
	}
	return filepath.WalkDir(string(to), func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.Chmod(name, 0o755)
		}
		return os.Chmod(name, 0o644)
	})
}

// HasEmbedder reports whether the installed embedder is the model name, ignoring the publisher.
func (s ModelDirectory) HasEmbedder(name string) bool {
	m, err := s.Installed(Embedder)
	return err == nil && strings.EqualFold(path.Base(m.Name), path.Base(name))
}

// InstallBundled copies the embedder from bundled, a directory that Bundle created, unless s already has one.
func (s ModelDirectory) InstallBundled(bundled ModelDirectory) error {
	if _, err := s.Installed(Embedder); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	m, err := bundled.Installed(Embedder)
	if err != nil {
		return err
	}
	packed, err := os.ReadFile(filepath.Join(bundled.modelPath(m), bert.PackedFile))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.modelPath(m), 0o700); err != nil {
		return err
	}
	if err := writeFileAtomic(filepath.Join(s.modelPath(m), bert.PackedFile), packed); err != nil {
		return err
	}
	return s.assignRole(m)
}
