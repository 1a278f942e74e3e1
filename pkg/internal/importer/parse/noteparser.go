package parse

import (
	"cmp"
	"sort"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extensionast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/markdown"
)

// newBlockParser returns a Markdown parser that leaves inline markup unparsed.
func newBlockParser() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(parser.DefaultBlockParsers()...),
		parser.WithParagraphTransformers(util.Prioritized(extension.NewTableParagraphTransformer(), 0)),
	)
}

var (
	htmlTag        = lazyregexp.New(`</?[a-zA-Z][^>]*>`)
	linkDefinition = lazyregexp.New(`^\[[^\]]+\]: \S`)
)

// noteParser walks a note's syntax tree. Each list item, paragraph and table row becomes a memory, titled by its heading.
type noteParser struct {
	*note
	source       []byte
	lineStarts   []int
	sections     []section
	emittedBytes int // bytes of content
	// entryLines has the lines that start an entry of a log. entryDate is the date of the entry being read, or "".
	entryLines map[int]bool
	entryDate  string
}

func (n *note) readBody(body string, entryLines map[int]bool) error {
	o := noteParser{note: n, entryLines: entryLines, source: []byte(body), sections: []section{{}}}
	for i := range len(body) {
		if i == 0 || body[i-1] == '\n' {
			o.lineStarts = append(o.lineStarts, i)
		}
	}
	document := newBlockParser().Parse(text.NewReader(o.source))
	var parent itemContext // the context of the next list
	for block := document.FirstChild(); block != nil && !o.stopped; block = block.NextSibling() {
		switch block := block.(type) {
		case *ast.Heading:
			o.openSection(block)
			o.entryDate = ""
			parent = o.section().itemContext
		case *ast.List:
			if err := o.readList(block, parent); err != nil {
				return err
			}
		case *ast.Paragraph, *ast.HTMLBlock:
			parent = o.readParagraph(block, parent)
		case *ast.Blockquote:
			parent = o.readQuotation(block, parent)
		case *extensionast.Table:
			o.readTable(block, parent)
			parent = o.section().listContext()
		case *ast.ThematicBreak:
			parent, o.entryDate = o.section().listContext(), ""
		default: // a code block
			o.emitText(block, strings.Join(o.extractLines(block), "\n"), parent)
			parent = o.section().listContext()
		}
	}
	return nil
}

func (o *noteParser) section() section { return o.sections[len(o.sections)-1] }

// listsDeadlines reports whether the heading or the lead-in says that the dates below it are deadlines.
func (o *noteParser) listsDeadlines(parent itemContext) bool {
	return deadlineHeading().MatchString(o.section().title) || deadlineHeading().MatchString(parent.leadIn)
}

func (o *noteParser) openSection(heading *ast.Heading) {
	for o.section().level >= heading.Level {
		o.sections = o.sections[:len(o.sections)-1]
	}
	rawText := strings.Join(o.extractLines(heading), " ")
	next := section{level: heading.Level, title: markdown.StripStrikethrough(rawText), itemContext: o.section().subsectionContext()}
	isStruck := next.title == "" && rawText != ""
	if isStruck {
		next.state = stateDeleted
	} else if next.title != o.subject && isLeadInHeading(next.title) {
		next.itemContext = next.withLeadIn(rawText)
	}
	next.date = cmp.Or(findPastDate(next.title), next.date)
	o.sections = append(o.sections, next)
}

// readParagraph emits block unless it only introduces a list, and returns the context for a following list.
func (o *noteParser) readParagraph(block ast.Node, parent itemContext) itemContext {
	current := o.section().listContext()
	rawText := strings.Join(o.extractLines(block), " ")
	if block.Kind() == ast.KindHTMLBlock { // such as the summary of a <details> list
		rawText = strings.TrimSpace(htmlTag().ReplaceAllString(rawText, ""))
	}
	if rawText == "" || linkDefinition().MatchString(rawText) {
		return current
	}
	if leadingDate().MatchString(rawText) {
		o.entryDate = parseLeadingDate(rawText)
	}
	leadIn := ""
	isStatement := endsSentence().MatchString(rawText) && !endsWithColon().MatchString(rawText) && !isNegating(rawText) && !forwardReference().MatchString(rawText)
	beforeList := isKind(block.NextSibling(), ast.KindList) && !isStatement
	if beforeList && o.entryDate != "" && o.entryLines[o.findLineNumber(block.NextSibling())] { // the last line of an entry does not introduce the next
		beforeList = false
	}
	appliesToSection := isKind(block.NextSibling(), ast.KindParagraph) && isFollowedByList(block) && negatesFollowing(rawText)
	if beforeList || appliesToSection || endsWithColon().MatchString(rawText) {
		leadIn = shortenLeadIn(rawText)
	}
	if appliesToSection {
		o.sections[len(o.sections)-1].listLeadIn = leadIn
	}
	if heading, ok := block.NextSibling().(*ast.Heading); ok && heading.Level > o.section().level && negatesFollowing(leadIn) {
		o.sections[len(o.sections)-1].subsectionLeadIn = leadIn
	}
	next := block.NextSibling()
	endsSection := next == nil || isKind(next, ast.KindThematicBreak) || isKind(next, ast.KindHeading) && o.section().subsectionLeadIn == ""
	isLeadInOnly := beforeList || appliesToSection || endsWithColon().MatchString(rawText) && !endsSection
	if leadIn != rawText || !isLeadInOnly {
		if !isKind(block.PreviousSibling(), ast.KindParagraph) {
			parent = current
		}
		o.emitText(block, rawText, parent)
	}
	if leadIn == "" {
		current.statement = shortenLeadIn(rawText) + " "
		return current
	}
	return current.withLeadIn(leadIn)
}

