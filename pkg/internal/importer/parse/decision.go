package parse

import (
	"cmp"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/markdown"
)

var (
	decisionHeading = lazyregexp.New(`(?im)^#{2,} +Decision(?: Outcome)? *$`)
	contextHeading  = lazyregexp.New(`(?im)^#{2,} +Context\b`)
	statusLine      = lazyregexp.New(`(?im)^(?:#+ +Status *\n\s*|[-* ]*Status\**:)[-*_ ]*(\pL+)`)
	dateLine        = lazyregexp.New(`(?im)^(?:#+ +Date *\n\s*|[-* ]*Date\**:)[*_ ]*(\S.*?)[*_ ]*$`)
	statusSection   = lazyregexp.New(`(?ims)^#+ +Status *$(.*?)(?:^#|\z)`)
	// endingStatus matches a terminal status at the start of a line, a cell or a value.
	endingStatus = lazyregexp.New(`(?im)(?:^|^[^#\n][^\n]*[|:])[-*_|> ]*(?:superseded|superceded|deprecated|rejected|obsolete|withdrawn|replaced)\b`)
	firstHeading = lazyregexp.New(`(?m)^# +(.{1,200})`)
)

// isDecisionRecord reports whether a note is an architecture decision record in Nygard or MADR format.
func isDecisionRecord(frontFields record, body string) bool {
	hasParts := frontFields.has("status") || statusLine().MatchString(body) || contextHeading().MatchString(body)
	return hasParts && len(decisionHeading().FindAllString(body, 2)) == 1
}

// parseDecisionRecord returns the whole record as one row, so that a rejected option never becomes a memory of its own. The file name
// is its id.
func (n *note) parseDecisionRecord(body string) importer.Row {
	n.Format = "decision record"
	first := func(found []string) string { return append(found, "", "")[1] }
	body = markdown.StripStrikethrough(strings.TrimSpace(body))
	head := contextHeading().Split(decisionHeading().Split(body, 2)[0], 2)[0] + "\n" + first(statusSection().FindStringSubmatch(body))
	status := first(statusLine().FindStringSubmatch(body))
	if endingStatus().MatchString(head) {
		status = "superseded"
	}
	date := cmp.Or(first(dateLine().FindStringSubmatch(body)), findPastDate(head))
	own := n.parseRow("line 1", record{}.set("content", body).set("status", status).set("created_at", date))
	row := n.newRow(1)
	row.Content, row.Type, row.Title = own.Content, "decision", first(firstHeading().FindStringSubmatch(body))
	row.CreatedAt, row.Tags = cmp.Or(own.CreatedAt, row.CreatedAt), append(row.Tags, own.Tags...)
	row.Ended, row.Deleted, row.Err = row.Ended || own.Ended, row.Deleted || own.Deleted, cmp.Or(row.Err, own.Err)
	if n.Path != "" {
		row.ExternalID, row.LocalID = "decision/"+n.fileName(), true
	}
	return row
}
