# The tests compare the in-process models with their reference, so they need each one's weights.
CATALOG := $(shell cksum < pkg/internal/provider/local/catalog.go | cut -d' ' -f1)
MODELS_STAMP := .tools/stamps/models-$(CATALOG)
LARGE_MODELS_STAMP := .tools/stamps/large-models-$(CATALOG)
BYTE_PAIRS := .tools/models/roberta-base/tokenizer.json
TEST_DEPS += $(MODELS_STAMP)
TEST_DEPS += $(if $(filter release,$(TAGS)),$(LARGE_MODELS_STAMP) $(BYTE_PAIRS) .tools/bin/qemu-aarch64)

pull = for model in $(1); do MEMANTO_MODELS=.tools/models/$$model go run ./local/memanto-mcp model pull $$model; done

$(MODELS_STAMP):
	$(call pull,all-MiniLM-L6-v2 e5-small-v2 ms-marco-MiniLM-L6-v2)
	$(call stamp,models)

# These 470 MB are for the tests behind the tag `release`.
$(LARGE_MODELS_STAMP):
	$(call pull,paraphrase-multilingual-MiniLM-L12-v2)
	$(call stamp,large-models)

# RoBERTa has the same tokenizer as the conflict classifier, so the tokenizer is tested without the classifier's weights.
$(BYTE_PAIRS):
	curl --fail --silent --show-error --location --retry 3 --create-dirs --output $@.part \
		$(or $(HF_ENDPOINT),https://huggingface.co)/FacebookAI/roberta-base/resolve/e2da8e2f811d1448a5b465c236feacd80ffbac7b/tokenizer.json
	mv $@.part $@

# Lambda's default processor is arm64, so its kernels are tested here too.
.tools/bin/qemu-aarch64:
	mkdir -p .tools/bin && .ci/qemu.sh

# The conflict classifier's tests need its model, which not every mirror of the hub serves.
JUDGE_STAMP := .tools/stamps/judge-$(CATALOG)
.PHONY: judge test-judge
judge: $(JUDGE_STAMP)
$(JUDGE_STAMP):
	$(call pull,nli-MiniLM2-L6-H768)
	$(call stamp,judge)

test-judge: $(MODELS_STAMP) judge
	go test -vet=off -tags 'withtools release judge' -count 1 -run Classifier ./pkg/internal/provider/local ./pkg/internal/app

# Runs the client's cases against the live service, with MOORCHEH_API_KEY.
.PHONY: test-moorcheh
test-moorcheh:
	go test -tags live -count 1 -run TestLive ./pkg/internal/provider/moorcheh
