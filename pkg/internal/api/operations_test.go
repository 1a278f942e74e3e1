package api_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

const (
	own, outOfScope, walledOff = "acme:matter-47:jdoe", "acme:matter-48:jdoe", "acme:matter-9:jdoe"
	// marker occurs in all memory text of a fixture.
	marker = "xyzzy"
)

// fixture has a memory, a retraction, a conflict, a proposal, a read, a hold and a key in each of three matters.
type fixture struct {
	*servicetest.Harness
	memory, retracted, proposal, receipt map[string]string
}

func newFixture(t *testing.T) fixture {
	f := fixture{servicetest.New(t, bindToAcme).WithSigning(), map[string]string{}, map[string]string{}, map[string]string{}, map[string]string{}}
	bot := f.WithKey(access.KeyRequest{Name: "bot", Role: "contributor"})
	for _, agent := range []string{own, outOfScope, walledOff} {
		in := obj{"agent_id": agent, "memory_type": "decision"}
		f.CallTool("create_agent", obj{"agent_id": agent})
		f.memory[agent] = f.Remember("The xyzzy fee is 200 pounds.", in)
		f.Remember("The xyzzy fee is 300 pounds.", in)
		f.retracted[agent] = f.Remember("Withdrawn xyzzy.", obj{"agent_id": agent})
		f.CallTool("update_memory", obj{"agent_id": agent, "memory_id": f.retracted[agent], "retract": true})
		proposed, _ := servicetest.Call[write.RememberResult](bot, "remember", obj{"agent_id": agent, "content": "Proposed xyzzy."})
		f.proposal[agent] = proposed.Proposal
		f.receipt[agent] = f.CallTool("recall", obj{"agent_id": agent, "query": "fee"}).Receipt
		f.WithKey(access.KeyRequest{Name: "of-" + strings.Split(agent, ":")[1], Role: "reader", Scopes: []string{agent}})
		_, err := f.CallOperation("set_wall", obj{"scope": agent, "person": "user:old", "reason": "r", "new_person": true})
		f.RequireNoError(err)
		if agent != own {
			f.SetHold(agent)
		}
	}
	f.SetDate("2026-01-11")
	return f
}

// calls returns, for each operation, the roles that may use it, whether it names agent or covers all agents, and its arguments.
func (f fixture) calls(agent string) map[string]struct {
	roles     string
	names     bool
	arguments obj
} {
	const op, admins, writers, auditors = "operator", "admin operator", "writer admin operator", "auditor admin operator"
	workspace := strings.TrimSuffix(agent, "jdoe") + "*"
	key, id := "of-"+strings.Split(agent, ":")[1], f.memory[agent]
	return map[string]struct {
		roles     string
		names     bool
		arguments obj
	}{
		"whoami":              {readers + " auditor", false, obj{}},
		"amend":               {writers + " contributor", true, obj{"agent_id": agent, "memory_id": id, "version": 1, "title": "Fee", "reason": "r"}},
		"reinstate":           {writers + " contributor", true, obj{"agent_id": agent, "memory_id": f.retracted[agent], "expected_version": 2, "reason": "r"}},
		"create_key":          {op, true, obj{"name": "new", "role": "admin", "scope": agent}},
		"update_key":          {op, true, obj{"name": key, "deny": agent}},
		"rotate_key":          {op, true, obj{"name": key, "grace": "1h"}},
		"list_keys":           {op, false, obj{}},
		"revoke_key":          {op, true, obj{"name": key}},
		"set_wall":            {op, true, obj{"scope": agent, "person": "user:new", "reason": "r", "new_person": true}},
		"list_people":         {op, false, obj{}},
		"lift_wall":           {op, true, obj{"scope": agent, "person": "user:old", "reason": "r"}},
		"list_walls":          {op, false, obj{}},
		"set_hold":            {op, true, obj{"id": agent, "reason": "r"}},
		"release_hold":        {op, true, obj{"id": agent}},
		"list_holds":          {op, false, obj{}},
		"subject":             {op, false, obj{"matching": "fee"}},
		"erase":               {op, false, obj{"matching": "fee"}},
		"retention":           {op, false, obj{"rule": "type:decision=0d"}},
		"list_retention_runs": {"", false, obj{}}, // it requires the whole tenant
		"rollback":            {op, false, obj{"principal": "os:test", "since": "2020-01-01"}},
		"export":              {op, true, obj{"agent": agent}},
		"evidence":            {op, true, obj{"agent": agent}},
		"verify":              {auditors, true, obj{"agent": agent}},
		"show_receipt":        {"admin operator", true, obj{"receipt": f.receipt[agent]}},
		"list_reviews":        {writers, false, obj{}},
		"review":              {writers, true, obj{"id": f.proposal[agent], "verdict": "reject", "reason": "r"}},
		"memory_tool":         {writers, true, obj{"agent_id": agent, "input": obj{"command": "create", "path": "/memories/a", "file_text": "x"}}},
		"list_workspaces":     {readers, false, obj{}},
		"update_workspace":    {writers, true, obj{"scope": workspace, "name": "A v B"}},
		"close_workspace":     {admins, true, obj{"scope": workspace, "reason": "r", "force": true}},
		"reopen_workspace":    {admins, true, obj{"scope": workspace, "reason": "r"}},
		"list_memories":       {readers, true, obj{"agent": agent, "ids": id}},
		"public_key":          {auditors, false, obj{}},
		"list_conflicts":      {readers, true, obj{"agent": agent}},
	}
}

