package write_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

func TestRemember_CoercesLooseArguments(t *testing.T) {
	w := servicetest.New(t)
	const content = "  Exactly\r\nas <given> \x00 "
	w.Remember(content, obj{"tags": `["Urgent"]`, "confidence": 0, "memory_type": "DECISION", "provenance": "Explicit Statement", "title": "", "valid_to": nil})
	hit := w.CallTool("recall", obj{"query": "exactly", "limit": "5", "tags": "['urgent']", "memory_types": "goal, decision", "cited_only": "False", "offset": ""}).Results[0]
	w.Expect("hit.Content", content, hit.Content)
	w.Expect("hit.Metadata", service.Metadata{MemoryType: "decision", Tags: []string{"urgent"}, Provenance: "explicit_statement", Source: "claude", CreatedAt: "2026-01-10T12:00:00.000001Z"}, hit.Metadata)
	w.Remember(strings.Repeat("😀", 10000))
	w.Expect("Results[0].Title", strings.Repeat("😀", 50)+"...", w.CallTool("recall", obj{"query": "*"}).Results[0].Title)
}

func TestTools_NameInvalidArgumentInError(t *testing.T) {
	w := servicetest.New(t)
	for _, c := range []struct {
		name         string
		value        any
		expectedText string
	}{
		{"confidence", 95, "0 to 1"}, {"confidence", "NaN", "a number"}, {"content", " \n", "blank"}, {"content", nil, "required"},
		{"content", strings.Repeat("x", 10001), "10000"}, {"content", obj{}, "text"}, {"memory_type", "facts", "fact, preference, goal"},
		{"provenance", "guess", "inferred"}, {"title", strings.Repeat("x", 201), "200"}, {"quote", "q", "source_uri"},
		{"tags", []any{obj{}}, "list of strings"}, {"tags", strings.Repeat("x", 101), "100"}, {"tags", []string{"a\nb"}, "line break"},
		{"valid_from", "soon", "2026-02-28"}, {"tag", "x", "Did you mean tags?"}, {"type", "goal", "Did you mean memory_type?"}, {"created_at", "2020-01-01", "not an argument"},
		{"agent_id", "a:b:c:d", "segments"}, {"agent_id", "a::c", "empty"}, {"agent_id", "a:b c:d", "letters"}, {"agent_id", "a:b\u200b:d", "letters"}, {"agent_id", strings.Repeat("x", 201), "200"},
	} {
		t.Run(fmt.Sprintf("%.40v", c.name), func(t *testing.T) {
			w := w.InSubtest(t)
			w.ExpectError("remember", obj{"content": "x", c.name: c.value}, apierror.InvalidArgument, c.name, c.expectedText)
		})
	}
	for name, value := range (obj{"limit": 0, "offset": -1, "min_confidence": 80, "memory_types": "facts", "as_of_date": "2026-01-01", "cited_only": "maybe"}) {
		w.ExpectError("recall", obj{"query": "x", name: value}, apierror.InvalidArgument, name)
	}
	w.ExpectError("recall", obj{"query": "x", "agent_id": "nobody"}, apierror.AgentNotFound, "memanto_create_agent")
	w.ExpectError("list_agents", obj{"cursor": "zzz"}, apierror.InvalidArgument, "cursor")
	w.ExpectError("audit_log", obj{"cursor": "zzz"}, apierror.InvalidArgument, "cursor")
}

func TestRemember_DetectsDuplicatesAndConflicts(t *testing.T) {
	w := servicetest.New(t)
	call := obj{"content": "Matter 4711 (Acme): 60-day notice period.", "confidence": 0.95, "tags": "a,b"}
	first := w.CallTool("remember", call)
	w.Expect("first.Duplicate", false, first.Duplicate)
	w.Expect("first.Namespace", jdoe, first.Namespace)
	w.Expect("len(first.Warnings)", 1, len(first.Warnings))
	call["tags"] = "B,a"
	again := w.NewInstance().CallTool("remember", call)
	w.Expect("again.Duplicate", true, again.Duplicate)
	w.Expect("again.ID", first.ID, again.ID)
	w.Expect("again.Ledger", first.Ledger, again.Ledger)

	w.Remember("The client prefers email.")
	w.Remember("Dana is allergic to penicillin.")
	for content, expected := range map[string]int{
		"Matter 4711 (Acme): 90-day notice period.": 1, "The client prefers phone.": 1, "Dana is not allergic to penicillin.": 1,
		"Matter 4711 (Acme) is billed monthly.": 0, "Dana is allergic to penicillin, says her file.": 0,
	} {
		t.Run(content, func(t *testing.T) {
			w := w.InSubtest(t)
			r := w.CallTool("remember", obj{"content": content})
			if len(r.Conflicts) != expected {
				t.Errorf("%q: %+v", content, r.Conflicts)
			}
			w.CallTool("update_memory", obj{"memory_id": r.ID, "retract": true})
		})
	}
	w.CallTool("update_memory", obj{"memory_id": first.ID, "content": "gone"})
	w.Expect("remember.Duplicate", false, w.CallTool("remember", call).Duplicate)
}

