//go:build withtools || live

package stacktest_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/stacktest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

func runCommand(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

func TestOpenAPI_GeneratedClientCallsOperations(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	key := newOperatorTerminal(t, stack).expectSuccess("", "keys", "create", "--name", "portal", "--role", "operator")
	dir := t.TempDir()
	settings := filepath.Join(dir, "generator.json")
	requireNoError(t, os.WriteFile(settings, []byte(`{"post_hooks":[]}`), 0o600))
	runCommand(t, testenv.Command(t, "openapi-python-client", "generate", "--url", stack.Output("OpenApi"), "--fail-on-warning",
		"--meta", "none", "--config", settings, "--output-path", filepath.Join(dir, "memanto")))
	runCommand(t, testenv.Command(t, "python", "-B", "testdata/client.py", dir, strings.TrimSuffix(stack.URL, "/mcp"), key))
}

func TestRetention_RunsOnScheduleAndIsVisibleOverIAMRoute(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{Settings: map[string]string{
		"grants": `{"iam":{"arn:aws:iam::` + awstest.Account + `:role/Portal":{"role":"operator"}}}`, "retention": "type:event=1d, receipts=7y",
	}})
	sh := newTerminal(t)
	sh.env = append(sh.env, "MEMANTO_URL="+stack.Output("IamEndpoint"), "AWS_ACCESS_KEY_ID=Portal", "AWS_SECRET_ACCESS_KEY=testing", "AWS_REGION="+awstest.Region)
	owner := newOperatorTerminal(t, stack)
	owner.expectSuccess("", "import", owner.writeFile(`{"agent_id":"`+agent+`","content":"Quixotic call.","memory_type":"event","created_at":"2020-01-01"}`+"\n"+
		`{"agent_id":"acme:matter-9:a","content":"Held call.","memory_type":"event","created_at":"2020-01-01"}`))
	sh.expectSuccess("under a legal hold", "hold", "set", "acme:matter-9:*", "--reason", "notice")
	sh.expectSuccess("Quixotic", "export")
	sh.expectFailure("no checkpoint yet", "evidence", "--agent", agent, "--out", "pack.zip")

	for range 2 { // the second invocation finds no run due
		requireNoError(t, stack.Retention.Invoke(stacktest.ScheduledEvent, nil))
	}
	if runs := findLogLines(stack, "retention"); len(runs) != 1 || runs[0]["erased"] != 1.0 || runs[0]["held"] != 1.0 {
		t.Errorf("the runs were %v", runs)
	}
	sh.expectSuccess("type:event=1d receipts=7y", "retention", "runs")
	sh.expectSuccess("schedule:retention", "audit")
	if export := sh.expectSuccess("Held call", "export"); strings.Contains(export, "Quixotic") {
		t.Error("the memory remains after its retention period")
	}
	owner.expectSuccess("OK", "verify")
}
