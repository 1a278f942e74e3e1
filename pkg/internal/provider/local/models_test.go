//go:build withtools

package local

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local/bert"
)

// openInstalled opens a model that `make test` has installed, and also returns its directory.
func openInstalled(t testing.TB, name string, role Role) (*Model, string) {
	t.Helper()
	models := ModelDirectory(filepath.Join(testenv.Root(), ".tools", "models", path.Base(name)))
	model, err := models.Open(role)
	if err != nil {
		t.Fatalf("%v: run make test", err)
	}
	return model, models.modelPath(model.Manifest)
}

func TestModels_MatchReferenceImplementation(t *testing.T) {
	var reference struct {
		Texts   []string
		Vectors map[string][][]float64
		Query   string
		Logits  []float64
	}
	data, err := os.ReadFile("testdata/reference.json")
	if err = errors.Join(err, json.Unmarshal(data, &reference)); err != nil || len(reference.Vectors) != 2 {
		t.Fatal("the reference does not cover the catalog", err)
	}
	for name, expectedVectors := range reference.Vectors {
		t.Run(path.Base(name), func(t *testing.T) {
			model, _ := openInstalled(t, name, Embedder)
			actual, err := model.Embed(t.Context(), reference.Texts)
			if err != nil {
				t.Fatal(err)
			}
			for i, expected := range expectedVectors {
				if cosine := computeCosine(actual[i], expected); !(cosine >= 0.998) {
					t.Errorf("%s, text %d: cosine %.4f", name, i, cosine)
				}
			}
		})
	}
	t.Run("ms-marco-MiniLM-L6-v2", func(t *testing.T) {
		reranker, _ := openInstalled(t, "ms-marco-MiniLM-L6-v2", Reranker)
		logits, err := reranker.Score(t.Context(), reference.Query, reference.Texts)
		for i, expected := range reference.Logits {
			if err != nil || !(math.Abs(float64(logits[i])-expected) < 0.2) {
				t.Fatalf("logits %v, expected %v: %v", logits, reference.Logits, err)
			}
		}
	})
}

func computeCosine(actual []float32, expected []float64) float64 {
	var dot, actualSquares, expectedSquares float64
	for j, v := range actual {
		dot += float64(v) * expected[j]
		actualSquares += float64(v * v)
		expectedSquares += expected[j] * expected[j]
	}
	return dot / math.Sqrt(actualSquares*expectedSquares)
}

func TestOpen_RepacksMissingOrCorruptPackedFile(t *testing.T) {
	good, directory := openInstalled(t, DefaultEmbedder, Embedder)
	expected, err := good.Embed(t.Context(), []string{"notice"})
	if err != nil {
		t.Fatal(err)
	}
	models := ModelDirectory(t.TempDir())
	manifest := `{"name":"m","role":"embedder","sha256":"` + good.SHA256 + `"}`
	packed := filepath.Join(models.modelPath(good.Manifest), bert.PackedFile)
	err = errors.Join(os.Mkdir(filepath.Dir(packed), 0o700), os.WriteFile(models.manifestPath(Embedder), []byte(manifest), 0o600))
	for _, file := range []string{bert.ConfigFile, bert.VocabularyFile, bert.WeightsFile} {
		err = errors.Join(err, os.Symlink(filepath.Join(directory, file), filepath.Join(filepath.Dir(packed), file)))
	}
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		model, err := models.Open(Embedder)
		if err != nil {
			t.Fatal(err)
		}
		actual, err := model.Embed(t.Context(), []string{"notice"})
		if err != nil || !slices.Equal(actual[0], expected[0]) || !model.Space().EnglishOnly {
			t.Fatalf("another vector, or another language: %v", err)
		}
		if err := os.Truncate(packed, 1<<20); err != nil {
			t.Fatal(err)
		}
	}
}

func TestPull_VerifiesChecksumAndCachesDownload(t *testing.T) {
	_, directory := openInstalled(t, DefaultEmbedder, Embedder)
	var tampered atomic.Bool
	var requests atomic.Int32
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if file := path.Base(r.URL.Path); tampered.Load() && file == bert.WeightsFile {
			_, _ = w.Write([]byte("something else"))
		} else {
			http.ServeFile(w, r, filepath.Join(directory, file))
		}
	}))
	defer hub.Close()
	models, source := ModelDirectory(t.TempDir()), Source{Model: "all-minilm-l6-v2", Hub: hub.URL}

	tampered.Store(true)
	_, err := models.Pull(t.Context(), source)
	if remaining, _ := os.ReadDir(string(models)); err == nil || !strings.Contains(err.Error(), "checksum") || len(remaining) > 0 {
		t.Fatalf("a tampered download: %v, leaving %v", err, remaining)
	}
	tampered.Store(false)
	for range 2 {
		if m, err := models.Pull(t.Context(), source); err != nil || m.Name != DefaultEmbedder || m.Role != Embedder {
			t.Fatalf("got %+v, %v", m, err)
		}
	}
	if requests.Load() != 6 {
		t.Fatalf("%d requests: the second pull should have needed none", requests.Load())
	}
}

func TestPull_ReportsInvalidModelDirectory(t *testing.T) {
	_, good := openInstalled(t, DefaultEmbedder, Embedder)
	for _, c := range []struct{ file, content, expected string }{
		{bert.ConfigFile, `{"model_type":"mpnet"}`, "does not describe a BERT"},
		{bert.VocabularyFile, "The\n[CLS]\n[SEP]\n", "uncased"},
		{bert.WeightsFile, "version https://git-lfs", "corrupt"},
		{bert.WeightsFile, "\x02\x00\x00\x00\x00\x00\x00\x00{}", "no float32 tensor"},
	} {
		t.Run(c.expected, func(t *testing.T) {
			directory, models := t.TempDir(), ModelDirectory(t.TempDir())
			files := map[string][]byte{bert.WeightsFile: nil}
			files[bert.ConfigFile], _ = os.ReadFile(filepath.Join(good, bert.ConfigFile))
			files[bert.VocabularyFile], _ = os.ReadFile(filepath.Join(good, bert.VocabularyFile))
			files[c.file] = []byte(c.content)
			for name, content := range files {
				if err := os.WriteFile(filepath.Join(directory, name), content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			_, err := models.Pull(t.Context(), Source{Model: directory})
			if _, installed := models.Installed(Embedder); err == nil || !strings.Contains(err.Error(), c.expected) || !errors.Is(installed, fs.ErrNotExist) {
				t.Errorf("%s: got %v", c.file, err)
			}
		})
	}
}

func BenchmarkEmbedQuery(b *testing.B) {
	model, _ := openInstalled(b, DefaultEmbedder, Embedder)
	for b.Loop() {
		if _, err := model.Embed(b.Context(), []string{"How much notice does the Acme contract need?"}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkEmbedPassages(b *testing.B) {
	model, _ := openInstalled(b, DefaultEmbedder, Embedder)
	passage := strings.Repeat("The supplier shall deliver the goods and bear the risk until acceptance. ", 3)
	for b.Loop() {
		if _, err := model.Embed(b.Context(), slices.Repeat([]string{passage}, 16)); err != nil {
			b.Fatal(err)
		}
	}
}
