//go:build withtools || live

package stacktest_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/stacktest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

func TestTenantIndex_IsUpdatedAndPurged(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	c := connectAsAdmin(t, stack)
	for n := range indexer.MaxUnindexedAgents {
		callTool(c, "create_agent", fmt.Sprintf("acme:m%d:ann", n), nil)
	}
	id := callTool(c, "remember", agent, args{"content": "We act against Globex"}).ID
	drainStream(t, stack)
	marks, err := openStore(stack).ListLagging(t.Context(), ledger.TenantIndex, "acme:")
	requireNoError(t, err)
	if len(marks) > 0 {
		t.Fatalf("the tenant index still lags for %v", marks)
	}

	// The indexer does not process this write before the read.
	callTool(c, "remember", "acme:m3:ann", args{"content": "Globex is a client"})
	stack.Servers[0].Kill()
	found := listContents(callTool(c, "recall", "acme:*", args{"query": "globex"}).Results)
	if slices.Sort(found); !slices.Equal(found, []string{"Globex is a client", "We act against Globex"}) {
		t.Errorf("found %q", found)
	}

	if !tenantIndexContains(t, openStore(stack), "globex") {
		t.Fatal("the tenant index does not contain the term before the erasure")
	}
	callTool(c, "redact_memory", agent, args{"memory_id": id, "reason": "request 14"})
	if tenantIndexContains(t, openStore(stack), "globex") {
		t.Error("the tenant index contains an erased term")
	}

	// The indexer deletes the surplus parts of a page.
	store, file := openStore(stack), tenantindex.FileOf("acme:", 0)
	claim, err := store.AcquireFencingToken(t.Context(), file)
	requireNoError(t, err)
	requireNoError(t, store.PutBlob(t.Context(), file, claim, slices.Repeat([][]byte{{0}}, 9)))
	requireNoError(t, stack.Indexer.Invoke(stacktest.ScheduledEvent, nil))
	for _, caller := range []string{"Mcp", "Indexer"} {
		if unused := stack.ListUnusedIndexPermissions(caller); unused != nil {
			t.Errorf("%s has unused permissions: %q", caller, unused)
		}
	}
}

// tenantIndexContains reports whether the tenant index page of agent contains word.
func tenantIndexContains(t *testing.T, store ledger.Store, word string) bool {
	var parts []ledger.BlobPart
	for number := range 10 {
		parts = append(parts, ledger.BlobPart{File: tenantindex.FileOf("acme:", tenantindex.PageOf(agent)), Number: number})
	}
	data, err := store.GetBlobParts(t.Context(), parts)
	requireNoError(t, err)
	return bytes.Contains(bytes.Join(data, nil), []byte(word[1:])) // prefix compression may omit the first letter
}
