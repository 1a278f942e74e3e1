// Package params decodes loosely typed JSON arguments, as models send them, into Go values.
// An operation declares a list of Param, and Decode validates and coerces a request against it.
package params

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// Kind is an argument's type, named as in JSON Schema.
type Kind string

// The kinds of argument. A List holds strings, an Object has a Param's Fields, and Objects are a list of those.
const (
	String  Kind = "string"
	Number  Kind = "number"
	Integer Kind = "integer"
	Boolean Kind = "boolean"
	List    Kind = "array"
	Object  Kind = "object"
	Objects Kind = "objects"
)

// Param describes one argument.
type Param struct {
	Name     string
	Kind     Kind
	Doc      string
	Enum     []string
	Required bool
	Fields   []Param
	// Default, if set, is the value of an omitted String.
	Default string
	// TakesScope marks an agent id that may also be a wildcard scope.
	TakesScope bool
	// Aliases are alternative names for the argument.
	Aliases []string
	// HideDoc omits Doc and Enum from the schema that a model sees.
	HideDoc bool
	// Verbatim preserves a blank string, which otherwise counts as omitted. For a List, it disables splitting on commas.
	Verbatim bool
	// KeepsBlanks preserves the blank items of a List so that the operation can reject them.
	// Dropping one could change what is granted or erased.
	KeepsBlanks bool
}

// AsRequired returns p as a required argument.
func (p Param) AsRequired() Param {
	p.Required = true
	return p
}

// Decode validates the JSON object raw against declared, and unmarshals it into target, a pointer to a struct.
func Decode(raw []byte, declared []Param, target any) error {
	normalized, err := normalizeObject(raw, declared)
	if err != nil {
		return err
	}
	return json.Unmarshal(normalized, target, json.RejectUnknownMembers(true))
}

// normalizeObject returns raw with aliases resolved, defaults applied and each value coerced to its declared kind.
func normalizeObject(raw []byte, declared []Param) (jsontext.Value, error) {
	var given map[string]jsontext.Value
	if len(raw) > 0 && json.Unmarshal(raw, &given) != nil {
		return nil, apierror.Invalid("the arguments are not one JSON object with distinct names and valid Unicode. Send them again as one.")
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := slices.IndexFunc(declared, func(p Param) bool { return p.Name == name || slices.Contains(p.Aliases, name) })
		if i < 0 {
			return nil, unknownArgumentError(name, declared)
		}
		if canonical := declared[i].Name; canonical != name && given[canonical] != nil {
			return nil, apierror.Invalid("%s and %s are aliases of one argument. Pass only one.", name, canonical)
		}
		given[declared[i].Name] = given[name]
	}
	normalized := []byte{'{'}
	for _, p := range declared {
		value, err := p.Coerce(given[p.Name])
		if value == nil && err == nil && p.Default != "" {
			value, err = json.Marshal(p.Default)
		}
		switch {
		case err != nil:
			return nil, err
		case value == nil && p.Required:
			return nil, apierror.Invalid("%s is required. %s", p.Name, p.Doc)
		case value != nil:
			if len(normalized) > 1 {
				normalized = append(normalized, ',')
			}
			normalized = append(append(strconv.AppendQuote(normalized, p.Name), ':'), value...)
		}
	}
	return append(normalized, '}'), nil
}

func unknownArgumentError(name string, declared []Param) error {
	input := strings.ToLower(name[:min(len(name), 60)])
	var names []string
	for _, p := range declared {
		names = append(names, p.Name)
	}
	if names == nil {
		return apierror.Invalid("%.60q is not an argument of this tool, which takes none.", name)
	}
	suggestion := ""
	nearest := slices.MinFunc(names, func(a, b string) int { return nameDistance(input, a) - nameDistance(input, b) })
	if nameDistance(input, nearest) <= (len(input)+1)/3 {
		suggestion = " Did you mean " + nearest + "?"
	}
	return apierror.Invalid("%.60q is not an argument of this tool.%s It accepts: %s.", name, suggestion, strings.Join(names, ", "))
}

// nameDistance returns the edit distance between input and name. A substring match ranks before all others.
func nameDistance(input, name string) int {
	edits := levenshtein.ComputeDistance(input, name)
	if len(input) > 2 && (strings.Contains(name, input) || strings.Contains(input, name)) {
		return edits - 100
	}
	return edits
}

