package parse

import (
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
)

// parseRowWithMetadata is parseRow for a record with a metadata object. A short value becomes a filterable tag. Any other value is
// appended to the content, because tags are lower-cased and limited in length.
func (f *File) parseRowWithMetadata(location string, r record) importer.Row {
	metadata := f.parseNested(r.get("metadata"))
	withDateFields := slices.Clone(f.withDates(r))
	for i, m := range withDateFields {
		withDateFields[i].isStored = m.normalized == "metadata" && metadata != nil
	}
	row := f.parseRow(location, withDateFields)
	row.Columns = append(row.Columns, "tags")
	var tags, texts []string
	for _, m := range metadata {
		isField := isLifecycleField(m.field) || withDateFields.field(m.field).name == m.name && !r.has(m.normalized) || m.impliesCreated && withDateFields.has(m.normalized)
		value := m.text()
		if value == "" && m.hasValue() {
			compact := m.value.Clone()
			_ = compact.Compact() // it was decoded as valid JSON
			value = string(compact)
		}
		switch tag := m.name + ":" + value; {
		case isField || value == "":
		case len(tags) < maxMetadataTags && makeTag("", tag) == tag && !strings.ContainsAny(value, "/[{") && !slices.Contains(mem0Scopes, m.normalized):
			tags = append(tags, tag)
		default:
			texts = append(texts, m.name+": "+value)
		}
	}
	row.Tags, row.HasMetadata = append(row.Tags, tags...), tags != nil || texts != nil
	if texts != nil && row.Content != "" {
		row.FormerContents = append(row.FormerContents, row.Content)
		row.Content = joinContent(row.Content, strings.Join(texts, "; "))
	}
	return row
}
