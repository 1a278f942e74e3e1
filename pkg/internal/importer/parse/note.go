package parse

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"go.yaml.in/yaml/v3"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/markdown"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

var (
	frontMatter = lazyregexp.New(`(?s)^\s*---[ \t]*\n(?:([^\s-].*?\n))?(?:---|\.\.\.)[ \t]*\n`)
	// Language models write these three values unquoted, even if they contain colons.
	looseScalar = lazyregexp.New(`(?m)^((?:name|title|description):[ \t]+)([^"'|>\s].*?)[ \t]*$`)
)

// splitFrontMatter returns the front matter of source, and its body with line numbers preserved.
func (f *File) splitFrontMatter(source string) (record, string, error) {
	groups := frontMatter().FindStringSubmatch(source)
	if groups == nil {
		return nil, source, nil
	}
	var document yaml.Node
	err := yaml.Unmarshal([]byte(groups[1]), &document)
	if err != nil {
		err = yaml.Unmarshal([]byte(looseScalar().ReplaceAllString(groups[1], "$1>-\n  $2")), &document)
	}
	if err != nil {
		return nil, "", apierror.Invalid("the front matter cannot be read (%.100v). Correct its YAML.", err)
	}
	if len(document.Content) > 0 && document.Content[0].Kind != yaml.MappingNode {
		return nil, source, nil // text between two horizontal rules
	}
	var frontFields record
	for _, mapping := range document.Content {
		frontFields = f.parseNested(member{value: yamlToJSON(mapping)})
	}
	return frontFields, markdown.KeepLineBreaks(groups[0]) + source[len(groups[0]):], nil
}

// yamlToJSON converts node to JSON with every scalar as a string, so that dates are parsed by dateparse and not by YAML.
func yamlToJSON(node *yaml.Node) jsontext.Value {
	var encoded []byte
	switch {
	case node.Kind == yaml.MappingNode:
		members := object{}
		for pair := range slices.Chunk(node.Content, 2) {
			members[pair[0].Value] = yamlToJSON(pair[1])
		}
		encoded, _ = json.Marshal(members) // cannot fail: the values are valid JSON
	case node.Kind == yaml.SequenceNode:
		var items []jsontext.Value
		for _, item := range node.Content {
			items = append(items, yamlToJSON(item))
		}
		encoded, _ = json.Marshal(items)
	case node.Tag == "!!null":
		encoded = []byte("null")
	default:
		encoded = quoteJSON(node.Value)
	}
	return encoded
}

// note is a Markdown file, with the front-matter fields that all its memories share.
type note struct {
	*File
	shared importer.Row
	// subject is the title of a Basic Memory note, or the name of a Claude Code memory.
	subject string
	// claudeType is set if the note is one of Claude Code's memories.
	claudeType string
}

// claudeTypes maps Claude Code's memory types to memory_type values.
var claudeTypes = map[string]string{"user": "fact", "feedback": "instruction", "project": "context", "reference": "artifact"}

// maxMetadataTags limits the tags made from metadata, to leave capacity for a memory's other tags.
const maxMetadataTags = 12

func (f *File) newNote(frontFields record) note {
	n := note{File: f, subject: frontFields.get("title").text()}
	kind := cmp.Or(frontFields.get("type").text(), f.parseNested(frontFields.get("metadata")).get("type").text())
	if frontFields.has("name") && claudeTypes[kind] != "" {
		n.subject, n.claudeType = frontFields.get("name").text(), kind
		frontFields = frontFields.without("name")
	}
	// A note's id, deadline and document type do not apply to its items.
	shared := frontFields.without("type").withoutField("external_id", "due_at", "title").set("content", "")
	var labels []string
	shared = slices.DeleteFunc(f.withDates(shared), func(m member) bool { // such as client: Alder Ltd
		isLabel := m.field == "" && !mayEnd(m) && m.text() != "" && !slices.Contains([]string{"description", "permalink"}, m.normalized)
		if isLabel = isLabel && len(labels) < maxMetadataTags; isLabel {
			labels = append(labels, makeTag(m.normalized+":", m.text()))
		}
		return isLabel
	})
	n.shared = f.parseRow("front matter", shared)
	n.shared.Tags = append(n.shared.Tags, labels...)
	n.shared.Provenance = cmp.Or(n.shared.Provenance, "imported")
	if memoryType, known := memory.Canonical(memory.Types, kind); known {
		n.shared.Type = cmp.Or(n.shared.Type, memoryType)
	}
	if isRulesFile(f.fileName()) {
		n.shared.Type = cmp.Or(n.shared.Type, "instruction")
	}
	n.shared.CreatedAt = cmp.Or(n.shared.CreatedAt, findPastDate(f.fileName()))
	for i, tag := range n.shared.Tags {
		n.shared.Tags[i] = strings.TrimPrefix(tag, "#")
	}
	return n
}

var rulesName = lazyregexp.New(`(?i)(?:^|[/\\])(?:(?:claude(?:\.local)?|agents|gemini|rules|copilot-instructions)\.md|\.(?:cursor|windsurf|cline)rules)$|\.mdc$`)

// isRulesFile reports whether name is an assistant's instruction file, such as CLAUDE.md.
func isRulesFile(name string) bool { return rulesName().MatchString(name) }

// newRow returns a row at line with the note's shared fields.
func (n *note) newRow(line int) importer.Row {
	row := n.shared
	row.Location = fmt.Sprint("line ", line)
	row.Tags = slices.Clone(row.Tags)
	return row
}

// parseClaudeMemory returns a Claude Code memory as one row, since its "why" and "how" parts are meaningless without its rule.
func (n *note) parseClaudeMemory(body string) importer.Row {
	n.Format = "Claude Code memory"
	row := n.newRow(1)
	body = strings.TrimSpace(body)
	row.Content = markdown.StripStrikethrough(body)
	row.Deleted = row.Deleted || row.Content == "" && body != ""
	row.Title = n.subject
	row.Type = claudeTypes[n.claudeType]
	row.Source = cmp.Or(row.Source, "claude-code")
	row.Tags = append(row.Tags, n.claudeType)
	// Each project has its own directory, and names such as "user role" recur across projects.
	row.ExternalID, row.LocalID = path.Join("claude-code", n.subject), true
	row.FormerIDs = []string{path.Join("claude-code", path.Dir(n.relativePath), n.subject)}
	return row
}
