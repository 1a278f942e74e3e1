package moorcheh

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh/moorchehtest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFakeClient(t *testing.T) (*Client, *moorchehtest.Server) {
	t.Helper()
	server := moorchehtest.New(t)
	client, err := New(server.URL, StaticKey(moorchehtest.Key))
	must(t, err)
	return client, server
}

// exerciseAPI makes every call that Memanto relies on. It runs against both the fake server and the live service.
func exerciseAPI(t *testing.T, c *Client, namespace string) {
	t.Helper()
	ctx := t.Context()
	waitForCount := func(ids []string, expected int) {
		t.Helper()
		for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Second) {
			present, err := c.FindExisting(ctx, namespace, ids)
			if err == nil && len(present) == expected {
				return
			}
		}
		t.Fatalf("the service never held %d of %v", expected, ids)
	}

	must(t, c.EnsureNamespace(ctx, namespace))
	defer func() { must(t, c.DeleteNamespace(ctx, namespace)) }()
	if names, err := c.Namespaces(ctx); err != nil || !slices.Contains(names, namespace) {
		t.Fatalf("namespaces: %v, %v", names, err)
	}
	must(t, c.Upload(ctx, namespace, []Document{
		{ID: "a-1", Text: moorchehtest.Statement, Scope: "a"},
		{ID: "b-1", Text: "Either party may terminate on ninety days notice.", Scope: "b"},
		{ID: "a-2", Text: "VIP", Scope: "a"},
	}))
	waitForCount([]string{"a-1", "b-1", "a-2"}, 3)

	results, err := c.Search(ctx, Search{Namespace: namespace, Query: "cancel #contract warning", Scope: "a"})
	if err != nil || len(results) == 0 || results[0].ID != "a-1" || slices.ContainsFunc(results, func(r Result) bool { return r.ID == "b-1" }) {
		t.Fatalf("search: %v, %v", results, err)
	}
	if listed := countDocuments(t, c, namespace); listed != 3 {
		t.Fatalf("listed %d documents", listed)
	}
	if text, err := (Generator{c, DefaultModel}).Generate(ctx, "Be brief.", "Say hello."); err != nil || text == "" {
		t.Fatalf("answer: %q, %v", text, err)
	}
	_, err = c.Delete(ctx, namespace, []string{"a-1"})
	must(t, err)
	waitForCount([]string{"a-1", "b-1"}, 1)
}

func countDocuments(t *testing.T, c *Client, namespace string) (n int) {
	t.Helper()
	for item, err := range c.Documents(t.Context(), namespace) {
		must(t, err)
		if !item.IsSummary {
			n++
		}
	}
	return n
}

func TestClient_SplitsBatchesAndHandlesPartialResponses(t *testing.T) {
	c, server := newFakeClient(t)
	must(t, c.EnsureNamespace(t.Context(), "n"))
	documents, ids := make([]Document, 1050), make([]string, 1050)
	for i := range documents {
		ids[i] = fmt.Sprint("d", i)
		documents[i] = Document{ID: ids[i], Text: "a text of some length"}
	}
	server.Set(func(b *moorchehtest.Behaviour) { b.DropNext = 1 })
	must(t, c.Upload(t.Context(), "n", documents))
	if listed := countDocuments(t, c, "n"); listed != len(ids) {
		t.Fatalf("listed %d documents", listed)
	}

	server.Set(func(b *moorchehtest.Behaviour) { b.DropNext = 1 })
	if removed, err := c.Delete(t.Context(), "n", ids); err == nil || removed != len(ids)-1 {
		t.Fatal("a partial delete passed for a whole one")
	}
	if present, err := c.FindExisting(t.Context(), "n", ids); err != nil || len(present) != 1 {
		t.Fatalf("present: %v, %v", present, err)
	}
	server.Set(func(b *moorchehtest.Behaviour) { b.DropNext = 2 })
	if c.Upload(t.Context(), "n", documents[:2]) == nil {
		t.Fatal("a document that was dropped twice passed for uploaded")
	}
}

func TestEnsureNamespace_ReportsNamespaceLimit(t *testing.T) {
	c, server := newFakeClient(t)
	server.Set(func(b *moorchehtest.Behaviour) { b.MaxNamespaces = 1 })
	must(t, c.EnsureNamespace(t.Context(), "first"))
	must(t, c.EnsureNamespace(t.Context(), "first"))
	if err := c.EnsureNamespace(t.Context(), "second"); remote.CauseOf(err) != remote.OverQuota {
		t.Fatalf("got %v", err)
	}
}

func TestClient_ReloadsRejectedKey(t *testing.T) {
	c, _ := newFakeClient(t)
	c.key = func(_ context.Context, refresh bool) (string, error) {
		if refresh {
			return moorchehtest.Key, nil
		}
		return "retired", nil
	}
	must(t, c.EnsureNamespace(t.Context(), "n"))
}
