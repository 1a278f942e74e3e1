package api

import (
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/params"
)

// The subset of OpenAPI 3.1 that the registry needs.
type (
	document struct {
		OpenAPI    string                `json:"openapi"`
		Info       info                  `json:"info"`
		Security   []map[string][]string `json:"security"`
		Paths      map[string]pathItem   `json:"paths"`
		Components components            `json:"components"`
	}
	info struct {
		Title       string `json:"title"`
		Version     string `json:"version"`
		Description string `json:"description"`
	}
	components struct {
		Schemas         map[string]jsontext.Value `json:"schemas"`
		SecuritySchemes map[string]jsontext.Value `json:"securitySchemes"`
	}
	pathItem struct {
		Post operation `json:"post"`
	}
	operation struct {
		ID          string          `json:"operationId"`
		Summary     string          `json:"summary"`
		Description string          `json:"description"`
		Tags        []string        `json:"tags"`
		Parameters  []header        `json:"parameters"`
		Request     body            `json:"requestBody"`
		Responses   map[string]body `json:"responses"`
	}
	header struct {
		Name        string   `json:"name"`
		In          string   `json:"in"`
		Description string   `json:"description"`
		Schema      property `json:"schema"`
	}
	body struct {
		Description string `json:"description,omitempty"`
		Required    bool   `json:"required,omitzero"`
		Content     struct {
			JSON struct {
				Schema struct {
					Ref string `json:"$ref"`
				} `json:"schema"`
			} `json:"application/json"`
		} `json:"content"`
	}
)

func newBody(schema, description string) (b body) {
	b.Description = description
	b.Content.JSON.Schema.Ref = "#/components/schemas/" + schema
	return b
}

var errorDescriptions = map[string]string{
	"400": "invalid_argument: the message names the argument.",
	"401": "unauthenticated: the credential is missing, wrong, expired or revoked.",
	"403": "forbidden or tenant_mismatch.",
	"404": "agent_not_found or memory_not_found.",
	"409": "version_conflict or legal_hold.",
	"413": "limit_exceeded: something is too large.",
	"429": "limit_exceeded: too many calls. Wait for Retry-After seconds.",
	"500": "internal: a fault of the server that repeating the call will not cure.",
	"503": "unavailable. Repeating a write is safe.",
}

var metadataHeaders = []header{
	{ConversationHeader, "header", "Names the conversation in receipts. Up to 200 characters.", property{Type: schemaType(params.String)}},
	{OnBehalfOfHeader, "header", "Names the person whom the caller acts for. It grants nothing.", property{Type: schemaType(params.String)}},
}

// OpenAPI returns the OpenAPI document of all operations.
func OpenAPI(version string) ([]byte, error) {
	doc := document{
		OpenAPI:  "3.1.0",
		Info:     info{"memanto-mcp", version, "Typed, auditable memory. Each operation takes its arguments as one JSON object."},
		Security: []map[string][]string{{"bearer": {}}},
		Paths:    map[string]pathItem{},
		Components: components{
			Schemas:         map[string]jsontext.Value{},
			SecuritySchemes: map[string]jsontext.Value{"bearer": jsontext.Value(`{"type":"http","scheme":"bearer"}`)},
		},
	}
	failure, err := (&Operation{output: reflect.TypeFor[ErrorResponse]()}).OutputSchema()
	if err != nil {
		return nil, err
	}
	if doc.Components.Schemas["Failure"], err = failure.MarshalJSON(); err != nil {
		return nil, err
	}
	for _, t := range slices.Concat(Tools, Operations) {
		if err := doc.add(&t); err != nil {
			return nil, err
		}
	}
	return json.Marshal(doc, json.Deterministic(true))
}

func (doc *document) add(t *Operation) (err error) {
	name := strings.TrimPrefix(t.Name, Prefix)
	request, result := camelCase(name)+"Request", camelCase(name)+"Result"
	if doc.Components.Schemas[request], err = json.Marshal(objectSchema(withDescriptions(t.Params))); err != nil {
		return err
	}
	var output *jsonschema.Schema
	if output, err = t.OutputSchema(); err != nil {
		return err
	}
	if doc.Components.Schemas[result], err = output.MarshalJSON(); err != nil {
		return err
	}
	op := operation{
		ID: name, Summary: t.Title, Description: t.Description, Tags: []string{"operate"}, Parameters: metadataHeaders,
		Request: newBody(request, ""), Responses: map[string]body{"200": newBody(result, "The result.")},
	}
	op.Request.Required = true
	if IsTool(t.Name) {
		op.Tags = []string{"memory"}
	}
	for status, description := range errorDescriptions {
		op.Responses[status] = newBody("Failure", description)
	}
	doc.Paths[PlainPath+name] = pathItem{op}
	return nil
}

// withDescriptions returns params with Quiet cleared, so that each has its description.
func withDescriptions(params []params.Param) []params.Param {
	params = slices.Clone(params)
	for i := range params {
		params[i].HideDoc = false
		params[i].Fields = withDescriptions(params[i].Fields)
	}
	return params
}

func camelCase(name string) (camel string) {
	for word := range strings.SplitSeq(name, "_") {
		camel += strings.ToUpper(word[:1]) + word[1:]
	}
	return camel
}
