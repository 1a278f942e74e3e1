package checkpoint

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

const (
	// sealFormat 2 adds Imports.
	sealFormat = 2
)

// Seal is the part of a checkpoint that covers receipts, and allows proving one matter alone.
type Seal struct {
	Format int `json:"memanto_seal"`
	// Salt is the seed for the salt of each ledger's leaf.
	Salt string `json:"salt"`
	// The seal covers every receipt from before Settled, and of the later ones those in Recent, which is sorted.
	Settled time.Time `json:"settled"`
	Recent  []string  `json:"recent"`
	// Imports is the number of completed receipt imports. The seal does not cover receipts from later ones.
	Imports int `json:"imports,omitzero"`
	// Days has the root of each UTC day that has a receipt.
	Days map[string]Day `json:"days"`
	// Root is the signed Root over the heads and the days.
	Root string `json:"root"`
}

// Day is the size and Merkle root of one day's receipt leaves.
type Day struct {
	Leaves uint64 `json:"leaves"`
	Root   string `json:"root"`
}

// Leaves returns the number of leaves that s covers.
func (s *Seal) Leaves() (count uint64) {
	for _, day := range s.Days {
		count += day.Leaves
	}
	return count
}

func startOfDay(at time.Time) time.Time { return at.UTC().Truncate(24 * time.Hour) }

func (s *Seal) covers(r *receipt.Receipt) bool { return r.Imported <= s.Imports && s.spans(r.ID) }

func (s *Seal) spans(id string) bool {
	_, recent := slices.BinarySearch(s.Recent, id)
	return recent || id < receipt.Bound(s.Settled)
}

// tally computes a Merkle tree for each day from receipts added in order.
type tally struct {
	scope memory.Scope
	days  map[string]*tree
	// expired maps a tenant to its last expired receipt.
	expired map[string]string
	// erased maps the target of each erased metadata field to its receipt.
	erased map[uint64]string
}

func newTally(scope memory.Scope) *tally {
	return &tally{scope: scope, days: map[string]*tree{}, expired: map[string]string{}, erased: map[uint64]string{}}
}

// add reports whether any of the receipt is in scope.
func (t *tally) add(r *receipt.Receipt) (counted bool) {
	for _, trace := range r.Traces() {
		if !trace.In(t.scope) {
			continue
		}
		day := receipt.Day(r.ID)
		if t.days[day] == nil {
			t.days[day] = newTree(false)
		}
		hash, _ := hex.DecodeString(trace.Hash) // a malformed one changes the root
		t.days[day].add(hash)
		if r.Expired != nil {
			t.expired[trace.Tenant] = r.ID
		}
		for _, token := range r.Erased() {
			t.erased[token.Target()] = r.ID
		}
		counted = true
	}
	return counted
}

func dayOf(t *tree) Day {
	if t == nil || t.size() == 0 {
		return Day{}
	}
	return Day{Leaves: t.size(), Root: t.root()}
}

// checkAgainst compares t with the days of s, starting at from.
func (t *tally) checkAgainst(s *Seal, from time.Time) error {
	found := map[string]Day{}
	for day, tree := range t.days {
		found[day] = dayOf(tree)
	}
	return s.checkDays(found, func(day string) bool { return day >= from.Format(time.DateOnly) })
}

func (s *Seal) checkDays(found map[string]Day, checked func(day string) bool) error {
	days := slices.AppendSeq(slices.Collect(maps.Keys(s.Days)), maps.Keys(found))
	slices.Sort(days)
	for _, day := range days {
		if found[day] != s.Days[day] && checked(day) {
			return newDayBreak(day, found[day], s.Days[day])
		}
	}
	return nil
}

func newDayBreak(day string, found, sealed Day) error {
	problem := "was changed"
	if found.Leaves < sealed.Leaves {
		problem = "was removed"
	} else if found.Leaves > sealed.Leaves {
		problem = "was added later"
	}
	return &ledger.Break{Problem: fmt.Sprintf("a receipt of %s %s: the checkpoint seals %d leaves for that day, and the store has %d",
		day, problem, sealed.Leaves, found.Leaves)}
}

// checkTombstones checks that every expired receipt and erased field has a tombstone.
// It reads the admin ledger after the receipts, since a tombstone is stored before its purge.
func (t *tally) checkTombstones(ctx context.Context, store ledger.Store) error {
	if len(t.expired)+len(t.erased) == 0 {
		return nil
	}
	permits, err := receipt.ReadPermits(ctx, store, t.scope)
	if err != nil {
		return err
	}
	for tenant, id := range t.expired {
		if !permits.AllowsExpiry(tenant, id) {
			return &ledger.Break{Problem: "receipt " + id + " was emptied without a tombstone"}
		}
	}
	for target, id := range t.erased {
		if !permits.AllowsErasure(target) {
			return &ledger.Break{Problem: "caller metadata in receipt " + id + " was erased without a tombstone"}
		}
	}
	return nil
}

