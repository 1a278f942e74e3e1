package parse

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/params"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/textfile"
)

// wrapperLists has the member names under which exports store their list of memories.
var wrapperLists = []string{"memories", "results", "items", "data", "records", "rows", "entities", "relations"}

// isJSONDocument reports whether a file starts as an array, as an object
// spread over lines, or as an object that wraps a list.
func isJSONDocument(start []byte) bool {
	dec := jsontext.NewDecoder(bytes.NewReader(start))
	switch token, _ := dec.ReadToken(); token.Kind() {
	case '[':
		return strings.ContainsRune(`{]"[`, rune(dec.PeekKind()))
	case '{':
	default:
		return false
	}
	isWrapper := false
	for dec.PeekKind() == '"' {
		token, _ := dec.ReadToken()
		name := token.String()
		if fieldMappings()[normalizeName(name)].field == "content" {
			isWrapper = false
			break
		}
		isWrapper = isWrapper || slices.Contains(wrapperLists, normalizeName(name)) && dec.PeekKind() == '['
		if dec.SkipValue() != nil {
			break
		}
	}
	first, _, _ := bytes.Cut(start, []byte("\n"))
	first = bytes.TrimSpace(first)
	return isWrapper || bytes.ContainsAny(first[len(first)-1:], "{[") || bytes.HasSuffix(first, []byte(",")) && !bytes.HasSuffix(first, []byte("},"))
}

// isComment reports whether line is a comment or a code fence, as around a file copied from a chat.
func isComment(line []byte) bool {
	return bytes.HasPrefix(line, []byte("#")) || bytes.HasPrefix(line, []byte("//")) || bytes.HasPrefix(line, []byte("```"))
}

func skipComments(start []byte) []byte {
	for line := range bytes.Lines(start) {
		if text := bytes.TrimSpace(line); len(text) > 0 && !isComment(text) {
			break
		}
		start = start[len(line):]
	}
	return bytes.TrimSpace(start)
}

func (f *File) readJSONLines(r io.Reader) error {
	f.Format = "JSON Lines"
	dec := jsontext.NewDecoder(bytes.NewBuffer(nil))
	return f.forEachLine(r, func(line textfile.Line) error {
		text := bytes.Trim(line.Text, " \t,\ufeff\x1a")
		if isComment(text) {
			return nil
		}
		// Concatenating files that lack a final newline leaves two objects on one line.
		location := fmt.Sprint("line ", line.Number)
		dec.Reset(bytes.NewBuffer(text))
		for {
			value, err := dec.ReadValue()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				f.emit(newInvalidJSONRow(location, err))
				return nil
			}
			f.emitValue(location, value)
		}
	})
}

// emitValue emits value, which is an object or a string of content. It reports whether to continue.
func (f *File) emitValue(location string, value jsontext.Value) bool {
	if value.Kind() == '"' {
		text, _ := params.Scalar(value)
		return f.emit(f.parseRow(location, record{}.set("content", text)))
	}
	var members object
	if err := json.Unmarshal(value, &members); err != nil || members == nil {
		return f.emit(newInvalidJSONRow(location, err))
	}
	r := f.newRecord(members)
	if r.has("relationship") && r.has("source") && r.has("target", "destination") && r.field("content").value == nil {
		f.ignore("Mem0's graph relations") // they are derived from its memories, and have no user
		return true
	}
	return f.emitRecord(location, r)
}

func newInvalidJSONRow(location string, err error) importer.Row {
	return importer.Row{Location: location, Err: apierror.Invalid("this is not one JSON object%s. Correct the syntax.", describeSyntaxError(err))}
}

func describeSyntaxError(err error) string {
	if syntaxErr, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf(" (%.100v)", syntaxErr.Err)
	}
	return ""
}

// lineTracker is a reader that counts lines for a decoder, and fails if the decoder buffers more than one record.
type lineTracker struct {
	io.Reader
	uncounted []byte // bytes read but not yet counted by lineAt
	offset    int64
	line      int
}

var errLongRecord = errors.New("JSON record exceeds textfile.MaxRecord")

func (m *lineTracker) Read(p []byte) (int, error) {
	if len(m.uncounted) > textfile.MaxRecordBytes {
		return 0, errLongRecord
	}
	n, err := m.Reader.Read(p[:min(len(p), 32<<10)])
	m.uncounted = append(m.uncounted, p[:n]...)
	return n, err
}

