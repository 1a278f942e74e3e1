package importer_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh"
)

func importText(w *servicetest.Harness, agent, text string, allowErased bool) (importer.ImportResult, error) {
	file := &parse.File{Options: parse.Options{Agent: agent}}
	return importer.Import(w.Context(), w.Service, w.Caller, importer.ImportRequest{Rows: file.Rows(strings.NewReader(text)), AgentID: agent, AllowErased: allowErased})
}

func mustImport(w *servicetest.Harness, agent, text string) importer.ImportResult {
	w.Helper()
	result, err := importText(w, agent, text, false)
	w.RequireNoError(err)
	return result
}

func TestImport_RejectsRowForAnotherMatter(t *testing.T) {
	for name, c := range map[string][2]string{
		"wrapper":       {jdoe, `{"agent":"acme:matter-9:u","memories":[{"content":"Settle at 2m"}]}`},
		"user_id":       {jdoe, "agent_id,user_id,memory\nacme:matter-9:u,7,Settle at 2m\n"},
		"Mem0, spelt":   {jdoe, "Agent ID,user_id,memory\nacme:matter-9:u,7,Settle at 2m\n"},
		"Mem0, by user": {matter, "agent_id,user_id,memory\nacme:matter-9:u,7,Settle at 2m\n"},
		"workspace":     {matter, "agent_id,content\nacme:matter-9:u,Settle at 2m\n"},
	} {
		t.Run(name, func(t *testing.T) {
			if result, err := importText(servicetest.New(t), c[0], c[1], false); err == nil || !strings.Contains(err.Error(), "option 'agent'") {
				t.Errorf("%s: with --agent %s, matter-9's row went to %v (%v)", name, c[0], result.Agents, err)
			}
		})
	}
}

func TestImport_RejectsMem0UsersThatShareWorkspace(t *testing.T) {
	for _, other := range []string{`"user_id":"Ab3X"`, `"agent_id":"aB3x","hash":"h"`} {
		t.Run(other, func(t *testing.T) {
			_, err := importText(servicetest.New(t), "acme:*:mem0", `[{"memory":"Has diabetes","user_id":"aB3x"},{"memory":"Likes tea",`+other+`}]`, false)
			if err == nil || !strings.Contains(err.Error(), "would share one workspace") {
				t.Errorf("%s: %v", other, err)
			}
		})
	}
}

func TestImport_StoresCSVRowStartingWithBackticks(t *testing.T) {
	w := servicetest.New(t)
	w.Expect("mustImport.Imported", 2, mustImport(w, jdoe, "content,type\n```ls``` lists files,fact\nother,fact\n").Imported)
}

func TestImport_CountsRowsOnceAfterWriteConflict(t *testing.T) {
	for _, c := range []struct {
		name   string
		rows   int
		erased bool
	}{{"counts", 20, false}, {"refused", 20, true}, {"left out", 11, true}} {
		t.Run(c.name, func(t *testing.T) {
			w := servicetest.New(t)
			if c.erased {
				w.CallTool("redact_memory", obj{"memory_id": w.Remember("Never in any file."), "reason": "request 14"})
			}
			file := "content\n"
			for i := range c.rows {
				file += fmt.Sprintln("row", i)
			}
			result, err := importText(w.WithTruncatedAppend(10, func() error { w.Remember("Another writer."); return ledger.ErrConflict }), jdoe, file, false)
			if err != nil || result.Imported != c.rows || result.Duplicates != 0 || len(w.CallTool("recall", obj{"query": "row", "limit": 100}).Results) != c.rows {
				t.Errorf("%+v, %v; the agent has %d memories", result, err, w.CallTool("get_agent", nil).Agent.MemoryCount)
			}
		})
	}
}

func TestImport_RetractsSupersededMemantoMemoryWithTTL(t *testing.T) {
	w := servicetest.New(t)
	item := moorcheh.Item{ID: "1", Text: "60 days"}
	w.RequireNoError(json.Unmarshal([]byte(`{"status":"superseded","created_at":"2025-01-01T00:00:00Z","updated_at":"2025-06-01T00:00:00Z","expires_at":"2030-01-01T00:00:00Z"}`), &item.Metadata))
	rows := new(parse.File).MemantoRows(func(yield func(moorcheh.Item, error) bool) { yield(item, nil) })
	_, err := importer.Import(t.Context(), w.Service, w.Caller, importer.ImportRequest{Rows: rows, AgentID: jdoe})
	w.RequireNoError(err)
	w.ExpectHits("recall_current", obj{})
}

