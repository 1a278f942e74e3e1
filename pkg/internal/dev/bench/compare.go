package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
)

// callsPerWorkload is the number of recalls, and of writes, timed in each workload.
const callsPerWorkload = 300

// workload is an import file of memories, and the queries and writes to time against it.
type workload struct {
	name, file      string
	queries, writes []string
}

// compareBuilds times warm recalls and durable writes, with no model, in this build and in otherBinaryPath. Each call runs on
// both builds, in alternating order.
func (b *bench) compareBuilds() error {
	if b.otherBinaryPath == "" {
		return errors.New("this section requires -other")
	}
	workloads, err := b.buildWorkloads()
	if err != nil {
		return err
	}
	rows := table{{"medians", "recall", "the other's", "ratio", "write", "the other's", "ratio"}}
	for _, w := range workloads {
		row, err := b.timeBothBuilds(w)
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	return b.publishTables("", rows)
}

func (b *bench) buildWorkloads() (all []workload, err error) {
	for _, size := range []int{10_000, 100_000} {
		w, err := b.newZipfWorkload(size)
		if err != nil {
			return nil, err
		}
		all = append(all, w)
	}
	collections, err := b.loadCollections(obliqaDataset)
	for _, c := range collections {
		w := workload{name: c.dataset, file: c.file}
		for n, q := range c.questions[:2*callsPerWorkload] {
			if n < callsPerWorkload {
				w.queries = append(w.queries, q.Query)
			} else {
				w.writes = append(w.writes, q.Query)
			}
		}
		all = append(all, w)
	}
	return all, err
}

// newZipfWorkload generates size sentences of 22 words, drawn with a Zipf distribution from 20,000 synthetic words. Unlike the
// few hundred words of the work dataset, this vocabulary exercises spelling-variant search.
func (b *bench) newZipfWorkload(size int) (workload, error) {
	r := rand.New(rand.NewPCG(2, 2))
	vocabulary := make([]string, 20_000)
	for i := range vocabulary {
		for range 2 + r.IntN(3) {
			vocabulary[i] += string("bcdfghklmnprstvz"[r.IntN(16)]) + string("aeiou"[r.IntN(5)])
		}
	}
	rank := rand.NewZipf(r, 1.05, 2, uint64(len(vocabulary)-1))
	sentence := func(length int) string {
		words := make([]string, length)
		for i := range words {
			words[i] = vocabulary[rank.Uint64()]
		}
		return strings.Join(words, " ")
	}
	w := workload{name: "Zipf, " + formatThousands(size), file: filepath.Join(b.newTempDir(), "memories.jsonl")}
	for range callsPerWorkload {
		w.queries, w.writes = append(w.queries, sentence(6)), append(w.writes, sentence(22)+".")
	}
	return w, writeJSONLines(w.file, size, func(int) jsonObject { return jsonObject{"content": sentence(22) + "."} })
}

func (b *bench) timeBothBuilds(w workload) (row []string, err error) {
	s := b.newLexicalSystem()
	var servers [2]*stdioServer
	for i, binary := range []string{b.binaryPath, b.otherBinaryPath} {
		dir := b.newTempDir()
		importCmd, serveCmd := b.newMemantoCommand(dir, s.modelSet, "import", "--agent", defaultAgentID, w.file), s.newCommand(dir)
		importCmd.Path, serveCmd.Path = binary, binary
		err := runCommand(importCmd)
		if err == nil {
			servers[i], err = startStdioServer(serveCmd)
		}
		if err != nil {
			return nil, err
		}
		defer servers[i].stop()
	}
	row = []string{w.name}
	for _, call := range []func(n int) toolCall{
		func(n int) toolCall { return s.newRecallCall(w.queries[n], 10) },
		func(n int) toolCall { return s.newRememberCall(n, w.writes[n]) },
	} {
		latencies, err := timeInterleaved(servers, call)
		if err != nil {
			return nil, err
		}
		current, reference := latencies[0].percentile(50), latencies[1].percentile(50)
		row = append(row, formatDuration(current), formatDuration(reference), fmt.Sprintf("%.2f", current.Seconds()/reference.Seconds()))
	}
	return row, nil
}

func timeInterleaved(servers [2]*stdioServer, call func(n int) toolCall) (latencies [2]durations, err error) {
	for n := range callsPerWorkload {
		for step := range servers {
			i := (n + step) % len(servers)
			if _, err := servers[i].callTool(call(n)); err != nil {
				return latencies, err
			}
			if n >= warmUpCount {
				latencies[i] = append(latencies[i], servers[i].lastLatency)
			}
		}
	}
	return latencies, nil
}
