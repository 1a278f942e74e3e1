package local

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local/bert"
)

// Role is the function of a model. A model directory has at most one model for each role.
type Role string

// The roles of a model.
const (
	Embedder   Role = "embedder"
	Reranker   Role = "reranker"
	Classifier Role = "judge"
)

// Manifest describes an installed model.
type Manifest struct {
	Name          string `json:"name"`
	Role          Role   `json:"role"`
	SHA256        string `json:"sha256"`
	QueryPrefix   string `json:"query_prefix,omitempty"`
	PassagePrefix string `json:"passage_prefix,omitempty"`
	// EnglishOnly is nil in a manifest that the first release wrote.
	EnglishOnly *bool `json:"english_only,omitempty"`
}

// ModelDirectory is the path of a directory of installed models. Each model is in a subdirectory named after its checksum, so that a running
// process keeps its files when another model is pulled.
type ModelDirectory string

func (s ModelDirectory) manifestPath(role Role) string {
	return filepath.Join(string(s), string(role)+".json")
}
func (s ModelDirectory) modelPath(m Manifest) string { return filepath.Join(string(s), m.SHA256) }

// Installed returns the manifest of the model for role, or an error that wraps fs.ErrNotExist.
func (s ModelDirectory) Installed(role Role) (m Manifest, err error) {
	if s == "" {
		return m, fs.ErrNotExist
	}
	data, err := os.ReadFile(s.manifestPath(role))
	if err == nil && (json.Unmarshal(data, &m) != nil || len(m.SHA256) != 2*sha256.Size) {
		err = fmt.Errorf("%s is corrupt; run memanto-mcp model pull", s.manifestPath(role))
	}
	return m, err
}

// Source specifies the model to install.
type Source struct {
	// Model is a directory, or the name of a model in the catalog.
	Model string
	// Hub is the URL of Hugging Face or of a mirror.
	Hub string
	// Progress, if set, returns a writer that receives the weights as they download. size is -1 if unknown.
	Progress func(size int64) io.Writer
}

// Pull installs the model in from and assigns it to its role. A failure leaves the role assignments unchanged.
func (s ModelDirectory) Pull(ctx context.Context, from Source) (Manifest, error) {
	m, err := s.download(ctx, from)
	if err != nil {
		return Manifest{}, err
	}
	return m, s.assignRole(m)
}

// assignRole writes the manifest that makes m the model for its role.
func (s ModelDirectory) assignRole(m Manifest) error {
	manifest, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return writeFileAtomic(s.manifestPath(m.Role), manifest)
}

// writeFileAtomic replaces path with data, so that another process never reads a partial file.
func writeFileAtomic(path string, data []byte) error {
	tempFile, err := os.CreateTemp(filepath.Dir(path), "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(tempFile.Name())
	_, err = tempFile.Write(data)
	if err := errors.Join(err, tempFile.Sync(), tempFile.Close()); err != nil {
		return err
	}
	return os.Rename(tempFile.Name(), path)
}

// download copies, verifies and packs the files of a model, without changing the role assignments.
func (s ModelDirectory) download(ctx context.Context, from Source) (Manifest, error) {
	var entry catalogEntry
	if info, err := os.Stat(from.Model); err != nil || !info.IsDir() {
		if entry, err = findCatalogEntry(from.Model); err != nil {
			return Manifest{}, err
		}
	}
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return Manifest{}, err
	}
	staging, err := os.MkdirTemp(string(s), "pull-")
	if err != nil {
		return Manifest{}, err
	}
	defer os.RemoveAll(staging)

	var sum string
	files := listModelFiles(from, entry)
	for _, file := range files {
		if sum, err = s.copyFile(ctx, from, entry, file, staging); err != nil {
			return Manifest{}, fmt.Errorf("get %s: %w", file, err)
		}
		if entry.name != "" && sum != entry.checksum(file) {
			return Manifest{}, fmt.Errorf("%s of %s has the wrong checksum; nothing was installed", file, entry.name)
		}
	}
	for _, p := range catalog {
		if p.weights == sum {
			entry = p
		}
	}
	return s.install(staging, files, Manifest{
		Name: cmp.Or(entry.name, filepath.Base(from.Model)), Role: Embedder, SHA256: sum,
		QueryPrefix: entry.queryPrefix, PassagePrefix: entry.passagePrefix,
	})
}

