package dynamo

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

const (
	// A transaction allows 100 actions. Each entry needs two, and the batch as a whole needs the rest.
	batchEntries = 43
	// batchBytes is what one partition can write in well under a second.
	// The first transaction, which must be atomic, may be larger, but stays under the 4 MB limit.
	batchBytes = 300_000
)

// Append implements ledger.Store. A record and its audit row are always in one transaction.
func (s *Store) Append(ctx context.Context, entries iter.Seq[*ledger.Entry], unchanged ...ledger.End) error {
	for batch := range ledger.Batches(entries, batchEntries, batchBytes) {
		if err := s.appendBatch(ctx, batch, unchanged); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) appendBatch(ctx context.Context, batch []*ledger.Entry, unchanged []ledger.End) error {
	first, last := batch[0], batch[len(batch)-1]
	preconditions := s.preconditionChecks(unchanged)
	actions := slices.Concat(preconditions, s.predecessorCheck(first), s.markerWrites(batch), s.endCopies(last))
	for _, e := range batch {
		actions = append(actions,
			types.TransactWriteItem{Put: &types.Put{TableName: s.records, Item: recordItem(e), ConditionExpression: aws.String("attribute_not_exists(pk)")}},
			types.TransactWriteItem{Put: &types.Put{TableName: s.audit, Item: auditItem(e), ConditionExpression: aws.String("attribute_not_exists(agent_id)")}})
	}
	result, err := s.transact(ctx, actions)
	if err == nil {
		return nil
	}
	if result.mayBeApplied && result.failedConditions != nil {
		// The conflicting write may be an earlier attempt of this one.
		stored, readErr := s.queryFirst(ctx, s.recordRange(last.Agent, last.Seq, last.Seq))
		if readErr != nil {
			return fmt.Errorf("checking whether a write was stored: %w", readErr)
		}
		if stringAttribute(stored, "hash") == last.Hash {
			return nil
		}
	}
	// A lost race fails the condition of a record or a precondition. If only an audit row's condition fails, a retry may never succeed.
	lostRace := result.contended || slices.ContainsFunc(result.failedConditions, func(i int) bool {
		return i < len(preconditions) || actions[i].Put != nil && actions[i].Put.TableName == s.records
	})
	if result.failedConditions != nil && !lostRace {
		return s.diagnoseFailedCondition(ctx, first)
	}
	if result.failedConditions != nil || result.contended && !result.mayBeApplied {
		return ledger.ErrConflict
	}
	return fmt.Errorf("writing to tables %s and %s: %w", *s.records, *s.audit, err)
}

// diagnoseFailedCondition distinguishes a writer with a stale view (ErrConflict) from inconsistent tables (ErrMalformed).
func (s *Store) diagnoseFailedCondition(ctx context.Context, first *ledger.Entry) error {
	head, err := s.Head(ctx, first.Agent)
	var end ledger.Position
	if head != nil {
		end = head.Position()
	}
	switch {
	case err != nil:
		return err
	case !first.Follows(end):
		return ledger.ErrConflict
	}
	return fmt.Errorf("%w: the records of %s end at entry %d, and its audit rows do not; run memanto-mcp verify", ledger.ErrMalformed, first.Agent, end.Seq)
}

// endCopyCount is the number of copies of a workspace ledger's head.
// Two transactions that check one item cancel each other, so checks are spread over the copies.
const endCopyCount = 8

func hasEndCopies(name string) bool { return strings.HasSuffix(name, ":*") }

func endCopy(name string, n int) itemKey { return itemKey{endsPrefix + strconv.Itoa(n), name} }

func (s *Store) endCopies(last *ledger.Entry) (puts []types.TransactWriteItem) {
	for n := 0; n < endCopyCount && hasEndCopies(last.Agent); n++ {
		put := s.putSeq(endCopy(last.Agent, n), last.Seq)
		put.Put.Item["hash"] = stringValue(last.Hash)
		puts = append(puts, put)
	}
	return puts
}

// preconditionChecks returns the checks that fail if a ledger in unchanged has grown.
// A workspace's position is cached for the life of a process, and may predate a table restored under the same name, so its hash is
// compared too. Any other position was read, and its hash checked, in the same call.
func (s *Store) preconditionChecks(unchanged []ledger.End) (checks []types.TransactWriteItem) {
	for _, seen := range unchanged {
		check := &types.ConditionCheck{
			TableName: s.audit, Key: auditKey(seen.Agent, seen.Seq+1), ConditionExpression: aws.String("attribute_not_exists(agent_id)"),
		}
		if hasEndCopies(seen.Agent) {
			check = s.checkEndCopy(seen)
		}
		checks = append(checks, types.TransactWriteItem{ConditionCheck: check})
	}
	return checks
}

// checkEndCopy returns the condition that a workspace's ledger ends at expected. An end copy of 0.3.0 has only the seq.
func (s *Store) checkEndCopy(expected ledger.End) *types.ConditionCheck {
	check := &types.ConditionCheck{
		TableName: s.records, Key: endCopy(expected.Agent, rand.IntN(endCopyCount)).key(),
		ConditionExpression: aws.String("attribute_not_exists(pk)"),
	}
	if expected.Seq > 0 {
		check.ConditionExpression = aws.String("seq = :seq AND (attribute_not_exists(#hash) OR #hash = :hash)")
		check.ExpressionAttributeNames = map[string]string{"#hash": "hash"}
		check.ExpressionAttributeValues = item{":seq": numberValue(expected.Seq), ":hash": stringValue(expected.Hash)}
	}
	return check
}

// predecessorCheck returns the check that first follows the stored head, so that no writer can create a gap or a fork.
// For a ledger's first entry it returns the put of its directory item instead.
func (s *Store) predecessorCheck(first *ledger.Entry) []types.TransactWriteItem {
	switch {
	case first.Seq > 1:
		return []types.TransactWriteItem{{ConditionCheck: &types.ConditionCheck{
			TableName:                 s.audit,
			Key:                       auditKey(first.Agent, first.Seq-1),
			ConditionExpression:       aws.String("#hash = :prev"),
			ExpressionAttributeNames:  map[string]string{"#hash": "hash"},
			ExpressionAttributeValues: item{":prev": stringValue(first.PrevHash)},
		}}}
	case first.Agent == ledger.Admin:
		return nil
	}
	return []types.TransactWriteItem{{Put: &types.Put{TableName: s.records, Item: item{"pk": stringValue(directoryPartition), "sk": stringValue(first.Agent)}}}}
}
