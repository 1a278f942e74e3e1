package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
	"unicode"
)

// ErrNewerFormat reports data that was written by a later release.
var ErrNewerFormat = errors.New("written in a newer format than this build reads; upgrade memanto-mcp")

// ErrMalformed reports a stored entry that cannot be decoded.
var ErrMalformed = errors.New("malformed entry")

// timeLayout has a fixed width, so that encoded times sort as text.
const timeLayout = "2006-01-02T15:04:05.000000Z"

// encode writes one "name=value\n" line for each attribute that is present, sorted by name.
func (h *Header) encode() string {
	var b strings.Builder
	b.Grow(640)
	for i := range attributes {
		a := &attributes[i]
		if value := a.get(h); value != "" {
			b.WriteString(a.name)
			b.WriteByte('=')
			b.WriteString(strings.ReplaceAll(value, "\n", " "))
			b.WriteByte('\n')
		}
	}
	return b.String()
}

// FormatTime formats t as in a header, or returns "" for the zero time.
func FormatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(timeLayout)
}

// Attributes yields the name and value of each header attribute, sorted by name.
func (e *Entry) Attributes() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for rest := e.Encoded; rest != ""; {
			var line string
			line, rest, _ = strings.Cut(rest, "\n")
			name, value, _ := strings.Cut(line, "=")
			if !yield(name, value) {
				return
			}
		}
	}
}

// Decode parses a stored header into an entry without a body. It does not verify hash: Chain does.
func Decode(encoded, hash string) (*Entry, error) {
	e := &Entry{Encoded: encoded, Hash: hash}
	var firstErr error
	next, minFormat := 0, 1
	for name, value := range e.Attributes() {
		// Both lists are sorted, so a duplicate or out-of-order attribute is not found.
		index := next
		for index < len(attributes) && attributes[index].name != name {
			index++
		}
		if index == len(attributes) || value == "" || attributes[index].set(&e.Header, value) != nil {
			firstErr = cmp.Or(firstErr, fmt.Errorf("header attribute %.40q is unknown, malformed, repeated or out of order", name))
			continue
		}
		next = index + 1
		minFormat = max(minFormat, attributes[index].minFormat)
	}
	// A newer format may have attributes that this build does not know, so report it first.
	switch {
	case e.Format > Format:
		return nil, fmt.Errorf("ledger format %d: %w", e.Format, ErrNewerFormat)
	case firstErr != nil:
		return nil, fmt.Errorf("%w: %w", ErrMalformed, firstErr)
	case e.Format < 1 || e.Agent == "" || e.Seq == 0 || e.Action == "" || e.At.IsZero():
		return nil, fmt.Errorf("%w: its header lacks one of format, agent_id, seq, action and at", ErrMalformed)
	case e.Format < max(minFormat, actionMinFormat[e.Action]):
		return nil, fmt.Errorf("%w: its header has an attribute or action that format %d does not support", ErrMalformed, e.Format)
	}
	return e, nil
}

// SanitizeLabel sanitises an external name, such as a principal, for a header.
// The result is valid UTF-8 of at most 256 characters, without control characters.
func SanitizeLabel(name string) string {
	count := 0
	return strings.Map(func(r rune) rune {
		count++
		if count > 256 {
			return -1
		}
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, name)
}
