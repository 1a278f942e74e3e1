package indexfile

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
)

// blockBytes is the target size of the block that one lookup fetches. A single long list may exceed it.
const blockBytes = 12_000

// TermSections encodes an ascending posting list for each term, as a directory section followed by blocks in term order.
// These must be a file's last sections.
func TermSections[N ~uint32](lists map[string][]N) [][]byte {
	sections := [][]byte{nil}
	var firstTerms, terms []string
	var encoded Writer
	endBlock := func() {
		var block Writer
		block.Words(terms)
		sections = append(sections, append(block.Data, encoded.Data...))
		firstTerms = append(firstTerms, terms[0])
		terms, encoded.Data = terms[:0], encoded.Data[:0]
	}
	var list Writer
	for _, term := range slices.Sorted(maps.Keys(lists)) {
		list.Data = list.Data[:0]
		var previous N
		for _, n := range lists[term] {
			list.Uint(uint64(n - previous))
			previous = n
		}
		const perTerm = 5
		if len(terms) > 0 && len(encoded.Data)+len(list.Data)+perTerm*len(terms) > blockBytes {
			endBlock()
		}
		terms = append(terms, term)
		encoded.Text(string(list.Data))
	}
	if len(terms) > 0 {
		endBlock()
	}
	var directory Writer
	directory.Words(firstTerms)
	sections[0] = directory.Data
	return sections
}

// Range is one term, or every term that starts with it.
type Range struct {
	Term   string
	Prefix bool
}

// Has reports whether a term is in the range.
func (r Range) Has(term string) bool {
	return term == r.Term || r.Prefix && strings.HasPrefix(term, r.Term)
}

// Terms reads what TermSections wrote. It is safe for concurrent use.
type Terms struct {
	file       *File
	directory  int
	firstTerms []string
	blocks     []atomic.Pointer[block]
}

type block struct {
	terms []string
	lists []List
}

// OpenTerms reads the directory, which is a section that has been loaded.
func OpenTerms(file *File, directory int) (*Terms, error) {
	r := file.Read(directory)
	firstTerms := r.Words()
	return &Terms{file: file, directory: directory, firstTerms: firstTerms, blocks: make([]atomic.Pointer[block], len(firstTerms))}, file.Check(r.Err())
}

// blocksOf returns the half-open range of blocks that may contain a term in r.
func (t *Terms) blocksOf(r Range) (start, end int) {
	end = sort.Search(len(t.firstTerms), func(i int) bool { return t.firstTerms[i] > r.Term })
	start = max(0, end-1)
	for end < len(t.firstTerms) && r.Has(t.firstTerms[end]) {
		end++
	}
	return start, end
}

// AppendRequests appends to requests the sections that Scan(r) reads.
func (t *Terms) AppendRequests(requests []SectionRequest, r Range) []SectionRequest {
	for i, end := t.blocksOf(r); i < end; i++ {
		if t.blocks[i].Load() == nil {
			requests = append(requests, SectionRequest{t.file, t.directory + 1 + i})
		}
	}
	return requests
}

// Scan yields the terms in r with their lists. A decoding failure marks the file as corrupt.
func (t *Terms) Scan(r Range) iter.Seq2[string, List] {
	return func(yield func(string, List) bool) {
		for i, end := t.blocksOf(r); i < end; i++ {
			b := t.block(i)
			for at, _ := slices.BinarySearch(b.terms, r.Term); at < len(b.terms) && r.Has(b.terms[at]); at++ {
				if !yield(b.terms[at], b.lists[at]) {
					return
				}
			}
		}
	}
}

func (t *Terms) block(i int) *block {
	if b := t.blocks[i].Load(); b != nil {
		return b
	}
	r := t.file.Read(t.directory + 1 + i)
	b := &block{terms: r.Words()}
	b.lists = make([]List, len(b.terms))
	for n := range b.lists {
		b.lists[n] = r.Bytes()
	}
	if t.file.Check(r.Err()) != nil {
		return &block{}
	}
	t.blocks[i].Store(b)
	const perTerm = 48
	t.file.loaded.Add(int64(perTerm * len(b.terms)))
	return b
}

// List is the delta-encoded posting list of one term.
type List []byte

// Below yields the numbers of l that are less than limit, in order.
func (l List) Below(limit uint32) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for rest, n := l, uint64(0); len(rest) > 0; {
			delta, size := binary.Uvarint(rest)
			n += delta
			if size <= 0 || delta >= uint64(limit) || n >= uint64(limit) || !yield(uint32(n)) {
				return
			}
			rest = rest[size:]
		}
	}
}
