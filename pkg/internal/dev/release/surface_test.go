//go:build release

package release

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

// expectPreserved fails for each name that the release had and the current build lacks.
func expectPreserved(t *testing.T, then, now []string, known string) {
	t.Helper()
	if !slices.Contains(then, known) {
		t.Fatalf("%q is not among the release's %q", known, then)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(then))) {
		if !slices.Contains(now, name) {
			t.Errorf("%s is gone", name)
		}
	}
}

// schema is the part of JSON Schema that a program can depend on.
type schema struct {
	Type       json.RawMessage // one name or several
	Enum       []json.RawMessage
	Required   []string
	Properties map[string]schema
	Items      *schema
	AnyOf      []schema
}

var typeName = regexp.MustCompile(`[a-z]+`)

// listAllowed returns each type and value that the schema allows, by path.
func (s schema) listAllowed(path string) (all []string) {
	for _, name := range typeName.FindAllString(string(s.Type), -1) {
		if name != "null" {
			all = append(all, path+" as "+name)
		}
	}
	for _, value := range s.Enum {
		all = append(all, path+" = "+string(value))
	}
	for name, member := range s.Properties {
		all = append(all, member.listAllowed(path+"."+name)...)
	}
	if s.Items != nil {
		all = append(all, s.Items.listAllowed(path+"[]")...)
	}
	for _, choice := range s.AnyOf {
		all = append(all, choice.listAllowed(path)...)
	}
	return all
}

func (c command) tools() (all []string) {
	for _, tool := range e2e.Stdio(c, c.env, c.binary).Tools {
		var in, out schema
		requireNoError(c.T, json.Unmarshal(tool.InputSchema, &in))
		all = append(all, in.listAllowed(tool.Name)...)
		if tool.OutputSchema != nil {
			requireNoError(c.T, json.Unmarshal(tool.OutputSchema, &out))
			all = append(all, out.listAllowed(tool.Name+" result")...)
		}
		for _, name := range in.Required {
			all = append(all, tool.Name+" requires "+name)
		}
	}
	return all
}

func isRequirement(line string) bool { return strings.Contains(line, " requires ") }

func TestToolsKeepTheirArgumentsAndResults(t *testing.T) {
	then, now := last.on(t, newSQLite(t)).tools(), currentBuild(t, newSQLite(t)).tools()
	for _, line := range now {
		tool, _, _ := strings.Cut(line, " ")
		if isRequirement(line) && slices.Contains(then, tool+" as object") && !slices.Contains(then, line) {
			t.Errorf("%s, which it did not", line)
		}
	}
	// A schema that no longer lists its values still allows each of them.
	isUnlisted := func(line string) bool {
		path, _, isValue := strings.Cut(line, " = ")
		return isValue && !slices.ContainsFunc(now, func(other string) bool { return strings.HasPrefix(other, path+" = ") })
	}
	then = slices.DeleteFunc(then, isUnlisted)
	expectPreserved(t, slices.DeleteFunc(then, isRequirement), now, "memanto_remember.tags[] as string")
}

var (
	helpFlag   = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)`)
	completion = regexp.MustCompile(`(?m)^([a-z][\w-]*)\t`)
)

// listCommands returns a command, its flags, and those of its subcommands.
func (c command) listCommands(path ...string) []string {
	name := strings.Join(append([]string{"memanto-mcp"}, path...), " ")
	all := []string{name}
	help := c.run(slices.Concat(path, []string{"--help"})...)
	_, flags, _ := strings.Cut(help, "\nFlags:")
	for _, flag := range helpFlag.FindAllStringSubmatch(flags, -1) {
		all = append(all, name+" "+flag[2], strings.TrimSpace(name+" "+flag[1]))
	}
	if !strings.Contains(help, name+" [command]") {
		return all
	}
	for _, child := range completion.FindAllStringSubmatch(c.run(slices.Concat([]string{"__complete"}, path, []string{""})...), -1) {
		all = append(all, c.listCommands(slices.Concat(path, child[1:])...)...)
	}
	return all
}

func TestCommandsKeepTheirFlags(t *testing.T) {
	expectPreserved(t, last.on(t, newSQLite(t)).listCommands(), currentBuild(t, newSQLite(t)).listCommands(), "memanto-mcp keys create --role")
}

// listProductFiles returns the Go source files under some directories, without tests and test support.
func listProductFiles(t *testing.T, source fs.FS, directories ...string) (texts []string) {
	support := regexp.MustCompile(`_test\.go$|/(dev|rig|bench|e2e|dist|\w+test|testenv)/`)
	for _, directory := range directories {
		requireNoError(t, fs.WalkDir(source, directory, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || support.MatchString(path) {
				return err
			}
			text, err := fs.ReadFile(source, path)
			texts = append(texts, string(text))
			return err
		}))
	}
	return texts
}

func TestSettingsAndRoutesKeepTheirNames(t *testing.T) {
	for _, kind := range []struct{ directory, pattern, known string }{
		{"pkg", `"((?:MEMANTO|MOORCHEH|OPENAI|OTEL|HF|XDG)_[A-Z_]+)"`, "MEMANTO_TIMEZONE"},
		{"infra", `"(\w+)": +(?:text|number|list|document|new\w+Setter)\(`, "kmsKeyArn"},
		{"infra", `\.(?:output|addOutput)\("(\w+)"`, "OperatorPolicyArn"},
		{"infra", `"((?:GET|POST|ANY) /[^"]*)"`, "GET /healthz"},
	} {
		names := func(source fs.FS) (all []string) {
			text := strings.Join(listProductFiles(t, source, kind.directory), "\n")
			for _, match := range regexp.MustCompile(kind.pattern).FindAllStringSubmatch(text, -1) {
				all = append(all, match[1])
			}
			return all
		}
		expectPreserved(t, names(releasedSource(t)), names(os.DirFS(testenv.Root())), kind.known)
	}
}

// listExported returns the functions and struct fields that other modules can use, with their types.
func listExported(t *testing.T, source fs.FS) (all []string) {
	for _, text := range listProductFiles(t, source, "infra/tenant", "pkg/cli", "pkg/function") {
		file, err := parser.ParseFile(token.NewFileSet(), "", text, 0)
		requireNoError(t, err)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				if node.Recv == nil && node.Name.IsExported() {
					all = append(all, file.Name.Name+"."+node.Name.Name+" "+types.ExprString(node.Type))
				}
				return false
			case *ast.TypeSpec:
				if fields, ok := node.Type.(*ast.StructType); ok && node.Name.IsExported() {
					all = append(all, fieldsOf(node.Name.Name, fields)...)
				}
			}
			return true
		})
	}
	return all
}

func fieldsOf(name string, fields *ast.StructType) (all []string) {
	for _, field := range fields.Fields.List {
		for _, member := range field.Names {
			all = append(all, name+"."+member.Name+" "+types.ExprString(field.Type))
		}
	}
	return all
}

func TestPropsAndExportedNamesKeepTheirTypes(t *testing.T) {
	expectPreserved(t, listExported(t, releasedSource(t)), listExported(t, os.DirFS(testenv.Root())), "Props.RedirectURIs []string")
}
