package search_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/storetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

// A file that another release made with other terms would silently miss hits.
func TestKeptFilesChangeOnlyWithTheirFormat(t *testing.T) {
	v := view.New("acme:m1:ann")
	for _, e := range storetest.Memories(v.Agent, ledger.Position{},
		"Globex's counsel hasn't filed the amended pleadings, due on 3 March 2026 at 9:30.",
		"Who's paying the €1,500.50 (12.5%) under §12.1(b)? Ask j.doe@example.com about INV-2026/17.",
		"Die Kündigungsfristen des Kaufvertrags betragen sechzig Tage.",
		"Le délai de préavis est de soixante jours. Срок уведомления составляет 60 дней.",
		"合同的通知期为六十天。契約の通知期間は60日です。계약 통지 기간 สัญญา مدة الإشعار अनुबंध",
	) {
		if err := v.Apply(e); err != nil {
			t.Fatal(err)
		}
	}
	v.Exists = true
	afterCover := search.NewIndex(v).Sections()[1:] // the cover has a hash, and so a random salt
	got := fmt.Sprintf("format %d has %08x", indexfile.Format, crc32.ChecksumIEEE(bytes.Join(afterCover, nil)))
	if want := "format 4 has e0734c1e"; got != want {
		t.Errorf("%s, and %s. If the terms or the layout have changed since a release, raise kept.Format. Then correct this test.", want, got)
	}
}
