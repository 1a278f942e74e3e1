# `make bench DATA=directory` installs the peers under .tools/bench and rewrites docs/benchmarks.md.
SERVER_MEMORY_VERSION := 2026.8.31
BENCH := $(CURDIR)/.tools/bench
PEERS_STAMP := $(BENCH)/peers-$(SERVER_MEMORY_VERSION)-$(shell cat pkg/internal/dev/bench/peers/{requirements.txt,prepare.py} | cksum | cut -d' ' -f1)

DATA ?=
LOCOMO ?=
OTHER ?=
SECTIONS ?= quality conflicts names embedding ablation speed growth concurrency tools

.PHONY: bench bench-recall bench-scale bench-models
bench: bench-models $(PEERS_STAMP)
	go run ./pkg/internal/dev/bench -peers -page docs/benchmarks.md -data "$(DATA)" -locomo "$(LOCOMO)" -other "$(OTHER)" $(SECTIONS)

# Recall at 5, 10 and 20 with no model. It installs nothing.
bench-recall: build
	go run ./pkg/internal/dev/bench -data "$(DATA)" -locomo "$(LOCOMO)" recall

# Rewrites the tables of docs/benchmarks.md. OTHER is the build to compare with.
bench-scale: build $(PEERS_STAMP)
	go build -o dist/ ./functions/mcp ./functions/indexer
	go run ./pkg/internal/dev/bench -peers -page docs/benchmarks.md -other "$(OTHER)" firm start $(if $(OTHER),readers)

bench-models: build
	MEMANTO_MODELS=$(BENCH)/models/minilm dist/memanto-mcp model pull
ifneq ($(filter quality,$(SECTIONS)),)
	MEMANTO_MODELS=$(BENCH)/models/multilingual dist/memanto-mcp model pull paraphrase-multilingual-MiniLM-L12-v2
endif
ifneq ($(filter conflicts,$(SECTIONS)),)
	MEMANTO_MODELS=$(BENCH)/models/judged dist/memanto-mcp model pull
	MEMANTO_MODELS=$(BENCH)/models/judged dist/memanto-mcp model pull nli-MiniLM2-L6-H768 || echo "The judge will not be measured."
endif
ifneq ($(filter models,$(SECTIONS)),)
	MEMANTO_MODELS=$(BENCH)/models/e5 dist/memanto-mcp model pull e5-small-v2
	MEMANTO_MODELS=$(BENCH)/models/reranked dist/memanto-mcp model pull
	MEMANTO_MODELS=$(BENCH)/models/reranked dist/memanto-mcp model pull ms-marco-MiniLM-L6-v2
endif

# mcp-memory-service loads a SQLite extension, which not every build of Python allows.
PEERS_PYTHON ?= $(shell for python in python3 /usr/bin/python3; do \
	$$python -c 'import sqlite3; sqlite3.Connection.enable_load_extension' 2>/dev/null && echo $$python && break; done)

$(PEERS_STAMP):
	rm -rf $(BENCH)/filled
	$(or $(PEERS_PYTHON),$(error Set PEERS_PYTHON to a Python 3.11 or later that can load SQLite extensions)) -m venv --clear --without-pip $(BENCH)/venv
	python3 -m pip --python $(BENCH)/venv/bin/python install --quiet --disable-pip-version-check -r pkg/internal/dev/bench/peers/requirements.txt
	HF_HUB_DISABLE_TELEMETRY=1 $(BENCH)/venv/bin/python pkg/internal/dev/bench/peers/prepare.py $(BENCH)/home
	npm install --silent --no-save --ignore-scripts --prefix $(BENCH) @modelcontextprotocol/server-memory@$(SERVER_MEMORY_VERSION)
	touch $@
