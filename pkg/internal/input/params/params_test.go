package params_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/params"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

func TestDecode_CoercesOrRejectsLooseArguments(t *testing.T) {
	declared := []params.Param{
		{Name: "id", Kind: params.String, Default: "own", Aliases: []string{"agent"}},
		{Name: "tags", Kind: params.List}, {Name: "limit", Kind: params.Integer}, {Name: "done", Kind: params.Boolean}, params.Party,
	}
	for given, expected := range map[string]string{
		`{"id":null,"tags":"","limit":" "}`:          "{own [] 0 false {  [] []}}",
		`{"agent":7,"tags":"a, b","limit":"3.0"}`:    "{7 [a b] 3 false",
		`{"tags":"['a', 'b']","done":"Yes"}`:         "[a b] 0 true",
		`{"party":"Roe, Jane"}`:                      "{Roe, Jane ",
		`{"party":"{\"name\":\"A\",\"aka\":\"B\"}"}`: "{A  [B] []}",
		`{"limit":1.5}`:                              `limit is "1.5". Give a whole number`,
		`{"limt":1}`:                                 "Did you mean limit?",
		`{"id":"a","agent":"b"}`:                     "are aliases of one argument",
		`{"party":{"role":"client"}}`:                "party: name is required",
		`{"id":"a","id":"b"}`:                        "distinct names",
	} {
		t.Run(given, func(t *testing.T) {
			var target struct {
				ID    string       `json:"id"`
				Tags  []string     `json:"tags"`
				Limit int          `json:"limit"`
				Done  bool         `json:"done"`
				Party memory.Party `json:"party"`
			}
			err := params.Decode([]byte(given), declared, &target)
			if actual := fmt.Sprint(target, err); !strings.Contains(actual, expected) {
				t.Errorf("%s: got %s, expected %s", given, actual, expected)
			}
		})
	}
}
