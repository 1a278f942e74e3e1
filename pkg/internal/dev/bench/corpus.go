package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/sqlite"
)

// corpus is a set of synthetic memories for measuring latency and memory usage. It has no labels for measuring recall.
type corpus struct {
	dir        string
	texts      []string
	queries    []string
	extraTexts []string // texts for the timed writes
}

func (c *corpus) importFile() string  { return filepath.Join(c.dir, "memories.jsonl") }
func (c *corpus) textsFile() string   { return filepath.Join(c.dir, "texts") }
func (c *corpus) vectorsFile() string { return filepath.Join(c.dir, "vectors") }

func (c *corpus) writeTextsFile() error {
	texts, err := json.Marshal(c.texts)
	return cmp.Or(err, os.WriteFile(c.textsFile(), texts, 0o600))
}

// newCorpus generates size memories with the word frequencies of the work dataset. Each memory also contains one of 5,000
// matter numbers and a unique reference. Each query is six consecutive words of a memory, so that a substring search also
// matches it.
func (b *bench) newCorpus(size int) (*corpus, error) {
	collections, err := b.loadCollections(workDataset)
	if err != nil {
		return nil, err
	}
	var words []string
	for _, c := range collections {
		for _, m := range c.memories {
			words = append(words, strings.FieldsFunc(strings.ToLower(m.Content), func(r rune) bool { return r < 'a' || r > 'z' })...)
		}
	}
	r, c := rand.New(rand.NewPCG(1, 1)), &corpus{dir: b.newTempDir()}
	for n := range size + maxSamples + warmUpCount {
		text := []string{"Matter", fmt.Sprint(1000 + r.IntN(5000))}
		for range 10 + r.IntN(8) {
			text = append(text, words[r.IntN(len(words))])
		}
		c.texts = append(c.texts, fmt.Sprintf("%s, ref R%d.", strings.Join(text, " "), n))
	}
	c.texts, c.extraTexts = c.texts[:size], c.texts[size:]
	for range maxSamples + warmUpCount {
		c.queries = append(c.queries, strings.Join(strings.Fields(c.texts[r.IntN(size)])[r.IntN(6):][:6], " "))
	}
	return c, writeJSONLines(c.importFile(), size, func(n int) jsonObject { return jsonObject{"content": c.texts[n]} })
}

// exportVectors dequantizes the vectors of the store in dir and writes them to vectorsFile, for seeding the peers.
func (c *corpus) exportVectors(dir string) error {
	ctx := context.Background()
	store, err := sqlite.Open(ctx, filepath.Join(dir, "memanto.db"))
	if err != nil {
		return err
	}
	defer store.Close()
	file, err := os.Create(c.vectorsFile())
	if err != nil {
		return err
	}
	defer file.Close()
	out := bufio.NewWriter(file)
	for stored, err := range store.Vectors(ctx, defaultAgentID, 0) {
		if err != nil {
			return err
		}
		scale, values := math.Float32frombits(binary.LittleEndian.Uint32(stored.Data[2:])), []float32{}
		for _, quantized := range stored.Data[6:] {
			values = append(values, scale*float32(int8(quantized)))
		}
		if err := binary.Write(out, binary.LittleEndian, values); err != nil {
			return err
		}
	}
	return out.Flush()
}