// readQuotation is readParagraph for a block quote, which is often a warning about the list that follows.
func (o *noteParser) readQuotation(quotation ast.Node, parent itemContext) itemContext {
	rawText := strings.Join(o.extractLines(quotation), " ")
	if !endsWithColon().MatchString(rawText) || !isKind(quotation.NextSibling(), ast.KindList) {
		o.emitText(quotation, rawText, parent)
	}
	if !endsWithColon().MatchString(rawText) && !negatesFollowing(rawText) {
		return o.section().listContext()
	}
	return o.section().listContext().withLeadIn(shortenLeadIn(rawText))
}

func isKind(block ast.Node, kind ast.NodeKind) bool { return block != nil && block.Kind() == kind }

// isFollowedByList reports whether a list follows block, with at most two paragraphs between them.
func isFollowedByList(block ast.Node) bool {
	next := block.NextSibling()
	for range 2 {
		if isKind(next, ast.KindParagraph) {
			next = next.NextSibling()
		}
	}
	return isKind(next, ast.KindList)
}

func (o *noteParser) emitText(block ast.Node, rawText string, parent itemContext) {
	if strings.ContainsFunc(rawText, markdown.IsAlphanumeric) {
		o.emitItem(o.findLineNumber(block), rawText, parent)
	}
}

// maxEmittedBytes limits the total content of a file, which repeated lead-ins can multiply.
const maxEmittedBytes = 16 * maxMarkdownBytes

func (o *noteParser) readList(list *ast.List, parent itemContext) error {
	current := parent
	for item := list.FirstChild(); item != nil && !o.stopped; item = item.NextSibling() {
		rawText, trailing := o.extractItemText(item)
		if o.entryLines[o.findLineNumber(item)] {
			var entry importer.Row
			readDateLabel(&entry, rawText)
			o.entryDate = entry.CreatedAt
		}
		var lists []*ast.List
		for child := item.FirstChild(); child != nil; child = child.NextSibling() {
			if nested, ok := child.(*ast.List); ok {
				lists = append(lists, nested)
			}
		}
		isLeadIn := endsWithColon().MatchString(rawText) && (lists != nil || !dateLabel().MatchString(rawText))
		if isLeadIn {
			current = parent
		}
		if rawText != "" && (!isLeadIn || lists == nil && item.NextSibling() == nil) {
			o.emitItem(o.findLineNumber(item), rawText, current)
		}
		if o.emittedBytes > maxEmittedBytes {
			return apierror.New(apierror.LimitExceeded,
				"the lines above the item on line %d are too long to repeat in each memory. Shorten them.", o.findLineNumber(item))
		}
		for _, nested := range lists {
			if err := o.readList(nested, current.withParentItem(rawText)); err != nil {
				return err
			}
		}
		// A lead-in with no nested list applies to the items after it.
		if isLeadIn && lists == nil {
			current = parent.withLeadIn(rawText)
		} else if trailing != "" {
			current = o.section().listContext().withLeadIn(trailing)
			parent = current
		}
	}
	return nil
}

// extractItemText returns the text of item without nested lists. An unindented last line that ends in a colon is returned as trailing:
// CommonMark joins it to the item, but it introduces the following items.
func (o *noteParser) extractItemText(item ast.Node) (rawText, trailing string) {
	var lines []string
	for child := item.FirstChild(); child != nil; child = child.NextSibling() {
		if child.Kind() == ast.KindList {
			continue
		}
		lines = append(lines, o.extractLines(child)...)
		count := child.Lines().Len()
		if count > 1 && o.source[child.Lines().At(count-1).Start-1] == '\n' && endsWithColon().MatchString(lines[len(lines)-1]) {
			lines, trailing = lines[:len(lines)-1], lines[len(lines)-1]
		}
	}
	return strings.TrimSpace(strings.Join(lines, " ")), trailing
}

func (o *noteParser) extractLines(block ast.Node) (lines []string) {
	for i := range block.Lines().Len() {
		segment := block.Lines().At(i)
		lines = append(lines, strings.TrimSpace(string(segment.Value(o.source))))
	}
	for child := block.FirstChild(); child != nil && child.Type() == ast.TypeBlock; child = child.NextSibling() {
		lines = append(lines, o.extractLines(child)...)
	}
	return lines
}

// findLineNumber returns the number of a block's first line of text.
func (o *noteParser) findLineNumber(block ast.Node) int {
	for block.Lines().Len() == 0 && block.HasChildren() {
		block = block.FirstChild()
	}
	if block.Lines().Len() == 0 {
		return 1
	}
	return sort.SearchInts(o.lineStarts, block.Lines().At(0).Start+1)
}
