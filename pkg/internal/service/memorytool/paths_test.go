package memorytool_test

import (
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
)

func onlyMemoryID(w *servicetest.Harness) string {
	return w.CallTool("recall_current", obj{"query": "*"}).Results[0].ID
}

func TestCreate_RefusesPathOfQuarantinedFile(t *testing.T) {
	w := servicetest.New(t)
	run(w, create("/memories/a/notes.md", "Hidden."))
	w.CallTool("update_memory", obj{"memory_id": onlyMemoryID(w), "quarantine": true, "reason": "r"})
	run(w, create("/memories/a/other.md", "Visible."))
	for name, input := range map[string]obj{
		"same path":        create("/memories/a/notes.md", "New."),
		"path under it":    create("/memories/a/notes.md/b", "New."),
		"rename onto path": {"command": "rename", "old_path": "/memories/a/other.md", "new_path": "/memories/a/notes.md"},
	} {
		t.Run(name, func(t *testing.T) {
			if result := run(w, input); !result.IsError || !strings.Contains(result.Text, "quarantine") {
				t.Errorf("got %+v, expected an error that names the quarantine", result)
			}
		})
	}
}

func TestView_ShowsBothFilesAfterReinstatementAtReusedPath(t *testing.T) {
	w := servicetest.New(t)
	run(w, create(notes, "Older text."))
	olderID := onlyMemoryID(w)
	run(w.SetDate("2026-02-01"), obj{"command": "delete", "path": notes})
	run(w, create(notes, "Newer text."))
	_, err := w.SetDate("2026-03-01").CallOperation("reinstate", obj{"agent_id": servicetest.Jdoe, "memory_id": olderID, "expected_version": 2, "reason": "r"})
	w.RequireNoError(err)
	listing := run(w, obj{"command": "view", "path": "/memories"}).Text
	for path, expectedText := range map[string]string{notes: "Newer text.", notes + ".conflict-" + olderID: "Older text."} {
		if text := run(w, obj{"command": "view", "path": path}).Text; !strings.Contains(text, expectedText) || !strings.Contains(listing, path) {
			t.Errorf("%s has %q, expected %q; the listing is %q", path, text, expectedText, listing)
		}
	}
}

func TestRun_BoundsResultForLongPath(t *testing.T) {
	const maxResultLength = 1000
	w := servicetest.New(t)
	run(w, create(notes, "Text."))
	directory := "/memories" + strings.Repeat("/.", 200_000)
	for name, input := range map[string]obj{
		"view directory": {"command": "view", "path": directory},
		"view file":      {"command": "view", "path": directory + "/notes.md"},
		"create":         create(directory+"/new.md", "Text."),
		"rename":         {"command": "rename", "old_path": notes, "new_path": directory + "/new.md"},
	} {
		t.Run(name, func(t *testing.T) {
			if result := run(w, input); !result.IsError || len(result.Text) > maxResultLength {
				t.Errorf("got is_error %t with %d bytes, expected a short error", result.IsError, len(result.Text))
			}
		})
	}
}
