package proxy

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
)

const (
	token      = "mmk_secret"
	initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`
	call       = `{"jsonrpc":"2.0","id":"c7","method":"tools/call","params":{"name":"memanto_recall","arguments":{}}}`
)

func connect(t *testing.T, endpoint http.HandlerFunc) *Client {
	server := httptest.NewServer(endpoint)
	t.Cleanup(server.Close)
	client, err := NewClient(server.URL, token)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func respondWith(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestNewClient_RejectsInvalidEndpoint(t *testing.T) {
	for _, endpoint := range []string{"http://memory.example.com/mcp", "memory.example.com", "https://memory.example.com" + IAMPath} {
		t.Run(endpoint, func(t *testing.T) {
			if _, err := NewClient(endpoint, token); err == nil || !strings.Contains(err.Error(), "MEMANTO_URL") {
				t.Errorf("%s: got %v", endpoint, err)
			}
		})
	}
}

func TestRelay_ConvertsFailuresToToolErrors(t *testing.T) {
	var followed atomic.Bool
	redirectTarget := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer redirectTarget.Close()
	unaddressed := `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"no"}}`
	for _, c := range []struct {
		endpoint     http.HandlerFunc
		code, advice string
	}{
		{respondWith(http.StatusUnauthorized, unaddressed), "forbidden", "MEMANTO_AUTH_TOKEN"},
		{respondWith(http.StatusTooManyRequests, `{"message":"Too Many Requests"}`), "limit_exceeded", "Wait"},
		{respondWith(http.StatusServiceUnavailable, unaddressed), "unavailable", "503"},
		{respondWith(http.StatusOK, "<html>Sign in to the Wi-Fi</html>"), "unavailable", "MEMANTO_URL"},
		{respondWith(http.StatusAccepted, ""), "unavailable", "MEMANTO_URL"},
		{http.RedirectHandler(redirectTarget.URL, http.StatusTemporaryRedirect).ServeHTTP, "unavailable", "redirect"},
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "unavailable", "could not be reached"},
	} {
		t.Run(c.code+" "+c.advice, func(t *testing.T) {
			client := connect(t, c.endpoint)
			raw := client.Relay("1", auth.Binding{})(t.Context(), []byte(call))
			var reply struct {
				ID     string
				Result struct {
					IsError bool
					Content []struct{ Text string }
				}
			}
			if err := json.Unmarshal(raw, &reply); err != nil || reply.ID != "c7" || !reply.Result.IsError {
				t.Fatalf("expected an error with code %s, got %s", c.code, raw)
			}
			if text := reply.Result.Content[0].Text; !strings.HasPrefix(text, c.code+": ") || !strings.Contains(text, c.advice) || strings.Contains(text, token) {
				t.Errorf("expected %s with %q, got %s", c.code, c.advice, text)
			}
		})
	}
	if followed.Load() {
		t.Error("a redirect was followed")
	}
}

func TestRelay_StartsDuringOutage(t *testing.T) {
	client := connect(t, respondWith(http.StatusBadGateway, ""))
	relay := func(message string) string {
		return string(client.Relay("1", auth.Binding{})(t.Context(), []byte(message)))
	}
	if actual := relay(initialize); !strings.Contains(actual, `"protocolVersion":"2025-06-18"`) {
		t.Errorf("initialize: %s", actual)
	}
	if actual := relay(`{"jsonrpc":"2.0","method":"notifications/initialized"}`); actual != "" {
		t.Errorf("a notification was answered: %s", actual)
	}
	if actual := strings.Count(relay(`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`), `"inputSchema"`); actual != len(api.Tools) {
		t.Errorf("%d tools are listed", actual)
	}
}

func TestRelay_SendsProtocolHeaders(t *testing.T) {
	seen := make(chan http.Header, 1)
	client := connect(t, func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Header
		respondWith(http.StatusOK, "{\n\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"protocolVersion\":\"2025-06-18\"}}\n")(w, r)
	})
	modern := strings.Replace(call, `"arguments"`, `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"},"arguments"`, 1)
	client.Relay("1", auth.Binding{})(t.Context(), []byte(initialize))
	for _, c := range [][3]string{{call, "2025-06-18", ""}, {modern, "2026-07-28", "memanto_recall"}} {
		if reply := client.Relay("1", auth.Binding{})(t.Context(), []byte(c[0])); strings.Contains(string(reply), "\n") {
			t.Errorf("the reply is not one line: %q", reply)
		}
		if h := <-seen; h.Get("Mcp-Protocol-Version") != c[1] || h.Get("Mcp-Name") != c[2] || h.Get("Authorization") != "Bearer "+token {
			t.Errorf("%s went with %v", c[0], h)
		}
	}
}

func TestRelay_AnswersHandshakeLocally(t *testing.T) {
	client := connect(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		t.Errorf("the endpoint was sent %s", body)
	})
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	for message, expected := range map[string]string{
		initialize: `"protocolVersion":"2025-06-18"`,
		`{"jsonrpc":"2.0","id":2,"method":"server/discover","params":{` + meta + `}}`: `"supportedVersions"`,
		`{"jsonrpc":"2.0","id":3,"method":"ping"}`:                                    `"result":{}`,
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`:                      "",
	} {
		t.Run(fmt.Sprintf("%.60s", message), func(t *testing.T) {
			actual := string(client.Relay("1", auth.Binding{})(t.Context(), []byte(message)))
			if !strings.Contains(actual, expected) || (actual == "") != (expected == "") {
				t.Errorf("%s gave %s", message, actual)
			}
		})
	}
}

func TestRelay_ListsToolsWhenEndpointTimesOut(t *testing.T) {
	client := connect(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		<-r.Context().Done()
	})
	actual := client.Relay("1", auth.Binding{})(t.Context(), []byte(`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`))
	if !strings.Contains(string(actual), `"memanto_recall"`) {
		t.Errorf("got %s", actual)
	}
}
