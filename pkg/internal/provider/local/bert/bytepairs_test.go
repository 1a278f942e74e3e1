//go:build release

package bert

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

// The NLI model uses roberta-base's tokenizer, so this test needs no weights.
func TestBytePairTokenizer_MatchesReferenceImplementation(t *testing.T) {
	var reference struct {
		Judge struct {
			Pairs  [][2]string
			Tokens [][]int32
		}
	}
	data, err := os.ReadFile("../testdata/reference.json")
	err = errors.Join(err, json.Unmarshal(data, &reference))
	if err != nil || len(reference.Judge.Pairs) == 0 {
		t.Fatal("the reference lacks the judge", err)
	}
	p := &packedModel{sections: map[string][]byte{}}
	p.Config = config{Type: "roberta", VocabularySize: 50265}
	if err := packTokenizer(p, filepath.Join(testenv.Root(), ".tools", "models", "roberta-base")); err != nil {
		t.Fatalf("%v: run make test TAGS=release", err)
	}
	tokens, err := openTokenizer(p)
	if err != nil {
		t.Fatal(err)
	}
	model := &Model{config: p.Config, tokenizer: tokens, maxTokens: 256}
	for i, pair := range reference.Judge.Pairs {
		if actual := model.Tokens(pair[0], pair[1]); !slices.Equal(actual, reference.Judge.Tokens[i]) {
			t.Errorf("pair %d: got %v, expected %v", i, actual, reference.Judge.Tokens[i])
		}
	}
}
