package simd

// listSupportedKernels returns the kernel sets that the processor supports, fastest first. Every arm64 has NEON.
func listSupportedKernels() []kernels {
	neon := portable
	neon.name, neon.dots, neon.tile, neon.combine = "neon", dotsNEON, tileNEON, combineNEON
	return []kernels{neon, portable}
}

//go:noescape
func dotsNEON(out []int32, query []int16, rows []int8)

//go:noescape
func tileNEON(out *[tileRows * panelWidth]int32, x []int16, depth int, panel []int8)

//go:noescape
func combineNEON(out *[Lane]float32, weights, rows []float32, stride int)
