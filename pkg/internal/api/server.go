package api

import (
	"bytes"
	"cmp"
	"context"
	"strconv"
	"strings"
	"sync"

	json "github.com/go-json-experiment/json/v1"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
)

// MaxMessageBytes bounds one JSON-RPC message, on every transport.
const MaxMessageBytes = 1 << 20

type callerKey struct{}

// WithCaller returns a context that passes c through mcp-go to the tools. A request without a caller has no permissions.
func WithCaller(ctx context.Context, c auth.Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

func callerFromContext(ctx context.Context) auth.Caller {
	c, _ := ctx.Value(callerKey{}).(auth.Caller)
	return c
}

// declarations are built on first use, to keep startup fast. They are keyed by whether the connection has a bound agent.
var declarations = map[bool]func() []mcp.Tool{false: lazyDeclarations(auth.Binding{}), true: lazyDeclarations(auth.Binding{Agent: "any"})}

func lazyDeclarations(b auth.Binding) func() []mcp.Tool {
	return sync.OnceValue(func() []mcp.Tool {
		declared := make([]mcp.Tool, len(Tools))
		for i := range Tools {
			var err error
			if declared[i], err = Tools[i].Declaration(b); err != nil {
				panic(err) // the registry is static, and a test declares every tool
			}
		}
		return declared
	})
}

// Server returns a stateless MCP server that dispatches to d.
func (d *Dispatcher) Server(version string) *server.MCPServer {
	return newServer(version, d.handle, d.Service.HasAnyPermission)
}

// NewOfflineServer returns an MCP server that lists the tools, and fails each call with cause. It substitutes for an unreachable endpoint.
func NewOfflineServer(version string, cause error) *server.MCPServer {
	returnError := func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultError(cause.Error()), nil
	}
	return newServer(version, returnError, func(auth.Caller, auth.Permission) bool { return true })
}

// newServer returns an MCP server whose tool list and instructions depend on each request's caller.
func newServer(version string, handle server.ToolHandlerFunc, hasPermission func(auth.Caller, auth.Permission) bool) *server.MCPServer {
	// A hook rather than a tool filter: a call to a hidden tool must still reach the dispatcher, to be rejected and logged.
	hooks := &server.Hooks{}
	hooks.AddAfterListTools(func(ctx context.Context, _ any, _ *mcp.ListToolsRequest, result *mcp.ListToolsResult) {
		c := callerFromContext(ctx).RestrictToBinding()
		result.Tools = []mcp.Tool{}
		for i, declared := range declarations[c.Agent != ""]() {
			if hasPermission(c, Tools[i].Permission) {
				result.Tools = append(result.Tools, declared)
			}
		}
	})
	hooks.AddAfterInitialize(func(ctx context.Context, _ any, _ *mcp.InitializeRequest, result *mcp.InitializeResult) {
		result.Instructions = instructionsFor(callerFromContext(ctx).Binding)
	})
	hooks.AddAfterDiscover(func(ctx context.Context, _ any, _ *mcp.DiscoverRequest, result *mcp.DiscoverResult) {
		result.Instructions = instructionsFor(callerFromContext(ctx).Binding)
	})
	hooks.AddAfterListPrompts(func(ctx context.Context, _ any, _ *mcp.ListPromptsRequest, result *mcp.ListPromptsResult) {
		result.Prompts = nil
		for _, p := range prompts {
			result.Prompts = append(result.Prompts, p.declaration(callerFromContext(ctx).Binding))
		}
	})
	s := server.NewMCPServer("memanto", version,
		server.WithToolCapabilities(false), server.WithPromptCapabilities(false), server.WithHooks(hooks))
	for i := range Tools {
		s.AddTool(mcp.NewTool(Tools[i].Name), handle)
	}
	for _, p := range prompts {
		s.AddPrompt(mcp.Prompt{Name: p.name}, p.render)
	}
	return s
}

