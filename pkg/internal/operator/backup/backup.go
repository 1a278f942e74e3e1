package backup

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// BackupResult summarizes a backup.
type BackupResult struct {
	evidence.Totals
	// Missing describes the data that the store is missing, and that the backup therefore lacks.
	Missing []string `json:"lacks,omitempty"`
	service.ReceiptInfo
}

// Backup writes to out all primary data of the tenant, or of all tenants if none is bound. The store may be in use. It
// needs space for an encrypted copy in spoolDirectory.
func Backup(ctx context.Context, svc *service.Service, c auth.Caller, out io.Writer, spoolDirectory string) (result BackupResult, err error) {
	if err := service.AuthorizeOwner(c); err != nil {
		return result, err
	}
	ctx = ledger.WithTenant(ctx, ledger.TenantOf(string(svc.TenantScope())))
	started := svc.ReceiptTime(ctx)
	spool, err := newSpool(spoolDirectory)
	if err != nil {
		return result, err
	}
	defer spool.close()
	s := &snapshot{store: svc.Repository.Reader(), scope: svc.TenantScope(), spool: spool, ledgers: map[string]*ledgerCopy{}}
	receipts := &spoolWriter{spool: spool}
	admins, err := copyStore(ctx, svc, s, receipts)
	if err != nil {
		return result, err
	}

	w, err := evidence.NewBackup(out, svc.TenantScope(), started)
	if err != nil {
		return result, err
	}
	for _, name := range slices.Sorted(maps.Keys(s.ledgers)) {
		if head := s.ledgers[name].head; head.Seq > 0 && !ledger.IsAdmin(name) {
			if err := writeLedger(ctx, w, s, name); err != nil {
				return result, err
			}
			result.AddReceiptItems(receipt.Item{Agent: name, Read: head, Whole: true})
		}
	}
	if result.Missing, err = writeReceipts(ctx, svc, w, s, receipts.blocks); err != nil {
		return result, err
	}
	if err := writeAdmins(ctx, svc, w, s, admins); err != nil {
		return result, err
	}
	if result.Totals, err = w.Pause(); err != nil {
		return result, err
	}
	if _, err := svc.FinalizeResponse(ctx, c, "backup", &result); err != nil {
		return result, err
	}
	return result, w.Close()
}

// copyStore fills s and receipts, and returns the names of the admin ledgers. Each step copies what the earlier ones can
// refer to: a receipt to an entry, a link to a version, and erased receipt metadata or a held ledger to an admin entry.
func copyStore(ctx context.Context, svc *service.Service, s *snapshot, receipts *spoolWriter) (admins []string, err error) {
	names, err := listAllLedgers(ctx, svc)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 && svc.Tenant != "" {
		return nil, apierror.Invalid("this store has no agent of the tenant %q. Check MEMANTO_TENANT.", svc.Tenant)
	}
	if err := s.copyLedgers(ctx, names); err != nil {
		return nil, err
	}
	if err := copyReceipts(ctx, svc.Receipts, receipts); err != nil {
		return nil, err
	}
	prefix, _ := svc.TenantScope().Prefix()
	listed, err := svc.Repository.Names(ctx, prefix)
	if err != nil {
		return nil, err
	}
	if err := s.catchUp(ctx, slices.Compact(slices.Sorted(slices.Values(append(names, listed...))))); err != nil {
		return nil, err
	}
	if admins, err = ledger.AdminsForEvidence(ctx, s.store, ledger.TenantOf(prefix)); err != nil {
		return nil, err
	}
	// The shared admin ledger can have tombstones for the receipts of a tenant that has its own admin ledger.
	return admins, s.copyLedgers(ctx, append([]string{ledger.Admin}, admins...))
}

func writeLedger(ctx context.Context, w *evidence.Writer, s *snapshot, name string) error {
	if s.ledgers[name].head.Seq == 0 {
		return nil
	}
	for e, err := range s.readEntries(name) {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = w.Entry(e)
		}
		if err != nil {
			return err
		}
	}
	return w.EndLedger(name, s.ledgers[name].head)
}

// listAllLedgers returns the names of all the tenant's agent ledgers, by a full scan of the store.
func listAllLedgers(ctx context.Context, svc *service.Service) (names []string, err error) {
	verifier := svc.Repository.StoreVerifier(true)
	verifier.Scope = svc.TenantScope()
	for name, err := range verifier.Names(ctx) {
		if err != nil {
			return nil, err
		}
		if !ledger.IsAdmin(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func writeAdmins(ctx context.Context, svc *service.Service, w *evidence.Writer, s *snapshot, names []string) error {
	for e, err := range s.readEntries(names[0]) {
		if err != nil {
			return err
		}
		if !svc.IsTenantEntry(e) {
			return writeTenantAdminEntries(svc, w, s, ledger.TenantOf(string(svc.TenantScope())))
		}
	}
	for _, name := range names {
		if err := writeLedger(ctx, w, s, name); err != nil {
			return err
		}
	}
	return nil
}

// writeTenantAdminEntries writes the entries of tenant in the shared admin ledger as a new admin ledger of its own.
func writeTenantAdminEntries(svc *service.Service, w *evidence.Writer, s *snapshot, tenant string) error {
	var head ledger.Position
	keys := map[string]bool{}
	for e, err := range s.readEntries(ledger.Admin) {
		if err != nil {
			return err
		}
		keys[e.KeyName] = keys[e.KeyName] || e.Action == ledger.CreateKey && e.Tenant() == tenant
		if own := keys[e.KeyName] || e.KeyName == "" && e.Tenant() == tenant; !own || e.Action == ledger.Redact {
			continue
		}
		if !svc.IsTenantEntry(e) { // a key that was extended to other tenants is written as revoked
			e = &ledger.Entry{Header: ledger.Header{At: e.At, Principal: e.Principal, Action: ledger.RevokeKey, KeyName: e.KeyName}}
		}
		e.Agent, e.Commitments = ledger.AdminOf(tenant), [ledger.NumFields]string{}
		e.Seal(head)
		head = e.Position()
		if err := w.Entry(e); err != nil {
			return err
		}
	}
	if head.Seq == 0 {
		return nil
	}
	return w.EndLedger(ledger.AdminOf(tenant), head)
}
