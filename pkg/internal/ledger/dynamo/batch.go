package dynamo

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// maxBatchKeys is the maximum number of keys in one BatchGetItem request.
const maxBatchKeys = 100

// itemKey is the key of an item of the records table.
type itemKey struct{ pk, sk string }

func (a itemKey) key() item { return item{"pk": stringValue(a.pk), "sk": stringValue(a.sk)} }

func addressOf(it item) itemKey { return itemKey{stringAttribute(it, "pk"), stringAttribute(it, "sk")} }

// GetEntries implements ledger.Store, in one request for each hundred entries.
func (s *Store) GetEntries(ctx context.Context, refs []ledger.Ref) ([]*ledger.Entry, error) {
	addresses := make([]itemKey, len(refs))
	for i, ref := range refs {
		addresses[i] = itemKey{ref.Agent, formatSeq(ref.Seq)}
	}
	found, err := s.getAll(ctx, addresses)
	if err != nil {
		return nil, err
	}
	entries := make([]*ledger.Entry, len(refs))
	for i, a := range addresses {
		if found[a] == nil {
			continue
		}
		if entries[i], err = decodeRecord(found[a]); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// getAll returns the items at addresses. A missing item is nil.
func (s *Store) getAll(ctx context.Context, addresses []itemKey) (map[itemKey]item, error) {
	found := make(map[itemKey]item, len(addresses))
	var keys []item
	for _, a := range addresses {
		if _, listed := found[a]; !listed { // DynamoDB rejects duplicate keys
			found[a] = nil
			keys = append(keys, a.key())
		}
	}
	var mu sync.Mutex
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(parallelRanges)
	for chunk := range slices.Chunk(keys, maxBatchKeys) {
		workers.Go(func() error {
			items, err := s.getBatch(ctx, chunk)
			mu.Lock()
			defer mu.Unlock()
			for _, it := range items {
				found[addressOf(it)] = it
			}
			return err
		})
	}
	return found, workers.Wait()
}

var errNoCapacity = fmt.Errorf("%w: the table's read capacity is exhausted", ledger.ErrUnavailable)

// getBatch fetches keys, and retries the unprocessed ones: immediately if the response made progress, and otherwise with backoff.
func (s *Store) getBatch(ctx context.Context, keys []item) (items []item, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	for len(keys) > 0 && err == nil {
		err = retryPolicy.On(ctx, errNoCapacity, func() error {
			out, err := s.client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{
				RequestItems: map[string]types.KeysAndAttributes{*s.records: {Keys: keys, ConsistentRead: aws.Bool(true)}},
			})
			if err != nil {
				return err
			}
			remaining := out.UnprocessedKeys[*s.records].Keys
			if len(remaining) == len(keys) {
				return errNoCapacity
			}
			items, keys = append(items, out.Responses[*s.records]...), remaining
			return nil
		})
	}
	if err != nil {
		return nil, fmt.Errorf("reading table %s: %w", *s.records, err)
	}
	return items, nil
}
