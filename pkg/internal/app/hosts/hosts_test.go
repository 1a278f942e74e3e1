package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestAdd_PreservesOtherContentAndIsIdempotent(t *testing.T) {
	const fresh = "{\n  \"mcpServers\": {\n    \"memanto\": {\n      \"command\": \"/bin/m\"\n    }\n  }\n}\n"
	for before, expected := range map[string]string{
		"": fresh, "// mine\n": "// mine\n" + fresh,
		"\ufeff{\r\n\t// why\r\n\t\"mcpServers\": {\r\n\t\t\"other\": {\"n\": 1e400} // note\r\n\t},\r\n}": "\ufeff{\r\n\t// why\r\n\t\"mcpServers\": {\r\n\t\t\"other\": {\"n\": 1e400}, // note\r\n" +
			"\t\t\"memanto\": {\r\n\t\t\t\"command\": \"/bin/m\"\r\n\t\t}\r\n\t},\r\n}",
		`{"mcpServers": {"memanto": {/* c */ "command": "old", "env": {"KEY": "k"}}}}`: `{"mcpServers": {"memanto": {/* c */ "command": "/bin/m", "env": {"KEY": "k"}}}}`,
	} {
		t.Run(before, func(t *testing.T) {
			once, err := All[1].Add([]byte(before), "/bin/m", nil)
			twice, _ := All[1].Add(once, "/bin/m", nil)
			if err != nil || string(once) != expected || string(twice) != expected {
				t.Errorf("%q gave %q, then %q, %v", before, once, twice, err)
			}
		})
	}
	for before, expected := range map[string]string{`{"a": `: "not valid JSON", `[]`: "not a JSON object", `{"mcpServers": []}`: "not an object", `{"mcpServers": {"memanto": {"url": "x"}}}`: "remote"} {
		if _, err := All[1].Add([]byte(before), "/bin/m", nil); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: %v", before, err)
		}
	}
}

func TestAdd_RejectsIncompatibleEntry(t *testing.T) {
	for entry, expected := range map[string]string{
		`{"command":"uvx","args":["memanto-mcp"]}`:                     "another program",
		`{"command":"memanto-mcp","env":{"MEMANTO_URL":"https://a/"}}`: "remove MEMANTO_URL",
		`{"command":"/old/memanto-mcp","args":["--stack","s"]}`:        "",
		`{"command":"uvx","args":[],"env":{"MEMANTO_DB":"old.db"}}`:    "",
	} {
		t.Run(entry, func(t *testing.T) {
			_, err := Host{Section: "s"}.Add([]byte(`{"s":{"memanto":`+entry+`}}`), "/bin/memanto-mcp", map[string]string{"MEMANTO_DB": "new.db"})
			if (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
				t.Errorf("%s: got %v, expected %q", entry, err, expected)
			}
		})
	}
}

func TestClaudeDesktopFile_SelectsFileThatHostReads(t *testing.T) {
	const (
		standardPath = "Roaming/Claude/claude_desktop_config.json"
		installed    = "Local/Packages/Claude_pzs8sxrjxfjjc/Settings/settings.dat"
		private      = "Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/claude_desktop_config.json"
	)
	for _, c := range []struct {
		files    []string
		expected string
	}{
		{nil, standardPath},
		{[]string{installed}, private},
		{[]string{installed, standardPath}, standardPath},
		{[]string{private, standardPath}, private},
	} {
		t.Run(fmt.Sprint(len(c.files), " files, ", c.expected), func(t *testing.T) {
			files, appData := fstest.MapFS{}, t.TempDir()
			for _, name := range c.files {
				files[name] = &fstest.MapFile{}
			}
			if err := os.CopyFS(appData, files); err != nil {
				t.Fatal(err)
			}
			actual := claudeDesktopFile(filepath.Join(appData, "Roaming"), filepath.Join(appData, "Local"))
			if actual != filepath.Join(appData, c.expected) {
				t.Errorf("with %q, got %s", c.files, actual)
			}
		})
	}
}
