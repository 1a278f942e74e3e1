package bert

import (
	"math"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/simd"
)

// Embed returns the mean of the token vectors of text. It is not normalized.
func (m *Model) Embed(text string) []float32 {
	p := m.tokenize(text)
	defer m.passPool.Put(p)
	p.run(len(p.ids))
	mean, weight := make([]float32, m.Hidden), 1/float32(len(p.ids))
	for token := range slices.Chunk(p.state, m.Hidden) {
		for i, v := range token {
			mean[i] += v * weight
		}
	}
	return mean
}

// Score returns a cross-encoder's logit for each label, for the pair first and second.
func (m *Model) Score(first, second string) []float32 {
	p, split := m.tokenizePair(first, second)
	defer m.passPool.Put(p)
	p.run(split)
	pooled := p.update[:m.Hidden]
	m.pooler.Apply(pooled, p.state[:m.Hidden], &p.scratch)
	logits := slices.Clone(m.classifierBias)
	for i, v := range pooled {
		v = float32(math.Tanh(float64(v)))
		for label := range logits {
			logits[label] += m.classifier[label*m.Hidden+i] * v
		}
	}
	return logits
}

// Tokens returns the token ids for texts, which is one text or a pair.
func (m *Model) Tokens(texts ...string) []int32 {
	if len(texts) == 1 {
		return m.tokenize(texts[0]).ids
	}
	p, _ := m.tokenizePair(texts[0], texts[1])
	return p.ids
}

// forwardPass holds the buffers for one input. Its matrices have a row for each token.
type forwardPass struct {
	*Model
	ids                                   []int32
	state, update, inner                  []float32
	queries, keys, values, contextVectors []float32
	keysByColumn, attention               []float32
	scratch                               simd.Scratch
}

func (m *Model) newPass() *forwardPass {
	p, ok := m.passPool.Get().(*forwardPass)
	if !ok {
		p = &forwardPass{Model: m}
	}
	p.ids = append(p.ids[:0], m.tokenizer.specialTokens().first)
	return p
}

func (m *Model) tokenize(text string) *forwardPass {
	p := m.newPass()
	p.appendText(text, m.maxTokens)
	return p
}

// tokenizePair also returns the index at which the second segment starts. RoBERTa has no segments, and doubles the separator instead.
func (m *Model) tokenizePair(first, second string) (p *forwardPass, split int) {
	p = m.newPass()
	p.appendText(first, m.maxTokens/2)
	split = len(p.ids)
	if m.isRoberta() {
		p.ids = append(p.ids, m.tokenizer.specialTokens().separator)
	}
	p.appendText(second, m.maxTokens)
	if m.Segments < 2 {
		split = len(p.ids)
	}
	return p, split
}

func (p *forwardPass) appendText(text string, limit int) {
	p.ids = append(p.tokenizer.encode(p.ids, text, limit-1), p.tokenizer.specialTokens().separator)
}

func resize(n int, buffers ...*[]float32) {
	for _, b := range buffers {
		*b = slices.Grow((*b)[:0], n)[:n]
	}
}

// run computes the last layer's output into state. Tokens from index split on are the second segment.
func (p *forwardPass) run(split int) {
	tokens, width := len(p.ids), p.Hidden
	resize(tokens*width, &p.state, &p.update, &p.queries, &p.keys, &p.values, &p.contextVectors)
	resize(tokens*p.IntermediateSize, &p.inner)
	for t, id := range p.ids {
		row, scale := p.state[t*width:][:width], p.wordScales[id]
		for i, level := range p.words[int(id)*width:][:width] {
			row[i] = float32(level) * scale
		}
		position := p.positions[(p.firstPosition()+t)*width:][:width]
		segment := p.segments[:width]
		if t >= split {
			segment = p.segments[width:]
		}
		for i, v := range segment {
			p.update[t*width+i] = v + position[i]
		}
	}
	p.afterEmbedding.addAndApply(p.state, p.update)

	for _, l := range p.layers {
		l.query.Apply(p.queries, p.state, &p.scratch)
		l.key.Apply(p.keys, p.state, &p.scratch)
		l.value.Apply(p.values, p.state, &p.scratch)
		p.computeAttention()
		l.attentionOutput.Apply(p.update, p.contextVectors, &p.scratch)
		l.afterAttention.addAndApply(p.state, p.update)

		l.intermediate.Apply(p.inner, p.state, &p.scratch)
		simd.GELU(p.inner)
		l.output.Apply(p.update, p.inner, &p.scratch)
		l.afterFeedForward.addAndApply(p.state, p.update)
	}
}

// computeAttention computes multi-head self-attention into contextVectors.
func (p *forwardPass) computeAttention() {
	tokens, width, headWidth := len(p.ids), p.Hidden, p.Hidden/p.Heads
	padded := (tokens + simd.Lane - 1) / simd.Lane * simd.Lane
	resize(padded, &p.attention)
	resize(padded*headWidth, &p.keysByColumn)
	clear(p.keysByColumn)
	scale := float32(1 / math.Sqrt(float64(headWidth)))
	for head := 0; head < width; head += headWidth {
		for t := range tokens {
			for i, v := range p.keys[t*width+head:][:headWidth] {
				p.keysByColumn[i*padded+t] = v * scale
			}
		}
		for pos := head; pos < len(p.contextVectors); pos += width {
			for t := 0; t < padded; t += simd.Lane {
				simd.Combine((*[simd.Lane]float32)(p.attention[t:]), p.queries[pos:][:headWidth], p.keysByColumn[t:], padded)
			}
			simd.Softmax(p.attention, tokens)
			for i := 0; i < headWidth; i += simd.Lane {
				simd.Combine((*[simd.Lane]float32)(p.contextVectors[pos+i:]), p.attention[:tokens], p.values[head+i:], width)
			}
		}
	}
}

type layerNorm struct {
	gain, bias []float32
	epsilon    float64
}

// addAndApply sets each row of state to the layer norm of that row plus update's.
func (n layerNorm) addAndApply(state, update []float32) {
	width := len(n.gain)
	for pos := 0; pos < len(state); pos += width {
		row, added, gain, bias := state[pos:][:width], update[pos:][:width], n.gain[:width], n.bias[:width]
		var sum, squares float32
		for i, v := range added {
			v += row[i]
			row[i], sum, squares = v, sum+v, squares+v*v
		}
		mean := sum / float32(width)
		inverseStdDev := float32(1 / math.Sqrt(float64(max(0, squares/float32(width)-mean*mean))+n.epsilon))
		for i, v := range row {
			row[i] = (v-mean)*inverseStdDev*gain[i] + bias[i]
		}
	}
}
