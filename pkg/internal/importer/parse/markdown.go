package parse

import (
	"bytes"
	"io"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/markdown"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/textfile"
)

// maxMarkdownBytes limits a Markdown file, which is parsed in memory.
const maxMarkdownBytes = 16 << 20

// maxHeaderBytes is how much of a file is searched for the header of an export.
const maxHeaderBytes = 1024

func looksLikeMarkdown(start []byte) bool {
	return markdown.ListLine().Match(start) || bytes.HasPrefix(start, []byte("---")) || memantoHeader().Match(start)
}

func (f *File) readMarkdown(r io.Reader) error {
	f.Format = "Markdown list"
	raw, err := f.readLines(r)
	if err != nil {
		return err
	}
	start := raw[:min(len(raw), maxHeaderBytes)]
	if memantoHeader().MatchString(start) {
		f.readMemantoMarkdown(markdown.StripFence(raw))
		return nil
	}
	source, entryLines, err := markdown.Normalize(raw)
	if err != nil {
		return err
	}
	frontFields, body, err := f.splitFrontMatter(source)
	if err != nil {
		return err
	}
	if frontFields.has("xmemanto") {
		return f.readOKF(markdown.StripFence(raw))
	}
	if f.fileName() == "index.md" && markdown.IsNavigation(body) {
		f.ignore("index.md")
		return nil
	}
	n := f.newNote(frontFields)
	body = markdown.StripComments(body)
	if n.claudeType != "" {
		f.emit(n.parseClaudeMemory(body))
		return nil
	}
	if isDecisionRecord(frontFields, markdown.StripStrikethrough(body)) {
		f.emit(n.parseDecisionRecord(body))
		return nil
	}
	return n.readBody(body, entryLines)
}

// readLines returns the text of r with line numbers preserved and each line terminated by a line feed.
func (f *File) readLines(r io.Reader) (string, error) {
	var source strings.Builder
	err := f.forEachLine(r, func(line textfile.Line) error {
		source.WriteString(strings.ReplaceAll(strings.Trim(string(line.Text), "\ufeff\x1a"), "\u00a0", " ") + "\n")
		if source.Len() > maxMarkdownBytes {
			return apierror.New(apierror.LimitExceeded, "a Markdown file is limited to 16 MiB. Split it, and import the directory.")
		}
		return nil
	})
	return source.String(), err
}
