package service

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// ReceiptInfo is embedded in every result that can contain memory text.
type ReceiptInfo struct {
	// Receipt is the id of the receipt that records what this result returned.
	Receipt string `json:"receipt,omitempty"`
	// Unrecorded explains a missing receipt. It is set only for the owner of a store that is full or read-only.
	Unrecorded string `json:"unrecorded,omitempty"`

	// extraItems records text that the result returns outside a Hit.
	extraItems    []receipt.Item
	asOf, validAt string
	// verdicts and searched are set by a name check.
	verdicts string
	searched []receipt.Item
}

func (r *ReceiptInfo) receiptInfo() *ReceiptInfo { return r }

// SetReadTimes sets the receipt's as-of time and valid time, for a historical read.
func (r *ReceiptInfo) SetReadTimes(asOf, validAt string) { r.asOf, r.validAt = asOf, validAt }

// SetNameCheck records a name check of scope with its verdicts, so that a receipt is written even without a match.
func (r *ReceiptInfo) SetNameCheck(scope memory.Scope, verdicts string) {
	r.verdicts, r.searched = verdicts, []receipt.Item{{Agent: string(scope), Whole: true}}
}

// AddReceiptItems adds items to the receipt, for text that the result returns outside a Hit.
func (r *ReceiptInfo) AddReceiptItems(items ...receipt.Item) {
	r.extraItems = append(r.extraItems, items...)
}

// ReceiptChars is the number of characters that the receipt field adds to a result.
const ReceiptChars = len(`,"receipt":"01kek1r2x8v9m3n4p5q6r7s8t9"`)

// adviceDropper is implemented by the result of a write. Its memory text is only advice, which is dropped instead of failing the write.
type adviceDropper interface{ DropAdvice() }

// FinalizeResponse encodes result, a pointer, as the JSON response of tool. Every response passes through it. It resolves
// links, truncates result to its size limit, and stores a receipt of each remaining version before it returns. If the
// receipt cannot be stored, a read fails and a write loses its advice.
func (s *Service) FinalizeResponse(ctx context.Context, c auth.Caller, tool string, result any) ([]byte, error) {
	if err := s.ResolveLinks(ctx, c, result); err != nil {
		write, isWrite := result.(adviceDropper)
		if !isWrite {
			return nil, err
		}
		write.DropAdvice()
	}
	holder, ok := result.(interface{ receiptInfo() *ReceiptInfo })
	if !ok && ContainsHit(reflect.TypeOf(result)) {
		return nil, fmt.Errorf("the result of %s can contain memory text, but does not embed ReceiptInfo", tool)
	}
	if !ok || s.NoReceipts || len(collectReceiptItems(result, holder.receiptInfo())) == 0 {
		return TruncateResult(result)
	}
	r := holder.receiptInfo()
	header := s.newReceipt(ctx, c, tool)
	header.AsOf, header.ValidAt = r.asOf, r.validAt
	header.Checked = r.verdicts
	r.Receipt = header.ID
	encoded, err := TruncateResult(result)
	if err != nil {
		return nil, err
	}
	items := collectReceiptItems(result, r)
	r.Unrecorded, err = s.writeReceipt(ctx, c, header, items)
	if err == nil && r.Unrecorded == "" && len(items) > 0 {
		return encoded, nil
	}
	r.Receipt = ""
	if write, isWrite := result.(adviceDropper); isWrite && err != nil {
		write.DropAdvice()
	} else if err != nil {
		return nil, err
	}
	return TruncateResult(result)
}

// ReceiptTime returns the timestamp for a new receipt. It is never before a checkpoint's seal, even if the clock is slow.
func (s *Service) ReceiptTime(ctx context.Context) time.Time {
	now := s.Repository.Now().Time()
	// The error is ignored here, since writing the receipt fails too and reports it.
	if earliest, err := s.Receipts.EarliestReceipt(ctx); err == nil && earliest.After(now) {
		return earliest
	}
	return now
}

func (s *Service) newReceipt(ctx context.Context, c auth.Caller, tool string) receipt.Receipt {
	now := s.ReceiptTime(ctx)
	return receipt.Receipt{
		ID: receipt.NewID(now), At: now.UTC(), Tool: tool, Principal: ledger.SanitizeLabel(c.Name),
		CallerMetadata: receipt.CallerMetadata{OnBehalfOf: ledger.SanitizeLabel(c.OnBehalfOf), Conversation: ledger.SanitizeLabel(c.Conversation)},
	}
}

