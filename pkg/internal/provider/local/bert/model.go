// Package bert runs small BERT and RoBERTa encoders in pure Go. [Load] returns a [Model], whose Embed method computes a sentence
// embedding and whose Score method scores a pair of texts. The maintained Go runtimes need cgo or a shared library to be fast, and
// this binary has neither.
package bert

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/simd"
)

// The files of a model, as Hugging Face names them. A model has either a vocabulary or a tokenizer.
const (
	ConfigFile     = "config.json"
	VocabularyFile = "vocab.txt"
	TokenizerFile  = "tokenizer.json"
	WeightsFile    = "model.safetensors"
)

// The token counts at which a text is truncated. The multilingual sentence models are trained on half as many tokens.
const (
	maxTokens        = 256
	maxUnigramTokens = 128
)

var errUnsupported = errors.New("config.json does not describe a BERT or RoBERTa encoder with GELU and heads of 32 or 64 values")

type config struct {
	Type             string            `json:"model_type"`
	Activation       string            `json:"hidden_act"`
	Hidden           int               `json:"hidden_size"`
	IntermediateSize int               `json:"intermediate_size"`
	Heads            int               `json:"num_attention_heads"`
	Layers           int               `json:"num_hidden_layers"`
	Positions        int               `json:"max_position_embeddings"`
	VocabularySize   int               `json:"vocab_size"`
	Segments         int               `json:"type_vocab_size"`
	Epsilon          float64           `json:"layer_norm_eps"`
	Labels           map[string]string `json:"id2label"`
}

func (c *config) isRoberta() bool { return c.Type == "roberta" || c.Type == "xlm-roberta" }

// firstPosition returns the index of the first position embedding: 2 in RoBERTa, which reserves the first two for padding.
func (c *config) firstPosition() int {
	if c.isRoberta() {
		return 2
	}
	return 0
}

func (c *config) isSupported() bool {
	return (c.Type == "bert" || c.isRoberta()) && c.Activation == "gelu" && c.Positions >= maxTokens+c.firstPosition() &&
		c.Layers > 0 && c.Heads > 0 && c.Hidden > 0 && c.Hidden%(c.Heads*simd.Lane) == 0
}

type layer struct {
	query, key, value, attentionOutput, intermediate, output *simd.Linear
	afterAttention, afterFeedForward                         layerNorm
}

// Model is a loaded encoder. It is safe for concurrent use.
type Model struct {
	config
	file      *packedModel
	tokenizer tokenizer
	maxTokens int

	words               []int8
	wordScales          []float32
	positions, segments []float32
	afterEmbedding      layerNorm
	layers              []layer

	// These are nil unless the model is a cross-encoder. The classifier has a row for each label.
	pooler                     *simd.Linear
	classifier, classifierBias []float32

	passPool sync.Pool
}

// Load maps the packed model in dir. If that is missing or unusable, it packs the original files, and saves the result if dir is
// writable.
func Load(dir string) (*Model, error) {
	if m, err := loadPacked(dir); err == nil {
		return m, nil
	}
	p, err := pack(dir)
	if err != nil {
		return nil, err
	}
	inMemory, err := newModel(p)
	if err != nil || p.write(dir) != nil {
		return inMemory, err
	}
	return loadPacked(dir)
}

func loadPacked(dir string) (*Model, error) {
	p, err := openPacked(dir)
	if err != nil {
		return nil, err
	}
	m, err := newModel(p)
	if err != nil {
		return nil, errors.Join(err, p.unmap())
	}
	return m, nil
}

// Close unmaps the model's file. The model must not be used afterwards.
func (m *Model) Close() error {
	if m.file.unmap == nil {
		return nil
	}
	return m.file.unmap()
}

// IsCrossEncoder reports whether the model is intended for Score rather than Embed.
func (m *Model) IsCrossEncoder() bool { return m.pooler != nil }

// LabelIndex returns the index of the label name in Score's logits, or -1.
func (m *Model) LabelIndex(name string) int {
	for i := range m.classifierBias {
		if strings.EqualFold(m.Labels[strconv.Itoa(i)], name) {
			return i
		}
	}
	return -1
}

