package erasure

import (
	"context"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
)

// erasurePlan is the output of the plan phase.
type erasurePlan struct {
	// findings includes those under a legal hold. apply replaces them with their outcomes.
	findings         []Finding
	metadataToErase  []receipt.MetadataField
	metadataOutcomes []MetadataOutcome
	isConfirmed      bool
}

// plan selects the text in scanned that no legal hold keeps, hashes it into the confirmation token, and checks the
// request's token against that. It changes nothing in the store.
func (p *purge) plan(ctx context.Context, scanned *pageScan) (plan erasurePlan, err error) {
	plan.findings = scanned.Findings
	for _, f := range plan.findings {
		for _, fragment := range f.Fragments {
			if !f.Held {
				p.AddAction(f.AgentID, fragment.seq, int(fragment.erasedFields))
			}
		}
	}
	isHeld, err := p.svc.Repository.CheckMetadataHolds(ctx, scanned.metadata)
	if err != nil {
		return plan, err
	}
	for _, field := range scanned.metadata {
		r := field.Receipt
		outcome := MetadataOutcome{Receipt: r.ID, Field: field.Field}
		switch {
		case !r.Erasable():
			outcome.Kept = "old_receipt"
		case isHeld(field):
			outcome.Kept = "legal_hold"
		default:
			plan.metadataToErase = append(plan.metadataToErase, field)
			p.AddAction(r.ID, field.Target(), 0)
		}
		plan.metadataOutcomes = append(plan.metadataOutcomes, outcome)
		if p.ShowsText() && r.Erasable() {
			p.result.Preview = append(p.result.Preview, PreviewItem{
				AgentID: r.From[0].Agent, Receipt: r.ID, Fields: []string{field.Field}, Held: outcome.Kept != "", Text: field.Text,
			})
		}
	}
	plan.isConfirmed, err = p.Decide(&p.result.ConfirmResult)
	return plan, err
}

// apply erases the findings of plan, and then its receipt metadata. It checks the holds again after it has stored the
// metadata's tombstones, so that a concurrent hold takes precedence.
func (p *purge) apply(ctx context.Context, plan *erasurePlan) (err error) {
	plan.findings, err = Erase(ctx, p.svc, p.caller, p.find, plan.findings, p.reason)
	if err != nil || plan.metadataToErase == nil {
		return err
	}
	if err := appendReceiptTombstones(ctx, p.svc, p.caller, receipt.NewTombstones(p.svc.TenantScope(), plan.metadataToErase)...); err != nil {
		return err
	}
	isHeld, err := p.svc.Repository.CheckMetadataHolds(ctx, plan.metadataToErase)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(plan.metadataToErase, isHeld) {
		return paging.ErrPreviewChanged
	}
	return receipt.EraseMetadata(ctx, p.svc.Receipts, plan.metadataToErase)
}
