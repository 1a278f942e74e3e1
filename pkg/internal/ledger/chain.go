package ledger

import (
	"fmt"
	"strings"
	"time"
)

// Break is the first integrity violation in a ledger.
type Break struct {
	Agent   string `json:"agent_id"`
	Seq     uint64 `json:"seq"`
	Problem string `json:"problem"`
}

func (b *Break) Error() string {
	if b.Agent == "" { // the violation is between the ledgers of an export
		return b.Problem
	}
	return fmt.Sprintf("%s entry %d: %s", b.Agent, b.Seq, b.Problem)
}

// Chain verifies one ledger's entries as a stream, recomputing every hash.
// Its memory usage grows only with the erased fields whose tombstone it has not yet seen.
type Chain struct {
	Agent string
	// Head is the last verified entry. Set it before the first Add to resume from a checkpoint.
	Head Position
	// AllowQuarantined permits missing text in a quarantined memory, as in an evidence pack.
	AllowQuarantined bool

	quarantines Quarantines
	lastAt      time.Time
	// missing maps a memory id to the entries with missing fields that no tombstone has covered yet.
	missing map[string][]Erasure
}

// NewBreak returns a *Break for the entry at seq.
func (c *Chain) NewBreak(seq uint64, format string, args ...any) error {
	return &Break{Agent: c.Agent, Seq: seq, Problem: fmt.Sprintf(format, args...)}
}

// Add checks the next entry. Any error is a *Break.
func (c *Chain) Add(e *Entry) error {
	next := c.Head.Seq + 1
	switch {
	case digest(e.Encoded) != e.Hash:
		return c.NewBreak(next, "altered: its header does not match its hash")
	case e.Agent != c.Agent:
		return c.NewBreak(next, "removed or replaced: an entry of another ledger stands in its place")
	case e.Seq != next:
		return c.NewBreak(next, "removed or reordered: entry %d stands in its place", e.Seq)
	case !e.Follows(c.Head):
		return c.NewBreak(max(1, c.Head.Seq), "altered: its hash is not the one that entry %d continues from", e.Seq)
	case e.At.Before(c.lastAt):
		return c.NewBreak(next, "altered: it is recorded before the entry that it follows")
	}
	for f := range e.Present().All() {
		text := e.Body[f]
		if len(text.Salt) != 2*saltBytes || text.commitment() != e.Commitments[f] {
			return c.NewBreak(next, "altered: its %s does not match its commitment", f)
		}
	}
	c.applyTombstone(e)
	c.recordMissing(e)
	c.quarantines.Add(e)
	c.Head, c.lastAt = e.Position(), e.At
	return nil
}

func (c *Chain) recordMissing(e *Entry) {
	missing := e.Committed() &^ e.Present()
	if missing == 0 {
		return
	}
	if c.missing == nil {
		c.missing = map[string][]Erasure{}
	}
	id := strings.Clone(e.MemoryID)
	c.missing[id] = append(c.missing[id], Erasure{Seq: e.Seq, Fields: missing})
}

// applyTombstone removes from c.missing the fields that the tombstone e erases.
func (c *Chain) applyTombstone(e *Entry) {
	if e.Action == DeleteAgent {
		c.missing = nil
	}
	if e.Action != Redact {
		return
	}
	var remaining []Erasure
	for _, gap := range c.missing[e.MemoryID] {
		gap.Fields &^= e.ErasedFields(e.MemoryID, gap.Seq)
		if gap.Fields != 0 {
			remaining = append(remaining, gap)
		}
	}
	delete(c.missing, e.MemoryID)
	if remaining != nil {
		c.missing[strings.Clone(e.MemoryID)] = remaining
	}
}

// End returns a *Break if a missing field has no tombstone. Call it after the last Add.
func (c *Chain) End() error {
	var earliest Erasure
	for memoryID, gaps := range c.missing {
		if c.AllowQuarantined && c.quarantines.Contains(memoryID) {
			continue
		}
		if earliest.Seq == 0 || gaps[0].Seq < earliest.Seq {
			earliest = gaps[0]
		}
	}
	if earliest.Seq == 0 {
		return nil
	}
	return c.NewBreak(earliest.Seq, "its %s was erased without a tombstone", earliest.Fields.Names()[0])
}