func (d *Dispatcher) handle(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	result, err := d.Call(ctx, withRequestMetadata(callerFromContext(ctx), req.Params.Meta), req.Params.Name, req.Params.RawArguments)
	if err != nil {
		return newErrorResult(apierror.From(err)), nil
	}
	return &mcp.CallToolResult{Content: []mcp.Content{mcp.NewTextContent(string(result))}, RawStructuredContent: result}, nil
}

// The HTTP headers for caller metadata.
const (
	ConversationHeader = "Memanto-Conversation"
	OnBehalfOfHeader   = "Memanto-On-Behalf-Of"
	TimezoneHeader     = "Memanto-Timezone"
)

// withRequestMetadata returns c with the caller metadata in meta, which overrides that of the connection.
func withRequestMetadata(c auth.Caller, meta *mcp.Meta) auth.Caller {
	if meta == nil {
		return c
	}
	lookUp := func(name string) string {
		given := meta.AdditionalFields["memanto/"+name]
		if number, ok := given.(float64); ok { // many hosts use numeric ids
			return strconv.FormatFloat(number, 'f', -1, 64)
		}
		text, _ := given.(string)
		return strings.TrimSpace(text)
	}
	c.Conversation = cmp.Or(lookUp("conversation"), c.Conversation)
	c.OnBehalfOf = cmp.Or(lookUp("on_behalf_of"), c.OnBehalfOf)
	c.Timezone = cmp.Or(lookUp("timezone"), c.Timezone)
	return c
}

// errorMetaKey is the key of the structured error in a result's _meta, so that clients need not parse its text.
const errorMetaKey = "memanto/error"

type errorMeta struct {
	Code     apierror.Code `json:"code"`
	Message  string        `json:"message"`
	ForModel string        `json:"for_model,omitempty"`
}

func newErrorResult(e *apierror.Error) *mcp.CallToolResult {
	result := mcp.NewToolResultError(e.Error())
	result.Meta = &mcp.Meta{AdditionalFields: map[string]any{errorMetaKey: errorMeta{e.Code, e.Message, e.ForModel}}}
	return result
}

// RejectUnsupported returns the JSON-RPC error for a message that a stateless server
// without streams cannot serve, or nil.
func RejectUnsupported(message []byte) []byte {
	if bytes.HasPrefix(bytes.TrimSpace(message), []byte("[")) {
		return ProtocolError(nil, mcp.INVALID_REQUEST, "JSON-RPC batches are not supported; send one message at a time")
	}
	var head struct {
		ID     json.RawMessage `json:"id"`
		Method string          `json:"method"`
	}
	if bytes.Contains(message, []byte("subscriptions")) && json.Unmarshal(message, &head) == nil && head.Method == "subscriptions/listen" {
		return ProtocolError(head.ID, mcp.METHOD_NOT_FOUND, "subscriptions are not supported: the tool list never changes")
	}
	return nil
}

// ProtocolError encodes a JSON-RPC error. A nil id is null.
func ProtocolError(id json.RawMessage, code int, message string) []byte {
	encoded, _ := json.Marshal(struct { // cannot fail: id was parsed as JSON
		Version string                  `json:"jsonrpc"`
		ID      json.RawMessage         `json:"id"`
		Error   mcp.JSONRPCErrorDetails `json:"error"`
	}{mcp.JSONRPC_VERSION, id, mcp.JSONRPCErrorDetails{Code: code, Message: message}})
	return encoded
}

// Handler returns a function that answers JSON-RPC messages as caller, in one conversation. It returns nil for a notification.
func Handler(s *server.MCPServer, caller auth.Caller) func(context.Context, []byte) []byte {
	caller.Conversation = NewConversation()
	return func(ctx context.Context, message []byte) []byte {
		if rejection := RejectUnsupported(message); rejection != nil {
			return rejection
		}
		reply := s.HandleMessage(WithCaller(ctx, caller), message)
		if reply == nil {
			return nil
		}
		encoded, err := json.Marshal(reply)
		if err != nil {
			return ProtocolError(nil, mcp.INTERNAL_ERROR, "the reply could not be encoded")
		}
		return encoded
	}
}

// NewConversation returns a conversation id for a stdio process whose host supplies none.
func NewConversation() string { return "stdio-" + NewRequestID() }
