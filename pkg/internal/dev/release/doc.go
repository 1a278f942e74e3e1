// Package release tests compatibility with earlier releases: their stored data still opens, and their interfaces still exist.
// The tests with the build tag "release" build the old binary from this repository's history.
package release
