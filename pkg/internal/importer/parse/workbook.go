package parse

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
)

func errUnreadableWorkbook(err error) error {
	return apierror.Invalid("the workbook cannot be read (%.100v). Save it again, or as CSV UTF-8.", err)
}

// readWorkbook reads each visible sheet that has a content column.
func (f *File) readWorkbook(compressed []byte) error {
	f.Format = "Excel workbook"
	// With equal limits, excelize never extracts a sheet to a temporary file.
	workbook, err := excelize.OpenReader(bytes.NewReader(compressed), excelize.Options{
		UnzipSizeLimit: maxArchiveBytes, UnzipXMLSizeLimit: maxArchiveBytes, ShortDatePattern: "yyyy-mm-dd",
	})
	if err != nil {
		return errUnreadableWorkbook(err)
	}
	defer workbook.Close()
	var skippedHeaders []string // the header of the first sheet that has no content column
	found := false
	for _, name := range workbook.GetSheetList() {
		s := worksheet{File: f, workbook: workbook, name: name, state: lifecycleOfHeading(name)}
		if visible, _ := workbook.GetSheetVisible(name); !visible {
			f.ignore("the hidden sheet " + name)
			continue
		}
		if err := s.load(); err != nil {
			return errUnreadableWorkbook(err)
		}
		if s.score == 0 {
			f.ignore("the sheet " + name)
			skippedHeaders = append(skippedHeaders, s.names...)
			continue
		}
		found = true
		if err := s.read(); err != nil || f.stopped {
			return err
		}
	}
	if !found {
		return f.errNoContent(skippedHeaders)
	}
	return nil
}

// worksheet holds the formatted and the raw value of each cell of one sheet.
type worksheet struct {
	*File
	tableHeader
	workbook       *excelize.File
	name           string
	state          lifecycle // the state that the sheet's name implies for every row
	formatted, raw [][]string
	uses1904Epoch  bool
	strikeByStyle  map[int]bool // whether a style id has strikethrough
}

func (s *worksheet) load() (err error) {
	if s.formatted, err = s.workbook.GetRows(s.name); err != nil {
		return err
	}
	for i, cells := range s.formatted {
		for j := range cells {
			cells[j] = strings.TrimSpace(cells[j])
		}
		if i <= maxTitleLines {
			s.tableHeader = s.selectHeader(s.tableHeader, i+1, cells)
		}
	}
	if s.score == 0 {
		return nil
	}
	if s.raw, err = s.workbook.GetRows(s.name, excelize.Options{RawCellValue: true}); err != nil {
		return err
	}
	properties, err := s.workbook.GetWorkbookProps()
	s.uses1904Epoch = properties.Date1904 != nil && *properties.Date1904
	s.strikeByStyle = map[int]bool{}
	return err
}

func (s *worksheet) read() error {
	if err := s.checkHeader(s.tableHeader); err != nil {
		return err
	}
	if s.line > 1 {
		s.ignore("lines above the header")
	}
	for i := s.line; i < len(s.formatted); i++ {
		s.restoreValues(i)
	}
	if err := s.fillMergedCells(); err != nil {
		return errUnreadableWorkbook(err)
	}
	for i := s.line; i < len(s.formatted) && !s.stopped; i++ {
		location := fmt.Sprintf("%s, row %d", s.name, i+1)
		r, err := s.recordFromCells(s.tableHeader, s.formatted[i])
		if r == nil && err == nil {
			continue
		}
		if err == nil {
			r, err = s.applyFormatting(r, i)
		}
		if err != nil {
			s.emit(importer.Row{Location: location, Err: err})
		} else {
			s.emitRecord(location, r)
		}
	}
	return nil
}

// dateFields lists the fields whose cells may be displayed as 3/4/26 but are stored as a date serial.
var dateFields = []string{"created_at", "updated_at", "captured_at", "valid_from", "valid_to", "due_at", "deleted", "archived", "done"}

// minDateSerial, a day in 1982, distinguishes a date from a time of day or a number of hours.
const minDateSerial = 30_000

// formattedDate distinguishes a cell that is formatted as a date from one that is formatted as an amount.
var formattedDate = lazyregexp.New(`(?i)\d[-/]\d|^\d\d?\.\d\d?\.\d|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)`)