// lineAt returns the line number of offset. Offsets must not decrease between calls.
func (m *lineTracker) lineAt(offset int64) int {
	consumed := int(min(max(offset-m.offset, 0), int64(len(m.uncounted))))
	m.line += bytes.Count(m.uncounted[:consumed], []byte("\n"))
	m.uncounted, m.offset = m.uncounted[consumed:], m.offset+int64(consumed)
	return m.line
}

// jsonParser parses the top-level values of a JSON file.
type jsonParser struct {
	*File
	in    *lineTracker
	dec   *jsontext.Decoder
	count int
}

func (f *File) readJSON(r io.Reader) (err error) {
	f.Format = "JSON"
	d := jsonParser{File: f, in: &lineTracker{Reader: r, line: 1}}
	for d.dec = jsontext.NewDecoder(d.in); err == nil && !f.stopped; {
		if d.dec.PeekKind() == '{' {
			err = d.readObject()
		} else {
			err = d.readArray()
		}
	}
	switch syntaxErr, isSyntax := errors.AsType[*jsontext.SyntacticError](err); {
	case errors.Is(err, errLongRecord):
		return apierror.New(apierror.LimitExceeded, "the value after line %d exceeds 1 MiB. Check that this is the right file.", d.in.line)
	case isSyntax:
		return apierror.Invalid("line %d is not valid JSON%s. Correct the syntax.", d.in.lineAt(syntaxErr.ByteOffset), describeSyntaxError(err))
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}

func (d *jsonParser) nextLocation(offset int64) string {
	d.count++
	return fmt.Sprintf("line %d (item %d)", d.in.lineAt(offset), d.count)
}

func (d *jsonParser) readArray() error {
	if token, err := d.dec.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '[' {
		return apierror.Invalid("line %d is neither an object nor a list of memories. Remove it.", d.in.lineAt(d.dec.InputOffset()))
	}
	for d.dec.PeekKind() != ']' {
		value, err := d.dec.ReadValue()
		if err != nil || !d.emitValue(d.nextLocation(d.dec.InputOffset()-int64(len(value))), value) {
			return err
		}
	}
	_, err := d.dec.ReadToken()
	return err
}

// readObject reads either one memory, or a wrapper object that contains lists of memories.
func (d *jsonParser) readObject() error {
	if _, err := d.dec.ReadToken(); err != nil {
		return err
	}
	start, before := d.dec.InputOffset(), d.count
	var members record
	isWrapper := false
	for d.dec.PeekKind() != '}' && !d.stopped {
		token, err := d.dec.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		isList := d.dec.PeekKind() == '['
		switch {
		case isList && slices.Contains(wrapperLists, normalizeName(name)) && !members.has("content", "memory"):
			isWrapper = true
			err = d.readArray()
		case isList && isWrapper:
			d.ignore(name)
			err = d.skipList()
		default:
			var value jsontext.Value
			value, err = d.dec.ReadValue()
			members = d.appendMember(members, name, value.Clone())
			d.wrapper.addMember(name, value)
		}
		if err != nil {
			return err
		}
	}
	if _, err := d.dec.ReadToken(); err != nil {
		return err
	}
	if !isWrapper {
		d.emitRecord(d.nextLocation(start), members)
		return nil
	}
	if members.field("agent_id").value != nil { // ignoring it could store the memories in the wrong matter
		return apierror.Invalid("agent_id is outside the list of memories. Put it in each memory, or remove it and use option 'agent'.")
	}
	if err := d.checkWrapperLifecycle(members); err != nil {
		return err
	}
	d.pagination.addPage(members, d.count-before)
	for _, m := range members {
		d.ignore(m.name)
	}
	return nil
}

// skipList skips an array of any length, such as OpenMemory's history.
func (d *jsonParser) skipList() error {
	_, err := d.dec.ReadToken()
	for err == nil && d.dec.PeekKind() != ']' {
		err = d.dec.SkipValue()
		d.in.lineAt(d.dec.InputOffset())
	}
	if err == nil {
		_, err = d.dec.ReadToken()
	}
	return err
}
