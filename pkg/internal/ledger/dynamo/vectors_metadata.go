package dynamo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// PutVectors implements ledger.Store. Each put is conditional on its entry's content, which serializes it with Erase.
func (s *Store) PutVectors(ctx context.Context, agent string, vectors []ledger.Vector) error {
	groups := map[uint64][]types.TransactWriteItem{}
	for _, v := range vectors {
		it := recordKey(vectorsPrefix+agent, v.Seq)
		it["model"], it["data"] = stringValue(v.Model), binaryValue(v.Data)
		groups[v.Seq] = []types.TransactWriteItem{
			{ConditionCheck: &types.ConditionCheck{
				TableName:                s.records,
				Key:                      recordKey(agent, v.Seq),
				ConditionExpression:      aws.String("attribute_exists(#content)"),
				ExpressionAttributeNames: map[string]string{"#content": ledger.Content.String()},
			}},
			{Put: &types.Put{TableName: s.records, Item: it}},
		}
	}
	// Write in seq order, so that an interruption leaves no gap before the last stored vector.
	for seqs := range slices.Chunk(slices.Sorted(maps.Keys(groups)), maxEntriesPerUpdate) {
		var chunk [][]types.TransactWriteItem
		for _, seq := range seqs {
			chunk = append(chunk, groups[seq])
		}
		if err := s.transactEach(ctx, chunk); err != nil {
			return fmt.Errorf("storing vectors in table %s: %w", *s.records, err)
		}
	}
	return nil
}

// Vectors implements ledger.Store.
func (s *Store) Vectors(ctx context.Context, agent string, after uint64) iter.Seq2[ledger.Vector, error] {
	return func(yield func(ledger.Vector, error) bool) {
		for it, err := range s.recordReader(vectorsPrefix+agent).items(ctx, min(after, maxSeq-1)+1, 0) {
			if !yield(ledger.Vector{Seq: seqOf(it), Model: stringAttribute(it, "model"), Data: bytesOf(it, "data")}, err) {
				return
			}
		}
	}
}

// GetMetadata implements ledger.Store.
func (s *Store) GetMetadata(ctx context.Context, name string) (string, error) {
	it, err := s.queryFirst(ctx, dynamodb.QueryInput{
		TableName:                 s.records,
		KeyConditionExpression:    aws.String("pk = :p AND sk = :name"),
		ExpressionAttributeValues: item{":p": stringValue(metadataPartition), ":name": stringValue(name)},
	})
	return stringAttribute(it, "value"), err
}

// SwapMetadata implements ledger.Store.
func (s *Store) SwapMetadata(ctx context.Context, name, old, value string) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	// The random writer id lets a retry recognise an attempt whose response was lost.
	writer := stringValue(rand.Text())
	condition := "#value = :old OR writer = :writer"
	if old == "" {
		condition += " OR attribute_not_exists(pk)"
	}
	_, err := s.client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName:                 s.records,
		Item:                      item{"pk": stringValue(metadataPartition), "sk": stringValue(name), "value": stringValue(value), "writer": writer},
		ConditionExpression:       &condition,
		ExpressionAttributeNames:  map[string]string{"#value": "value"},
		ExpressionAttributeValues: item{":old": stringValue(old), ":writer": writer},
	})
	if _, isConflict := errors.AsType[*types.ConditionalCheckFailedException](err); isConflict {
		return ledger.ErrConflict
	}
	if err != nil {
		return fmt.Errorf("writing metadata to table %s: %w", *s.records, err)
	}
	return nil
}
