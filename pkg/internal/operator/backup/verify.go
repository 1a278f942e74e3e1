package backup

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/pagination"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// VerifyRequest is the input of Verify.
type VerifyRequest struct {
	Agent  string `json:"agent"`
	Cursor string `json:"cursor"`
}

// VerifyResult is the output of Verify.
type VerifyResult struct {
	OK bool `json:"ok"`
	evidence.Report
	Break      *ledger.Break `json:"break,omitzero"`
	NextCursor string        `json:"next_cursor,omitempty"`
}

// Verify checks one page of the hash chains and text of the ledgers that c may audit. It always checks the admin ledger,
// on which they depend, but counts it only if c may audit it. Finally it checks that the ledgers still contain the
// positions that receipts record.
func Verify(ctx context.Context, svc *service.Service, c auth.Caller, req VerifyRequest) (result VerifyResult, err error) {
	from, err := pagination.Decode[paging.Position](req.Cursor)
	if err != nil {
		return result, err
	}
	verifier := svc.Repository.StoreVerifier(c.Owner) // an endpoint's role may not allow a full scan
	verifier.Scope = svc.TenantScope()
	names, err := listLedgersToVerify(ctx, svc, c, req.Agent, verifier)
	if err != nil {
		return result, err
	}
	workCtx, cancel := service.WithDeadlineMargin(ctx, paging.ApplyTimeMargin)
	defer cancel()
	start, _ := slices.BinarySearch(names, from.Agent)
	after := ""
	if id, inReceipts := strings.CutPrefix(from.Agent, receiptCursorPrefix); inReceipts {
		start, after = len(names), id
	}
	for i, name := range names[start:] {
		if i > 0 && workCtx.Err() != nil {
			result.NextCursor = paging.Position{Agent: name}.String()
			break
		}
		report, err := verifier.VerifyOne(ctx, name)
		if broken, ok := errors.AsType[*ledger.Break](err); ok {
			result.Break = redactBreak(c, svc.TenantScope(), broken)
			return result, nil
		} else if err != nil {
			return result, err
		}
		if !ledger.IsAdmin(name) || req.Agent == "" && c.HasPermissionOnAll(auth.Audit, svc.TenantScope()) {
			result.add(&report)
		}
	}
	if result.NextCursor == "" {
		filter := func(agent string) bool {
			_, found := slices.BinarySearch(names, agent)
			return found
		}
		_, err = verifier.VerifyReadsAmong(ctx, receiptsUntilDeadline(ctx, workCtx, svc.Receipts, after, &result), filter)
	}
	if broken, ok := errors.AsType[*ledger.Break](err); ok {
		result.Break, result.NextCursor = broken, ""
		return result, nil
	}
	result.OK, result.ErasuresChecked = err == nil, true
	return result, err
}

// receiptCursorPrefix starts the cursor of a page that is past the ledgers. No ledger name has this prefix.
const receiptCursorPrefix = "#reads "

// receiptsUntilDeadline yields the receipts after the id after until workCtx is done, and then sets result.NextCursor.
func receiptsUntilDeadline(
	ctx, workCtx context.Context, store ledger.Receipts, after string, result *VerifyResult,
) iter.Seq2[*receipt.Receipt, error] {
	return func(yield func(*receipt.Receipt, error) bool) {
		for r, err := range receipt.Between(ctx, store, after, receipt.End) {
			if !yield(r, err) || err != nil {
				return
			}
			if workCtx.Err() != nil {
				result.NextCursor = paging.Position{Agent: receiptCursorPrefix + r.ID}.String()
				return
			}
		}
	}
}

func (v *VerifyResult) add(r *evidence.Report) {
	v.Ledgers += r.Ledgers
	v.Entries += r.Entries
	v.Erasures += r.Erasures
	v.Unfinished += r.Unfinished
}

// Join merges the next page into v, which may be empty.
func (v *VerifyResult) Join(page *VerifyResult) {
	v.add(&page.Report)
	v.OK, v.Break, v.ErasuresChecked = page.OK, page.Break, page.ErasuresChecked
}

// redactBreak hides the details of a break in the admin ledger, which names every matter, unless c may audit the whole tenant.
func redactBreak(c auth.Caller, tenant memory.Scope, broken *ledger.Break) *ledger.Break {
	if ledger.IsAdmin(broken.Agent) && !c.HasPermissionOnAll(auth.Audit, tenant) {
		return &ledger.Break{Agent: broken.Agent, Seq: broken.Seq, Problem: "it was altered"}
	}
	return broken
}

// listLedgersToVerify returns the sorted names of the ledgers to check, including the admin ledgers.
func listLedgersToVerify(ctx context.Context, svc *service.Service, c auth.Caller, id string, verifier evidence.StoreVerifier) (names []string, err error) {
	selector := memory.Selector{Scope: svc.TenantScope()}
	if id != "" {
		if selector, err = svc.AuthorizeSelector(c, auth.Audit, id); err != nil {
			return nil, err
		}
	}
	verifier.Scope = selector.Scope
	filter := service.SelectorFilter(c, auth.Audit, selector)
	for name, err := range verifier.Names(ctx) {
		if err != nil {
			return nil, err
		}
		if !ledger.IsAdmin(name) && filter(name) {
			names = append(names, name)
		}
	}
	if id != "" && names == nil {
		return nil, service.ErrNoAgent(selector.String())
	}
	tenant := ledger.TenantOf(string(selector.Scope))
	if names == nil && tenant != "" {
		if exists, err := evidence.HasTenant(ctx, verifier.Store, tenant); !exists {
			return nil, cmp.Or(err, service.ErrNoAgent(selector.String()))
		}
	}
	admins, err := ledger.AdminsForEvidence(ctx, verifier.Store, tenant)
	return slices.Compact(slices.Sorted(slices.Values(append(names, admins...)))), err
}
