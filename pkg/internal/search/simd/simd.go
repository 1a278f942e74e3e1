// Package simd implements the inner loops of embedding and vector search, in portable Go and in assembly for amd64 and arm64.
// The integer kernels return the same result on every processor.
package simd

import "math"

// MaxLevel is the largest magnitude that Quantize produces. With it, a sum of
// MaxDepth products with int8 values cannot overflow an int32.
const (
	MaxLevel = 4095
	MaxDepth = 4096
)

// Lane is the number that every vector's length must be a multiple of.
const Lane = 32

// kernels is the set of implementations for one instruction set.
type kernels struct {
	name     string
	dots     func(out []int32, query []int16, rows []int8)
	tile     func(out *[tileRows * panelWidth]int32, x []int16, depth int, panel []int8)
	combine  func(out *[Lane]float32, weights, rows []float32, stride int)
	quantize func(out []int16, x []float32, top float32) float32
	rescale  func(out []float32, sums []int32, scales, bias []float32, scale float32)
	gelu     func(x []float32)
	softmax  func(x []float32)
}

var portable = kernels{"portable", dotsGo, tileGo, combineGo, quantizeGo, rescaleGo, geluGo, softmaxGo}

// active is the fastest kernel set that the processor supports.
var active = listSupportedKernels()[0]

// Dots sets out[i] to the dot product of query with the i-th of the consecutive rows.
func Dots(out []int32, query []int16, rows []int8) {
	if len(out) > 0 {
		active.dots(out, checkLaneMultiple(query), rows[:len(out)*len(query)])
	}
}

// Combine sets out to the sum of weights[i] times the Lane values at rows[i*stride].
func Combine(out *[Lane]float32, weights, rows []float32, stride int) {
	active.combine(out, weights, rows[:(len(weights)-1)*stride+Lane], stride)
}

// Quantize rounds x to integers, and returns the scale that turns them back into x.
func Quantize(out []int16, x []float32) float32 {
	return active.quantize(out[:len(x)], checkLaneMultiple(x), MaxLevel)
}

// GELU applies that activation function in place, to within 0.001.
func GELU(x []float32) { active.gelu(checkLaneMultiple(x)) }

// Softmax replaces x[:n] with its softmax. It overwrites the rest of x.
func Softmax(x []float32, n int) {
	for i := n; i < len(x); i++ {
		x[i] = -math.MaxFloat32
	}
	active.softmax(checkLaneMultiple(x))
}

// checkLaneMultiple returns v, and panics unless its length is a positive multiple of Lane. The assembly kernels have no bounds
// checks.
func checkLaneMultiple[T any](v []T) []T {
	if len(v) == 0 || len(v)%Lane != 0 {
		panic("simd: a vector's length is not a multiple of Lane")
	}
	return v
}

// QuantizeBytes rounds x to int8, and returns the scale that turns out back into x.
func QuantizeBytes(out []int8, x []float32) float32 {
	magnitude := findMaxMagnitude(x)
	factor := math.MaxInt8 / magnitude
	for i, v := range x {
		out[i] = int8(roundToEven(v * factor))
	}
	return magnitude / math.MaxInt8
}

const minMagnitude = 1e-20

func findMaxMagnitude(x []float32) float32 {
	magnitude := math.Float32bits(minMagnitude)
	for _, v := range x {
		magnitude = max(magnitude, math.Float32bits(v)&^(1<<31))
	}
	return math.Float32frombits(magnitude)
}

// roundToEven rounds a small value half to even, by adding a constant so large that the sum has no fractional bits.
func roundToEven(v float32) int32 {
	const shift = 3 << 22
	return int32(float32(v)+shift) - shift
}
