//go:build withtools

package local_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

// startEndpoint serves a new store, and returns its address without /mcp, and an operator's key.
func (h home) startEndpoint(env ...string) (url, key string) {
	key = strings.TrimSpace(h.run("keys", "create", "--name", "the-officer", "--role", "operator", "--scope", "acme:*"))
	return strings.TrimSuffix(h.serve(append(env, "MEMANTO_TENANT=acme")...), "/mcp"), key
}

// runPage runs the code blocks of a page, and checks that the text after each arrow occurs in their output, in order.
func (h home) runPage(page string, env ...string) {
	blocks := regexp.MustCompile("(?s)```(sh|python|ts)\n(.*?)\n```").FindAllStringSubmatch(readAll(h.T, page), -1)
	if blocks == nil {
		h.Fatalf("%s has no program", page)
	}
	for _, block := range blocks {
		file := filepath.Join(h.dir, "example."+strings.Replace(block[1], "ts", "mts", 1))
		if err := os.WriteFile(file, []byte(block[2]), 0o600); err != nil {
			h.Fatal(err)
		}
		line := map[string][]string{"sh": {"bash", "-e"}, "python": {testenv.FindTool(h, "python")}, "ts": {testenv.FindTool(h, "node")}}[block[1]]
		cmd := exec.CommandContext(h.Context(), line[0], append(line[1:], file)...)
		cmd.Dir, cmd.Env = h.dir, testenv.Environ(append(env, "PATH="+filepath.Dir(h.binary)+":"+os.Getenv("PATH"))...)
		out, err := cmd.CombinedOutput()
		if err != nil {
			h.Fatalf("%s: %v:\n%s", page, err, out)
		}
		rest := string(out)
		for _, expected := range regexp.MustCompile(`→ (.*)`).FindAllStringSubmatch(block[2], -1) {
			var found bool
			if _, rest, found = strings.Cut(rest, expected[1]); !found {
				h.Fatalf("%s: expected %q, got:\n%s", page, expected[1], out)
			}
		}
	}
}

func TestDocs_RollbackGuide(t *testing.T) {
	h := newHome(t)
	url, key := h.startEndpoint()
	h.run("checkpoint") // which makes the key pair
	if err := os.Link(filepath.Join(h.dir, "data/memanto-mcp/checkpoint.pub"), filepath.Join(h.dir, "checkpoint.pub")); err != nil {
		t.Fatal(err)
	}
	h.runPage("docs/receipts.md", "MEMANTO_URL="+url+"/mcp", "MEMANTO_AUTH_TOKEN="+key)
}

func TestDocs_MatterAndPatientGuides(t *testing.T) {
	for _, page := range []string{"docs/matters.md", "docs/patient.md"} {
		h := newHome(t)
		h.runPage(page, h.env()...)
	}
}

func TestDocs_HTTPExamples(t *testing.T) {
	h := newHome(t)
	url, key := h.startEndpoint()
	h.runPage("docs/http.md", "URL="+url, "KEY="+key)
}

func TestServe_RunsScheduledRetention(t *testing.T) {
	h := newHome(t)
	h.run("import", "testdata/matters.jsonl")
	// The server checks at startup whether a run is due, and logs the run.
	cmd := h.newCommand("", "serve", "--addr", "127.0.0.1:0")
	cmd.Env = append(cmd.Env, "MEMANTO_RETENTION=scope:acme:matter-9:*=1d")
	log, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	line := ""
	for lines := bufio.NewScanner(log); !strings.HasPrefix(line, "{") && lines.Scan(); {
		line = lines.Text()
	}
	if export := h.run("export"); !strings.Contains(line, `"erased":1`) || strings.Contains(export, "hearing") || !strings.Contains(export, "60-day") {
		t.Errorf("it logged %s", line)
	}
}