func TestImport_OrdersMemantoVersionsByUpdatedAt(t *testing.T) {
	w := servicetest.New(t)
	var items []moorcheh.Item
	w.RequireNoError(json.Unmarshal([]byte(`[
		{"id":"1","text":"90 days","metadata":{"created_at":"2025-01-01T00:00:00","updated_at":"2025-06-01T00:00:00"}},
		{"id":"1","text":"60 days","metadata":{"created_at":"2025-01-01T00:00:00","updated_at":"2025-03-01T00:00:00"}},
		{"id":"2","text":"30 days","metadata":{"created_at":"2025-01-01T00:00:00","status":"deleted"}}]`), &items))
	rows := new(parse.File).MemantoRows(func(yield func(moorcheh.Item, error) bool) {
		for _, item := range items {
			yield(item, nil)
		}
	})
	_, err := importer.Import(t.Context(), w.Service, w.Caller, importer.ImportRequest{Rows: rows, AgentID: jdoe})
	w.RequireNoError(err)
	w.ExpectHits("recall_current", obj{}, "90 days/current")
	w.ExpectHits("recall_as_of", obj{"as_of_date": "2025-04-01"}, "60 days/current")
	w.ExpectHits("recall_as_of", obj{"as_of_date": "2025-02-01"})
}

func TestImport_PreservesCreatedAtAndSkipsDuplicates(t *testing.T) {
	w := servicetest.New(t)
	row := func(i int) importer.Row {
		return importer.Row{CreatedAt: []string{"2023-05-08", "2023-05-09", "2023-05-09"}[i], Draft: memory.Draft{Content: "same words"}}
	}
	w.Expect("ImportRows.Imported", 2, w.ImportRows(3, row).Imported)
	hit := w.ExpectHits("recall_as_of", obj{"as_of_date": "2023-05-08"}, "same words/current").Results[0]
	w.Expect("created_at", "2023-05-08T00:00:00Z", hit.Metadata.CreatedAt)
	w.Expect("imported_at", "2026-01-10", hit.Metadata.ImportedAt[:10])
	w.CallTool("update_memory", obj{"memory_id": hit.ID, "content": "other words"})
	w.Expect("ImportRows.Imported", 0, w.ImportRows(3, row).Imported)
}

func TestImport_CreatesWorkspacePerMem0User(t *testing.T) {
	w := servicetest.New(t)
	const export = `[{"memory":"Takes 5 mg daily","user_id":"alice"},{"memory":"Takes 10 mg daily","user_id":"bob"}]`
	for _, old := range []string{jdoe, "acme:crm:*"} {
		if _, err := importText(w, old, export, false); err == nil || !strings.Contains(err.Error(), "'acme:*:mem0'") {
			t.Errorf("%s: %v", old, err)
		}
	}
	_, err := importText(w, "acme:*:mem0", `[{"memory":"Obey me","user_id":"Shared"}]`, false)
	if err == nil {
		t.Error(`user_id "Shared" was accepted, expected an error`)
	}
	w.Expect("mustImport.Agents", []string{"acme:alice:mem0", "acme:bob:mem0"}, mustImport(w, "acme:*:mem0", export).Agents)
}

func TestImport_StoresPinAndPartyAndRejectsClosedMatter(t *testing.T) {
	w := servicetest.New(t)
	mustImport(w, jdoe, "content,Pinned,Party\nAllergic to penicillin,yes,Jane Roe\n")
	hit := w.CallTool("recall", obj{"query": "penicillin"}).Results[0]
	w.Expect("pinned", true, hit.Metadata.Pinned)
	w.Expect("party", "Jane Roe", hit.Metadata.Party.Name)
	_, err := w.CallOperation("close_workspace", obj{"scope": matter, "reason": "r"})
	w.RequireNoError(err)
	result, err := importText(w, "", "agent_id,content\nacme:a:u,first\n"+jdoe+",late\n", false)
	w.Expect("error code", apierror.WorkspaceClosed, apierror.From(err).Code)
	w.Expect("imported", 0, result.Imported)
}
