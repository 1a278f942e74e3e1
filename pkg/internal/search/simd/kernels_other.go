//go:build !amd64 && !arm64

package simd

func listSupportedKernels() []kernels { return []kernels{portable} }
