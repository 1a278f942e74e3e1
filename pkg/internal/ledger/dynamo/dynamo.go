// Package dynamo stores ledgers in two DynamoDB tables.
//
// The records table is keyed by the strings pk and sk, and holds these kinds of item:
//
//	pk                sk                 attributes
//	<agent>           <seq, 12 digits>   header, hash, unswept, restored, one per body field
//	#agents           <agent>            none: the directory that List reads
//	#vectors#<agent>  <seq, 12 digits>   model, data
//	#reads#<0 to 7>   <receipt id>       data
//	#notes            <name>             value, writer
//	#changed#<0-7>    <agent>            seq: the marker that each append writes
//	#changed#orders   <agent>            seq: the marker that a tombstone writes
//	#ends#<0 to 7>    <workspace>        seq: copies of a workspace ledger's head
//	#kept#<file>      0, or claim        data; on part 0 also parts, and in large the key of a large file
//	#kept#<file>#<n>  <part>             data, or encrypted
//
// The audit table is keyed by agent_id and the number seq, and holds each header as plain attributes.
// Its items are written once, in the transaction that writes the record, and never changed. Only ScanLedgers scans a table.
package dynamo

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	sdkretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/retry"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

const maxAttempts = 7

var retryPolicy = retry.Policy{InitialDelay: 30 * time.Millisecond, MaxDelay: 700 * time.Millisecond}

// Store is a ledger.Store with an audit trail.
type Store struct {
	client *dynamodb.Client
	// timeout limits one request, including its retries.
	timeout        time.Duration
	records, audit *string
	// serverTime is the time in the last query response.
	serverTime atomic.Pointer[time.Time]
}

var (
	_ ledger.Store         = (*Store)(nil)
	_ ledger.AuditTrail    = (*Store)(nil)
	_ ledger.LedgerScanner = (*Store)(nil)
)

// New returns a store on the existing tables records and audit, with timeouts that tolerate a slow link or throttling.
// It makes no request.
func New(cfg aws.Config, records, audit string) *Store {
	return &Store{client: newClient(cfg, time.Minute), timeout: 2 * time.Minute, records: &records, audit: &audit}
}

// NewWithShortTimeouts is like New with short timeouts, so that an outage is an error well within the API gateway's 30 seconds.
func NewWithShortTimeouts(cfg aws.Config, records, audit string) *Store {
	return &Store{client: newClient(cfg, 3*time.Second), timeout: 8 * time.Second, records: &records, audit: &audit}
}

func newClient(cfg aws.Config, attemptTimeout time.Duration) *dynamodb.Client {
	return dynamodb.NewFromConfig(cfg, func(o *dynamodb.Options) {
		if buildable, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			o.HTTPClient = buildable.WithTimeout(attemptTimeout)
		}
		o.Retryer = sdkretry.NewStandard(func(r *sdkretry.StandardOptions) {
			r.MaxAttempts = maxAttempts
			r.MaxBackoff = retryPolicy.MaxDelay
			r.RateLimiter = ratelimit.None
			r.Retryables = append(r.Retryables, sdkretry.RetryableErrorCode{Codes: map[string]struct{}{"TransactionConflictException": {}}})
		})
	})
}

// query makes one strongly consistent request.
func (s *Store) query(ctx context.Context, in dynamodb.QueryInput) (*dynamodb.QueryOutput, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	in.ConsistentRead = aws.Bool(true)
	out, err := s.client.Query(ctx, &in)
	if err != nil {
		return nil, fmt.Errorf("reading table %s: %w", *in.TableName, err)
	}
	s.recordServerTime(out.ResultMetadata)
	return out, nil
}

// queryItems yields the items that a query matches across all pages: at most limit, or all if limit is 0.
func (s *Store) queryItems(ctx context.Context, in dynamodb.QueryInput, limit int) iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		in := in
		for count := 0; ; {
			if limit > 0 {
				in.Limit = aws.Int32(int32(min(limit-count, 1<<30)))
			}
			out, err := s.query(ctx, in)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, it := range out.Items {
				if count++; !yield(it, nil) || count == limit {
					return
				}
			}
			if in.ExclusiveStartKey = out.LastEvaluatedKey; len(in.ExclusiveStartKey) == 0 {
				return
			}
		}
	}
}

// queryFirst returns the first item that a query matches, or nil.
func (s *Store) queryFirst(ctx context.Context, in dynamodb.QueryInput) (item, error) {
	for it, err := range s.queryItems(ctx, in, 1) {
		return it, err
	}
	return nil, nil
}
