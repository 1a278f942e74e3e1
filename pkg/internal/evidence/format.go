// Package evidence writes exports, and verifies exports and live stores.
// It only reads from a store, and shares no state with the service.
//
// Writer produces an export. Export.Verify and StoreVerifier.Verify check hash chains, commitments and erasures, optionally against a
// checkpoint's ExpectedHeads, and return a *ledger.Break for the first violation. docs/ledger-format.md specifies the file.
package evidence

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// exportFormat is the newest version of the export file. Version 2 adds the lines that list holds, and 3 walls, receipts and backups.
const exportFormat = 3

// Hold is a legal hold in an export that does not include the admin ledger.
type Hold struct {
	Scope memory.Scope `json:"scope"`
	// Since is when the hold was set in its original store. The hold's id is derived from it and Scope.
	Since        time.Time `json:"since"`
	Released     bool      `json:"released,omitzero"`
	Reason       string    `json:"reason,omitzero"`
	ReasonErased bool      `json:"reason_erased,omitzero"`
}

// Wall is an active wall in an export that does not include the admin ledger.
type Wall struct {
	Person string       `json:"person"`
	Scope  memory.Scope `json:"scope"`
	Since  time.Time    `json:"since"`
}

// line is any line of an export: the preamble, a hold, a wall, an entry, a ledger's head, a receipt or the trailer.
type line struct {
	Format    int       `json:"memanto_export,omitzero"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	// Scope is the requested scope of the export.
	Scope memory.Scope `json:"scope,omitzero"`
	// Backup requests that keys and walls be restored too.
	Backup bool `json:"backup,omitzero"`

	Header header `json:"header,omitzero"`
	Hash   string `json:"hash,omitzero"`
	Body   body   `json:"body,omitzero"`

	Wall    *Wall          `json:"wall,omitzero"`
	Receipt jsontext.Value `json:"receipt,omitzero"`
	Hold    *Hold          `json:"hold,omitzero"`
	Head    *head          `json:"head,omitzero"`
	End     *Totals        `json:"end,omitzero"`
}

type head struct {
	Agent string `json:"agent_id"`
	ledger.Position
}

// Totals counts the items written so far. The final counts are the export's trailer.
type Totals struct {
	Ledgers  int `json:"ledgers"`
	Entries  int `json:"entries"`
	Holds    int `json:"holds,omitzero"`
	Walls    int `json:"walls,omitzero"`
	Receipts int `json:"receipts,omitzero"`
}

// header is an entry's hashed bytes, which an export shows as an object of strings.
type header string

func (h header) MarshalJSONTo(enc *jsontext.Encoder) error {
	err := enc.WriteToken(jsontext.BeginObject)
	for name, value := range (&ledger.Entry{Encoded: string(h)}).Attributes() {
		err = errors.Join(err, enc.WriteToken(jsontext.String(name)), enc.WriteToken(jsontext.String(value)))
	}
	return errors.Join(err, enc.WriteToken(jsontext.EndObject))
}

var errInvalidHeader = errors.New("the header is not an object of one-line strings")

func (h *header) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if token, err := dec.ReadToken(); err != nil || token.Kind() != '{' {
		return errInvalidHeader
	}
	encoded := make([]byte, 0, 768)
	for dec.PeekKind() != '}' {
		for _, separator := range [...]byte{'=', '\n'} {
			quoted, err := dec.ReadValue()
			start := len(encoded)
			if err == nil {
				encoded, err = jsontext.AppendUnquote(encoded, quoted)
			}
			// A separator inside a name or value would let two different objects have the same hash.
			if err != nil || bytes.IndexByte(encoded[start:], '\n') >= 0 || bytes.IndexByte(encoded[start:], separator) >= 0 {
				return errInvalidHeader
			}
			encoded = append(encoded, separator)
		}
	}
	attributes := strings.SplitAfter(string(encoded), "\n")
	slices.SortFunc(attributes, strings.Compare) // no name starts with another, so lines sort as names do
	*h = header(strings.Join(attributes, ""))
	_, err := dec.ReadToken()
	return err
}

type text struct {
	Salt  string `json:"salt"`
	Value string `json:"value"`
}

// body is an entry's text by field name.
type body map[string]text

func lineOf(e *ledger.Entry) line {
	l := line{Header: header(e.Encoded), Hash: e.Hash, Body: body{}}
	for f := range e.Present().All() {
		l.Body[f.String()] = text(e.Body[f])
	}
	return l
}

func (l *line) entry() (*ledger.Entry, error) {
	e, err := ledger.Decode(string(l.Header), l.Hash)
	if err != nil {
		return nil, err
	}
	for name, value := range l.Body {
		f, ok := ledger.ParseField(name)
		if !ok {
			return nil, fmt.Errorf("%w: its body has an unknown field", ledger.ErrMalformed)
		}
		e.Body[f] = ledger.Text(value)
	}
	return e, nil
}

// IsExport reports whether a file's first bytes are those of an export.
func IsExport(start []byte) bool {
	first, _, _ := bytes.Cut(bytes.TrimSpace(start), []byte("\n"))
	var preamble struct {
		Format jsontext.Value `json:"memanto_export"`
		Header struct {
			PrevHash string `json:"prev_hash"`
		} `json:"header"`
	}
	return json.Unmarshal(first, &preamble) == nil && (preamble.Format != nil || preamble.Header.PrevHash != "")
}

// Writer writes an export. Without Close, the export has no trailer and fails verification.
type Writer struct {
	out     *bufio.Writer
	encoder *jsontext.Encoder
	totals  Totals
}

// NewWriter starts an export of the ledgers in scope.
func NewWriter(w io.Writer, scope memory.Scope, now time.Time, holds []Hold) (*Writer, error) {
	writer := ResumeWriter(w, Totals{})
	preamble := newPreamble(scope, now)
	err := writer.write(preamble)
	for i := range holds {
		err = errors.Join(err, writer.write(line{Hold: &holds[i]}))
	}
	writer.totals.Holds = len(holds)
	return writer, err
}

// NewBackup starts an export that will include the admin ledger and every receipt.
func NewBackup(w io.Writer, scope memory.Scope, now time.Time) (*Writer, error) {
	writer, preamble := ResumeWriter(w, Totals{}), newPreamble(scope, now)
	preamble.Backup = true
	return writer, writer.write(preamble)
}

func newPreamble(scope memory.Scope, now time.Time) line {
	return line{Format: exportFormat, CreatedAt: now.UTC().Truncate(time.Second), Scope: scope}
}

// ResumeWriter continues a paused export. totals is the result of Pause.
func ResumeWriter(w io.Writer, totals Totals) *Writer {
	out := bufio.NewWriterSize(w, 64<<10)
	return &Writer{out: out, encoder: jsontext.NewEncoder(out, json.Deterministic(true)), totals: totals}
}

// Pause flushes the output, and returns the totals for ResumeWriter.
func (w *Writer) Pause() (Totals, error) { return w.totals, w.out.Flush() }

func (w *Writer) write(l line) error { return json.MarshalEncode(w.encoder, &l) }

// Entry writes the next entry of the current ledger.
func (w *Writer) Entry(e *ledger.Entry) error {
	w.totals.Entries++
	return w.write(lineOf(e))
}

// EndLedger ends the ledger of agent, whose head is at.
func (w *Writer) EndLedger(agent string, at ledger.Position) error {
	w.totals.Ledgers++
	return w.write(line{Head: &head{Agent: agent, Position: at}})
}

// Wall writes wall. Call it between ledgers.
func (w *Writer) Wall(wall Wall) error {
	w.totals.Walls++
	return w.write(line{Wall: &wall})
}

// Receipt writes the next receipt, between ledgers.
func (w *Writer) Receipt(r *receipt.Receipt) error {
	row, err := r.Row()
	if err != nil {
		return err
	}
	w.totals.Receipts++
	return w.write(line{Receipt: row.Data})
}

// Close writes the trailer and flushes the output.
func (w *Writer) Close() error { return errors.Join(w.write(line{End: &w.totals}), w.out.Flush()) }
