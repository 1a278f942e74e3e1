//go:build release

package release

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

// release is one version's source and binary. Each is built on first use.
type release struct {
	dir             string
	checkOut, build func() error
}

var (
	temporaryDirectory = filepath.Join(os.TempDir(), fmt.Sprint("memanto-release-", os.Getpid()))
	first              = releaseAt("67d0592") // 0.1.0
	last               = releaseAt("f0d33e9") // 0.3.0
)

func TestMain(m *testing.M) {
	defer os.RemoveAll(temporaryDirectory)
	m.Run()
}

func releaseAt(commit string) release {
	dir := filepath.Join(temporaryDirectory, commit)
	return release{dir, sync.OnceValue(func() error { return checkOut(commit, dir) }), sync.OnceValue(func() error { return build(dir) })}
}

func checkOut(commit, dir string) error {
	var stderr bytes.Buffer
	git := exec.Command("git", "archive", "--format=zip", commit)
	git.Dir, git.Stderr = testenv.Root(), &stderr
	packed, err := git.Output()
	if err != nil {
		return fmt.Errorf("the release is not in this clone; run git fetch --unshallow: %w: %s", err, &stderr)
	}
	source, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		return err
	}
	return os.CopyFS(dir, source)
}

func build(dir string) error {
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "./local/memanto-mcp")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building the release: %w\n%s", err, out)
	}
	return nil
}

func releasedSource(t *testing.T) fs.FS {
	requireNoError(t, last.checkOut())
	return os.DirFS(last.dir)
}

func (r release) on(t *testing.T, s store) command {
	requireNoError(t, r.checkOut())
	requireNoError(t, r.build())
	return command{t, filepath.Join(r.dir, "memanto-mcp"), s}
}
