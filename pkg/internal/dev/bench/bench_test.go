package main

import (
	"reflect"
	"slices"
	"testing"
)

func TestComputeRecallAt_CountsOnlyTopK(t *testing.T) {
	c := collection{memories: []memoryLine{{"first", []string{"a"}}, {"second", []string{"b"}}, {"third", []string{"c"}}}}
	hits, err := c.parseHits(system{}, "1. third\n2. first")
	if err != nil || !reflect.DeepEqual(hits, [][]string{{"c"}, {"a"}}) {
		t.Fatalf("hits = %v, error = %v, expected [[c] [a]] and no error", hits, err)
	}
	answerable, unanswerable := question{Evidence: []string{"a", "b"}}, question{}
	actual := []float64{
		answerable.computeRecallAt(1, hits), answerable.computeRecallAt(5, hits),
		unanswerable.computeRecallAt(1, hits), unanswerable.computeRecallAt(1, nil),
	}
	if !slices.Equal(actual, []float64{0, 0.5, 0, 1}) {
		t.Fatalf("recall scores = %v, expected [0 0.5 0 1]", actual)
	}
}

func TestParseHits_IgnoresNumberingAndHeading(t *testing.T) {
	c := collection{memories: []memoryLine{{"1", []string{"a"}}, {"FEES", []string{"b"}}, {"Rent is due.", []string{"c"}}}}
	hits, err := c.parseHits(system{}, "Found 2 memories for query: 'FEES'\n\n1. Rent is due.\n   Hash: 1\n\n2. FEES\n   Hash: 2")
	if err != nil || !reflect.DeepEqual(hits, [][]string{{"c"}, {"b"}}) {
		t.Fatalf("hits = %v, error = %v, expected [[c] [b]] and no error", hits, err)
	}
}

func TestWorkSet_LabelsReferToMemories(t *testing.T) {
	collections, err := (&bench{sourceDir: "."}).loadAllCollections()
	questions := 0
	for _, c := range collections {
		var all [][]string
		for _, m := range c.memories {
			all = append(all, m.Tags)
		}
		for _, q := range c.questions {
			if questions++; len(q.Evidence) > 0 && q.computeRecallAt(len(all), all) != 1 {
				t.Errorf("question %q has an evidence tag that matches no memory", q.Query)
			}
		}
	}
	if err != nil || questions < 150 {
		t.Fatalf("loaded %d questions with error %v, expected at least 150 and no error", questions, err)
	}
}

func TestSpliceReplacesOnlyItsSection(t *testing.T) {
	actual, err := replaceSection("a\n<!-- x -->\nold\n<!-- /x -->\nb", "x", "new\n")
	if err != nil || actual != "a\n<!-- x -->\nnew\n\n<!-- /x -->\nb" {
		t.Fatalf("unexpected page %q, error %v", actual, err)
	}
}
