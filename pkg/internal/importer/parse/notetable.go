package parse

import (
	"cmp"
	"slices"
	"strings"

	extensionast "github.com/yuin/goldmark/extension/ast"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/markdown"
)

// tableLine is a row of a Markdown table.
type tableLine struct {
	number   int
	record   record
	isStruck bool
	err      error
}

// readTable emits a row for each row of table. If there is no content column, the unmapped columns form the content.
func (o *noteParser) readTable(table *extensionast.Table, parent itemContext) {
	lines := o.parseTable(table)
	hasFutureDate := slices.ContainsFunc(lines, func(line tableLine) bool {
		return slices.ContainsFunc(line.record, func(m member) bool { return o.isInvalidCreatedAt(m) && isWrittenDate(m.text()) })
	})
	for _, line := range lines {
		r := slices.Clone(line.record)
		for i, m := range r {
			switch {
			case m.normalized == "date" && o.listsDeadlines(parent) && r.field("due_at").value == nil:
				r[i].fieldMapping = fieldMapping{field: "due_at"}
			case m.field == "created_at" && hasFutureDate || o.isInvalidCreatedAt(m): // the column describes the rows' subjects
				r[i].fieldMapping = fieldMapping{}
			}
		}
		row := o.parseTableRow(o.newRow(line.number), r, parent)
		// 0.3.0 classified each date individually.
		row.FormerContents = append(row.FormerContents, parent.leadIn+o.formerContent(line.record.unmap(o.isInvalidCreatedAt)))
		row.Deleted, row.Err = row.Deleted || line.isStruck, cmp.Or(line.err, row.Err)
		o.emit(row)
	}
}

// isInvalidCreatedAt reports whether m is in the created_at column but is not a past date.
func (o *noteParser) isInvalidCreatedAt(m member) bool {
	return m.field == "created_at" && !isPast(o.normalizeDate(m.text()))
}

func (o *noteParser) parseTable(table *extensionast.Table) (lines []tableLine) {
	var header tableHeader
	for line := table.FirstChild(); line != nil; line = line.NextSibling() {
		var cells []string
		isStruck := false
		for cell := line.FirstChild(); cell != nil; cell = cell.NextSibling() {
			rawText := strings.ReplaceAll(strings.Join(o.extractLines(cell), " "), `\|`, "|")
			isStruck = isStruck || markdown.StripStrikethrough(rawText) == "" && markdown.UnwrapStrikethrough(rawText) != rawText
			cells = append(cells, cmp.Or(markdown.StripStrikethrough(rawText), markdown.UnwrapStrikethrough(rawText)))
		}
		if header.names == nil {
			header.names = cells
			header.names[0] = cmp.Or(cells[0], "Row")
			continue
		}
		if r, err := o.recordFromCells(header, cells); r != nil || err != nil {
			r = r.unmap(func(m member) bool { // in a note, these columns usually describe the row's subject
				return slices.Contains([]string{"external_id", "agent_id", "version", "title", "source", "based_on"}, m.field)
			})
			lines = append(lines, tableLine{o.findLineNumber(line), r, isStruck, err})
		}
	}
	return lines
}

func (o *noteParser) parseTableRow(shared importer.Row, r record, parent itemContext) importer.Row {
	var inferErr error
	if r.field("content").value == nil {
		r, inferErr = o.inferFields(r)
		rest, unmapped := o.extractUnmapped(r)
		r = rest.set("content", unmapped)
	}
	row := o.parseGenericRow(shared.Location, r)
	row.Content, row.Title = parent.leadIn+row.Content, cmp.Or(o.subject, o.section().title)
	row.Type, row.Provenance = cmp.Or(row.Type, shared.Type), cmp.Or(row.Provenance, shared.Provenance)
	row.CreatedAt, row.Tags = cmp.Or(row.CreatedAt, o.entryDate, parent.date, shared.CreatedAt), append(shared.Tags, row.Tags...)
	row.Ended, row.Deleted, row.Err = row.Ended || shared.Ended, row.Deleted || shared.Deleted, cmp.Or(inferErr, row.Err, shared.Err)
	applyLifecycle(&row, parent.state)
	return row
}
