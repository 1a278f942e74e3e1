package names

import "github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"

// maxCachedWindows bounds the memory that one long text takes in a termCache.
const maxCachedWindows = 1000

// termCache memoizes the terms of one text, which a Matcher compares with many names. A nil cache computes every value.
type termCache struct {
	// terms is for the current text only.
	terms map[windowKey][]term
	// spellings is keyed by Latin letters, and is kept from one text to the next.
	spellings map[spellingKey]*spelling
}

type windowKey struct{ index, distance int }

type spellingKey struct {
	latin   string
	isAbjad bool
}

func newTermCache() *termCache {
	return &termCache{terms: map[windowKey][]term{}, spellings: map[spellingKey]*spelling{}}
}

// parseTermsAround returns the terms in t.findWindow(index, distance). The caller must not modify them.
func (c *termCache) parseTermsAround(t *Text, index, distance int) []term {
	if c != nil {
		if terms, isCached := c.terms[windowKey{index, distance}]; isCached {
			return terms
		}
	}
	start, end := t.findWindow(index, distance)
	terms := addJoinedSpellings(parseTerms(t, start, end, c), c)
	if c != nil {
		if len(c.terms) == maxCachedWindows {
			clear(c.terms)
		}
		c.terms[windowKey{index, distance}] = terms
	}
	return terms
}

// getSpelling is spell with a cache.
func (c *termCache) getSpelling(folded string) spelling {
	if !analysis.IsASCII(folded) || len(folded) > maxWordBytes {
		return newSpelling(folded)
	}
	return *c.getLatinSpelling([]byte(folded), false)
}

// getLatinSpelling is the function getLatinSpelling with a cache.
func (c *termCache) getLatinSpelling(latin []byte, isAbjad bool) *spelling {
	if c == nil {
		return new(newLatinSpelling(string(latin), isAbjad))
	}
	s, isCached := c.spellings[spellingKey{string(latin), isAbjad}]
	if !isCached {
		if len(c.spellings) == maxCachedWords {
			clear(c.spellings)
		}
		s = new(newLatinSpelling(string(latin), isAbjad))
		c.spellings[spellingKey{s.latin, isAbjad}] = s
	}
	return s
}
