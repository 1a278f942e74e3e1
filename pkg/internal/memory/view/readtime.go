package view

import (
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// ReadTime is the pair of times at which a read is evaluated.
type ReadTime struct {
	// Known is the last recorded time that the read sees.
	Known memory.Instant
	// Now is the time by which a version is current, upcoming or expired.
	Now memory.Instant
}

// Present returns a ReadTime that sees every entry, even one that a fast clock recorded in the future, and evaluates validity at now.
func Present(now memory.Instant) ReadTime { return ReadTime{Known: memory.Forever, Now: now} }

// AsOf returns the ReadTime of a read that ran at then.
func AsOf(then memory.Instant) ReadTime { return ReadTime{Known: then, Now: then} }

// MaxClockSkew is the largest tolerated difference between two servers' clocks.
const MaxClockSkew = memory.Instant(5 * time.Minute / time.Microsecond)

// CurrentTime returns the ledger's current time for a reader's clock. That is HeadAt if it is ahead by at most MaxClockSkew, so that a change
// is immediately visible on every server. A HeadAt further ahead is ignored.
func (l *Ledger) CurrentTime(clock memory.Instant) memory.Instant {
	if l.HeadAt > clock+MaxClockSkew {
		return clock
	}
	return max(clock, l.HeadAt)
}

// Present returns the ReadTime of a current read of l at clock.
func (l *Ledger) Present(clock memory.Instant) ReadTime { return Present(l.CurrentTime(clock)) }

// NextRecorded returns the recorded time for an entry written at now.
// It is after HeadAt, so that an as-of read can distinguish the two entries.
func (l *Ledger) NextRecorded(now memory.Instant) memory.Instant { return max(now, l.HeadAt+1) }
