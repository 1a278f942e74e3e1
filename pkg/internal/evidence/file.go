package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/textfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Export is an export file.
type Export struct {
	// Open returns the file from its start.
	Open func() (io.Reader, error)
	// Once is true for a pipe, which can be read only once.
	Once bool
	// AllowQuarantined permits missing text in quarantined memories, as in ledger.Chain.
	AllowQuarantined bool
	// AllowGaps truncates an agent's ledger at a gap, and reports that in Report.Gaps instead of failing.
	AllowGaps bool
}

// Verify checks every hash chain in the export, and that each ledger contains its position in expectedHeads.
// An integrity violation is a *ledger.Break. visit, if set, is called with each valid entry.
func (x Export) Verify(expectedHeads ExpectedHeads, visit func(*ledger.Entry) error) (Report, error) {
	c := newVerification(expectedHeads)
	for e, err := range x.verifiedEntries(c) {
		if err == nil && visit != nil {
			err = visit(e)
		}
		if err != nil {
			return c.Report, err
		}
	}
	c.ErasuresChecked = len(c.tombstones) == 0 || !x.Once
	if len(c.tombstones) > 0 && !x.Once {
		for e, err := range x.Entries() {
			if err == nil {
				err = c.checkErased(e)
			}
			if err != nil {
				return c.Report, err
			}
		}
	}
	return c.Report, nil
}

// Entries yields the export's entries, ledger by ledger, each checked against the one before.
func (x Export) Entries() iter.Seq2[*ledger.Entry, error] {
	return x.verifiedEntries(newVerification(nil))
}

func (x Export) verifiedEntries(c *verification) iter.Seq2[*ledger.Entry, error] {
	return func(yield func(*ledger.Entry, error) bool) {
		file, err := x.Open()
		if err != nil {
			yield(nil, err)
			return
		}
		r := exportReader{verification: c, allowQuarantined: x.AllowQuarantined, allowGaps: x.AllowGaps}
		for l, err := range textfile.Lines(textfile.Decode(file)) {
			var e *ledger.Entry
			if err == nil && len(bytes.TrimSpace(l.Text)) > 0 {
				e, err = r.readLine(l)
			}
			if (e != nil || err != nil) && !yield(e, err) || err != nil {
				return
			}
		}
		if r.format == 0 {
			yield(nil, errNotExport)
		} else if !r.ended {
			yield(nil, r.newBreak("the export is cut off here"))
		}
	}
}

var errNotExport = apierror.Invalid("this is not an export: its first line lacks memanto_export. Create one with: memanto-mcp export")

// exportReader parses and validates the lines of an export.
type exportReader struct {
	*verification
	chain                       *ledger.Chain // the current ledger
	format                      int           // 0 until the first line is read
	ended                       bool
	allowQuarantined, allowGaps bool
	gap                         *Gap // in the current ledger
	lastReceipt                 string
}

// newBreak returns a *ledger.Break at the reader's current position.
func (r *exportReader) newBreak(format string, args ...any) error {
	if r.chain == nil {
		return &ledger.Break{Problem: fmt.Sprintf(format, args...)}
	}
	return r.chain.NewBreak(r.chain.Head.Seq+1, format, args...)
}

func (r *exportReader) readLine(raw textfile.Line) (*ledger.Entry, error) {
	if r.format == 0 {
		return nil, r.readPreamble(raw.Text)
	}
	var l line
	switch err := json.Unmarshal(raw.Text, &l, json.RejectUnknownMembers(true)); {
	case err != nil: // its message could quote memory text
		return nil, r.newBreak("line %d is altered or cut off: it is not a line of an export", raw.Number)
	case r.ended || l.Format != 0:
		return nil, r.newBreak("line %d comes after the export's end, or starts another", raw.Number)
	case l.Header != "":
		return r.readEntry(&l, raw.Number)
	case l.Hold != nil && r.format >= 2 && !l.Hold.Since.IsZero():
		r.Holds = append(r.Holds, *l.Hold)
		return nil, nil
	case l.Wall != nil && r.format >= 3 && !l.Wall.Since.IsZero():
		r.Walls = append(r.Walls, *l.Wall)
		return nil, nil
	case l.Receipt != nil && r.format >= 3 && r.chain == nil:
		return nil, r.readReceipt(l.Receipt, raw.Number)
	case l.Head != nil && r.gap != nil:
		r.closeGap()
		return nil, nil
	case l.Head != nil:
		return nil, r.closeLedger(l.Head)
	case l.End == nil || r.chain != nil || *l.End != Totals{r.Ledgers, r.Entries, len(r.Holds), len(r.Walls), r.Receipts}:
		return nil, r.newBreak("removed: the counts on line %d are not those of the ledgers before it", raw.Number)
	}
	r.ended = true
	// The scope in the first line is unsigned, so it cannot justify the absence of a ledger that a checkpoint has.
	return nil, r.end(memory.Everything)
}

func (r *exportReader) readPreamble(text []byte) error {
	var preamble struct {
		Format    int          `json:"memanto_export"`
		CreatedAt string       `json:"created_at"`
		Scope     memory.Scope `json:"scope"`
		Backup    bool         `json:"backup"`
	}
	switch err := json.Unmarshal(text, &preamble); {
	case preamble.Format > exportFormat:
		return fmt.Errorf("export format %d: %w", preamble.Format, ledger.ErrNewerFormat)
	case err != nil || preamble.Format < 1:
		return errNotExport
	}
	r.format, r.Scope, r.Backup = preamble.Format, preamble.Scope, preamble.Backup
	r.CreatedAt, _ = time.Parse(time.RFC3339, preamble.CreatedAt) // it is unauthenticated, so an invalid value is ignored
	return nil
}

func (r *exportReader) readReceipt(data []byte, number int) error {
	read, err := receipt.DecodeComplete(data)
	switch {
	case errors.Is(err, ledger.ErrNewerFormat):
		return fmt.Errorf("line %d: %w", number, err)
	case err != nil:
		return r.newBreak("altered: line %d is not a receipt", number)
	case read.ID <= r.lastReceipt:
		return r.newBreak("reordered: the receipt on line %d is repeated or out of order", number)
	}
	r.lastReceipt = read.ID
	r.Receipts++
	return nil
}

func (r *exportReader) readEntry(l *line, number int) (*ledger.Entry, error) {
	e, err := l.entry()
	if errors.Is(err, ledger.ErrNewerFormat) {
		return nil, fmt.Errorf("line %d: %w", number, err)
	} else if err != nil {
		return nil, r.newBreak("altered: line %d is a %v", number, err)
	}
	if r.chain == nil {
		r.chain = &ledger.Chain{Agent: e.Agent, AllowQuarantined: r.allowQuarantined}
		if _, repeated := r.Heads[e.Agent]; repeated {
			return nil, r.chain.NewBreak(e.Seq, "reordered: line %d comes after this ledger's end", number)
		}
	}
	if r.skipAfterGap(e) {
		return nil, nil
	}
	return e, r.add(r.chain, e)
}

func (r *exportReader) closeLedger(h *head) error {
	if r.chain == nil {
		r.chain = &ledger.Chain{Agent: h.Agent}
	}
	switch reached := r.chain.Head; {
	case h.Agent != r.chain.Agent || h.Seq > reached.Seq || h.Seq == 0:
		return r.newBreak("removed: the export says that the ledger ends at entry %d", h.Seq)
	case h.Position != reached:
		return r.chain.NewBreak(reached.Seq, "altered or added: it is not the entry that the export says the ledger ends with")
	}
	err := r.endLedger(r.chain)
	r.chain = nil
	return err
}
