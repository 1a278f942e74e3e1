package release

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

const agent = "acme:matter-4711:user-jdoe"

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// store contains the environment that selects a database, and the home directory with its checkpoint key.
type store struct {
	home string
	env  []string
}

func newStore(t *testing.T, env ...string) store {
	home := t.TempDir()
	return store{home, append(env, "HOME="+home, "XDG_DATA_HOME="+home)}
}

func newSQLite(t *testing.T) store {
	return newStore(t, "MEMANTO_DB="+filepath.Join(t.TempDir(), "memanto.db"))
}

// tables are a store on moto.
type tables struct {
	store
	proxy          *awstest.Proxy
	records, audit string
}

func newTables(t *testing.T) tables {
	proxy := awstest.Start(t)
	records, audit := proxy.CreateTables(t)
	env := append(proxy.Environ(awstest.Tester), "MEMANTO_TENANT=acme", "MEMANTO_TABLE="+records, "MEMANTO_AUDIT_TABLE="+audit)
	return tables{newStore(t, env...), proxy, records, audit}
}

// command is one version of memanto-mcp on one store.
type command struct {
	*testing.T
	binary string
	store
}

func currentBuild(t *testing.T, s store) command {
	return command{t, testenv.BuildBinary(t, "local/memanto-mcp"), s}
}

func (c command) prepare(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.Context(), c.binary, args...)
	cmd.Env = testenv.Environ(c.env...)
	return cmd
}

// run returns the output of a command that must succeed.
func (c command) run(args ...string) string {
	c.Helper()
	var stderr bytes.Buffer
	cmd := c.prepare(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		c.Fatalf("%s %q: %v\n%s%s", c.binary, args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// writeFile writes text to a new file and returns its path.
func writeFile(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "saved")
	requireNoError(t, os.WriteFile(file, []byte(text+"\n"), 0o600))
	return file
}
