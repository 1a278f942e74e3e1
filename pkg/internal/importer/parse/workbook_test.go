package parse

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

func TestRows_ReadsWorkbookValuesAndFormatting(t *testing.T) {
	workbook := excelize.NewFile()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	fill := func(sheet string, rows ...[]any) {
		_, err := workbook.NewSheet(sheet)
		must(err)
		for i, row := range rows {
			must(workbook.SetSheetRow(sheet, fmt.Sprint("A", i+1), &row))
		}
	}
	format := func(cell string, style excelize.Style) {
		id, err := workbook.NewStyle(&style)
		must(errors.Join(err, workbook.SetCellStyle("Log", cell, cell, id)))
	}
	const march4 = 46085
	fill("Log",
		[]any{"Decisions of the partners"},
		[]any{"Decision", "Date", "Confidence", "Due", "Status"},
		[]any{"Bill monthly", march4, 0.95, march4 + 0.5},
		[]any{"Bill weekly"},
		[]any{"set below"},
		[]any{},
		[]any{"Fax the court", nil, nil, nil, "Archived"},
		[]any{"Telex the bank"},
	)
	format("B3", excelize.Style{CustomNumFmt: new("d/m/yy")})
	format("C3", excelize.Style{NumFmt: 1}) // shown as 1
	format("D3", excelize.Style{NumFmt: 14})
	format("A4", excelize.Style{Font: &excelize.Font{Strike: true}})
	must(workbook.SetCellRichText("Log", "A5", []excelize.RichTextRun{{Text: "Notice is "}, {Text: "60", Font: &excelize.Font{Strike: true}}, {Text: " 90 days"}}))
	must(workbook.MergeCell("Log", "E7", "E8"))
	fill("Archive", []any{"Decision"}, []any{"Bill yearly"})
	fill("Drafts", []any{"Decision"}, []any{"Bill daily"})
	must(workbook.SetSheetVisible("Drafts", false))
	saved, err := workbook.WriteToBuffer()
	must(err)

	actual, f := parseText(saved.String(), Options{Columns: map[string]string{"content": "Decision"}})
	const expected = `2026-03-04 {"content":"Bill monthly","confidence":0.95,"due_at":"2026-03-04 12:00:00"}
deleted
{"content":"Notice is 90 days"}
{"content":"Fax the court"} ended
{"content":"Telex the bank"} ended
{"content":"Bill yearly"} ended`
	if actual != expected || !slices.Contains(f.Ignored(), "the hidden sheet Drafts") {
		t.Errorf("ignoring %q:\n%s", f.Ignored(), actual)
	}
	if actual, _ := parseText(saved.String(), Options{}); !strings.Contains(actual, "option 'column' content=Decision") {
		t.Errorf("got %s", actual)
	}
}
