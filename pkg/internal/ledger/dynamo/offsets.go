package dynamo

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// markerPartitions lists the partitions of each job for which an append writes a marker. The tenant index has several, so that no single
// one limits write throughput. Other jobs use the table's stream, because a marker for each would make every write more expensive.
var markerPartitions = map[string][]string{
	ledger.TenantIndex: {"0", "1", "2", "3", "4", "5", "6", "7"},
	ledger.Erasures:    {"orders"},
}

func markerKey(job, agent string) itemKey {
	partitions := markerPartitions[job]
	return itemKey{changedPrefix + partitions[crc32.ChecksumIEEE([]byte(agent))%uint32(len(partitions))], agent}
}

// markerWrites returns the marker writes to include in the transaction that appends batch.
func (s *Store) markerWrites(batch []*ledger.Entry) (puts []types.TransactWriteItem) {
	if last := batch[len(batch)-1]; !ledger.IsAdmin(last.Agent) {
		puts = append(puts, s.putSeq(markerKey(ledger.TenantIndex, last.Agent), last.Seq))
	}
	for _, e := range slices.Backward(batch) {
		if e.IsTombstone() {
			return append(puts, s.putSeq(markerKey(ledger.Erasures, e.Agent), e.Seq))
		}
	}
	return puts
}

func (s *Store) putSeq(at itemKey, seq uint64) types.TransactWriteItem {
	it := at.key()
	it["seq"] = numberValue(seq)
	return types.TransactWriteItem{Put: &types.Put{TableName: s.records, Item: it}}
}

// ListLagging implements ledger.OffsetStore.
func (s *Store) ListLagging(ctx context.Context, job, prefix string) (refs []ledger.Ref, err error) {
	partitions := markerPartitions[job]
	if partitions == nil {
		names, err := ledger.AllNames(ctx, s, prefix)
		for _, name := range names {
			refs = append(refs, ledger.Ref{Agent: name})
		}
		return refs, err
	}
	if job == ledger.Erasures {
		if refs, err = s.findUnmarkedTombstones(ctx); refs != nil || err != nil {
			return refs, err
		}
	}
	found := make([][]ledger.Ref, len(partitions))
	workers, ctx := errgroup.WithContext(ctx)
	for n, partition := range partitions {
		workers.Go(func() error {
			for it, err := range s.queryItems(ctx, s.prefixRange(changedPrefix+partition, prefix), 0) {
				if err != nil {
					return err
				}
				seq, err := strconv.ParseUint(stringAttribute(it, "seq"), 10, 64)
				if err != nil {
					seq = maxSeq // a corrupt marker still indicates a change
				}
				found[n] = append(found[n], ledger.Ref{Agent: stringAttribute(it, "sk"), Seq: seq})
			}
			return nil
		})
	}
	err = workers.Wait()
	return slices.Concat(found...), err
}

// findUnmarkedTombstones scans every ledger for unpurged tombstones of format 2 and earlier, which wrote no marker.
// Once it finds none, it records that and skips later scans.
func (s *Store) findUnmarkedTombstones(ctx context.Context) (refs []ledger.Ref, err error) {
	const metadataKey = "orders-are-marked"
	if done, err := s.GetMetadata(ctx, metadataKey); done != "" || err != nil {
		return nil, err
	}
	names, err := ledger.AllNames(ctx, s, "")
	if err != nil {
		return nil, err
	}
	for _, name := range append(names, ledger.Admin) {
		last := ledger.Ref{Agent: name}
		for it, err := range s.recordReader(name).items(ctx, 1, 0) {
			if err != nil {
				return nil, err
			}
			if it["unswept"] != nil {
				last.Seq = seqOf(it)
			}
		}
		if last.Seq > 0 {
			refs = append(refs, last)
		}
	}
	if refs == nil {
		_ = s.SwapMetadata(ctx, metadataKey, "", "yes") // on failure, the next call scans again
	}
	return refs, nil
}

// CommitOffsets implements ledger.OffsetStore.
func (s *Store) CommitOffsets(ctx context.Context, job string, offsets []ledger.Ref) error {
	if markerPartitions[job] == nil {
		return nil
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(parallelRanges)
	for _, ref := range offsets {
		workers.Go(func() error { return s.deleteMarker(ctx, markerKey(job, ref.Agent), ref.Seq) })
	}
	return workers.Wait()
}

func (s *Store) deleteMarker(ctx context.Context, marker itemKey, committedSeq uint64) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	_, err := s.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
		TableName:                 s.records,
		Key:                       marker.key(),
		ConditionExpression:       aws.String("seq <= :reached"),
		ExpressionAttributeValues: item{":reached": numberValue(committedSeq)},
	})
	if _, grown := errors.AsType[*types.ConditionalCheckFailedException](err); err == nil || grown {
		return nil
	}
	return fmt.Errorf("removing a marker from table %s: %w", *s.records, err)
}
