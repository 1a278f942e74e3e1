package vector

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// randomEmbedder gives each text a random direction plus a component that all texts share.
type randomEmbedder struct {
	width  int
	common float32
}

func (r randomEmbedder) Embed(_ context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		source := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(text))), 0))
		for range r.width {
			vectors[i] = append(vectors[i], float32(source.NormFloat64())+r.common)
		}
	}
	return vectors, nil
}

func computeSimilarities(t *testing.T, stored, querySpace *Space, texts []string, query string) ([]float32, error) {
	t.Helper()
	encoded, err := stored.Encode(t.Context(), texts)
	probe, probeErr := querySpace.EmbedQuery(t.Context(), query)
	var table Table
	for i, data := range encoded {
		err = errors.Join(err, table.Add(i, data))
	}
	if err != nil || probeErr != nil {
		t.Fatal(err, probeErr)
	}
	out := slices.Repeat([]float32{Unknown}, len(texts))
	return out, table.Compare(probe, out)
}

func TestCompare_NormalizesBaselineToZero(t *testing.T) {
	texts := make([]string, 2*minBlocksPerWorker*blockRows+7)
	for i := range texts {
		texts[i] = fmt.Sprint("text ", i)
	}
	for _, common := range []float32{0, 1.7} {
		space, last := &Space{Embedder: randomEmbedder{300, common}}, len(texts)-1
		got, err := computeSimilarities(t, space, space, texts, texts[last])
		if err != nil || math.Abs(float64(got[last])-1) > 0.01 || slices.Max(got[:last]) > 0.4 || slices.Min(got) < -0.4 {
			t.Errorf("common %v: own %v, others %v to %v, %v", common, got[last], slices.Min(got), slices.Max(got[:last]), err)
		}
	}
}

func TestCompare_RejectsDifferentDimension(t *testing.T) {
	_, err := computeSimilarities(t, &Space{Embedder: randomEmbedder{width: 64}}, &Space{Embedder: randomEmbedder{width: 32}}, []string{"a"}, "a")
	if !errors.Is(err, ErrMismatch) {
		t.Errorf("compare: %v", err)
	}
	for _, data := range [][]byte{nil, {0, 0}, {32, 0, 1, 2, 3}} {
		if err := new(Table).Add(0, data); !errors.Is(err, ErrMismatch) {
			t.Errorf("add %v: %v", data, err)
		}
	}
}

func TestSplitPassages_BoundsLengthAndPreservesText(t *testing.T) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	for _, unit := range []string{"A short sentence. ", "word ", "通知期", "x", "line\n\n"} {
		text := strings.Repeat(unit, 500) + "The end."
		parts := splitPassages(text)
		if squeeze(strings.Join(parts, "")) != squeeze(text) ||
			slices.ContainsFunc(parts, func(p string) bool { return len(p) > maxUnsplitBytes || !utf8.ValidString(p) }) {
			t.Errorf("%q was split into %q", unit, parts)
		}
	}
}
