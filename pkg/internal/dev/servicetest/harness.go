// Package servicetest runs the whole service in the test's process, on a real SQLite file and with a clock that the test sets.
// Only tests import it.
package servicetest

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/sqlite"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
)

// The ids that most tests use.
const (
	Jdoe    = "acme:matter-4711:user-jdoe"
	Sibling = "acme:matter-4711:user-zed"
	Matter  = "acme:matter-4711:*"
)

type Object = map[string]any

// Harness is a service with a store, a caller and a clock that the test sets.
type Harness struct {
	testing.TB
	*api.Dispatcher
	Path   string
	Store  ledger.Store
	Now    *time.Time
	Caller auth.Caller
}

func New(t testing.TB, options ...func(*service.Config)) *Harness {
	t.Helper()
	w := &Harness{TB: t}
	w.open()
	return w.start(options)
}

// Factory creates harnesses on one kind of store. New is a Factory for SQLite.
type Factory func(testing.TB, ...func(*service.Config)) *Harness

// NewFactory returns a Factory whose harnesses use the stores that open returns, with a separate admin ledger for each tenant.
func NewFactory(open func(testing.TB) ledger.Store) Factory {
	return func(t testing.TB, options ...func(*service.Config)) *Harness {
		return (&Harness{TB: t, Store: open(t)}).start(options)
	}
}

func (w *Harness) start(options []func(*service.Config)) *Harness {
	w.Now, w.Caller = new(time.Time), auth.Caller{Principal: auth.Owner("os:test")}
	w = w.NewInstance(options...)
	w.SetDate("2026-01-10").CallTool("create_agent", nil)
	return w
}

func (w *Harness) open() {
	w.Path = filepath.Join(w.TempDir(), "m.db")
	w.Reopen()
}

// Reopen opens new connections to the harness's SQLite file.
func (w *Harness) Reopen() {
	store, err := sqlite.Open(w.Context(), w.Path)
	w.RequireNoError(err)
	w.Cleanup(func() { _ = store.Close() })
	w.Store = store
}

// Tamper executes statement directly on the SQLite file, as another program could.
func (w *Harness) Tamper(statement string, arguments ...any) {
	w.Helper()
	db, err := sql.Open("sqlite", w.Path)
	w.RequireNoError(err)
	defer db.Close()
	_, err = db.ExecContext(w.Context(), statement, arguments...)
	w.RequireNoError(err)
}

// NewInstance returns a harness with a new service on the same store, like a second process.
func (w *Harness) NewInstance(options ...func(*service.Config)) *Harness {
	cfg := service.Config{Config: repository.Config{Store: w.Store, SeparateTenants: w.Path == "", Clock: func() time.Time { return *w.Now }}}
	for _, change := range options {
		change(&cfg)
	}
	other := *w
	other.Dispatcher = &api.Dispatcher{Service: service.New(cfg)}
	return &other
}

func (w *Harness) WithPrincipal(p auth.Principal) *Harness {
	other := *w
	other.Caller = auth.Caller{Principal: p}
	return &other
}

// SetDate sets the clock to noon UTC on day.
func (w *Harness) SetDate(day string) *Harness {
	*w.Now, _ = time.Parse(time.RFC3339, day+"T12:00:00Z")
	return w
}

// TryTool calls tool. agent_id defaults to Jdoe, and a nil value omits it.
func (w *Harness) TryTool(tool string, overrides Object) ([]byte, error) {
	arguments := Object{"agent_id": Jdoe}
	for name, value := range overrides {
		arguments[name] = value
	}
	if tool == "list_agents" {
		delete(arguments, "agent_id")
	}
	raw, _ := json.Marshal(arguments)
	return w.Call(w.Context(), w.Caller, api.Prefix+tool, raw)
}

