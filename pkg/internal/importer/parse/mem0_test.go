package parse

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRows_KeepsMem0Metadata(t *testing.T) {
	const export = `[{"memory":"a","user_id":"u","metadata":{"ticket":7,"source":"chat","empty":null,"created_at":"2025-03-01",` +
		`"url":"https://example.org/Ab","seats":["1A", "1B"],"user":"v"}}]`
	expected := []parsedRow{{
		Content: `a (seats: ["1A","1B"]; url: https://example.org/Ab; user: v)`, CreatedAt: "2025-03-01", Tags: []string{"source:chat", "ticket:7", "user:u"},
	}}
	if diff := cmp.Diff(expected, parseRows(t, Options{}, export)); diff != "" {
		t.Errorf("rows (-expected +actual):\n%s", diff)
	}
}

func TestRows_GivesEachMem0UserIDItsOwnWorkspace(t *testing.T) {
	for id, expected := range map[string]string{
		"jane-roe": "acme:jane-roe:mem0",
		"Jane Roe": "acme:jane-roe-9231c165:mem0",
		"auth0|7":  "acme:auth0-7-0a07a4c6:mem0",
	} {
		t.Run(id, func(t *testing.T) {
			rows := parseRows(t, Options{Agent: "acme:*:mem0"}, `[{"memory":"a","user_id":"`+id+`"}]`)
			if diff := cmp.Diff(expected, rows[0].AgentID); diff != "" {
				t.Errorf("agent (-expected +actual):\n%s", diff)
			}
		})
	}
}
