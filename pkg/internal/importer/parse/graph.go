package parse

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
)

// isGraphRecord reports whether r is a record of @modelcontextprotocol/server-memory or a server derived from it.
func isGraphRecord(r record) bool {
	isEntity := r.has("name") && r.has("entitytype")
	isRelation := r.has("from") && r.has("to") && r.has("relationtype")
	return isEntity || isRelation || isGraphMarker(r)
}

// isGraphMarker reports whether r is the first record of an mcp-knowledge-graph file.
func isGraphMarker(r record) bool { return r.get("type").text() == "_aim" }

// emitGraph emits a row for a relation, or for an entity and each of its observations. It reports whether to continue.
func (f *File) emitGraph(location string, r record) bool {
	f.Format = "knowledge graph of the official memory server"
	if isGraphMarker(r) {
		return true
	}
	// An entity's updated_at, id and version do not apply to its individual observations.
	rest := r.without("type", "_type", "name", "entitytype", "observations", "from", "to", "relationtype").
		withoutField("updated_at", "external_id", "version")
	emit := func(members record, memoryType, content string, entities ...string) bool {
		row := f.parseRow(location, members.set("content", content).set("memory_type", memoryType).set("provenance", "imported").set("source", "server-memory"))
		for _, name := range entities {
			if name == "" {
				row.Err = apierror.Invalid("an entity has no name. Add a name.")
			}
			row.Tags = append(row.Tags, makeTag("entity:", name))
		}
		return f.emit(row)
	}
	if r.has("relationtype") {
		from, to := r.get("from").text(), r.get("to").text()
		return emit(rest, "relationship", from+" "+strings.ReplaceAll(r.get("relationtype").text(), "_", " ")+" "+to, from, to)
	}
	var observations []jsontext.Value
	if r.has("observations") && json.Unmarshal(r.get("observations").value, &observations) != nil {
		return f.emit(importer.Row{Location: location, Err: apierror.Invalid("observations is not a list. Make it a JSON array.")})
	}
	name := r.get("name").text()
	shouldContinue := emit(rest, "fact", name+" ("+r.get("entitytype").text()+")", name)
	for _, observation := range observations {
		text, members := f.parseObservation(member{value: observation}, rest)
		if text == "" {
			return f.emit(importer.Row{Location: location, Err: apierror.Invalid("an observation is neither a string nor an object with text. Correct or remove it.")})
		}
		shouldContinue = shouldContinue && emit(members, "observation", name+": "+text, name)
	}
	return shouldContinue
}

// parseObservation returns the text of observation m, and the members of entity overridden by those of m.
func (f *File) parseObservation(m member, entity record) (text string, members record) {
	own := f.parseNested(m)
	if own == nil {
		if date := parseLeadingDate(m.text()); date != "" {
			return m.text(), entity.set("created_at", date)
		}
		return m.text(), entity
	}
	own = f.withDates(own)
	members = entity
	for _, m := range own {
		if m.field != "" && !isLifecycleField(m.field) {
			members = members.withoutField(m.field)
		}
	}
	text = cmp.Or(own.field("content").text(), own.get("observation").text())
	return text, slices.Concat(members, own.without("observation").withoutField("external_id"))
}
