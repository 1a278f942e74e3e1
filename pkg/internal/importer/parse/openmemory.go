package parse

import (
	"cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
)

// isOpenMemoryRecord reports whether r is a memory from OpenMemory's backup or list endpoint.
func isOpenMemoryRecord(r record) bool {
	return r.has("content") && r.has("state") && r.has("categoryids", "appid", "appname", "app")
}

func (f *File) parseOpenMemoryRecord(location string, r record) importer.Row {
	f.Format = "OpenMemory export"
	rest := r.without("userid", "categories", "categoryids")
	row := f.parseRowWithMetadata(location, rest.set("provenance", "imported").set("source", "openmemory"))
	categories, namesErr := decodeList(r.get("categories"))
	ids, idsErr := decodeList(r.get("categoryids"))
	for _, id := range ids {
		name, known := f.wrapper.categories[id]
		if !known {
			f.ignore("categories that the file does not name")
			continue
		}
		categories = append(categories, name)
	}
	for _, name := range categories {
		row.Tags = append(row.Tags, makeTag("", name))
	}
	// A memory has its user's internal id, which the backup's wrapper maps to a name.
	var user owner
	if id := r.get("userid").text(); id != "" {
		user = owner{"user_id", cmp.Or(f.wrapper.users[id], id)}
	}
	var agentErr error
	row.AgentID, agentErr = f.resolveAgent(user, row.AgentID)
	row.Err = cmp.Or(row.Err, namesErr, idsErr, agentErr)
	return row
}
