package planner_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// newTenant returns a tenant whose matters all mention a hearing. The first three name Globex.
func newTenant(t *testing.T, matters int) *servicetest.Harness {
	w := servicetest.New(t)
	w.ImportRows(matters, func(i int) importer.Row {
		draft := memory.Draft{Content: fmt.Sprintf("The hearing is in room %d", 1000+i)}
		if i < 3 {
			draft.Content += ", against Globex"
		}
		return importer.Row{AgentID: fmt.Sprintf("acme:m%d:ann", i), Draft: draft}
	})
	updateIndexes(w)
	return w
}

func updateIndexes(w *servicetest.Harness) {
	w.RequireNoError(w.Service.Repository.Sweep(w.Context(), "", indexer.Repair))
}

var receiptPattern = regexp.MustCompile(`"receipt":"[^"]*"`)

func TestCrossWorkspaceRead_IsUnaffectedByWalledWorkspace(t *testing.T) {
	// Each size is at a threshold of the planner, which the walled agents would push the tenant over.
	for _, size := range []int{indexer.MaxUnindexedAgents, 2 * indexer.MaxUnindexedAgents, indexer.MaxProbedAgents, indexer.MaxProbedAgents + 5} {
		t.Run(fmt.Sprint("size=", size), func(t *testing.T) {
			w := newTenant(t, size-1).SetDate("2026-01-12")
			walled := servicetest.NewWalledAdmin("acme:secret:*")
			readAll := func() (results []string) {
				reader := w.NewInstance().WithPrincipal(walled)
				read := func(tool string, arguments obj) {
					arguments["agent_id"] = "acme:*"
					results = append(results, receiptPattern.ReplaceAllString(reader.CallTool(tool, arguments).Raw, ""))
				}
				for _, query := range []string{"Globex hearing", "hearing", "Globexx", "Initech", "merger", "*"} {
					read("recall", obj{"query": query})
				}
				read("recall", obj{"query": "Initech", "tags": []string{"red"}})
				read("recall_current", obj{"query": "*", "due_before": "2026-02-01"})
				read("recall_as_of", obj{"query": "Globex", "as_of_date": "2026-01-11"})
				read("brief", obj{"focus": "Globex"})
				read("audit_log", obj{"since": "2026-01-11"})
				read("list_agents", obj{"prefix": "acme:s"})
				return results
			}
			expected := readAll()

			w.SetDate("2026-01-11")
			for _, actor := range []string{"acme:secret:ann", "acme:secret:bob"} {
				w.RememberIn(actor, "Globex buys Initech after the hearing", obj{"due_at": "2026-01-20", "tags": []string{"merger"}})
				w.CallTool("redact_memory", obj{"agent_id": actor, "memory_id": w.RememberIn(actor, "Globex pays"), "reason": "request 14"})
			}
			w.SetDate("2026-01-12")
			w.Expect("readAll", expected, readAll())
			updateIndexes(w)
			w.Expect("readAll", expected, readAll())
		})
	}
}

func TestCrossWorkspaceRead_ReportsSkippedAgents(t *testing.T) {
	w := newTenant(t, indexer.MaxProbedAgents+50)
	for query, expected := range map[string]string{
		"Globex":         "",
		"Globex hearing": `Every agent that has "globex" was searched`,
		"hearing":        "the likeliest 250 were searched, and 300 were not",
	} {
		t.Run(query, func(t *testing.T) {
			w := w.InSubtest(t)
			reply := w.NewInstance().CallTool("recall", obj{"agent_id": "acme:*", "query": query, "limit": 3})
			if !strings.Contains(reply.Incomplete, expected) || (expected == "") != (reply.Incomplete == "") {
				t.Errorf("%s: incomplete is %q", query, reply.Incomplete)
			}
			for _, hit := range reply.Results {
				if query != "hearing" {
					w.ExpectContains("content", hit.Content, "Globex")
				}
			}
			w.Expect("len(reply.Results)", 3, len(reply.Results))
		})
	}

	reader := w.NewInstance()
	reader.ExpectHits("recall", obj{"agent_id": "acme:*", "query": "Initech"})
	w.RememberIn("acme:m77:ann", "Initech joins")
	w.SetDate("2026-01-11").RememberIn("acme:new:bob", "Initech sues")
	reader.ExpectHits("recall", obj{"agent_id": "acme:*", "query": "Initech"}, "Initech sues/current", "Initech joins/current")
}
