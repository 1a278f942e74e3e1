package evidence

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Report summarises a successful verification.
type Report struct {
	Ledgers int `json:"ledgers"`
	Entries int `json:"entries"`
	// Erasures is the number of tombstones, and Unfinished the number of those whose purge is pending.
	Erasures   int `json:"erasures"`
	Unfinished int `json:"unfinished_erasures"`
	// ErasuresChecked is false if the input could not be read twice. The second pass checks that erased text is absent.
	ErasuresChecked bool `json:"erasures_checked"`
	// Heads maps each ledger to its last entry.
	Heads map[string]ledger.Position `json:"-"`
	// Holds and Walls are those that an export lists.
	Holds []Hold `json:"-"`
	Walls []Wall `json:"-"`
	// The remaining fields are set only for an export. Gaps is set only with Export.AllowGaps.
	Receipts  int          `json:"receipts,omitzero"`
	CreatedAt time.Time    `json:"-"`
	Scope     memory.Scope `json:"-"`
	Backup    bool         `json:"-"`
	Gaps      []Gap        `json:"-"`
}

// ExpectedHeads maps a ledger to a position, from a checkpoint, that it must contain.
type ExpectedHeads map[string]ledger.Position

// verification is the state of one verification.
type verification struct {
	Report
	expectedHeads ExpectedHeads
	// scope, if it is in one tenant, keeps other tenants' entries in the common admin ledger out of the counts.
	scope memory.Scope
	// foreignCount is the number of those entries.
	foreignCount uint64
	// tombstones holds, for each subject and field, the seq of the last purged tombstone.
	tombstones map[subject]*[ledger.NumFields]uint64
}

// subject is what a tombstone applies to: a memory, one of its entries, or with wholeAgent the whole ledger.
type subject struct {
	agent, memoryID string
	target          uint64
	wholeAgent      bool
}

func newVerification(expectedHeads ExpectedHeads) *verification {
	return &verification{Report: Report{Heads: map[string]ledger.Position{}}, expectedHeads: expectedHeads, tombstones: map[subject]*[ledger.NumFields]uint64{}}
}

func (c *verification) add(chain *ledger.Chain, e *ledger.Entry) error {
	if err := chain.Add(e); err != nil {
		return err
	}
	if expectedHead := c.expectedHeads[chain.Agent]; expectedHead.Seq == e.Seq && expectedHead.Hash != e.Hash {
		return chain.NewBreak(e.Seq, "rewritten at or before here: its hash is not the one in the checkpoint")
	}
	c.count(e)
	if !e.IsTombstone() || e.PurgePending {
		return nil
	}
	key := subject{agent: chain.Agent, memoryID: strings.Clone(e.MemoryID), wholeAgent: e.Action == ledger.DeleteAgent}
	if e.Targets == nil {
		c.recordTombstone(key, e)
	}
	for _, key.target = range e.Targets {
		c.recordTombstone(key, e)
	}
	return nil
}

func (c *verification) count(e *ledger.Entry) {
	if isForeign(c.scope, e) {
		c.foreignCount++
		return
	}
	c.Entries++
	if e.IsTombstone() {
		c.Erasures++
		if e.PurgePending {
			c.Unfinished++
		}
	}
}

func (c *verification) recordTombstone(key subject, e *ledger.Entry) {
	if c.tombstones[key] == nil {
		c.tombstones[key] = new([ledger.NumFields]uint64)
	}
	for f := range e.ErasedFields(e.MemoryID, key.target).All() {
		c.tombstones[key][f] = e.Seq
	}
}

func (c *verification) endLedger(chain *ledger.Chain) error {
	if expectedHead := c.expectedHeads[chain.Agent]; expectedHead.Seq > chain.Head.Seq {
		return chain.NewBreak(chain.Head.Seq+1, "removed: the checkpoint has this ledger up to entry %d", expectedHead.Seq)
	}
	if chain.Head.Seq > 0 {
		c.Heads[chain.Agent] = chain.Head
		if chain.Agent != ledger.Admin || chain.Head.Seq > c.foreignCount {
			c.Ledgers++
		}
	}
	return chain.End()
}

// end returns a *ledger.Break if an expected ledger in scope is missing entirely.
func (c *verification) end(scope memory.Scope) error {
	for _, agent := range slices.Sorted(maps.Keys(c.expectedHeads)) {
		if _, seen := c.Heads[agent]; !seen && inScope(scope, agent) {
			return c.endLedger(&ledger.Chain{Agent: agent})
		}
	}
	return nil
}

// inScope reports whether scope includes the ledger agent. A whole tenant includes its admin ledgers.
func inScope(scope memory.Scope, agent string) bool {
	if _, isWildcard := scope.Prefix(); ledger.IsAdmin(agent) {
		return isWildcard && scope.Segments() <= 2 && (agent == ledger.Admin || scope.Covers(memory.TenantScope(ledger.TenantOf(agent))))
	}
	return scope.Covers(memory.Scope(agent))
}

// checkErased is the second pass. It returns a *ledger.Break if e still has text that a purged tombstone covers.
func (c *verification) checkErased(e *ledger.Entry) error {
	for _, key := range [...]subject{{e.Agent, e.MemoryID, 0, false}, {e.Agent, e.MemoryID, e.Seq, false}, {e.Agent, "", 0, true}} {
		for f := range e.Present().All() {
			if last := c.tombstones[key]; last != nil && last[f] > e.Seq {
				return (&ledger.Chain{Agent: e.Agent}).NewBreak(e.Seq, "its %s is still there, though entry %d erased it", f, last[f])
			}
		}
	}
	return nil
}