// Coerce returns value as JSON of p's kind, or nil if it means "not given".
func (p Param) Coerce(value jsontext.Value) (jsontext.Value, error) {
	if len(value) == 0 || value.Kind() == 'n' {
		return nil, nil
	}
	if p.Kind == Objects {
		return p.coerceObjects(value)
	}
	if p.Kind == Object {
		return p.coerceObject(value)
	}
	if value.Kind() == '[' && p.Kind == List {
		return p.coerceList(value)
	}
	text, ok := Scalar(value)
	if !ok {
		return nil, p.typeError(string(value))
	}
	trimmed := strings.TrimSpace(text)
	if trimmed == "" && p.KeepsBlanks {
		return json.Marshal([]string{text})
	}
	if trimmed == "" && (!p.Verbatim || text == "" && !p.Required) {
		return nil, nil
	}
	switch p.Kind {
	case List:
		if jsontext.Value(trimmed).Kind() == '[' && jsontext.Value(trimmed).IsValid() {
			return p.coerceList(jsontext.Value(trimmed))
		}
		if p.Verbatim {
			return json.Marshal([]string{text})
		}
		return json.Marshal(splitList(trimmed))
	case Number, Integer:
		n, err := strconv.ParseFloat(trimmed, 64)
		if err != nil || !(math.Abs(n) < 1e15) || p.Kind == Integer && n != math.Trunc(n) {
			return nil, p.typeError(text)
		}
		return strconv.AppendFloat(nil, n+0, 'f', -1, 64), nil
	case Boolean:
		parsed, ok := booleanValues[strings.ToLower(trimmed)]
		if !ok {
			return nil, p.typeError(text)
		}
		return strconv.AppendBool(nil, parsed), nil
	}
	return json.Marshal(text)
}

var booleanValues = map[string]bool{"true": true, "yes": true, "1": true, "false": false, "no": false, "0": false}

// Scalar returns the text of a JSON string, number or boolean.
func Scalar(value jsontext.Value) (string, bool) {
	switch value.Kind() {
	case '"':
		text, err := jsontext.AppendUnquote(nil, value)
		return string(text), err == nil
	case '0', 't', 'f':
		return string(value), true
	}
	return "", false
}

func (p Param) coerceList(array jsontext.Value) (jsontext.Value, error) {
	var values []jsontext.Value
	if json.Unmarshal(array, &values) != nil {
		return nil, p.typeError(string(array))
	}
	items := []string{}
	for _, value := range values {
		item, ok := Scalar(value)
		if !ok && value.Kind() != 'n' {
			return nil, p.typeError(string(array))
		}
		if p.KeepsBlanks || strings.TrimSpace(item) != "" {
			items = append(items, item)
		}
	}
	return json.Marshal(items)
}

// coerceObject coerces a JSON object, a string that contains one, or the value of its first field.
func (p Param) coerceObject(value jsontext.Value) (jsontext.Value, error) {
	text, isText := Scalar(value)
	switch text = strings.TrimSpace(text); {
	case isText && text == "":
		return nil, nil
	case isText && strings.HasPrefix(text, "{"):
		value = jsontext.Value(text)
	case isText && p.Fields != nil:
		value = fmt.Appendf(nil, "{%q:%s}", p.Fields[0].Name, []byte(value))
	}
	if p.Fields == nil && value.Kind() == '{' && value.IsValid() { // the operation validates it
		return value, nil
	}
	normalized, err := normalizeObject(value, p.Fields)
	if err != nil {
		return nil, apierror.WithPrefix(p.Name, err)
	}
	return normalized, nil
}

// coerceObjects coerces a list whose items are objects or, as a short form, values of the first field.
func (p Param) coerceObjects(array jsontext.Value) (jsontext.Value, error) {
	if text, ok := Scalar(array); ok { // a model may send the list as a string
		array = jsontext.Value(text)
	}
	var items []jsontext.Value
	if json.Unmarshal(array, &items) != nil {
		return nil, p.typeError(string(array))
	}
	for i, item := range items {
		if item.Kind() == '"' {
			item = fmt.Appendf(nil, "{%q:%s}", p.Fields[0].Name, []byte(item))
		}
		var err error
		if items[i], err = normalizeObject(item, p.Fields); err != nil {
			return nil, apierror.WithPrefix(FormatIndex(p.Name, i), err)
		}
	}
	return json.Marshal(items)
}

// FormatIndex formats item i of the argument list with both its zero-based and its one-based index.
func FormatIndex(list string, i int) string { return fmt.Sprintf("%s[%d] (number %d)", list, i, i+1) }

// splitList parses a comma-separated list, which may be a Python list literal.
func splitList(text string) (items []string) {
	bracketed := strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]")
	if bracketed {
		text = text[1 : len(text)-1]
	}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); bracketed {
			item = strings.Trim(item, `'"`)
		}
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

func (p Param) typeError(actual string) error {
	expected := map[Kind]string{
		String: "text", Number: "a number", Integer: "a whole number", Boolean: "true or false",
		List: "a list of strings", Objects: "a list of objects",
	}
	return apierror.Invalid("%s is %.60q. Give %s.", p.Name, actual, expected[p.Kind])
}
