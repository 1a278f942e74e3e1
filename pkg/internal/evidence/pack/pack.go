// Package pack writes and verifies one matter's evidence pack: a zip file that proves its ledgers and reads with only the public key, and
// names no other matter. Write builds one, and Verify checks one. docs/ledger-format.md specifies the format.
package pack

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// format is the newest version. Version 2 has receipts of format 2, and its page counts a read once.
const format = 2

// The files of a pack. It has no others.
const (
	manifestFile = "pack.json"
	rootFile     = "checkpoint.jws"
	ledgersFile  = "ledgers.jsonl"
	receiptsFile = "receipts.jsonl"
	pageFile     = "index.html"
)

// manifest ties the ledgers and the days of receipts to the signed root.
type manifest struct {
	Format int                             `json:"memanto_pack"`
	Heads  map[string]checkpoint.HeadProof `json:"heads"`
	Days   map[string]checkpoint.DayProof  `json:"days"`
}

// Contents is what goes into a pack.
type Contents struct {
	Scope memory.Scope
	// At is the time of the request. Equal Contents give identical bytes.
	At time.Time
	// Ends lists the last entry to include of each ledger in Store.
	Ends  []ledger.Ref
	Store Store
	// Checkpoint must have a seal. LastReceipt is the id of the last receipt to include.
	Checkpoint  *checkpoint.Checkpoint
	Receipts    receipt.Store
	LastReceipt string
	// Omits, if set, selects the reads to leave out.
	Omits func(*receipt.Receipt) bool
}

// Store is where the ledgers are read from.
type Store interface {
	Read(ctx context.Context, agent string, after uint64, limit int) iter.Seq2[*ledger.Entry, error]
}

// IsPack reports whether a file's first bytes are those of a zip.
func IsPack(start []byte) bool { return bytes.HasPrefix(start, []byte("PK\x03\x04")) }

// Write writes the pack of c to out, without quarantined text.
// It verifies the pack before writing any of it, and an integrity violation is a *ledger.Break.
func Write(ctx context.Context, out io.Writer, c Contents) (Report, error) {
	prover := c.Checkpoint.Prover()
	draft, err := c.buildDraft(ctx, prover)
	if err != nil {
		return Report{}, err
	}
	report, content, err := verifyContents(draft, prover.Root(), retainHTML)
	if err := cmp.Or(ctx.Err(), err); err != nil { // a read cancelled by ctx looks like corruption to the verifier
		return report, err
	}
	archive := zip.NewWriter(out)
	if err := c.add(ctx, archive, pageFile, func(file io.Writer) error { return content.render(writerSink{file}, report) }); err != nil {
		return report, err
	}
	for _, file := range draft.File {
		if err := archive.Copy(file); err != nil {
			return report, err
		}
	}
	return report, archive.Close()
}

// buildDraft returns the pack without its HTML page. Only its compressed form is ever in memory.
func (c *Contents) buildDraft(ctx context.Context, prover *checkpoint.Prover) (*zip.Reader, error) {
	m := manifest{Format: format, Heads: map[string]checkpoint.HeadProof{}, Days: map[string]checkpoint.DayProof{}}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, file := range []struct {
		name  string
		write func(io.Writer) error
	}{
		{ledgersFile, func(w io.Writer) error { return c.writeLedgers(ctx, w, prover, &m) }},
		{receiptsFile, func(w io.Writer) error { return c.writeReceipts(ctx, w, prover, &m) }},
		{manifestFile, func(w io.Writer) error {
			return json.MarshalWrite(w, m, json.Deterministic(true), jsontext.WithIndent(" "))
		}},
		{rootFile, func(w io.Writer) error { _, err := fmt.Fprintln(w, c.Checkpoint.Seal.Root); return err }},
	} {
		if err := c.add(ctx, archive, file.name, file.write); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return zip.NewReader(yieldingReader{ctx, bytes.NewReader(packed.Bytes())}, int64(packed.Len()))
}

func (c *Contents) add(ctx context.Context, archive *zip.Writer, name string, write func(io.Writer) error) error {
	file, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: c.At.UTC()})
	if err != nil {
		return err
	}
	return write(yieldingWriter{ctx, file})
}

var fileNames = []string{pageFile, manifestFile, rootFile, ledgersFile, receiptsFile}

func (c *Contents) writeLedgers(ctx context.Context, file io.Writer, prover *checkpoint.Prover, m *manifest) error {
	w, err := evidence.NewWriter(file, c.Scope, c.At, nil)
	if err != nil {
		return err
	}
	for _, end := range c.Ends {
		if err := c.exportLedger(ctx, w, end); err != nil {
			return err
		}
		if head, ok := prover.Head(end.Agent); ok {
			m.Heads[end.Agent] = head
		}
	}
	return w.Close()
}

// exportLedger reads the ledger twice, since the quarantined memories are known only at its end.
func (c *Contents) exportLedger(ctx context.Context, w *evidence.Writer, end ledger.Ref) error {
	var quarantines ledger.Quarantines
	for e, err := range c.Store.Read(ctx, end.Agent, 0, int(end.Seq)) {
		if err != nil {
			return err
		}
		quarantines.Add(e)
	}
	var last ledger.Position
	for e, err := range c.Store.Read(ctx, end.Agent, 0, int(end.Seq)) {
		if err != nil {
			return err
		}
		if quarantines.Contains(e.MemoryID) {
			e.Body = [ledger.NumFields]ledger.Text{}
		}
		if err := w.Entry(e); err != nil {
			return err
		}
		last = e.Position()
	}
	return w.EndLedger(end.Agent, last)
}

func (c *Contents) writeReceipts(ctx context.Context, file io.Writer, prover *checkpoint.Prover, m *manifest) error {
	included := map[string]bool{}
	for _, end := range c.Ends {
		included[end.Agent] = true
	}
	filter := func(id, agent string) bool { return included[agent] && id <= c.LastReceipt }
	lines := jsontext.NewEncoder(file)
	// Under a wrong clock a read may predate its ledger, so search every day.
	leaves, err := prover.Leaves(ctx, c.Receipts, c.Scope, filter)
	if err != nil {
		return err
	}
	for _, leaf := range leaves {
		r, err := receipt.Decode([]byte(leaf.Leaf))
		if err == nil && c.Omits != nil && c.Omits(r) {
			continue
		}
		if err := errors.Join(err, json.MarshalEncode(lines, leaf)); err != nil {
			return err
		}
		if day := receipt.Day(r.ID); leaf.Proof != nil && m.Days[day].Root == "" {
			m.Days[day] = prover.Day(day)
		}
	}
	return nil
}
