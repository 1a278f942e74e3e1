package backup

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// sourceAdmin is one of an export's admin ledgers.
type sourceAdmin struct {
	*view.Admin
	entries []*ledger.Entry
}

// targetAdmin is the changes that an export makes to one admin ledger of the store.
type targetAdmin struct {
	name   string
	backup adminDiff
	mirror holdMirror
	// inLedgers has the holds recorded in its tenants' stored agent ledgers, and ending the holds that the export releases.
	inLedgers, ending view.Holds
}

func (r *restorer) target(name string) *targetAdmin {
	if r.targets[name] == nil {
		r.targets[name] = &targetAdmin{name: name}
	}
	return r.targets[name]
}

func (r *restorer) sortedTargets() []*targetAdmin {
	return slices.SortedFunc(maps.Values(r.targets), func(a, b *targetAdmin) int { return strings.Compare(a.name, b.name) })
}

// targetForTenant returns the target for tenant, or the shared admin ledger if tenant is "".
func (r *restorer) targetForTenant(ctx context.Context, svc *service.Service, tenant string) (*targetAdmin, error) {
	if tenant == "" {
		return r.target(ledger.Admin), nil
	}
	if r.adminByTenant[tenant] == "" {
		adminLedger, err := svc.Repository.AdminLedgerOf(ctx, memory.TenantScope(tenant), func(*view.Admin) {})
		if err != nil {
			return nil, err
		}
		if taken := r.targets[ledger.Admin] != nil && len(r.adminByTenant) > 0; taken && !adminLedger.IsAssigned {
			adminLedger.Name = ledger.AdminOf(tenant)
		}
		r.adminByTenant[tenant] = adminLedger.Name
	}
	return r.target(r.adminByTenant[tenant]), nil
}

// assignWholeLedger restores source unchanged, if the store has a prefix of it and none of its tenants uses another admin ledger.
// It reports whether it does.
func (r *restorer) assignWholeLedger(ctx context.Context, svc *service.Service, source *sourceAdmin) (isAssigned bool, err error) {
	head, err := svc.Repository.Reader().Head(ctx, source.Agent)
	if err != nil || head != nil && (head.Seq > source.Head.Seq || source.entries[head.Seq-1].Hash != head.Hash) {
		return false, err
	}
	for _, tenant := range source.Tenants {
		adminLedger, err := svc.Repository.AdminLedgerOf(ctx, memory.TenantScope(tenant), func(*view.Admin) {})
		if err != nil || adminLedger.IsAssigned && adminLedger.Name != source.Agent {
			return false, err
		}
	}
	for _, tenant := range source.Tenants {
		r.adminByTenant[tenant] = source.Agent
	}
	r.target(source.Agent).backup = adminDiff{whole: true, entries: source.entries}
	return true, nil
}

// assignEntries assigns each of entries to its tenant's target. A change to a key goes to the key's target.
func (r *restorer) assignEntries(ctx context.Context, svc *service.Service, entries []*ledger.Entry) (err error) {
	ofKey := map[string]*targetAdmin{}
	for _, e := range entries {
		t := ofKey[e.KeyName]
		if t == nil {
			if t, err = r.targetForTenant(ctx, svc, e.Tenant()); err != nil {
				return err
			}
		}
		if e.Action == ledger.CreateKey {
			ofKey[e.KeyName] = t
		}
		t.backup.whole, t.backup.entries = false, append(t.backup.entries, e)
	}
	return nil
}

// assignAdminEntries assigns to the targets all admin entries of a backup, or the walls of an export.
func (r *restorer) assignAdminEntries(ctx context.Context, svc *service.Service, report *evidence.Report) error {
	var unassigned [][]*ledger.Entry
	walls := slices.Clone(report.Walls)
	for _, name := range slices.Sorted(maps.Keys(r.sources)) {
		source := r.sources[name]
		if !report.Backup {
			r.SkippedKeys += len(source.Keys)
			for _, wall := range source.StoredWalls {
				walls = append(walls, evidence.Wall{Person: wall.Person, Scope: wall.Scope, Since: wall.Since})
			}
		} else if isAssigned, err := r.assignWholeLedger(ctx, svc, source); err != nil {
			return err
		} else if !isAssigned {
			unassigned = append(unassigned, source.entries)
		}
	}
	wallEntries, err := buildWallEntries(svc, r.caller, walls)
	for _, entries := range append(unassigned, wallEntries) {
		err = cmp.Or(err, r.assignEntries(ctx, svc, entries))
	}
	return err
}
