# `make` builds the command; `make test` sets up what it needs under .tools/ and runs every test.
.DEFAULT_GOAL := build
SHELL := bash
.SHELLFLAGS := -euo pipefail -c

# Go caches a compiled package under its flags. These are the flags of a release, so that
# the tests, the programs that they build and the tools compile each dependency once.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath

# Files in .ci/ add targets, and add what their tests need to TEST_DEPS.
TEST_DEPS :=
-include .ci/*.mk

PKG ?= ./... ./infra/...
TESTFLAGS ?=
# The tag `withtools` has the tests that need more than Go. TAGS=release adds the tests that only a release needs.
TAGS ?=

.PHONY: build test test-race lint clean

build:
	go build -o dist/ ./local/memanto-mcp

# Vetting type-checks every dependency again, and is left to `make lint`.
test: $(TEST_DEPS)
	go test -vet=off -tags 'withtools $(TAGS)' -timeout 30m $(TESTFLAGS) $(PKG)

# The race detector needs cgo and a C compiler, and slows SQLite down about tenfold. So the default
# is the packages that share state between goroutines. RACE_PKG=./... checks all of them.
RACE_PKG ?= ./pkg/memanto $(addprefix ./pkg/internal/,api/httpapi api/proxy api/stdio app auth/... fairshare indexer/... \
	provider/outbox repository search/vector service service/conflicts service/write worker)
test-race:
	CGO_ENABLED=1 go test -race -count=1 -vet=off -timeout 30m $(RACE_PKG)

lint: lint-go lint-js lint-python

clean:
	rm -rf dist cdk.out
