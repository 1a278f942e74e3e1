//go:build withtools && release && judge

package local

import (
	"math"
	"slices"
	"testing"
)

func TestClassifier_MatchesReferenceImplementation(t *testing.T) {
	reference := readLargeReference(t).Judge
	installed, _ := openInstalled(t, "nli-MiniLM2-L6-H768", Classifier)
	model, err := installed.load()
	if err != nil || !*installed.EnglishOnly {
		t.Fatal("it does not load as an English model", err)
	}
	for i, pair := range reference.Pairs {
		if actual := model.Tokens(pair[0], pair[1]); !slices.Equal(actual, reference.Tokens[i]) {
			t.Errorf("pair %d: got %v, expected %v", i, actual, reference.Tokens[i])
		}
		actual := model.Score(pair[0], pair[1])
		if !slices.EqualFunc(actual, reference.Logits[i], func(a float32, b float64) bool { return math.Abs(float64(a)-b) < 0.2 }) {
			t.Errorf("pair %d: got %v, expected %v", i, actual, reference.Logits[i])
		}
	}
	probabilities, err := installed.Contradicts(t.Context(), reference.Pairs[:2])
	if err != nil || probabilities[0] < 0.9 || probabilities[1] > 0.1 {
		t.Fatalf("got %v, %v", probabilities, err)
	}
}
