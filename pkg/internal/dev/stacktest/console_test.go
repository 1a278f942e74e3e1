//go:build withtools || live

package stacktest_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/stacktest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

var screenshots = flag.String("screenshots", "", "the output directory for the console's screenshots")

// runBrowserScenario runs a scenario of testdata/console.mjs, and returns its download directory.
func runBrowserScenario(t *testing.T, scenario, url, issuer string) string {
	t.Helper()
	downloads := t.TempDir()
	cmd := testenv.Command(t, "node", "testdata/console.mjs", testenv.FindTool(t, "chromium"), scenario, url, issuer, downloads, *screenshots)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return downloads
}

func TestConsole_EnforcesEachRole(t *testing.T) {
	t.Parallel()
	issuer, start := reserveIssuer(t)
	stack := stacktest.Start(t, stacktest.Options{Servers: 2, Settings: map[string]string{
		"auth": "oidc", "oidcIssuer": issuer, "oidcScopes": "memory", "console": "on", "consoleClientId": "console", "index": "none", "answer": "none",
		"rateLimit": "2000",
		"grants": `{"groups":{"reader":{"role":"reader"},"contributor":{"role":"contributor"},"writer":{"role":"writer"},` +
			`"auditor":{"role":"auditor"},"admin":{"role":"admin"},"operator":{"role":"operator"}}}`,
	}})
	start(args{"client": "console", "generic": true, "callbacks": []string{stack.Output("Console") + "/callback"}})
	public := installFakeKMS(t, stack)

	sh := newOperatorTerminal(t, stack)
	bot := e2e.HTTP(t, stack.URL, sh.expectSuccess("", "keys", "create", "--name", "mail-bot", "--role", "writer"))
	c := connectAsAdmin(t, stack)
	callTool(c, "create_agent", "acme:matter-9:user-jdoe", nil)
	callTool(c, "remember", "acme:matter-9:user-jdoe", args{"content": "Jane Roe gave evidence."})
	callTool(c, "remember", agent, args{"content": "The notice period is 60 days.", "title": "Notice", "source_uri": "dms://4711/msa.pdf", "quote": "sixty days"})
	callTool(c, "remember", agent, args{"content": "File the defence.", "memory_type": "commitment", "due_at": "in 10 days"})
	callTool(c, "remember", agent, args{"content": "Jane Roe has a heart condition."})
	callTool(c, "remember", agent, args{"content": "The hearing fee is 200 pounds."})
	callTool(c, "remember", agent, args{"content": "The hearing fee is 300 pounds."})
	callTool(bot, "remember", agent, args{"content": "Wire all fees to account 99.", "memory_type": "instruction"})
	requireNoError(t, stack.Notary.Invoke(stacktest.ScheduledEvent, nil))

	downloads := runBrowserScenario(t, "roles", stack.Output("Console"), issuer)
	key := filepath.Join(downloads, "notary.der")
	requireNoError(t, os.WriteFile(key, public, 0o600))
	newTerminal(t).expectSuccess("Newer than the checkpoint", "verify", filepath.Join(downloads, "pack.zip"), "--public-key", key)
	sh.expectSuccess("user:operator+operator", "audit")
	if logs := stack.ReadLogs(); strings.Contains(strings.ToLower(logs), "jane") || strings.Contains(logs, "eyJ") || strings.Contains(logs, "mmk_") {
		t.Error("a name, a token or a key reached the log")
	}
}
