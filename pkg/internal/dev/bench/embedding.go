package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local"
)

const (
	embeddingSampleStride = 20 // sample every 20th ObliQA passage
	embeddingRoundCount   = 3
)

// measureEmbedding times the same model on the same texts, in this process and on ONNX Runtime. The runners alternate, and the
// fastest round of each is reported.
func (b *bench) measureEmbedding() error {
	collections, err := b.loadCollections(obliqaDataset)
	if err != nil || len(collections) == 0 || !b.withPeers {
		return errors.Join(err, errors.New("this section requires -data and -peers"))
	}
	sample := &corpus{dir: b.newTempDir()}
	for chunk := range slices.Chunk(collections[0].memories, embeddingSampleStride) {
		sample.texts = append(sample.texts, chunk[0].Content)
	}
	model, err := local.ModelDirectory(filepath.Join(b.toolsDir, "models", b.newMiniLMSystem().modelSet)).Open(local.Embedder)
	if err != nil {
		return err
	}
	runners := []struct {
		name string
		run  func() (float64, error)
	}{
		{"memanto-mcp", func() (float64, error) {
			start := time.Now()
			_, err := model.Embed(context.Background(), sample.texts)
			return time.Since(start).Seconds(), err
		}},
		{"ONNX Runtime, one text at a time", func() (float64, error) { return b.embedWithONNX(sample, "1", "256") }},
		{"ONNX Runtime, in sorted batches of 16", func() (float64, error) { return b.embedWithONNX(sample, "16", "256") }},
	}
	best := make([]float64, len(runners))
	for range embeddingRoundCount {
		for i, runner := range runners {
			seconds, err := runner.run()
			if err != nil {
				return err
			}
			best[i] = max(best[i], float64(len(sample.texts))/seconds)
		}
	}
	rows := table{{"", "texts a second", "ours, against it"}}
	for i, runner := range runners {
		rows = append(rows, []string{runner.name, fmt.Sprintf("%.0f", best[i]), fmt.Sprintf("%.2f×", best[0]/best[i])})
	}
	return b.publishTables("", rows)
}

// embedWithONNX writes the vectors of c to vectorsFile, and returns the elapsed seconds, excluding model loading.
func (b *bench) embedWithONNX(c *corpus, settings ...string) (float64, error) {
	if err := c.writeTextsFile(); err != nil {
		return 0, err
	}
	args := append([]string{filepath.Join(b.sourceDir, "peers", "embed.py"), c.textsFile(), c.vectorsFile()}, settings...)
	out, err := b.newPythonCommand(c.dir, "python", args...).Output()
	if err != nil {
		return 0, fmt.Errorf("embed.py: %w", err)
	}
	return strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
}
