package api_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

func bindToAcme(c *service.Config) { c.Tenant = "acme" }

const (
	proposers = "contributor writer admin operator"
	readers   = "reader " + proposers
)

// matrix gives, for each tool, the roles that may use it, whether it takes a workspace, and its other arguments.
var matrix = map[string]struct {
	roles     string
	workspace bool
	arguments obj
}{
	"create_agent":   {"writer admin operator", false, obj{}},
	"list_agents":    {readers, true, obj{}},
	"get_agent":      {readers, false, obj{}},
	"delete_agent":   {"admin operator", false, obj{}},
	"remember":       {proposers, false, obj{"content": "new"}},
	"brief":          {readers, true, obj{"focus": "note"}},
	"batch_remember": {proposers, false, obj{"memories": []string{"one", "two"}}},
	"recall":         {readers, true, obj{"query": "*"}},
	"recall_current": {readers, true, obj{"query": "*"}},
	"recall_as_of":   {readers, true, obj{"query": "*", "as_of_date": "2026-12-01"}},
	"answer":         {readers, true, obj{"query": "note"}},
	"check_names":    {readers, true, obj{"names": "note"}},
	"update_memory":  {proposers, false, obj{"memory_id": "", "confidence": 0.1}},
	"redact_memory":  {"admin operator", false, obj{"memory_id": "", "reason": "r", "fields": "tags"}},
	"history":        {readers, false, obj{"memory_id": ""}},
	"audit_log":      {"auditor admin operator", true, obj{}},
	"access_log":     {"auditor admin operator", true, obj{}},
}

func TestTools_EnforceAccessMatrix(t *testing.T) { everyToolForEveryRole(t, servicetest.New) }

