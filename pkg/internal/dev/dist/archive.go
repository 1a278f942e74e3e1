package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	launcher = ".claude-plugin/launch.sh"
	options  = ".claude-plugin/options.sh" // which the launcher reads
)

// archive maps each path in a zip file to its contents.
type archive map[string]func() ([]byte, error)

func readSourceFile(path string) func() ([]byte, error) {
	return func() ([]byte, error) { return os.ReadFile(path) }
}

// include adds files and directories of the checkout under their own paths.
func (a archive) include(roots ...string) (err error) {
	for _, root := range roots {
		err = errors.Join(err, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				a[filepath.ToSlash(path)] = readSourceFile(path)
			}
			return err
		}))
	}
	return err
}

// write sets a fixed modification time on every file, so that the archive is reproducible.
func (a archive) write(path string) error {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(a)) {
		data, err := a[name]()
		if err != nil {
			return err
		}
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
		if header.SetMode(0o644); name == launcher || strings.HasPrefix(name, "server/") {
			header.SetMode(0o755)
		}
		file, err := w.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := file.Write(data); err != nil {
			return err
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	return os.WriteFile(path, packed.Bytes(), 0o644)
}
