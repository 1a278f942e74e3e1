package main

import (
	"fmt"
	"strconv"

	"github.com/aws/aws-lambda-go/events"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
)

// addIndexerRows measures the indexer's DynamoDB usage with no new writes, and after each of 1,000 writes to different matters.
func (s deployment) addIndexerRows(rows *table, matterCount int) error {
	const writes = 1000
	label := formatThousands(matterCount) + " matters: "
	indexer, err := startLambdaFunction(s.newLambdaCommand("indexer"))
	if err != nil {
		return err
	}
	defer indexer.stop()
	for range 2 { // the first run records the head of each ledger
		s.takeUsage()
		if _, err := indexer.invoke(events.DynamoDBEvent{}); err != nil {
			return err
		}
	}
	rows.addUsageRow(label+"a scheduled run, with nothing new", s.takeUsage(), 1)
	srv, _, err := s.startServer()
	if err != nil {
		return err
	}
	defer srv.stop()
	var writeUsage, indexerUsage awstest.Usage
	for n := range writes {
		matter, round := formatAgentID(n*7%matterCount), n/matterCount
		remember := toolCall{"memanto_remember", jsonObject{"agent_id": matter, "content": fmt.Sprint("The hearing was adjourned, ref A", n)}}
		if _, err := srv.callTool(remember); err != nil {
			return err
		}
		writeUsage = writeUsage.Plus(s.takeUsage())
		if _, err := indexer.invoke(newStreamEvent(matter, memoriesPerAgent+2+round)); err != nil {
			return err
		}
		indexerUsage = indexerUsage.Plus(s.takeUsage())
	}
	rows.addUsageRow(label+"a remember", writeUsage, writes)
	rows.addUsageRow(label+"the indexer, for that write alone", indexerUsage, writes)
	return nil
}

// addMissingCatalogRows measures a newly upgraded stack that has no catalog: a read that may time out, and the indexer run that
// builds the catalog.
func (s deployment) addMissingCatalogRows(t *firmTables, p probe) error {
	s.meter.HidePartitions("#kept#")
	isComplete := p.isExpected
	p.isExpected = func(result string) bool { return isComplete(result) || parseListResult(result).Incomplete != "" }
	cold, err := s.measureColdOnce(p)
	if err != nil {
		return err
	}
	t.crossWorkspace.addRow(append(cold.formatCells(p.name+", "+s.name+", with no tenant index"), "", "")...)
	indexer, err := startLambdaFunction(s.newLambdaCommand("indexer"))
	if err != nil {
		return err
	}
	_, err = indexer.invoke(events.DynamoDBEvent{})
	peak := readPeakRSSMB(indexer.cmd)
	indexer.stop()
	name := fmt.Sprintf("%s matters: a scheduled run that builds the tenant index (%s of CPU, %.0f MB)",
		formatThousands(largeFirmMatterCount), formatDuration(getCPUTime(indexer.cmd)), peak)
	t.indexer.addUsageRow(name, s.takeUsage(), 1)
	return err
}

func (t *table) addUsageRow(name string, u awstest.Usage, calls int) {
	mean := func(total int) string { return formatThousands((total + calls/2) / calls) }
	t.addRow(name, mean(u.Requests), mean(u.ReadUnits), mean(u.WriteUnits))
}

func newStreamEvent(agent string, seq int) events.DynamoDBEvent {
	keys := map[string]events.DynamoDBAttributeValue{
		"agent_id": events.NewStringAttribute(agent), "seq": events.NewNumberAttribute(strconv.Itoa(seq)),
	}
	return events.DynamoDBEvent{Records: []events.DynamoDBEventRecord{{Change: events.DynamoDBStreamRecord{Keys: keys}}}}
}
