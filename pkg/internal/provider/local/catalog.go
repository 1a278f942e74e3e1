// Package local installs and runs the models that execute inside the process. A [ModelDirectory] is a directory of models: [ModelDirectory.Pull]
// installs one, and [ModelDirectory.Open] returns the model for a [Role], with which to embed, rerank or detect contradictions.
package local

import (
	"fmt"
	"path"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local/bert"
)

// DefaultEmbedder is the embedding model that is pulled when none is named.
const DefaultEmbedder = "sentence-transformers/all-MiniLM-L6-v2"

// catalogEntry is a published model with the SHA-256 of each file. If tokenizer is "", it uses the uncased vocabulary.
type catalogEntry struct {
	name, revision             string
	config, weights, tokenizer string
	queryPrefix, passagePrefix string
	isCrossEncoder             bool
}

const uncasedVocabulary = "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"

var catalog = []catalogEntry{{
	name: DefaultEmbedder, revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
	config:  "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
	weights: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
}, {
	name: "intfloat/e5-small-v2", revision: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
	config:      "5dfb0363cd0243be179c03bcaafd1542d0fbb95e8cbcf575fff3e229342adc2f",
	weights:     "45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1",
	queryPrefix: "query: ", passagePrefix: "passage: ",
}, {
	name: "cross-encoder/ms-marco-MiniLM-L6-v2", revision: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
	config:         "380e02c93f431831be65d99a4e7e5f67c133985bf2e77d9d4eba46847190bacc",
	isCrossEncoder: true,
	weights:        "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae",
}, {
	name: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", revision: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
	config:    "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e",
	weights:   "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
	tokenizer: "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
}, {
	name: "cross-encoder/nli-MiniLM2-L6-H768", revision: "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d",
	config:         "8b0e41caff7567c0f53e6983f35591c3dec59507c9173ab125c5823394fb57f3",
	weights:        "ec9c5b6a08b60d7a01b465c7ed44b496244dfd1bed3274c95875a74cea89ab35",
	tokenizer:      "82139106e603ee4e1d5bc99d056ccbed5a92bc24848b1b5a7137c26e00d0dbf6",
	isCrossEncoder: true,
}}

func (p catalogEntry) checksum(file string) string {
	return map[string]string{
		bert.ConfigFile: p.config, bert.VocabularyFile: uncasedVocabulary, bert.TokenizerFile: p.tokenizer, bert.WeightsFile: p.weights,
	}[file]
}

// Names returns the models that can be pulled by name.
func Names() []string {
	names := make([]string, len(catalog))
	for i, p := range catalog {
		names[i] = p.name
	}
	return names
}

// EmbedderNames returns the names of the embedding models in the catalog, without their publishers, default first.
func EmbedderNames() (names []string) {
	for _, p := range catalog {
		if !p.isCrossEncoder {
			names = append(names, path.Base(p.name))
		}
	}
	return names
}

// findCatalogEntry returns the model name, which may omit its publisher.
func findCatalogEntry(name string) (catalogEntry, error) {
	for _, p := range catalog {
		if strings.EqualFold(name, p.name) || strings.EqualFold(name, path.Base(p.name)) {
			return p, nil
		}
	}
	return catalogEntry{}, fmt.Errorf("%q is neither a directory nor one of %s; for another BERT model, download it and pass its directory",
		name, strings.Join(Names(), ", "))
}
