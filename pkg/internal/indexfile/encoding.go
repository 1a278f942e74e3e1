package indexfile

import (
	"encoding/binary"
	"strings"
)

// Writer encodes one section.
type Writer struct{ Data []byte }

// Uint writes n as an unsigned varint.
func (w *Writer) Uint(n uint64) { w.Data = binary.AppendUvarint(w.Data, n) }

// Int writes n as a signed varint.
func (w *Writer) Int(n int64) { w.Data = binary.AppendVarint(w.Data, n) }

// Text writes text with a length prefix.
func (w *Writer) Text(text string) {
	w.Uint(uint64(len(text)))
	w.Data = append(w.Data, text...)
}

// Flags writes up to 64 flags as one bit set.
func (w *Writer) Flags(flags ...bool) {
	var bits uint64
	for i, flag := range flags {
		if flag {
			bits |= 1 << i
		}
	}
	w.Uint(bits)
}

// Words writes sorted with front coding: each string omits the prefix that it shares with the previous one.
func (w *Writer) Words(sorted []string) {
	w.Uint(uint64(len(sorted)))
	previous := ""
	for _, word := range sorted {
		shared := 0
		for shared < min(len(previous), len(word)) && previous[shared] == word[shared] {
			shared++
		}
		w.Uint(uint64(shared))
		w.Text(word[shared:])
		previous = word
	}
}

// Reader decodes what a Writer wrote. After a failure it returns zero values, and Err returns ErrCorrupt.
type Reader struct {
	data   []byte
	failed bool
}

// NewReader returns a Reader of data.
func NewReader(data []byte) *Reader { return &Reader{data: data} }

// Fail marks the input as corrupt.
func (r *Reader) Fail() { r.data, r.failed = nil, true }

// Err returns ErrCorrupt after a failure.
func (r *Reader) Err() error {
	if r.failed {
		return ErrCorrupt
	}
	return nil
}

// Uint reads what Writer.Uint wrote.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.data = r.data[size:]
	return n
}

// Int reads what Writer.Int wrote.
func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Count reads the number of items that follow, each of at least one byte.
// It fails if that exceeds the remaining input, so the result is safe as an allocation size.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.data)) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Bytes is Text without a copy.
func (r *Reader) Bytes() []byte {
	size := r.Count()
	data := r.data[:size:size]
	r.data = r.data[size:]
	return data
}

// Text reads what Writer.Text wrote.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Flags reads what Writer.Flags wrote.
func (r *Reader) Flags(flags ...*bool) {
	bits := r.Uint()
	for i, flag := range flags {
		*flag = bits>>i&1 == 1
	}
}

// Words reads what Writer.Words wrote.
func (r *Reader) Words() []string {
	words := make([]string, r.Count())
	var all strings.Builder // the words are substrings of this, which saves an allocation for each
	all.Grow(8 * len(words))
	previous := ""
	for i := range words {
		shared := r.Uint()
		if shared > uint64(len(previous)) {
			r.Fail()
			return nil
		}
		start := all.Len()
		all.WriteString(previous[:shared])
		all.Write(r.Bytes())
		words[i] = all.String()[start:]
		previous = words[i]
	}
	return words
}