// expandArchive returns result, followed by the contents of its zip archive if it has one.
func expandArchive(t *testing.T, result []byte) string {
	var page backup.EvidencePage
	if json.Unmarshal(result, &page) != nil || page.Size == 0 {
		return string(result)
	}
	archive, err := zip.NewReader(bytes.NewReader(page.Data), int64(len(page.Data)))
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range archive.File {
		content, _ := file.Open()
		data, _ := io.ReadAll(content)
		result = append(result, data...)
	}
	return string(result)
}

func TestOperations_EnforceAccessMatrix(t *testing.T) {
	for _, role := range auth.Roles {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.CallTool("recall", obj{"agent_id": "acme:*", "query": "fee"}) // one receipt of all three
			f.RememberIn(own, "We act for Globex.")
			f.CallTool("check_names", obj{"agent_id": "acme:*", "names": []string{"Globex", "matter-48 fee"}}) // its only hit is in the caller's scope
			caller := f.WithKey(access.KeyRequest{Name: "k", Role: role, Scopes: []string{"acme:matter-47:*", "acme:matter-9:*"}, Deny: []string{"acme:matter-9:*"}})
			for _, agent := range []string{outOfScope, walledOff, own} {
				for _, op := range api.Operations {
					name := strings.TrimPrefix(op.Name, api.Prefix)
					row, ok := f.calls(agent)[name]
					if !ok {
						t.Fatalf("%s has no row in the matrix", name)
					}
					result, err := caller.CallOperation(name, row.arguments)
					permitted := slices.Contains(strings.Fields(row.roles), role) && (agent == own || !row.names)
					if (err == nil) != permitted || err != nil && slices.Contains([]apierror.Code{apierror.Unavailable, apierror.Internal}, apierror.From(err).Code) {
						t.Errorf("%s on %s: got %v", name, agent, err)
					}
					// A key inherits its creator's wall, which the creator already knows.
					shown := strings.ReplaceAll(expandArchive(t, result), "acme:matter-9:*", "")
					if strings.Contains(shown, "matter-48") || strings.Contains(shown, "matter-9") {
						t.Errorf("%s names another matter: %s", name, shown)
					}
				}
			}
		})
	}
}

func TestOperations_AreNotMCPTools(t *testing.T) {
	w := servicetest.New(t)
	handle := api.Handler(w.Server("test"), w.Caller)
	for _, op := range api.Operations {
		reply := handle(t.Context(), []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+op.Name+`","arguments":{}}}`))
		if !bytes.Contains(reply, []byte("not found")) {
			t.Errorf("%s: %s", op.Name, reply)
		}
	}
}

// failingReceiptStore fails to store any receipt.
type failingReceiptStore struct{ ledger.Store }

func (failingReceiptStore) PutReceipt(context.Context, ledger.ReceiptRow) error {
	return errors.New("down")
}

