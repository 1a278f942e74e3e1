package receipt

import (
	"context"
	"encoding/hex"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// The sections of a segment.
const (
	labelSection = iota
	idsSection
	tracesSection
	termsSection
)

// Term prefixes. The rest of a term is an agent id or, for memoryTerm, a memory id.
const (
	agentTerm  = "a"
	wholeTerm  = "w"
	memoryTerm = "m"
)

// encodeSegment returns the sections of a segment with those of receipts that involve tenant.
func encodeSegment(label, tenant string, receipts iter.Seq2[*Receipt, error]) ([][]byte, error) {
	var ids []string
	var labelled, listed, traces indexfile.Writer
	lists := map[string][]uint32{}
	for r, err := range receipts {
		if err != nil {
			return nil, err
		}
		own := slices.DeleteFunc(r.Traces(), func(t Trace) bool { return t.Tenant != tenant })
		if len(own) == 0 {
			continue
		}
		traces.Uint(uint64(r.Imported))
		traces.Uint(uint64(len(own)))
		for _, trace := range own {
			hash, _ := hex.DecodeString(trace.Hash) // a malformed one changes the day's root
			traces.Text(string(hash))
		}
		for _, term := range r.terms(tenant) {
			lists[term] = append(lists[term], uint32(len(ids)))
		}
		ids = append(ids, r.ID)
	}
	labelled.Text(label)
	listed.Words(ids)
	return append([][]byte{labelled.Data, listed.Data, traces.Data}, indexfile.TermSections(lists)...), nil
}

func (r *Receipt) terms(tenant string) (terms []string) {
	for _, from := range r.From {
		if ledger.TenantOf(from.Agent) != tenant {
			continue
		}
		terms = append(terms, agentTerm+from.Agent)
		if from.Whole {
			terms = append(terms, wholeTerm+from.Agent)
		}
		for _, shown := range from.Shown {
			terms = append(terms, memoryTerm+shown.ID)
		}
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}

// open returns the files of the segments in [from, to), with nil for any that is missing, corrupt or stale.
func (x *index) open(ctx context.Context, from, to int) ([]*indexfile.File, error) {
	var parts []ledger.BlobPart
	for segment := from; segment < to; segment++ {
		parts = append(parts, ledger.BlobPart{File: x.file(segment)})
	}
	heads, err := x.store.GetBlobParts(ctx, parts)
	if err != nil {
		return nil, err
	}
	files := make([]*indexfile.File, len(heads))
	for i, head := range heads {
		files[i] = indexfile.Open(parts[i].File, head)
	}
	err = x.load(ctx, files, func(_ int, file *indexfile.File) []indexfile.SectionRequest {
		return file.Request(labelSection, termsSection)
	})
	for i, file := range files {
		if file != nil && file.Read(labelSection).Text() != x.label(from+i) {
			files[i] = nil
		}
	}
	return files, err
}

// load fetches the requested sections of files in one request, and sets each corrupt file to nil.
func (x *index) load(ctx context.Context, files []*indexfile.File, requestsFor func(i int, file *indexfile.File) []indexfile.SectionRequest) error {
	var requests []indexfile.SectionRequest
	for i, file := range files {
		if file != nil {
			requests = append(requests, requestsFor(i, file)...)
		}
	}
	if err := indexfile.Load(ctx, x.store, requests); err != nil && !errors.Is(err, indexfile.ErrCorrupt) {
		return err
	}
	for i, file := range files {
		if file != nil && file.IsCorrupt() {
			files[i] = nil
		}
	}
	return nil
}

// segmentMatches holds the ids in one segment that match a topic. If file is nil, the segment's range must be scanned in full.
type segmentMatches struct {
	segment int
	file    *indexfile.File
	ids     []string
}

// search looks up the terms in ranges in the segments [from, to).
func (x *index) search(ctx context.Context, from, to int, ranges []indexfile.Range) ([]segmentMatches, error) {
	files, err := x.open(ctx, from, to)
	if err != nil {
		return nil, err
	}
	terms, positions := make([]*indexfile.Terms, len(files)), make([][]uint32, len(files))
	blocks := func(i int, file *indexfile.File) (requests []indexfile.SectionRequest) {
		terms[i], _ = indexfile.OpenTerms(file, termsSection) // a failure marks the file as corrupt
		for _, r := range ranges {
			requests = terms[i].AppendRequests(requests, r)
		}
		return requests
	}
	ids := func(i int, file *indexfile.File) []indexfile.SectionRequest {
		for _, r := range ranges {
			for _, list := range terms[i].Scan(r) {
				positions[i] = slices.AppendSeq(positions[i], list.Below(math.MaxUint32))
			}
		}
		if positions[i] == nil {
			return nil
		}
		return file.Request(idsSection)
	}
	if err := x.load(ctx, files, blocks); err != nil {
		return nil, err
	}
	if err := x.load(ctx, files, ids); err != nil {
		return nil, err
	}
	all := make([]segmentMatches, len(files))
	for i, file := range files {
		all[i] = segmentMatches{segment: from + i, file: file}
		if file != nil && positions[i] != nil {
			all[i].resolveIDs(positions[i])
		}
	}
	return all, nil
}

func (f *segmentMatches) resolveIDs(positions []uint32) {
	ids := f.file.Read(idsSection).Words()
	slices.Sort(positions)
	if int(positions[len(positions)-1]) >= len(ids) {
		f.file = nil
		return
	}
	for _, position := range slices.Compact(positions) {
		f.ids = append(f.ids, strings.Clone(ids[position]))
	}
}

// expiredReceipts returns every receipt of a segment in its expired form, which is all that a seal needs.
func (x *index) expiredReceipts(ctx context.Context, file *indexfile.File) ([]*Receipt, error) {
	if err := indexfile.Load(ctx, x.store, file.Request(idsSection, tracesSection)); err != nil {
		return nil, err
	}
	defer file.Release(tracesSection)
	traces := file.Read(tracesSection)
	var receipts []*Receipt
	for _, id := range file.Read(idsSection).Words() {
		r := &Receipt{ID: id, Imported: int(traces.Uint())}
		for range traces.Count() {
			r.Expired = append(r.Expired, Trace{Tenant: x.tenant, Hash: hex.EncodeToString(traces.Bytes())})
		}
		receipts = append(receipts, r)
	}
	return receipts, traces.Err()
}
