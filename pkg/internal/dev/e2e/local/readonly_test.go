//go:build withtools

package local_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

// copyToReadOnlyDirectory copies some of the database's files to a read-only directory.
func (h home) copyToReadOnlyDirectory(names ...string) home {
	copied := newHome(h.T)
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(h.dir, name))
		if err = errors.Join(err, os.WriteFile(filepath.Join(copied.dir, name), data, 0o400)); err != nil {
			h.Fatal(err)
		}
	}
	if err := os.Chmod(copied.dir, 0o500); err != nil {
		h.Fatal(err)
	}
	h.Cleanup(func() { _ = os.Chmod(copied.dir, 0o700) })
	return copied
}

// expectUnprivilegedOutput runs a command with file permissions enforced, even under root.
func (h home) expectUnprivilegedOutput(status int, text string, command ...string) {
	h.Helper()
	line := append([]string{h.binary}, command...)
	if os.Geteuid() == 0 {
		line = append([]string{"setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"}, line...)
	}
	cmd := exec.CommandContext(h.Context(), line[0], line[1:]...)
	cmd.Env = testenv.Environ(h.env()...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(out), text) {
		h.Errorf("%s: want status %d and %q, got %v: %s", command, status, text, err, out)
	}
}

func TestVerify_ReadsCopyOnReadOnlyMedia(t *testing.T) {
	h := newHome(t)
	h.run("remember", "--agent", jdoe, "--create", "first")
	closed := h.copyToReadOnlyDirectory("m.db")
	closed.expectUnprivilegedOutput(0, "2 entries", "verify")
	closed.expectUnprivilegedOutput(0, "remember", "audit")
	closed.expectUnprivilegedOutput(0, "no receipt: the store is read-only", "recall", "--agent", jdoe)
	closed.expectUnprivilegedOutput(1, "read-only", "remember", "--agent", jdoe, "more")

	// The newest entry is only in the write-ahead log, so the main file alone must not verify as complete.
	p := h.start("")
	if _, err := p.call("remember", e2e.Args{"content": "second"}); err != nil {
		t.Fatal(err)
	}
	_, _ = p.Process.Kill(), p.Wait()
	h.copyToReadOnlyDirectory("m.db", "m.db-wal").expectUnprivilegedOutput(1, "a writable directory", "verify")
	h.copyToReadOnlyDirectory("m.db", "m.db-wal", "m.db-shm").expectUnprivilegedOutput(0, "3 entries", "verify")
}
