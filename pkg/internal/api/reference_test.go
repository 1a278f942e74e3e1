package api_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/sqlite"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

var update = flag.Bool("update", false, "rewrite docs/tools.md and the snapshot of tools/list")

func checkGolden(t *testing.T, path, expected string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(expected), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if actual, _ := os.ReadFile(path); string(actual) != expected {
		t.Errorf("%s is out of date. Run: make docs", path)
	}
}

func TestDeclarations_MatchSnapshotAndSizeLimit(t *testing.T) {
	var snapshot strings.Builder
	size := 0
	for _, tool := range api.Tools {
		declared, err := tool.Declaration(auth.Binding{})
		if err != nil {
			t.Fatal(err)
		}
		size += len(declared.Description) + len(declared.RawInputSchema)
		encoded, _ := json.MarshalIndent(declared, "", " ")
		snapshot.WriteString(string(encoded) + "\n")
	}
	checkGolden(t, "testdata/tools.snapshot", snapshot.String())
	if t.Logf("descriptions and input schemas: %d bytes", size); size >= 17_500 {
		t.Errorf("descriptions and input schemas take %d bytes", size)
	}
}

func TestTools_DecodeEveryArgument(t *testing.T) {
	w := servicetest.New(t)
	for _, tool := range api.Tools {
		all := obj{}
		for _, p := range tool.Params {
			all[p.Name] = "1"
		}
		if _, err := w.TryTool(strings.TrimPrefix(tool.Name, api.Prefix), all); err != nil && slices.Contains([]apierror.Code{apierror.Unavailable, apierror.Internal}, apierror.From(err).Code) {
			t.Errorf("%s: %v", tool.Name, apierror.From(err).Cause)
		}
	}
}

func TestToolReference_IsCurrent(t *testing.T) {
	var b strings.Builder
	b.WriteString("# Tools\n\n<!-- Generated from pkg/internal/api/tools.go by `make docs`. -->\n\n" +
		"[Memories and time](memories.md) gives the rules behind these. Each result is `structuredContent`, with the same JSON as text. `?` marks a field that is left out when empty.\n")
	shapes, documented := map[string]string{}, map[string]bool{}
	for _, tool := range api.Tools {
		declared, _ := tool.Declaration(auth.Binding{})
		output, _ := tool.OutputSchema()
		fmt.Fprintf(&b, "\n## %s\n\n%s\n\nRoles: %s. %s\n\n| argument | type | meaning |\n|---|---|---|\n", tool.Name, tool.Description, formatRoles(tool.Permission), formatEffect(declared))
		var repeated []string
		for _, p := range tool.Params {
			kind, doc := string(p.Kind), p.Doc
			if doc == "" || documented[p.Name+doc] && p.Name != "agent_id" {
				repeated = append(repeated, "`"+p.Name+"`"+map[bool]string{true: " (required)"}[p.Required])
				continue
			}
			documented[p.Name+doc] = true
			if p.Required {
				kind += ", required"
			}
			if p.Enum != nil {
				doc += " Values: " + strings.Join(p.Enum, ", ") + "."
			}
			fmt.Fprintf(&b, "| `%s` | %s | %s |\n", p.Name, kind, strings.ReplaceAll(doc, "*", `\*`))
		}
		if repeated != nil {
			fmt.Fprintf(&b, "\nAs above: %s.\n", strings.Join(repeated, ", "))
		}
		fmt.Fprintf(&b, "\nResult: %s.\n", formatFields(output, shapes))
	}
	b.WriteString("\n## Objects in results\n\n| field | holds |\n|---|---|\n")
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		fmt.Fprintf(&b, "| `%s` | %s |\n", name, shapes[name])
	}
	checkGolden(t, "../../../docs/tools.md", b.String())
}

func formatRoles(permission auth.Permission) string {
	var names []string
	for _, role := range []auth.Role{auth.Reader, auth.Contributor, auth.Writer, auth.Auditor, auth.Admin, auth.Operator} {
		if (auth.Principal{Grants: []auth.Grant{{Role: role, Scopes: []memory.Scope{memory.Everything}}}}).HasPermission(permission, jdoe) {
			names = append(names, string(role))
		}
	}
	return strings.Join(names, ", ")
}

func formatEffect(declared mcp.Tool) string {
	switch {
	case *declared.Annotations.ReadOnlyHint:
		return "Read-only."
	case *declared.Annotations.DestructiveHint:
		return "Destructive."
	}
	return "Safe to repeat."
}

// formatFields lists an object's fields, and notes in shapes those that are objects themselves.
func formatFields(s *jsonschema.Schema, shapes map[string]string) string {
	var names []string
	for _, name := range s.PropertyOrder {
		child := s.Properties[name]
		if child = cmp.Or(child.Items, child.AdditionalProperties, child); child.Properties != nil {
			shapes[name] = formatFields(child, shapes)
		}
		if !slices.Contains(s.Required, name) {
			name += "?"
		}
		names = append(names, "`"+name+"`")
	}
	return strings.Join(names, ", ")
}

func FuzzArguments(f *testing.F) {
	for i := range api.Tools {
		f.Add(uint8(i), `{"agent_id":"acme:matter-4711:user-jdoe","content":"x","tags":"[\"a\"]","confidence":"1"}`)
		f.Add(uint8(i), `{"agent_id":"acme:matter-4711:*","query":"3 May 2026 a@b.com 通知","limit":5,"offset":"1"}`)
	}
	store, err := sqlite.Open(f.Context(), f.TempDir()+"/m.db")
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = store.Close() })
	s := service.New(service.Config{Config: repository.Config{Store: store}})
	call := (&api.Dispatcher{Service: s}).ClientFor(auth.Owner("fuzz"))
	f.Fuzz(func(t *testing.T, tool uint8, arguments string) {
		_, _ = call(t.Context(), "memanto_create_agent", []byte(`{"agent_id":"`+jdoe+`"}`))
		if _, err := call(t.Context(), api.Tools[int(tool)%len(api.Tools)].Name, []byte(arguments)); err != nil && slices.Contains([]apierror.Code{apierror.Unavailable, apierror.Internal}, apierror.From(err).Code) {
			t.Fatalf("%v: %v", err, apierror.From(err).Cause)
		}
	})
}

// Gemini's enums take only strings, and one bad tool fails a whole request.
func TestDeclarations_HaveNoNullInEnum(t *testing.T) {
	withNull := regexp.MustCompile(`"enum":\[[^\]]*null`)
	for _, tool := range api.Tools {
		declared, err := tool.Declaration(auth.Binding{})
		if err != nil || withNull.Match(declared.RawInputSchema) {
			t.Errorf("%s: %v in %s", tool.Name, err, declared.RawInputSchema)
		}
	}
}

func TestUpdateMemory_DescribesEveryParameter(t *testing.T) {
	operation, _ := api.FindOperation(api.Prefix + "update_memory")
	for _, p := range operation.Params {
		if p.Doc == "" && p.Enum == nil {
			t.Errorf("parameter %s has no description and no enum", p.Name)
		}
	}
}
