package erasure

import (
	"context"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// MetadataOutcome identifies a caller metadata field of a receipt, such as conversation or on_behalf_of, without its text.
type MetadataOutcome struct {
	Receipt string `json:"receipt"`
	Field   string `json:"field"`
	// Kept is why it is not erased: legal_hold, or old_receipt for a format that only retention can empty.
	Kept string `json:"kept,omitempty"`
}

// SubjectRead is a read whose receipt names the person.
type SubjectRead struct {
	Receipt   string    `json:"receipt"`
	At        time.Time `json:"at"`
	Principal string    `json:"principal"`
	Tool      string    `json:"tool"`
	Field     string    `json:"field"`
	Text      string    `json:"text"`
}

// findMatchingMetadata returns the caller metadata in the receipts of p that matches the target's patterns.
func findMatchingMetadata(ctx context.Context, svc *service.Service, c auth.Caller, p *paging.Page, s *nearMatchCollector) ([]receipt.MetadataField, error) {
	if s.target.patterns == nil {
		return nil, nil
	}
	return scanReceipts(ctx, svc, p, s.target.selector, func(_ context.Context, r *receipt.Receipt) ([]receipt.MetadataField, error) {
		if !canEraseReceipt(svc, c, r, s.target.selector) {
			return nil, nil
		}
		return s.collectMetadata(r), nil
	})
}

// scanMetadata returns the caller metadata on the page that p is to erase.
func (p *purge) scanMetadata(ctx context.Context, s *nearMatchCollector, holds repository.Holds) ([]receipt.MetadataField, error) {
	if p.full == nil {
		return findMatchingMetadata(ctx, p.svc, p.caller, &p.Page, s)
	}
	selector := fullErasureSelector{fullErasure: p.full, svc: p.svc, caller: p.caller, holds: holds, previewedAt: p.Now, isRetained: map[string]bool{}}
	return scanReceipts(ctx, p.svc, &p.Page, p.selector, selector.selectMetadata)
}

// scanReceipts continues p, if it has room after the last ledger, with the receipts of selector. It returns the metadata
// that selectMetadata selects from them.
func scanReceipts(
	ctx context.Context, svc *service.Service, p *paging.Page, selector memory.Selector,
	selectMetadata func(context.Context, *receipt.Receipt) ([]receipt.MetadataField, error),
) (metadata []receipt.MetadataField, err error) {
	if p.Next != (paging.Position{}) {
		return nil, nil
	}
	scanCtx, cancel := service.WithDeadlineMargin(ctx, paging.ApplyTimeMargin)
	defer cancel()
	from, _ := p.From.Receipt()
	after, started := "", false
	if from != "" {
		after = receipt.JustBefore(from)
	}
	topic := receipt.Topic{Scopes: []memory.Scope{selector.Scope}}
	for r, err := range receipt.About(ctx, svc.Receipts, topic, after, receipt.End) {
		if err != nil {
			return nil, err
		}
		at := paging.AtReceipt(r.ID)
		if p.Skips(at) {
			continue
		}
		if started && !p.HasFixedEnd && scanCtx.Err() != nil {
			p.Next = at
		}
		if p.EndsAt(at) {
			break
		}
		started = true
		selected, err := selectMetadata(ctx, r)
		if err != nil {
			return nil, err
		}
		for _, field := range selected {
			p.AddItem(len(field.Text))
			metadata = append(metadata, field)
		}
	}
	return metadata, nil
}

// canEraseReceipt reports whether r read an agent of selector, and c may operate on everything that it read.
func canEraseReceipt(svc *service.Service, c auth.Caller, r *receipt.Receipt, selector memory.Selector) bool {
	isSelected := func(from receipt.Source) bool { return selector.Covers(from.Agent) }
	return slices.ContainsFunc(r.From, isSelected) && mayOperateOnAll(svc, c, r)
}

func mayOperateOnAll(svc *service.Service, c auth.Caller, r *receipt.Receipt) bool {
	isInaccessible := func(from receipt.Source) bool {
		scope := memory.Scope(from.Agent) // for a name check, a scope whose every agent the verdicts reflect
		return !svc.CanOperateOn(c, scope) || !scope.IsAgent() && !c.HasPermissionOnAll(auth.Operate, scope)
	}
	return !slices.ContainsFunc(r.From, isInaccessible) && !service.HidesReceipt(c, r)
}

// checkCallerMetadata returns an error if the metadata of c matches n, since the call would record the text that it erases.
func (n NamePatterns) checkCallerMetadata(c auth.Caller) error {
	if n.In(c.OnBehalfOf) || n.In(c.Conversation) {
		return apierror.Invalid("this call's on_behalf_of or conversation contains the text that is to be erased, and would be stored. Omit it.")
	}
	return nil
}

// CountClaims counts the metadata fields that were or would be erased, and those that are kept, by reason.
func (r ErasureReport) CountClaims() (count struct{ Erased, Held, Old int }) {
	for _, field := range r.Claims {
		switch field.Kept {
		case "":
			count.Erased++
		case "legal_hold":
			count.Held++
		default:
			count.Old++
		}
	}
	return count
}
