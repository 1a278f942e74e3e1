package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Each latency is the median of maxSamples calls or, for a slow system, of the calls that complete within sampleDuration.
const (
	maxSamples     = 300
	minSamples     = 5
	warmUpCount    = 2
	sampleDuration = 5 * time.Second
)

type durations []time.Duration

func (t durations) percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(t))[(len(t)-1)*p/100]
}

func sampleLatencies(p *stdioServer, call func(n int) error) (latencies durations, err error) {
	for n, start := 0, time.Now(); len(latencies) < minSamples || len(latencies) < maxSamples && time.Since(start) < sampleDuration; n++ {
		if err := call(n); err != nil {
			return nil, err
		}
		if n >= warmUpCount {
			latencies = append(latencies, p.lastLatency)
		}
	}
	return latencies, nil
}

// speedMetrics holds the measurements of one system at one corpus size.
type speedMetrics struct {
	system
	timeToInitialize, timeToFirstRecall time.Duration // both measured from process start
	recallLatencies, writeLatencies     durations
	rssMB                               float64
}

// measureSystem starts s up to three times to measure startup, and measures warm calls on the last process.
func measureSystem(s system, dir string, c *corpus) (f speedMetrics, err error) {
	f.system = s
	var p *stdioServer
	var initializeTimes, firstRecallTimes durations
	for measureStart := time.Now(); len(firstRecallTimes) < 3 && time.Since(measureStart) < sampleDuration; {
		if p != nil {
			p.stop()
		}
		start := time.Now()
		if p, err = startStdioServer(s.newCommand(dir)); err != nil {
			return f, err
		}
		initializeTimes = append(initializeTimes, time.Since(start))
		if response, err := s.runRecall(p, c.queries[0], 10); err != nil || !strings.Contains(response, ", ref R") {
			p.stop()
			return f, fmt.Errorf("first recall on %s returned no memories: %.200s (error: %v)", s.name, response, err) //nolint:errorlint // err may be nil
		}
		firstRecallTimes = append(firstRecallTimes, time.Since(start))
	}
	defer p.stop()
	f.timeToInitialize, f.timeToFirstRecall = initializeTimes.percentile(50), firstRecallTimes.percentile(50)
	if f.recallLatencies, err = sampleLatencies(p, func(n int) error {
		_, err := s.runRecall(p, c.queries[n], 10)
		return err
	}); err != nil {
		return f, err
	}
	if f.rssMB, err = readRSSMB(p.cmd); err != nil {
		return f, err
	}
	f.writeLatencies, err = sampleLatencies(p, func(n int) error {
		// The suffix avoids duplicates when two systems share a store.
		_, err := p.callTool(s.newRememberCall(len(c.texts)+n, fmt.Sprint(c.extraTexts[n], " ", len(s.name))))
		return err
	})
	return f, err
}

var speedMetricsHeader = []string{"warm recall", "p99", "write", "start to first recall", "resident"}

func (f speedMetrics) formatCells() []string {
	return []string{
		formatDuration(f.recallLatencies.percentile(50)), formatDuration(f.recallLatencies.percentile(99)), formatDuration(f.writeLatencies.percentile(50)),
		formatDuration(f.timeToFirstRecall), fmt.Sprintf("%.0f MB", f.rssMB),
	}
}

func (b *bench) measureSpeed() error {
	var tables []table
	var panels []panel
	for _, size := range []int{10_000, 100_000} {
		all, err := b.measureAllSystems(size)
		if err != nil {
			return err
		}
		title := formatThousands(size) + " memories"
		rows, chart := table{append([]string{title}, speedMetricsHeader...)}, panel{title: "Warm recall, " + title, logarithmic: true}
		for _, f := range all {
			rows = append(rows, append([]string{f.name}, f.formatCells()...))
			chart.bars = append(chart.bars, bar{f.system, float64(f.recallLatencies.percentile(50).Microseconds()), f.formatCells()[0]})
		}
		if b.withPeers {
			rows = append(rows,
				buildSpeedupRow("no model, against server-memory", all[0], all[2:3]),
				buildSpeedupRow("MiniLM, against the best semantic peer", all[1], all[3:]))
		}
		tables, panels = append(tables, rows), append(panels, chart)
	}
	if err := b.writeChart("speed", panels); err != nil {
		return err
	}
	return b.publishTables("speed", tables...)
}