// Reply has the fields of every tool's result.
type Reply struct {
	recall.ResultMetadata
	ID, Namespace, Answer string
	Version               int
	Duplicate, Created    bool
	Synthesized           bool
	Warnings, Pending     []string
	Redacted              []string
	Results, Sources      []service.Hit
	Conflicts             []service.Hit `json:"possible_conflicts"`
	Versions              []recall.HistoryVersion
	Entries               []audit.AuditEntry
	Agents                []workspace.Agent
	Agent                 *workspace.Agent
	DueAt                 string `json:"due_at"`
	NextCursor            string `json:"next_cursor"`
	Raw                   string `json:"-"`
}

func (w *Harness) CallTool(tool string, arguments Object) (r Reply) {
	w.Helper()
	raw, err := w.TryTool(tool, arguments)
	if err == nil {
		err = json.Unmarshal(raw, &r)
	}
	if err != nil {
		w.Fatalf("%s %v: %v", tool, arguments, err)
	}
	r.Raw = string(raw)
	return r
}

// Call calls a tool that must succeed, and decodes its result.
func Call[Out any](w *Harness, tool string, arguments Object) (out Out, raw string) {
	w.Helper()
	encoded, err := w.TryTool(tool, arguments)
	w.RequireNoError(err)
	w.RequireNoError(json.Unmarshal(encoded, &out))
	return out, string(encoded)
}

// ExpectError checks that a call fails with code and a message that contains each of words, and that it stores nothing.
func (w *Harness) ExpectError(tool string, arguments Object, code apierror.Code, words ...string) {
	w.Helper()
	before, _ := w.Store.Head(w.Context(), Jdoe)
	_, err := w.TryTool(tool, arguments)
	if err == nil || !strings.HasPrefix(err.Error(), string(code)+": ") {
		w.Fatalf("%s %.200v: got %v, expected %s", tool, arguments, err, code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			w.Errorf("%q does not say %q", err, word)
		}
	}
	after, _ := w.Store.Head(w.Context(), Jdoe)
	w.Expect("after", before, after)
}

// Expect reports an error, with a diff under name, unless actual equals expected. Unexported fields are compared too.
func (w *Harness) Expect(name string, expected, actual any) {
	w.Helper()
	if diff := gocmp.Diff(expected, actual, gocmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
		w.Errorf("%s (-expected +actual):\n%.4000s", name, diff)
	}
}

func (w *Harness) RequireNoError(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *Harness) Remember(content string, more ...Object) string {
	w.Helper()
	arguments := Object{"content": content}
	for _, fields := range more {
		maps.Copy(arguments, fields)
	}
	return w.CallTool("remember", arguments).ID
}

// ExpectHits checks the hits of a recall, each written as "content/status".
func (w *Harness) ExpectHits(tool string, arguments Object, expected ...string) Reply {
	w.Helper()
	if _, ok := arguments["query"]; !ok {
		arguments["query"] = "*"
	}
	r := w.CallTool(tool, arguments)
	var actual []string
	for _, hit := range r.Results {
		actual = append(actual, hit.Content+"/"+hit.Status)
	}
	w.Expect("actual", expected, actual)
	return r
}

func (w *Harness) ImportRows(n int, row func(i int) importer.Row) importer.ImportResult {
	w.Helper()
	result, err := importer.Import(w.Context(), w.Service, w.Caller, importer.ImportRequest{Rows: func(yield func(importer.Row, error) bool) {
		for i := range n {
			r := row(i)
			if r.AgentID, r.Location = cmp.Or(r.AgentID, Jdoe), fmt.Sprint(i); !yield(r, nil) {
				return
			}
		}
	}})
	w.RequireNoError(err)
	return result
}

// BindTenant restricts a service to the tenant acme.
func BindTenant(c *service.Config) { c.Tenant = "acme" }

// RememberIn stores a memory in agent, which it creates if necessary.
func (w *Harness) RememberIn(agent, content string, more ...Object) string {
	w.Helper()
	w.CallTool("create_agent", Object{"agent_id": agent})
	return w.Remember(content, append(more, Object{"agent_id": agent})...)
}

// NewWalledAdmin returns an admin with the given walls.
func NewWalledAdmin(walls ...memory.Scope) auth.Principal {
	p := auth.Administrator("walled")
	p.Deny = walls
	return p
}
