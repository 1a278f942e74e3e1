package repository_test

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// readCountingStore counts Read calls and the entries that they yield.
type readCountingStore struct {
	ledger.Store
	requests, entries *atomic.Int64
}

func (m readCountingStore) Read(ctx context.Context, agent string, after uint64, limit int) iter.Seq2[*ledger.Entry, error] {
	m.requests.Add(1)
	return func(yield func(*ledger.Entry, error) bool) {
		for e, err := range m.Store.Read(ctx, agent, after, limit) {
			m.entries.Add(1)
			if !yield(e, err) {
				return
			}
		}
	}
}

// newCountingInstance returns an instance with an empty cache and a counting store.
func newCountingInstance(w *servicetest.Harness) (*servicetest.Harness, readCountingStore) {
	m := readCountingStore{w.Store, new(atomic.Int64), new(atomic.Int64)}
	return w.NewInstance(withLowIndexThreshold, func(c *service.Config) { c.Store = m }), m
}

const matterCount = 3 * indexer.MaxUnindexedAgents

// newLargeTenant creates three memories in each matter, and 50 in jdoe, enough for a persisted index.
func newLargeTenant(t *testing.T) *servicetest.Harness {
	w := servicetest.New(t, withLowIndexThreshold)
	w.ImportRows(3*matterCount+50, func(i int) (row importer.Row) {
		if i < 3*matterCount {
			row.AgentID = fmt.Sprintf("acme:m%d:ann", i%matterCount)
		}
		row.Draft = memory.Draft{Content: fmt.Sprintf("Invoice R%d is paid", i)}
		return row
	})
	return w
}

func sweep(w *servicetest.Harness) {
	w.RequireNoError(w.Service.Repository.Sweep(w.Context(), "", indexer.Repair))
}

func TestColdRead_ReplaysOnlyNeededLedgers(t *testing.T) {
	w := newLargeTenant(t)
	sweep(w)
	for _, c := range []struct {
		tool      string
		arguments obj
		most      int64
	}{
		{"recall", obj{"agent_id": "acme:*", "query": "R7"}, 4},
		{"recall", obj{"query": "R170"}, 1},
		{"list_agents", nil, 0},
		{"audit_log", obj{"agent_id": "acme:*", "limit": 5}, 0},
	} {
		cold, read := newCountingInstance(w)
		reply := cold.CallTool(c.tool, c.arguments)
		if found := len(reply.Results) + len(reply.Agents) + len(reply.Entries); found == 0 || read.entries.Load() > c.most {
			t.Errorf("%s %v found %d, and replayed %d entries", c.tool, c.arguments, found, read.entries.Load())
		}
	}
}

func TestRead_SchedulesMissingIndexes(t *testing.T) {
	w := newLargeTenant(t)
	for _, arguments := range []obj{{"query": "R170"}, {"agent_id": "acme:*", "query": "R7"}} {
		first := w.NewInstance(withLowIndexThreshold)
		expected := first.CallTool("recall", arguments).Results
		w.RequireNoError(first.Service.Repository.Runner.Drain(t.Context()).Err())

		next, read := newCountingInstance(w)
		w.Expect("results from the index", expected, next.CallTool("recall", arguments).Results)
		if read.entries.Load() > 4 {
			t.Errorf("%v still replays %d entries", arguments, read.entries.Load())
		}
	}
}

func TestAuditLog_ReadsEachLedgerOnceWithoutTenantIndex(t *testing.T) {
	w := newLargeTenant(t)
	w.Tamper(`UPDATE entries SET hash = (SELECT hash FROM entries WHERE id = 1) WHERE agent = 'acme:m3:ann' AND seq = 2`)
	cold, read := newCountingInstance(w)
	entries := 0
	for page := (obj{"agent_id": "acme:*", "limit": 10}); page["cursor"] != ""; {
		reply := cold.CallTool("audit_log", page)
		entries += len(reply.Entries)
		page["cursor"] = reply.NextCursor
	}
	w.Expect("audit entries", 4*matterCount+51, entries) // includes those of the broken chain
	if requests := read.requests.Load(); requests > 4*matterCount {
		t.Errorf("%d pages took %d reads", entries/10, requests)
	}
}

// hookedBlobStore calls a hook after each blob is built and before it is stored.
type hookedBlobStore struct {
	ledger.Store
	beforePut func(parts [][]byte)
}

func (d hookedBlobStore) PutBlob(ctx context.Context, file, claim string, parts [][]byte) error {
	d.beforePut(parts)
	return d.Store.PutBlob(ctx, file, claim, parts)
}

