package parse

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Memanto's memory.md has a second-level heading for each type, and a third-level heading for each memory. The text follows,
// as a block quote in later releases, and then a line of attributes in italics.

var (
	memantoHeader = lazyregexp.New(`(?m)^# Memory \S+ \S.*\n\s*> Generated: .*\n\s*> Total memories: `)
	// memantoAttributes captures the attributes before the tags, and the tags.
	memantoAttributes = lazyregexp.New(`^[*_]((?:Confidence|Status|Created): .*?|)(?:(?: \| )?Tags: (.*))?[*_]$`)
	// memantoBoilerplate matches a rule, a type's description or the footer.
	memantoBoilerplate = lazyregexp.New(`^(?:|---+|[*_].*[*_])$`)
)

// memantoEntry is one memory of memory.md.
type memantoEntry struct {
	line              int
	memoryType, title string
	body              []string
}

// isQuoted reports whether every line of the body so far is blank or in a block quote.
func (e *memantoEntry) isQuoted() bool {
	for _, line := range e.body {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, ">") {
			return false
		}
	}
	return true
}

// readMemantoMarkdown reads source line by line, because unquoted text may have headings and rules of its own.
func (f *File) readMemantoMarkdown(source string) {
	f.Format = "Memanto export"
	var entry *memantoEntry
	memoryType := ""
	finishEntry := func(attributes, tags string) {
		if entry != nil && !f.stopped {
			f.emit(f.parseMemantoEntry(entry, attributes, tags))
		}
		entry = nil
	}
	for i, line := range strings.Split(source, "\n") {
		trimmed := strings.TrimSpace(line)
		if match := memantoAttributes().FindStringSubmatch(trimmed); entry != nil && match != nil && match[1]+match[2] != "" {
			finishEntry(match[1], match[2])
			continue
		}
		isBoundary := strings.HasPrefix(line, "## ") || strings.HasPrefix(line, "### ") || trimmed == "---"
		if entry != nil && (!isBoundary || !entry.isQuoted()) {
			entry.body = append(entry.body, line)
			continue
		}
		finishEntry("", "")
		if title, isMemory := strings.CutPrefix(trimmed, "### "); isMemory {
			entry = &memantoEntry{line: i + 1, memoryType: memoryType, title: title}
		} else if heading, isType := strings.CutPrefix(trimmed, "## "); isType {
			memoryType, _ = memory.Canonical(memory.Types, strings.TrimSuffix(heading, "s"))
		} else if memoryType != "" && !memantoBoilerplate().MatchString(trimmed) {
			f.ignore(fmt.Sprintf("line %d, which belongs to no memory", i+1))
		}
	}
	finishEntry("", "")
}

func (f *File) parseMemantoEntry(e *memantoEntry, attributes, tags string) importer.Row {
	if e.isQuoted() {
		for i, line := range e.body {
			e.body[i] = strings.TrimPrefix(strings.TrimPrefix(line, ">"), " ")
		}
	}
	var r record
	for attribute := range strings.SplitSeq(attributes, " | ") {
		if name, value, found := strings.Cut(attribute, ": "); found {
			r = f.appendMember(r, name, quoteJSON(value))
		}
	}
	content := cmp.Or(strings.TrimSpace(strings.Join(e.body, "\n")), e.title)
	r = r.set("content", content).set("memory_type", e.memoryType).set("tags", strings.ReplaceAll(tags, "`", ""))
	row := f.parseMemantoFields(fmt.Sprint("line ", e.line), r, e.title)
	row.FormerContents = []string{strings.Join(strings.Fields(content), " ")} // 0.3.0 read it as a paragraph
	return row
}
