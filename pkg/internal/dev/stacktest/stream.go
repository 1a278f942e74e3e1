package stacktest

import (
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
)

// DeliverStreamRecords emulates one poll of Lambda's event source mapping. It sends the unacknowledged stream records of the
// audit table to the indexer, and returns the number that remain unacknowledged.
func (s *Stack) DeliverStreamRecords() int {
	s.t.Helper()
	s.backlog = append(s.backlog, s.pollStream()...)
	if len(s.backlog) == 0 {
		return 0
	}
	var reply events.DynamoDBEventResponse
	s.requireNoError(s.Indexer.Invoke(events.DynamoDBEvent{Records: s.backlog}, &reply))
	// Lambda retries from the earliest failed record.
	for i, record := range s.backlog {
		for _, failure := range reply.BatchItemFailures {
			if failure.ItemIdentifier == record.Change.SequenceNumber {
				s.backlog = s.backlog[i:]
				return len(s.backlog)
			}
		}
	}
	s.backlog = nil
	return 0
}

func (s *Stack) pollStream() []events.DynamoDBEventRecord {
	ctx, streams := s.t.Context(), dynamodbstreams.NewFromConfig(s.AWSConfig())
	if s.shardIterator == nil {
		var mapping struct{ EventSourceArn, StartingPosition string }
		s.resolveInto(s.template.Resources[s.findLogicalID("AWS::Lambda::EventSourceMapping", "Indexer")].Properties, &mapping)
		stream, err := streams.DescribeStream(ctx, &dynamodbstreams.DescribeStreamInput{StreamArn: &mapping.EventSourceArn})
		s.requireNoError(err)
		start, err := streams.GetShardIterator(ctx, &dynamodbstreams.GetShardIteratorInput{
			StreamArn: &mapping.EventSourceArn, ShardId: stream.StreamDescription.Shards[0].ShardId, ShardIteratorType: types.ShardIteratorType(mapping.StartingPosition),
		})
		s.requireNoError(err)
		s.shardIterator = start.ShardIterator
	}
	out, err := streams.GetRecords(ctx, &dynamodbstreams.GetRecordsInput{ShardIterator: s.shardIterator})
	s.requireNoError(err)
	s.shardIterator = out.NextShardIterator
	var records []events.DynamoDBEventRecord
	for _, record := range out.Records {
		keys := record.Dynamodb.Keys
		records = append(records, events.DynamoDBEventRecord{
			EventName: string(record.EventName), EventSource: "aws:dynamodb",
			Change: events.DynamoDBStreamRecord{
				ApproximateCreationDateTime: events.SecondsEpochTime{Time: time.Now()},
				SequenceNumber:              *record.Dynamodb.SequenceNumber,
				Keys: map[string]events.DynamoDBAttributeValue{
					"agent_id": events.NewStringAttribute(keys["agent_id"].(*types.AttributeValueMemberS).Value),
					"seq":      events.NewNumberAttribute(keys["seq"].(*types.AttributeValueMemberN).Value),
				},
			},
		})
	}
	return records
}

// ScheduledEvent is the event that EventBridge sends for a schedule.
var ScheduledEvent = events.EventBridgeEvent{Source: "aws.events", DetailType: "Scheduled Event", Detail: []byte("{}")}
