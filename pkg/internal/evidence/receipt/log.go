package receipt

import (
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// Item is one version, or one whole ledger, that a read returned.
type Item struct {
	Agent string
	// Read is the ledger's head at the time of the read.
	Read ledger.Position
	// Whole is as in Source. If it is set, Shown is ignored.
	Whole bool
	Shown
}

// maxItemsPerRow keeps a row within every store's size limit, and within one page of the access log.
const maxItemsPerRow = 200

// Write stores a receipt for items, with the fields of header. A long one continues in rows whose ids add a dot and a number, each a
// complete receipt. A name check stores its first item, the scope, in a separate row, so that no matter's receipts contain the names.
func Write(ctx context.Context, store ledger.Receipts, header Receipt, items []Item) error {
	for first, row := 0, 0; first < len(items); row++ {
		r, size := header, maxItemsPerRow
		if row > 0 {
			r.ID, r.Checked = fmt.Sprintf("%s.%06d", header.ID, row), ""
		} else if r.Checked != "" {
			size = 1
		}
		r.Format, r.Salt = format, rand.Text()
		r.commitMetadata()
		tenant := ledger.TenantOf(items[first].Agent) // each row belongs to one tenant
		for end := min(first+size, len(items)); first < end && ledger.TenantOf(items[first].Agent) == tenant; first++ {
			r.add(first, items[first])
		}
		if err := Put(ctx, store, &r); err != nil {
			return err
		}
	}
	return nil
}

func (r *Receipt) add(position int, item Item) {
	i := slices.IndexFunc(r.From, func(s Source) bool { return s.Agent == item.Agent })
	if i < 0 {
		i = len(r.From)
		r.From = append(r.From, Source{Agent: item.Agent})
	}
	source := &r.From[i]
	if item.Read.Seq > source.Seq {
		source.Seq, source.Hash = item.Read.Seq, item.Read.Hash
	}
	if item.Whole {
		source.Whole = true
		return
	}
	item.Index = position
	source.Shown = append(source.Shown, item.Shown)
}

// Put stores one row.
func Put(ctx context.Context, store ledger.Receipts, r *Receipt) error {
	row, err := r.Row()
	if err != nil {
		return err
	}
	return store.PutReceipt(ctx, row)
}

// Between yields the receipts whose ids are strictly between after and before, oldest first, including expired ones.
func Between(ctx context.Context, store ledger.Receipts, after, before string) iter.Seq2[*Receipt, error] {
	return func(yield func(*Receipt, error) bool) {
		for row, err := range store.Receipts(ctx, after, before) {
			var r *Receipt
			if err == nil {
				r, err = FromRow(row)
			}
			if !yield(r, err) || err != nil {
				return
			}
		}
	}
}

// Find returns the rows of the receipt with an id, or none.
func Find(ctx context.Context, store ledger.Receipts, id string) (rows []*Receipt, err error) {
	if len(id) <= timestampLength {
		return nil, nil
	}
	for r, err := range Between(ctx, store, JustBefore(id), id+"/") {
		if err != nil {
			return nil, err
		}
		if r.ID == id || strings.HasPrefix(r.ID, id+".") {
			rows = append(rows, r)
		}
	}
	return rows, nil
}

// GetRow returns the row whose id equals id, or a row without data.
func GetRow(ctx context.Context, store ledger.Receipts, id string) (ledger.ReceiptRow, error) {
	for row, err := range store.Receipts(ctx, JustBefore(id), id+"!") {
		if err != nil || row.ID == id {
			return row, err
		}
	}
	return ledger.ReceiptRow{}, nil
}

// JustBefore returns a string that sorts before id, and after nearly all earlier ids.
func JustBefore(id string) string { return id[:max(len(id)-1, 0)] }
