package stacktest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

// Tenant is the tenant of every Stack.
const Tenant = "acme"

// StackName is the value for the flag --stack.
const StackName = "memanto-" + Tenant

type template struct {
	dir       string
	Resources map[string]resource
	Outputs   map[string]struct {
		Description string
		Value       any
	}
}

type resource struct {
	Type       string
	Properties map[string]any
}

// ModelDirectory returns the directory to which `make test` downloads the embedding model called name, or the default model if
// name is empty.
func ModelDirectory(name string) string {
	return filepath.Join(testenv.Root(), ".tools", "models", cmp.Or(name, "all-MiniLM-L6-v2"))
}

var assemblies sync.Map // context as JSON → func() (*template, error)

// synthesize runs the CDK app, once per test process for each distinct value of settings. The functions are compiled for the
// host's architecture.
func synthesize(t testing.TB, settings map[string]string) *template {
	t.Helper()
	var app struct{ Context map[string]any }
	if err := readJSON(filepath.Join(testenv.Root(), "cdk.json"), &app); err != nil {
		t.Fatal(err)
	}
	app.Context["tenant"], app.Context["architecture"] = Tenant, strings.Replace(runtime.GOARCH, "amd64", "x86_64", 1)
	for name, value := range settings {
		app.Context[name] = value
	}
	context, _ := json.Marshal(app.Context)
	cmd := exec.Command(testenv.BuildBinary(t, "infra"))
	once, _ := assemblies.LoadOrStore(string(context), sync.OnceValues(func() (*template, error) {
		tpl := &template{dir: filepath.Join(getAssemblyDirectory(), fmt.Sprintf("%.8x", sha256.Sum256(context)))}
		cmd.Dir, cmd.Env = testenv.Root(), testenv.Environ("CDK_OUTDIR="+tpl.dir, "CDK_CONTEXT_JSON="+string(context),
			"MEMANTO_MODELS="+ModelDirectory(settings["embedModel"]))
		if out, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("synthesizing: %w\n%s", err, out)
		}
		return tpl, readJSON(filepath.Join(tpl.dir, StackName+".template.json"), tpl)
	}))
	tpl, err := once.(func() (*template, error))()
	if err != nil {
		t.Fatal(err)
	}
	return tpl
}

func getAssemblyDirectory() string {
	return filepath.Join(os.TempDir(), fmt.Sprint("memanto-stack-", os.Getpid()))
}

// Main runs a package's tests and then deletes the cloud assemblies that they shared.
func Main(m *testing.M) {
	defer os.RemoveAll(getAssemblyDirectory())
	m.Run()
}

func readJSON(file string, out any) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(content, out)
}

// findLogicalIDs returns the logical ids of a type's resources that start with prefix.
func (tpl *template) findLogicalIDs(kind, prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(tpl.Resources)), func(id string) bool {
		return tpl.Resources[id].Type != kind || !strings.HasPrefix(id, prefix)
	})
}

// resolveInto evaluates CloudFormation's intrinsic functions, and decodes the result into out.
func (s *Stack) resolveInto(node, out any) {
	s.t.Helper()
	encoded, _ := json.Marshal(s.evaluateIntrinsics(node))
	s.requireNoError(json.Unmarshal(encoded, out))
}

func (s *Stack) evaluateIntrinsics(node any) any {
	switch node := node.(type) {
	case []any:
		items := make([]any, len(node))
		for i, item := range node {
			items[i] = s.evaluateIntrinsics(item)
		}
		return items
	case map[string]any:
		if name, ok := node["Ref"].(string); ok {
			return s.getReference(name)
		}
		if args, ok := node["Fn::GetAtt"].([]any); ok {
			return s.getReference(fmt.Sprint(args[0], ".", args[1]))
		}
		if args, ok := node["Fn::Join"].([]any); ok {
			var parts []string
			s.resolveInto(args[1], &parts)
			return strings.Join(parts, args[0].(string))
		}
		members := map[string]any{}
		for name, member := range node {
			members[name] = s.evaluateIntrinsics(member)
		}
		return members
	}
	return node
}

// getReference returns the value of a Ref or Fn::GetAtt. For a resource that is not emulated, it returns name.
func (s *Stack) getReference(name string) string {
	if value, ok := s.values[name]; ok {
		return value
	}
	return name
}
