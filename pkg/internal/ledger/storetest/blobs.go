package storetest

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

func testGetEntries(t *testing.T, s ledger.Store) {
	entries := Memories(agent, ledger.Position{}, "one", "two")
	must(t, s.Append(t.Context(), slices.Values(entries)))
	refs := []ledger.Ref{{Agent: agent, Seq: 2}, {Agent: "acme:none:x", Seq: 1}, {Agent: agent, Seq: 2}}
	for seq := range uint64(600) {
		refs = append(refs, ledger.Ref{Agent: agent, Seq: 600 - seq})
	}
	expected := make([]*ledger.Entry, len(refs))
	expected[0], expected[2], expected[601], expected[602] = entries[1], entries[1], entries[1], entries[0]
	actual, err := s.GetEntries(t.Context(), refs)
	must(t, err)
	assertEqual(t, "GetEntries", actual, expected)
}

func testBlobs(t *testing.T, s ledger.Store) {
	const file = "index/" + agent
	ctx := t.Context()
	getParts := func(numbers ...int) [][]byte {
		var parts []ledger.BlobPart
		for _, number := range numbers {
			parts = append(parts, ledger.BlobPart{File: file, Number: number})
		}
		data, err := s.GetBlobParts(ctx, parts)
		must(t, err)
		return data
	}
	assertEqual(t, "before any token", getParts(ledger.FencingTokenPart, 0), [][]byte{nil, nil})
	assertEqual(t, "without a token", s.PutBlob(ctx, file, "made up", nil), ledger.ErrConflict)

	first, err := s.AcquireFencingToken(ctx, file)
	must(t, err)
	large := bytes.Repeat([]byte{7}, ledger.MaxBlobPartBytes)
	many := append([][]byte{[]byte("head"), large}, slices.Repeat([][]byte{{1}}, 120)...)
	must(t, s.PutBlob(ctx, file, first, many))
	assertEqual(t, "stored", getParts(1, 0, 121, 122, ledger.FencingTokenPart), [][]byte{large, []byte("head"), {1}, nil, []byte(first)})

	second, err := s.AcquireFencingToken(ctx, file)
	must(t, err)
	assertEqual(t, "with a stale token", s.PutBlob(ctx, file, first, [][]byte{[]byte("late")}), ledger.ErrConflict)
	assertEqual(t, "after a conflict", getParts(0, 121), [][]byte{[]byte("head"), {1}})
	must(t, s.PutBlob(ctx, file, second, [][]byte{[]byte("new"), {2}}))
	assertEqual(t, "replaced", getParts(0, 1, 2, 121), [][]byte{[]byte("new"), {2}, nil, nil})
	for _, parts := range [][][]byte{many[:3], many} {
		must(t, s.PutBlob(ctx, file, second, parts))
		must(t, s.PutBlob(ctx, file, second, nil))
		assertEqual(t, "emptied", getParts(0, 1, 2), [][]byte{nil, nil, nil})
	}
}

func testOffsets(t *testing.T, s ledger.Store) {
	ctx := t.Context()
	listLagging := func(prefix string) []ledger.Ref {
		refs, err := s.ListLagging(ctx, ledger.TenantIndex, prefix)
		must(t, err)
		slices.SortFunc(refs, func(a, b ledger.Ref) int { return strings.Compare(a.Agent, b.Agent) })
		return refs
	}
	entries := Memories("acme:a:x", ledger.Position{}, "one", "two", "three")
	must(t, s.Append(ctx, slices.Values(entries[:2])))
	for _, other := range []string{"acme:b:x", "other:a:x"} {
		must(t, s.Append(ctx, slices.Values(Memories(other, ledger.Position{}, "one"))))
	}
	assertEqual(t, "at first", listLagging("acme:"), []ledger.Ref{{Agent: "acme:a:x", Seq: 2}, {Agent: "acme:b:x", Seq: 1}})
	must(t, s.CommitOffsets(ctx, ledger.TenantIndex, []ledger.Ref{{Agent: "acme:a:x", Seq: 1}, {Agent: "acme:b:x", Seq: 1}, {Agent: "acme:c:x", Seq: 9}}))
	assertEqual(t, "after a partial commit", listLagging(""), []ledger.Ref{{Agent: "acme:a:x", Seq: 2}, {Agent: "other:a:x", Seq: 1}})
	must(t, s.CommitOffsets(ctx, ledger.TenantIndex, []ledger.Ref{{Agent: "acme:a:x", Seq: 2}}))
	assertEqual(t, "after a full commit", len(listLagging("acme:")), 0)
	must(t, s.Append(ctx, slices.Values(entries[2:])))
	assertEqual(t, "grown again", listLagging("acme:"), []ledger.Ref{{Agent: "acme:a:x", Seq: 3}})
}
