package memorytool_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/memorytool"
)

type obj = servicetest.Object

const notes = "/memories/notes.md"

func run(w *servicetest.Harness, input obj) (result memorytool.Result) {
	w.Helper()
	raw, err := w.CallOperation("memory_tool", obj{"agent_id": servicetest.Jdoe, "input": input})
	w.RequireNoError(err)
	w.RequireNoError(json.Unmarshal(raw, &result))
	return result
}

func create(path, text string) obj { return obj{"command": "create", "path": path, "file_text": text} }

func TestRun_KeepsFileHistoryAndReusesPath(t *testing.T) {
	w := servicetest.New(t)
	run(w, create(notes, "Jane Roe prefers email."))
	edited := run(w.SetDate("2026-02-01"), obj{"command": "str_replace", "path": notes, "old_str": "email", "new_str": "letters"})
	replayed, err := api.Replay(t.Context(), w.Client(), edited.Receipt)
	w.RequireNoError(err)
	w.Expect("replayed.Shown[0].Content", "Jane Roe prefers letters.", replayed.Shown[0].Content)
	run(w.SetDate("2026-03-01"), obj{"command": "rename", "old_path": notes, "new_path": "/memories/old.md"})
	run(w.SetDate("2026-04-01"), obj{"command": "delete", "path": "/memories/old.md"})
	w.Expect("len(Versions)", 4, len(w.CallTool("history", obj{"memory_id": replayed.Shown[0].ID}).Versions))
	w.ExpectHits("recall_as_of", obj{"query": "prefers", "as_of_date": "2026-01-20"}, "Jane Roe prefers email./current")

	w.Expect("is_error", false, run(w, create("/memories/old.md", "Jane Roe has moved.")).IsError)
	w.EraseText("Jane Roe")
	w.Expect("is_error", true, run(w, obj{"command": "view", "path": "/memories/old.md"}).IsError)
	w.Expect("is_error", false, run(w, create("/memories/old.md", "A new start.")).IsError)
	w.ExpectValidStore()
}

func TestRun_KeepsConcurrentEdits(t *testing.T) {
	w := servicetest.New(t)
	run(w, create(notes, ""))
	var all sync.WaitGroup
	for i := range 8 {
		other := w.NewInstance()
		all.Go(func() {
			run(other, obj{"command": "insert", "path": notes, "insert_line": 0, "insert_text": fmt.Sprint("note ", i)})
		})
	}
	all.Wait()
	w.Expect("run.Text", 8, strings.Count(run(w, obj{"command": "view", "path": notes}).Text, "\tnote "))
}

func TestRun_ReturnsCorrectableErrorsAsText(t *testing.T) {
	w := servicetest.New(t)
	for expected, input := range map[string]obj{
		"split it into several files": create(notes, strings.Repeat("word ", 2001)),
		"must start with /memories":   create("/memories-of-others/a", "x"),
		"has .. in it":                create("/memories/../a", "x"),
		"at most 200 characters":      create("/memories/"+strings.Repeat("a", 200), "x"),
		"may not be stored":           create(notes, "The card is 4111 1111 1111 1111."),
		"needs file_text":             {"command": "create", "path": notes},
		"wrong type":                  {"command": "view", "path": notes, "view_range": "1-2"},
		"Unknown command":             {"command": "list"},
	} {
		t.Run(expected, func(t *testing.T) {
			if actual := run(w, input); !actual.IsError || !strings.Contains(actual.Text, expected) {
				t.Errorf("result = %+v, expected an error containing %q", actual, expected)
			}
		})
	}
	w.ExpectHits("recall", obj{"query": "*"})
	_, err := w.WithKey(access.KeyRequest{Name: "k", Role: "contributor"}).CallOperation("memory_tool", obj{"agent_id": servicetest.Jdoe, "input": create(notes, "x")})
	w.Expect("Code", apierror.Forbidden, apierror.From(err).Code)
}

func TestErase_MatchesFileName(t *testing.T) {
	w := servicetest.New(t)
	run(w, create("/memories/jane-roe.md", "Has diabetes."))
	w.EraseText("Jane Roe")
	w.ExpectErased("Has diabetes")
}
