package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"time"
)

const (
	smallFirmMatterCount, largeFirmMatterCount = 200, 10_000
	// expectedMatchCount is the number of matters that mention Globex, and the number with a deadline before dueCutoffDate.
	expectedMatchCount = 5
	dueCutoffDate      = "2031-01-01"
)

// firmTables holds the output tables of the firm section.
type firmTables struct{ crossWorkspace, pagination, csvExport, indexer table }

var callMetricsHeader = []string{"cold", "CPU", "peak", "requests / units", "warm", "requests / units"}

// measureFirm measures cross-workspace reads in tenants of 200 and 10,000 matters, on SQLite and DynamoDB.
func (b *bench) measureFirm() error {
	t := firmTables{
		crossWorkspace: table{append([]string{formatThousands(largeFirmMatterCount) + " matters"}, callMetricsHeader...)},
		pagination:     table{append([]string{"a page of 100"}, callMetricsHeader...)},
		csvExport:      table{{"`audit --csv`", "entries", "CPU an entry", "requests / units"}},
		indexer:        table{{"upkeep on DynamoDB", "requests", "read units", "write units"}},
	}
	for _, matterCount := range []int{smallFirmMatterCount, largeFirmMatterCount} {
		c, err := b.newFirmCorpus(matterCount)
		if err != nil {
			return err
		}
		for _, s := range []deployment{b.newSQLiteDeployment(), b.newDynamoDBDeployment()} {
			err := s.measureFirm(c, matterCount, &t)
			s.close()
			if err != nil {
				return err
			}
		}
	}
	return cmp.Or(b.publishTables("firm", t.crossWorkspace), b.publishTables("", t.pagination, t.csvExport, t.indexer))
}

// newFirmCorpus generates 100 memories for each of matterCount matters. One memory per matter has a due_at.
func (b *bench) newFirmCorpus(matterCount int) (*corpus, error) {
	c, err := b.newCorpus(matterCount * memoriesPerAgent)
	if err != nil {
		return nil, err
	}
	cutoff, _ := time.Parse(time.DateOnly, dueCutoffDate)
	err = writeJSONLines(c.importFile(), len(c.texts), func(n int) jsonObject {
		matter, memoryIndex := n/memoriesPerAgent, n%memoriesPerAgent
		isTarget := matter%(matterCount/expectedMatchCount) == 7
		line := jsonObject{"agent_id": formatAgentID(matter), "content": c.texts[n]}
		switch {
		case memoryIndex == 40 && isTarget:
			line["content"] = "We act against Globex. " + c.texts[n]
		case memoryIndex == 60 && isTarget:
			line["due_at"] = cutoff.AddDate(0, 0, -1-matter%30).Format(time.DateOnly)
		case memoryIndex == 60:
			line["due_at"] = cutoff.AddDate(0, 0, 1+matter%700).Format(time.DateOnly)
		}
		return line
	})
	c.texts = nil
	return c, err
}

func (s deployment) measureFirm(c *corpus, matterCount int, t *firmTables) error {
	log.Printf("importing %s matters into %s", formatThousands(matterCount), s.name)
	if err := runCommand(s.newCommand("import", c.importFile())); err != nil {
		return err
	}
	if matterCount == largeFirmMatterCount {
		if err := s.addProbeRows(&t.crossWorkspace, s.name, buildCrossWorkspaceProbes(c)); err != nil {
			return err
		}
	}
	label := s.name + ", " + formatThousands(matterCount) + " matters"
	probes, err := s.buildSecondPageProbes()
	if err != nil {
		return err
	}
	if err := s.addProbeRows(&t.pagination, label, probes); err != nil {
		return err
	}
	if err := s.addCSVExportRow(&t.csvExport, label, matterCount*(memoriesPerAgent+1)); err != nil {
		return err
	}
	if s.meter == nil {
		return nil
	}
	if err := s.addIndexerRows(&t.indexer, matterCount); err != nil || matterCount != largeFirmMatterCount {
		return err
	}
	globexProbe := buildCrossWorkspaceProbes(c)[0]
	if err := s.addProbeRows(&t.crossWorkspace, s.name+", after 1,000 writes since the last sweep", []probe{globexProbe}); err != nil {
		return err
	}
	return s.addMissingCatalogRows(t, globexProbe)
}

