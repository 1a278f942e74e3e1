package fairshare

import (
	"context"
	"iter"
	"sync"
	"time"
)

// timeSlice is how long a call keeps a CPU slot before Yield passes it to the tenant's next call.
const timeSlice = 5 * time.Millisecond

// share is one call's state in a CPU limiter. It holds at most one slot.
type share struct {
	limiter *Limiter
	tenant  string

	mu sync.Mutex
	// acquiredAt is zero while no slot is held.
	acquiredAt time.Time
	// runDepth counts the calls of Run in progress. isAdmitted is set during the time slice that Admit grants.
	runDepth   int
	isAdmitted bool
}

type shareKey struct{}

// WithCPU returns a context for one call of tenant. Run and Throttle then take their slots from cpu.
// With any other context they limit nothing.
func WithCPU(ctx context.Context, cpu *Limiter, tenant string) context.Context {
	return context.WithValue(ctx, shareKey{}, &share{limiter: cpu, tenant: tenant})
}

func shareOf(ctx context.Context) *share {
	s, _ := ctx.Value(shareKey{}).(*share)
	return s
}

// Admit waits for a CPU slot at the start of a call, and keeps it for one time slice or until done is called.
// That bounds a flood of short calls, most of whose cost lies outside Run, while a call that waits for I/O soon makes room.
func Admit(ctx context.Context) (done func(), err error) {
	s := shareOf(ctx)
	if s == nil {
		return func() {}, ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.acquire(ctx); err != nil {
		return nil, err
	}
	s.isAdmitted = true
	expire := func() { s.update(func() { s.isAdmitted = false }) }
	timer := time.AfterFunc(timeSlice, expire)
	return func() {
		timer.Stop()
		expire()
	}, nil
}

// update applies change, and then releases the slot unless Run or Admit still needs it.
func (s *share) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if change(); s.runDepth == 0 && !s.isAdmitted {
		s.release()
	}
}

// Run calls work with a CPU slot, unless ctx ends first. work must call Release before it waits for another call.
func Run(ctx context.Context, work func() error) error {
	s := shareOf(ctx)
	if err := ctx.Err(); err != nil {
		return err
	} else if s == nil {
		return work()
	}
	s.mu.Lock()
	s.runDepth++
	err := s.acquire(ctx)
	s.mu.Unlock()
	defer s.update(func() { s.runDepth-- })
	if err != nil {
		return err
	}
	return work()
}

// Yield is the check for each loop whose length depends on stored data. It returns the error of ctx. Inside Run, it also
// lets the tenant's waiting calls go first once the time slice is over, so the caller must hold no sync.Mutex.
func Yield(ctx context.Context) error {
	s := shareOf(ctx)
	if err := ctx.Err(); err != nil || s == nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.acquiredAt.IsZero() || time.Since(s.acquiredAt) < timeSlice {
		return nil
	}
	s.release()
	return s.acquire(ctx)
}

// Release releases the call's CPU slot, if it holds one. The rest of the enclosing Run executes without a slot.
func Release(ctx context.Context) {
	if s := shareOf(ctx); s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.release()
	}
}

// Throttle yields items, and is Run and Yield for the loop over them.
// It takes a slot of its own, so each of a call's parallel loops counts. The wait for the first item takes none.
func Throttle[T any](ctx context.Context, items iter.Seq2[T, error]) iter.Seq2[T, error] {
	call := shareOf(ctx)
	if call == nil {
		return items
	}
	return func(yield func(T, error) bool) {
		Release(ctx)
		own := &share{limiter: call.limiter, tenant: call.tenant}
		defer own.release()
		for item, err := range items {
			if time.Since(own.acquiredAt) >= timeSlice {
				own.release()
			}
			if err == nil {
				err = own.acquire(ctx)
			}
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}

func (s *share) acquire(ctx context.Context) error {
	if !s.acquiredAt.IsZero() {
		return nil
	}
	err := s.limiter.Acquire(ctx, s.tenant)
	if err == nil {
		s.acquiredAt = time.Now()
	}
	return err
}

func (s *share) release() {
	if !s.acquiredAt.IsZero() {
		s.acquiredAt = time.Time{}
		s.limiter.Release(s.tenant)
	}
}
