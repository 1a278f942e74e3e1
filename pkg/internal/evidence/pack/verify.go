package pack

import (
	"archive/zip"
	"bufio"
	"crypto/ecdsa"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/textfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// MaxBytes limits the total uncompressed size of a pack's files.
const MaxBytes = 2 << 30

// Report summarises a verified pack.
type Report struct {
	evidence.Report
	SignedAt time.Time `json:"signed_at"`
	// Newer maps each ledger that continues after the checkpoint to its first unsigned entry.
	Newer        map[string]uint64 `json:"newer_from"`
	NewerEntries int               `json:"newer_entries"`
	// Reads is the number of reads, and NewerReads of those that the signature does not cover.
	Reads      int `json:"reads"`
	NewerReads int `json:"newer_reads"`
	// LostReads counts the reads of a history that these ledgers no longer contain, whose results the pack cannot show.
	LostReads int `json:"lost_reads"`
}

func newBreak(format string, args ...any) error {
	return &ledger.Break{Problem: fmt.Sprintf(format, args...)}
}

// Verify checks the pack in file against key, without retaining its text in memory. An integrity violation is a *ledger.Break.
func Verify(file io.ReaderAt, size int64, key *ecdsa.PublicKey) (Report, error) {
	files, err := unpack(file, size)
	if err != nil {
		return Report{}, err
	}
	signed, err := readSmall(files, rootFile)
	if err != nil {
		return Report{}, err
	}
	root, err := checkpoint.OpenRoot(string(signed), key)
	if errors.Is(err, ledger.ErrNewerFormat) {
		return Report{}, err
	} else if err != nil {
		return Report{}, newBreak("%v", err)
	}
	report, content, err := verifyContents(files, root, retainDigest)
	if err != nil {
		return report, err
	}
	page := comparingSink{bufio.NewReader(open(files, pageFile))}
	if content.render(page, report) != nil || !page.isAtEnd() {
		return report, newBreak("%s was altered: it is not the page that the ledgers and receipts give", pageFile)
	}
	return report, nil
}

func unpack(file io.ReaderAt, size int64) (*zip.Reader, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, apierror.Invalid("the zip file is truncated or corrupt. Download the pack again.")
	}
	if !slices.ContainsFunc(archive.File, func(f *zip.File) bool { return f.Name == manifestFile }) {
		return nil, apierror.Invalid("this is not an evidence pack: it has no %s at its root. Verify the original zip file.", manifestFile)
	}
	files := map[string]bool{}
	var total uint64
	for _, f := range archive.File {
		if total += min(f.UncompressedSize64, MaxBytes+1); total > MaxBytes {
			return nil, apierror.New(apierror.LimitExceeded, "the pack's uncompressed size exceeds %d bytes.", MaxBytes)
		}
		if files[f.Name] {
			return nil, newBreak("the pack has %.80q twice", f.Name)
		}
		files[f.Name] = true
	}
	var m manifest
	if _ = json.UnmarshalRead(open(archive, manifestFile), &m); m.Format > format { // check reports a malformed one
		return nil, fmt.Errorf("pack format %d: %w", m.Format, ledger.ErrNewerFormat)
	}
	if !slices.Equal(slices.Sorted(maps.Keys(files)), slices.Sorted(slices.Values(fileNames))) {
		return nil, newBreak("a file was added or removed: a pack has exactly %s", strings.Join(fileNames, ", "))
	}
	return archive, nil
}

// zipFileReader reads one file of a pack, and reports zip corruption as a *ledger.Break.
type zipFileReader struct {
	name string
	io.Reader
}

func open(files *zip.Reader, name string) io.Reader {
	file, err := files.Open(name)
	if err != nil { // an empty file then fails its own check
		return strings.NewReader("")
	}
	return zipFileReader{name, file} // the zip reader rejects data beyond the declared size
}

func (p zipFileReader) Read(buffer []byte) (int, error) {
	n, err := p.Reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = newBreak("%.80q in the pack is corrupt", p.name)
	}
	return n, err
}

func readSmall(files *zip.Reader, name string) ([]byte, error) {
	return io.ReadAll(io.LimitReader(open(files, name), textfile.MaxRecordBytes))
}

// verifyContents verifies everything except the HTML page, and returns the page's data.
func verifyContents(files *zip.Reader, root checkpoint.Root, retain retainFunc) (report Report, _ *reportPage, err error) {
	var m manifest
	if err := json.UnmarshalRead(open(files, manifestFile), &m, json.RejectUnknownMembers(true)); err != nil || m.Format < 1 {
		return report, nil, newBreak("%s was altered: it cannot be read", manifestFile)
	}
	expectedHeads := evidence.ExpectedHeads{}
	for agent, head := range m.Heads {
		if !head.Proves(agent, root) {
			return report, nil, &ledger.Break{Agent: agent, Seq: head.Seq, Problem: "the signed checkpoint does not have this head"}
		}
		expectedHeads[agent] = head.Position
	}
	report.SignedAt, report.Newer = root.CreatedAt, map[string]uint64{}
	content, err := newReportPage(m.Format, retain)
	if err != nil {
		return report, nil, err
	}
	export := evidence.Export{Open: func() (io.Reader, error) { return open(files, ledgersFile), nil }, AllowQuarantined: true}
	report.Report, err = export.Verify(expectedHeads, func(e *ledger.Entry) error {
		newer := e.Seq > expectedHeads[e.Agent].Seq
		if newer {
			report.Newer[e.Agent] = expectedHeads[e.Agent].Seq + 1
			report.NewerEntries++
		}
		return content.addEntry(e, newer)
	})
	if err != nil {
		return report, nil, err
	}
	if err := checkReads(open(files, receiptsFile), m, root, &report, content); err != nil {
		return report, nil, err
	}
	return report, content, content.findStaleDependencies(export.Entries(), report)
}

func checkReads(file io.Reader, m manifest, root checkpoint.Root, report *Report, content *reportPage) error {
	for day, proof := range m.Days {
		if !proof.Proves(day, root) {
			return newBreak("the signed checkpoint does not have these receipts of %.10s", day)
		}
	}
	seen, number := map[[2]string]bool{}, 0
	for line, err := range textfile.Lines(file) {
		if err != nil {
			return err
		}
		number++
		var leaf checkpoint.ProvedLeaf
		lineErr := json.Unmarshal(line.Text, &leaf, json.RejectUnknownMembers(true))
		r, err := receipt.Decode([]byte(leaf.Leaf))
		if lineErr != nil || err != nil || len(r.From) != 1 || report.Heads[r.From[0].Agent].Seq == 0 {
			return newBreak("line %d of %s was altered: it is not a read of these ledgers", number, receiptsFile)
		}
		key := [2]string{r.ID, r.From[0].Agent}
		if seen[key] {
			return newBreak("receipt %.40q is there twice", r.ID)
		}
		seen[key] = true
		if r.Erasable() {
			r.CallerMetadata = leaf.Claims
		}
		if !r.MetadataMatches() {
			return newBreak("caller metadata in receipt %.40q was altered: it does not match its commitment", r.ID)
		}
		if leaf.Proof != nil && !leaf.Proof.Proves([]byte(leaf.Leaf), m.Days[receipt.Day(r.ID)].Root) {
			return newBreak("receipt %.40q was altered: the signed checkpoint does not have it", r.ID)
		}
		content.addRead(r, leaf.Proof == nil)
	}
	for _, read := range content.Reads {
		report.Reads++
		if read.Newer {
			report.NewerReads++
		}
		if read.lost {
			report.LostReads++
		}
	}
	return nil
}
