package parse

import (
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// maxTitleLines is the maximum number of lines before the header.
const maxTitleLines = 30

// tableHeader is a table's header row.
type tableHeader struct {
	line  int
	names []string
	// score measures how likely the row is to be the header. It is 0 if no column maps to content.
	score int
}

// selectHeader returns best or the row names, whichever maps a content column and more other fields, so that a title such as "Memory"
// is not mistaken for the header. If neither has a content column, it returns the wider.
func (f *File) selectHeader(best tableHeader, line int, names []string) tableHeader {
	next := tableHeader{line, names, f.scoreHeader(names)}
	if next.score > best.score || best.score == 0 && countNonEmpty(names) > countNonEmpty(best.names) {
		return next
	}
	return best
}

func countNonEmpty(cells []string) (count int) {
	for _, cell := range cells {
		if cell != "" {
			count++
		}
	}
	return count
}

func (f *File) scoreHeader(names []string) (weight int) {
	own := map[string]bool{}
	for _, name := range names {
		if k := f.classifyColumn(name); k.field != "" {
			own[k.field] = own[k.field] || k.rank == 0
		}
	}
	isCanonical, named := own["content"]
	if !named {
		return 0
	}
	if isCanonical {
		weight = 2
	}
	return weight + 4*len(own) + min(len(names)-1, 1)
}

func (f *File) checkHeader(h tableHeader) error {
	for i, name := range h.names {
		if f.lookupColumn(name).field != "" && slices.Contains(h.names[:i], name) {
			return apierror.Invalid("line %d has two columns named %s. Keep one.", h.line, name)
		}
	}
	return nil
}

// nullValues lists what spreadsheets and databases write in a cell that has no value.
var nullValues = []string{"n/a", "#n/a", "na", "null", "nan", "-", `\n`}

// recordFromCells pairs cells with the columns of h. It returns nil for a blank row or a repeated header.
func (f *File) recordFromCells(h tableHeader, cells []string) (record, error) {
	if slices.Equal(cells, h.names) || countNonEmpty(cells) == 0 {
		return nil, nil
	}
	r := make(record, 0, len(cells))
	for i, cell := range cells {
		if i >= len(h.names) || h.names[i] == "" {
			if cell != "" && i > 0 {
				return nil, apierror.Invalid("cell %d has no column header. Add a header, or if a cell was split in two, put it in quotes.", i+1)
			}
			if cell != "" {
				f.ignore("the unnamed first column")
			}
			continue
		}
		field := f.lookupColumn(h.names[i]).field
		switch {
		case field != "content" && slices.Contains(nullValues, strings.ToLower(cell)):
			cell = ""
		case field == "tags" && !strings.Contains(cell, ","):
			cell = strings.NewReplacer(";", ",", "|", ",").Replace(cell)
		}
		r = f.appendMember(r, h.names[i], quoteJSON(cell))
	}
	return r, nil
}
