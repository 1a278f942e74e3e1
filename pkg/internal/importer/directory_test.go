package importer_test

import (
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
)

func TestImport_RequiresDecisionOnFileThatLeftDirectory(t *testing.T) {
	for name, files := range map[string][]string{
		"deleted":  {"a.md", "- Ann"},
		"archived": {"a.md", "- Ann", "Archive/fees.md", "- rate 300"},
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			checkImport(w, "Ann | rate 300", "notes/", "a.md", "- Ann", "terms/fees.md", "- rate 300")
			checkImport(w, "Ann | Bo | rate 300", "other/", "b.md", "- Bo")
			checkImportFails(w, "--replace", "notes/", files...)
			checkImport(w, "Ann | Bo | rate 300", "--add notes/", files...)
			checkImport(w, "Ann | Bo", "--replace notes/", files...)
			checkImport(w, "Ann | Bo", "notes/", files...)
		})
	}
}

func TestImport_FollowsFileThatMovedWithinDirectory(t *testing.T) {
	w := servicetest.New(t)
	checkImport(w, "rate 300", "notes/", "fees.md", "- rate 300")
	checkImport(w, "rate 300", "notes/", "terms/fees.md", "- rate 300")
}
