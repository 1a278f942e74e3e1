package tenant

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambdaeventsources"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
)

// addIndexer triggers the indexer from the audit stream, which retains records for a day, and on a schedule, which covers a
// longer outage or a provider key that is set later.
func (b *builder) addIndexer() (awslambda.Function, error) {
	fn, err := b.addFunction(functionSpec{
		id: "Indexer", description: "brings the index up to the ledgers, and finishes erasures", timeoutSeconds: 840, needsModel: true,
		env:        b.getSharedSettings(),
		statements: slices.Concat(b.allowRead(), b.allowErase(), b.allowIndexMaintenance(), b.allowIndexing(), b.allowSemanticSearch(), b.allowReadAuditStream()),
	})
	if err != nil {
		return nil, err
	}
	// A dead-letter message contains only stream positions, so it needs no customer key.
	deadLetterQueue := awssqs.NewQueue(b.scope, new("IndexerDeadLetters"), &awssqs.QueueProps{
		Encryption:      awssqs.QueueEncryption_SQS_MANAGED,
		EnforceSSL:      new(true),
		RetentionPeriod: awscdk.Duration_Days(new(14.0)),
	})
	suppressRule(deadLetterQueue, "AwsSolutions-SQS3", "This is the dead-letter queue.")
	b.subscribeToAuditStream(fn, deadLetterQueue)
	suppressWildcards(fn)
	b.addSchedule("IndexerSchedule", fn, 15)

	b.addAlarm("IndexerLag", "The index is more than 15 minutes behind the ledgers. Recall still finds new memories by their words. Run memanto-mcp doctor.",
		iteratorAge(fn), 15*60*1000)
	b.addAlarm("IndexerGaveUp", "The indexer gave up on a batch. Its scheduled run catches up once the cause is gone; run memanto-mcp doctor, then purge the queue.",
		deadLetterQueue.MetricApproximateNumberOfMessagesVisible(nil), 1)
	b.addAlarm("IndexerErrors", "The indexer failed. Run memanto-mcp doctor and read the indexer's log.", fn.MetricErrors(nil), 1)
	return fn, nil
}

// subscribeToAuditStream avoids the CDK's event source, which would let fn decrypt anything under the key. It reuses that event
// source's id: a stream allows one mapping per function, so a new id would fail an upgrade.
func (b *builder) subscribeToAuditStream(fn awslambda.Function, deadLetterQueue awssqs.Queue) {
	// The id is that event source's. A new one would fail an upgrade, since a stream takes one mapping to a function.
	id := "DynamoDBEventSource:" + *awscdk.Names_NodeUniqueId(b.audit.Node())
	mapping := fn.AddEventSourceMapping(&id, &awslambda.EventSourceMappingOptions{
		EventSourceArn:          b.audit.TableStreamArn(),
		StartingPosition:        awslambda.StartingPosition_TRIM_HORIZON,
		BatchSize:               new(500.0),
		MaxBatchingWindow:       awscdk.Duration_Seconds(new(1.0)),
		ReportBatchItemFailures: new(true),
		RetryAttempts:           new(8.0),
		OnFailure:               awslambdaeventsources.NewSqsDlq(deadLetterQueue),
	})
	// GovCloud refuses a mapping with tags, whoever added them.
	mapping.Node().DefaultChild().(awslambda.CfnEventSourceMapping).AddPropertyDeletionOverride(new("Tags"))
}

func iteratorAge(fn awslambda.Function) awscloudwatch.Metric {
	return fn.Metric(new("IteratorAge"), &awscloudwatch.MetricOptions{Statistic: new("Maximum")})
}