func TestSweep_DiscardsIndexBuiltBeforeErasure(t *testing.T) {
	const secret = "zq81xk40vw"
	for _, agent := range []string{jdoe, "acme:m1:ann"} { // the first has a persisted index, the second only a tenant index page
		w := newLargeTenant(t)
		id := w.Remember("The diagnosis is "+secret, obj{"agent_id": agent})
		erased := false
		indexer := w.NewInstance(withLowIndexThreshold, func(c *service.Config) {
			c.Store = hookedBlobStore{w.Store, func(parts [][]byte) {
				if !erased && bytes.Contains(bytes.Join(parts, nil), []byte(secret[1:])) {
					w.CallTool("redact_memory", obj{"agent_id": agent, "memory_id": id, "reason": "a secret"})
					erased = true
				}
			}}
		})
		sweep(indexer)
		if !erased {
			t.Fatalf("%s: no blob contained the secret", agent)
		}
		for _, path := range []string{w.Path, w.Path + "-wal"} {
			file, err := os.ReadFile(path)
			w.RequireNoError(err)
			if bytes.Contains(file, []byte(secret[1:])) {
				t.Errorf("%s contains the erased text", path)
			}
		}
	}
}

func TestReadOne_AllowsConcurrentReaders(t *testing.T) {
	const readers = 8
	w := servicetest.New(t)
	var inside, done sync.WaitGroup
	inside.Add(readers)
	for range readers {
		done.Go(func() {
			err := w.Service.Repository.ReadOne(t.Context(), jdoe, func(*repository.Agent) error {
				inside.Done()
				inside.Wait() // deadlocks if the reads are serialized
				return nil
			})
			w.Expect("ReadOne error", nil, err)
		})
	}
	done.Wait()
}

func TestRecall_FindsEveryWriteDuringIndexing(t *testing.T) {
	w := servicetest.New(t, withLowIndexThreshold)
	w.ImportRows(indexer.MaxProbedAgents+minIndexedEntries+20, func(i int) (row importer.Row) {
		if i >= minIndexedEntries {
			row.AgentID = fmt.Sprintf("acme:m%d:ann", i)
		}
		row.Draft = memory.Draft{Content: fmt.Sprint("Invoice ", i)}
		return row
	})
	sweep(w)
	indexer, reader := w.NewInstance(withLowIndexThreshold).Service.Repository, w.NewInstance(withLowIndexThreshold)
	written := make(chan ledger.Ref, 100)
	var indexing, writing sync.WaitGroup
	indexing.Go(func() {
		for ref := range written {
			w.Expect("UpdateIndexes error", nil, indexer.UpdateIndexes(t.Context(), []ledger.Ref{ref}))
		}
	})
	// The agents share a page, so that it is rewritten under the readers.
	owners := []string{jdoe}
	for n := 0; len(owners) < 4; n++ {
		if agent := fmt.Sprintf("acme:new%d:bob", n); tenantindex.PageOf(agent) == tenantindex.PageOf(jdoe) {
			owners = append(owners, agent)
		}
	}
	for g, agent := range owners {
		w.CallTool("create_agent", obj{"agent_id": agent})
		writing.Go(func() {
			for i := range 10 {
				word := fmt.Sprintf("K%d", 7000+100*g+i)
				stored := w.CallTool("remember", obj{"agent_id": agent, "content": word})
				written <- ledger.Ref{Agent: agent, Seq: stored.Ledger.Seq}
				for _, scope := range []string{agent, "acme:*"} {
					reader.ExpectHits("recall", obj{"agent_id": scope, "query": word}, word+"/current")
				}
			}
		})
	}
	writing.Wait()
	close(written)
	indexing.Wait()
}

func TestCrossWorkspaceRead_DetectsRevertedStore(t *testing.T) {
	const agent = "acme:m1:ann"
	w := servicetest.New(t)
	w.ImportRows(indexer.MaxProbedAgents+5, func(i int) (row importer.Row) {
		row.AgentID = fmt.Sprintf("acme:m%d:ann", i)
		row.Draft = memory.Draft{Content: fmt.Sprint("Invoice ", i)}
		return row
	})
	w.Remember("Bumblebee", obj{"agent_id": "acme:m2:ann"}) // without any hit, a read scans further to explain why
	sweep(w)
	w.Remember("Aardvark", obj{"agent_id": agent})
	w.ExpectHits("recall", obj{"agent_id": "acme:*", "query": "Aardvark"}, "Aardvark/current")

	w.Tamper(`DELETE FROM entries WHERE id = (SELECT max(id) FROM entries)`)
	w.NewInstance().Remember("Bumblebee", obj{"agent_id": agent})
	w.ExpectHits("recall", obj{"agent_id": "acme:*", "query": "Bumblebee"}, "Bumblebee/current", "Bumblebee/current")
}
