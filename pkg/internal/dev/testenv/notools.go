//go:build !withtools

package testenv

// HasTools is false under plain `go test`, which needs only Go.
const HasTools = false
