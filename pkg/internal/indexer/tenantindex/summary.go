// Package tenantindex determines which of a tenant's ledgers can match a read, so that the others need not be replayed.
// It only selects ledgers: results always come from the ledgers themselves.
//
// DigestOf summarises one ledger, Sections encodes digests as a Page, and a Subset queries the pages for the agents that a caller may
// read.
package tenantindex

import (
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

// Summary describes one ledger up to the entry at Seq. It contains no memory text.
type Summary struct {
	Agent string
	Seq   uint64
	hash  string // a prefix of that entry's hash
	// Blank marks a summary without data, because its ledger was unreadable or had text erased.
	Blank bool

	Exists, HasHolds, HasErasures, HasQuarantined bool
	// Closed is set for a closed workspace's own ledger.
	Closed    bool
	Pattern   string
	CreatedAt memory.Instant
	// WrittenAt is the write time of the entry at Seq.
	WrittenAt memory.Instant
	// Description is the seq of the entry that has it, or 0.
	Description uint64
	// Count is the number of memories, from CountedAt until just before CountUntil.
	Count                 int
	CountedAt, CountUntil memory.Instant

	// First and Last bound the recorded times of the visible versions.
	First, Last memory.Instant
	// Due is a lower bound on the deadlines that a current read can find, and DueEver on those of any read.
	Due, DueEver memory.Instant
}

// hashDigits is enough to distinguish a ledger from a different one restored under its name.
const hashDigits = 16

// Position returns the ledger position that c describes. Its Hash is a prefix.
func (c *Summary) Position() ledger.Position { return ledger.Position{Seq: c.Seq, Hash: c.hash} }

// Digest is the data that a page stores for one ledger.
type Digest struct {
	Summary
	times []memory.Instant
	terms map[string]bool
}

// BlankDigest returns a digest that removes agent's terms from a page, and makes every read replay its ledger.
func BlankDigest(agent string) Digest { return Digest{Summary: Summary{Agent: agent, Blank: true}} }

// DigestOf returns the digest of the ledger that x indexes. times holds the write time of each entry.
func DigestOf(x *search.Index, times []memory.Instant, now memory.Instant) Digest {
	v := x.View
	at := v.Present(now)
	c := Summary{
		Agent: v.Agent, Seq: v.Head.Seq, hash: strings.Clone(v.Head.Hash[:min(len(v.Head.Hash), hashDigits)]),
		Exists: v.Exists, HasHolds: v.Holds.On(memory.Scope(v.Agent)) != nil, HasErasures: v.Erasures > 0, HasQuarantined: v.HasQuarantinedContent(),
		Closed: v.IsClosed(), Pattern: v.Pattern, CreatedAt: v.CreatedAt, WrittenAt: v.HeadAt,
		Count: v.Count(at), CountedAt: at.Now, CountUntil: v.NextChange(at),
		First: memory.Forever, Last: memory.Always, Due: memory.Forever, DueEver: memory.Forever,
	}
	for r := range v.AnnotationsOn("") {
		if r.Field == ledger.Description && r.Text != "" {
			c.Description = r.Seq
		}
	}
	c.setDateBounds(v, view.Present(min(at.Now, v.HeadAt)))
	return Digest{Summary: c, times: times, terms: addSecondaryTerms(x.Terms(), v)}
}

// setDateBounds sets the date bounds of c.
// A superseded version is shown only with its replacement, so its deadline counts only while a later version has an open one.
func (c *Summary) setDateBounds(v *view.View, at view.ReadTime) {
	open := map[string]bool{}
	for i := v.Len() - 1; i >= 0; i-- {
		if !v.IsVisible(i) {
			continue
		}
		version := v.Version(i)
		c.First = min(c.First, version.Recorded)
		c.Last = max(c.Last, version.Recorded)
		if version.Done || version.DueAt == memory.NotDue {
			continue
		}
		c.DueEver = min(c.DueEver, version.DueAt)
		if open[version.ID] || v.Status(i, at) != view.Superseded {
			open[version.ID] = true
			c.Due = min(c.Due, version.DueAt)
		}
	}
}

func (c *Summary) instants() [8]*memory.Instant {
	return [...]*memory.Instant{&c.CreatedAt, &c.WrittenAt, &c.CountedAt, &c.CountUntil, &c.First, &c.Last, &c.Due, &c.DueEver}
}

func (c *Summary) write(w *indexfile.Writer) {
	w.Text(c.Agent)
	w.Uint(c.Seq)
	w.Text(c.hash)
	w.Flags(c.Blank, c.Exists, c.HasHolds, c.HasErasures, c.HasQuarantined, c.Closed)
	w.Text(c.Pattern)
	w.Uint(c.Description)
	w.Uint(uint64(c.Count))
	for _, instant := range c.instants() {
		w.Int(int64(*instant))
	}
}

func (c *Summary) read(r *indexfile.Reader) {
	c.Agent = r.Text()
	c.Seq = r.Uint()
	c.hash = r.Text()
	r.Flags(&c.Blank, &c.Exists, &c.HasHolds, &c.HasErasures, &c.HasQuarantined, &c.Closed)
	c.Pattern = r.Text()
	c.Description = r.Uint()
	c.Count = int(r.Uint())
	for _, instant := range c.instants() {
		*instant = memory.Instant(r.Int())
	}
}
