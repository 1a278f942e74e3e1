package parse

import (
	"cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
)

// isMem0Record reports whether r is an item of Mem0's get_all, which may have no user.
func isMem0Record(r record) bool {
	hasMem0Fields := r.has("userid", "runid", "sessionid", "appid", "hash", "categories", "replacedby") || r.has("id") && r.has("updatedat")
	return r.has("memory") && !r.has("content") && hasMem0Fields
}

// mem0Scopes lists the kinds of id by which Mem0 scopes a memory. The hosted service calls a run a session.
var mem0Scopes = []string{"user", "agent", "app", "run", "session"}

func (f *File) parseMem0Record(location string, r record) importer.Row {
	f.Format = "Mem0 export"
	rest := r.without("userid", "appid", "runid", "sessionid", "categories").withoutField("agent_id")
	if r.get("event").text() == "DELETE" {
		rest = rest.set("deleted", "true")
	}
	row := f.parseRowWithMetadata(location, rest.set("provenance", "imported").set("source", "mem0"))
	categories, listErr := decodeList(r.get("categories"))
	row.Tags = append(row.Tags, categories...)
	var first owner
	for _, scope := range mem0Scopes {
		if id := r.get(scope + "id").text(); id != "" {
			row.Tags = append(row.Tags, makeTag(scope+":", id))
			first = cmp.Or(first, owner{scope + "_id", id})
		}
	}
	var agentErr error
	row.AgentID, agentErr = f.resolveAgent(first, r.field("agent_id").text())
	row.Err = cmp.Or(row.Err, agentErr, listErr)
	return row
}
