//go:build withtools

package app

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh/moorchehtest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
)

func localModelVariables(name string) variables {
	return variables{"MEMANTO_MODELS": filepath.Join(testenv.Root(), ".tools", "models", name)}
}

// Recall embeds unindexed entries for a limited time. synctest's clock does not advance while the model runs.
func TestLocalModel_MatchesImmediatelyWithoutIrrelevantHits(t *testing.T) {
	synctest.Test(t, checkImmediateSemanticMatch)
}

func checkImmediateSemanticMatch(t *testing.T) {
	h := newTestApp(t, newStore(t), localModelVariables("all-MiniLM-L6-v2"))
	long := strings.Repeat("The committee reviewed the quarterly figures and adjourned. ", 150) + "Our chairman is severely allergic to peanuts."
	h.remember(testAgent, long)
	h.remember(testAgent, moorchehtest.Statement)
	h.remember(otherAgent, "Cancel the contract without warning.")
	h.expectHits(h.recall(moorchehtest.Paraphrase), moorchehtest.Statement)
	h.expectHits(h.recall("who cannot eat nuts"), long)
	h.expectHits(h.recall("How are glaciers formed?"))
}

func TestRecallAsOf_IgnoresLaterWritesInHitsAndScores(t *testing.T) {
	h := newTestApp(t, newStore(t), localModelVariables("all-MiniLM-L6-v2"))
	for n := range 30 {
		h.remember(testAgent, fmt.Sprintf("Acme may end contract %d on %d days notice.", n, 10*n))
	}
	asOf := arguments{"query": "Can Acme cancel?", "as_of_date": h.recall("*").Results[0].Metadata.CreatedAt}
	before := callTool[recall.RecallResult](h, "recall_as_of", asOf).Results
	for n := range 5 {
		h.remember(testAgent, fmt.Sprint("Can Acme cancel? Yes, it can cancel. ", n))
	}
	after := callTool[recall.RecallResult](h, "recall_as_of", asOf).Results
	if len(before) == 0 || !slices.EqualFunc(before, after, func(a, b service.Hit) bool { return a.ID == b.ID && a.Score == b.Score }) {
		t.Fatalf("before %+v\nafter %+v", before, after)
	}
}

func TestEnglishModel_ReturnsNoIrrelevantHitsInOtherLanguage(t *testing.T) {
	h := newTestApp(t, newStore(t), localModelVariables("all-MiniLM-L6-v2"))
	h.remember(testAgent, "Клиент платит по счету раз в квартал.")
	h.remember(testAgent, "Офис закрыт по пятницам.")
	h.sync()
	h.expectHits(h.recall("Какая завтра погода?"))
	h.expectHits(h.recall("счета"), "Клиент платит по счету раз в квартал.")
}
