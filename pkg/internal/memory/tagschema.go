package memory

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// TagSchema maps a key to the rule for tags of the form key:value. Other tags are unconstrained.
type TagSchema map[string]TagRule

// TagRule lists a key's allowed values (any, if empty) and whether every memory requires the key.
type TagRule struct {
	Values   []string `json:"values"`
	Required bool     `json:"required"`
}

// ParseTagSchema parses a schema from JSON.
func ParseTagSchema(text string) (TagSchema, error) {
	var raw TagSchema
	if err := json.Unmarshal([]byte(text), &raw, json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true)); err != nil {
		return nil, fmt.Errorf(`expected JSON like {"jurisdiction": {"values": ["uk"], "required": true}}: %w`, err)
	}
	schema := TagSchema{}
	for key, rule := range raw {
		key = FoldCase(key)
		if _, repeated := schema[key]; repeated || key == "" || strings.Contains(key, ":") {
			return nil, fmt.Errorf("the key %q is blank, is a duplicate or contains a colon", key)
		}
		for i, value := range rule.Values {
			rule.Values[i] = FoldCase(value)
		}
		schema[key] = rule
	}
	return schema, nil
}

// Check returns an error if tags, which must be normalised, violate s.
func (s TagSchema) Check(tags []string) error {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		rule, found := s[key], false
		for _, tag := range tags {
			name, value, keyed := strings.Cut(tag, ":")
			if !keyed || strings.TrimSpace(name) != key {
				continue
			}
			if name != key || value == "" || len(rule.Values) > 0 && !slices.Contains(rule.Values, value) {
				return apierror.Invalid("tags: %q violates the tag schema. Use %s.", tag, rule.formatChoices(key))
			}
			found = true
		}
		if rule.Required && !found {
			return apierror.Invalid("tags needs a %s tag. Add %s.", key, rule.formatChoices(key))
		}
	}
	return nil
}

func (r TagRule) formatChoices(key string) string {
	if len(r.Values) == 0 {
		return key + ":<value>"
	}
	return "one of " + key + ":" + strings.Join(r.Values, ", "+key+":")
}
