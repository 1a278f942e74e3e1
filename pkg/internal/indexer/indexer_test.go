package indexer_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

func TestOpenSnapshot_ReportsStaleSummaries(t *testing.T) {
	w := servicetest.New(t)
	w.ImportRows(indexer.MaxUnindexedAgents, func(i int) importer.Row {
		return importer.Row{AgentID: fmt.Sprintf("acme:m%d:ann", i), Draft: memory.Draft{Content: "Invoice"}}
	})
	stale := func() (names []string) {
		w.RequireNoError(w.NewInstance().Service.Repository.OpenSnapshot(t.Context(), indexer.Scope{Prefix: "acme:"}, func(s *indexer.Snapshot) error {
			for _, item := range s.Stale {
				names = append(names, item.Agent)
			}
			w.Expect("ledgers in the snapshot", indexer.MaxUnindexedAgents+1, len(s.Names()))
			return nil
		}))
		return names
	}
	runJobs := func() { w.RequireNoError(w.NewInstance().Service.Repository.Runner.RunOnce(t.Context()).Err()) }
	w.Expect("stale ledgers without an index", indexer.MaxUnindexedAgents+1, len(stale()))
	runJobs()
	w.Expect("stale ledgers after a sweep", []string(nil), stale())

	w.Remember("Written since")
	w.RequireNoError(w.Service.Repository.PurgeAgent(t.Context(), "acme:m3:ann"))
	w.Expect("stale ledgers after a write and a purge", []string{"acme:m3:ann", servicetest.Jdoe}, slices.Sorted(slices.Values(stale())))
	runJobs()
	w.Expect("stale ledgers after another sweep", []string(nil), stale())
}
