package repository_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/legalhold"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// state is the observable state of one agent with one memory.
type state struct {
	version, memories int
	content           string
	held              bool
}

type operation struct {
	kind, content string
	expected      int
}

type outcome struct {
	code    apierror.Code
	number  int
	content string
}

var agentModel = porcupine.Model{
	Init: func() any { return state{version: 1, memories: 1, content: "start"} },
	Step: func(before, input, output any) (bool, any) {
		s, op, out := before.(state), input.(operation), output.(outcome)
		switch op.kind {
		case "read":
			return out == outcome{number: s.version, content: s.content}, s
		case "count":
			return out == outcome{number: s.memories}, s
		case "remember":
			s.memories++
		case "update":
			if op.expected != s.version {
				return out.code == apierror.VersionConflict, s
			}
			s.version, s.content = s.version+1, op.content
			return out == outcome{number: s.version}, s
		case "redact":
			if s.held {
				return out.code == apierror.LegalHold, s
			}
		case "hold":
			s.held = true
		case "release":
			if !s.held {
				return out.code == apierror.InvalidArgument, s
			}
			s.held = false
		}
		return out.code == "", s
	},
}

func perform(w *servicetest.Harness, op operation, id string) (out outcome) {
	var raw []byte
	var err error
	switch op.kind {
	case "read":
		raw, err = w.TryTool("recall_current", obj{"query": "*", "memory_types": "goal"})
	case "count":
		raw, err = w.TryTool("get_agent", nil)
	case "remember":
		_, err = w.TryTool("remember", obj{"content": op.content})
	case "update":
		raw, err = w.TryTool("update_memory", obj{"memory_id": id, "content": op.content, "expected_version": op.expected})
	case "redact":
		_, err = w.TryTool("redact_memory", obj{"memory_id": id, "reason": op.content, "fields": "tags"})
	case "hold":
		_, err = legalhold.Set(w.Context(), w.Service, w.Caller, legalhold.HoldRequest{ID: jdoe, Reason: "r"})
	case "release":
		_, err = legalhold.Release(w.Context(), w.Service, w.Caller, legalhold.HoldRequest{ID: jdoe})
	}
	if err != nil {
		return outcome{code: apierror.From(err).Code}
	}
	var r servicetest.Reply
	_ = json.Unmarshal(raw, &r)
	if len(r.Results) == 1 {
		return outcome{number: r.Results[0].Version, content: r.Results[0].Content}
	} else if r.Agent != nil {
		return outcome{number: r.Agent.MemoryCount}
	}
	return outcome{number: r.Version}
}

func TestConcurrentInstancesAreLinearizable(t *testing.T) { checkLinearizable(t, servicetest.New(t)) }

func checkLinearizable(t *testing.T, w *servicetest.Harness) {
	id := w.Remember("start", obj{"memory_type": "goal"})
	var mu sync.Mutex
	var history []porcupine.Operation
	var clients sync.WaitGroup
	start := time.Now()
	for instance := range 3 {
		// Clock skew must not affect the result.
		own := w.NewInstance(func(c *service.Config) {
			c.Clock = func() time.Time { return time.Now().Add(time.Duration(instance) * time.Minute) }
		})
		for client := instance * 2; client < instance*2+2; client++ {
			clients.Go(func() {
				random, seen := rand.New(rand.NewPCG(uint64(client), 1)), 1
				for i := range 80 {
					kinds := []string{"read", "read", "update", "update", "count", "remember", "redact", "hold", "release"}
					op := operation{kind: kinds[random.IntN(len(kinds))], content: fmt.Sprint(client, " ", i), expected: seen}
					called := time.Since(start)
					out := perform(own, op, id)
					returned := time.Since(start)
					mu.Lock()
					history = append(history, porcupine.Operation{ClientId: client, Input: op, Call: int64(called), Output: out, Return: int64(returned)})
					mu.Unlock()
					if op.kind == "read" {
						seen = out.number
					}
				}
			})
		}
	}
	clients.Wait()
	w.Expect("linearizability", porcupine.Ok, porcupine.CheckOperationsTimeout(agentModel, history, time.Minute))
	w.ExpectValidStore()

	stale := porcupine.Operation{Input: operation{kind: "read"}, Output: outcome{number: 1, content: "start"}, Call: 1 << 60, Return: 1<<60 + 1}
	w.Expect("linearizability with a stale read", porcupine.Illegal, porcupine.CheckOperationsTimeout(agentModel, append(history, stale), time.Minute))
}
