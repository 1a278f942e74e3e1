package indexfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// singleBlobStore has the parts of one file.
type singleBlobStore struct {
	ledger.BlobStore
	parts [][]byte
}

func (f singleBlobStore) GetBlobParts(_ context.Context, requested []ledger.BlobPart) (found [][]byte, _ error) {
	for _, part := range requested {
		found = append(found, f.parts[part.Number])
	}
	return found, nil
}

func TestLoad_DetectsChangeToAnyPart(t *testing.T) {
	sections := [][]byte{[]byte("short"), bytes.Repeat([]byte{7}, ledger.MaxBlobPartBytes+1)}
	load := func(name string, parts [][]byte) error {
		file := Open(name, parts[0])
		if file == nil {
			return ErrCorrupt
		}
		return Load(t.Context(), singleBlobStore{parts: parts}, file.RequestAll())
	}
	parts := Parts("f", sections)
	if whole, renamed := load("f", parts), load("g", parts); whole != nil || renamed == nil {
		t.Fatalf("the file gave %v, and under another name %v", whole, renamed)
	}
	for n := range parts {
		changed := slices.Clone(parts)
		changed[n] = bytes.Clone(parts[n])
		changed[n][len(changed[n])-1]++
		if err := load("f", changed); !errors.Is(err, ErrCorrupt) {
			t.Errorf("with part %d changed: %v", n, err)
		}
	}
}

func TestScan_FindsRangeAcrossBlocks(t *testing.T) {
	lists := map[string][]uint32{}
	for n := range uint32(5000) {
		lists[fmt.Sprintf("t%04d", n)] = []uint32{n, n + 9000}
	}
	sections := TermSections(lists)
	terms, err := OpenTerms(InMemory(sections), 0)
	if err != nil || len(sections) < 4 {
		t.Fatalf("%d sections: %v", len(sections), err)
	}
	for _, r := range []Range{{Term: "t0000"}, {Term: "t4999"}, {Term: "t1", Prefix: true}, {Term: "t1"}, {Prefix: true}} {
		actual, expected := map[string][]uint32{}, map[string][]uint32{}
		for term, list := range terms.Scan(r) {
			actual[term] = slices.Collect(list.Below(20_000))
		}
		for term, list := range lists {
			if r.Has(term) {
				expected[term] = list
			}
		}
		if diff := cmp.Diff(expected, actual); diff != "" {
			t.Errorf("%+v (-expected +actual):\n%.500s", r, diff)
		}
	}
}
