package release

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
)

// expectJSONSubset fails unless the newer JSON contains all members and values of the older JSON.
func expectJSONSubset(t *testing.T, name, older, newer string) {
	t.Helper()
	var expected, got any
	requireNoError(t, json.Unmarshal([]byte(older), &expected))
	requireNoError(t, json.Unmarshal([]byte(newer), &got))
	for _, difference := range findMissing(name, expected, got) {
		t.Error(difference)
	}
}

func findMissing(path string, expected, got any) (differences []string) {
	switch want := expected.(type) {
	case map[string]any:
		members, _ := got.(map[string]any)
		for name, member := range want {
			if name == "receipt" && members[name] != nil { // each read has its own
				continue
			}
			differences = append(differences, findMissing(path+"."+name, member, members[name])...)
		}
		return differences
	case []any:
		items, _ := got.([]any)
		if len(items) != len(want) {
			return []string{fmt.Sprintf("%s has %d items, and had %d", path, len(items), len(want))}
		}
		for i := range want {
			differences = append(differences, findMissing(fmt.Sprintf("%s[%d]", path, i), want[i], items[i])...)
		}
		return differences
	}
	if expected != got {
		return []string{fmt.Sprintf("%s is %v, and was %v", path, got, expected)}
	}
	return nil
}

func TestJSONSubset_AllowsOnlyAdditions(t *testing.T) {
	older := map[string]any{"hits": []any{map[string]any{"id": "a"}}}
	for expected, hits := range map[string][]any{
		"":                                {map[string]any{"id": "a", "new": true}},
		".hits[0].id is <nil>, and was a": {map[string]any{}},
		".hits has 0 items, and had 1":    {},
	} {
		got := append(findMissing("", older, map[string]any{"hits": hits}), "")
		if slices.Index(got, expected) != 0 {
			t.Errorf("got %q, expected %q", got, expected)
		}
	}
}
