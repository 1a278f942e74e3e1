package memanto_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/memanto-mcp/memanto-mcp/pkg/memanto"
)

const agent = "acme:matter-4711:user-jdoe"

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// openTemporary returns a client of a new store that has one agent.
func openTemporary(ctx context.Context) (client *memanto.Client, remove func()) {
	directory := must(os.MkdirTemp("", "memanto"))
	client = must(memanto.Open(ctx, memanto.Options{Database: filepath.Join(directory, "memanto.db")}))
	must(client.CreateAgent(ctx, memanto.CreateAgentRequest{AgentID: agent}))
	return client, func() {
		must(0, errors.Join(client.Close(), os.RemoveAll(directory)))
	}
}

func Example() {
	ctx := context.Background()
	client, remove := openTemporary(ctx)
	defer remove()

	stored := must(client.Remember(ctx, memanto.RememberRequest{AgentID: agent, Fields: memanto.Fields{Content: "The notice period is 60 days."}}))
	must(client.UpdateMemory(ctx, memanto.UpdateMemoryRequest{
		AgentID: agent, MemoryID: stored.ID, Fields: memanto.Fields{Content: "The notice period is 90 days.", ValidFrom: "2026-03-01"},
	}))

	for _, date := range []string{"2026-02-28", "2026-03-01"} {
		found := must(client.RecallCurrent(ctx, memanto.RecallRequest{AgentID: "acme:matter-4711:*", Query: "notice period", ValidAt: date}))
		fmt.Println(date, found.Results[0].Content)
	}
	// Output:
	// 2026-02-28 The notice period is 60 days.
	// 2026-03-01 The notice period is 90 days.
}

func ExampleClient_Call() {
	ctx := context.Background()
	client, remove := openTemporary(ctx)
	defer remove()

	var hold struct {
		Scope string `json:"scope"`
	}
	must(0, client.Call(ctx, "set_hold", map[string]any{"scope": "acme:matter-4711:*", "reason": "Preservation notice"}, &hold))
	fmt.Println(hold.Scope)
	// Output: acme:matter-4711:*
}

func ExampleError() {
	ctx := context.Background()
	client, remove := openTemporary(ctx)
	defer remove()

	_, err := client.Brief(ctx, memanto.BriefRequest{AgentID: "acme:matter-9:*"})
	if failure, ok := errors.AsType[*memanto.Error](err); ok {
		fmt.Println(failure.Code)
	}
	// Output: agent_not_found
}

func ExampleDial() {
	ctx := context.Background()
	client := must(memanto.Dial(ctx, "https://memory.example.com/mcp", os.Getenv("MEMANTO_AUTH_TOKEN")))
	due := must(client.RecallCurrent(ctx, memanto.RecallRequest{AgentID: "acme:*", Query: "*", DueBefore: "in 2 weeks"}))
	for _, hit := range due.Results {
		fmt.Println(hit.Metadata.DueAt, hit.Content)
	}
}
