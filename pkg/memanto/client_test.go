package memanto_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/httpapi"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/sqlite"
	"github.com/memanto-mcp/memanto-mcp/pkg/memanto"
)

// jsonPaths returns the path of every JSON member of a Go type.
func jsonPaths(t reflect.Type, prefix string) (paths []string) {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind()) {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		if field.Anonymous {
			paths = append(paths, jsonPaths(field.Type, prefix)...)
			continue
		}
		path := prefix + field.Tag.Get("json")
		paths = slices.Concat(paths, []string{path}, jsonPaths(field.Type, path+"."))
	}
	return slices.Sorted(slices.Values(paths))
}

// schemaPaths returns the path of every property of a JSON Schema.
func schemaPaths(schema any, prefix string) (paths []string) {
	keywords, _ := schema.(map[string]any)
	if keywords == nil {
		return nil
	}
	paths = slices.Concat(schemaPaths(keywords["items"], prefix), schemaPaths(keywords["additionalProperties"], prefix))
	properties, _ := keywords["properties"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		paths = slices.Concat(paths, []string{prefix + name}, schemaPaths(properties[name], prefix+name+"."))
	}
	return slices.Sorted(slices.Values(paths))
}

func TestClient_HasTypedMethodForEveryTool(t *testing.T) {
	methods := map[string]reflect.Method{}
	for method := range reflect.TypeFor[*memanto.Client]().Methods() {
		methods[strings.ToLower(method.Name)] = method
	}
	for _, tool := range api.Tools {
		t.Run(tool.Name, func(t *testing.T) {
			method, ok := methods[strings.ReplaceAll(strings.TrimPrefix(tool.Name, api.Prefix), "_", "")]
			if !ok {
				t.Fatal("Client has no method for it")
			}
			var input, output any
			declaration := must(tool.Declaration(auth.Binding{}))
			if err := errors.Join(json.Unmarshal(declaration.RawInputSchema, &input), json.Unmarshal(declaration.RawOutputSchema, &output)); err != nil {
				t.Fatal(err)
			}
			for _, argument := range schemaPaths(input, "") {
				if !slices.Contains(jsonPaths(method.Type.In(2), ""), argument) {
					t.Errorf("%s lacks the argument %s", method.Type.In(2), argument)
				}
			}
			if diff := cmp.Diff(schemaPaths(output, ""), jsonPaths(method.Type.Out(0), "")); diff != "" {
				t.Errorf("result fields (-schema +Go):\n%s", diff)
			}
		})
	}
}

func codeOf(err error) memanto.Code {
	if failure, ok := errors.AsType[*memanto.Error](err); ok {
		return failure.Code
	}
	return memanto.Code(fmt.Sprint("not an *Error: ", err))
}

func open(t *testing.T, options memanto.Options) *memanto.Client {
	client := must(memanto.Open(t.Context(), options))
	t.Cleanup(func() { must(0, client.Close()) })
	return client
}

// serve returns the URL of an endpoint on database.
func serve(t *testing.T, database string) string {
	store := must(sqlite.Open(t.Context(), database))
	server := httptest.NewServer(must(app.New(t.Context(), app.Options{Store: store})).Handler(httpapi.Config{Routes: map[string]http.Handler{}}))
	t.Cleanup(func() {
		server.Close()
		must(0, store.Close())
	})
	return server.URL
}

func TestClient_AppliesPermissionsAndWritesReceipts(t *testing.T) {
	for name, connect := range map[string]func(t *testing.T, database, secret string) *memanto.Client{
		"Open": func(t *testing.T, database, secret string) *memanto.Client {
			return open(t, memanto.Options{Database: database, APIKey: secret})
		},
		"Dial": func(t *testing.T, database, secret string) *memanto.Client {
			return must(memanto.Dial(t.Context(), serve(t, database), secret))
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, database := t.Context(), filepath.Join(t.TempDir(), "memanto.db")
			owner := open(t, memanto.Options{Database: database, OwnerName: "billing"})
			must(owner.CreateAgent(ctx, memanto.CreateAgentRequest{AgentID: agent}))
			note := memanto.RememberRequest{AgentID: agent, Fields: memanto.Fields{Content: "The fee is 300.", Confidence: new(0.0)}}
			must(owner.Remember(ctx, note))
			var key struct {
				Secret string `json:"key"`
			}
			must(0, owner.Call(ctx, "create_key", map[string]any{"name": "viewer", "role": "reader"}, &key))
			reader := connect(t, database, key.Secret)

			found := must(reader.RecallCurrent(ctx, memanto.RecallRequest{AgentID: agent, Query: "fee"}))
			if hit := found.Results[0]; hit.Principal != "app:billing" || hit.Metadata.Confidence != 0 {
				t.Errorf("hit = %+v, expected the principal app:billing and confidence 0", hit)
			}
			reads := must(owner.AccessLog(ctx, memanto.AccessLogRequest{Principal: "key:viewer"})).Reads
			if len(reads) != 1 || reads[0].ID != found.Receipt {
				t.Errorf("access log = %+v, expected only the receipt %q", reads, found.Receipt)
			}
			if _, err := reader.Remember(ctx, note); codeOf(err) != memanto.CodeForbidden {
				t.Errorf("a reader's Remember returned %v", err)
			}
			must(0, owner.Call(ctx, "revoke_key", map[string]any{"name": "viewer"}, nil))
			if _, err := reader.GetAgent(ctx, memanto.AgentRequest{AgentID: agent}); codeOf(err) != memanto.CodeForbidden {
				t.Errorf("a revoked key's GetAgent returned %v", err)
			}
		})
	}
}

func TestOpen_RejectsInvalidOptions(t *testing.T) {
	database := filepath.Join(t.TempDir(), "memanto.db")
	for name, options := range map[string]memanto.Options{
		"no database":   {},
		"another URL":   {Database: "mysql://user:password@localhost/db"},
		"unknown zone":  {Database: database, TimeZone: "Mars/Olympus"},
		"tenant with *": {Database: database, Tenant: "acme:*"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := memanto.Open(t.Context(), options); codeOf(err) != memanto.CodeInvalidArgument || strings.Contains(err.Error(), "password") {
				t.Errorf("Open returned %v", err)
			}
		})
	}
}

func TestCall_ReportsCancellation(t *testing.T) {
	client := open(t, memanto.Options{Database: filepath.Join(t.TempDir(), "memanto.db")})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := client.CreateAgent(ctx, memanto.CreateAgentRequest{AgentID: agent}); !errors.Is(err, context.Canceled) {
		t.Errorf("CreateAgent returned %v, expected context.Canceled", err)
	}
}
