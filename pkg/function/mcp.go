package function

import (
	"context"
	"net/http"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/aws/aws-lambda-go/events"
	"github.com/awslabs/aws-lambda-go-api-proxy/core"
	"github.com/awslabs/aws-lambda-go-api-proxy/httpadapter"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/httpapi"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/proxy"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/telemetry"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth/grants"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth/secret"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/dynamo"
)

const (
	// requestTimeout leaves time to return "unavailable" before API Gateway's timeout of 30 seconds.
	requestTimeout = 24 * time.Second
	// maxResponseBytes is Lambda's limit of 6 MB, minus space for the headers.
	maxResponseBytes = 6_000_000
)

type gatewayHandler = func(context.Context, events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error)

// MCP serves MCP and the plain HTTP API behind an API Gateway HTTP API. It does not return.
func MCP() { start(newEndpoint) }

func newEndpoint(ctx context.Context, p *process) (gatewayHandler, error) {
	if err := p.env.Require("MEMANTO_AUTH_SECRET_ARN"); err != nil {
		return nil, err
	}
	p.store = dynamo.NewWithShortTimeouts(p.aws, p.env.Table, p.env.AuditTable)
	application, err := p.newApp(ctx)
	if err != nil {
		return nil, err
	}
	cfg, err := app.NewEndpoint(p.env, application.Tenant)
	if err != nil {
		return nil, err
	}
	tracer, err := telemetry.StartTracer(ctx, p.env)
	if err != nil {
		return nil, err
	}
	if p.env.CheckpointBucket != "" {
		application.Service.Checkpoints = p.readLatestCheckpoint
	}
	token := secret.New(p.aws, p.env.AuthSecret)
	cfg.Authenticators = append(cfg.Authenticators, getIAMCaller(cfg.Grants), httpapi.AdminToken(token.Get))
	// The gateway's request id correlates its access log, the call log and the audit rows.
	cfg.RequestID = func(r *http.Request) string { return gatewayContext(r).RequestID }
	cfg.MaxResponseBytes = maxResponseBytes * 2 / 3 // base64 adds a third
	adapter := httpadapter.NewV2(tracer.Wrap(application.NewHandlerWithConsole(cfg)))

	return func(ctx context.Context, event events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		defer tracer.Flush(ctx)
		if event.RawPath == proxy.IAMPath || strings.HasPrefix(event.RawPath, proxy.IAMPrefix+api.PlainPath) {
			event.RawPath = strings.TrimPrefix(event.RawPath, proxy.IAMPrefix)
		}
		reply, err := adapter.ProxyWithContext(ctx, event)
		return limitResponseSize(event.RawPath, reply), err
	}, nil
}

func gatewayContext(r *http.Request) events.APIGatewayV2HTTPRequestContext {
	gateway, _ := core.GetAPIGatewayV2ContextFromContext(r.Context())
	return gateway
}

// getIAMCaller reads the identity from the event's request context, which a client cannot set through a header.
func getIAMCaller(table grants.Table) httpapi.Authenticator {
	return func(r *http.Request) (auth.Principal, error) {
		if authorizer := gatewayContext(r).Authorizer; authorizer != nil && authorizer.IAM != nil && authorizer.IAM.UserARN != "" {
			return table.IAM(authorizer.IAM.UserARN), nil
		}
		return auth.Principal{}, auth.ErrInvalidCredential
	}
}

// limitResponseSize replaces a response that exceeds Lambda's limit, which would cause an opaque 500. Results are paginated far
// below the limit, but a JSON-RPC id of any length is echoed.
func limitResponseSize(path string, reply events.APIGatewayV2HTTPResponse) events.APIGatewayV2HTTPResponse {
	const worstEscape = len(`\u0000`)
	if len(reply.Body)*worstEscape <= maxResponseBytes {
		return reply
	}
	if encoded, _ := json.Marshal(reply.Body); len(encoded) > maxResponseBytes {
		reply.StatusCode, reply.IsBase64Encoded = http.StatusRequestEntityTooLarge, false
		tooLarge := &apierror.Error{Code: apierror.LimitExceeded, Message: "the reply would be over 6 MB. Ask for less at a time."}
		reply.Body = string(api.EncodeError(tooLarge))
		if path == "/mcp" {
			reply.Body = string(api.ProtocolError(nil, mcp.INVALID_REQUEST, tooLarge.Error()))
		}
	}
	return reply
}
