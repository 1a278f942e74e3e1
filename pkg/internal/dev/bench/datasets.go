package main

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

type memoryLine struct {
	Content string   `json:"content"`
	Tags    []string `json:"tags"`
}

// citedLine is a memory with the URI of its source document.
type citedLine struct {
	memoryLine
	SourceURI string `json:"source_uri"`
}

type question struct {
	Query    string   `json:"query"`
	Kind     string   `json:"kind"`
	Evidence []string `json:"evidence"`
	// AskedAt is the optional as-of date of the query.
	AskedAt string `json:"asked_at"`
}

// collection is one agent's memories and a list of questions, each labelled with the tags of its relevant memories.
type collection struct {
	dataset, file    string
	checksum         string // of memories and questions, used as a cache key
	memories         []memoryLine
	questions        []question
	englishQuestions []question // English translations of questions, if those are in another language
}

// Dataset names. The repository contains only work, which is model-labelled.
const (
	turnsDataset     = "turns"
	factsDataset     = "facts"
	obliqaDataset    = "obliqa"
	xquadDataset     = "xquad"
	workDataset      = "work"
	contractsDataset = "contracts"
	hopsDataset      = "hops"
	longmemDataset   = "longmem"
)

// loadAllCollections loads the collections of every dataset whose directory is configured.
func (b *bench) loadAllCollections() ([]collection, error) {
	return b.loadCollections(turnsDataset, factsDataset, obliqaDataset, xquadDataset, contractsDataset, hopsDataset, longmemDataset, workDataset)
}

func (b *bench) loadCollections(datasets ...string) (all []collection, err error) {
	parents := map[string]string{turnsDataset: b.locomoDir, factsDataset: b.locomoDir, workDataset: filepath.Join(b.sourceDir, "testdata")}
	for _, dataset := range datasets {
		parent := cmp.Or(parents[dataset], b.dataDir)
		if parent == "" {
			continue
		}
		dir := filepath.Join(parent, dataset)
		files, _ := filepath.Glob(filepath.Join(dir, "*.memories.jsonl"))
		if len(files) == 0 {
			return nil, fmt.Errorf("directory %s contains no *.memories.jsonl files", dir)
		}
		for _, file := range files {
			c, err := readCollection(dataset, file)
			if err != nil {
				return nil, err
			}
			all = append(all, c)
		}
	}
	return all, nil
}

// englishKind is the Kind of a question translated into English from the language of its memories.
const englishKind = "in English"

func readCollection(dataset, file string) (collection, error) {
	c, name := collection{dataset: dataset, file: file}, strings.TrimSuffix(file, ".memories.jsonl")
	if err := cmp.Or(readJSONLines(file, &c.memories), readJSONLines(name+".questions.jsonl", &c.questions)); err != nil {
		return c, err
	}
	c.checksum = fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, c.memories, c.questions)))
	if dataset != xquadDataset {
		return c, nil
	}
	err := readJSONLines(name+".questions-in-english.jsonl", &c.englishQuestions)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return c, err
	}
	for i := range c.questions {
		c.questions[i].Kind = filepath.Base(name)
	}
	for i := range c.englishQuestions {
		c.englishQuestions[i].Kind = englishKind
	}
	return c, nil
}

func readJSONLines[T any](path string, records *[]T) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		var line T
		if err := decoder.Decode(&line); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		*records = append(*records, line)
	}
	return nil
}

func writeJSONLines(path string, count int, line func(n int) jsonObject) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	for n, encoder := 0, json.NewEncoder(out); n < count && err == nil; n++ {
		err = encoder.Encode(line(n))
	}
	return errors.Join(err, out.Flush(), file.Close())
}

