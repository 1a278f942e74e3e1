package params

import "github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"

// MemoryFields are the arguments of a new memory, content first. They are derived from the field descriptors in package memory.
var MemoryFields = append(paramsOf(memory.AllFields&^memory.FieldDone),
	Param{Name: "external_id", Kind: String, Doc: "Your own id. A known one stores nothing."})

func paramsOf(fields memory.FieldSet) (declared []Param) {
	for _, argument := range fields.Arguments() {
		p := Param{Name: argument.Name, Kind: Kind(argument.Kind), Doc: argument.Doc, Enum: argument.Enum, Verbatim: argument.Name == "content"}
		if p.Name == "party" {
			p.Fields = partyFields
		}
		declared = append(declared, p)
	}
	return declared
}

// Party is the argument that says whom a memory is about.
var Party = paramsOf(memory.FieldParty)[0]

var partyFields = []Param{
	{Name: "name", Kind: String, Required: true},
	{Name: "role", Kind: String, Doc: "Such as client, adverse or patient."},
	{Name: "aka", Kind: List, Verbatim: true, Doc: "Its other names."},
	{Name: "related", Kind: List, Verbatim: true, Doc: "Names of others, such as its parent."},
}
