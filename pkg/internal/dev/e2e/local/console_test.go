//go:build withtools

package local_test

import (
	"database/sql"
	"flag"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

var screenshots = flag.String("screenshots", "", "a directory for the console's screenshots")

func TestConsoleInChromium(t *testing.T) {
	h := newHome(t)
	ui := func(h home, env ...string) string { return h.startListener(`(http://\S+)`, env, "ui") }
	browse := func(scenario, link string) {
		t.Helper()
		runCommand(t, "", testenv.Command(t, "node", "testdata/console.mjs", testenv.FindTool(t, "chromium"), scenario, link, *screenshots))
	}
	browse("empty", ui(h))

	h.run("import", "testdata/matters.jsonl")
	h.run("hold", "set", "acme:matter-9:*", "--reason", "Preservation notice")
	p := h.start("")
	id := regexp.MustCompile(`"id":"(\w+)"`).FindStringSubmatch(h.requireNoError(p.call("recall", e2e.Args{"query": "60-day"})).text)[1]
	h.requireNoError(p.call("update_memory", e2e.Args{"memory_id": id, "content": "Matter 4711 (Acme): 90-day notice period.", "valid_from": "2026-03-01", "reason": "Amendment 1",
		"source_uri": "https://dms.acme.example/4711/amendment-1.pdf", "source_span": "§2", "quote": "ninety (90) days' written notice"}))
	browse("review", ui(h))
	browse("deadline", ui(h))

	endpoint := "MEMANTO_URL=" + h.serve("MEMANTO_AUTH_TOKEN=unused")
	var remote func(scenario string)
	for _, role := range []string{"reader", "auditor"} {
		key := strings.TrimSpace(h.run("keys", "create", "--name", role, "--role", role, "--deny", "acme:matter-9:*"))
		remote = func(scenario string) { browse(scenario, ui(newHome(t), endpoint, "MEMANTO_AUTH_TOKEN="+key)) }
		remote(role)
	}

	db, _ := sql.Open("sqlite", filepath.Join(h.dir, "m.db"))
	defer db.Close()
	tamper := func(agent string, seq int) {
		if _, err := db.Exec(`UPDATE entries SET header = replace(header, 'os:', 'key:') WHERE agent = ? AND seq = ?`, agent, seq); err != nil {
			t.Fatal(err)
		}
	}
	tamper(jdoe, 2)
	browse("tampered", ui(h))
	tamper(ledger.Admin, 1)
	remote("keysAltered")
}
