//go:build withtools && release && judge

package app

import (
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

func TestRemember_ClassifierDetectsParaphrasedConflict(t *testing.T) {
	h := newTestApp(t, newStore(t), linkModels(t, "all-MiniLM-L6-v2", "nli-MiniLM2-L6-H768"))
	old := h.remember(testAgent, "Halden's finance director is Maria Roth.")
	h.remember(testAgent, "Ashby's finance director is Peter Li.")
	findConflicts := func(content string) []service.Hit {
		return callTool[write.RememberResult](h, "remember", arguments{"content": content}).PossibleConflicts
	}
	if actual := findConflicts("Maria Roth works at Halden."); len(actual) > 0 {
		t.Errorf("what follows from a memory conflicts with %+v", actual)
	}
	if actual := findConflicts("The finance director at Halden is now Tunde Okafor."); len(actual) != 1 || actual[0].ID != old {
		t.Errorf("got %+v", actual)
	}
}
