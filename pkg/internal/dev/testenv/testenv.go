// Package testenv finds the tools that `make test` installs, and builds the
// product's binaries for tests that run them. Only tests import it.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// root is found before any test can change the working directory.
// A source file's own path would not do, since -trimpath removes it.
var root = findRoot()

// Root returns the checkout's top directory.
func Root() string { return root }

func findRoot() string {
	dir, _ := os.Getwd()
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

func toolDirs() []string {
	tools := filepath.Join(Root(), ".tools")
	return []string{
		filepath.Join(tools, "bin"),
		filepath.Join(tools, "npm", "node_modules", ".bin"),
		filepath.Join(tools, "venv", "bin"),
	}
}

// FindTool returns the path of a pinned tool, such as "node", "python" or "cdk".
func FindTool(t testing.TB, name string) string {
	t.Helper()
	for _, dir := range toolDirs() {
		if file, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return file
		}
	}
	t.Fatalf("%s is not under .tools/; run `make tools`", name)
	return ""
}

// Environ returns an environment for a child process: the pinned tools come
// first on PATH, the developer's own settings and credentials are gone, and
// AWS is a closed loopback port unless extra ("NAME=value") says otherwise.
func Environ(extra ...string) []string {
	var env []string
	for _, pair := range os.Environ() {
		switch prefix, _, _ := strings.Cut(pair, "_"); prefix {
		case "AWS", "MEMANTO", "MOORCHEH", "OPENAI", "OTEL":
		default:
			env = append(env, pair)
		}
	}
	env = append(env,
		"PATH="+strings.Join(append(toolDirs(), os.Getenv("PATH")), string(os.PathListSeparator)),
		"AWS_ACCESS_KEY_ID=testing",
		"AWS_SECRET_ACCESS_KEY=testing",
		"AWS_REGION=us-east-1",
		"AWS_CONFIG_FILE="+os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
		"AWS_ENDPOINT_URL=http://127.0.0.1:1",
		"AWS_EC2_METADATA_DISABLED=true",
		"CDK_DISABLE_CLI_TELEMETRY=true",
	)
	return append(env, extra...)
}

// Command prepares a pinned tool to run in Environ. It is killed when the test ends.
func Command(t testing.TB, tool string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), FindTool(t, tool), args...)
	cmd.Env = Environ()
	return cmd
}

var builds sync.Map // main package → func() (string, error)

// BuildBinary builds a main package, such as "local/memanto-mcp", once per test
// process, and returns the executable's path.
func BuildBinary(t testing.TB, pkg string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(pkg) }))
	file, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// build links beside the target and renames, because the tests of another
// package may be running the previous copy.
func build(pkg string) (string, error) {
	file := filepath.Join(Root(), "dist", "test", path.Base(pkg))
	temporaryFile := fmt.Sprintf("%s.%d", file, os.Getpid())
	_ = os.Link(file, temporaryFile) // lets go build skip the link step if nothing changed
	defer os.Remove(temporaryFile)
	cmd := exec.Command("go", "build", "-trimpath", "-o", temporaryFile, "./"+pkg)
	cmd.Dir = Root()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return file, os.Rename(temporaryFile, file)
}
