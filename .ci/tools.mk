# Pinned tools for the tests and linters, installed under .tools/ and nowhere else.
NODE_VERSION := 24.21.0
GOLANGCI_VERSION := v2.15.0
EMULATOR_VERSION := v0.0.0-20261030222936-bef5c4ba774d

TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(TOOLS)/npm/node_modules/.bin:$(PATH)

# A stamp is named after what was installed, so a changed pin reinstalls and a fresh checkout does not.
checksum = $(shell cksum < $(1) | cut -d' ' -f1)
NODE_STAMP := .tools/stamps/node-$(NODE_VERSION)
NPM_STAMP := .tools/stamps/npm-$(call checksum,.ci/tools/package-lock.json)
PYTHON_STAMP := .tools/stamps/python-$(call checksum,.ci/tools/requirements.txt)
EMULATOR_STAMP := .tools/stamps/emulator-$(EMULATOR_VERSION)
GOLANGCI_STAMP := .tools/stamps/golangci-$(GOLANGCI_VERSION)
stamp = mkdir -p .tools/stamps && rm -f .tools/stamps/$(1)-* && touch $@

TEST_DEPS += tools

.PHONY: tools
tools: $(NPM_STAMP) $(PYTHON_STAMP) $(EMULATOR_STAMP) node_modules

# The conformance suite and the CDK need a newer Node than many machines have.
$(NODE_STAMP):
	mkdir -p .tools/bin .tools/node && rm -f .tools/bin/node
	if node -e 'process.exit(parseInt(process.versions.node) >= 24 ? 0 : 1)'; then \
		ln -s "$$(node -p process.execPath)" .tools/bin/node; \
	else \
		package=node-$$(node -p '(process.platform + "-" + process.arch).replace("darwin-arm64", "bin-darwin-arm64")'); \
		npm install --silent --no-save --prefix $(TOOLS)/node $$package@$(NODE_VERSION); \
		ln -s ../node/node_modules/$$package/bin/node .tools/bin/node; \
	fi
	$(call stamp,node)

$(NPM_STAMP): | $(NODE_STAMP)
	mkdir -p .tools/npm && cp .ci/tools/package.json .ci/tools/package-lock.json .tools/npm/
	cd .tools/npm && npm ci --silent --ignore-scripts
	$(call stamp,npm)

# Node resolves an import by looking for node_modules in the directories above the script.
node_modules: | $(NPM_STAMP)
	ln -sfn .tools/npm/node_modules $@

$(PYTHON_STAMP):
	python3 -m venv .tools/venv
	.tools/venv/bin/python -m pip install --quiet --disable-pip-version-check -r .ci/tools/requirements.txt
	$(call stamp,python)

$(EMULATOR_STAMP):
	GOBIN=$(TOOLS)/bin go install github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie@$(EMULATOR_VERSION)
	$(call stamp,emulator)

$(GOLANGCI_STAMP):
	GOBIN=$(TOOLS)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
	$(call stamp,golangci)

# Every source file gets its language's linter; those outside testdata/ also get its type checker.
sources = $(shell git ls-files --cached --others --exclude-standard $(1))
JS_FILES = $(call sources,'*.js' '*.mjs')
PYTHON_FILES = $(call sources,'*.py')
typed = $(strip $(foreach file,$(1),$(if $(findstring /testdata/,$(file))$(filter .ci/%,$(file)),,$(file))))

.PHONY: lint-go lint-js lint-python
lint-go: $(GOLANGCI_STAMP)
	go vet -tags 'release withtools' $(PKG)
	.tools/bin/golangci-lint run $(PKG)

lint-js: node_modules
	eslint --config .ci/eslint.config.mjs --max-warnings 0 $(JS_FILES)
	$(if $(call typed,$(JS_FILES)),tsc --noEmit --allowJs --checkJs --strict --skipLibCheck --target es2023 --module nodenext --types node $(call typed,$(JS_FILES)))

lint-python: $(PYTHON_STAMP)
	$(if $(PYTHON_FILES),.tools/venv/bin/ruff check --no-cache $(PYTHON_FILES))
	$(if $(call typed,$(PYTHON_FILES)),.tools/venv/bin/mypy --strict --ignore-missing-imports --cache-dir .tools/mypy $(call typed,$(PYTHON_FILES)))
