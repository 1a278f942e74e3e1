package parse

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/textfile"
)

// Options configures what cannot be detected from a file's contents.
type Options struct {
	// Name is the file name. Its extension is a format hint.
	Name string
	// Path is the absolute path of the file or directory, if it has one.
	Path string
	// DateOrder is "dmy" or "mdy", for dates such as 03/04/2026.
	DateOrder string
	// Agent is the import's target agent. If its workspace is *, each user of a Mem0 export gets a workspace.
	Agent string
	// Source, if set, replaces Path as the identity of the file or directory, and is the namespace of its ids.
	Source string
	// Encoding, if set, decodes text that is not Unicode.
	Encoding encoding.Encoding
	// Columns maps a field name to the column that contains it. See ParseColumns.
	Columns map[string]string
	// Ignore lists the columns to skip.
	Ignore []string
}

// File parses one file or directory. Format, Ignored and Warnings are complete once all rows have been read.
type File struct {
	Format string
	Options

	// relativePath is the path of the current file within the imported directory, or "".
	relativePath string
	columnCache  columnCache
	pagination   pagination
	owners       ownerRegistry
	// wrapper has the members of the JSON object that encloses the current list of memories.
	wrapper wrapper
	ignored map[string]bool
	yield   func(importer.Row, error) bool
	stopped bool
}

// Ignored returns the sorted names of the columns, fields and kinds of line that were skipped.
func (f *File) Ignored() []string { return slices.Sorted(maps.Keys(f.ignored)) }

// Warnings returns a message if the file is only a part of a paginated export.
func (f *File) Warnings() []string { return f.pagination.warnings() }

func (f *File) ignore(name string) {
	if f.ignored == nil {
		f.ignored = map[string]bool{}
	}
	if len(f.ignored) < 200 {
		f.ignored[strings.Clone(name[:min(len(name), 100)])] = true
	}
}

// emit yields row, and reports whether the consumer accepts more rows.
func (f *File) emit(row importer.Row) bool {
	if f.relativePath != "" {
		row.Location = f.relativePath + ", " + row.Location
	}
	f.setOrigin(&row)
	f.stopped = f.stopped || !f.yield(row, nil)
	return !f.stopped
}

func (f *File) newRowIterator(read func() error) iter.Seq2[importer.Row, error] {
	return func(yield func(importer.Row, error) bool) {
		f.yield = yield
		err := read()
		if err == nil {
			err = f.checkColumnsFound()
		}
		if err != nil && !f.stopped {
			yield(importer.Row{}, err)
		}
	}
}

// Rows detects the format of r and yields its memories.
func (f *File) Rows(r io.Reader) iter.Seq2[importer.Row, error] {
	return f.newRowIterator(func() error { return f.read(f.Name, r) })
}

var errEmpty = apierror.Invalid("the file is empty.")

func (f *File) read(name string, r io.Reader) error {
	if f.Path != "" || f.Source != "" {
		f.emit(importer.Row{IsFileMarker: true})
	}
	raw := bufio.NewReader(r)
	magic, _ := raw.Peek(4) // a read error is returned again by the next read
	switch {
	case bytes.HasPrefix(magic, []byte("PK\x03\x04")):
		return f.readArchive(raw)
	case bytes.HasPrefix(magic, []byte("\xd0\xcf\x11\xe0")):
		return apierror.Invalid("this is an old or password-protected workbook. Save it as .xlsx without a password, or as CSV UTF-8.")
	case f.Encoding != nil:
		return f.readText(name, textfile.Decode(f.Encoding.NewDecoder().Reader(raw)))
	}
	return f.readText(name, textfile.Decode(raw))
}

func (f *File) readText(name string, text *bufio.Reader) error {
	peeked, _ := text.Peek(text.Size())
	start := bytes.TrimSpace(peeked)
	extension := strings.ToLower(filepath.Ext(name))
	switch {
	case len(start) == 0 && text.Buffered() < text.Size():
		return errEmpty
	case bytes.IndexByte(start, 0) >= 0 || bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return apierror.Invalid("the file contains a NUL byte or is compressed, so it is not text. Pass JSON Lines, JSON, CSV, .xlsx or Markdown.")
	case extension == ".md" || extension == ".markdown" || isRulesFile(name):
		return f.readMarkdown(text)
	case isJSONDocument(start):
		return f.readJSON(text)
	}
	if body := skipComments(start); bytes.HasPrefix(body, []byte("{")) {
		if isJSONDocument(body) {
			return apierror.Invalid("a comment or a ``` fence precedes the JSON. Remove it, and any after the JSON.")
		}
		return f.readJSONLines(text)
	}
	header := f.findHeader(peeked)
	if header.score == 0 && len(start) == text.Size() && !bytes.ContainsAny(start, "\r\n") {
		return apierror.New(apierror.LimitExceeded, "line 1 is too long to be a header. Check that this is the right file.")
	}
	isTable := extension == ".csv" || header.score > 0 && len(header.names) > 1
	isProse := extension == ".txt" && header.score == 0 && !bytes.ContainsRune(start, '\t')
	if !isTable && (isProse || looksLikeMarkdown(start)) {
		return f.readMarkdown(text)
	}
	return f.readCSV(text, header)
}

// forEachLine calls visit for each line of r, until visit fails or the consumer stops.
func (f *File) forEachLine(r io.Reader, visit func(textfile.Line) error) error {
	for line, err := range textfile.Lines(r) {
		if err == nil && !utf8.Valid(line.Text) {
			err = apierror.Invalid("line %d is not UTF-8, and its encoding cannot be detected. "+
				"Save the file as UTF-8, or name its encoding, as in option 'encoding' windows-1252.", line.Number)
		}
		if err == nil {
			err = visit(line)
		}
		if err != nil || f.stopped {
			return err
		}
	}
	return nil
}
