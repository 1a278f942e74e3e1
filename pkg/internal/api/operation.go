package api

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/params"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// Operation is one entry of the registry.
type Operation struct {
	Name, Title, Description string
	// Permission is what a caller needs on at least one agent for the tool to be listed.
	Permission auth.Permission
	Params     []params.Param

	output reflect.Type
	run    func(ctx context.Context, b *Dispatcher, c auth.Caller, raw []byte) (result any, err error)
}

// defineOperation returns an Operation that decodes the declared parameters into In and calls method.
func defineOperation[In, Out any](name, title string, permission auth.Permission,
	method func(context.Context, *service.Service, auth.Caller, In) (Out, error), description string, declared ...params.Param) Operation {
	return Operation{
		Name: Prefix + name, Title: title, Description: description, Permission: permission, Params: declared, output: reflect.TypeFor[Out](),
		run: func(ctx context.Context, d *Dispatcher, c auth.Caller, raw []byte) (any, error) {
			var in In
			if err := params.Decode(raw, applyBinding(declared, c.Binding), &in); err != nil {
				return nil, err
			}
			out, err := method(ctx, d.Service, c, in)
			return &out, err
		},
	}
}

// FindOperation returns the operation name, which includes Prefix.
func FindOperation(name string) (*Operation, bool) {
	for _, registry := range [][]Operation{Tools, Operations} {
		if i := slices.IndexFunc(registry, func(t Operation) bool { return t.Name == name }); i >= 0 {
			return &registry[i], true
		}
	}
	return nil, false
}

// IsTool reports whether the operation name, which includes Prefix, is an MCP tool.
func IsTool(name string) bool {
	return slices.ContainsFunc(Tools, func(t Operation) bool { return t.Name == name })
}

// receiptName returns the name that receipts record: with Prefix for a tool, and without it otherwise.
func (t *Operation) receiptName() string {
	if IsTool(t.Name) {
		return t.Name
	}
	return strings.TrimPrefix(t.Name, Prefix)
}

// Declaration returns the tools/list entry of t for a connection with binding b.
func (t *Operation) Declaration(b auth.Binding) (mcp.Tool, error) {
	input, err := json.Marshal(objectSchema(applyBinding(t.Params, b)))
	if err != nil {
		return mcp.Tool{}, err
	}
	schema, err := t.OutputSchema()
	if err != nil {
		return mcp.Tool{}, err
	}
	output, err := schema.MarshalJSON()
	readOnly := t.Permission == auth.Read || t.Permission == auth.Audit
	return mcp.Tool{
		Name: t.Name, Description: t.Description, RawInputSchema: input, RawOutputSchema: output,
		// Every write is idempotent.
		Annotations: mcp.ToolAnnotation{
			Title: t.Title, ReadOnlyHint: new(readOnly), DestructiveHint: new(t.Permission == auth.Erase),
			IdempotentHint: new(true), OpenWorldHint: new(false),
		},
	}, err
}

// property is a JSON Schema, with its members in the order that is clearest to a model.
type property struct {
	Type        jsontext.Value `json:"type,omitzero"`
	Description string         `json:"description,omitempty"`
	AnyOf       []property     `json:"anyOf,omitempty"`
	Enum        []string       `json:"enum,omitempty"`
	Items       *property      `json:"items,omitempty"`
	Properties  properties     `json:"properties,omitzero"`
	Required    []string       `json:"required,omitempty"`
}

// properties is encoded as a JSON object in declaration order.
type properties []params.Param

func (ps properties) MarshalJSONTo(enc *jsontext.Encoder) error {
	err := enc.WriteToken(jsontext.BeginObject)
	for _, p := range ps {
		err = errors.Join(err, enc.WriteToken(jsontext.String(p.Name)), json.MarshalEncode(enc, paramSchema(p)))
	}
	return errors.Join(err, enc.WriteToken(jsontext.EndObject))
}

func schemaType(kind params.Kind) jsontext.Value { return jsontext.Value(`"` + kind + `"`) }

func objectSchema(declared []params.Param) *property {
	schema := &property{Type: schemaType("object"), Properties: append(properties{}, declared...)}
	for _, p := range declared {
		if p.Required {
			schema.Required = append(schema.Required, p.Name)
		}
	}
	return schema
}

// paramSchema returns the schema of p, nullable if p is optional. A host in strict mode requires every argument, and a
// model that cannot send null invents a value that overwrites the stored one.
func paramSchema(p params.Param) *property {
	schema := &property{}
	if !p.HideDoc {
		schema.Description = p.Doc
		schema.Enum = p.Enum
	}
	kind := p.Kind
	switch kind {
	case params.List:
		schema.Items = &property{Type: schemaType(params.String), Enum: schema.Enum}
		schema.Enum = nil
	case params.Object:
		object := objectSchema(p.Fields)
		if p.HideDoc {
			object = objectSchema(quietParams(p.Fields))
		}
		schema.Properties, schema.Required = object.Properties, object.Required
	case params.Objects:
		schema.Items = objectSchema(p.Fields)
		kind = params.List
	}
	schema.Type = schemaType(kind)
	if p.Required {
		return schema
	}
	if schema.Enum != nil { // Gemini's enums accept only strings, and its SDK forwards a null member
		return &property{Description: schema.Description, AnyOf: []property{{Type: schema.Type, Enum: schema.Enum}, {Type: schemaType("null")}}}
	}
	schema.Type = jsontext.Value(`["` + kind + `","null"]`)
	return schema
}

// OutputSchema returns the JSON Schema of the result of t.
func (t *Operation) OutputSchema() (*jsonschema.Schema, error) {
	schema, err := jsonschema.ForType(t.output, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[[]byte](): {Type: "string", ContentEncoding: "base64"},
	}})
	if err == nil {
		relaxSchema(schema)
	}
	return schema, err
}

// relaxSchema changes s to allow additional properties, for later releases, and to forbid null lists.
func relaxSchema(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if slices.Contains(s.Types, "array") {
		s.Type, s.Types = "array", nil
	}
	if s.Properties["metadata"] != nil { // a hit, which may be compact
		s.Required = []string{"id", "agent_id", "content"}
		s.Properties["metadata"].Required = nil
	}
	if s.Properties != nil {
		s.AdditionalProperties = nil
	}
	for _, child := range s.Properties {
		relaxSchema(child)
	}
	relaxSchema(s.Items)
	relaxSchema(s.AdditionalProperties)
}
