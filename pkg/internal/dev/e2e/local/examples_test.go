//go:build withtools

package local_test

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// In an mcp block, a line is a tool and its arguments, <id> is the memory
// stored last, and a line that starts with an arrow is in the result above it.
func TestDocs_ExampleCallsSucceed(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```mcp\n(.*?)\n```")
	for _, patterns := range []string{"README.md", "skills/memanto-personal/SKILL.md", "skills/memanto-memory/SKILL.md skills/memanto-memory/references/*.md"} {
		h := newHome(t)
		client := e2e.Stdio(t, h.env(), h.binary)
		var id, last string
		for _, block := range blocks.FindAllStringSubmatch(readAll(t, strings.Fields(patterns)...), -1) {
			for line := range strings.SplitSeq(block[1], "\n") {
				tool, rest, _ := strings.Cut(line, " ")
				var args e2e.Args
				var r result
				if tool == "→" {
					if !strings.Contains(last, rest) {
						t.Errorf("%s: %q is not in %s", patterns, rest, last)
					}
				} else if err := json.Unmarshal([]byte(strings.ReplaceAll(rest, "<id>", id)), &args); err != nil {
					t.Errorf("%s: %v", line, err)
				} else if last = client.Call(tool, args, &r); tool == "memanto_remember" {
					id = r.ID
				}
			}
		}
		if id == "" {
			t.Errorf("%s has no example", patterns)
		}
	}
}

func globPaths(t *testing.T, patterns ...string) (all []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, _ := filepath.Glob(filepath.Join(testenv.Root(), pattern))
		if all = append(all, found...); found == nil {
			t.Fatalf("nothing matches %s", pattern)
		}
	}
	return all
}

func readAll(t *testing.T, patterns ...string) (text string) {
	t.Helper()
	for _, path := range globPaths(t, patterns...) {
		data, _ := os.ReadFile(path)
		text += string(data)
	}
	return text
}

func TestDocs_LinksAndToolNamesExist(t *testing.T) {
	for _, path := range globPaths(t, "*.md", "docs/*.md", "skills/*/SKILL.md", "skills/*/references/*.md") {
		text, _ := os.ReadFile(path)
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(string(text), -1) {
			target, err := os.ReadFile(filepath.Join(filepath.Dir(path), cmp.Or(link[1], filepath.Base(path))))
			anchors := strings.NewReplacer(" ", "-", "`", "", "'", "", ",", "").Replace(strings.ToLower(string(target)))
			if err != nil || link[2] != "" && !strings.Contains(anchors, "#-"+link[2]+"\n") {
				t.Errorf("%s links to %s", path, link[0])
			}
		}
	}
	skills := readAll(t, "skills/*/SKILL.md", "skills/*/references/*.md")
	for _, name := range regexp.MustCompile(`memanto_[a-z_]+`).FindAllString(skills, -1) {
		if _, ok := api.FindOperation(name); !ok {
			t.Errorf("a skill names %s", name)
		}
	}
	for _, value := range slices.Concat(memory.Types, memory.Provenances) {
		if !strings.Contains(skills, "| "+value+" |") {
			t.Errorf("no skill explains %s", value)
		}
	}
}