// takeSeal verifies the days that previous, which may be nil, did not finalise, and returns a seal that adds the new receipts.
func takeSeal(ctx context.Context, verifier evidence.StoreVerifier, previous *Seal, now time.Time) (*Seal, error) {
	previous = cmp.Or(previous, &Seal{})
	imports, err := receipt.Imports(ctx, verifier.Store)
	if err != nil {
		return nil, err
	}
	s := &Seal{Format: sealFormat, Salt: rand.Text(), Imports: imports, Days: map[string]Day{}}
	maps.Copy(s.Days, previous.Days)
	from := startOfDay(previous.Settled)
	if imports != previous.Imports { // an import may add to any day
		from = time.Time{}
	}
	before, after := newSealTallies(previous, verifier.Scope), newTally(verifier.Scope)
	settled, newest := laterTime(previous.Settled, now.Add(-receipt.MaxArrivalDelay)), ""
	for r, err := range receipt.Between(ctx, verifier.Store, receipt.Bound(from), receipt.End) {
		if err != nil {
			return nil, err
		}
		before.add(r)
		if r.Imported > imports || !after.add(r) {
			continue
		}
		if newest = r.ID; newest > receipt.Bound(settled) {
			s.Recent = append(s.Recent, r.ID)
		}
	}
	// Do not advance past the last receipt, so that a checkpoint under a fast clock excludes no later read.
	s.Settled = previous.Settled
	if last, err := receipt.TimeOf(newest); newest != "" && err == nil {
		s.Settled = laterTime(previous.Settled, earlierTime(settled, last.Add(time.Millisecond)))
	}
	for day, t := range after.days {
		s.Days[day] = dayOf(t)
	}
	if _, err := before.matchingTally(from); err != nil {
		return nil, err
	}
	return s, after.checkTombstones(ctx, verifier.Store)
}

func laterTime(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
func earlierTime(a, b time.Time) time.Time {
	return slices.MinFunc([]time.Time{a, b}, time.Time.Compare)
}

// sealTallies tallies a seal's receipts under both interpretations. A seal taken in this store excludes receipts imported after it.
// A seal taken in their source store includes them.
type sealTallies struct {
	*Seal
	local, source *tally
	// imported counts the receipts that only the source tally has.
	imported int
}

func newSealTallies(s *Seal, scope memory.Scope) *sealTallies {
	return &sealTallies{Seal: s, local: newTally(scope), source: newTally(scope)}
}

func (s *sealTallies) add(r *receipt.Receipt) {
	if !s.spans(r.ID) || !s.source.add(r) {
		return
	}
	if s.covers(r) {
		s.local.add(r)
	} else {
		s.imported++
	}
}

// matchingTally returns the tally that matches the seal.
func (s *sealTallies) matchingTally(from time.Time) (*tally, error) {
	err := s.source.checkAgainst(s.Seal, from)
	if err != nil && s.local.checkAgainst(s.Seal, from) == nil {
		return s.local, nil
	}
	return s.source, err
}

// HasUnrestoredReceipts reports whether c is from another store, and store was restored from an export that lacks receipts which c seals,
// because it predates c or is from release 0.2.0. Those receipts cannot be verified here.
func (c *Checkpoint) HasUnrestoredReceipts(ctx context.Context, store ledger.Store) (bool, error) {
	if c.Seal == nil || c.Seal.Leaves() == 0 {
		return false, nil
	}
	for agent, head := range c.Heads {
		restored, err := ledger.RestoredThrough(ctx, store, agent)
		if err != nil || !ledger.IsAdmin(agent) && restored < head.Seq {
			return false, err
		}
	}
	imports, exported, err := receipt.LastImport(ctx, store)
	if err != nil {
		return false, err
	}
	if c.Seal.Imports < imports && !c.CreatedAt.Before(exported) {
		_, err := c.VerifyReceipts(ctx, store)
		if _, differs := errors.AsType[*ledger.Break](err); differs {
			return true, nil
		}
		return false, err
	}
	for r, err := range receipt.Between(ctx, store, "", receipt.End) {
		if err != nil || c.Seal.spans(r.ID) {
			return false, err
		}
	}
	return true, nil
}

// VerifyReceipts checks every receipt that c seals.
// A mismatch is a *ledger.Break. imported counts the receipts dated before c but imported after it, which c does not cover.
func (c *Checkpoint) VerifyReceipts(ctx context.Context, store ledger.Store) (imported int, err error) {
	if c.Seal == nil {
		return 0, nil
	}
	found, err := c.tally(receipt.Between(ctx, store, "", receipt.End))
	if err != nil {
		return 0, err
	}
	agreed, err := found.matchingTally(time.Time{})
	if err != nil {
		return 0, err
	}
	if agreed == found.local {
		imported = found.imported
	}
	return imported, agreed.checkTombstones(ctx, store)
}

// VerifyExported is like VerifyReceipts for the receipts of an export. It cannot check that missing data has a tombstone.
func (c *Checkpoint) VerifyExported(receipts iter.Seq2[*receipt.Receipt, error]) error {
	found, err := c.tally(receipts)
	if err == nil {
		_, err = found.matchingTally(time.Time{})
	}
	return err
}

func (c *Checkpoint) tally(receipts iter.Seq2[*receipt.Receipt, error]) (*sealTallies, error) {
	found := newSealTallies(c.Seal, c.Scope)
	for r, err := range receipts {
		if err != nil {
			return nil, err
		}
		found.add(r)
	}
	return found, nil
}
