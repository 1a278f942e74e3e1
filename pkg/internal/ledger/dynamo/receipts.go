package dynamo

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/sync/errgroup"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

const (
	receiptsPrefix = "#reads#"
	// receiptShards is part of the format. A partition takes about 1,000 writes a second.
	receiptShards = 8
	// firstReceiptPage keeps a short listing cheap. Each later page of a shard is four times the last.
	firstReceiptPage = 32
)

func receiptPartition(shard uint32) string { return receiptsPrefix + strconv.Itoa(int(shard)) }

func receiptAddress(id string) itemKey {
	return itemKey{receiptPartition(crc32.ChecksumIEEE([]byte(id)) % receiptShards), id}
}

// GetReceipts implements ledger.Receipts.
func (s *Store) GetReceipts(ctx context.Context, ids []string) (rows []ledger.ReceiptRow, err error) {
	var addresses []itemKey
	for _, id := range slices.Sorted(slices.Values(ids)) {
		addresses = append(addresses, receiptAddress(id))
	}
	found, err := s.getAll(ctx, addresses)
	for _, at := range addresses {
		if found[at] != nil {
			rows = append(rows, ledger.ReceiptRow{ID: at.sk, Data: []byte(stringAttribute(found[at], "data"))})
		}
	}
	return rows, err
}

// TenantsRead implements ledger.Receipts. A stack has one tenant, so receipts are not indexed by tenant.
func (s *Store) TenantsRead(context.Context, string) ([]string, error) {
	return []string{ledger.Shared}, nil
}

// SealReceipts implements ledger.Receipts. It does nothing: each receipt is already durable, and EarliestReceipt uses the clock.
func (s *Store) SealReceipts(context.Context, time.Time) error { return nil }

// PutReceipt implements ledger.Receipts.
func (s *Store) PutReceipt(ctx context.Context, row ledger.ReceiptRow) error {
	return s.putReceipt(ctx, row, &dynamodb.PutItemInput{})
}

// maxParallelRewrites is well below the write capacity of the receipt partitions.
const maxParallelRewrites = 16

// RewriteReceipts implements ledger.Receipts.
func (s *Store) RewriteReceipts(ctx context.Context, changes []ledger.ReceiptChange) error {
	var group errgroup.Group
	group.SetLimit(maxParallelRewrites)
	for _, change := range changes {
		group.Go(func() error {
			return s.putReceipt(ctx, ledger.ReceiptRow{ID: change.Old.ID, Data: change.Data}, &dynamodb.PutItemInput{
				ConditionExpression:       aws.String("#data = :old"),
				ExpressionAttributeNames:  map[string]string{"#data": "data"},
				ExpressionAttributeValues: item{":old": stringValue(string(change.Old.Data))},
			})
		})
	}
	return group.Wait()
}

func (s *Store) putReceipt(ctx context.Context, row ledger.ReceiptRow, put *dynamodb.PutItemInput) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	put.TableName = s.records
	put.Item = receiptAddress(row.ID).key()
	put.Item["data"] = stringValue(string(row.Data))
	_, err := s.client.PutItem(ctx, put)
	if err == nil {
		return nil
	}
	if _, isConflict := errors.AsType[*types.ConditionalCheckFailedException](err); isConflict {
		return ledger.ErrConflict
	}
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok && apiErr.ErrorCode() == "AccessDeniedException" {
		err = errors.Join(ledger.ErrReadOnly, err)
	}
	return fmt.Errorf("writing a receipt to table %s: %w", *s.records, err)
}

// maxClockLag is how far a receipt's time may lag DynamoDB's clock. Sealing waits three times as long.
const maxClockLag = 5 * time.Minute

// EarliestReceipt implements ledger.Receipts. A notary has no write access, so it uses the time in DynamoDB's last response.
func (s *Store) EarliestReceipt(context.Context) (time.Time, error) {
	if replied := s.serverTime.Load(); replied != nil {
		return replied.Add(-maxClockLag), nil
	}
	return time.Time{}, nil
}

func (s *Store) recordServerTime(reply middleware.Metadata) {
	if at, ok := awsmiddleware.GetServerTime(reply); ok {
		s.serverTime.Store(&at)
	}
}

// receiptShard is one partition's iterator in a merged listing.
type receiptShard struct {
	query    dynamodb.QueryInput
	buffered []item
	done     bool
}

func (s *Store) refill(ctx context.Context, shard *receiptShard) error {
	for len(shard.buffered) == 0 && !shard.done {
		out, err := s.query(ctx, shard.query)
		if err != nil {
			return err
		}
		shard.buffered = out.Items
		shard.done = len(out.LastEvaluatedKey) == 0
		shard.query.ExclusiveStartKey = out.LastEvaluatedKey
		shard.query.Limit = aws.Int32(min(4**shard.query.Limit, 1<<16))
	}
	return nil
}

func (s *Store) openShards(ctx context.Context, after, before string) ([]*receiptShard, error) {
	shards := make([]*receiptShard, receiptShards)
	var group errgroup.Group
	for i := range shards {
		shards[i] = &receiptShard{query: dynamodb.QueryInput{
			TableName:              s.records,
			KeyConditionExpression: aws.String("pk = :p AND sk BETWEEN :from AND :to"),
			// No id contains a space. Appending one makes the lower bound exclusive and non-empty.
			ExpressionAttributeValues: item{":p": stringValue(receiptPartition(uint32(i))), ":from": stringValue(after + " "), ":to": stringValue(before)},
			Limit:                     aws.Int32(firstReceiptPage),
		}}
		group.Go(func() error { return s.refill(ctx, shards[i]) })
	}
	return shards, group.Wait()
}

// Receipts implements ledger.Receipts.
func (s *Store) Receipts(ctx context.Context, after, before string) iter.Seq2[ledger.ReceiptRow, error] {
	return func(yield func(ledger.ReceiptRow, error) bool) {
		if after >= before {
			return
		}
		shards, err := s.openShards(ctx, after, before)
		for err == nil {
			shard := nextShard(shards)
			if shard == nil {
				return
			}
			row := ledger.ReceiptRow{ID: stringAttribute(shard.buffered[0], "sk"), Data: []byte(stringAttribute(shard.buffered[0], "data"))}
			if row.ID == before || !yield(row, nil) {
				return
			}
			shard.buffered = shard.buffered[1:]
			err = s.refill(ctx, shard)
		}
		yield(ledger.ReceiptRow{}, err)
	}
}

// nextShard returns the shard whose next row comes first, or nil if all are read.
func nextShard(shards []*receiptShard) (first *receiptShard) {
	for _, shard := range shards {
		if len(shard.buffered) > 0 && (first == nil || stringAttribute(shard.buffered[0], "sk") < stringAttribute(first.buffered[0], "sk")) {
			first = shard
		}
	}
	return first
}
