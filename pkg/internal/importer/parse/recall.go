package parse

import (
	"cmp"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
)

// isRecallHit reports whether r is a hit from memanto-mcp's recall. A compact hit omits default values.
func isRecallHit(r record) bool {
	isWhole := r.has("version") && r.has("status") && r.has("score")
	isCompact := r.has("id") && r.has("principal")
	return r.has("content") && r.get("metadata").value.Kind() == '{' && (isWhole || isCompact)
}

// parseRecallHit parses a hit as one version of the memory that its id names.
func (f *File) parseRecallHit(location string, r record) importer.Row {
	f.Format = "recall result"
	metadata := f.parseNested(r.get("metadata"))
	citation := f.parseNested(metadata.get("citation"))
	status := r.get("status").text()
	flat := slices.Concat(r, metadata, citation).without("metadata", "citation", "score", "importedat")
	if status == "" || status == "expired" { // valid_to says when it ended
		flat = flat.set("status", "active")
	}
	row := f.parseRow(location, flat)
	row.LinksAreOptional = true                                             // a result contains only part of its workspace
	row.Columns = append(row.Columns, "tags", "done", "due_at", "valid_to") // a hit omits these when they are empty
	if status == "retracted" {                                              // a retraction repeats the previous version, with valid_from set to its end
		row.EndedAt = cmp.Or(row.ValidFrom, row.CreatedAt)
		row.ValidFrom = ""
	}
	return row
}
