package httpapi_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/httpapi"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
)

// newBlockingHandler serves one tool, which calls duringCall and then reports whether its context was cancelled.
func newBlockingHandler(duringCall func()) http.Handler {
	tools := server.NewMCPServer("test", "1")
	tools.AddTool(mcp.NewTool("memanto_list_agents"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		duringCall()
		return mcp.NewToolResultText(fmt.Sprint("cancelled: ", ctx.Err() != nil)), nil
	})
	anyKey := func(r *http.Request) (auth.Principal, error) { return auth.Administrator(httpapi.Bearer(r)), nil }
	return httpapi.New(httpapi.Config{Server: tools, Authenticators: []httpapi.Authenticator{anyKey}})
}

func TestHandler_IgnoresCancellationFromOtherCaller(t *testing.T) {
	for _, method := range []string{`notifications/cancelled`, `notifications\/cancelled`} {
		t.Run(method, func(t *testing.T) {
			var h http.Handler
			h = newBlockingHandler(func() {
				cancel := `{"jsonrpc":"2.0","method":"` + method + `","params":{"requestId":1}}`
				w := send(h, "POST /mcp", cancel, "Authorization", "Bearer other")
				if w.Code != http.StatusAccepted {
					t.Errorf("the notification got %d", w.Code)
				}
			})
			w := send(h, "POST /mcp", call, "Authorization", "Bearer mine")
			if !strings.Contains(w.Body.String(), "cancelled: false") {
				t.Errorf("%s: %d %s", method, w.Code, w.Body)
			}
		})
	}
}

func TestHandler_RespondsOnHalfClosedSocket(t *testing.T) {
	var socket context.Context
	h := newBlockingHandler(func() { <-socket.Done() }) // until net/http has seen the end of input
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket = r.Context()
		h.ServeHTTP(w, r)
	}))
	defer endpoint.Close()

	conn, err := net.DialTCP("tcp", nil, endpoint.Listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: test\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(call), call)
	_ = conn.CloseWrite()

	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	if !strings.Contains(string(body), "cancelled: false") {
		t.Errorf("%s %q", resp.Status, body)
	}
}
