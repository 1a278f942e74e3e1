package main

import (
	"errors"
	"fmt"
	"log"
	"os/exec"
	"strings"
	"time"
)

// measureStartup measures the time from process start to the first recall result, for one large agent.
func (b *bench) measureStartup() error {
	if !b.withPeers {
		return errors.New("this section requires -peers")
	}
	latencyTable := table{{"start to first recall", "memanto-mcp", "server-memory", "lead"}}
	usageTable := table{{"100,000 memories on DynamoDB", "cold", "CPU", "peak", "requests / units"}}
	for _, size := range []int{100_000, 1_000_000} {
		log.Printf("importing %s memories", formatThousands(size))
		c, err := b.newCorpus(size)
		if err != nil {
			return err
		}
		if err := b.addStartupRow(&latencyTable, c); err != nil {
			return err
		}
		if size > 100_000 {
			continue
		}
		if err := b.addStartupUsageRows(&usageTable, c); err != nil {
			return err
		}
	}
	return b.publishTables("", latencyTable, usageTable)
}

func containsCorpusMemory(result string) bool { return strings.Contains(result, ", ref R") }

// addStartupRow starts the two systems alternately, with a different query in each round.
func (b *bench) addStartupRow(rows *table, c *corpus) error {
	const roundCount = 9
	systems, dirs := []system{b.newLexicalSystem(), b.listPeers()[0]}, []string{b.newTempDir(), b.newTempDir()}
	if err := errors.Join(b.importMemories(systems[0], dirs[0], c.importFile()), systems[1].seedStore(dirs[1], c), runCommand(exec.Command("sync"))); err != nil {
		return err
	}
	var latencies [2]durations
	for round := range roundCount {
		for i, s := range systems {
			start := time.Now()
			p, err := startStdioServer(s.newCommand(dirs[i]))
			if err != nil {
				return err
			}
			err = probe{s.name, s.newRecallCall(c.queries[round], 10), containsCorpusMemory}.run(p)
			latencies[i] = append(latencies[i], time.Since(start))
			p.stop()
			if err != nil {
				return err
			}
		}
	}
	current, reference := latencies[0].percentile(50), latencies[1].percentile(50)
	rows.addRow(formatThousands(len(c.texts))+" memories", formatDuration(current), formatDuration(reference),
		fmt.Sprintf("%.1f×", reference.Seconds()/current.Seconds()))
	return nil
}

func (b *bench) addStartupUsageRows(rows *table, c *corpus) error {
	s := b.newDynamoDBDeployment()
	defer s.close()
	if err := runCommand(s.newCommand("import", "--agent", defaultAgentID, c.importFile())); err != nil {
		return err
	}
	for _, scenario := range []struct{ name, hiddenKey string }{{"with its kept index", ""}, {"without", "#kept#"}} {
		s.meter.HidePartitions(scenario.hiddenKey)
		cold, err := s.measureCold(probe{scenario.name, b.newLexicalSystem().newRecallCall(c.queries[0], 10), containsCorpusMemory})
		if err != nil {
			return err
		}
		rows.addRow(cold.formatCells(scenario.name)...)
	}
	return nil
}
