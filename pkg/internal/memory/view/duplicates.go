package view

import (
	"hash/maphash"
	"iter"
	"strings"
	"sync"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// duplicateIndex is a chained hash table of versions by normalised content. It is built on first use, since only writers need it.
type duplicateIndex struct {
	mu     sync.Mutex
	newest map[uint64]int32
	older  []int32 // per version: index plus one of the next in its chain, or 0
}

var hashSeed = maphash.MakeSeed()

// Fingerprint returns a hash that is equal for equal fields. It is valid only within one process.
func Fingerprint(f *memory.Fields) uint64 {
	sum := maphash.Comparable(hashSeed, f.Scalars())
	for _, tag := range f.Tags {
		sum += maphash.String(hashSeed, tag)
	}
	return sum
}

// NormalizeContent returns content in lower case, with whitespace collapsed and trailing periods removed.
func NormalizeContent(content string) string {
	return strings.TrimRight(strings.Join(strings.Fields(strings.ToLower(content)), " "), ".")
}

// FindDuplicates yields the indexes of the versions whose normalised content equals that of f, newest first.
func (v *View) FindDuplicates(f *memory.Fields) iter.Seq[int] {
	t := &v.duplicates
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.newest == nil {
		t.newest = make(map[uint64]int32, len(v.versions))
	}
	for i := len(t.older); i < len(v.versions); i++ {
		key := maphash.String(hashSeed, NormalizeContent(v.versions[i].Content))
		t.older = append(t.older, t.newest[key])
		t.newest[key] = int32(i + 1)
	}
	normalized := NormalizeContent(f.Content)
	return func(yield func(int) bool) {
		for i := t.newest[maphash.String(hashSeed, normalized)] - 1; i >= 0; i = t.older[i] - 1 {
			content := v.versions[i].Content
			if content != "" && NormalizeContent(content) == normalized && !yield(int(i)) {
				return
			}
		}
	}
}