// listModelFiles returns the file names of a model, with the weights last.
func listModelFiles(from Source, entry catalogEntry) []string {
	hasVocabulary := entry.tokenizer == ""
	if entry.name == "" {
		_, err := os.Stat(filepath.Join(from.Model, bert.VocabularyFile))
		hasVocabulary = err == nil
	}
	if hasVocabulary {
		return []string{bert.ConfigFile, bert.VocabularyFile, bert.WeightsFile}
	}
	return []string{bert.ConfigFile, bert.TokenizerFile, bert.WeightsFile}
}

func (s ModelDirectory) install(staging string, files []string, m Manifest) (Manifest, error) {
	model, err := bert.Load(staging)
	if err != nil {
		return Manifest{}, err
	}
	m.Role = detectRole(model)
	// The only other supported tokenizer.json is RoBERTa's. Only one WordPiece vocabulary is known to be English.
	m.EnglishOnly = new(!model.HasMultilingualTokens() && (files[1] == bert.TokenizerFile || hasEnglishVocabulary(staging)))
	if err := errors.Join(model.Close(), os.MkdirAll(s.modelPath(m), 0o700)); err != nil {
		return Manifest{}, err
	}
	for _, file := range append(files, bert.PackedFile) {
		if err := os.Rename(filepath.Join(staging, file), filepath.Join(s.modelPath(m), file)); err != nil {
			return Manifest{}, err
		}
	}
	return m, nil
}

func detectRole(model *bert.Model) Role {
	switch {
	case model.LabelIndex(contradictionLabel) >= 0:
		return Classifier
	case model.IsCrossEncoder():
		return Reranker
	}
	return Embedder
}

func hasEnglishVocabulary(dir string) bool {
	return hasChecksum(filepath.Join(dir, bert.VocabularyFile), uncasedVocabulary)
}

// copyFile copies one file into staging and returns its checksum.
func (s ModelDirectory) copyFile(ctx context.Context, from Source, entry catalogEntry, file, staging string) (string, error) {
	in, size, err := s.openSource(ctx, from, entry, file)
	if err != nil {
		return "", err
	}
	defer in.Close()
	out, err := os.Create(filepath.Join(staging, file))
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	sinks := []io.Writer{out, hash}
	if from.Progress != nil && file == bert.WeightsFile {
		sinks = append(sinks, from.Progress(size))
	}
	_, err = io.Copy(io.MultiWriter(sinks...), in)
	return hex.EncodeToString(hash.Sum(nil)), errors.Join(err, out.Sync(), out.Close())
}

func (s ModelDirectory) openSource(ctx context.Context, from Source, entry catalogEntry, file string) (io.ReadCloser, int64, error) {
	if entry.name == "" {
		in, err := os.Open(filepath.Join(from.Model, file))
		return in, -1, err
	}
	if cachedPath := filepath.Join(s.modelPath(Manifest{SHA256: entry.weights}), file); hasChecksum(cachedPath, entry.checksum(file)) {
		in, err := os.Open(cachedPath)
		return in, -1, err
	}
	address := strings.TrimRight(cmp.Or(from.Hub, "https://huggingface.co"), "/") + "/" + entry.name + "/resolve/" + entry.revision + "/" + file
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, 0, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, 0, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, 0, errors.Join(fmt.Errorf("%s returned %s", req.URL.Host, resp.Status), resp.Body.Close())
	}
	return resp.Body, resp.ContentLength, nil
}

func hasChecksum(path, expected string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return err == nil && hex.EncodeToString(hash.Sum(nil)) == expected
}