// HidesReceipt reports whether c must be shown no part of r, because it would reveal a write outside the scopes of c.
func HidesReceipt(c auth.Caller, r *receipt.Receipt) bool {
	return c.Name != r.Principal && r.RevealsHiddenWrite(func(scope memory.Scope) bool { return c.HasPermissionOnAll(auth.Audit, scope) })
}

// UnrecordedSince returns the reason why a read after since may lack a receipt, or "" if every read has one.
func (s *Service) UnrecordedSince(ctx context.Context, since time.Time) string {
	gap, gapErr := receipt.FindGap(ctx, s.Receipts)
	accepted, err := receipt.LossAccepted(ctx, s.Receipts)
	switch {
	case s.NoReceipts:
		return "receipts are off here, so reads through this server are not recorded"
	case gapErr != nil || err != nil:
		return "the receipts cannot be read"
	case gap.Overlaps(since):
		return gap.String()
	case since.Before(accepted):
		return "some of the record before " + accepted.Format(time.RFC3339) + " was lost"
	}
	return ""
}

// writeReceipt stores a receipt. If the store is full or read-only and c owns it, and so could read it directly, it returns an
// explanation instead of an error.
func (s *Service) writeReceipt(ctx context.Context, c auth.Caller, header receipt.Receipt, items []receipt.Item) (unrecorded string, err error) {
	err = receipt.Write(ctx, s.Receipts, header, items)
	switch {
	case err == nil:
		return "", nil
	case c.Owner && errors.Is(err, ledger.ErrFull):
		return "This read has no receipt: the disk is full.", nil
	case c.Owner && errors.Is(err, ledger.ErrReadOnly):
		return "This read has no receipt: the store is read-only.", nil
	}
	return "", apierror.WithPrefix("nothing is shown, because the read could not be recorded", err)
}

func collectReceiptItems(result any, r *ReceiptInfo) []receipt.Item {
	items := slices.Clone(r.searched)
	for hit := range findHits(result) {
		if hit.hasText {
			items = append(items, hit.receiptItem())
		}
	}
	return append(items, r.extraItems...)
}

// findHits returns the hits in result, a pointer. It uses reflection, so that a new operation cannot omit one.
func findHits(result any) iter.Seq[*Hit] {
	var hits []*Hit
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch {
		case !ContainsHit(v.Type()):
		case v.Type() == reflect.TypeFor[Hit]():
			hits = append(hits, v.Addr().Interface().(*Hit))
		case v.Kind() == reflect.Struct:
			for field, value := range v.Fields() {
				if field.IsExported() {
					walk(value)
				}
			}
		case v.Kind() == reflect.Pointer:
			if !v.IsNil() {
				walk(v.Elem())
			}
		default:
			for _, element := range v.Seq2() {
				walk(element)
			}
		}
	}
	walk(reflect.ValueOf(result))
	return slices.Values(hits)
}

var containsHitCache sync.Map

// ContainsHit reports whether a value of type t can contain a Hit.
func ContainsHit(t reflect.Type) bool {
	if known, ok := containsHitCache.Load(t); ok {
		return known.(bool)
	}
	containsHit := t == reflect.TypeFor[Hit]()
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		containsHit = ContainsHit(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			containsHit = containsHit || field.IsExported() && ContainsHit(field.Type)
		}
	}
	containsHitCache.Store(t, containsHit)
	return containsHit
}

func (h *Hit) receiptItem() receipt.Item {
	item := receipt.Item{Agent: h.AgentID, Read: h.readAt, Shown: receipt.Shown{ID: h.ID, Version: h.Version, Review: h.review}}
	item.Status = ZeroIfDefault(h.Status, view.Current.String())
	if kept, cut := strings.CutSuffix(h.Content, "…"); cut && h.Truncated {
		item.Chars = new(utf8.RuneCountInString(kept))
	}
	return item
}

// NewReceiptItem returns the receipt item for returning the text of written: a version, a proposal or a quarantine in v.
func NewReceiptItem(v *view.View, written *view.Version) receipt.Item {
	item := receipt.Item{Agent: v.Agent, Read: v.Head, Shown: receipt.Shown{ID: written.ID, Version: int(written.Number)}}
	for _, r := range v.ReviewsOf(written.ID) {
		if r.Written.Seq == written.Seq {
			item.Review = r.ID
		}
	}
	return item
}