// measureAllSystems populates every system's store before timing any, so that the measurements are close in time.
func (b *bench) measureAllSystems(size int) (all []speedMetrics, err error) {
	c, err := b.newCorpus(size)
	if err != nil {
		return nil, err
	}
	sharedDir, err := b.copyCachedStore("memanto-mcp", size, func(dir string) error { return b.importMemories(b.newMiniLMSystem(), dir, c.importFile()) })
	if err != nil {
		return nil, err
	}
	if err := c.exportVectors(sharedDir); err != nil {
		return nil, err
	}
	systems, dirs := []system{b.newMiniLMSystem(), b.newLexicalSystem()}, []string{sharedDir, sharedDir}
	for _, peer := range b.listPeers() {
		dir, err := b.copyCachedStore(peer.name, size, func(dir string) error { return peer.seedStore(dir, c) })
		if err != nil {
			return nil, err
		}
		systems, dirs = append(systems, peer), append(dirs, dir)
	}
	if err := runCommand(exec.Command("sync")); err != nil { // otherwise the first timed write would flush the copied stores
		return nil, err
	}
	for i, s := range systems {
		log.Printf("timing %s", s.name)
		f, err := measureSystem(s, dirs[i], c)
		if err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	all[0], all[1] = all[1], all[0] // MiniLM ran first, before any write without a vector
	return all, nil
}

// copyCachedStore returns the directory of a new copy of a cached store, calling populate on a cache miss. The cache persists
// across runs, because populating takes longer than all the measurements.
func (b *bench) copyCachedStore(name string, size int, populate func(dir string) error) (string, error) {
	cachePath := filepath.Join(b.toolsDir, "filled", fmt.Sprint(name, "-", size))
	if _, err := os.Stat(cachePath); err != nil {
		log.Printf("populating %s with %s memories", name, formatThousands(size))
		dir := b.newTempDir()
		if err := cmp.Or(populate(dir), os.MkdirAll(filepath.Dir(cachePath), 0o755)); err != nil {
			return "", err
		}
		if err := os.Rename(dir, cachePath); err != nil {
			return "", err
		}
	}
	dir := b.newTempDir()
	if err := os.CopyFS(dir, os.DirFS(cachePath)); err != nil {
		return "", err
	}
	return dir, nil
}

// buildSpeedupRow returns, for each column, the ratio of the best value among peers to that of product.
func buildSpeedupRow(name string, product speedMetrics, peers []speedMetrics) []string {
	row := []string{"*" + name + "*"}
	for _, getMetric := range []func(speedMetrics) float64{
		func(f speedMetrics) float64 { return f.recallLatencies.percentile(50).Seconds() },
		func(f speedMetrics) float64 { return f.recallLatencies.percentile(99).Seconds() },
		func(f speedMetrics) float64 { return f.writeLatencies.percentile(50).Seconds() },
		func(f speedMetrics) float64 { return f.timeToFirstRecall.Seconds() },
		func(f speedMetrics) float64 { return f.rssMB },
	} {
		best := getMetric(peers[0])
		for _, peer := range peers {
			best = min(best, getMetric(peer))
		}
		row = append(row, fmt.Sprintf("%.1f×", best/getMetric(product)))
	}
	return row
}

// measureGrowth measures one agent, with no model, at sizes from 1,000 to 1,000,000 memories.
func (b *bench) measureGrowth() error {
	rows := table{append([]string{"memories", "import", "start to initialize"}, speedMetricsHeader...)}
	for _, size := range []int{1000, 100_000, 1_000_000} {
		log.Printf("importing %s memories", formatThousands(size))
		c, err := b.newCorpus(size)
		if err != nil {
			return err
		}
		dir, start := b.newTempDir(), time.Now()
		if err := b.importMemories(b.newLexicalSystem(), dir, c.importFile()); err != nil {
			return err
		}
		importTime := time.Since(start)
		f, err := measureSystem(b.newLexicalSystem(), dir, c)
		if err != nil {
			return err
		}
		rows = append(rows, append([]string{formatThousands(size), formatDuration(importTime), formatDuration(f.timeToInitialize)}, f.formatCells()...))
	}
	return b.publishTables("", rows)
}

// measureToolList measures the size of the tool descriptions and input schemas that a host adds to its model's context.
func (b *bench) measureToolList() error {
	rows := table{{"", "tools", "descriptions and input schemas"}}
	for _, s := range slices.DeleteFunc(append([]system{b.newLexicalSystem()}, b.listPeers()...), func(s system) bool { return s.name == "mem0" }) {
		p, err := startStdioServer(s.newCommand(b.newTempDir()))
		if err != nil {
			return err
		}
		raw, err := p.sendRequest("tools/list", jsonObject{})
		p.stop()
		var toolList struct {
			Tools []struct{ Description, InputSchema json.RawMessage }
		}
		if err == nil {
			err = json.Unmarshal(raw, &toolList)
		}
		if err != nil {
			return err
		}
		size := 0
		for _, tool := range toolList.Tools {
			size += len(tool.Description) + len(tool.InputSchema)
		}
		name, _, _ := strings.Cut(s.name, ",")
		rows = append(rows, []string{name, fmt.Sprint(len(toolList.Tools)), fmt.Sprintf("%.1f KB", float64(size)/1000)})
	}
	return b.publishTables("", rows)
}
