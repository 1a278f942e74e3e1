package answer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const (
	removedQuotation = "(quotation removed)"
	removedCitation  = "(citation removed)"
)

var (
	// A single quote counts only at a word boundary, where it cannot be an apostrophe.
	quotation = regexp.MustCompile(`"[^"]+"|“[^”]+”|„[^“”]+[“”]|«[^»]+»|「[^」]+」|\B['‘]\b(?:[^'‘’\n]|\b['’]\b)+['’]\B|(?m:^> .+$)`)
	ellipsis  = regexp.MustCompile(`\.\.\.|…`)
	citation  = regexp.MustCompile(`\[[^\[\]\n]+\]|\b(?i:(?:mem_)?[0-7][0-9A-HJKMNP-TV-Z]{25})\b`)
	token     = regexp.MustCompile(`[\pL\pN]+(?:[.,_]\pN+|_[\pL\pN]+)*|[$€£¥%]`)
)

// checker counts what it keeps and removes in one reply.
type checker struct {
	sources                                    []Source
	texts                                      []string
	cited, invalidCitations, invalidQuotations int
}

// validateReply removes from reply each id that is not in sources, and each quotation that no single source contains. It does not
// check paraphrases.
func validateReply(reply string, sources []Source) Answer {
	c := checker{sources: sources}
	for _, s := range sources {
		c.texts = append(c.texts, normalizeWords(s.Content))
	}
	text := quotation.ReplaceAllStringFunc(reply, c.checkQuotation)
	answer := Answer{Text: strings.TrimSpace(citation.ReplaceAllStringFunc(text, c.checkCitation))}
	if c.invalidCitations > 0 {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf("Removed %d citation(s) of memories that are not among the sources.", c.invalidCitations))
	}
	if c.invalidQuotations > 0 {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf("Removed %d quotation(s) that no source contains.", c.invalidQuotations))
	}
	if c.cited == 0 {
		answer.Warnings = append(answer.Warnings, "The answer cites no memory: check it against the sources.")
	}
	return answer
}

func (c *checker) checkQuotation(quoted string) string {
	if _, isID := c.findSourceID(strings.TrimSpace(normalizeWords(quoted))); isID || c.contains(quoted) {
		return quoted
	}
	c.invalidQuotations++
	return removedQuotation
}

func (c *checker) checkCitation(group string) string {
	var kept []string
	unknownIDs := 0
	for _, word := range token.FindAllString(group, -1) {
		if id, ok := c.findSourceID(word); ok {
			kept = append(kept, "["+id+"]")
		} else if strings.ContainsFunc(word, unicode.IsDigit) {
			unknownIDs++
		}
	}
	switch {
	case len(kept) > 0:
		c.cited++
		c.invalidCitations += unknownIDs
		return strings.Join(kept, "")
	case slices.ContainsFunc(c.sources, func(s Source) bool { return strings.Contains(s.Content, group) }):
		return group // the source's own brackets, such as [sic]
	}
	c.invalidCitations++
	return removedCitation
}

func (c *checker) findSourceID(word string) (string, bool) {
	i := slices.IndexFunc(c.sources, func(s Source) bool { return strings.EqualFold(s.ID, word) })
	if i < 0 {
		return "", false
	}
	return c.sources[i].ID, true
}

// contains reports whether one source has the quoted parts, in order.
func (c *checker) contains(quoted string) bool {
	return slices.ContainsFunc(c.texts, func(text string) bool {
		for _, part := range ellipsis.Split(quoted, -1) {
			_, rest, found := strings.Cut(text, normalizeWords(part))
			if !found {
				return false
			}
			text = " " + rest
		}
		return true
	})
}

var unspaced = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]`)

// normalizeWords reduces a text to its words between spaces, so that case and
// punctuation do not matter while "60" is still not found in "160" or "60,000".
func normalizeWords(text string) string {
	text = unspaced.ReplaceAllString(strings.ToLower(norm.NFKC.String(text)), " $0 ")
	return strings.Join(append([]string{""}, token.FindAllString(text, -1)...), " ") + " "
}
