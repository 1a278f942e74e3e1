// Package hosts adds this server to the configuration files of MCP hosts. Select a [Host] from [All], read the file at
// [Host.ConfigPath], pass its contents to [Host.Add], and write the result with [Save].
package hosts

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
)

// Host is an MCP host that can start the server.
type Host struct {
	Name string
	// Section is the member of its configuration that lists servers.
	Section string
	// needsType is true if an entry must have "type": "stdio".
	needsType bool
	file      func(home, config string) string
}

// All lists the hosts. Each is configured for the user, not for one project.
var All = []Host{
	{"claude-code", "mcpServers", true, func(home, _ string) string {
		return filepath.Join(cmp.Or(config.FromEnvironment().ClaudeConfigDir, home), ".claude.json")
	}},
	{"claude-desktop", "mcpServers", false, func(_, dir string) string { return claudeDesktopFile(dir, config.FromEnvironment().LocalAppData) }},
	{"cursor", "mcpServers", false, func(home, _ string) string { return filepath.Join(home, ".cursor", "mcp.json") }},
	{"cline", "mcpServers", false, func(home, config string) string {
		data := filepath.Join(home, ".cline", "data")
		if older := filepath.Join(config, "Code", "User", "globalStorage", "saoudrizwan.claude-dev"); !fileExists(data) && fileExists(older) {
			data = older
		}
		return filepath.Join(data, "settings", "cline_mcp_settings.json")
	}},
	{"continue", "mcpServers", false, func(home, _ string) string { return filepath.Join(home, ".continue", "mcpServers", "memanto.json") }},
	{"vscode", "servers", true, func(_, config string) string { return filepath.Join(config, "Code", "User", "mcp.json") }},
}

// claudeDesktopFile returns the path of Claude Desktop's configuration. On Windows, the MSIX package has a private copy of the
// directory. A file there shadows the standard one, so it is not selected while only the standard one exists.
func claudeDesktopFile(config, localAppData string) string {
	const name = "Claude/claude_desktop_config.json"
	standardPath := filepath.Join(config, name)
	if localAppData == "" {
		return standardPath
	}
	packages, _ := fs.Glob(os.DirFS(localAppData), "Packages/Claude_*") // the pattern is valid
	for _, directory := range packages {
		private := filepath.Join(localAppData, directory, "LocalCache", "Roaming", name)
		if fileExists(private) || !fileExists(standardPath) {
			return private
		}
	}
	return standardPath
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ConfigPath returns the path of the host's configuration file.
func (h Host) ConfigPath() (string, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	config, err := os.UserConfigDir()
	return h.file(home, config), err
}

// Save atomically replaces the file path with data, preserving its mode and any symlink to it.
func Save(path string, data []byte) (err error) {
	mode := os.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".memanto-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(data)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
