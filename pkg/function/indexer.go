package function

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/worker"
)

const (
	maxParallelAgents = 8
	// maxStreamDelay is how long incomplete work may block the stream. After that, the scheduled run completes it.
	maxStreamDelay = 20 * time.Second
	// reportMargin is the time reserved before Lambda's deadline for returning the response.
	reportMargin = 5 * time.Second
)

// Indexer updates the indexes from the ledgers and completes pending purges. For a batch of the audit table's stream, it
// processes the agents in that batch. For any other event, it processes all agents. It does not return.
func Indexer() {
	start(func(ctx context.Context, p *process) (func(context.Context, events.DynamoDBEvent) (events.DynamoDBEventResponse, error), error) {
		app, err := p.newApp(ctx)
		if err != nil {
			return nil, err
		}
		app.Runner.Parallel = maxParallelAgents
		return indexerFunction{p, app}.handle, nil
	})
}

type indexerFunction struct {
	*process
	app *app.App
}

func (x indexerFunction) handle(ctx context.Context, event events.DynamoDBEvent) (reply events.DynamoDBEventResponse, err error) {
	ctx, cancel := withReportMargin(ctx)
	defer cancel()
	runner := x.app.Runner
	if len(event.Records) == 0 {
		failures := append(runner.RunOnce(ctx), runner.Drain(ctx)...)
		return reply, slices.DeleteFunc(failures, func(f worker.Failure) bool { return errors.Is(f.Err, app.ErrSyncPending) }).Err()
	}
	firstRecords := map[string]events.DynamoDBStreamRecord{}
	for _, record := range slices.Backward(event.Records) {
		agent := record.Change.Keys["agent_id"].String()
		seq, _ := record.Change.Keys["seq"].Int64()
		firstRecords[agent] = record.Change
		runner.NotifyWrite(ledger.Ref{Agent: agent, Seq: uint64(seq)})
	}
	for _, f := range append(runner.RunOnce(ctx, ledger.Erasures), runner.Drain(ctx)...) {
		x.log.Warn("background work failed", "follower", f.Job, "agent_id", f.Ledger, "error", f.Err)
		if first, inBatch := firstRecords[f.Ledger]; inBatch && blocksStream(f, first) {
			reply.BatchItemFailures = append(reply.BatchItemFailures, events.DynamoDBBatchItemFailure{ItemIdentifier: first.SequenceNumber})
		}
	}
	return reply, nil
}

// blocksStream reports whether the stream must deliver a record again. Persisted indexes never block it, because they only
// speed up reads and the scheduled run updates them.
func blocksStream(f worker.Failure, first events.DynamoDBStreamRecord) bool {
	if errors.Is(f.Err, app.ErrSyncPending) {
		return time.Since(first.ApproximateCreationDateTime.Time) < maxStreamDelay
	}
	return !indexer.IsJobName(f.Job)
}

func withReportMargin(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline() // the Lambda runtime always sets one
	return context.WithDeadline(ctx, deadline.Add(-reportMargin))
}