// listResult holds the list and pagination fields of several tools' results.
type listResult struct {
	Results, Agents, Entries []json.RawMessage
	Incomplete               string
	NextCursor               string `json:"next_cursor"`
}

func parseListResult(result string) (l listResult) {
	_ = json.Unmarshal([]byte(result), &l) // on error, the empty lists fail every check
	return l
}

func buildCrossWorkspaceProbes(c *corpus) []probe {
	recall := func(arguments jsonObject) toolCall {
		arguments["agent_id"] = "bench:*"
		return toolCall{"memanto_recall", arguments}
	}
	hasAllMatches := func(result string) bool {
		return len(parseListResult(result).Results) == expectedMatchCount && parseListResult(result).Incomplete == ""
	}
	namesToCheck := []string{"Globex", "Mohammed Al-Rashid", "Initech Fund II", "Ingrid Halvorsen", "Northgate Holdings plc"}
	isFullPage := func(result string) bool { return len(parseListResult(result).Results) == 10 }
	return []probe{
		{"Globex", recall(jsonObject{"query": "Globex"}), hasAllMatches},
		{"a question about Globex", recall(jsonObject{"query": "have we ever acted against Globex?"}), func(result string) bool {
			return strings.Count(fmt.Sprintf("%s", parseListResult(result).Results), `"content":"We act against Globex.`) == expectedMatchCount
		}},
		{"a check of five names", toolCall{"memanto_check_names", jsonObject{"agent_id": "bench:*", "names": namesToCheck}}, func(result string) bool {
			return strings.Count(result, `"match":"same"`) == expectedMatchCount && !strings.Contains(result, `"incomplete"`)
		}},
		{"`due_before`", recall(jsonObject{"query": "*", "due_before": dueCutoffDate}), hasAllMatches},
		{"six common words", recall(jsonObject{"query": c.queries[0], "limit": 10}), isFullPage},
	}
}

// buildSecondPageProbes returns probes for the second page of list_agents and of audit_log.
func (s deployment) buildSecondPageProbes() (probes []probe, err error) {
	srv, _, err := s.startServer()
	if err != nil {
		return nil, err
	}
	defer srv.stop()
	for _, tool := range []string{"list_agents", "audit_log"} {
		result, err := srv.callTool(toolCall{"memanto_" + tool, jsonObject{}})
		if err != nil {
			return nil, err
		}
		second := toolCall{"memanto_" + tool, jsonObject{"cursor": parseListResult(result).NextCursor}}
		probes = append(probes, probe{"`" + tool + "`", second, func(result string) bool {
			return len(parseListResult(result).Agents)+len(parseListResult(result).Entries) == 100
		}})
	}
	return probes, nil
}

func (s deployment) addProbeRows(rows *table, label string, probes []probe) error {
	for _, p := range probes {
		cold, err := s.measureCold(p)
		if err != nil {
			return err
		}
		warm, err := s.measureWarm(p)
		if err != nil {
			return err
		}
		rows.addRow(append(cold.formatCells(p.name+", "+label), formatDuration(warm.latency), formatReadUsage(warm.Usage))...)
	}
	return nil
}

// addRow appends a row and logs it, to show progress during a long section.
func (t *table) addRow(cells ...string) {
	log.Print(strings.Join(cells, " | "))
	*t = append(*t, cells)
}

type lineCounter struct{ lines int }

func (c *lineCounter) Write(text []byte) (int, error) {
	c.lines += strings.Count(string(text), "\n")
	return len(text), nil
}

func (s deployment) addCSVExportRow(rows *table, label string, entries int) error {
	s.takeUsage()
	var stdout lineCounter
	cmd := s.newCommand("audit", "--csv")
	cmd.Stdout = &stdout
	if err := cmd.Run(); err != nil {
		return err
	}
	if stdout.lines != 1+entries {
		return fmt.Errorf("audit --csv printed %d lines for %d entries", stdout.lines, entries)
	}
	meanDuration := getCPUTime(cmd) / time.Duration(entries)
	rows.addRow(label, formatThousands(entries), fmt.Sprintf("%d µs", meanDuration.Microseconds()), formatReadUsage(s.takeUsage()))
	return nil
}
