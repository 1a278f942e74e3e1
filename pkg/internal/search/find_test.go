package search

import (
	"slices"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

func TestWithNoProviderFindReadsOnce(t *testing.T) {
	x, reads := together(t, "notice", "long notice"), 0
	read := func(use func([]*Index) error) error {
		reads++
		return use([]*Index{x})
	}
	q := asking("notice", 10, 0)
	if err := Find(read, &q, func([]*Index, []Hit) error { return nil }); err != nil || reads != 1 {
		t.Fatalf("%d reads, %v", reads, err)
	}
}

func TestWhatIsErasedWhileAProviderWorksIsNeitherKeptNorFound(t *testing.T) {
	x := together(t, "xylophone", "xenon", "xerox")
	q, store := asking("xx", 10, time.Hour), shelve(t, x)
	store.whileUnheld = func() { redact(t, x, 0, ledger.Content) }
	q.Semantic = store
	q.Reranker = func(_ string, passages []string) []float32 {
		if !slices.Equal(passages, []string{"xerox", "xenon"}) {
			t.Errorf("the reranker saw %q", passages)
		}
		redact(t, x, 2, ledger.Content)
		return []float32{9, 1}
	}
	if got := ranked(x, q); !slices.Equal(got, []int{1}) || x.vectors.EstimateBytes() != 128+8 {
		t.Fatalf("got %v, with %d bytes of vectors", got, x.vectors.EstimateBytes())
	}
}

func TestAnIndexThatIsDroppedBetweenReadsGetsItsVectorsAgain(t *testing.T) {
	x := together(t, "xylophone", "yacht")
	q := asking("xx", 10, time.Hour)
	q.Semantic = shelve(t, x)
	ranked(x, q)
	read := func(use func([]*Index) error) error {
		defer func() { x = NewIndex(x.View) }()
		return use([]*Index{x})
	}
	err := Find(read, &q, func(_ []*Index, hits []Hit) error {
		if len(hits) != 1 || hits[0].Version != 0 {
			t.Errorf("got %v", hits)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
