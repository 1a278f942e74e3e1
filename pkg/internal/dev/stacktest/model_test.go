//go:build withtools || live

package stacktest_test

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/stacktest"
)

func TestLocalModel_IsBundledAndUsed(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{Settings: map[string]string{"index": "local"}})
	c := connectAsAdmin(t, stack)
	id := callTool(c, "remember", agent, args{"content": fact}).ID
	if !isFoundSemantically(c) {
		t.Fatal("a paraphrase was not found before the indexer ran")
	}
	drainStream(t, stack)
	expectOneQueryAndOneReceipt(t, stack, c)
	callTool(c, "redact_memory", agent, args{"memory_id": id, "reason": "client request"})
	drainStream(t, stack)
	if isTextStored(t, stack, "#vectors#") || isFoundSemantically(c) {
		t.Error("a vector remains after its text was erased")
	}

	for name, expectsModel := range map[string]bool{"Mcp": true, "Indexer": true, "Notary": false} {
		dir, _ := stack.GetFunctionBundle(name)
		hasModel := false
		requireNoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil && (info.Mode()&0o004 == 0 || strings.HasSuffix(path, ".safetensors")) && path != dir {
				t.Errorf("%s ships %s with the mode %s", name, info.Name(), info.Mode())
			}
			hasModel = hasModel || strings.HasSuffix(path, ".packed")
			return err
		}))
		if hasModel != expectsModel {
			t.Errorf("%s has a model: %v", name, hasModel)
		}
	}
}
