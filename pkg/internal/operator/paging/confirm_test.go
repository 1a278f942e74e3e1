package paging_test

import (
	"errors"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
)

// runPage scans one page of the entries from first to last, and returns its item count and decision.
func runPage(request paging.ConfirmRequest, operation string, first, last uint64) (itemCount int, result paging.ConfirmResult, isConfirmed bool, err error) {
	p, err := paging.NewPreview(auth.Caller{}, operation, request, 1000)
	if err != nil {
		return 0, result, false, err
	}
	for seq := first; seq <= last; seq++ {
		if at := (paging.Position{Agent: "a", Seq: seq}); !p.Skips(at) && !p.EndsAt(at) {
			p.AddItem(1)
			p.AddAction("a", seq, 0)
			itemCount++
		}
	}
	isConfirmed, err = p.Decide(&result)
	return itemCount, result, isConfirmed, err
}

func TestPreview_ConfirmsOnlyUnchangedPage(t *testing.T) {
	itemCount, preview, isConfirmed, err := runPage(paging.ConfirmRequest{}, "erase", 1, 450)
	if itemCount != 300 || isConfirmed || err != nil {
		t.Fatalf("preview: %d items, confirmed = %v, error = %v; expected 300 items and no confirmation", itemCount, isConfirmed, err)
	}
	confirmed := paging.ConfirmRequest{Confirm: preview.Confirm}
	if _, _, isConfirmed, err := runPage(confirmed, "erase", 1, 999); !isConfirmed || err != nil {
		t.Errorf("entries after the page prevented its confirmation: %v", err)
	}
	for operation, first := range map[string]uint64{"erase": 2, "rollback": 1} {
		t.Run(operation, func(t *testing.T) {
			if _, _, isConfirmed, err := runPage(confirmed, operation, first, 450); isConfirmed || !errors.Is(err, paging.ErrPreviewChanged) {
				t.Errorf("%s from %d: confirmed = %v, error = %v; expected ErrPreviewChanged", operation, first, isConfirmed, err)
			}
		})
	}
	if itemCount, next, _, _ := runPage(paging.ConfirmRequest{Cursor: preview.NextCursor}, "erase", 1, 450); itemCount != 150 || next.NextCursor != "" {
		t.Errorf("last page: %d items, next cursor %q; expected 150 and none", itemCount, next.NextCursor)
	}
}