func everyToolForEveryRole(t *testing.T, newHarness servicetest.Factory) {
	const extra, walled = "acme:matter-47:jdoe", "acme:matter-47:walled"
	relations := []struct {
		name, target string
		expectedCode apierror.Code
	}{
		{"own", extra, ""}, {"other letter case", "ACME:Matter-47:JDoe", ""}, {"wildcard", "acme:matter-47:*", ""},
		{"sibling", "acme:matter-48:jdoe", apierror.Forbidden}, {"look-alike", "acme:matter-4711:jdoe", apierror.Forbidden},
		{"look-alike wildcard", "acme:matter-4711:*", apierror.Forbidden}, {"denied", walled, apierror.Forbidden},
		{"denied in other case", "acme:matter-47:WALLED", apierror.Forbidden}, {"denied workspace", "acme:matter-9:jdoe", apierror.Forbidden},
		{"denied wildcard", "acme:matter-9:*", apierror.Forbidden}, {"other tenant", "globex:matter-47:jdoe", apierror.TenantMismatch},
	}
	for _, tool := range api.Tools {
		name := strings.TrimPrefix(tool.Name, api.Prefix)
		row, ok := matrix[name]
		if !ok {
			t.Fatalf("%s has no row in the matrix", tool.Name)
		}
		for _, role := range auth.Roles {
			t.Run(name+"/"+role, func(t *testing.T) {
				t.Parallel()
				full, empty := newHarness(t), newHarness(t)
				key := access.KeyRequest{Name: "k", Role: role, Scopes: []string{"acme:matter-47:*", "acme:matter-9:*"}, Deny: []string{walled, "Acme:Matter-9:*"}}
				caller, emptyStoreCaller := full.NewInstance(bindToAcme).WithKey(key), empty.NewInstance(bindToAcme).WithKey(key)
				for _, relation := range relations {
					arguments := maps.Clone(row.arguments)
					for _, agent := range []string{extra, strings.Replace(strings.ToLower(relation.target), "*", "walled", 1)} {
						full.CallTool("create_agent", obj{"agent_id": agent})
						id := full.Remember("note of "+agent, obj{"agent_id": agent})
						if _, needed := arguments["memory_id"]; needed {
							arguments["memory_id"] = id
						}
					}
					full.CallTool("recall", obj{"agent_id": "acme:*", "query": "note", "limit": 100}) // one receipt with every matter
					arguments[map[bool]string{true: "prefix", false: "agent_id"}[name == "list_agents"]] = relation.target

					expected := relation.expectedCode
					if permitted := strings.Contains(row.roles, role); !permitted && expected == "" {
						expected = apierror.Forbidden
					} else if permitted && name == "list_agents" && expected == apierror.Forbidden {
						expected = "" // a listing is empty instead of an error
					} else if permitted && expected == "" && strings.HasSuffix(relation.target, "*") && !row.workspace {
						expected = apierror.InvalidArgument
					}
					result, err := caller.TryTool(name, arguments)
					if err == nil && expected != "" || err != nil && apierror.From(err).Code != expected {
						t.Errorf("%s: got %v, expected %q", relation.name, err, expected)
					}
					if rest := strings.NewReplacer(extra, "", "acme:matter-47:*", "").Replace(string(result)); strings.Contains(rest, "matter-") {
						t.Errorf("%s: the result names another agent: %s", relation.name, result)
					}
					if _, absent := emptyStoreCaller.TryTool(name, arguments); expected != "" && fmt.Sprint(absent) != fmt.Sprint(err) {
						t.Errorf("%s: the error reveals whether the agent exists: %v, but %v", relation.name, err, absent)
					}
				}
				listed := api.Handler(caller.Server("test"), caller.Caller)(t.Context(), []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
				full.Expect("tool is in tools/list", strings.Contains(row.roles, role), strings.Contains(string(listed), `"name":"`+tool.Name+`"`))
			})
		}
	}
}

func TestWalledAgent_DoesNotAffectResults(t *testing.T) {
	w := servicetest.New(t, bindToAcme, func(c *service.Config) { c.NoReceipts = true })
	w.Remember("merger with Initech")
	w.Remember("lunch menu")
	walled := w.WithKey(access.KeyRequest{Name: "k", Role: "admin", Deny: []string{"acme:matter-4711:secret", "acme:matter-9:*"}})
	readAll := func() string {
		return walled.CallTool("recall", obj{"agent_id": "acme:matter-4711:*", "query": "merger menu"}).Raw + walled.CallTool("list_agents", nil).Raw + walled.CallTool("audit_log", obj{"agent_id": nil}).Raw
	}
	before := readAll()
	w.ImportRows(300, func(i int) importer.Row {
		return importer.Row{AgentID: []string{"acme:matter-4711:secret", fmt.Sprint("acme:matter-9:", i)}[i%2], Draft: memory.Draft{Content: fmt.Sprint("merger ", i)}}
	})
	w.SetHold("acme:matter-9:*", "r")
	w.Expect("readAll", before, readAll())
	w.ExpectContains("audit_log.Raw", w.CallTool("audit_log", obj{"agent_id": nil}).Raw, `"action":"create_key"`)
}

func TestCall_RecordsIDsWithoutText(t *testing.T) {
	w := servicetest.New(t)
	var records []api.Record
	w.Observe = func(_ context.Context, r api.Record) { records = append(records, r) }
	id := w.Remember("xyzzy")
	w.CallTool("recall", obj{"query": "xyzzy"})
	w.ExpectError("remember", obj{"content": "x", "memory_type": "xyzzy"}, apierror.InvalidArgument)
	w.ExpectError("recall", obj{"query": "x", "agent_id": "xyzzy plugh"}, apierror.InvalidArgument)
	w.WithPrincipal(auth.Principal{Name: "nobody"}).ExpectError("recall", obj{"query": "xyzzy"}, apierror.Forbidden)
	w.Expect("records[1].IDs", []string{id}, records[1].IDs)
	w.Expect("records[1].Ledger.Seq", uint64(2), records[1].Ledger.Seq)
	w.Expect("records[4].Outcome", "forbidden", records[4].Outcome)
	w.Expect("records[4].Principal", "nobody", records[4].Principal)
	w.Expect("records[4].Agent", jdoe, records[4].Agent)
	w.Expect("records[0].RequestID", w.CallTool("audit_log", nil).Entries[1].RequestID, records[0].RequestID)
	encoded, _ := json.Marshal(records)
	w.ExpectOmits("string(encoded)", string(encoded), "xyzzy")
}

func TestWall_WithoutWildcardCoversWorkspace(t *testing.T) {
	walled := servicetest.New(t).WithKey(access.KeyRequest{Name: "k", Role: "admin", Deny: []string{"acme:matter-4711"}})
	walled.ExpectError("get_agent", nil, apierror.Forbidden)
	walled.CallTool("create_agent", obj{"agent_id": "acme:matter-47110:x"})
}

func TestWall_CoversAgentNamedLikeWorkspace(t *testing.T) {
	w := servicetest.New(t)
	w.CallTool("create_agent", obj{"agent_id": "acme:matter-9", "description": "Project Falcon"})
	p := auth.Administrator("key:walled")
	p.Deny = []memory.Scope{"acme:matter-9:*"}
	toAcme := w.NewInstance(func(c *service.Config) { c.Tenant = "acme" }).WithPrincipal(p)
	for _, tool := range []string{"list_agents", "audit_log"} {
		raw, err := toAcme.Call(t.Context(), toAcme.Caller, api.Prefix+tool, []byte("{}"))
		if w.RequireNoError(err); bytes.Contains(raw, []byte("matter-9")) {
			t.Errorf("%s shows the walled matter: %.150s", tool, raw)
		}
	}
}
