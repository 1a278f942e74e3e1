// Package retry repeats failed operations with exponential backoff. Create a Policy, and call its While or On method.
package retry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Policy configures retries. The delay doubles from InitialDelay up to MaxDelay, with jitter.
type Policy struct {
	InitialDelay, MaxDelay time.Duration
	// MaxAttempts and MaxElapsed, if set, limit the number of attempts and their total duration.
	MaxAttempts uint
	MaxElapsed  time.Duration
}

// NewBackOff returns the sequence of delays, for a caller that schedules its own retries.
func (p Policy) NewBackOff() backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: p.InitialDelay, MaxInterval: p.MaxDelay, Multiplier: 2, RandomizationFactor: 0.5}
}

// While calls operation until it succeeds, isRetryable rejects its error, ctx is done or a limit is reached.
// It returns the last error of operation.
func (p Policy) While(ctx context.Context, isRetryable func(error) bool, operation func() error) (lastErr error) {
	attempt := func() (_ struct{}, _ error) {
		if lastErr = operation(); lastErr != nil && isRetryable(lastErr) {
			return struct{}{}, errRetryable
		}
		return struct{}{}, nil
	}
	_, _ = backoff.Retry(ctx, attempt, backoff.WithBackOff(p.NewBackOff()), backoff.WithMaxTries(p.MaxAttempts), backoff.WithMaxElapsedTime(p.MaxElapsed))
	return lastErr
}

var errRetryable = errors.New("retryable error")

// On is like While, and retries the errors that match kind.
func (p Policy) On(ctx context.Context, kind error, operation func() error) error {
	return p.While(ctx, func(err error) bool { return errors.Is(err, kind) }, operation)
}

// WriteConflict is the policy for retrying after a write conflict.
var WriteConflict = Policy{InitialDelay: time.Millisecond, MaxDelay: 50 * time.Millisecond}
