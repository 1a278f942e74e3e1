package proxy

import (
	"context"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
)

// listTimeout limits a list request to the endpoint, since a starting host does not wait much longer.
const listTimeout = 4 * time.Second

// Relay returns a handler that forwards a stdio host's messages. It answers the handshake locally, since hosts drop a
// server that starts slowly and the endpoint keeps no session. While the endpoint is unavailable it also lists the tools
// locally, and each call fails with the reason.
func (c *Client) Relay(version string, binding auth.Binding) func(context.Context, []byte) []byte {
	c.conversation, c.binding = api.NewConversation(), binding
	return func(ctx context.Context, body []byte) []byte {
		if rejection := api.RejectUnsupported(body); rejection != nil {
			return rejection
		}
		var sent message
		_ = json.Unmarshal(body, &sent) // the offline server rejects a malformed message
		var forwardErr error
		if hasID(sent.ID) && !isLocal(sent.Method) {
			var reply []byte
			reply, forwardErr = c.forward(ctx, sent.Method, body)
			if forwardErr == nil {
				return reply
			}
		}
		answer := api.NewOfflineServer(version, forwardErr).HandleMessage(api.WithCaller(ctx, auth.Caller{Binding: binding}), body)
		if answer == nil {
			return nil
		}
		reply, err := json.Marshal(answer)
		if err != nil {
			return api.ProtocolError(sent.ID, mcp.INTERNAL_ERROR, "the reply could not be encoded")
		}
		c.storeProtocolVersion(sent, reply)
		return reply
	}
}

// isLocal reports whether method is answered without the endpoint. Prompts are, since they name this host's agent.
func isLocal(method mcp.MCPMethod) bool {
	return slices.Contains([]mcp.MCPMethod{
		mcp.MethodInitialize, mcp.MethodServerDiscover, mcp.MethodPing, mcp.MethodPromptsList, mcp.MethodPromptsGet,
	}, method)
}

// forward returns the endpoint's reply, on one line.
func (c *Client) forward(ctx context.Context, method mcp.MCPMethod, body []byte) ([]byte, error) {
	if strings.HasSuffix(string(method), "/list") {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, listTimeout)
		defer cancel()
	}
	reply, err := c.Post(ctx, body)
	if err != nil || reply == nil {
		return nil, err
	}
	return json.Marshal(reply)
}
