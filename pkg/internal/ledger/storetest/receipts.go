package storetest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

func testReceipts(t *testing.T, store ledger.Store) {
	between := func(after, before string) (rows []ledger.ReceiptRow) {
		for row, err := range store.Receipts(t.Context(), after, before) {
			must(t, err)
			rows = append(rows, row)
		}
		return rows
	}
	assertEqual(t, "an empty store", between("", "~"), nil)
	expected := make([]ledger.ReceiptRow, 40)
	for i := range expected {
		n := i * 7 % len(expected) // out of order
		expected[n] = ledger.ReceiptRow{ID: fmt.Sprintf("r%03d", n), Data: fmt.Appendf(nil, `{"n":"%d ü"}`, n)}
		must(t, store.PutReceipt(t.Context(), expected[n]))
	}
	expected[5].Data = []byte("emptied")
	must(t, store.PutReceipt(t.Context(), expected[5]))
	change := []ledger.ReceiptChange{{Old: expected[6], Data: []byte("less")}}
	must(t, store.RewriteReceipts(t.Context(), change))
	expected[6].Data = []byte("less")
	change[0].Data = []byte("late")
	assertEqual(t, "a rewrite of a row that has changed", store.RewriteReceipts(t.Context(), change), ledger.ErrConflict)
	assertEqual(t, "all", between("", "~"), expected)
	assertEqual(t, "a range, without its ends", between("r003", "r009"), expected[4:9])
	assertEqual(t, "a reversed range", between("r009", "r003"), nil)
	fetched, err := store.GetReceipts(t.Context(), []string{"r009", "none", "r005"})
	must(t, err)
	assertEqual(t, "GetReceipts", fetched, []ledger.ReceiptRow{expected[5], expected[9]})

	for _, tenant := range []string{"acme", "globex", ledger.Shared} {
		must(t, store.PutReceipt(t.Context(), ledger.ReceiptRow{ID: "s" + tenant, Data: []byte("{}"), Tenant: tenant}))
	}
	tenantRows := collect(t, store.Receipts(ledger.WithTenant(t.Context(), "acme"), "s", "sb"))
	assertEqual(t, "a tenant's own and the shared", len(tenantRows), 2)
	tenants, err := store.TenantsRead(t.Context(), "sb")
	must(t, err)
	if !slices.Equal(tenants, []string{"globex"}) {
		assertEqual(t, "the tenants that were read last", tenants, []string{ledger.Shared})
	}
	names, err := store.List(t.Context(), "", "", 10)
	must(t, err)
	assertEqual(t, "ledgers", len(names), 0)
}
