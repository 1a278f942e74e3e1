//go:build withtools

package local_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh/moorchehtest"
)

// The SDK checks each result against the tool's output schema.
func TestMatter4711WithTheOfficialClient(t *testing.T) {
	for transport, connect := range map[string]func(home) *e2e.Client{
		"stdio": func(h home) *e2e.Client { return e2e.Stdio(h.T, h.env(), h.binary) },
		"http":  func(h home) *e2e.Client { return e2e.HTTP(h.T, h.serve("MEMANTO_AUTH_TOKEN=t0ken"), "t0ken") },
	} {
		t.Run(transport, func(t *testing.T) {
			const sixty, ninety = "Matter 4711 (Acme): 60-day notice period.", "Matter 4711 (Acme): 90-day notice period."
			h := newHome(t)
			first := connect(h)
			if first.Server.Name != "memanto" || len(first.Tools) != 17 {
				t.Errorf("%s has %d tools", first.Server.Name, len(first.Tools))
			}
			var stored result
			first.Call("memanto_create_agent", e2e.Args{"agent_id": jdoe}, nil)
			first.Call("memanto_remember", e2e.Args{"agent_id": jdoe, "content": sixty, "memory_type": "fact", "confidence": 0.95}, &stored)
			before := time.Now().Format(time.RFC3339Nano)

			c := connect(h) // a new process on the same file
			recalls := func(tool string, args e2e.Args, expected string) {
				t.Helper()
				var r result
				args["agent_id"], args["query"] = jdoe, "Matter 4711"
				if c.Call(tool, args, &r); fmt.Sprint(r.Results) != expected {
					t.Errorf("%s: got %v, expected %s", tool, r.Results, expected)
				}
			}
			recalls("memanto_recall", e2e.Args{}, "[{"+sixty+" current}]")
			first.Call("memanto_update_memory", e2e.Args{"agent_id": jdoe, "memory_id": stored.ID, "content": ninety}, nil)
			recalls("memanto_recall_current", e2e.Args{}, "[{"+ninety+" current}]")
			recalls("memanto_recall_as_of", e2e.Args{"as_of_date": before}, "[{"+sixty+" current}]")
			recalls("memanto_recall", e2e.Args{}, "[{"+ninety+" current} {"+sixty+" superseded}]")

			c.Call("memanto_answer", e2e.Args{"agent_id": "acme:matter-4711:*", "query": "notice?"}, nil)
			c.Call("memanto_list_agents", e2e.Args{}, nil)
			c.Call("memanto_redact_memory", e2e.Args{"agent_id": jdoe, "memory_id": stored.ID, "reason": "test"}, nil)
			c.Call("memanto_history", e2e.Args{"agent_id": jdoe, "memory_id": stored.ID}, nil)
			for _, tool := range []string{"get_agent", "delete_agent", "get_agent", "audit_log"} {
				c.Call("memanto_"+tool, e2e.Args{"agent_id": jdoe}, nil)
			}
			c.ExpectError("memanto_recall", e2e.Args{"agent_id": jdoe, "query": "x"}, "agent_not_found")
		})
	}
}

// docs/architecture.md lists the scenarios that are left out, and why.
func TestOfficialConformanceSuite(t *testing.T) {
	url := newHome(t).startListener(`Serving (\S+)`, nil, "serve", "--no-auth")
	for _, scenario := range []string{"server-initialize", "ping", "tools-list", "dns-rebinding-protection"} {
		cmd := testenv.Command(t, "conformance", "server", "--url", url, "--scenario", scenario)
		cmd.Dir = t.TempDir()
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), " 0 failed") {
			t.Errorf("%s: %v\n%s", scenario, err, out)
		}
	}
}

func TestStdio_WritesOnlyProtocolAndExitsOnEOF(t *testing.T) {
	cmd := newHome(t).newCommand("")
	cmd.Stdin = strings.NewReader(request("create_agent", e2e.Args{}) + "\r\nnot json\n" + `{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n" +
		request("remember", e2e.Args{"content": "piped"}) + strings.TrimSpace(request("recall", e2e.Args{"query": "piped"})))
	out, err := cmd.CombinedOutput()
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	if err != nil || len(lines) != 4 || strings.Count(string(out), `{"jsonrpc":"2.0",`) != 4 || !strings.Contains(string(out), `"content":"piped"`) {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestCommandsWorkThroughAnEndpoint(t *testing.T) {
	h := newHome(t)
	key := strings.TrimSpace(h.run("keys", "create", "--name", "remote", "--role", "writer"))
	cmd := newHome(t).newCommand("", "remember", "--agent", jdoe, "--create", "from afar")
	cmd.Env = append(cmd.Env, "MEMANTO_URL="+h.serve(), "MEMANTO_AUTH_TOKEN="+key)
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(h.run("audit", "--agent", jdoe), "key:remote") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestImport_FromMoorchehNamespace(t *testing.T) {
	h, fake := newHome(t), moorchehtest.New(t)
	var documents []moorchehtest.Document
	readJSON(t, "../../../importer/parse/testdata/memanto.json", &documents)
	for i := range 150 { // more than a page
		documents = append(documents, moorchehtest.Document{ID: fmt.Sprint("extra", i), Text: fmt.Sprint("[EVENT] Call\n\nCall number ", i)})
	}
	for _, document := range documents {
		document.Namespace = "memanto_agent_legal"
		fake.Put(document)
	}
	cmd := h.newCommand("", "import", "--agent", jdoe, "--from-moorcheh", "memanto_agent_legal")
	cmd.Env = append(cmd.Env, "MOORCHEH_BASE_URL="+fake.URL, "MOORCHEH_API_KEY="+moorchehtest.Key, "MEMANTO_INDEX=none")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "Imported 152 memories") {
		t.Fatalf("%v\n%s", err, out)
	}
	then := h.run("recall", "--agent", jdoe, "--as-of", "2026-01-10", "--type", "decision", "--tag", "uk")
	if now := h.run("recall", "--agent", jdoe, "--all", "percent"); !strings.Contains(then, "90 days") || !strings.Contains(now, "expired") {
		t.Error(then, now)
	}
}