// restoreValues replaces formatted values in row that round a number or make a date ambiguous.
func (s *worksheet) restoreValues(row int) {
	if row >= len(s.raw) {
		return
	}
	formatted, raw := s.formatted[row], s.raw[row]
	for i := range min(len(formatted), len(raw), len(s.names)) {
		number, err := strconv.ParseFloat(raw[i], 64)
		if _, isBoolean := booleanWords[strings.ToLower(formatted[i])]; err != nil || isBoolean && number <= 1 && s.lookupColumn(s.names[i]).field != "confidence" {
			continue
		}
		field := s.lookupColumn(s.names[i]).field
		if field == "confidence" {
			formatted[i] = strconv.FormatFloat(number, 'g', 15, 64) // Excel keeps 15 digits
		}
		k := s.lookupColumn(s.names[i])
		isDate := slices.Contains(dateFields, field) || number > minDateSerial && (k.impliesCreated || k.isDeadline && formattedDate().MatchString(formatted[i]))
		if isDate && formatted[i] != raw[i] {
			formatted[i] = cmp.Or(s.formatDateSerial(number), raw[i])
		}
	}
}

// formatDateSerial formats days as a date, or returns "" if it is outside Excel's calendar.
func (s *worksheet) formatDateSerial(days float64) string {
	const maxDateSerial = 2958465
	date, err := excelize.ExcelDateToTime(days, s.uses1904Epoch)
	switch {
	case err != nil || days > maxDateSerial:
		return ""
	case days == math.Trunc(days):
		return date.Format(time.DateOnly)
	}
	return date.Round(time.Second).Format(time.DateTime)
}

// fillMergedCells copies the value of a merged cell, such as a shared status, to every row that it spans.
func (s *worksheet) fillMergedCells() error {
	merges, err := s.workbook.GetMergeCells(s.name, true)
	for _, merge := range merges {
		column, top, topErr := excelize.CellNameToCoordinates(merge.GetStartAxis())
		_, bottom, bottomErr := excelize.CellNameToCoordinates(merge.GetEndAxis())
		if topErr != nil || bottomErr != nil || top <= s.line || top > len(s.formatted) || column > len(s.formatted[top-1]) {
			continue
		}
		for row := top; row < min(bottom, len(s.formatted)); row++ {
			if countNonEmpty(s.formatted[row]) == 0 {
				continue
			}
			for len(s.formatted[row]) < column {
				s.formatted[row] = append(s.formatted[row], "")
			}
			s.formatted[row][column-1] = s.formatted[top-1][column-1]
		}
	}
	return err
}

// applyFormatting returns r with the state implied by the sheet's name or by strikethrough in its content cell.
func (s *worksheet) applyFormatting(r record, row int) (record, error) {
	if s.state == stateEnded {
		r = r.set("archived", "true")
	}
	content := r.field("content")
	if content.value == nil {
		return r.set("content", ""), nil
	}
	cell, _ := excelize.CoordinatesToCellName(slices.Index(s.names, content.name)+1, row+1)
	text, err := s.stripStrikethrough(cell, content.text())
	switch {
	case err != nil:
		return nil, errUnreadableWorkbook(err)
	case text == content.text():
		return r, nil
	case text == "":
		return r.set("deleted", "true"), nil
	}
	return r.set("content", text), nil
}

// markdown.StripStrikethrough returns text, the value of cell, without its struck-through runs.
func (s *worksheet) stripStrikethrough(cell, text string) (string, error) {
	id, err := s.workbook.GetCellStyle(s.name, cell)
	if err != nil {
		return "", err
	}
	struck, known := s.strikeByStyle[id]
	if !known {
		style, err := s.workbook.GetStyle(id)
		struck = err == nil && style.Font != nil && style.Font.Strike
		s.strikeByStyle[id] = struck
	}
	runs, err := s.workbook.GetCellRichText(s.name, cell)
	if len(runs) == 0 {
		runs = []excelize.RichTextRun{{Text: text}}
	}
	var kept strings.Builder
	whole := true
	for _, run := range runs {
		if run.Font == nil && struck || run.Font != nil && run.Font.Strike {
			whole = false
		} else {
			kept.WriteString(run.Text)
		}
	}
	if whole {
		return text, err
	}
	return strings.Join(strings.Fields(kept.String()), " "), err
}
