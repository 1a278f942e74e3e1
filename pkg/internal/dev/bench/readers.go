package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"
)

// measureReaders compares this build with otherBinaryPath on one agent: with concurrent clients, and with many versions of one
// memory.
func (b *bench) measureReaders() error {
	if b.otherBinaryPath == "" {
		return errors.New("this section requires -other")
	}
	other := *b
	other.binaryPath = b.otherBinaryPath
	builds := [2]*bench{b, &other}
	rows := table{{"one agent", "this build", "the other", "lead"}}
	for _, size := range []int{1000, 100_000} {
		if err := b.addThroughputRow(&rows, builds, size); err != nil {
			return err
		}
	}
	for _, versionCount := range []int{1000, 10_000} {
		if err := b.addFutureVersionsRow(&rows, builds, versionCount); err != nil {
			return err
		}
	}
	return b.publishTables("", rows)
}

// disableReceipts turns receipts off so that both builds do the same work: older builds do not write them.
func disableReceipts(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(cmd.Env, "MEMANTO_RECEIPTS=off")
	return cmd
}

// addThroughputRow alternates short load intervals between the two builds, so that background load affects both equally.
func (b *bench) addThroughputRow(rows *table, builds [2]*bench, size int) error {
	const clientCount, roundCount, interval = 32, 15, time.Second
	c, err := b.newCorpus(size)
	if err != nil {
		return err
	}
	var generators [2]loadGenerator
	for i, build := range builds {
		dir := b.newTempDir()
		if err := runCommand(build.newMemantoCommand(dir, "none", "import", "--agent", formatAgentID(0), c.importFile())); err != nil {
			return err
		}
		l, stop, err := startLoadGenerator(disableReceipts(build.newMemantoCommand(dir, "none", "serve", "--addr", "127.0.0.1:0")), c, clientCount)
		if err != nil {
			return err
		}
		defer stop()
		generators[i] = l
	}
	var rates [2][]float64
	for range roundCount {
		for i, l := range generators {
			start := time.Now()
			latencies, err := l.run(b.newLexicalSystem(), 1, 0, interval)
			if err != nil {
				return err
			}
			rates[i] = append(rates[i], float64(len(latencies))/time.Since(start).Seconds())
		}
	}
	median := func(all []float64) float64 { return slices.Sorted(slices.Values(all))[len(all)/2] }
	current, reference := median(rates[0]), median(rates[1])
	rows.addRow(fmt.Sprintf("recalls a second, %d clients, %s memories", clientCount, formatThousands(size)),
		formatThousands(int(current)), formatThousands(int(reference)), fmt.Sprintf("%.1f×", current/reference))
	return nil
}

func (b *bench) addFutureVersionsRow(rows *table, builds [2]*bench, versionCount int) error {
	dir := b.newTempDir()
	if err := b.writeFutureVersions(dir, versionCount); err != nil {
		return err
	}
	var medians [2]time.Duration
	for i, build := range builds {
		p, err := startStdioServer(disableReceipts(build.newMemantoCommand(dir, "none")))
		if err != nil {
			return err
		}
		// The min_confidence filter forces each call to compute the status of every version.
		recall := toolCall{"memanto_recall", jsonObject{"agent_id": defaultAgentID, "query": "rent", "limit": 1, "min_confidence": 0.1}}
		latencies, err := sampleLatencies(p, func(int) error {
			return probe{"future versions", recall, func(result string) bool { return len(parseListResult(result).Results) == 1 }}.run(p)
		})
		p.stop()
		if err != nil {
			return err
		}
		medians[i] = latencies.percentile(50)
	}
	rows.addRow("a recall, "+formatThousands(versionCount)+" future versions of one memory",
		formatDuration(medians[0]), formatDuration(medians[1]), fmt.Sprintf("%.1f×", medians[1].Seconds()/medians[0].Seconds()))
	return nil
}

// writeFutureVersions writes one memory and versionCount updates to it, with valid_from on consecutive days from 2100-01-01.
func (b *bench) writeFutureVersions(dir string, versionCount int) error {
	p, err := startStdioServer(b.newMemantoCommand(dir, "none"))
	if err != nil {
		return err
	}
	defer p.stop()
	if _, err := p.callTool(toolCall{"memanto_create_agent", jsonObject{"agent_id": defaultAgentID}}); err != nil {
		return err
	}
	result, err := p.callTool(b.newLexicalSystem().newRememberCall(0, "The rent is 100."))
	var stored struct{ ID string }
	if err == nil {
		err = json.Unmarshal([]byte(result), &stored)
	}
	for n := 0; n < versionCount && err == nil; n++ {
		_, err = p.callTool(toolCall{"memanto_update_memory", jsonObject{
			"agent_id": defaultAgentID, "memory_id": stored.ID, "content": fmt.Sprintf("The rent is %d.", 101+n),
			"valid_from": time.Date(2100, time.January, 1+n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly),
		}})
	}
	return err
}
