package simd

import (
	"fmt"
	"math"
)

// A tile of tileRows by panelWidth sums fills the registers of the widest kernel.
const (
	tileRows   = 4
	panelWidth = 64
)

// Linear is a dense layer whose weights are kept as int8, with a scale for each output.
type Linear struct {
	In, Out int

	// panels holds panelWidth outputs at a time, and within those, two inputs
	// at a time: the order in which a multiply-add of pairs reads them.
	panels       []int8
	scales, bias []float32
}

func checkSizes(in, out int) error {
	if in <= 0 || in%Lane != 0 || in > MaxDepth || out <= 0 || out%panelWidth != 0 {
		return fmt.Errorf("a layer of %d by %d is not supported: sizes must be multiples of %d, up to %d", in, out, panelWidth, MaxDepth)
	}
	return nil
}

// PackLinear quantises a layer's weights for NewLinear, the same for every
// processor. read fills rows with the weights of the outputs from first on.
func PackLinear(in, out int, read func(first int, rows []float32) error) (panels []int8, scales []float32, err error) {
	if err := checkSizes(in, out); err != nil {
		return nil, nil, err
	}
	panels, scales = make([]int8, in*out), make([]float32, out)
	weights, quantized := make([]float32, panelWidth*in), make([]int16, in)
	for o := range out {
		if o%panelWidth == 0 {
			if err := read(o, weights); err != nil {
				return nil, nil, err
			}
		}
		scales[o] = active.quantize(quantized, weights[o%panelWidth*in:][:in], math.MaxInt8)
		column := panels[o/panelWidth*panelWidth*in+o%panelWidth*2:]
		for k := 0; k < in; k += 2 {
			column[k*panelWidth], column[k*panelWidth+1] = int8(quantized[k]), int8(quantized[k+1])
		}
	}
	return panels, scales, nil
}

// NewLinear returns the layer that PackLinear packed. It only ever reads the slices.
func NewLinear(in int, panels []int8, scales, bias []float32) (*Linear, error) {
	out := len(bias)
	return &Linear{In: in, Out: out, panels: panels[:in*out], scales: scales[:out], bias: bias}, checkSizes(in, out)
}

// Scratch is Apply's working memory. The zero value is ready for one goroutine to use.
type Scratch struct {
	quantized []int16
	scales    []float32
	sums      [tileRows * panelWidth]int32
}

// Apply sets each row of out to the layer's output for that row of x. A row's
// result does not depend on the other rows.
func (l *Linear) Apply(out, x []float32, s *Scratch) {
	rows := len(x) / l.In
	if size := (rows + tileRows) * l.In; len(s.quantized) < size {
		s.quantized = make([]int16, size)
	}
	s.scales = s.scales[:0]
	for r := range rows {
		s.scales = append(s.scales, Quantize(s.quantized[r*l.In:], x[r*l.In:][:l.In]))
	}
	for col := 0; col < l.Out; col += panelWidth {
		panel := l.panels[col*l.In:][:panelWidth*l.In]
		for top := 0; top < rows; top += tileRows {
			active.tile(&s.sums, s.quantized[top*l.In:][:tileRows*l.In], l.In, panel)
			for r := top; r < min(rows, top+tileRows); r++ {
				active.rescale(out[r*l.Out+col:][:panelWidth], s.sums[(r-top)*panelWidth:], l.scales[col:], l.bias[col:], s.scales[r])
			}
		}
	}
}
