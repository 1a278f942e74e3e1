package command

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh/moorchehtest"
)

// commandRunner runs the compiled command on a temporary store.
type commandRunner struct {
	*testing.T
	env []string
}

func newCommandRunner(t *testing.T) *commandRunner {
	t.Parallel()
	return &commandRunner{t, []string{"MEMANTO_DB=" + filepath.Join(t.TempDir(), "m.db"), "MEMANTO_MODELS=" + t.TempDir()}}
}

// expectOutput runs the command with arguments, checks its exit status, and returns the part of its output that matches pattern.
func (o *commandRunner) expectOutput(status int, pattern string, arguments ...string) string {
	o.Helper()
	cmd := exec.CommandContext(o.Context(), testenv.BuildBinary(o, "local/memanto-mcp"), arguments...)
	cmd.Env = testenv.Environ(o.env...)
	out, _ := cmd.CombinedOutput()
	match := regexp.MustCompile("(?s)" + pattern).Find(out)
	if cmd.ProcessState.ExitCode() != status || match == nil {
		o.Fatalf("%q: expected status %d and %q, got %d:\n%s", arguments, status, pattern, cmd.ProcessState.ExitCode(), out)
	}
	return string(match)
}

func TestModelPull_EnablesSemanticRecall(t *testing.T) {
	o := newCommandRunner(t)
	o.expectOutput(0, "", "remember", "--agent", "a", "--create", moorchehtest.Statement)
	o.expectOutput(0, "ok +index +none.*model pull", "doctor")
	o.expectOutput(0, "(?s)tenant index.*no semantic index", "reindex")
	o.expectOutput(1, "neither a directory nor one of", "model", "pull", "gpt2")

	if !testenv.HasTools {
		return
	}
	weights, _ := filepath.Glob(filepath.Join(testenv.Root(), ".tools/models/all-MiniLM-L6-v2/*/model.safetensors"))
	if len(weights) == 0 {
		t.Fatal("the model is not installed: run make test")
	}
	o.expectOutput(0, "Installed sentence-transformers/all-MiniLM-L6-v2 as the embedder", "model", "pull", filepath.Dir(weights[0]))
	o.expectOutput(0, "index lag +2 entries", "doctor")
	o.expectOutput(0, "up to date with 2 entries of 1 agent", "reindex")
	o.expectOutput(0, "index lag +none", "doctor")
	o.expectOutput(0, "sixty days", "recall", "--agent", "a", moorchehtest.Paraphrase)
}

func TestDoctor_ReportsMoorchehFailures(t *testing.T) {
	o, server := newCommandRunner(t), moorchehtest.New(t)
	o.env = append(o.env, "MOORCHEH_API_KEY="+moorchehtest.Key, "MOORCHEH_BASE_URL="+server.URL)
	o.expectOutput(0, "", "remember", "--agent", "a", "--create", moorchehtest.Statement)
	o.expectOutput(0, "up to date", "reindex", "--missing")
	o.expectOutput(0, "ok +key.*ok +namespace +memanto-.*index lag +none.*none pending.*ok +answers +moorcheh", "doctor")

	server.Set(func(b *moorchehtest.Behaviour) { b.Fault = moorchehtest.RejectingKey })
	o.expectOutput(0, "pending in moorcheh", "erase", "--matching", "sixty", "--reason", "asked to", "--yes")
	o.expectOutput(1, "FAIL +key.*Replace the key.*FAIL +erasures +pending for 1 agent, such as a in moorcheh.*reindex --missing", "doctor")

	server.Set(func(b *moorchehtest.Behaviour) { b.Fault = moorchehtest.Healthy })
	o.expectOutput(0, "up to date", "reindex", "--missing")
	if o.expectOutput(0, `"ok": true`, "doctor", "--json"); server.ContainsText("sixty") {
		t.Fatal("Moorcheh still holds the text")
	}

	o.env = append(o.env, "MOORCHEH_BASE_URL="+moorchehtest.New(t).URL)
	o.expectOutput(1, "FAIL +namespace.*not in this Moorcheh account", "doctor")
}

func TestReindex_PrunesMoorchehAfterRestore(t *testing.T) {
	o, server := newCommandRunner(t), moorchehtest.New(t)
	db := filepath.Join(t.TempDir(), "m.db")
	o.env = append(o.env, "MEMANTO_DB="+db, "MOORCHEH_API_KEY="+moorchehtest.Key, "MOORCHEH_BASE_URL="+server.URL)
	o.expectOutput(0, "", "remember", "--agent", "a", "--create", "Written before the backup.")
	o.expectOutput(0, "up to date", "reindex")
	backup, err := os.ReadFile(db)
	if err != nil {
		t.Fatal(err)
	}
	o.expectOutput(0, "", "remember", "--agent", "a", "Written later, by the same agent.")
	o.expectOutput(0, "", "remember", "--agent", "b", "--create", "Written later, by a new agent.")
	o.expectOutput(0, "up to date", "reindex")
	if err := os.WriteFile(db, backup, 0o600); err != nil {
		t.Fatal(err)
	}

	out := o.expectOutput(0, ".*", "reindex")
	if server.ContainsText("later") || !server.ContainsText("before the backup") || !strings.Contains(out, "Removed 2 documents") {
		t.Fatalf("after %q Moorcheh holds %+v", out, server.Indexed())
	}
}

func TestDoctor_ReportsFutureEntries(t *testing.T) {
	w, o := servicetest.New(t), newCommandRunner(t)
	o.env = append(o.env, "MEMANTO_DB="+w.Path)
	*w.Now = time.Now()
	w.Remember("On time.")
	o.expectOutput(0, "ok +receipts", "doctor")
	*w.Now = w.Now.AddDate(1, 0, 0)
	w.Remember("A year fast.")
	o.expectOutput(1, "FAIL +clock +"+servicetest.Jdoe+" has entries from the future", "doctor")
	o.expectOutput(0, "remember +os:test", "audit", "--since", "now", "--principal", "TEST")
}
