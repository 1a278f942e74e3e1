// Package e2e drives the product from outside, as an MCP host does, through
// the official TypeScript SDK. Only tests import it.
package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

// Args are a tool call's arguments.
type Args = map[string]any

// Client is one connected host. It makes one request at a time.
type Client struct {
	Server struct{ Name, Version, Instructions string }
	Tools  []Tool

	t   testing.TB
	mu  sync.Mutex
	in  *json.Encoder
	out *json.Decoder
}

// Tool is an item of tools/list.
type Tool struct {
	Name, Description                      string
	InputSchema, OutputSchema, Annotations json.RawMessage
}

// Result is a tool's reply.
type Result struct {
	IsError    bool
	Text       string
	Structured json.RawMessage
}

// Stdio starts a server in testenv.Environ(env...) and connects to it.
func Stdio(t testing.TB, env []string, command string, args ...string) *Client {
	t.Helper()
	vars := map[string]string{}
	for _, pair := range testenv.Environ(env...) {
		name, value, _ := strings.Cut(pair, "=")
		vars[name] = value
	}
	return connect(t, Args{"command": command, "args": append([]string{}, args...), "env": vars})
}

// HTTP connects to a Streamable HTTP endpoint, with a bearer token unless it is empty.
func HTTP(t testing.TB, url, token string) *Client {
	t.Helper()
	headers := map[string]string{}
	if token != "" {
		headers["Authorization"] = "Bearer " + token
	}
	return connect(t, Args{"url": url, "headers": headers})
}

func connect(t testing.TB, target Args) *Client {
	t.Helper()
	cmd := exec.Command(testenv.FindTool(t, "node"), filepath.Join(testenv.Root(), "pkg/internal/dev/e2e/testdata/driver.mjs"))
	cmd.Env, cmd.Stderr = testenv.Environ(), os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = in.Close() // the driver then stops its server and exits
		_ = cmd.Wait()
	})
	c := &Client{t: t, in: json.NewEncoder(in), out: json.NewDecoder(out)}
	if err := c.Request("connect", target, &c.Server); err != nil {
		t.Fatal(err)
	}
	// Once it has listed the tools, the SDK checks every result against its output schema.
	if err := c.Request("tools/list", nil, &struct{ Tools *[]Tool }{&c.Tools}); err != nil {
		t.Fatal(err)
	}
	return c
}

// Request sends one MCP request and decodes its result. An error is a
// failure of the protocol or the transport, never of a tool.
func (c *Client) Request(method string, params, result any) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.in.Encode(Args{"method": method, "params": params}); err != nil {
		return err
	}
	var reply struct {
		Result json.RawMessage
		Error  string
	}
	if err := c.out.Decode(&reply); err != nil {
		return fmt.Errorf("%s: the driver stopped: %w", method, err)
	}
	if reply.Error != "" {
		return fmt.Errorf("%s: %s", method, reply.Error)
	}
	return json.Unmarshal(reply.Result, result)
}

// TryCall calls a tool by its full name and returns its result, which may be an error result.
func (c *Client) TryCall(tool string, args Args) (Result, error) {
	var reply struct {
		IsError           bool
		Content           []struct{ Text string }
		StructuredContent json.RawMessage
	}
	if args == nil {
		args = Args{}
	}
	err := c.Request("tools/call", Args{"name": tool, "arguments": args}, &reply)
	result := Result{IsError: reply.IsError, Structured: reply.StructuredContent}
	for _, part := range reply.Content {
		result.Text += part.Text
	}
	return result, err
}

// Call calls a tool that must succeed, decodes its structured result into out
// unless that is nil, and returns its text.
func (c *Client) Call(tool string, args Args, out any) string {
	c.t.Helper()
	result, err := c.TryCall(tool, args)
	if err != nil || result.IsError {
		c.t.Fatalf("%s failed: %v %s", tool, err, result.Text)
	}
	if out != nil {
		if err := json.Unmarshal(result.Structured, out); err != nil {
			c.t.Fatalf("%s: %v in %s", tool, err, result.Structured)
		}
	}
	return result.Text
}

// ExpectError calls a tool that must fail with the given code, and returns the error's text.
func (c *Client) ExpectError(tool string, args Args, code string) string {
	c.t.Helper()
	result, err := c.TryCall(tool, args)
	if err != nil || !result.IsError || !strings.HasPrefix(result.Text, code) {
		c.t.Fatalf("%s: expected %s, got: %v %s", tool, code, err, result.Text)
	}
	return result.Text
}
