package parse

import (
	"cmp"
	"path"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/markdown"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

var (
	checkbox  = lazyregexp.New(`^\[([ xX-])\][ \t]+`)
	dueMarker = lazyregexp.New(`(?i)(?:📅|🗓\x{FE0F}?|\bdue(?: date| on| by)?:{0,2}|@due\()\s*(\d{4}-\d\d-\d\d|\d\d? \pL{3,9} \d{4}|\pL{3,9} \d\d?, \d{4})\b`)
	// dateLabel matches the prefix of a ChatGPT memory: "[2025-02-11]. ".
	dateLabel   = lazyregexp.New(`^\[([^\[\]]*\d{4}[^\[\]]*)\][.:]?[ \t]+(?:[-–—][ \t]+)?`)
	noDateLabel = lazyregexp.New(`^` + markdown.NoDate + `\.?[ \t]+(?:[-–—][ \t]+)?`)
	// indexLink matches a line of Claude Code's index of memory files.
	indexLink = lazyregexp.New(`^\[[^\]]+\]\([^):]+\.md\)`)

	// Basic Memory's forms: "[category] text #tag" and "relation_type [[Note]]".
	category     = lazyregexp.New(`^\[([^\[\]()]+)\][ \t]+`)
	hashtag      = lazyregexp.New(`(?:^|[ \t])#(\pL[\pL\pN_/-]*)`)
	trailingTags = lazyregexp.New(`(?:[ \t]+#\pL[\pL\pN_/-]*)+([ \t]+\(.*\))?$`)
	relation     = lazyregexp.New(`^([\pL_]+(?: [\pL_]+)?) \[\[([^\]]+)\]\]( \(.*\))?$`)
)

// emitItem emits a row for the list item rawText, which is at line and in the context parent.
func (o *noteParser) emitItem(line int, rawText string, parent itemContext) {
	if path.Base(o.relativePath) == "MEMORY.md" && indexLink().MatchString(rawText) {
		o.ignore("the index in MEMORY.md")
		return
	}
	row := o.newRow(line)
	row.Title = o.section().title
	text := readCheckbox(&row, rawText)
	if groups := dueMarker().FindStringSubmatch(text); groups != nil {
		row.DueAt = o.normalizeDate(groups[1])
	}
	// A date after a checkbox is ambiguous, and is read as the deadline only under a heading that says so.
	date := cmp.Or(parseLeadingDate(rawText), o.entryDate, parent.date)
	if date != "" {
		row.CreatedAt, row.UpdatedAt = date, ""
	}
	if match := leadingDate().FindStringSubmatch(text); match != nil && row.DueAt == "" && o.listsDeadlines(parent) {
		row.DueAt, row.CreatedAt = match[1], ""
	}
	text = readDateLabel(&row, text)
	if kept := markdown.StripStrikethrough(text); kept != "" {
		text = kept
	} else {
		text, parent.state = markdown.UnwrapStrikethrough(text), stateDeleted
	}
	applyLifecycle(&row, parent.state)

	row.Content = parent.leadIn + text
	if o.subject != "" {
		o.Format = "Markdown note"
		row.Title = o.subject
		row.Content = o.qualifyWithSubject(&row, parent.leadIn, text)
	}
	if parent.statement != "" {
		row.FormerContents = append(row.FormerContents, parent.statement+row.Content)
	}
	if parent.state == stateEnded { // it may have been imported before it was moved under this heading
		row.FormerContents = append(row.FormerContents, text)
	}
	if formerContent := parent.parents + rawText; formerContent != row.Content {
		row.FormerContents = append(row.FormerContents, formerContent)
	}
	o.emittedBytes += len(row.Content)
	o.emit(row)
}

// readCheckbox applies a leading task checkbox to row, and returns the rest of text.
func readCheckbox(row *importer.Row, text string) string {
	groups := checkbox().FindStringSubmatch(text)
	if groups == nil {
		return text
	}
	row.Type = "commitment"
	switch groups[1] {
	case "x", "X":
		applyLifecycle(row, stateDone)
	case "-":
		applyLifecycle(row, stateEnded)
	}
	return text[len(groups[0]):]
}

// readDateLabel applies a leading date label to row, and returns the rest of text. A future date cannot be a recording time, and stays
// in the text.
func readDateLabel(row *importer.Row, text string) string {
	text = noDateLabel().ReplaceAllString(text, "")
	groups := dateLabel().FindStringSubmatch(text)
	if groups == nil || !isPast(groups[1]) {
		return text
	}
	row.CreatedAt, row.UpdatedAt = groups[1], ""
	return text[len(groups[0]):]
}

// qualifyWithSubject parses an observation or a relation, and returns it as a sentence that includes the note's subject.
func (o *noteParser) qualifyWithSubject(row *importer.Row, leadIn, text string) string {
	if groups := relation().FindStringSubmatch(text); groups != nil && leadIn == "" {
		row.Type = "relationship"
		return o.subject + " " + strings.ReplaceAll(groups[1], "_", " ") + " " + groups[2] + groups[3]
	}
	subject := o.subject
	if groups := category().FindStringSubmatch(text); groups != nil {
		text = text[len(groups[0]):]
		memoryType, known := memory.Canonical(memory.Types, groups[1])
		if known {
			row.Type = memoryType
		} else { // a category such as "risk" or "idea" changes the meaning of the text
			subject += " (" + groups[1] + ")"
		}
	}
	for _, groups := range hashtag().FindAllStringSubmatch(text, -1) {
		row.Tags = append(row.Tags, makeTag("", groups[1]))
	}
	return subject + ": " + leadIn + trailingTags().ReplaceAllString(text, "$1")
}
