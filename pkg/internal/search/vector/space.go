// Package vector embeds text as int8-quantized vectors and compares them by exhaustive search.
package vector

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/simd"
)

// Embedder is an embedding model.
type Embedder interface {
	// Embed returns one vector for each text, in order.
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

// Space is the vector space of one embedding model. It is safe for concurrent use.
type Space struct {
	// Name is stored with each vector. Vectors of different names are never compared.
	Name     string
	Embedder Embedder
	// EnglishOnly is set if the model supports only English.
	EnglishOnly bool
	// QueryPrefix and PassagePrefix are prepended to the inputs of models that are trained with such prefixes.
	QueryPrefix, PassagePrefix string

	baseline atomic.Pointer[float32]
}

// An encoded vector is its width as a uint16 and then, for each passage, a
// float32 scale and that many int8 values, all little-endian.
const (
	widthBytes = 2
	scaleBytes = 4
)

// Encode returns the stored form of each text.
func (s *Space) Encode(ctx context.Context, texts []string) ([][]byte, error) {
	var inputs []string
	var textIndexes []int
	for i, text := range texts {
		for _, passage := range splitPassages(text) {
			inputs, textIndexes = append(inputs, s.PassagePrefix+passage), append(textIndexes, i)
		}
	}
	vectors, err := s.embed(ctx, inputs)
	if err != nil {
		return nil, err
	}
	encoded := make([][]byte, len(texts))
	for i, v := range vectors {
		data := encoded[textIndexes[i]]
		if data == nil {
			data = binary.LittleEndian.AppendUint16(make([]byte, 0, widthBytes+scaleBytes+len(v)), uint16(len(v)))
		}
		quantized := make([]int8, len(v))
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(simd.QuantizeBytes(quantized, v)))
		for _, value := range quantized {
			data = append(data, byte(value))
		}
		encoded[textIndexes[i]] = data
	}
	return encoded, nil
}

// QueryVector is an embedded query.
type QueryVector struct {
	quantized     []int16
	scale, offset float32 // convert a dot product to a similarity
}

// The cosine similarity of unrelated texts is near 0 for some models and above 0.7 for others. These texts measure that
// baseline, so that one threshold applies to all models.
var (
	unrelatedQueries  = []string{"How tall do sunflowers grow?", "violin lessons"}
	unrelatedPassages = []string{"The tenant pays for water.", "A cold front arrives on Tuesday.", "The printer is out of toner."}
)

const maxBaseline = 0.85

// EmbedQuery embeds query. Its first call also measures the model's baseline similarity.
func (s *Space) EmbedQuery(ctx context.Context, query string) (*QueryVector, error) {
	inputs := []string{s.QueryPrefix + truncateQuery(query)}
	baseline := s.baseline.Load()
	if baseline == nil {
		for _, text := range unrelatedQueries {
			inputs = append(inputs, s.QueryPrefix+text)
		}
		for _, text := range unrelatedPassages {
			inputs = append(inputs, s.PassagePrefix+text)
		}
	}
	vectors, err := s.embed(ctx, inputs)
	if err != nil {
		return nil, err
	}
	if baseline == nil {
		split := 1 + len(unrelatedQueries)
		baseline = new(min(max(meanCosine(vectors[1:split], vectors[split:]), 0), maxBaseline))
		s.baseline.Store(baseline)
	}
	p := &QueryVector{quantized: make([]int16, len(vectors[0])), offset: *baseline / (1 - *baseline)}
	p.scale = simd.Quantize(p.quantized, vectors[0]) / (1 - *baseline)
	return p, nil
}

// embed returns unit vectors, padded with zeros to a multiple of simd.Lane.
func (s *Space) embed(ctx context.Context, inputs []string) ([][]float32, error) {
	vectors, err := s.Embedder.Embed(ctx, inputs)
	if err != nil {
		return nil, err
	}
	for i, v := range vectors {
		v = append(slices.Clip(v), make([]float32, -len(v)&(simd.Lane-1))...)
		if vectors[i] = v; len(v) == 0 || len(v) > simd.MaxDepth || len(v) != len(vectors[0]) {
			return nil, fmt.Errorf("model %s must return vectors of one dimension, at most %d", s.Name, simd.MaxDepth)
		}
		if length := float32(math.Sqrt(float64(dot(v, v)))); length > 0 {
			for j := range v {
				v[j] /= length
			}
		}
	}
	return vectors, nil
}

func dot(a, b []float32) (sum float32) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

func meanCosine(queries, passages [][]float32) (mean float32) {
	for _, a := range queries {
		for _, b := range passages {
			mean += dot(a, b) / float32(len(queries)*len(passages))
		}
	}
	return mean
}

// Similarities embeds query and texts, and returns the same similarities as Table.Compare.
func (s *Space) Similarities(ctx context.Context, query string, texts []string) ([]float32, error) {
	probe, err := s.EmbedQuery(ctx, query)
	if err != nil {
		return nil, err
	}
	encoded, err := s.Encode(ctx, texts)
	if err != nil {
		return nil, err
	}
	var table Table
	for i, data := range encoded {
		if err := table.Add(i, data); err != nil {
			return nil, err
		}
	}
	similarities := make([]float32, len(texts))
	return similarities, table.Compare(probe, similarities)
}
