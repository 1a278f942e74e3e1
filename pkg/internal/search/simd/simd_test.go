package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func generateNormalValues(r *rand.Rand, n int) []float32 {
	v := make([]float32, n)
	for i := range v {
		v[i] = float32(r.NormFloat64())
	}
	return v
}

func runOnEveryKernel(t *testing.T, test func(*testing.T, *rand.Rand)) {
	defer func(k kernels) { active = k }(active)
	for _, active = range listSupportedKernels() {
		t.Run(active.name, func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, 2))) })
	}
}

func expectNear(t *testing.T, got float32, expected, tolerance float64) {
	t.Helper()
	if !(math.Abs(float64(got)-expected) <= tolerance) {
		t.Fatalf("got %v, expected %v", got, expected)
	}
}

func TestDots_IsExactAtMaximumValues(t *testing.T) {
	runOnEveryKernel(t, func(t *testing.T, r *rand.Rand) {
		for _, width := range []int{Lane, 384, MaxDepth} {
			query, rows := make([]int16, width), make([]int8, 3*width)
			Quantize(query, generateNormalValues(r, width))
			QuantizeBytes(rows, generateNormalValues(r, len(rows)))
			got, expected := make([]int32, 3), make([]int32, 3)
			Dots(got, query, rows)
			if dotsGo(expected, query, rows); !slices.Equal(got, expected) {
				t.Fatalf("width %d: got %v, expected %v", width, got, expected)
			}
			Dots(got[:1], slices.Repeat([]int16{MaxLevel}, width), slices.Repeat([]int8{-128}, width))
			if int(got[0]) != -128*MaxLevel*width {
				t.Fatalf("width %d overflowed", width)
			}
		}
	})
}

func TestLinear_MatchesFloatingPoint(t *testing.T) {
	runOnEveryKernel(t, func(t *testing.T, r *rand.Rand) {
		const in, out, rows = 96, 128, 7
		weights, bias, x := generateNormalValues(r, in*out), generateNormalValues(r, out), generateNormalValues(r, rows*in)
		clear(x[:in])
		panels, scales, err := PackLinear(in, out, func(o int, w []float32) error {
			copy(w, weights[o*in:])
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		layer, err := NewLinear(in, panels, scales, bias)
		if err != nil {
			t.Fatal(err)
		}
		got := make([]float32, rows*out)
		layer.Apply(got, x, new(Scratch))
		for i := range got {
			expected := float64(bias[i%out])
			for k := range in {
				expected += float64(x[i/out*in+k] * weights[i%out*in+k])
			}
			expectNear(t, got[i], expected, 0.3)
		}
	})
}

func TestCombineAndGELUMatchTheirDefinitions(t *testing.T) {
	runOnEveryKernel(t, func(t *testing.T, r *rand.Rand) {
		weights, rows := generateNormalValues(r, 3), generateNormalValues(r, 3*40)
		var got [Lane]float32
		Combine(&got, weights, rows, 40)
		for j := range got {
			expectNear(t, got[j], float64(weights[0]*rows[j]+weights[1]*rows[40+j]+weights[2]*rows[80+j]), 1e-5)
		}
		x := append(generateNormalValues(r, 10*Lane-4), -300, -4, 4, 300)
		y := slices.Clone(x)
		GELU(y)
		for i, v := range x {
			expectNear(t, y[i], float64(v)*(1+math.Erf(float64(v)/math.Sqrt2))/2, 0.001)
		}
	})
}

func TestSoftmax_IgnoresPadding(t *testing.T) {
	runOnEveryKernel(t, func(t *testing.T, r *rand.Rand) {
		const n = Lane + 5
		x := generateNormalValues(r, 2*Lane)
		x[0], x[n] = -500, 500
		y, sum := slices.Clone(x), 0.0
		Softmax(y, n)
		for _, v := range x[:n] {
			sum += math.Exp(float64(v))
		}
		for i, v := range x[:n] {
			expectNear(t, y[i], math.Exp(float64(v))/sum, 1e-4)
		}
	})
}

func BenchmarkDots(b *testing.B) {
	out, query, rows := make([]int32, 100_000), make([]int16, 384), slices.Repeat([]int8{1}, 384*100_000)
	for _, k := range listSupportedKernels() {
		b.Run(k.name, func(b *testing.B) {
			b.SetBytes(int64(len(rows)))
			for b.Loop() {
				k.dots(out, query, rows)
			}
		})
	}
}
