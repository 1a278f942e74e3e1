//go:build withtools || live

package stacktest_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
)

type args = e2e.Args

type hit struct {
	ID, Content, Status string
}

// reply contains the fields of tool results that these tests read.
type reply struct {
	ID, Status, Answer, Degraded string
	Version                      int
	Created, Duplicate           bool
	Synthesized                  bool
	Pending                      []string
	Results, Sources, Versions   []hit
	Changed                      []hit
	Receipt                      string
	Reads                        []struct{ ID string }
	Agent                        *struct {
		MemoryCount int `json:"memory_count"`
	}
	Agents []struct {
		ID string `json:"agent_id"`
	}
	Entries []struct{ At, Action, Principal string }
}

// callTool calls tool, named without its prefix, on agent, and fails the test on an error.
func callTool(c *e2e.Client, tool, agent string, more args) (r reply) {
	c.Call("memanto_"+tool, withAgentID(agent, more), &r)
	return r
}

func withAgentID(agent string, more args) args {
	all := args{"agent_id": agent}
	maps.Copy(all, more)
	return all
}

func listContents(hits []hit) (all []string) {
	for _, h := range hits {
		all = append(all, h.Content)
	}
	return all
}

// callEveryTool calls every tool on agent, and runs beforeCall before each call.
func callEveryTool(t *testing.T, c *e2e.Client, agent string, beforeCall func()) {
	const before, after = "The notice period is 60 days.", "The notice period is 90 days."
	used := map[string]bool{"memanto_list_agents": true}
	do := func(tool string, more args) reply {
		beforeCall()
		used["memanto_"+tool] = true
		return callTool(c, tool, agent, more)
	}
	check := func(what string, ok bool, got any) {
		t.Helper()
		if !ok {
			t.Fatalf("%s: got %+v", what, got)
		}
	}
	notice := args{"query": "notice period"}

	r := do("create_agent", nil)
	check("create", r.Created, r)
	c.Call("memanto_list_agents", args{"prefix": agent}, &r)
	check("list", len(r.Agents) == 1 && r.Agents[0].ID == agent, r)
	id := do("remember", args{"content": before}).ID
	r = do("recall", notice)
	check("a write is visible at once", slices.Equal(listContents(r.Results), []string{before}), r)
	r = do("update_memory", args{"memory_id": id, "content": after})
	check("update", r.Version == 2, r)
	r = do("recall_current", notice)
	check("current", slices.Equal(listContents(r.Results), []string{after}), r)
	log := do("audit_log", nil).Entries
	check("audit", len(log) == 3 && log[1].Action == "remember" && log[2].Action == "update", log)
	r = do("recall_as_of", args{"query": "notice period", "as_of_date": log[1].At})
	check("as of", slices.Equal(listContents(r.Results), []string{before}), r)
	r = do("answer", args{"query": "How long is the notice period?"})
	check("answer", strings.Contains(r.Answer, "90") && slices.Equal(listContents(r.Sources), []string{after}), r)
	r = do("history", args{"memory_id": id})
	check("history", slices.Equal(listContents(r.Versions), []string{before, after}), r)
	r = do("brief", nil)
	check("brief", slices.Equal(listContents(r.Changed), []string{after}), r)
	printedBytes := r.Receipt
	r = do("access_log", nil)
	check("access log", slices.ContainsFunc(r.Reads, func(read struct{ ID string }) bool { return read.ID == printedBytes }), r)
	r = do("batch_remember", args{"memories": []string{"Parking is free.", "Rent is monthly."}})
	check("batch", len(r.Results) == 2, r)
	do("check_names", args{"names": []string{"Globex"}})
	r = do("get_agent", nil)
	check("get", r.Agent != nil && r.Agent.MemoryCount == 3, r)
	do("redact_memory", args{"memory_id": id, "reason": "client request"})
	r = do("recall", notice)
	check("an erasure is visible at once", len(r.Results) == 0, r)
	r = do("delete_agent", nil)
	check("delete", r.Status == "deleted", r)
	c.ExpectError("memanto_recall", withAgentID(agent, notice), "agent_not_found")
	c.ExpectError("memanto_recall", withAgentID("not-"+agent, notice), "tenant_mismatch")

	check("the tool list", len(c.Tools) == len(used), used)
}
