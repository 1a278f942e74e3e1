package rollback

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
)

// RollbackRequest is the input of Run.
type RollbackRequest struct {
	Principal string `json:"principal"`
	Since     string `json:"since"`
	Until     string `json:"until"`
	Reason    string `json:"reason"`
	paging.ConfirmRequest
}

// RollbackResult is one page of a rollback.
type RollbackResult struct {
	Principal string `json:"principal"`
	Since     string `json:"since"`
	Until     string `json:"until,omitempty"`
	Changes   []Undo `json:"changes"`
	// ShownTo lists the callers who were shown any version in Changes.
	ShownTo []Recipient `json:"shown_to"`
	// MoreShown is true if ShownTo may be incomplete, since not every receipt was scanned.
	MoreShown  bool     `json:"more_shown,omitzero"`
	Incomplete string   `json:"incomplete,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
	paging.ConfirmResult
	service.ReceiptInfo
}

const previewChars = 300

// Run previews or applies one page of the rollback of req.Principal. Each memory is undone atomically, and one that is
// already undone is skipped, so Run can be repeated.
func Run(ctx context.Context, svc *service.Service, c auth.Caller, req RollbackRequest) (result RollbackResult, err error) {
	names, err := svc.ListOperableLedgers(ctx, c)
	if err != nil {
		return result, err
	}
	target, err := parseTarget(svc, c, req)
	if err != nil {
		return result, err
	}
	reason := cmp.Or(req.Reason, "rollback of "+target.principal)
	preview, err := paging.NewPreview(c, rollbackTool, req.ConfirmRequest, svc.Repository.Now())
	if err := cmp.Or(err, memory.CheckReason(reason)); err != nil {
		return result, err
	}
	result = RollbackResult{Principal: target.principal, Since: target.period.Since.String(), Until: target.period.Until.String()}
	if result.Warnings, err = svc.Rules.Secrets.Check(req.Reason); err != nil {
		return result, err
	}
	if !c.HasPermissionOnAll(auth.Operate, svc.TenantScope()) {
		result.Warnings = append(result.Warnings, "your rights do not reach the whole tenant, so it may have done more than this shows.")
	}
	if err := findUndos(ctx, svc, c, target, preview, names, &result); err != nil {
		return result, err
	}
	if err := skipClosedWorkspaces(ctx, svc, result.Changes); err != nil {
		return result, err
	}
	readers := newReaderSearch(target, &result)
	findReaders(ctx, svc, readers, paging.ApplyTimeMargin/2)
	for i := range result.Changes {
		if u := &result.Changes[i]; u.Acts() {
			preview.AddAction(u.AgentID, u.last, len(u.newVersions))
		}
	}
	isConfirmed, err := preview.Decide(&result.ConfirmResult)
	for rest := result.Changes; isConfirmed && err == nil && len(rest) > 0; {
		batch := nextBatch(rest)
		err = applyBatch(ctx, svc, c, target, batch, reason)
		rest = rest[len(batch):]
	}
	if err != nil {
		return result, err
	}
	if isConfirmed { // include reads made during the rollback
		findReaders(ctx, svc, readers, 3*time.Second)
	}
	if result.Left() > 0 {
		result.Incomplete = paging.JoinDistinct(result.Incomplete, "Some of what it did is left, and needs a person. Each has a note.")
	}
	return result, nil
}

func parseTarget(svc *service.Service, c auth.Caller, req RollbackRequest) (*rollbackTarget, error) {
	if strings.TrimSpace(req.Principal) == "" || strings.TrimSpace(req.Since) == "" {
		return nil, apierror.Invalid("principal and since are required. Take the principal from the audit log, such as key:mail-bot.")
	}
	period, err := audit.ParsePeriod(svc, c, req.Since, req.Until)
	return newTarget(req.Principal, period), err
}

func findUndos(ctx context.Context, svc *service.Service, c auth.Caller, target *rollbackTarget, p *paging.Preview, names []string, result *RollbackResult) error {
	keys, err := planAdminUndos(ctx, svc, c, target)
	if err != nil {
		return err
	}
	result.addToPage(p, nil, keys)
	var failure error
	corruptions, err := p.Walk(ctx, svc.Repository, names, func(a *repository.Agent) {
		for first := max(1, p.FirstSeq(a.Agent)); first <= a.Head.Seq && p.Next == (paging.Position{}) && failure == nil; first += entryBatchSize {
			var undos []Undo
			undos, failure = target.planBatch(ctx, svc, a.View, first)
			failure = cmp.Or(failure, fairshare.Yield(ctx))
			result.addToPage(p, a.View, undos)
		}
	})
	result.Incomplete = corruptions.Summary()
	found := slices.Sorted(maps.Keys(target.matchedPrincipals))
	if len(found) > 1 {
		return apierror.Invalid("%s is ambiguous: it could mean %s. Pass the full principal.", target.principal, strings.Join(found, " or "))
	}
	if len(found) == 1 {
		result.Principal = found[0]
	}
	return cmp.Or(err, failure)
}

// addToPage adds those of undos that are on p, in ledger order.
func (r *RollbackResult) addToPage(p *paging.Preview, v *view.View, undos []Undo) {
	slices.SortStableFunc(undos, func(a, b Undo) int { return cmp.Compare(a.first, b.first) })
	for _, u := range undos {
		at := paging.Position{Agent: u.AgentID, Seq: u.first}
		if p.Skips(at) || p.EndsAt(at) {
			continue
		}
		p.AddItem(0)
		if p.ShowsText() && u.written != nil && v.QuarantineOf(u.MemoryID) == nil {
			u.Text, u.Returns = r.previewText(v, u.written), r.previewText(v, u.restored)
		}
		u.written, u.restored = nil, nil // they point into the view, which is about to be unlocked
		r.Changes = append(r.Changes, u)
	}
}

// previewText returns the first previewChars of version, and adds it to the receipt.
func (r *RollbackResult) previewText(v *view.View, version *view.Version) string {
	if version == nil || version.Content == "" {
		return ""
	}
	item := service.NewReceiptItem(v, version)
	text := fmt.Sprintf("%.*s", previewChars, version.Content)
	if text != version.Content {
		item.Chars = new(previewChars)
	}
	r.AddReceiptItems(item)
	return text
}

// nextBatch returns the longest prefix of undos that is in one ledger and fits one atomic append.
func nextBatch(undos []Undo) []Undo {
	entries := 0
	for i := range undos {
		if undos[i].Acts() {
			entries += max(len(undos[i].newVersions), 1)
		}
		if i > 0 && (entries > ledger.AtomicBatch || undos[i].AgentID != undos[0].AgentID) {
			return undos[:i]
		}
	}
	return undos
}

// applyBatch plans each undo of batch again under the ledger's lock and appends it. It skips a memory that changed after the preview.
func applyBatch(ctx context.Context, svc *service.Service, c auth.Caller, target *rollbackTarget, batch []Undo, reason string) error {
	if ledger.IsAdmin(batch[0].AgentID) {
		return revokeKeys(ctx, svc, c, batch)
	}
	preview := slices.Clone(batch)
	buildEntries := func(a *repository.Agent, now memory.Instant) (iter.Seq[*ledger.Entry], error) {
		var entries []*ledger.Entry
		for i, u := range preview {
			if !u.Acts() {
				continue
			}
			replanned, unchanged := target.replan(a.View, &u)
			batch[i] = u
			if unchanged {
				entries = append(entries, replanned.entries(a.View, reason, now)...)
			} else {
				batch[i].skipWithNote("It changed during the rollback. Run it again.")
			}
		}
		return repository.Entries(entries...), nil
	}
	err := svc.Repository.Append(ctx, c, batch[0].AgentID, repository.Write[*repository.Agent]{BuildEntries: buildEntries})
	if err == nil || apierror.From(err).Code != apierror.WorkspaceClosed {
		return err
	}
	for i := range batch {
		if batch[i].Acts() {
			batch[i].skipWithNote(closedNote)
		}
	}
	return nil
}

func revokeKeys(ctx context.Context, svc *service.Service, c auth.Caller, batch []Undo) error {
	for i := range batch {
		if batch[i].Action != undoRevoke {
			continue
		}
		if _, err := access.RevokeKeyIn(ctx, svc, c, batch[i].AgentID, batch[i].Key); err != nil {
			return err
		}
	}
	return nil
}

// Left counts the changes that need manual follow-up.
func (r *RollbackResult) Left() (count int) {
	for i := range r.Changes {
		if r.Changes[i].Left {
			count++
		}
	}
	return count
}

// Acts counts the changes that are applied or, in a preview, would be.
func (r *RollbackResult) Acts() (count int) {
	for i := range r.Changes {
		if r.Changes[i].Acts() {
			count++
		}
	}
	return count
}

// Join merges the next page into r, which may be empty.
func (r *RollbackResult) Join(page *RollbackResult) {
	if r.Changes == nil { // only a page with changes has resolved a bare name
		r.Principal = page.Principal
	} else if len(page.Changes) > 0 {
		r.Principal = paging.JoinDistinct(r.Principal, page.Principal)
	}
	r.MoreShown = r.MoreShown || page.MoreShown
	r.Since, r.Until, r.DryRun = page.Since, page.Until, page.DryRun
	r.Warnings = page.Warnings
	r.Changes = append(r.Changes, page.Changes...)
	r.Incomplete = paging.JoinDistinct(r.Incomplete, page.Incomplete)
	r.Receipt = paging.JoinDistinct(r.Receipt, page.Receipt)
	for _, reader := range page.ShownTo {
		i := slices.IndexFunc(r.ShownTo, func(known Recipient) bool { return known.key() == reader.key() })
		if i < 0 {
			r.ShownTo = append(r.ShownTo, reader)
		} else {
			r.ShownTo[i].join(&reader)
		}
	}
}
