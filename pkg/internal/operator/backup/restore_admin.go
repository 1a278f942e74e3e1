package backup

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// adminDiff is a backup's admin ledger, or an export's walls, compared with the store.
type adminDiff struct {
	whole   bool
	entries []*ledger.Entry
	// stored is the head of the store's admin ledger.
	stored ledger.Position
	// continues is true if the store's ledger is a prefix of entries, so the rest is appended with its hashes unchanged.
	continues bool
	// missing is that rest or, otherwise, the key, wall and workspace entries to rewrite.
	missing []*ledger.Entry
}

// adminEntryKey identifies an admin entry across ledgers, where its seq and hash differ.
type adminEntryKey struct {
	at      int64
	action  ledger.Action
	subject string
	keyHash string
}

func newAdminEntryKey(e *ledger.Entry) adminEntryKey {
	subject := cmp.Or(e.KeyName, e.Scope)
	if e.KeyName == "" && e.Person != "" {
		subject = "the wall between " + e.Person + " and " + e.Scope
	}
	return adminEntryKey{at: cmp.Or(e.CreatedAt, e.At).UnixMicro(), action: e.Action, subject: subject, keyHash: e.KeyHash}
}

// isRewritten reports whether a restore rewrites e. It is false for holds and tombstones, which are restored separately, and
// for retention records.
func isRewritten(e *ledger.Entry) bool {
	return !slices.Contains([]ledger.Action{
		ledger.SetHold, ledger.ReleaseHold, ledger.Redact, ledger.ExpireReceipts, ledger.EraseClaims, ledger.RunRetention,
	}, e.Action)
}

// compareAdmin sets b.missing to the entries of b that the stored admin ledger name lacks.
func compareAdmin(ctx context.Context, svc *service.Service, name string, b *adminDiff) error {
	inBackup, inStore := map[adminEntryKey]bool{}, map[adminEntryKey]bool{}
	for _, e := range b.entries {
		if !svc.IsTenantEntry(e) {
			return svc.NewTenantMismatchError("a key, a wall or a hold in the file")
		}
		inBackup[newAdminEntryKey(e)] = true
	}
	changedLocally := map[string]bool{}
	for e, err := range svc.Repository.Reader().Read(ctx, name, 0, 0) {
		if err != nil {
			return err
		}
		b.stored = e.Position()
		d := newAdminEntryKey(e)
		inStore[d] = true
		changedLocally[d.subject] = changedLocally[d.subject] || isRewritten(e) && !inBackup[d]
	}
	end := int(b.stored.Seq)
	if b.continues = b.whole && (end == 0 || end <= len(b.entries) && b.entries[end-1].Hash == b.stored.Hash); b.continues {
		b.missing = b.entries[end:]
		return nil
	}
	for _, e := range b.entries {
		d := newAdminEntryKey(e)
		if !isRewritten(e) || inStore[d] {
			continue
		}
		if onlyRestricts := e.Action == ledger.SetWall || e.Action == ledger.RevokeKey; changedLocally[d.subject] && !onlyRestricts {
			return apierror.New(apierror.VersionConflict, "the backup and this store each have their own record of %s, "+
				"so nothing was stored. Restore into an empty store.", d.subject)
		}
		b.missing = append(b.missing, e)
	}
	return nil
}

// buildWallEntries returns the entries that set the walls in listed. An export lifts no wall, and does not restore one that was
// lifted in this store.
func buildWallEntries(svc *service.Service, c auth.Caller, listed []evidence.Wall) (entries []*ledger.Entry, err error) {
	const reason = "it came with an export"
	for _, wall := range listed {
		e, err := access.WallEntry(svc, c, access.WallRequest{Scope: string(wall.Scope), Person: wall.Person, Reason: reason})
		if err != nil {
			return nil, apierror.WithPrefix("the export has a wall that cannot be set here, so nothing was stored", err)
		}
		e.Agent, e.At, e.Principal = ledger.Admin, wall.Since, ledger.SanitizeLabel(c.Name)
		entries = append(entries, e)
	}
	return entries, nil
}

// countNewWalls counts the walls that the restore sets.
func (b *adminDiff) countNewWalls() (count int) {
	for _, e := range b.missing {
		if e.Action == ledger.SetWall {
			count++
		}
	}
	return count
}

// countNewKeys counts the restored keys that are not revoked.
func (b *adminDiff) countNewKeys() int {
	active := map[string]bool{}
	for _, e := range b.missing {
		switch e.Action {
		case ledger.CreateKey:
			active[e.KeyName] = true
		case ledger.RevokeKey:
			delete(active, e.KeyName)
		}
	}
	return len(active)
}

var errAdminChanged = apierror.New(apierror.VersionConflict, "a key, a wall or a legal hold changed during the restore. Run it again.")

// rewriteAdminEntries appends the missing entries of t as new entries, for a store with its own admin ledger. Each keeps its
// principal, since a wall binds the keys that a principal created, and has its original time as created_at.
func rewriteAdminEntries(ctx context.Context, svc *service.Service, c auth.Caller, t *targetAdmin) error {
	b := &t.backup
	plan := func(admin *view.Admin, now memory.Instant) (iter.Seq[*ledger.Entry], error) {
		if admin.Head != b.stored {
			return nil, errAdminChanged
		}
		var entries []*ledger.Entry
		previous := admin.Head
		for _, e := range b.missing {
			rewritten := &ledger.Entry{Header: e.Header, Body: e.Body}
			rewritten.Agent = t.name
			rewritten.CreatedAt, rewritten.At = cmp.Or(e.CreatedAt, e.At), now.Time()
			rewritten.RequestID, rewritten.Commitments = ledger.SanitizeLabel(c.RequestID), [ledger.NumFields]string{}
			rewritten.Seal(previous)
			entries, previous = append(entries, rewritten), rewritten.Position()
		}
		return repository.Entries(entries...), nil
	}
	return svc.Repository.AppendAdmin(ctx, c, t.name, repository.Write[*view.Admin]{BuildEntries: plan})
}

// continueWith replaces the mirroring entries of plan with the backup's own entries, when those extend the stored ledger.
func (b *adminDiff) continueWith(plan holdPlan, local, source *view.Admin) (holdPlan, error) {
	if local.Head != b.stored {
		return plan, errAdminChanged
	}
	for _, h := range local.Holds {
		_, listed := plan.ending.Find(h.ID)
		if later, _ := source.Holds.Find(h.ID); later.Released && !h.Released && !listed {
			plan.ending = append(plan.ending, h)
		}
	}
	plan.Entries = b.missing
	return plan, nil
}
