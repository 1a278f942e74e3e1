package grants

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

func TestTable_MapsGroupsAndRoles(t *testing.T) {
	table, err := Load(`{
		"groups": {
			"staff": {"role": "reader"},
			"litigation": {"role": "writer", "scope": ["acme:matter-1:*"]},
			"walled": {"deny": ["Acme:Matter-9:*"]}
		},
		"iam": {"arn:aws:iam::123456789012:role/apps/Intake": {"role": "writer", "scope": ["acme:intake:*"]}}
	}`, "acme")
	if err != nil {
		t.Fatal(err)
	}
	user := table.User("jdoe", []string{"staff", "litigation", "walled", "unmapped"})
	const session = "arn:aws:sts::123456789012:assumed-role/"
	for name, c := range map[string]struct {
		who   auth.Principal
		right auth.Permission
		agent memory.Scope
		want  bool
	}{
		"one group's permission":     {user, auth.Read, "acme:matter-2:a", true},
		"another group's permission": {user, auth.Write, "acme:matter-1:a", true},
		"roles do not mix":           {user, auth.Write, "acme:matter-2:a", false},
		"a wall wins":                {user, auth.Read, "acme:matter-9:a", false},
		"a wall grants nothing":      {table.User("x", []string{"walled"}), auth.Read, "acme:matter-1:a", false},
		"no mapping":                 {table.User("x", []string{"Staff"}), auth.Read, "acme:matter-1:a", false},
		"a session of the role":      {table.IAM(session + "Intake/job-7"), auth.Write, "acme:intake:a", true},
		"a look-alike role":          {table.IAM(session + "Intake2/job-7"), auth.Read, "acme:intake:a", false},
		"a session named after it":   {table.IAM(session + "Other/Intake"), auth.Read, "acme:intake:a", false},
		"another account":            {table.IAM("arn:aws:sts::210987654321:assumed-role/Intake/x"), auth.Read, "acme:intake:a", false},
		"a user of the same name":    {table.IAM("arn:aws:iam::123456789012:user/Intake"), auth.Read, "acme:intake:a", false},
		"no ARN":                     {table.IAM(""), auth.Read, "acme:intake:a", false},
	} {
		t.Run(name, func(t *testing.T) {
			if actual := c.who.HasPermission(c.right, c.agent); actual != c.want {
				t.Errorf("%s: got %v", name, actual)
			}
		})
	}
}

func TestLoad_RejectsInvalidGrants(t *testing.T) {
	for doc, expected := range map[string]string{
		`{"groups":{"a":{"role":"reader","denied":["acme:x:*"]}}}`:                 `"denied"`,
		`{"groups":{"a":{"role":"owner"}}}`:                                        "role",
		`{"groups":{"a":{}}}`:                                                      "role",
		`{"groups":{"a":{"role":"reader","scope":[]}}}`:                            "scope is empty",
		`{"groups":{"a":{"role":"reader","deny":["matter-9:*"]}}}`:                 "outside tenant acme",
		`{"groups":{"a":{"deny":["acme:x:*"]},"a":{"role":"reader"}}}`:             `duplicate object member name "a"`,
		`{"groups":{"a":{"deny":["acme:x:*"],"Deny":["acme:y:*"]}}}`:               `unknown object member name "Deny"`,
		`{"iam":{"arn:aws:iam::123456789012:role/*":{"role":"reader"}}}`:           "not the ARN",
		`{"iam":{"arn:aws:sts::123456789012:assumed-role/a/b":{"role":"reader"}}}`: "not the ARN",
		`{"groups":{"a":{"deny":["acme:matter-9"]}}}`:                              "write acme:matter-9:*",
		`{} {}`:        "after top-level value",
		`missing.json`: "missing.json",
	} {
		t.Run(doc, func(t *testing.T) {
			if _, err := Load(doc, "acme"); err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("%s: got %v, expected %s", doc, err, expected)
			}
		})
	}
}

func TestLoad_AcceptsWindowsEncodings(t *testing.T) {
	const doc = `{"groups":{"a":{"role":"reader"}}}`
	for _, content := range []string{"\ufeff" + doc + "\r\n", "\xff\xfe" + strings.Join(strings.Split(doc, ""), "\x00") + "\x00"} {
		file := filepath.Join(t.TempDir(), "grants.json")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if table, err := Load(file, "acme"); err != nil || len(table.Groups()) != 1 {
			t.Errorf("%q: %v, %v", content, table.Groups(), err)
		}
	}
}

func TestLoad_RejectsOversizedFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "grants.json")
	for size, expected := range map[int]bool{1 << 20: true, 1<<20 + 1: false} {
		if err := os.WriteFile(file, []byte("{}"+strings.Repeat(" ", size-2)), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(file, "acme"); (err == nil) != expected || err != nil && !strings.Contains(err.Error(), "exceeds 1048576 bytes") {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}
