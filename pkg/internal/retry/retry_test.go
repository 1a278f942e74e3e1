package retry

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestOn_StopsAtOtherErrorOrLimit(t *testing.T) {
	busy := errors.New("busy")
	for name, c := range map[string]struct {
		policy Policy
		then   error
		tries  int
	}{
		"success":       {WriteConflict, nil, 4},
		"another error": {WriteConflict, io.EOF, 4},
		"tries":         {Policy{InitialDelay: 1, MaxDelay: 1, MaxAttempts: 2}, busy, 2},
		"time":          {Policy{InitialDelay: time.Second, MaxDelay: time.Second, MaxElapsed: time.Millisecond}, busy, 1},
		"context":       {Policy{InitialDelay: time.Hour, MaxDelay: time.Hour}, busy, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				attempts := 0
				err := c.policy.On(ctx, busy, func() error {
					if attempts++; attempts < 4 {
						return busy
					}
					return c.then
				})
				if !errors.Is(err, c.then) || attempts != c.tries {
					t.Errorf("%s: got %v after %d tries, expected %v after %d", name, err, attempts, c.then, c.tries)
				}
			})
		})
	}
}
