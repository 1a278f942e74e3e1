//go:build withtools && release

package local_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

var examples = flag.String("examples", "5", "how many requests Schemathesis makes up for each operation")

func TestOpenAPI_PassesSchemathesis(t *testing.T) {
	h := newHome(t)
	h.run("import", "testdata/matters.jsonl")
	url, key := h.startEndpoint("MEMANTO_RATE_LIMIT=0")
	// Generated ids match nothing, so these fixed values let it test successful responses too.
	settings := filepath.Join(h.dir, "schemathesis.toml")
	known := "[parameters]\n\"body.agent_id\" = \"" + jdoe + "\"\n\"body.agent\" = \"" + jdoe + "\"\n"
	if err := os.WriteFile(settings, []byte(known), 0o600); err != nil {
		t.Fatal(err)
	}
	// Schemathesis reuses names from responses, and would revoke or rotate its own key. So those operations run last.
	const keyChanges = "/v1/(revoke|rotate|update)_key"
	for _, c := range []struct{ before, filter []string }{
		{nil, []string{"--exclude-path-regex", keyChanges}},
		{[]string{"--config-file", settings}, []string{"--exclude-path-regex", keyChanges + "|delete_agent"}},
		{nil, []string{"--include-path-regex", keyChanges}},
	} {
		cmd := testenv.Command(t, "schemathesis", slices.Concat(c.before, []string{"run", url + "/v1/openapi.json"}, c.filter, []string{
			"--header", "Authorization: Bearer " + key,
			"--checks", "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
			"--phases", "fuzzing", "--max-examples", *examples, "--seed", "1", "--generation-database", "none", "--no-shrink",
		})...)
		cmd.Dir = t.TempDir()
		out, err := cmd.CombinedOutput()
		t.Logf("%s", out)
		// A rejected key would pass every check.
		if err != nil || strings.Contains(string(out), "Authentication failed") {
			t.Fatal("it failed, or did not reach the operations: ", err)
		}
	}
}