// everyCall yields, for each operation, a call that returns memory text if the operation can.
func (f fixture) everyCall(yield func(string, obj) bool) {
	special := map[string]obj{
		"remember": {"content": "The xyzzy fee is 400 pounds."}, "batch_remember": {"memories": []string{"The xyzzy fee is 500 pounds."}},
		"answer": {"query": "fee"}, "check_names": {"names": "xyzzy fee"}, "list_agents": {},
	}
	calls := f.calls(own)
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(calls))) { // a key is updated before it is revoked
		if !slices.Contains([]string{"release_hold", "set_hold", "close_workspace"}, name) && !yield(name, calls[name].arguments) {
			return
		}
	}
	for _, tool := range api.Tools {
		name := strings.TrimPrefix(tool.Name, api.Prefix)
		arguments, ok := special[name]
		if !ok {
			arguments = maps.Clone(matrix[name].arguments)
		}
		if _, needed := arguments["memory_id"]; needed {
			arguments["memory_id"] = f.memory[own]
		}
		if name != "list_agents" {
			arguments["agent_id"] = own
		}
		if name != "delete_agent" && !yield(name, arguments) {
			return
		}
	}
}

func TestOperations_WriteReceiptForAllText(t *testing.T) {
	f := newFixture(t)
	var returnedText []string
	for name, arguments := range f.everyCall {
		result, err := f.CallOperation(name, arguments)
		f.RequireNoError(err)
		tool, _ := api.FindOperation(api.Prefix + name)
		checkOutputSchema(t, tool, result)
		if !strings.Contains(expandArchive(t, result), marker) {
			continue
		}
		returnedText = append(returnedText, name)
		var named service.ReceiptInfo
		f.RequireNoError(json.Unmarshal(result, &named))
		replayed, err := api.Replay(t.Context(), f.ClientFor(f.Caller.Principal), named.Receipt)
		if err != nil || len(replayed.Shown)+len(replayed.Read.Ledgers) == 0 || !strings.HasSuffix(replayed.Read.Tool, name) {
			t.Errorf("%s gave text with the receipt %q: %+v, %v", name, named.Receipt, replayed.Read, err)
		}
		for _, text := range regexp.MustCompile(`The xyzzy fee is \d+ pounds|Proposed xyzzy`).FindAllString(string(result), -1) {
			rebuilt := slices.ContainsFunc(replayed.Shown, func(s audit.ReplayedHit) bool { return strings.Contains(s.Content, text) })
			if !rebuilt && len(replayed.Read.Ledgers) == 0 {
				t.Errorf("the receipt of %s lacks %q", name, text)
			}
		}
	}
	slices.Sort(returnedText)
	f.Expect("returnedText", "answer batch_remember brief check_names erase evidence export history list_conflicts list_memories list_reviews "+
		"recall recall_as_of recall_current remember retention rollback show_receipt subject", strings.Join(returnedText, " "))
}

func TestOperations_ReturnNoTextIfReceiptFails(t *testing.T) {
	f := newFixture(t)
	down := f.NewInstance(bindToAcme, func(c *service.Config) { c.Store = failingReceiptStore{c.Store} }).WithSigning()
	for name, arguments := range f.everyCall {
		result, err := down.CallOperation(name, arguments)
		if strings.Contains(expandArchive(t, result), marker) {
			t.Errorf("%s gave %s", name, result)
		}
		if tool, _ := api.FindOperation(api.Prefix + name); tool.Permission == auth.Propose && err != nil {
			t.Errorf("the write %s failed: %v", name, err)
		}
	}
}

func checkOutputSchema(t *testing.T, tool *api.Operation, result []byte) {
	t.Helper()
	var value any
	var resolved *jsonschema.Resolved
	schema, err := tool.OutputSchema()
	if err == nil {
		resolved, err = schema.Resolve(nil)
	}
	if err = errors.Join(err, json.Unmarshal(result, &value)); err == nil {
		err = resolved.Validate(value)
	}
	if err != nil {
		t.Errorf("%s: %v", tool.Name, err)
	}
}

func BenchmarkReceipts(b *testing.B) {
	w := servicetest.New(b)
	w.ImportRows(1000, func(i int) importer.Row {
		return importer.Row{Draft: memory.Draft{Content: fmt.Sprintf("Clause %d sets the notice period of supplier %d.", i, i%50)}}
	})
	off := w.NewInstance(func(c *service.Config) { c.NoReceipts = true })
	var elapsed [2]time.Duration
	for b.Loop() {
		for i, instance := range []*servicetest.Harness{w, off} {
			started := time.Now()
			_, err := instance.TryTool("recall_current", obj{"query": "notice period"})
			elapsed[i] += time.Since(started)
			w.RequireNoError(err)
		}
	}
	b.ReportMetric(float64((elapsed[0]-elapsed[1]).Microseconds())/float64(b.N), "µs-added")
	b.ReportMetric(float64(elapsed[0])/float64(elapsed[1]), "×off")
}
