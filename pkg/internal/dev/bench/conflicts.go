package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local"
)

// statementPair is a memory and a later memory that may contradict it.
type statementPair struct {
	Old, New string
	Conflict bool
}

// measureConflicts measures the accuracy of the possible_conflicts that memanto_remember returns.
func (b *bench) measureConflicts() error {
	if b.dataDir == "" {
		return errors.New("this section requires -data")
	}
	var offices, claims []statementPair
	var prices, clauses, notes []memoryLine
	var paragraphs []citedLine
	if err := cmp.Or(
		readJSONLines(filepath.Join(b.dataDir, "conflicts", "offices.jsonl"), &offices),
		readJSONLines(filepath.Join(b.dataDir, "conflicts", "claims.jsonl"), &claims),
		readJSONLines(filepath.Join(b.sourceDir, "testdata", "prices.jsonl"), &prices),
		readJSONLines(filepath.Join(b.sourceDir, "testdata", "clauses.jsonl"), &clauses),
		readJSONLines(filepath.Join(b.locomoDir, factsDataset, "conv-41.memories.jsonl"), &notes),
		readJSONLines(filepath.Join(b.dataDir, contractsDataset, "ndas.memories.jsonl"), &paragraphs),
	); err != nil {
		return err
	}
	rows := table{{
		"", "offices found", "precision", "claims right", "price list alarms", "clause alarms", "notes advised", "contracts advised",
	}}
	nliSystem := b.newMemantoSystem("memanto-mcp, MiniLM and the judge", "judged")
	for _, s := range []system{b.newLexicalSystem(), b.newMiniLMSystem(), nliSystem} {
		if s.name == nliSystem.name && !b.hasNLIModel(s) {
			rows = append(rows, append([]string{s.name, "not measured"}, slices.Repeat([]string{"-"}, len(rows[0])-2)...))
			continue
		}
		log.Printf("measuring conflict detection of %s", s.name)
		p, err := startStdioServer(s.newCommand(b.newTempDir()))
		if err != nil {
			return err
		}
		w := &conflictClient{stdioServer: p}
		officeRecall, precision := w.scoreOfficePairs(offices)
		claimAccuracy := w.scoreClaimPairs(claims)
		priceFalsePositives := w.countFalsePositives("prices", prices)
		clauseFalsePositives := w.countFalsePositives("clauses", clauses)
		noteAdviceRate := w.measureAdviceRate("notes", notes)
		contractAdviceRate := w.measureAdviceRate("contracts", takeFirstDocuments(paragraphs, 8))
		p.stop()
		if w.err != nil {
			return w.err
		}
		rows = append(rows, []string{
			s.name, fmt.Sprintf("%.3f", officeRecall), fmt.Sprintf("%.3f", precision), fmt.Sprintf("%.3f", claimAccuracy),
			fmt.Sprint(priceFalsePositives), fmt.Sprint(clauseFalsePositives), fmt.Sprintf("%.3f", noteAdviceRate), fmt.Sprintf("%.3f", contractAdviceRate),
		})
	}
	return b.publishTables("conflicts", rows)
}

func (b *bench) hasNLIModel(s system) bool {
	_, err := local.ModelDirectory(filepath.Join(b.toolsDir, "models", s.modelSet)).Installed(local.Classifier)
	return err == nil
}

// conflictClient writes memories to a server. It stores the first error in err and skips all later calls.
type conflictClient struct {
	*stdioServer
	err error
}

func (w *conflictClient) createAgent(workspace string) (agent string) {
	agent = "bench:" + workspace + ":user"
	if w.err == nil {
		_, w.err = w.callTool(toolCall{"memanto_create_agent", jsonObject{"agent_id": agent}})
	}
	return agent
}

// remember stores content for agent and returns the response's possible_conflicts.
func (w *conflictClient) remember(agent, content string) []memoryLine {
	if w.err != nil {
		return nil
	}
	var result struct {
		PossibleConflicts []memoryLine `json:"possible_conflicts"`
	}
	response, err := w.callTool(toolCall{"memanto_remember", jsonObject{"agent_id": agent, "content": content}})
	w.err = cmp.Or(err, json.Unmarshal([]byte(response), &result))
	return result.PossibleConflicts
}

func (w *conflictClient) scoreOfficePairs(pairs []statementPair) (recall, precision float64) {
	agent := w.createAgent("offices")
	for _, pair := range pairs {
		w.remember(agent, pair.Old)
	}
	correctCount, reportedCount := 0.0, 0.0
	for _, pair := range pairs {
		for _, hit := range w.remember(agent, pair.New) {
			reportedCount++
			if hit.Content == pair.Old {
				correctCount++
			}
		}
	}
	return correctCount / float64(len(pairs)), correctCount / max(reportedCount, 1)
}

func (w *conflictClient) scoreClaimPairs(pairs []statementPair) float64 {
	correctCount := 0.0
	for n, pair := range pairs {
		agent := w.createAgent(fmt.Sprint("claim-", n))
		w.remember(agent, pair.Old)
		if hasAdvice := len(w.remember(agent, pair.New)) > 0; hasAdvice == pair.Conflict {
			correctCount++
		}
	}
	return correctCount / float64(len(pairs))
}

// countFalsePositives returns the number of conflicts reported for lines, none of which contradicts another.
func (w *conflictClient) countFalsePositives(workspace string, lines []memoryLine) (count int) {
	agent := w.createAgent(workspace)
	for _, line := range lines {
		count += len(w.remember(agent, line.Content))
	}
	return count
}

// measureAdviceRate returns the fraction of lines whose write reports at least one possible conflict.
func (w *conflictClient) measureAdviceRate(workspace string, lines []memoryLine) (rate float64) {
	agent := w.createAgent(workspace)
	for _, line := range lines {
		rate += float64(min(len(w.remember(agent, line.Content)), 1)) / float64(len(lines))
	}
	return rate
}

// takeFirstDocuments returns the memories of the first n source documents, without their source_uri.
func takeFirstDocuments(all []citedLine, n int) (lines []memoryLine) {
	sources := map[string]bool{}
	for _, line := range all {
		sources[line.SourceURI] = true
		if len(sources) > n {
			break
		}
		lines = append(lines, line.memoryLine)
	}
	return lines
}
