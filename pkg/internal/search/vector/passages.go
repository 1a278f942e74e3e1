package vector

import (
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/sentences"
)

// One vector represents a long text poorly, and models truncate their input after a few hundred tokens. So a memory longer than
// maxUnsplitBytes gets one vector for each passage.
const (
	maxUnsplitBytes = 480
	passageBytes    = 200
	maxQueryBytes   = 2000
)

// splitPassages splits a text between sentences, or between words inside a very long sentence.
func splitPassages(text string) []string {
	if len(text) <= maxUnsplitBytes {
		return []string{text}
	}
	var all []string
	start := 0
	cutAt := func(end int) {
		if passage := strings.TrimSpace(text[start:end]); passage != "" {
			all = append(all, passage)
		}
		start = end
	}
	for sentence := sentences.FromString(text); sentence.Next(); {
		if sentence.End()-start > passageBytes && sentence.Start()-start > passageBytes/4 {
			cutAt(sentence.Start())
		}
		for sentence.End()-start > maxUnsplitBytes {
			cutAt(start + findSplitOffset(text[start:], passageBytes))
		}
	}
	cutAt(len(text))
	return all
}

// findSplitOffset returns a byte offset of at most limit at which to split text, at a space if possible.
func findSplitOffset(text string, limit int) int {
	if space := strings.LastIndexByte(text[:limit], ' '); space > limit/2 {
		return space
	}
	for back := 0; back < utf8.UTFMax && !utf8.RuneStart(text[limit]); back++ {
		limit--
	}
	return limit
}

func truncateQuery(query string) string {
	if len(query) > maxQueryBytes {
		return query[:findSplitOffset(query, maxQueryBytes)]
	}
	return query
}
