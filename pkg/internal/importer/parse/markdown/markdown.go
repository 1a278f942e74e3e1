// Package markdown preprocesses Markdown text for import: it normalizes list items, and removes comments, enclosing fences and
// struck-through text.
package markdown

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
)

// ObsoleteWords matches the statuses that usually describe a note itself rather than its subject.
const ObsoleteWords = `(?:archived?|superseded|obsolete|outdated|out of date|deprecated|retracted|deleted|trash)`

// NoDate matches the placeholder that a chat export has for an unknown date.
const NoDate = `\[(?i:unknown|undated|no date|date unknown|unknown date|date not available|n/a)\]`

var (
	// ListLine matches a line that starts a list item or a dated entry.
	ListLine = lazyregexp.New(`(?m)^[ \t]*(?:(?:[-*+•]|\d{1,9}[.)])[ \t]+\S|\[\d{4}-\d\d-\d\d\]|` + NoDate + `)`)

	linkItem    = lazyregexp.New(`(?m)^[-*] \[.*\]\([^):]+\.md\)(?: [-–—] .*)?[ \t]*$`)
	headingLine = lazyregexp.New(`(?m)^#+ .*$`)

	// Word and chat applications write bullets that are not CommonMark, and ChatGPT writes a date with no bullet.
	bullet    = lazyregexp.New(`^([ \t]*)[•◦▪‣][ \t]*`)
	datedLine = lazyregexp.New(`^(?:\[\d{4}-\d\d-\d\d\][^(]|\[[^\[\]]*\d{4}[^\[\]]*\](?:\.| [-–—]) |` + NoDate + `[ .])`)
	// Parsing time is quadratic in a line's nesting depth.
	tooDeep = lazyregexp.New(`^(?:[ \t]*(?:>|(?:[-*+]|\d{1,9}[.)])[ \t])){50}|^[ \t]{400}`)

	// comment matches code first, so that comment delimiters inside code are ignored. Unlike in CommonMark, a comment that opens
	// inside one item can extend over the next.
	comment = lazyregexp.New("(?s)(?m:^[ \t]*```.*?^[ \t]*```)|`[^`\n]+`|<!--.*?(?:-->|$)|(?m:^|[ \t])%%.*?%%")
	// wholeFence matches a note that is entirely inside a code fence, as when copied from a chat.
	wholeFence = lazyregexp.New("(?s)^\\s*(```(?:md|markdown|text)?)[ \t]*\n(.*\n)```\\s*$")
)

// IsNavigation reports whether body has links to other Markdown files, and nothing else but headings.
func IsNavigation(body string) bool {
	return linkItem().MatchString(body) && strings.TrimSpace(headingLine().ReplaceAllString(linkItem().ReplaceAllString(body, ""), "")) == ""
}

// Normalize converts nonstandard list items to CommonMark, preserving line numbers. entryLines has the numbers of the lines
// that start with a date and no bullet, each of which starts a log entry.
func Normalize(raw string) (source string, entryLines map[int]bool, _ error) {
	lines := strings.Split(raw, "\n")
	entryLines = map[int]bool{}
	for i, line := range lines {
		line = bullet().ReplaceAllString(line, "$1- ")
		if strings.TrimSpace(line) == "§" { // the entry separator of Hermes Agent's memory file
			line = ""
		}
		if datedLine().MatchString(line) {
			line, entryLines[i+1] = "- "+line, true
		}
		if tooDeep().MatchString(line) && strings.Trim(line, "-*_ \t") != "" {
			return "", nil, apierror.New(apierror.LimitExceeded, "line %d is nested too deeply. Check that this is the right file.", i+1)
		}
		lines[i] = line
	}
	return StripFence(strings.Join(lines, "\n")), entryLines, nil
}

// StripFence removes a code fence around the whole of text.
func StripFence(text string) string {
	if groups := wholeFence().FindStringSubmatchIndex(text); groups != nil && !strings.Contains(text[groups[4]:groups[5]], "```") {
		return KeepLineBreaks(text[:groups[4]]) + text[groups[4]:groups[5]]
	}
	return text
}

// KeepLineBreaks returns only the line feeds of text, to preserve line numbers when text is removed.
func KeepLineBreaks(text string) string {
	return strings.Repeat("\n", strings.Count(text, "\n"))
}

// StripComments removes HTML and %% comments outside code, preserving line numbers.
func StripComments(text string) string {
	if !strings.Contains(text, "<!--") && !strings.Contains(text, "%%") {
		return text
	}
	return comment().ReplaceAllStringFunc(text, func(found string) string {
		if strings.HasPrefix(strings.TrimSpace(found), "`") {
			return found
		}
		return KeepLineBreaks(found)
	})
}

var strikethrough = lazyregexp.New("(?is)`[^`\n]+`|~~[^~\\s](?:.*?[^~\\s])??~~[ \t]?|^~[^~\\s\\d][^~]*[^~\\s]~$|<(?:del|s|strike)>.*?</(?:del|s|strike)>[ \t]?")

// StripStrikethrough removes struck-through text. It returns "" if only a remark about the removal remains.
func StripStrikethrough(text string) string {
	if !strings.ContainsAny(text, "~<") {
		return text
	}
	kept := strings.TrimSpace(strikethrough().ReplaceAllStringFunc(text, func(found string) string {
		if strings.HasPrefix(found, "`") {
			return found
		}
		return ""
	}))
	startsStruck := kept != text && strings.HasSuffix(text, kept)
	if !strings.ContainsFunc(kept, IsAlphanumeric) || startsStruck && removalRemark().MatchString(kept) {
		return ""
	}
	return kept
}

// UnwrapStrikethrough returns the struck-through part of text without its markup, for matching a previously imported memory.
func UnwrapStrikethrough(text string) string {
	return strings.TrimSpace(strikethroughMarkup().ReplaceAllString(cmp.Or(strikethrough().FindString(text), text), ""))
}

var strikethroughMarkup = lazyregexp.New(`(?i)~~|^~|~$|</?(?:del|s|strike)>`)

var removalRemark = lazyregexp.New(`(?i)^[*_]*(?:[(\[].*[)\]][*_.]*$|[-–—:] |no longer\b|` +
	`(?:` + ObsoleteWords + `|replaced|dropped|removed|cancell?ed|ended)(?:[^\pL]*$| (?:by|on|in|since)\b))`)

// IsAlphanumeric reports whether r is a letter or a digit.
func IsAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
