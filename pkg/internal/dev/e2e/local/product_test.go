//go:build withtools

package local_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

// startScriptedModel starts a fake Messages API. It makes each tool call in order, and then returns their results.
func startScriptedModel(t *testing.T, calls ...string) string {
	turn, results := -1, ""
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn++
		var request struct {
			Messages []struct{ Content json.RawMessage }
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			t.Error(err, r.Header)
		}
		results += string(request.Messages[len(request.Messages)-1].Content) + "\n"
		output, _ := json.Marshal(results)
		stop, block := "end_turn", fmt.Sprintf(`{"type":"text","text":%s}`, output)
		if turn < len(calls) {
			name, input, _ := strings.Cut(calls[turn], " ")
			stop, block = "tool_use", fmt.Sprintf(`{"type":"tool_use","id":"call%d","name":%q,"input":%s}`, turn, name, input)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"id":"m","type":"message","role":"assistant","model":"scripted","stop_reason":%q,"content":[%s],
			"usage":{"input_tokens":1,"output_tokens":1}}`, stop, block)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// runVendorProgram runs a program against a new server, and returns its output.
func (h home) runVendorProgram(model, tool string, args ...string) string {
	h.Helper()
	const token = "a-token-of-the-vendors-own-server"
	url := h.startListener(`Serving (\S+)`, []string{"MEMANTO_AUTH_TOKEN=" + token, "MEMANTO_RATE_LIMIT=0"}, "serve")
	cmd := testenv.Command(h, tool, args...)
	cmd.Dir = testenv.Root()
	cmd.Env = append(cmd.Env, "MEMANTO_URL="+url, "MEMANTO_AUTH_TOKEN="+token, "ANTHROPIC_BASE_URL="+model, "ANTHROPIC_API_KEY=none",
		"PYTHONPATH=docs/examples", "PYTHONDONTWRITEBYTECODE=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		h.Fatalf("%v: %v\n%s", args, err, out)
	}
	return string(out)
}

func (h home) expectContains(text string, parts ...string) {
	h.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			h.Errorf("%q is not in %s", part, text)
		}
	}
}

func TestMemoryTool_WorksWithPythonAndTypeScriptSDKs(t *testing.T) {
	for tool, example := range map[string]string{"python": "memory_tool.py", "node": "memory_tool.mjs"} {
		h := newHome(t)
		model := startScriptedModel(t,
			`memory {"command":"view","path":"/memories"}`,
			`memory {"command":"create","path":"/memories/client.md","file_text":"Prefers email.\n"}`,
			`memory {"command":"str_replace","path":"/memories/client.md","old_str":"email","new_str":"letters"}`,
			`memory {"command":"view","path":"/etc/passwd"}`)
		out := h.runVendorProgram(model, tool, "docs/examples/"+example, jdoe, "scripted", "Hello")
		h.expectContains(out, "File created successfully", "Prefers letters.", "Path must start with /memories", `"is_error":true`)
		h.expectContains(h.run("recall", "--agent", jdoe, "letters"), "Prefers letters.")
	}
}

func TestExample_BoundAgent(t *testing.T) {
	h := newHome(t)
	h.run("remember", "--agent", "acme:matter-9:u", "--create", "The merger is secret.")
	model := startScriptedModel(t,
		`memanto_brief {}`,
		`memanto_remember {"content":"The notice period is 60 days."}`,
		`memanto_recall_current {"query":"notice period"}`,
		`memanto_recall_current {"query":"merger","agent_id":"acme:matter-9:*"}`)
	out := h.runVendorProgram(model, "node", "docs/examples/bound_agent.mjs", jdoe, "scripted", "Hello")
	h.expectContains(out, "The notice period is 60 days.", "forbidden")
	if strings.Count(out, `"is_error":true`) != 1 || strings.Contains(out, "merger is") {
		t.Error(out)
	}
}

func TestLangGraphStore_MatchesInMemoryStore(t *testing.T) {
	h := newHome(t)
	h.expectContains(h.runVendorProgram("", "python", "pkg/internal/dev/e2e/local/testdata/langgraph_check.py"), "agreed")
}

func TestMemoryTool_MatchesReference(t *testing.T) {
	h := newHome(t)
	h.expectContains(h.runVendorProgram("", "python", "pkg/internal/dev/e2e/local/testdata/memory_tool_check.py", t.TempDir()), "agreed on 300 sequences")
}

func TestAgentBinding_IsSameOnStdioAndBridge(t *testing.T) {
	const token = "MEMANTO_AUTH_TOKEN=a-token-of-the-firms-own-server"
	for _, isBridged := range []bool{false, true} {
		h := newHome(t)
		h.run("remember", "--agent", "acme:matter-9:u", "--create", "The merger is secret.")
		env := h.env("MEMANTO_AGENT="+jdoe, "MEMANTO_SCOPE=acme:matter-4711:*")
		if isBridged {
			env = append(env[:2:2], token, "MEMANTO_URL="+h.startListener(`Serving (\S+)`, []string{token}, "serve"))
		}
		host := e2e.Stdio(t, env, h.binary)
		h.expectContains(host.Server.Instructions, "You work as "+jdoe)
		host.Call("memanto_remember", e2e.Args{"content": "60 days' notice.", "external_id": "notice"}, nil)
		h.expectContains(host.Call("memanto_history", e2e.Args{"external_id": "notice"}, nil), "60 days")
		host.ExpectError("memanto_recall", e2e.Args{"agent_id": "acme:matter-9:u", "query": "merger"}, "forbidden")
	}
}

func TestPlugin_UsesOneWorkspacePerProject(t *testing.T) {
	h := newHome(t)
	project := func() string {
		dir := filepath.Join(t.TempDir(), "Müller & Söhne")
		_ = os.Mkdir(dir, 0o700)
		return "CLAUDE_PROJECT_DIR=" + dir
	}
	own, namesake := project(), project()
	path := "PATH=" + filepath.Dir(h.binary) + string(os.PathListSeparator) + os.Getenv("PATH")
	launch := filepath.Join(testenv.Root(), ".claude-plugin", "launch.sh")
	host := e2e.Stdio(t, h.env(own), "env", path, "sh", launch)
	host.Call("memanto_remember", e2e.Args{"content": "We deploy on Fridays."}, nil)
	h.expectContains(runSessionStartHook(t, h, own), "We deploy on Fridays.")
	if got := runSessionStartHook(t, h, namesake); got != "" {
		t.Errorf("another project was told: %s", got)
	}
}
