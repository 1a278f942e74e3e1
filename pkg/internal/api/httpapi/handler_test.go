package httpapi_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/httpapi"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/sqlite"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
)

const (
	call   = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"memanto_list_agents"}}`
	listen = `{"jsonrpc":"2.0","id":7,"method":"subscriptions/listen"}`
)

func newApp(t *testing.T, store ledger.Store, env map[string]string) *app.App {
	t.Helper()
	app, err := app.New(t.Context(), app.Options{Env: config.Read(func(name string) string { return env[name] }), Store: store})
	if err != nil {
		t.Fatal(err)
	}
	return app
}

func newStore(t *testing.T) ledger.Store {
	t.Helper()
	store, err := sqlite.Open(t.Context(), t.TempDir()+"/m.db")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func send(h http.Handler, target, body string, headers ...string) *httptest.ResponseRecorder {
	method, url, _ := strings.Cut(target, " ")
	r := httptest.NewRequest(method, url, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func withToken(token string, err error) httpapi.Config {
	return httpapi.Config{Authenticators: []httpapi.Authenticator{httpapi.AdminToken(func(context.Context) (string, error) { return token, err })}}
}

func TestHandler_ReturnsStatusCodes(t *testing.T) {
	h := newApp(t, newStore(t), nil).Handler(withToken("t0ken", nil))
	validHeaders := []string{"Authorization", "bearer t0ken"}
	for _, c := range []struct {
		target, body string
		headers      []string
		status       int
		expectedText string
	}{
		{"POST /mcp", call, validHeaders, 200, `"structuredContent":{"agents":[]}`},
		{"POST /mcp", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, validHeaders, 202, ""},
		{"POST /mcp", call, nil, 401, "Bearer"}, {"POST /mcp", call, []string{"Authorization", "Bearer t0ke"}, 401, ""},
		{"POST /mcp", call, []string{"Authorization", "Bearer "}, 401, ""}, {"POST /mcp?token=t0ken", call, nil, 401, ""},
		{"POST /mcp", call, append([]string{"Origin", "https://evil.example"}, validHeaders...), 403, "Origin"},
		{"POST /mcp", call, append([]string{"Origin", "null"}, validHeaders...), 403, "Origin"},
		{"POST /mcp", strings.Repeat(" ", 1<<20) + call, validHeaders, 413, "1 MiB"},
		{"POST /mcp", "[" + call + "]", validHeaders, 400, "batches"}, {"POST /mcp", "{", validHeaders, 400, ""},
		{"POST /mcp", listen, validHeaders, 404, `"id":7,"error":{"code":-32601`},
		{"GET /mcp", "", nil, 405, "POST"}, {"DELETE /mcp", "", validHeaders, 405, "POST"}, {"GET /healthz", "", nil, 200, "ok"},
	} {
		t.Run(fmt.Sprintf("%.40v", c.target), func(t *testing.T) {
			w := send(h, c.target, c.body, c.headers...)
			if w.Code != c.status || !strings.Contains(w.Body.String(), c.expectedText) || w.Header().Get("Mcp-Session-Id") != "" ||
				(w.Code == 401) != (w.Header().Get("WWW-Authenticate") != "") {
				t.Errorf("%s %.60q %v: %d %s", c.target, c.body, c.headers, w.Code, w.Body)
			}
		})
	}
}

func TestHandler_FailsClosed(t *testing.T) {
	app := newApp(t, newStore(t), nil)
	for expected, cfg := range map[int]httpapi.Config{401: withToken("", nil), 503: withToken("x", errors.New("down"))} {
		t.Run(fmt.Sprint(expected), func(t *testing.T) {
			if w := send(app.Handler(cfg), "POST /mcp", call, "Authorization", "Bearer x"); w.Code != expected {
				t.Errorf("status = %d, expected %d", w.Code, expected)
			}
		})
	}
}

func TestLoopback_IsDisabledByFirstKey(t *testing.T) {
	app, owner := newApp(t, newStore(t), nil), auth.Caller{Principal: auth.Owner("os:test")}
	h := app.Handler(httpapi.Config{Authenticators: []httpapi.Authenticator{httpapi.Loopback(app.Service, auth.Administrator("loopback"))}})
	const local = "POST http://127.0.0.1:8787/mcp"
	actual := []int{send(h, local, call).Code, send(h, "POST http://rebound.example:8787/mcp", call).Code}
	key, _ := access.CreateKey(t.Context(), app.Service, owner, access.KeyRequest{Name: "k", Role: "reader"})
	actual = append(actual, send(h, local, call).Code, send(h, local, call, "Authorization", "Bearer "+key.Secret).Code)
	_, _ = access.RevokeKey(t.Context(), app.Service, owner, access.KeyName{Name: "k"})
	if actual = append(actual, send(h, local, call).Code, send(h, local, call, "Authorization", "Bearer "+key.Secret).Code); !slices.Equal(actual, []int{200, 403, 401, 200, 401, 401}) {
		t.Error(actual)
	}
}

func TestRateLimit_AppliesPerPrincipal(t *testing.T) {
	app := newApp(t, newStore(t), map[string]string{"MEMANTO_RATE_LIMIT": "0.001"})
	h := app.Handler(withToken("t", nil))
	key, _ := access.CreateKey(t.Context(), app.Service, auth.Caller{Principal: auth.Owner("os:test")}, access.KeyRequest{Name: "k", Role: "reader"})
	first, second := send(h, "POST /mcp", call, "Authorization", "Bearer t"), send(h, "POST /mcp", call, "Authorization", "Bearer t")
	other := send(h, "POST /mcp", call, "Authorization", "Bearer "+key.Secret)
	if wait, _ := strconv.Atoi(second.Header().Get("Retry-After")); first.Code != 200 || second.Code != 429 || wait < 900 || other.Code != 200 {
		t.Error(first.Code, second.Code, wait, other.Code)
	}
}

func TestInitialize_DoesNotUseStore(t *testing.T) {
	var none struct{ ledger.Store } // any use of it panics
	h := newApp(t, none, nil).Handler(withToken("t", nil))
	for _, body := range []string{`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`,
		`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`} {
		if w := send(h, "POST /mcp", body, "Authorization", "Bearer t"); !strings.Contains(w.Body.String(), "memanto_recall") {
			t.Errorf("%d %s", w.Code, w.Body)
		}
	}
}
