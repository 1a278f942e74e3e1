package api_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

func boundTo(w *servicetest.Harness, agent memory.Scope, within ...memory.Scope) *servicetest.Harness {
	w = w.WithPrincipal(w.Caller.Principal)
	w.Caller.Binding = auth.Binding{Agent: agent, Within: within}
	return w
}

func TestBoundConnection_DefaultsAgentID(t *testing.T) {
	w := servicetest.New(t)
	w.RememberIn("acme:shared:firm", "Never contact the other side.", obj{"memory_type": "instruction"})
	w.Remember("Another matter's note.")
	host := boundTo(w, "acme:new:bot", "acme:new:*")
	call := func(tool string, arguments obj) string {
		t.Helper()
		result, err := host.CallOperation(tool, arguments)
		if w.RequireNoError(err); strings.Contains(string(result), "Another matter") {
			t.Errorf("%s: %s", tool, result)
		}
		return string(result)
	}
	for _, tool := range api.Tools {
		name := strings.TrimPrefix(tool.Name, api.Prefix)
		if matrix[name].workspace {
			call(name, matrix[name].arguments)
		}
	}
	w.ExpectContains("call(brief)", call("brief", nil), "Never contact")
	w.ExpectContains("call(check_names)", call("check_names", obj{"names": "Globex"}), "do not cover")
	unrestricted, _ := boundTo(w, "acme:new:bot").CallOperation("check_names", obj{"names": "Globex"})
	w.ExpectContains("string(unrestricted)", string(unrestricted), "own matter")
	if value := w.CallTool("get_agent", obj{"agent_id": "acme:new:bot"}).Agent; value != nil {
		w.Errorf(`get_agent.Agent = %v, expected == nil`, value)
	}

	call("remember", obj{"content": "60 days.", "external_id": "notice"})
	w.RememberIn("acme:new:jdoe", "A colleague's note.")
	call("update_memory", obj{"content": "90 days.", "external_id": "notice"})
	found := call("recall_current", obj{"query": "*"})
	w.ExpectContains("found", found, "90 days")
	w.ExpectContains("found", found, "colleague")
	call("redact_memory", obj{"external_id": "notice", "reason": "r"})
	w.ExpectErased("90 days")
	host.ExpectError("remember", obj{"agent_id": "acme:new:slip", "content": "x"}, apierror.AgentNotFound)
	host.ExpectError("remember", obj{"agent_id": "acme:shared:firm", "content": "x"}, apierror.Forbidden)
}

func TestBinding_NeverExtendsPermissions(t *testing.T) {
	for _, role := range auth.Roles {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.RememberIn("acme:shared:firm", "A rule of matter-48.", obj{"memory_type": "instruction"})
			narrow := f.WithKey(access.KeyRequest{
				Name: "narrow", Role: role, Scopes: []string{"acme:matter-47:*", "acme:matter-9:*"}, Deny: []string{"acme:matter-9:*"},
			})
			for agent, caller := range map[string]*servicetest.Harness{
				walledOff:  boundTo(narrow, walledOff, "acme:matter-9:*", "acme:matter-47:*"),
				outOfScope: boundTo(narrow, outOfScope, "*"),
				own:        boundTo(f.WithKey(access.KeyRequest{Name: "wide", Role: role}), own, "acme:matter-1:*"),
			} {
				before := f.ExpectValidStore().Entries
				calls := map[string]obj{}
				for name, row := range f.calls(agent) {
					calls[name] = row.arguments
				}
				for name, row := range matrix {
					calls[name] = row.arguments
				}
				for name, arguments := range calls {
					result, _ := caller.CallOperation(name, arguments)
					if shown := strings.ReplaceAll(expandArchive(t, result), "acme:matter-9:*", ""); strings.Contains(shown, strings.Split(agent, ":")[1]) {
						t.Errorf("%s gave %s", name, shown)
					}
				}
				f.Expect("Entries", before, f.ExpectValidStore().Entries)
			}
			_, err := boundTo(narrow, "acme:matter-47:new").CallOperation("remember", obj{"content": "x"})
			if mayWrite := strings.Contains("writer admin operator", role); (err == nil) != mayWrite {
				t.Errorf("remember error = %v, expected success: %t", err, mayWrite)
			}
		})
	}
}

func TestParseBinding_RejectsAmbiguousScope(t *testing.T) {
	for _, given := range [][]string{{""}, {" "}, {"acme:a:*", "acme:*"}, {"acme:a:*,acme:*"}, {"acme:{matter}:*"}} {
		t.Run(fmt.Sprint("given=", given), func(t *testing.T) {
			if binding, err := api.ParseBinding(http.Header{api.ScopeHeader: given}); err == nil {
				t.Errorf("%q gave %v", given, binding)
			}
		})
	}
}

func TestOnBehalfOf_OverrideKeepsWall(t *testing.T) {
	f := newFixture(t)
	for _, sent := range [][]string{{"user:old"}, {"user:x", "user:old"}} {
		caller := f.WithKey(access.KeyRequest{Name: fmt.Sprint("k", len(sent)), Role: "reader"})
		caller.Caller.Binding, _ = api.ParseBinding(http.Header{api.OnBehalfOfHeader: sent})
		caller.Caller.OnBehalfOf = "user:other"
		caller.ExpectError("recall", obj{"agent_id": own, "query": "fee"}, apierror.Forbidden)
	}
	_, err := api.ParseBinding(http.Header{api.OnBehalfOfHeader: {""}})
	if err == nil {
		f.Errorf(`err = %v, expected != nil`, err)
	}
}

func TestBoundConnection_ReadsOwnAgentBeforeFirstWrite(t *testing.T) {
	const agent = "acme:new:bot"
	for _, tool := range api.Tools {
		name := strings.TrimPrefix(tool.Name, api.Prefix)
		if !matrix[name].workspace || name == "list_agents" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			arguments := obj{"agent_id": agent}
			maps.Copy(arguments, matrix[name].arguments)
			if _, err := boundTo(servicetest.New(t), agent).CallOperation(name, arguments); err != nil {
				t.Errorf("%v (cause: %v)", err, apierror.From(err).Cause)
			}
		})
	}
}

// panickingStore simulates a programming error below the dispatcher.
type panickingStore struct{ ledger.Store }

func (panickingStore) PutReceipt(context.Context, ledger.ReceiptRow) error { panic("memory text") }

func TestCall_ReportsPanicAsInternal(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("A note.")
	faulty := w.NewInstance(func(c *service.Config) { c.Store = panickingStore{w.Store} })
	_, err := faulty.TryTool("recall", obj{"query": "note"})
	failure := apierror.From(err)
	if status := api.HTTPStatus(failure.Code); failure.Code != apierror.Internal || status != http.StatusInternalServerError {
		t.Errorf("got %v with status %d, expected internal with status 500", err, status)
	}
	if strings.Contains(fmt.Sprint(err, failure.Cause), "memory text") {
		t.Errorf("the panic value was exposed: %v", failure.Cause)
	}
}
