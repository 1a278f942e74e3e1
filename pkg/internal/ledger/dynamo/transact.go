package dynamo

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdkretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// transactionResult describes how a transaction ended.
type transactionResult struct {
	// failedConditions holds the indexes of the actions whose conditions failed.
	failedConditions []int
	// mayBeApplied is set if an attempt got no definite response, and so may have been applied.
	mayBeApplied bool
	// contended is set if the last attempt conflicted with another transaction.
	contended bool
}

// transact applies conditional actions atomically. It does its own retries, since the SDK would hide that an attempt got no response.
func (s *Store) transact(ctx context.Context, actions []types.TransactWriteItem) (result transactionResult, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	attempts := 0
	isRetryable := func(err error) bool {
		attempts++
		// A long import exceeds its partition's capacity, so retry throttling until the timeout.
		if cancelled, ok := errors.AsType[*types.TransactionCanceledException](err); ok {
			result.failedConditions = withReason(cancelled, "ConditionalCheckFailed")
			result.contended = withReason(cancelled, "TransactionConflict") != nil
			throttled := withReason(cancelled, "ThrottlingError", "ProvisionedThroughputExceeded") != nil
			return result.failedConditions == nil && (throttled || result.contended && attempts < maxAttempts)
		}
		result.contended = false
		if sdkretry.IsErrorThrottles(sdkretry.DefaultThrottles).IsErrorThrottle(err).Bool() {
			return true
		}
		result.mayBeApplied = true
		return attempts < maxAttempts && s.client.Options().Retryer.IsErrorRetryable(err)
	}
	err = retryPolicy.While(ctx, isRetryable, func() error {
		once := func(o *dynamodb.Options) { o.Retryer = aws.NopRetryer{} }
		_, err := s.client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: actions}, once)
		return err
	})
	return result, err
}

// transactEach applies groups of actions in one transaction, leaving out any group whose condition fails.
func (s *Store) transactEach(ctx context.Context, groups [][]types.TransactWriteItem) error {
	for len(groups) > 0 {
		result, err := s.transact(ctx, slices.Concat(groups...))
		if result.failedConditions == nil {
			return err
		}
		var remaining [][]types.TransactWriteItem
		start := 0
		for _, group := range groups {
			end := start + len(group)
			if !slices.ContainsFunc(result.failedConditions, func(i int) bool { return start <= i && i < end }) {
				remaining = append(remaining, group)
			}
			start = end
		}
		if len(remaining) == len(groups) {
			return err
		}
		groups = remaining
	}
	return nil
}

func withReason(cancelled *types.TransactionCanceledException, codes ...string) []int {
	var indexes []int
	for i, reason := range cancelled.CancellationReasons {
		if slices.Contains(codes, aws.ToString(reason.Code)) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
