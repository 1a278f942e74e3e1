// Package fairshare bounds each tenant's share of a resource, such as processors or database connections,
// so that one tenant's load leaves room for the others. It also has the check that lets a long loop honour its deadline.
package fairshare

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// activeWindow is how long a tenant counts as active after its last request for a slot.
const activeWindow = time.Minute

// Limiter hands out slots of one resource. It is safe for concurrent use.
//
// While several tenants are active, a tenant gets another slot only if it holds fewer than are free. One busy tenant
// thus gets half of the capacity, and two get a third each. A tenant that holds no slot never waits.
type Limiter struct {
	capacity, soloLimit int

	mu        sync.Mutex
	usedCount int
	held      map[string]int
	// waiters has a *waiter for each blocked Acquire, oldest first.
	waiters list.List
	// lastTenant made the latest request, at lastAt. otherAt is the latest request of any other tenant.
	lastTenant      string
	lastAt, otherAt time.Time
}

type waiter struct {
	tenant  string
	granted chan struct{}
}

// NewLimiter returns a limiter of capacity slots. A tenant that is the only active one may hold soloLimit of them.
func NewLimiter(capacity, soloLimit int) *Limiter {
	return &Limiter{capacity: capacity, soloLimit: soloLimit, held: map[string]int{}}
}

// Acquire waits until tenant may have a slot, which the caller must Release. It fails only with the error of ctx.
// The tenant "" stands for work of no single tenant. It is limited like any other, but does not count as active.
func (l *Limiter) Acquire(ctx context.Context, tenant string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l.mu.Lock()
	l.recordRequest(tenant)
	l.grantWaiters()
	if l.tryGrant(tenant) {
		l.mu.Unlock()
		return nil
	}
	w := &waiter{tenant: tenant, granted: make(chan struct{})}
	element := l.waiters.PushBack(w)
	l.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	l.mu.Lock()
	l.waiters.Remove(element)
	l.mu.Unlock()
	select {
	case <-w.granted:
		l.Release(tenant)
	default:
	}
	return ctx.Err()
}

// Release returns a slot of tenant.
func (l *Limiter) Release(tenant string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.usedCount--
	if l.held[tenant]--; l.held[tenant] == 0 {
		delete(l.held, tenant)
	}
	l.grantWaiters()
}

func (l *Limiter) recordRequest(tenant string) {
	if tenant == "" {
		return
	}
	if tenant != l.lastTenant {
		l.lastTenant, l.otherAt = tenant, l.lastAt
	}
	l.lastAt = time.Now()
}

func (l *Limiter) tryGrant(tenant string) bool {
	limit := l.soloLimit
	if l.lastAt.Sub(l.otherAt) < activeWindow && !l.lastAt.IsZero() {
		limit = l.capacity - l.usedCount
	}
	if l.held[tenant] >= max(limit, 1) {
		return false
	}
	l.held[tenant]++
	l.usedCount++
	return true
}

func (l *Limiter) grantWaiters() {
	for element := l.waiters.Front(); element != nil; {
		next := element.Next()
		if w := element.Value.(*waiter); l.tryGrant(w.tenant) {
			l.waiters.Remove(element)
			close(w.granted)
		}
		element = next
	}
}