// parseHits returns the tags of each memory in response, in rank order. A memanto-mcp response includes the tags. A peer's
// response is searched for the text of each memory.
func (c *collection) parseHits(s system, response string) (hits [][]string, err error) {
	if s.isMemanto {
		var result struct {
			Results []struct{ Metadata memoryLine }
		}
		err = json.Unmarshal([]byte(response), &result)
		for _, hit := range result.Results {
			hits = append(hits, hit.Metadata.Tags)
		}
		return hits, err
	}
	type hitSpan struct {
		end  int
		tags []string
	}
	spans := map[int]hitSpan{}
	for _, m := range c.memories {
		text := strings.TrimSpace(m.Content)
		offset := findHitOffset(text, response)
		switch existing := spans[offset]; {
		case offset >= 0 && offset+len(text) == existing.end:
			spans[offset] = hitSpan{existing.end, slices.Concat(existing.tags, m.Tags)}
		case offset >= 0 && offset+len(text) > existing.end:
			spans[offset] = hitSpan{offset + len(text), m.Tags}
		}
	}
	end := 0
	for _, offset := range slices.Sorted(maps.Keys(spans)) {
		if offset >= end { // skip a match inside the previous hit, such as a heading
			hits = append(hits, spans[offset].tags)
			end = spans[offset].end
		}
	}
	return hits, nil
}

// hitPrefixPattern matches the text before a hit on its line: nothing, a list number, or the opening quote of a JSON string.
var hitPrefixPattern = regexp.MustCompile(`^(\d+\. +|\s*"|)$`)

// findHitOffset returns the byte offset of text in response, or -1. A short text, such as "1", must match an entire hit,
// because it may also occur in the list numbering or in the query that a peer echoes.
func findHitOffset(text, response string) int {
	const maxShortTextBytes = 40
	for searchStart := 0; searchStart < len(response); {
		offset := strings.Index(response[searchStart:], text)
		if offset < 0 || len(text) > maxShortTextBytes {
			return offset
		}
		offset += searchStart
		before := response[strings.LastIndexByte(response[:offset], '\n')+1 : offset]
		after, _, _ := strings.Cut(response[offset+len(text):], "\n")
		if hitPrefixPattern.MatchString(before) && strings.Trim(after, ` ",`) == "" {
			return offset
		}
		searchStart = offset + 1
	}
	return -1
}

// computeRecallAt returns the fraction of q.Evidence that is present in the first k hits. If q.Evidence is empty, it returns 1
// for no hits and 0 otherwise.
func (q question) computeRecallAt(k int, hits [][]string) float64 {
	if len(q.Evidence) == 0 {
		return float64(1 - min(len(hits), 1))
	}
	returnedTags, matchedCount := slices.Concat(hits[:min(k, len(hits))]...), 0
	for _, tag := range q.Evidence {
		if slices.Contains(returnedTags, tag) {
			matchedCount++
		}
	}
	return float64(matchedCount) / float64(len(q.Evidence))
}

// recallScores maps a label such as "turns@10" to the recall score of each question.
type recallScores map[string][]float64

func (t recallScores) addScores(dataset string, q question, hits [][]string) {
	for _, k := range []int{1, 5, 10, 20} {
		score := q.computeRecallAt(k, hits)
		if label := fmt.Sprintf("%s@%d", dataset, k); len(q.Evidence) > 0 && q.Kind != englishKind {
			t[label] = append(t[label], score)
		}
		if label := fmt.Sprintf("%s@%d", q.Kind, k); q.Kind != "" {
			t[label] = append(t[label], score)
		}
	}
}

func (t recallScores) computeMean(label string) (mean float64) {
	for _, score := range t[label] {
		mean += score / float64(len(t[label]))
	}
	return mean
}

// formatRow returns name followed by the mean score for each of labels.
func (t recallScores) formatRow(name string, labels []string) []string {
	row := []string{name}
	for _, label := range labels {
		if len(t[label]) == 0 {
			row = append(row, "-")
		} else {
			row = append(row, fmt.Sprintf("%.3f", t.computeMean(label)))
		}
	}
	return row
}
