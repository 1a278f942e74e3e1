package pack_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
)

func TestPage_ShowsDetailsAndStaleDependencies(t *testing.T) {
	w := servicetest.New(t).WithSigning()
	basis := w.Remember("The notice period is 60 days.")
	w.Remember("Give notice.", obj{"based_on": basis, "due_at": "2026-03-02T17:00:00-05:00", "pinned": true, "party": "Globex"})
	w.CallTool("update_memory", obj{"memory_id": basis, "content": "The notice period is 90 days."})
	zipped, _, err := api.Evidence(t.Context(), w.Client(), servicetest.Matter)
	w.RequireNoError(err)
	archive, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	w.RequireNoError(err)
	page, err := fs.ReadFile(archive, "index.html")
	w.RequireNoError(err)
	for _, expected := range []string{"version 1 rests on " + basis + " (changed)", "2026-03-02 17:00:00 UTC-05:00", "Globex", "Pinned"} {
		w.ExpectContains("page", string(page), expected)
	}
}
