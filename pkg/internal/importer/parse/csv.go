package parse

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/textfile"
)

var errNoHeader = apierror.Invalid("the format is not recognised. " +
	"Pass JSON Lines, JSON with nothing before it, Markdown, or a table whose header has a column named content.")

// csvParser parses CSV one row at a time. Given a whole file, encoding/csv would let one stray quote consume all later rows.
type csvParser struct {
	*File
	csvHeader

	pending []byte // the lines of a row with an unclosed quoted cell
	start   int
}

func (f *File) readCSV(r io.Reader, h csvHeader) error {
	if h.score == 0 && len(h.names) > 0 && len(strings.Fields(h.names[0])) < 5 {
		return f.errNoContent(h.names)
	}
	if h.score == 0 {
		return errNoHeader
	}
	f.Format = "CSV"
	s := csvParser{File: f, csvHeader: h}
	if err := f.forEachLine(r, s.readLine); err != nil {
		return err
	}
	if s.pending != nil {
		return s.errUnclosedQuote()
	}
	return nil
}

func (s *csvParser) errUnclosedQuote() error {
	return apierror.Invalid("line %d opens a quote that is never closed. Close it, and write a quote inside a cell twice.", s.start)
}

func splitCells(row []byte, delimiter rune, lazy bool) ([]string, error) {
	r := csv.NewReader(bytes.NewReader(row))
	r.Comma, r.LazyQuotes, r.TrimLeadingSpace = delimiter, lazy, delimiter != '\t'
	cells, err := r.Read()
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells, err
}

// csvHeader is a header row and its cell delimiter.
type csvHeader struct {
	tableHeader
	delimiter rune
}

func (f *File) findHeader(start []byte) (best csvHeader) {
	for line, err := range textfile.Lines(bytes.NewReader(start)) {
		if err != nil || line.Number > maxTitleLines+1 {
			break
		}
		for _, delimiter := range ",;\t|" {
			names, _ := splitCells(line.Text, delimiter, true)
			next := f.selectHeader(best.tableHeader, line.Number, names)
			if next.line != best.line || !slices.Equal(next.names, best.names) {
				best = csvHeader{next, delimiter}
			}
		}
	}
	return best
}

func (s *csvParser) readLine(line textfile.Line) error {
	switch {
	case s.pending == nil && (len(bytes.Trim(line.Text, " \t,;|\x1a")) == 0 || isFence(line.Text)):
		return nil
	case line.Number < s.line:
		s.ignore("lines above the header")
		return nil
	case line.Number == s.line:
		return s.checkHeader(s.tableHeader)
	case s.pending == nil && commentedRow().Match(line.Text):
		s.ignore("lines that are commented out")
		return nil
	case s.pending == nil && hashedWord().Match(line.Text) && s.lookupColumn(s.names[0]).field == "content":
		rowErr := apierror.Invalid("it starts with #, so it may be commented out. Remove the line, or put its first cell in quotes.")
		s.emit(importer.Row{Location: fmt.Sprint("line ", line.Number), Err: rowErr})
		return nil
	}
	cells, err := s.appendLine(line)
	if cells != nil {
		s.emitCells(cells)
	}
	return err
}

var (
	commentedRow = lazyregexp.New(`^\s*(#+|//) `)
	hashedWord   = lazyregexp.New(`^\s*(#|//)\pL`)
)

// isFence reports whether line is a code fence: backticks and at most one word. A memory may also start with backticks.
func isFence(line []byte) bool {
	const separators = " \t,;|"
	return bytes.HasPrefix(line, []byte("```")) && !bytes.ContainsAny(bytes.TrimRight(bytes.TrimLeft(line, "`"), separators), separators+"`")
}

// appendLine adds line to the current row. It returns the row's cells, or nil if a quote is still open.
func (s *csvParser) appendLine(line textfile.Line) ([]string, error) {
	continued := s.pending != nil
	if continued {
		s.pending = append(s.pending, '\n')
	} else {
		s.start = line.Number
	}
	if s.pending = append(s.pending, line.Text...); len(s.pending) > textfile.MaxRecordBytes {
		return nil, s.errUnclosedQuote()
	}
	if continued && !bytes.Contains(bytes.ReplaceAll(line.Text, []byte(`""`), nil), []byte(`"`)) {
		return nil, nil
	}
	cells, err := splitCells(s.pending, s.delimiter, false)
	if errors.Is(err, csv.ErrBareQuote) && !continued { // an inch mark, or an unescaped quote
		cells, err = splitCells(s.pending, s.delimiter, true)
	} else if _, closing := splitCells(append(s.pending, '"'), s.delimiter, false); err != nil && closing == nil {
		return nil, nil
	}
	if s.pending = nil; err != nil {
		return nil, apierror.Invalid("line %d has a stray quote. Put the whole cell in quotes, and write a quote inside it twice.", s.start)
	}
	return cells, nil
}

func (s *csvParser) emitCells(cells []string) {
	location := fmt.Sprint("line ", s.start)
	r, err := s.recordFromCells(s.tableHeader, cells)
	if r != nil && len(cells) == 1 && len(s.names) > 2 {
		err = apierror.Invalid("it has one cell where the header has %d, so it may be a note or a total. Remove it, or add the empty cells.", len(s.names))
	}
	if err != nil {
		s.emit(importer.Row{Location: location, Err: err})
	} else if r != nil {
		s.emitRecord(location, r)
	}
}
