package search

import (
	"strings"
	"unicode"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// CopyKey is equal for two memories that say the same, give or take letter case, spacing and a final stop.
// The same words in another document, for another party, or with other dates or tags, are no copy.
// It is FNV-1a, so that it is the same in every process.
func CopyKey(f *memory.Fields) uint64 {
	key := uint64(14695981039346656037)
	mix := func(n uint64) { key = (key ^ n) * 1099511628211 }
	inGap, inUnit, afterDigit := true, false, false
	for _, r := range strings.TrimRight(f.Content, ". \t\r\n") {
		isSpace := unicode.IsSpace(r)
		inUnit = unicode.IsDigit(r) || inUnit && (!isSpace || afterDigit)
		afterDigit = unicode.IsDigit(r)
		if inUnit && !isSpace { // 5 MW is not 5 mW
			mix(uint64(r))
		} else if !isSpace {
			mix(uint64(unicode.ToLower(r)))
		} else if !inGap {
			mix(' ')
		}
		inGap = isSpace
	}
	for _, text := range append(f.Party.Texts(), sourceOf(f)+spanOf(f), f.ExplicitTitle()) {
		mix(0)
		for i := range len(text) {
			mix(uint64(text[i]))
		}
	}
	var tags uint64 // a sum, since their order does not matter
	for _, tag := range f.Tags {
		tags += uint64(hashOf(tag))
	}
	mix(tags)
	for _, date := range [...]memory.Instant{f.ValidFrom, f.ValidTo, f.DueAt} {
		mix(uint64(date) >> 32)
		mix(uint64(uint32(date)))
	}
	mix(uint64(bit(f.Done) + 2*bit(f.Pinned)))
	for _, link := range f.BasedOn { // or one copy could hide another's doubt
		mix(uint64(hashOf(link.String())))
	}
	return key
}

func sourceOf(f *memory.Fields) string {
	if f.Citation == nil {
		return ""
	}
	return f.Citation.SourceURI
}

func spanOf(f *memory.Fields) string {
	if f.Citation == nil {
		return ""
	}
	return f.Citation.SourceSpan
}

// copyOf is equal for the copies of a memory. The same words in another workspace are no copy.
type copyOf struct {
	workspace memory.Scope
	key       uint64
}

func (s *shard) workspace() memory.Scope { return memory.Scope(s.View.Agent).WorkspaceOrSelf() }

// isFoldable reports whether version i is current, and has the tags that its copy key covers.
func (s *shard) isFoldable(i int) bool {
	return s.marks[i] == holding && s.View.SharedSource(i, s.chosen.at) == i
}

// different returns the best hits, less each copy of a better one. Only what holds is folded,
// so an old version is still shown as what it is.
func (r *run) different(refinedHits []Hit) []Hit {
	workspaces := make([]memory.Scope, len(r.shards))
	for n, s := range r.shards {
		workspaces[n] = s.workspace()
	}
	for want := r.Limit; ; want *= 4 {
		hits := r.first(want, refinedHits)
		kept, places := make([]Hit, 0, min(len(hits), r.Limit)), map[copyOf]int{}
		for _, hit := range hits {
			s := r.shards[hit.shard]
			if len(kept) == r.Limit {
				break
			}
			if s.isFoldable(hit.Version) {
				of := copyOf{workspaces[hit.shard], s.copyKeys[hit.Version]}
				if _, isCopy := places[of]; isCopy {
					continue
				}
				places[of] = len(kept)
			}
			kept = append(kept, hit)
		}
		if len(kept) == r.Limit || len(hits) < want {
			r.countCopies(kept, places, workspaces)
			return kept
		}
	}
}

func (r *run) countCopies(hits []Hit, places map[copyOf]int, workspaces []memory.Scope) {
	if len(places) == 0 {
		return
	}
	var maybe sieve
	for of := range places {
		maybe.add(of.key >> 32)
	}
	counts := make([]int, len(hits))
	for n, s := range r.shards {
		for i, key := range s.copyKeys {
			if !maybe.has(key >> 32) {
				continue
			}
			if at, ok := places[copyOf{workspaces[n], key}]; ok && s.isFoldable(i) {
				counts[at]++
			}
		}
	}
	for at, count := range counts {
		if count > 1 {
			hits[at].Copies = count
		}
	}
}
