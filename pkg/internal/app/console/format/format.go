// Package format builds the links, dates, counts and word diffs that console pages show. It has no request state.
package format

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/sergi/go-diff/diffmatchpatch"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
)

// Link returns the relative URL of page with the query pairs (name, value, ...), omitting empty values.
func Link(page string, pairs ...string) string {
	return LinkWithValues(page, nil, pairs...)
}

// LinkWithValues is Link with the values of form as the base query.
func LinkWithValues(page string, form url.Values, pairs ...string) string {
	return "./" + page + "?" + MergeValues(form, pairs...).Encode()
}

// MergeValues returns a copy of form with pairs (name, value, ...) set and empty values removed.
func MergeValues(form url.Values, pairs ...string) url.Values {
	copied := url.Values{}
	maps.Copy(copied, form)
	for i := 0; i+1 < len(pairs); i += 2 {
		copied.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(copied, func(_ string, values []string) bool { return len(values) == 1 && values[0] == "" })
	return copied
}

// Time formats value, a time.Time or an RFC 3339 string, in zone.
func Time(zone *time.Location, value any) string {
	t, ok := value.(time.Time)
	if !ok {
		var err error
		if t, err = time.Parse(time.RFC3339, fmt.Sprint(value)); err != nil {
			return fmt.Sprint(value)
		}
	}
	return t.In(zone).Format("2 Jan 2006, 15:04 MST")
}

// Date formats an RFC 3339 timestamp in its own offset, so that every reader sees the same day.
func Date(timestamp string) string {
	t, err := time.Parse(time.RFC3339, timestamp)
	if err != nil {
		return timestamp
	}
	if IsWholeDay(t) {
		return t.Format("2 Jan 2006")
	}
	return strings.TrimSuffix(t.Format("2 Jan 2006, 15:04 UTCZ07:00"), "Z")
}

// IsWholeDay reports whether t is the first or last instant of a day, which denotes a date without a time.
func IsWholeDay(t time.Time) bool {
	clock := t.Format("15:04:05.999999")
	return clock == "00:00:00" || clock == "23:59:59.999999"
}

// Identifier converts the name of a tool, an action or a field to words.
func Identifier(name string) string {
	return strings.ReplaceAll(strings.TrimPrefix(name, api.Prefix), "_", " ")
}

// Actor returns the last segment of the id agent.
func Actor(agent string) string { return agent[strings.LastIndex(agent, ":")+1:] }

// Count returns n followed by singular or plural.
func Count(n int, singular, plural string) string {
	if n == 1 {
		return "1 " + singular
	}
	return fmt.Sprint(n, " ", plural)
}

// Versions joins versions with commas.
func Versions(versions []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(versions), "[]"), " ", ", ")
}

// IsWebURL reports whether uri is an http or https URL, and so safe to render as a link.
func IsWebURL(uri string) bool {
	parsed, err := url.Parse(uri)
	return err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http") && parsed.Host != ""
}

// Segment is a run of text that a diff keeps, adds or removes.
type Segment struct {
	Text           string
	Added, Removed bool
}

// DiffWords compares before and after word by word, so that a change from 60 to 90 is one segment.
func DiffWords(before, after string) (segments []Segment) {
	token := regexp.MustCompile(`(?s)[\p{Latin}\p{Cyrillic}\p{Greek}\pN\pM]+|.`)
	var words []string
	codes := map[string]rune{}
	encode := func(text string) (coded []rune) {
		for _, word := range token.FindAllString(text, -1) {
			if _, ok := codes[word]; !ok { // two memories have too few words to reach the surrogate range
				codes[word], words = rune(len(words)), append(words, word)
			}
			coded = append(coded, codes[word])
		}
		return coded
	}
	differ := diffmatchpatch.New()
	for _, d := range differ.DiffCleanupSemantic(differ.DiffMainRunes(encode(before), encode(after), false)) {
		var text strings.Builder
		for _, code := range d.Text {
			text.WriteString(words[code])
		}
		segments = append(segments, Segment{text.String(), d.Type == diffmatchpatch.DiffInsert, d.Type == diffmatchpatch.DiffDelete})
	}
	return segments
}
