//go:build withtools && release

package local

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"testing"
)

type largeReference struct {
	Multilingual struct {
		Texts   []string
		Tokens  [][]int32
		Vectors [][]float64
	}
	Judge struct {
		Pairs  [][2]string
		Tokens [][]int32
		Logits [][]float64
	}
}

func readLargeReference(t *testing.T) (reference largeReference) {
	data, err := os.ReadFile("testdata/reference.json")
	err = errors.Join(err, json.Unmarshal(data, &reference))
	if err != nil || len(reference.Multilingual.Texts) == 0 || len(reference.Judge.Pairs) == 0 {
		t.Fatal("the reference lacks the large models", err)
	}
	return reference
}

func TestMultilingualModel_MatchesReferenceImplementation(t *testing.T) {
	reference := readLargeReference(t).Multilingual
	installed, _ := openInstalled(t, "paraphrase-multilingual-MiniLM-L12-v2", Embedder)
	model, err := installed.load()
	if err != nil || installed.Space().EnglishOnly {
		t.Fatal("it does not load as a multilingual model", err)
	}
	for i, text := range reference.Texts {
		if actual := model.Tokens(text); !slices.Equal(actual, reference.Tokens[i]) {
			t.Errorf("text %d: got %v, expected %v", i, actual, reference.Tokens[i])
		}
		if cosine := computeCosine(model.Embed(text), reference.Vectors[i]); !(cosine >= 0.998) {
			t.Errorf("text %d: cosine %.4f", i, cosine)
		}
	}
}
