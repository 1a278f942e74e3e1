// Package output formats results for a terminal: tables, JSON, counts and timestamps. Its Write functions and Table escape control
// characters, so that stored text cannot act on the terminal.
package output

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"
)

// FormatAction returns "Would " followed by verb in a dry run, and otherwise past.
func FormatAction(dryRun bool, verb, past string) string {
	if dryRun {
		return "Would " + verb
	}
	return past
}

// Writer records its first write error in Err, so that a command whose output was lost does not exit 0.
type Writer struct {
	io.Writer
	Err error
}

func (o *Writer) Write(p []byte) (int, error) {
	n, err := o.Writer.Write(p)
	if err != nil && o.Err == nil {
		o.Err = err
	}
	return n, err
}

func isControlChar(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029'
}

// Escape replaces control and bidirectional characters in text by escape sequences, so that a terminal does not interpret them.
func Escape(text string) string {
	var b strings.Builder
	for _, r := range text {
		if isControlChar(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// WriteLines writes each line of text to w, escaped as by Escape.
func WriteLines(w io.Writer, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		_, _ = fmt.Fprintln(w, Escape(line))
	}
}

// WriteJSON writes value to w as indented JSON, with control characters escaped.
func WriteJSON(w io.Writer, value any) error {
	encoded, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	var b strings.Builder
	for _, r := range string(encoded) {
		if r != '\n' && isControlChar(r) { // JSON leaves some control characters unescaped
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	_, err = fmt.Fprintln(w, b.String())
	return err
}

// Table writes one row of cells for each of items to w, under the comma-separated heading. It writes nothing if items is empty.
func Table[T any](w io.Writer, heading string, items []T, cells func(T) []any) {
	if len(items) == 0 {
		return
	}
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(out, strings.ReplaceAll(heading, ",", "\t"))
	for _, item := range items {
		var row []string
		for _, cell := range cells(item) {
			row = append(row, cmp.Or(Escape(fmt.Sprint(cell)), "-"))
		}
		_, _ = fmt.Fprintln(out, strings.Join(row, "\t"))
	}
	_ = out.Flush()
}

// FormatTime truncates an RFC 3339 timestamp to seconds and keeps its offset. Other text is returned unchanged.
func FormatTime(timestamp string) string {
	if t, err := time.Parse(time.RFC3339, timestamp); err == nil {
		return t.Format(time.RFC3339)
	}
	return timestamp
}

// FormatCount returns n followed by singular or plural.
func FormatCount(n int, singular, plural string) string {
	if n == 1 {
		return "1 " + singular
	}
	return fmt.Sprint(n, " ", plural)
}

// IsTerminal reports whether stream is a file, or a Writer around one, that is a terminal.
func IsTerminal(stream any) bool {
	if wrapped, ok := stream.(*Writer); ok {
		stream = wrapped.Writer
	}
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// FormatVersions joins versions with spaces, omitting 0, which means no version.
func FormatVersions(versions []int) string {
	var texts []string
	for _, n := range versions {
		if n > 0 {
			texts = append(texts, strconv.Itoa(n))
		}
	}
	return strings.Join(texts, " ")
}

// TextIf returns text if condition is true, and otherwise "".
func TextIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
