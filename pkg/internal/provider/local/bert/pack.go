package bert

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/simd"
)

// The name suffixes of the two sections of a quantised tensor.
const (
	levelsSuffix = ".levels"
	scalesSuffix = ".scales"
	wordsTensor  = "embeddings.word_embeddings.weight"
)

// pack reads the original model files in dir and quantises the weights.
func pack(dir string) (*packedModel, error) {
	p := &packedModel{sections: map[string][]byte{}}
	data, err := os.ReadFile(filepath.Join(dir, ConfigFile))
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(data, &p.Config) != nil || !p.Config.isSupported() {
		return nil, errUnsupported
	}
	if err := packTokenizer(p, dir); err != nil {
		return nil, err
	}
	if _, err := openTokenizer(p); err != nil {
		return nil, err
	}
	file, err := os.Open(filepath.Join(dir, WeightsFile))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	original, err := readWeights(file)
	if err != nil {
		return nil, err
	}
	for name, t := range original.tensors {
		if err := packTensor(p, original, name, t); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return p, nil
}

func packTensor(p *packedModel, from *weights, name string, t tensor) error {
	if t.Type != "F32" {
		return nil
	}
	isDense := strings.HasPrefix(name, "encoder.") || strings.HasSuffix(name, "dense.weight")
	if len(t.Shape) != 2 || name != wordsTensor && !isDense {
		values := make([]float32, t.count())
		p.sections[name] = bytesOf(values)
		return from.readAt(values, t.Offsets[0])
	}
	rows, width := t.Shape[0], t.Shape[1]
	if rows <= 0 || width <= 0 || rows*width != t.count() {
		return errors.New("tensor shape does not match its data size")
	}
	read := func(first int, values []float32) error {
		return from.readAt(values, t.Offsets[0]+int64(first*width)*floatBytes)
	}
	quantise := simd.PackLinear
	if name == wordsTensor {
		quantise = packRows
	}
	levels, scales, err := quantise(width, rows, read)
	p.sections[name+levelsSuffix], p.sections[name+scalesSuffix] = bytesOf(levels), bytesOf(scales)
	return err
}

// packRows quantises an embedding table, with one scale per row.
func packRows(width, rows int, read func(first int, values []float32) error) ([]int8, []float32, error) {
	const batch = 256
	levels, scales, values := make([]int8, rows*width), make([]float32, rows), make([]float32, batch*width)
	for row := range rows {
		if row%batch == 0 {
			if err := read(row, values[:min(batch, rows-row)*width]); err != nil {
				return nil, nil, err
			}
		}
		scales[row] = simd.QuantizeBytes(levels[row*width:], values[row%batch*width:][:width])
	}
	return levels, scales, nil
}
