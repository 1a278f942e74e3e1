//go:build withtools

// Package local_test runs the built command as a subprocess, both as an MCP server and as a CLI.
package local_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

const jdoe = "acme:matter-4711:user-jdoe"

// home is a temporary directory with one database.
type home struct {
	*testing.T
	dir, binary string
}

func newHome(t *testing.T) home {
	return home{t, t.TempDir(), testenv.BuildBinary(t, "local/memanto-mcp")}
}

func (h home) env(extra ...string) []string {
	return append(extra, "MEMANTO_DB="+filepath.Join(h.dir, "m.db"), "XDG_DATA_HOME="+filepath.Join(h.dir, "data"))
}

// newCommand prepares the binary, under a shell's ulimit if one is given.
func (h home) newCommand(ulimit string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(h.Context(), h.binary, args...)
	if ulimit != "" {
		cmd = exec.CommandContext(h.Context(), "bash", append([]string{"-c", "ulimit " + ulimit + `; exec "$0" "$@"`, h.binary}, args...)...)
	}
	cmd.Env = testenv.Environ(h.env()...)
	return cmd
}

func (h home) run(args ...string) string {
	h.Helper()
	cmd := h.newCommand("", args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		h.Fatalf("%v: %v\n%s%s", args, err, out, &stderr)
	}
	return string(out)
}

// startListener starts a command that prints a URL, and returns the first match of pattern in its output.
func (h home) startListener(pattern string, env []string, args ...string) string {
	h.Helper()
	cmd := h.newCommand("", append(args, "--addr", "127.0.0.1:0")...)
	cmd.Env = append(cmd.Env, env...)
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		h.Fatal(err)
	}
	h.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if found := regexp.MustCompile(pattern).FindStringSubmatch(lines.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, out) }()
			return found[1]
		}
	}
	h.Fatalf("%v printed nothing like %s", args, pattern)
	return ""
}

func (h home) serve(env ...string) string {
	return h.startListener(`claude mcp add --transport http memanto (\S+)`, env, "serve")
}

// readDatabaseFiles returns the concatenated contents of the database's files.
func (h home) readDatabaseFiles() (all []byte) {
	names, _ := filepath.Glob(filepath.Join(h.dir, "m.db*"))
	for _, name := range names {
		data, _ := os.ReadFile(name)
		all = append(all, data...)
	}
	return all
}

// process is a server on stdio. Tests call it without an SDK, so that it starts quickly.
type process struct {
	*exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr bytes.Buffer
}

func (h home) start(ulimit string) *process {
	h.Helper()
	p := &process{Cmd: h.newCommand(ulimit)}
	p.in, _ = p.StdinPipe()
	out, _ := p.StdoutPipe()
	p.out, p.Stderr = bufio.NewReader(out), &p.stderr
	if err := p.Start(); err != nil {
		h.Fatal(err)
	}
	h.Cleanup(func() { _ = p.Wait() })
	return p
}

type result struct {
	ID      string
	Results []struct{ Content, Status string }
	Pending []string
	Receipt string
	text    string
}

func request(tool string, args e2e.Args) string {
	if _, named := args["agent_id"]; !named {
		args["agent_id"] = jdoe
	}
	encoded, _ := json.Marshal(args)
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"memanto_%s","arguments":%s}}`+"\n", tool, encoded)
}

func (p *process) call(tool string, args e2e.Args) (r result, err error) {
	_, _ = io.WriteString(p.in, request(tool, args))
	line, err := p.out.ReadBytes('\n')
	var reply struct {
		Result struct{ StructuredContent *result }
	}
	if err != nil || json.Unmarshal(line, &reply) != nil || reply.Result.StructuredContent == nil {
		return r, fmt.Errorf("%s: no result in %q", tool, line)
	}
	r, r.text = *reply.Result.StructuredContent, string(line)
	return r, nil
}

func (h home) requireNoError(r result, err error) result {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
	return r
}
