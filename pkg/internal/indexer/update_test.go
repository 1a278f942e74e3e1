package indexer_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

type obj = servicetest.Object

func withLowIndexThreshold(c *service.Config) { c.MinIndexedEntries = 10 }

// newTenant returns a harness with one memory in each of matterCount matters.
func newTenant(t *testing.T, matterCount int) *servicetest.Harness {
	w := servicetest.New(t, withLowIndexThreshold)
	w.ImportRows(matterCount, func(i int) importer.Row {
		return importer.Row{AgentID: fmt.Sprintf("acme:m%d:ann", i), Draft: memory.Draft{Content: fmt.Sprintf("Invoice R%d is paid", i)}}
	})
	return w
}

func sweep(w *servicetest.Harness, mode indexer.RepairMode) {
	w.RequireNoError(w.Service.Repository.Sweep(w.Context(), "", mode))
}

// staleAgents returns the ledgers that a new instance finds without a current summary.
func staleAgents(w *servicetest.Harness) (names []string) {
	repo := w.NewInstance().Service.Repository
	scope, err := repo.ScopeOf(w.Context(), "acme:")
	w.RequireNoError(err)
	w.RequireNoError(repo.OpenSnapshot(w.Context(), scope, func(s *indexer.Snapshot) error {
		for _, stale := range s.Stale {
			names = append(names, stale.Agent)
		}
		return nil
	}))
	return names
}

// updateIndexes reports the head of agent's ledger to the indexer.
func updateIndexes(w *servicetest.Harness, agent string) {
	head, err := w.Store.Head(w.Context(), agent)
	w.RequireNoError(err)
	w.RequireNoError(w.Service.Repository.UpdateIndexes(w.Context(), []ledger.Ref{{Agent: agent, Seq: head.Seq}}))
}

// noBlobStore is a store without persisted indexes.
type noBlobStore struct{ ledger.Store }

func (noBlobStore) GetBlobParts(_ context.Context, parts []ledger.BlobPart) ([][]byte, error) {
	return make([][]byte, len(parts)), nil
}

func TestTenantIndex_GivesSameResultsAsReplay(t *testing.T) {
	w := newTenant(t, 2*indexer.MaxUnindexedAgents)
	w.RememberIn("acme:m1:ann", "File the Globex reply", obj{"due_at": "2026-03-01", "tags": "urgent"})
	w.RememberIn("acme:m2:ann", "Hearing in Leeds", obj{"memory_type": "event", "valid_from": "2026-02-03"})
	w.RememberIn("acme:m3:ann", "Signed the lease", obj{"source_uri": "doc://1", "quote": "Initech agrees"})
	sweep(w, indexer.Repair)
	w.RememberIn("acme:m4:ann", "Globex called after the sweep")
	replaying := w.NewInstance(func(c *service.Config) { c.Store = noBlobStore{w.Store} })

	receiptID := regexp.MustCompile(`"receipt":"[^"]*"`)
	for name, test := range map[string]struct {
		tool      string
		arguments obj
		expected  string
	}{
		"word":          {"recall", obj{"query": "Globex"}, "after the sweep"},
		"word in a tag": {"recall", obj{"query": "urgent"}, "It matches the tag"},
		"tag filter":    {"recall", obj{"query": "*", "tags": "urgent"}, "Globex reply"},
		"deadline":      {"recall_current", obj{"query": "*", "due_before": "2026-04-01"}, "Globex reply"},
		"date in query": {"recall_current", obj{"query": "hearing in February 2026"}, "Leeds"},
		"name in quote": {"check_names", obj{"names": "Initech"}, "acme:m3"},
		"audit log":     {"audit_log", obj{"limit": 3}, "remember"},
	} {
		test.arguments["agent_id"] = "acme:*"
		expected, err := replaying.TryTool(test.tool, test.arguments)
		w.RequireNoError(err)
		actual, err := w.NewInstance().TryTool(test.tool, test.arguments)
		w.RequireNoError(err)
		w.ExpectContains(name, string(actual), test.expected)
		w.Expect(name, receiptID.ReplaceAllString(string(expected), ""), receiptID.ReplaceAllString(string(actual), ""))
	}
}

func TestUpdateIndexes_BuildsMissingPagesAndDefersSmallChanges(t *testing.T) {
	const agent = "acme:m1:ann"
	w := newTenant(t, indexer.MaxUnindexedAgents+1)
	updateIndexes(w, agent)
	w.Expect("stale ledgers after the first update", []string(nil), staleAgents(w))

	w.RememberIn(agent, "One more")
	updateIndexes(w, agent)
	w.Expect("stale ledgers after one write", []string{agent}, staleAgents(w))
}

func TestSweep_RepairsCorruptPages(t *testing.T) {
	w := newTenant(t, indexer.MaxUnindexedAgents+1)
	sweep(w, indexer.Rebuild)
	w.Tamper(`UPDATE kept SET data = zeroblob(length(data)) WHERE part > 0`)
	w.Expect("stale ledgers with corrupt pages", indexer.MaxUnindexedAgents+2, len(staleAgents(w)))
	sweep(w, indexer.Repair)
	w.Expect("stale ledgers after the sweep", []string(nil), staleAgents(w))
}

func TestPersistedIndex_IsReusedUntilStaleAndRemovedByPurge(t *testing.T) {
	const secret = "zq81xk40vw"
	w := servicetest.New(t, withLowIndexThreshold)
	write := func(count int) {
		for range count {
			w.Remember(fmt.Sprint("Invoice ", w.CallTool("get_agent", nil).Agent.MemoryCount))
		}
		updateIndexes(w, servicetest.Jdoe)
	}
	readHeader := func() []byte {
		parts, err := w.Store.GetBlobParts(t.Context(), []ledger.BlobPart{{File: indexer.IndexFile(servicetest.Jdoe)}})
		w.RequireNoError(err)
		return parts[0]
	}
	id := w.Remember("The diagnosis is " + secret)
	write(1)
	w.Expect("index of a short ledger", []byte(nil), readHeader())

	write(10)
	first := readHeader()
	write(1)
	sweep(w, indexer.Repair)
	w.Expect("index after a short tail", first, readHeader())
	if write(5); first == nil || bytes.Equal(first, readHeader()) {
		t.Errorf("index header %x was not rewritten after a long tail", first)
	}

	w.CallTool("redact_memory", obj{"memory_id": id, "reason": "r"})
	w.Expect("index after the purge", []byte(nil), readHeader())
	database, err := os.ReadFile(w.Path)
	w.RequireNoError(err)
	if bytes.Contains(database, []byte(secret[1:])) {
		t.Error("the database still contains the erased term")
	}
}
