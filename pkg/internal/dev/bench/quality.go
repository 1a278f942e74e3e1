package main

import (
	"cmp"
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	locomoLabels        = []string{"turns@5", "turns@10", "turns@20", "facts@5", "facts@10", "facts@20"}
	obliqaXquadLabels   = []string{"obliqa@10", "obliqa@20", "xquad@1", "xquad@10", "in English@10"}
	multiDocumentLabels = []string{"contracts@10", "hops@5", "longmem@5", "longmem@10"}
	workLabels          = []string{"work@1", "work@5", "identifier@1", "amount@1", "paraphrase@1", "paraphrase@5", "no answer@1", "unknown identifier@1"}
	languageLabels      = []string{"ar@1", "de@1", "el@1", "en@1", "es@1", "hi@1", "ru@1", "th@1", "tr@1", "vi@1", "zh@1"}
)

var fts5Baseline = system{name: "SQLite FTS5"}

// measureLexicalRecall requires neither a model nor a peer.
func (b *bench) measureLexicalRecall() error {
	_, err := b.tabulateRecall([]system{b.newLexicalSystem(), fts5Baseline}, "")
	return err
}

// measureSemanticRecall requires the default model but no peer.
func (b *bench) measureSemanticRecall() error {
	_, err := b.tabulateRecall([]system{b.newMiniLMSystem()}, "")
	return err
}

func (b *bench) measureQuality() error {
	systems := slices.Concat([]system{b.newLexicalSystem(), b.newMiniLMSystem(), b.newMultilingualSystem()}, b.listComparisonSystems())
	results, err := b.tabulateRecall(systems, "quality")
	if err != nil || b.locomoDir == "" {
		return err
	}
	var panels []panel
	for _, metric := range [][2]string{
		{"turns@10", "Recall at 10, LoCoMo turns"}, {"obliqa@10", "Recall at 10, ObliQA"}, {"xquad@1", "Recall at 1, XQuAD-R"},
	} {
		p := panel{title: metric[1]}
		for _, t := range results {
			if len(t.recallScores[metric[0]]) > 0 {
				p.bars = append(p.bars, bar{t.system, t.computeMean(metric[0]), t.formatRow("", metric[:1])[1]})
			}
		}
		panels = append(panels, p)
	}
	return b.writeChart("recall", panels)
}

// listComparisonSystems returns the FTS5 baseline and each peer in each of its search modes.
func (b *bench) listComparisonSystems() []system {
	all := []system{fts5Baseline}
	for _, s := range b.listPeers() {
		all = append(all, s)
		if s.name == "mcp-memory-service" {
			all = append(all, withHybridSearch(s))
		}
	}
	return all
}

// measurePeerRecall measures only the comparison systems, to cache the peers' scores.
func (b *bench) measurePeerRecall() error {
	_, err := b.tabulateRecall(b.listComparisonSystems(), "")
	return err
}

// compareModels compares the recall of the alternative local models.
func (b *bench) compareModels() error {
	systems := []system{b.newMemantoSystem("e5-small-v2", "e5"), b.newMemantoSystem("MiniLM and the cross-encoder", "reranked")}
	for i := range systems {
		systems[i].skippedDatasets = []string{obliqaDataset, xquadDataset, contractsDataset, hopsDataset, longmemDataset}
	}
	_, err := b.tabulateRecall(systems, "")
	return err
}

type systemScores struct {
	system
	recallScores
}

func (b *bench) tabulateRecall(systems []system, section string) (all []*systemScores, err error) {
	collections, err := b.loadAllCollections()
	if err != nil {
		return nil, err
	}
	for _, s := range systems {
		log.Printf("measuring recall of %s", s.name)
		total := &systemScores{system: s, recallScores: recallScores{}}
		for _, c := range collections {
			if slices.Contains(s.skippedDatasets, c.dataset) {
				continue
			}
			collectionScores, err := b.getScores(s, c)
			if err != nil {
				return nil, err
			}
			for label, scores := range collectionScores {
				total.recallScores[label] = append(total.recallScores[label], scores...)
			}
		}
		all = append(all, total)
	}
	var tables []table
	for _, labels := range [][]string{locomoLabels, obliqaXquadLabels, multiDocumentLabels, languageLabels, workLabels} {
		if len(all[0].recallScores[labels[0]]) == 0 {
			continue
		}
		rows := table{slices.Concat([]string{""}, labels)}
		for _, s := range all {
			rows = append(rows, s.formatRow(s.name, labels))
		}
		tables = append(tables, rows)
	}
	if b.locomoDir == "" {
		section = ""
	}
	return all, b.publishTables(section, tables...)
}

// getScores returns the scores of s on c. A peer's scores are cached on disk, because they are slow to compute and change only
// with its pinned version.
func (b *bench) getScores(s system, c collection) (scores recallScores, err error) {
	if s.isMemanto {
		return b.evaluateSystem(s, c)
	}
	if s.name == fts5Baseline.name {
		return evaluateFTS5(c)
	}
	cachePath := filepath.Join(b.toolsDir, "filled", s.name+"-"+c.checksum+".json")
	if data, err := os.ReadFile(cachePath); err == nil && json.Unmarshal(data, &scores) == nil {
		return scores, nil
	}
	scores, err = b.evaluateSystem(s, c)
	if err != nil {
		return scores, err
	}
	data, err := json.Marshal(scores)
	return scores, cmp.Or(err, os.MkdirAll(filepath.Dir(cachePath), 0o755), os.WriteFile(cachePath, data, 0o600))
}

// prepareStore returns a data directory for s that contains the memories of c.
func (b *bench) prepareStore(s system, c collection) (string, error) {
	if s.isMemanto {
		return b.copyCachedStore(s.modelSet+"-"+c.checksum, len(c.memories), func(dir string) error { return b.importMemories(s, dir, c.file) })
	}
	distinct, seen := &corpus{dir: b.newTempDir()}, map[string]bool{} // a peer may reject case-insensitive duplicates
	for _, m := range c.memories {
		key := strings.ToLower(strings.TrimSpace(m.Content))
		if !seen[key] {
			distinct.texts = append(distinct.texts, m.Content)
		}
		seen[key] = true
	}
	if s.isSemantic {
		var err error
		distinct.dir, err = b.copyCachedStore("onnx-"+c.checksum, len(distinct.texts), func(dir string) error {
			_, err := b.embedWithONNX(&corpus{dir: dir, texts: distinct.texts}, "16")
			return err
		})
		if err != nil {
			return "", err
		}
	}
	dir := b.newTempDir()
	return dir, s.seedStore(dir, distinct)
}

// evaluateSystem loads c into a new instance of s, runs the questions of c, and returns their scores.
func (b *bench) evaluateSystem(s system, c collection) (recallScores, error) {
	result := recallScores{}
	dir, err := b.prepareStore(s, c)
	if err != nil {
		return result, err
	}
	p, err := startStdioServer(s.newCommand(dir))
	if err != nil {
		return result, err
	}
	defer p.stop()
	questions := c.questions
	if s.isMemanto {
		questions = slices.Concat(questions, c.englishQuestions)
	}
	for _, q := range questions {
		response, err := s.runRecallAsOf(p, q.Query, 20, q.AskedAt)
		if err != nil {
			return result, err
		}
		hits, err := c.parseHits(s, response)
		if err != nil {
			return result, err
		}
		result.addScores(c.dataset, q, hits)
	}
	return result, nil
}
