//go:build withtools && release

package app

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// linkModels returns the variables for a temporary model directory that links to each of the installed models in names.
func linkModels(t *testing.T, names ...string) variables {
	models := t.TempDir()
	for _, name := range names {
		pulled := localModelVariables(name)["MEMANTO_MODELS"]
		entries, err := os.ReadDir(pulled)
		for _, entry := range entries {
			err = errors.Join(err, os.Symlink(filepath.Join(pulled, entry.Name()), filepath.Join(models, entry.Name())))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return variables{"MEMANTO_MODELS": models}
}

func TestMultilingualModel_MatchesAcrossLanguagesWithoutIrrelevantHits(t *testing.T) {
	h := newTestApp(t, newStore(t), linkModels(t, "paraphrase-multilingual-MiniLM-L12-v2"))
	for _, text := range []string{
		"办公室周五关闭。", "合同六月到期。", "客户每季度付款一次。",
		"Клиент платит по счету раз в квартал.", "Офис закрыт по пятницам.", "Отчет готовит бухгалтерия.",
	} {
		h.remember(testAgent, text)
	}
	h.sync()
	if found := h.recall("when does the contract expire").Results; len(found) == 0 || found[0].Content != "合同六月到期。" {
		t.Errorf("got %+v", found)
	}
	h.expectHits(h.recall("Какая завтра погода?"))
}
