// Package indexfile defines the binary format of persisted indexes. A file is a list of checksummed sections, each fetched on demand.
//
// Writer encodes a section, and Parts splits sections into blob parts.
// Open parses a file's header, Load fetches sections, and File.Read decodes one. TermSections and Terms store an inverted index.
package indexfile

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"sync/atomic"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// Format must change with the layout of any file, and with text analysis. A file of another format counts as missing.
const Format = 4

// ErrCorrupt is returned for a file that does not match its header, possibly because it was replaced after Open.
var ErrCorrupt = errors.New("a persisted index is corrupt or was replaced")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint64 { return uint64(crc32.Checksum(data, castagnoli)) }

// File is one version of a persisted index. It is safe for concurrent use.
type File struct {
	name     string
	head     []byte
	sections []section
	loaded   atomic.Int64
	corrupt  atomic.Bool
}

type section struct {
	firstPart, size int
	sum             uint64
	data            atomic.Pointer[[]byte]
}

func (s *section) parts() int {
	return (s.size + ledger.MaxBlobPartBytes - 1) / ledger.MaxBlobPartBytes
}

// Parts returns the blob parts of the file name with sections. Part 0 is the header, which contains no memory text.
func Parts(name string, sections [][]byte) [][]byte {
	var listing Writer
	listing.Text(name)
	listing.Uint(uint64(len(sections)))
	parts := [][]byte{nil}
	for _, data := range sections {
		listing.Uint(uint64(len(data)))
		listing.Uint(checksum(data))
		parts = slices.AppendSeq(parts, slices.Chunk(data, ledger.MaxBlobPartBytes))
	}
	var head Writer
	head.Uint(Format)
	head.Uint(checksum(listing.Data))
	head.Text(string(listing.Data))
	parts[0] = head.Data
	return parts
}

// maxSectionBytes far exceeds any real section, and limits what a forged header can request.
const maxSectionBytes = 1 << 31

// Open parses head, the header of the file name. It returns nil if head is missing, corrupt or of another format.
func Open(name string, head []byte) *File {
	outer := NewReader(head)
	format, sum, listing := outer.Uint(), outer.Uint(), outer.Bytes()
	r := NewReader(listing)
	if format != Format || sum != checksum(listing) || r.Text() != name {
		return nil
	}
	f := &File{name: name, head: head, sections: make([]section, r.Count())}
	nextPart := 1
	for i := range f.sections {
		s := &f.sections[i]
		s.firstPart = nextPart
		s.size = int(r.Uint() % maxSectionBytes)
		s.sum = r.Uint()
		nextPart += s.parts()
	}
	if r.Err() != nil {
		return nil
	}
	return f
}

// InMemory returns a file with all of sections loaded, and no backing store.
func InMemory(sections [][]byte) *File {
	f := &File{sections: make([]section, len(sections))}
	for i := range sections {
		f.sections[i].data.Store(&sections[i])
	}
	return f
}

// HasHead reports whether head equals the header of f, which means that f is still the stored version.
func (f *File) HasHead(head []byte) bool { return bytes.Equal(f.head, head) }

// Bytes returns the size of the loaded sections.
func (f *File) Bytes() int { return int(f.loaded.Load()) }

// IsCorrupt reports whether any use of the file has failed.
func (f *File) IsCorrupt() bool { return f.corrupt.Load() }

// Check returns err, and marks f as corrupt if err is not nil.
func (f *File) Check(err error) error {
	if err != nil {
		f.corrupt.Store(true)
	}
	return err
}

// Read returns a Reader of section. The reader fails unless Load has fetched the section.
func (f *File) Read(section int) *Reader {
	if section < len(f.sections) {
		if data := f.sections[section].data.Load(); data != nil {
			return NewReader(*data)
		}
	}
	return &Reader{failed: true}
}

// Release frees a section that has been decoded.
func (f *File) Release(section int) {
	if data := f.sections[section].data.Swap(nil); data != nil {
		f.loaded.Add(-int64(len(*data)))
	}
}

// SectionRequest names a section to fetch.
type SectionRequest struct {
	File    *File
	Section int
}

// Request returns requests for sections of f.
func (f *File) Request(sections ...int) (requests []SectionRequest) {
	for _, section := range sections {
		requests = append(requests, SectionRequest{f, section})
	}
	return requests
}

// RequestAll returns requests for all sections of f.
func (f *File) RequestAll() (requests []SectionRequest) {
	for section := range f.sections {
		requests = append(requests, SectionRequest{f, section})
	}
	return requests
}

// Load fetches the requested sections that are not yet loaded, in one request.
// If it returns ErrCorrupt, the files for which IsCorrupt is false were still loaded.
func Load(ctx context.Context, files ledger.BlobStore, requests []SectionRequest) (corruptErr error) {
	var missing []SectionRequest
	var parts []ledger.BlobPart
	listed := map[SectionRequest]bool{}
	for _, request := range requests {
		if request.Section >= len(request.File.sections) {
			corruptErr = request.File.Check(ErrCorrupt)
			continue
		}
		s := &request.File.sections[request.Section]
		if s.data.Load() != nil || listed[request] {
			continue
		}
		listed[request] = true
		missing = append(missing, request)
		for n := range s.parts() {
			parts = append(parts, ledger.BlobPart{File: request.File.name, Number: s.firstPart + n})
		}
	}
	if missing == nil {
		return corruptErr
	}
	fetched, err := files.GetBlobParts(ctx, parts)
	if err != nil {
		return err
	}
	for _, request := range missing {
		s := &request.File.sections[request.Section]
		data := bytes.Join(fetched[:s.parts()], nil)
		fetched = fetched[s.parts():]
		if len(data) != s.size || checksum(data) != s.sum {
			corruptErr = request.File.Check(ErrCorrupt)
		} else if s.data.CompareAndSwap(nil, &data) {
			request.File.loaded.Add(int64(len(data)))
		}
	}
	return corruptErr
}