// HasMultilingualTokens reports whether the model has XLM-R's vocabulary, which covers a hundred languages.
func (m *Model) HasMultilingualTokens() bool { return m.file.Tokenizer == unigramKind }

func newModel(p *packedModel) (m *Model, err error) {
	m = &Model{config: p.Config, file: p, maxTokens: maxTokens}
	if m.HasMultilingualTokens() {
		m.maxTokens = maxUnigramTokens
	}
	m.tokenizer, err = openTokenizer(p)
	if err != nil {
		return nil, err
	}
	b := &tensorReader{packedModel: p}
	m.words, m.wordScales = b.quantised(wordsTensor, m.Hidden, m.VocabularySize)
	m.positions = b.floats("embeddings.position_embeddings.weight", m.Positions*m.Hidden)
	m.segments = b.floats("embeddings.token_type_embeddings.weight", max(m.Segments, 1)*m.Hidden)
	m.afterEmbedding = b.normalization("embeddings.LayerNorm")
	for i := 0; i < m.Layers && b.err == nil; i++ {
		m.layers = append(m.layers, b.layer(fmt.Sprintf("encoder.layer.%d.", i)))
	}
	pooler, classifier := "pooler.dense", "classifier"
	if m.isRoberta() {
		pooler, classifier = "classifier.dense", "classifier.out_proj"
	}
	m.classifierBias = valuesOf[float32](p.sections[classifier+".bias"])
	if len(m.classifierBias) > 0 {
		m.pooler = b.linear(pooler, m.Hidden, m.Hidden)
		m.classifier = b.floats(classifier+".weight", len(m.classifierBias)*m.Hidden)
	}
	if b.err != nil {
		return nil, b.err
	}
	return m, nil
}

// tensorReader looks up tensors, and records the first error in err.
type tensorReader struct {
	*packedModel
	err error
}

func (b *tensorReader) section(name, suffix string, size int) []byte {
	data := b.sections[name+suffix]
	if len(data) != size && b.err == nil {
		b.err = fmt.Errorf("model.safetensors has no float32 tensor %s of the size that config.json implies", name)
	}
	return data
}

func (b *tensorReader) floats(name string, count int) []float32 {
	return valuesOf[float32](b.section(name, "", count*floatBytes))
}

func (b *tensorReader) quantised(name string, width, rows int) ([]int8, []float32) {
	return valuesOf[int8](b.section(name, levelsSuffix, width*rows)), valuesOf[float32](b.section(name, scalesSuffix, rows*floatBytes))
}

func (b *tensorReader) normalization(name string) layerNorm {
	c := &b.Config
	return layerNorm{b.floats(name+".weight", c.Hidden), b.floats(name+".bias", c.Hidden), c.Epsilon}
}

func (b *tensorReader) linear(name string, in, out int) *simd.Linear {
	panels, scales := b.quantised(name+".weight", in, out)
	bias := b.floats(name+".bias", out)
	if b.err != nil {
		return nil
	}
	var linear *simd.Linear
	linear, b.err = simd.NewLinear(in, panels, scales, bias)
	return linear
}

func (b *tensorReader) layer(prefix string) layer {
	hidden, inner := b.Config.Hidden, b.Config.IntermediateSize
	return layer{
		query:            b.linear(prefix+"attention.self.query", hidden, hidden),
		key:              b.linear(prefix+"attention.self.key", hidden, hidden),
		value:            b.linear(prefix+"attention.self.value", hidden, hidden),
		attentionOutput:  b.linear(prefix+"attention.output.dense", hidden, hidden),
		afterAttention:   b.normalization(prefix + "attention.output.LayerNorm"),
		intermediate:     b.linear(prefix+"intermediate.dense", hidden, inner),
		output:           b.linear(prefix+"output.dense", inner, hidden),
		afterFeedForward: b.normalization(prefix + "output.LayerNorm"),
	}
}
