package simd

import "golang.org/x/sys/cpu"

// listSupportedKernels returns the kernel sets that the processor supports, fastest first.
func listSupportedKernels() []kernels {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return []kernels{portable}
	}
	avx2 := kernels{"avx2", dotsAVX2, tileAVX2, combineAVX2, quantizeAVX2, rescaleAVX2, geluAVX2, softmaxAVX2}
	if !cpu.X86.HasAVX512BW || !cpu.X86.HasAVX512VNNI {
		return []kernels{avx2, portable}
	}
	vnni := avx2
	vnni.name, vnni.tile = "vnni", tileVNNI
	return []kernels{vnni, avx2, portable}
}

func quantizeAVX2(out []int16, x []float32, top float32) float32 {
	magnitude := max(peakAVX2(x), minMagnitude)
	roundAVX2(out, x, top/magnitude)
	return magnitude / top
}

//go:noescape
func dotsAVX2(out []int32, query []int16, rows []int8)

//go:noescape
func tileAVX2(out *[tileRows * panelWidth]int32, x []int16, depth int, panel []int8)

//go:noescape
func tileVNNI(out *[tileRows * panelWidth]int32, x []int16, depth int, panel []int8)

//go:noescape
func combineAVX2(out *[Lane]float32, weights, rows []float32, stride int)

//go:noescape
func peakAVX2(x []float32) float32

//go:noescape
func roundAVX2(out []int16, x []float32, factor float32)

//go:noescape
func rescaleAVX2(out []float32, sums []int32, scales, bias []float32, scale float32)

//go:noescape
func geluAVX2(x []float32)

//go:noescape
func softmaxAVX2(x []float32)
