package command

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"memanto-mcp": func() { os.Exit(Run(os.Args[1:])) }})
}

func TestScripts(t *testing.T) {
	fixtures, _ := filepath.Abs("../../evidence/testdata")
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("MEMANTO_DB", filepath.Join(env.WorkDir, "m.db"))
			env.Setenv("FIXTURES", fixtures)
			env.Setenv("A", "acme:matter-4711:user-jdoe")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// capture NAME PATTERN stores the first match in stdout in the variable NAME.
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				found := regexp.MustCompile(args[1]).FindString(ts.ReadFile("stdout"))
				if ts.Setenv(args[0], found); found == "" {
					ts.Fatalf("no match for %s", args[1])
				}
			},
			// replace FILE OLD NEW changes a file in place.
			"replace": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(ts.ReadFile(args[0]), args[1], args[2], 1)), 0o600))
			},
		},
	})
}
