package dynamo

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

const (
	// maxEntriesPerUpdate keeps a transaction on existing records under 4 MB, even if every field is at its limit.
	maxEntriesPerUpdate = 20
	// maxTombstonesPerUpdate does the same for tombstones, whose largest attributes are a reason and 500 targets.
	maxTombstonesPerUpdate = 100
	// parallelErasures is about what one partition's write capacity can absorb.
	parallelErasures = 2
)

// Erase implements ledger.Store.
// It removes content and vector in one transaction, so an interruption never leaves a vector without its text.
func (s *Store) Erase(ctx context.Context, agent string, tombstoneSeqs []uint64, targets []ledger.Erasure) error {
	// A transaction may touch an item only once.
	fields := map[uint64]ledger.FieldSet{}
	for _, target := range targets {
		fields[target.Seq] |= target.Fields
	}
	if len(fields) > maxEntriesPerUpdate {
		if err := s.skipErasedFields(ctx, agent, fields); err != nil {
			return err
		}
	}
	var groups [][]types.TransactWriteItem
	for seq, set := range fields {
		if set == 0 {
			continue
		}
		group := []types.TransactWriteItem{s.removeAttributes(agent, seq, set.Names()...)}
		if set.Has(ledger.Content) {
			group = append(group, types.TransactWriteItem{Delete: &types.Delete{TableName: s.records, Key: recordKey(vectorsPrefix+agent, seq)}})
		}
		groups = append(groups, group)
	}
	var confirmations [][]types.TransactWriteItem
	for _, seq := range tombstoneSeqs {
		confirmations = append(confirmations, []types.TransactWriteItem{s.removeAttributes(agent, seq, "unswept")})
	}
	err := s.transactAll(ctx, groups)
	for chunk := range slices.Chunk(confirmations, maxTombstonesPerUpdate) {
		if err == nil {
			err = s.transactEach(ctx, chunk)
		}
	}
	if err != nil {
		return fmt.Errorf("erasing from table %s: %w", *s.records, err)
	}
	return nil
}

// transactAll applies groups of actions, in any order.
func (s *Store) transactAll(ctx context.Context, groups [][]types.TransactWriteItem) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(parallelErasures)
	for chunk := range slices.Chunk(groups, maxEntriesPerUpdate) {
		workers.Go(func() error { return s.transactEach(ctx, chunk) })
	}
	return workers.Wait()
}

// skipErasedFields removes from fields those that are no longer stored, so that a retry of a large erasure makes progress instead of
// starting over.
func (s *Store) skipErasedFields(ctx context.Context, agent string, fields map[uint64]ledger.FieldSet) error {
	seqs := slices.Collect(maps.Keys(fields))
	for it, err := range s.queryItems(ctx, s.recordRange(agent, slices.Min(seqs), slices.Max(seqs)), 0) {
		if err != nil {
			return err
		}
		seq := seqOf(it)
		for f := range fields[seq].All() {
			if it[f.String()] == nil {
				fields[seq] &^= 1 << f
			}
		}
	}
	return nil
}

// removeAttributes returns the update that removes attributes from a record.
// It is conditional because it would otherwise create the item.
func (s *Store) removeAttributes(agent string, seq uint64, attributes ...string) types.TransactWriteItem {
	names := map[string]string{}
	for _, name := range attributes {
		names["#"+name] = name
	}
	return types.TransactWriteItem{Update: &types.Update{
		TableName:                s.records,
		Key:                      recordKey(agent, seq),
		UpdateExpression:         aws.String("REMOVE #" + strings.Join(attributes, ", #")),
		ConditionExpression:      aws.String("attribute_exists(pk)"),
		ExpressionAttributeNames: names,
	}}
}
