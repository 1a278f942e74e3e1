package httpapi

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// burstSeconds is the bucket size, in seconds of the sustained rate.
const burstSeconds = 10

// Limiter keeps a token bucket for each principal, in this process alone.
type Limiter struct {
	perSecond float64

	mu      sync.Mutex
	buckets map[string]*rate.Limiter
	pruneAt int
}

// NewLimiter returns a Limiter that allows perSecond sustained calls per principal, or any number if it is 0.
func NewLimiter(perSecond float64) *Limiter {
	return &Limiter{perSecond: perSecond, buckets: map[string]*rate.Limiter{}}
}

// Wait takes a token from the bucket of principal and returns 0, or returns the time until one is available.
func (l *Limiter) Wait(principal string, now time.Time) time.Duration {
	if l.perSecond == 0 {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket := l.buckets[principal]
	if bucket == nil {
		if len(l.buckets) >= l.pruneAt { // a full bucket equals a new one
			maps.DeleteFunc(l.buckets, func(_ string, b *rate.Limiter) bool { return b.TokensAt(now) >= float64(b.Burst()) })
			l.pruneAt = 2*len(l.buckets) + 1024
		}
		bucket = rate.NewLimiter(rate.Limit(l.perSecond), max(1, int(l.perSecond*burstSeconds)))
		l.buckets[principal] = bucket
	}
	if bucket.AllowN(now, 1) {
		return 0
	}
	return max(time.Millisecond, time.Duration((1-bucket.TokensAt(now))/l.perSecond*float64(time.Second)))
}