func TestRemember_EnforcesTagSchema(t *testing.T) {
	schema, err := memory.ParseTagSchema(`{"Jurisdiction": {"values": ["US-NY", "uk"], "required": true}}`)
	w := servicetest.New(t, func(c *service.Config) { c.Rules.Tags = schema })
	w.RequireNoError(err)
	id := w.Remember("x", obj{"tags": "jurisdiction:us-ny, free"})
	w.ExpectError("remember", obj{"content": "y"}, apierror.InvalidArgument, "jurisdiction:uk")
	w.ExpectError("remember", obj{"content": "y", "tags": "jurisdiction:fr"}, apierror.InvalidArgument, "jurisdiction:us-ny")
	w.ExpectError("update_memory", obj{"memory_id": id, "tags": []string{}}, apierror.InvalidArgument, "jurisdiction")
}

func TestListAgentsAndAuditLog_Paginate(t *testing.T) {
	w := servicetest.New(t)
	w.Expect("create_agent.Created", false, w.CallTool("create_agent", obj{"agent_id": "ACME:Matter-4711:User-JDoe", "description": "late"}).Created)
	w.Expect("Raw", `{"agent":null}`, w.CallTool("get_agent", obj{"agent_id": "nobody"}).Raw)
	for day := range 3 {
		w.SetDate(fmt.Sprint("2026-02-0", day+1)).ImportRows(230, func(i int) importer.Row {
			return importer.Row{AgentID: fmt.Sprintf("acme:m:%03d", i%115), Draft: memory.Draft{Content: fmt.Sprint("secret ", day, i)}}
		})
	}
	w.CallTool("delete_agent", obj{"agent_id": "acme:m:007"})
	first := w.CallTool("list_agents", obj{"prefix": "Acme:M:"})
	second := w.CallTool("list_agents", obj{"prefix": "acme:m:", "cursor": first.NextCursor})
	w.Expect("len(first.Agents)", 100, len(first.Agents))
	w.Expect("len(second.Agents)", 14, len(second.Agents))
	w.Expect("second.NextCursor", "", second.NextCursor)
	w.Expect("first.Agents[0].MemoryCount", 6, first.Agents[0].MemoryCount)

	for _, c := range []struct {
		since, until string
		expected     int
	}{{"", "", 1 + 115 + 690 + 1}, {"2026-02-02", "2026-02-02", 230}} {
		seen, last := map[string]bool{}, ""
		for page, more := (servicetest.Reply{}), true; more; more = page.NextCursor != "" {
			page = w.CallTool("audit_log", obj{"agent_id": nil, "limit": 97, "cursor": page.NextCursor, "since": c.since, "until": c.until})
			for _, e := range page.Entries {
				if e.At[:10] < last || seen[e.Hash] || strings.Contains(page.Raw, "secret") {
					t.Fatalf("out of order, repeated or with text: %+v", e)
				}
				seen[e.Hash], last = true, e.At[:10]
			}
		}
		w.Expect("len(seen)", c.expected, len(seen))
	}
}

func TestRemember_ExplicitDerivedTitleIsDuplicate(t *testing.T) {
	w := servicetest.New(t)
	for _, content := range []string{"Short.", strings.Repeat("Long enough to be cut. ", 4)} {
		id := w.Remember(content)
		title := w.CallTool("history", obj{"memory_id": id}).Versions[0].Title
		w.Expect("Remember", id, w.Remember(content, obj{"title": title}))
	}
}
