package evidence

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// StoreVerifier verifies a store, which may be in use concurrently.
type StoreVerifier struct {
	Store ledger.Store
	// Scope selects the agents. A whole tenant includes the admin ledger.
	Scope memory.Scope
}

// Verify checks every ledger from its first entry, and that it contains its position in expectedHeads.
// An integrity violation is a *ledger.Break.
func (v StoreVerifier) Verify(ctx context.Context, expectedHeads ExpectedHeads) (Report, error) {
	return v.verify(ctx, expectedHeads, false)
}

// VerifySince checks that each ledger still contains its position in expectedHeads, and verifies only the later entries.
func (v StoreVerifier) VerifySince(ctx context.Context, expectedHeads ExpectedHeads) (Report, error) {
	return v.verify(ctx, expectedHeads, true)
}

// VerifyOne checks one ledger from its start, whether or not it is in scope.
func (v StoreVerifier) VerifyOne(ctx context.Context, name string) (Report, error) {
	c := newVerification(nil)
	c.scope = v.Scope
	err := v.verifyLedger(ctx, c, name, false)
	return c.Report, err
}

func (v StoreVerifier) verify(ctx context.Context, expectedHeads ExpectedHeads, resume bool) (Report, error) {
	c := newVerification(expectedHeads)
	c.scope = v.Scope
	for agent, err := range v.Names(ctx) {
		if err == nil {
			err = v.verifyLedger(ctx, c, agent, resume)
		}
		if err != nil {
			return c.Report, err
		}
	}
	// The tenant has been given its own admin ledger since the checkpoint.
	if _, isExpected := expectedHeads[ledger.Admin]; isExpected && c.Heads[ledger.Admin].Seq == 0 && inScope(v.Scope, ledger.Admin) {
		if err := v.verifyLedger(ctx, c, ledger.Admin, resume); err != nil {
			return c.Report, err
		}
	}
	c.ErasuresChecked = true
	return c.Report, c.end(v.Scope)
}

// Names yields the ledgers in scope. It prefers a ledger.LedgerScanner, since List depends on an item that could have been removed.
func (v StoreVerifier) Names(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		var admins []string
		if inScope(v.Scope, ledger.Admin) {
			var err error
			if admins, err = ledger.AdminsForEvidence(ctx, v.Store, ledger.TenantOf(string(v.Scope))); err != nil {
				yield("", err)
				return
			}
		}
		for _, name := range admins {
			if !yield(name, nil) {
				return
			}
		}
		prefix, _ := v.Scope.Prefix()
		names := ledger.Names(ctx, v.Store, prefix)
		if scanner, ok := v.Store.(ledger.LedgerScanner); ok {
			names = scanner.ScanLedgers(ctx)
		}
		for agent, err := range names {
			isSelected := agent != ledger.Admin && inScope(v.Scope, agent) && !slices.Contains(admins, agent)
			if (err != nil || isSelected) && !yield(agent, err) {
				return
			}
		}
	}
}

func (v StoreVerifier) verifyLedger(ctx context.Context, c *verification, agent string, resume bool) error {
	chain := &ledger.Chain{Agent: agent}
	if expectedHead := c.expectedHeads[agent]; resume && expectedHead.Seq > 0 {
		if err := v.resumeAt(ctx, chain, expectedHead); err != nil {
			return err
		}
	}
	start := chain.Head.Seq
	clear(c.tombstones)
	// Read until nothing is new, to include the tombstone of any erasure that ran concurrently.
	for grew := true; grew; {
		before := chain.Head
		if err := v.verifyNewEntries(ctx, c, chain); err != nil {
			return err
		}
		grew = chain.Head != before && chain.End() != nil
	}
	if err := c.endLedger(chain); err != nil || len(c.tombstones) == 0 {
		return err
	}
	for e, err := range v.Store.Read(ctx, agent, start, 0) {
		if err == nil {
			err = c.checkErased(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v StoreVerifier) resumeAt(ctx context.Context, chain *ledger.Chain, expectedHead ledger.Position) error {
	for e, err := range v.Store.Read(ctx, chain.Agent, expectedHead.Seq-1, 1) {
		if err != nil {
			return malformedToBreak(chain, expectedHead.Seq, err)
		}
		if e.Position() == expectedHead {
			chain.Head = expectedHead
			return nil
		}
	}
	return chain.NewBreak(expectedHead.Seq, "removed or rewritten: it is not the entry that the last checkpoint has")
}

// verifyNewEntries checks the entries after the chain's head, each against its audit row where the store has those.
func (v StoreVerifier) verifyNewEntries(ctx context.Context, c *verification, chain *ledger.Chain) error {
	trail, _ := v.Store.(ledger.AuditTrail)
	rows := &auditRows{trail: trail, chain: chain}
	defer rows.close()
	for e, err := range v.Store.Read(ctx, chain.Agent, chain.Head.Seq, 0) {
		if err != nil {
			return malformedToBreak(chain, chain.Head.Seq+1, err)
		}
		if err := c.add(chain, e); err != nil {
			return err
		}
		if err := rows.match(ctx, e); err != nil {
			return err
		}
	}
	return rows.checkNoOrphanRow(ctx, v.Store)
}

func malformedToBreak(chain *ledger.Chain, seq uint64, err error) error {
	if errors.Is(err, ledger.ErrMalformed) {
		return chain.NewBreak(seq, "altered: %v", err)
	}
	return err
}

// auditRows iterates over a store's audit copy of the headers, in step with the entries.
type auditRows struct {
	trail ledger.AuditTrail // nil if the store has none
	chain *ledger.Chain
	next  func() (*ledger.Entry, error, bool)
	stop  func()
}

func (a *auditRows) close() {
	if a.stop != nil {
		a.stop()
	}
}

// after returns the row that follows seq. At the end of a read it starts another, since a write may have committed after the first began.
func (a *auditRows) after(ctx context.Context, seq uint64) (*ledger.Entry, error) {
	if a.next != nil {
		if row, err, ok := a.next(); ok {
			return row, malformedToBreak(a.chain, seq+1, err)
		}
	}
	a.close()
	a.next, a.stop = iter.Pull2(a.trail.ReadAudit(ctx, a.chain.Agent, seq))
	row, err, _ := a.next()
	return row, malformedToBreak(a.chain, seq+1, err)
}

func (a *auditRows) match(ctx context.Context, e *ledger.Entry) error {
	if a.trail == nil {
		return nil
	}
	switch row, err := a.after(ctx, e.Seq-1); {
	case err != nil:
		return err
	case row == nil || row.Seq > e.Seq:
		return a.chain.NewBreak(e.Seq, "its audit row is missing")
	case row.Encoded != e.Encoded || row.Hash != e.Hash:
		return a.chain.NewBreak(e.Seq, "altered: its record and its audit row differ")
	}
	return nil
}

// checkNoOrphanRow returns a *ledger.Break for an audit row without a record, unless the record was just written.
func (a *auditRows) checkNoOrphanRow(ctx context.Context, store ledger.Store) error {
	if a.trail == nil {
		return nil
	}
	row, err := a.after(ctx, a.chain.Head.Seq)
	if row == nil {
		return err
	}
	if head, err := store.Head(ctx, a.chain.Agent); err != nil || head != nil && head.Seq >= row.Seq {
		return err
	}
	return a.chain.NewBreak(row.Seq, "removed: it has an audit row but no record")
}
