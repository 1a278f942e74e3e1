package worker

import (
	"strings"
	"sync"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// queue holds the ledgers that one job has yet to process in this process.
type queue struct {
	Job
	mu      sync.Mutex
	pending map[string]queuedRef
	wakeup  chan struct{}
}

// queuedRef is a ledger and the time at which to process it.
type queuedRef struct {
	ledger.Ref
	at time.Time
}

func (q *queue) selects(name string) bool { return strings.HasPrefix(name, q.Prefix) }

// add schedules ref for at. If the ledger is already queued, it keeps the earlier time and the higher seq.
func (q *queue) add(at time.Time, ref ledger.Ref) {
	q.mu.Lock()
	defer q.mu.Unlock()
	old, isQueued := q.pending[ref.Agent]
	ref.Seq = max(ref.Seq, old.Seq)
	if isQueued && old.at.Before(at) {
		q.pending[ref.Agent] = queuedRef{ref, old.at}
		return
	}
	q.pending[ref.Agent] = queuedRef{ref, at}
	select {
	case q.wakeup <- struct{}{}:
	default:
	}
}

// take removes and returns the ledgers that are due at now. next is the earliest remaining time, capped at limit.
func (q *queue) take(now, limit time.Time) (due []ledger.Ref, next time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	next = limit
	for name, j := range q.pending {
		if !j.at.After(now) {
			due = append(due, j.Ref)
			delete(q.pending, name)
		} else if j.at.Before(next) {
			next = j.at
		}
	}
	return due, next
}

func (q *queue) takeAll() []ledger.Ref {
	due, _ := q.take(time.Now().AddDate(1, 0, 0), time.Time{})
	return due
}

func (q *queue) groups(refs []ledger.Ref) map[string][]ledger.Ref {
	groups := map[string][]ledger.Ref{}
	for _, ref := range refs {
		name := ref.Agent
		if q.Group != nil {
			name = q.Group(name)
		}
		groups[name] = append(groups[name], ref)
	}
	return groups
}
