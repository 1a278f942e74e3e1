package erasure

import (
	"cmp"
	"context"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/names"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// EraseRequest is the input of EraseMatching.
type EraseRequest struct {
	SubjectQuery
	Whole  bool   `json:"whole"`
	Reason string `json:"reason"`
	// Finish only purges the text of earlier erasures, and needs no preview.
	Finish bool `json:"finish"`
	paging.ConfirmRequest
}

// PreviewItem is one fragment of text that an erasure would remove.
type PreviewItem struct {
	AgentID  string `json:"agent_id"`
	MemoryID string `json:"memory_id,omitempty"`
	// Receipt is set instead of MemoryID for a receipt's metadata.
	Receipt string `json:"receipt,omitempty"`
	// Version is 0 for an annotation or a proposal.
	Version int      `json:"version,omitzero"`
	Kept    []int    `json:"kept_versions,omitempty"`
	Fields  []string `json:"fields"`
	Held    bool     `json:"legal_hold,omitzero"`
	Text    string   `json:"text"`
}

// EraseResult is one page of an erasure or of retention.
type EraseResult struct {
	ErasureReport
	Preview []PreviewItem `json:"preview,omitempty"`
	// NearPreview has the words of each near match, unless the preview is quiet.
	NearPreview []NearMatchText `json:"near_preview,omitempty"`
	// UnusedRules applied to no memory on this page.
	UnusedRules []string `json:"unused_rules,omitempty"`
	// Incomplete describes what could not be searched. Stopped is the error that ended the erasure early.
	Incomplete string   `json:"incomplete,omitempty"`
	Stopped    string   `json:"stopped,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
	paging.ConfirmResult
	service.ReceiptInfo
}

// purge is one page of an erasure or a retention run. Its method run executes the phases scan, plan and apply.
type purge struct {
	*paging.Preview
	target
	svc    *service.Service
	caller auth.Caller
	find   Criterion
	// full is set if the purge empties entire agents, and so also erases the metadata of their receipts.
	full   *fullErasure
	reason string
	// customReason is the parsed reason, if the operator gave one.
	customReason *names.Text
	// finish purges the text of earlier erasures even without a confirmation.
	finish bool
	result EraseResult
}

const defaultReason = "erasure request"

// EraseMatching previews or erases one page of the versions, annotations and receipt metadata that req selects.
func EraseMatching(ctx context.Context, svc *service.Service, c auth.Caller, req EraseRequest) (_ EraseResult, err error) {
	p := purge{svc: svc, caller: c, find: MatchNothing, reason: cmp.Or(req.Reason, defaultReason), finish: req.Finish}
	if p.reason != defaultReason {
		p.customReason = names.Tokenize(p.reason)
	}
	if req.Finish && (req.Matching != nil || req.Agent != nil || req.DryRun) {
		return p.result, apierror.Invalid("finish cannot be combined with matching, agent or dry_run.")
	}
	if req.Finish {
		p.target, err = tenantTarget(ctx, svc, c)
	} else {
		p.target, err = resolveTarget(ctx, svc, c, req.SubjectQuery)
		p.find = p.criterion(req.Whole)
		if p.patterns == nil {
			p.full = newFullErasure(p.selector)
		}
	}
	if err != nil {
		return p.result, err
	}
	if p.Preview, err = paging.NewPreview(c, "erase", req.ConfirmRequest, svc.Repository.Now()); err != nil {
		return p.result, err
	}
	err = p.run(ctx)
	p.result.Incomplete = paging.JoinDistinct(p.result.Incomplete, svc.PartialAccessNotice(c, auth.Operate))
	return p.result, err
}

// run previews the page or, if the request confirms it, erases it. It fills p.result.
func (p *purge) run(ctx context.Context) (err error) {
	if err := cmp.Or(p.patterns.CheckReason(p.reason), p.patterns.checkCallerMetadata(p.caller)); err != nil {
		return err
	}
	if p.result.Warnings, err = p.svc.Rules.Secrets.Check(p.reason); err != nil {
		return err
	}
	scanned, err := p.scan(ctx)
	if err := cmp.Or(err, scanned.reasonErr); err != nil {
		return err
	}
	plan, err := p.plan(ctx, scanned)
	if err != nil {
		return err
	}
	if plan.isConfirmed {
		if err := p.apply(ctx, &plan); err != nil { // still report what was erased
			plan.metadataOutcomes = nil
			p.result.Stopped, p.result.NextCursor = apierror.From(err).Error(), ""
		}
	}
	if p.finish || !p.IsDryRun() {
		scanned.Unfinished = PurgeErased(ctx, p.svc, scanned.Unfinished)
	} else if scanned.Unfinished != nil { // purging them needs a confirmation too
		p.result.Confirm = p.Token()
	}
	p.result.ErasureReport = NewErasureReport(p.svc, p.caller, scanned.ScanResult, plan.findings, p.patterns)
	p.result.Reason, p.result.Claims = p.reason, plan.metadataOutcomes
	p.result.RelatedMatches = scanned.related.masked(p.patterns)
	p.result.Incomplete = scanned.Corruptions.Summary()
	return nil
}

// Find applies find to all agents that c may operate on, and changes nothing. It is not paginated, so c must own the store.
func Find(ctx context.Context, svc *service.Service, c auth.Caller, find Criterion) (ScanResult, error) {
	previewed, err := paging.NewPreview(c, "find", paging.ConfirmRequest{Quiet: true}, svc.Repository.Now())
	if err != nil {
		return ScanResult{}, err
	}
	p := purge{Preview: previewed, svc: svc, caller: c, find: find}
	if p.target, err = tenantTarget(ctx, svc, c); err != nil {
		return ScanResult{}, err
	}
	scanned, err := p.scan(context.WithoutCancel(ctx))
	return scanned.ScanResult, err
}

// Join merges the next page into r, which may be empty. RequestID then lists each request that erased something.
func (r *EraseResult) Join(page *EraseResult) {
	if r.At.IsZero() {
		*r = *page
		r.ConfirmResult = paging.ConfirmResult{DryRun: page.DryRun}
		return
	}
	if len(r.Erased) == 0 {
		r.RequestID = page.RequestID
	} else if len(page.Erased) > 0 {
		r.RequestID = paging.JoinDistinct(r.RequestID, page.RequestID)
	}
	r.Searched += page.Searched
	r.Identifiers += page.Identifiers
	r.Writers += page.Writers
	r.Claims = append(r.Claims, page.Claims...)
	r.join(&page.RelatedMatches)
	r.NearPreview = append(r.NearPreview, page.NearPreview...)
	r.Spared = append(r.Spared, page.Spared...)
	r.SparedCount += page.SparedCount
	r.Erased = append(r.Erased, page.Erased...)
	r.Held = append(r.Held, page.Held...)
	r.Damaged = append(r.Damaged, page.Damaged...)
	r.Unfinished = append(r.Unfinished, page.Unfinished...)
	r.Preview = append(r.Preview, page.Preview...)
	r.UnusedRules = slices.DeleteFunc(r.UnusedRules, func(rule string) bool { return !slices.Contains(page.UnusedRules, rule) })
	r.Incomplete = paging.JoinDistinct(r.Incomplete, page.Incomplete)
	r.Stopped = cmp.Or(r.Stopped, page.Stopped)
	if page.Reads != nil {
		before := cmp.Or(r.Reads, &ReceiptExpiry{})
		r.Reads = &ReceiptExpiry{Before: page.Reads.Before, Expired: before.Expired + page.Reads.Expired, Held: before.Held + page.Reads.Held}
	}
}
