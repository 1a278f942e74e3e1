package ledger

import "iter"

// Batches splits entries into batches for Log.Append. A batch has at most maxEntries entries.
// The first has at most AtomicBytes of text, and later ones at most maxBytes.
func Batches(entries iter.Seq[*Entry], maxEntries, maxBytes int) iter.Seq[[]*Entry] {
	return func(yield func([]*Entry) bool) {
		var batch []*Entry
		bytes, byteLimit := 0, AtomicBytes
		for group, size := range groupByMemory(entries) {
			if len(batch) > 0 && (len(batch)+len(group) > maxEntries || bytes+size > byteLimit) {
				if !yield(batch) {
					return
				}
				batch, bytes, byteLimit = nil, 0, maxBytes
			}
			batch = append(batch, group...)
			bytes += size
		}
		if len(batch) > 0 {
			yield(batch)
		}
	}
}

// groupByMemory yields each run of adjacent entries of one memory, up to the atomic limits, with its size in bytes.
// If a run were split, a failure could leave a memory current that the next entry would have retracted.
func groupByMemory(entries iter.Seq[*Entry]) iter.Seq2[[]*Entry, int] {
	return func(yield func([]*Entry, int) bool) {
		var group []*Entry
		size := 0
		for e := range entries {
			full := len(group) == AtomicBatch || size+e.TextBytes() > AtomicBytes
			if len(group) > 0 && (full || e.MemoryID != group[0].MemoryID) {
				if !yield(group, size) {
					return
				}
				group, size = nil, 0
			}
			group = append(group, e)
			size += e.TextBytes()
		}
		yield(group, size)
	}
}
