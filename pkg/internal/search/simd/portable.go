package simd

import "math"

func dotsGo(out []int32, query []int16, rows []int8) {
	for i := range out {
		var sum int32
		for j, v := range rows[i*len(query):][:len(query)] {
			sum += int32(query[j]) * int32(v)
		}
		out[i] = sum
	}
}

func tileGo(out *[tileRows * panelWidth]int32, x []int16, depth int, panel []int8) {
	clear(out[:])
	for row := range tileRows {
		sums := out[row*panelWidth:][:panelWidth]
		for k := 0; k < depth; k += 2 {
			a, b := int32(x[row*depth+k]), int32(x[row*depth+k+1])
			pairs := panel[k*panelWidth:][:2*panelWidth]
			for col := range sums {
				sums[col] += a*int32(pairs[2*col]) + b*int32(pairs[2*col+1])
			}
		}
	}
}

func combineGo(out *[Lane]float32, weights, rows []float32, stride int) {
	clear(out[:])
	for i, w := range weights {
		for j, v := range rows[i*stride:][:Lane] {
			out[j] += w * v
		}
	}
}

func quantizeGo(out []int16, x []float32, top float32) float32 {
	magnitude := findMaxMagnitude(x)
	factor := top / magnitude
	for i, v := range x {
		out[i] = int16(roundToEven(v * factor))
	}
	return magnitude / top
}

func rescaleGo(out []float32, sums []int32, scales, bias []float32, scale float32) {
	for i := range out {
		out[i] = float32(sums[i])*scales[i]*scale + bias[i]
	}
}

// geluTerms are those of Abramowitz and Stegun 26.2.18, by which the normal
// distribution's tail beyond |x| is half of a quartic to the power of -4.
var geluTerms = [...]float32{0.019527, 0.000344, 0.115194, 0.196854, 1, 0.5}

func geluGo(x []float32) {
	c := &geluTerms
	for i, v := range x {
		a := max(v, -v)
		p := (((c[0]*a+c[1])*a+c[2])*a+c[3])*a + c[4]
		p *= p
		x[i] = max(v, 0) - c[5]*a/(p*p)
	}
}

// expTerms are log2(e), the lowest power kept, and the Taylor series of 2^f, highest term first.
var expTerms = [...]float32{math.Log2E, -60, 0.0096181, 0.0555041, 0.2402265, math.Ln2, 1}

func softmaxGo(x []float32) {
	c, top := &expTerms, x[0]
	for _, v := range x {
		top = max(top, v)
	}
	var sum float32
	for i, v := range x {
		power := max((v-top)*c[0], c[1])
		n := roundToEven(power)
		f := power - float32(n)
		p := (((c[2]*f+c[3])*f+c[4])*f+c[5])*f + c[6]
		x[i] = math.Float32frombits(math.Float32bits(p) + uint32(n)<<23)
		sum += x[i]
	}
	inverseSum := 1 / sum
	for i := range x {
		x[i] *= inverseSum
	}
}
