//go:build withtools

package local_test

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/hosts"
)

type launch struct {
	Command string
	Args    []string
}

func readJSON(t *testing.T, path string, into any) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err := errors.Join(err, json.Unmarshal(data, into)); err != nil {
		t.Fatal(err)
	}
}

func runCommand(t *testing.T, dir string, cmd *exec.Cmd) {
	t.Helper()
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
}

// checkPersistsMemory stores a memory, restarts the server and recalls it.
func checkPersistsMemory(t *testing.T, l launch, env ...string) {
	t.Helper()
	env = newHome(t).env(env...)
	first := e2e.Stdio(t, env, l.Command, l.Args...)
	first.Call("memanto_create_agent", e2e.Args{"agent_id": jdoe}, nil)
	first.Call("memanto_remember", e2e.Args{"agent_id": jdoe, "content": "60-day notice period."}, nil)
	if text := e2e.Stdio(t, env, l.Command, l.Args...).Call("memanto_recall", e2e.Args{"agent_id": jdoe, "query": "notice"}, nil); !strings.Contains(text, "60-day") {
		t.Error(text)
	}
}

func checkPluginPersistsMemory(t *testing.T, root string) {
	t.Helper()
	var plugin struct {
		Version    string
		MCPServers map[string]launch
	}
	if _, err := os.Stat(filepath.Join(root, ".mcp.json")); err == nil {
		t.Error("Claude Code would also load .mcp.json as a project's server, where CLAUDE_PLUGIN_ROOT is unset")
	}
	readJSON(t, filepath.Join(root, ".claude-plugin", "plugin.json"), &plugin)
	if _, err := os.Stat(filepath.Join(root, "skills", "memanto-memory", "references", "time.md")); err != nil || plugin.Version != app.Version {
		t.Errorf("version %s, %v", plugin.Version, err)
	}
	// Claude Code replaces only this exact spelling. With a default, it would run a script of the user's project.
	server := plugin.MCPServers["memanto"]
	server.Args[0] = strings.Replace(server.Args[0], "${CLAUDE_PLUGIN_ROOT}", root, 1)
	checkPersistsMemory(t, server)
}

// unpack drops the files' modes, as some hosts do.
func unpack(t *testing.T, path string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "with space")
	archive, err := zip.OpenReader(path)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	if err := os.CopyFS(dir, archive); err != nil {
		t.Fatal(err)
	}
	binaries, _ := filepath.Glob(filepath.Join(dir, "server", "*", "*"))
	for _, binary := range binaries {
		_ = os.Chmod(binary, 0o644)
	}
	return dir
}

func TestArchives_Install(t *testing.T) {
	out := t.TempDir()
	runCommand(t, testenv.Root(), exec.Command("go", "run", "./pkg/internal/dev/dist", "-out", out, "-platforms", runtime.GOOS+"-"+runtime.GOARCH))
	runCommand(t, out, exec.Command("shasum", "-c", "SHA256SUMS"))
	checkPluginPersistsMemory(t, unpack(t, filepath.Join(out, "memanto-mcp.plugin")))

	bundle := unpack(t, filepath.Join(out, "memanto-mcp.mcpb"))
	checkSemanticSearch(t, unpack(t, filepath.Join(out, "memanto-mcp.plugin")))
	checkSemanticSearch(t, bundle)
	runCommand(t, bundle, testenv.Command(t, "mcpb", "validate", "manifest.json"))
	var manifest struct {
		Server struct {
			Config launch `json:"mcp_config"`
		}
	}
	readJSON(t, filepath.Join(bundle, "manifest.json"), &manifest)
	config := manifest.Server.Config
	config.Args[0] = strings.Replace(config.Args[0], "${__dirname}", bundle, 1)
	checkPersistsMemory(t, config, "MEMANTO_URL=${user_config.url}", "MOORCHEH_API_KEY=")
}

// checkSemanticSearch starts an archive's server in a home directory that has no model.
func checkSemanticSearch(t *testing.T, root string) {
	home := t.TempDir()
	run := func(arguments ...string) string {
		cmd := exec.Command("sh", append([]string{filepath.Join(root, ".claude-plugin", "launch.sh")}, arguments...)...)
		cmd.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}
	run("remember", "--agent", "acme:m:ann", "--create", "She drives a red automobile.")
	if out := run("recall", "--agent", "acme:m:ann", "car"); !strings.Contains(out, "automobile") {
		t.Errorf("a paraphrase found %q", out)
	}
}

func TestPlugin_InstallsFromClone(t *testing.T) {
	clone := filepath.Join(t.TempDir(), "clone")
	runCommand(t, "", exec.Command("git", "clone", "--quiet", "file://"+testenv.Root(), clone))
	runCommand(t, "", exec.Command("sh", filepath.Join(clone, ".claude-plugin", "launch.sh"), "version")) // builds, with no client's deadline
	checkPluginPersistsMemory(t, clone)
}

func TestSetupWritesAnEntryThatStartsTheServer(t *testing.T) {
	h := newHome(t)
	for _, host := range hosts.All {
		cmd := h.newCommand("", "setup", host.Name)
		cmd.Env = append(cmd.Env, "HOME="+h.dir, "XDG_CONFIG_HOME=", "CLAUDE_CONFIG_DIR=", "MOORCHEH_API_KEY=s3cret")
		out, err := cmd.Output()
		file, _, _ := strings.Cut(strings.TrimPrefix(string(out), "Added memanto to "), ". Restart")
		if saved, _ := os.ReadFile(file); err != nil || !strings.HasPrefix(file, h.dir) || strings.Contains(string(saved), "s3cret") || !strings.Contains(string(saved), "m.db") {
			t.Fatalf("%s: %v, %s\n%s", host.Name, err, out, saved)
		}
		var config map[string]map[string]launch
		if readJSON(t, file, &config); host.Name == "vscode" {
			checkPersistsMemory(t, config["servers"]["memanto"])
		} else if config["mcpServers"]["memanto"].Command != h.binary {
			t.Errorf("%s: %v", host.Name, config)
		}
	}
}
