// Package httpapi serves MCP as stateless Streamable HTTP, and every operation as plain HTTP.
// The same handler runs behind a port and behind API Gateway.
package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
)

// Config configures the handler that New returns.
type Config struct {
	Server *server.MCPServer
	// Dispatcher runs plain HTTP calls. Version appears in the OpenAPI document.
	Dispatcher *api.Dispatcher
	Version    string
	// Authenticators are tried in order. With none, every request is rejected.
	Authenticators []Authenticator
	// RateLimit is the sustained calls per second for one principal, or 0 for no limit.
	RateLimit float64

	// Challenge, if set, returns the WWW-Authenticate header of a 401.
	Challenge func(*http.Request) string
	// RequestID, if set, returns the id that the platform gave a request.
	RequestID func(*http.Request) string
	// Routes are served beside /mcp, by pattern, without credentials.
	Routes map[string]http.Handler
	// Observe,, if set, is called for each request that is rejected before dispatch.
	Observe func(context.Context, api.Record)
}

type handler struct {
	Config
	mcp     http.Handler
	limiter *Limiter
	openAPI func() ([]byte, error)
}

// New returns the handler of /mcp, /v1, /healthz and any further routes.
func New(cfg Config) http.Handler {
	h := &handler{Config: cfg, limiter: NewLimiter(cfg.RateLimit), mcp: server.NewStreamableHTTPServer(cfg.Server,
		server.WithStateLess(true), server.WithDisableStreaming(true),
		server.WithDisableLocalhostProtection(true), // Loopback does this check where it is needed
		server.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)),
	)}
	h.openAPI = sync.OnceValues(func() ([]byte, error) { return api.OpenAPI(cfg.Version) })
	mux := http.NewServeMux()
	mux.HandleFunc("/mcp", h.serveMCP)
	mux.HandleFunc(api.PlainPath, h.servePlain)
	mux.HandleFunc("GET "+api.PlainPath+"openapi.json", h.serveOpenAPI)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, []byte(`{"status":"ok"}`)) })
	for pattern, route := range cfg.Routes {
		mux.Handle(pattern, route)
	}
	return withoutClientCancel(mux)
}

// withoutClientCancel keeps a request running when its connection closes. net/http cancels a request on EOF, although a
// client that has only half-closed its socket still expects the response.
func withoutClientCancel(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		deadline, bounded := r.Context().Deadline()
		if !bounded {
			deadline = time.Now().Add(api.CallTimeout) // authentication counts toward the call's timeout
		}
		ctx, cancel := context.WithDeadline(context.WithoutCancel(r.Context()), deadline)
		defer cancel()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (h *handler) serveMCP(w http.ResponseWriter, r *http.Request) {
	caller, body, httpErr := h.receive(w, r)
	if httpErr != nil {
		writeJSON(w, httpErr.status, api.ProtocolError(nil, mcp.INVALID_REQUEST, httpErr.outcome+": "+httpErr.message))
		return
	}
	h.dispatch(w, r.WithContext(api.WithCaller(r.Context(), caller)), body)
}

// receive authenticates r and reads its body for both routes, so that they share credentials, limits and logging.
func (h *handler) receive(w http.ResponseWriter, r *http.Request) (caller auth.Caller, body []byte, httpErr *httpError) {
	caller = auth.Caller{
		RequestID: api.NewRequestID(), Conversation: joinHeader(r, api.ConversationHeader), OnBehalfOf: joinHeader(r, api.OnBehalfOfHeader),
		Timezone: joinHeader(r, api.TimezoneHeader),
	}
	if h.RequestID != nil {
		caller.RequestID = cmp.Or(h.RequestID(r), caller.RequestID)
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Request-Id", caller.RequestID)
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return caller, nil, &httpError{http.StatusMethodNotAllowed, string(apierror.InvalidArgument), "this endpoint is stateless and takes POST only", nil}
	}
	started := time.Now()
	body, httpErr = h.authenticateAndRead(w, r, &caller)
	if httpErr != nil && h.Observe != nil {
		h.Observe(r.Context(), api.Record{RequestID: caller.RequestID, Principal: caller.Name, Tenant: caller.Tenant(), Started: started,
			Duration: time.Since(started), Outcome: httpErr.outcome, Cause: httpErr.cause})
	}
	return caller, body, httpErr
}

// dispatch passes body to mcp-go, except for messages that a stateless server must answer differently.
func (h *handler) dispatch(w http.ResponseWriter, r *http.Request, body []byte) {
	var head struct {
		Method mcp.MCPMethod `json:"method"`
	}
	_ = json.Unmarshal(body, &head) // a malformed body is rejected below
	rejection := api.RejectUnsupported(body)
	switch {
	case rejection != nil && head.Method == mcp.MethodSubscriptionsListen:
		writeJSON(w, http.StatusNotFound, rejection)
	case rejection != nil:
		writeJSON(w, http.StatusBadRequest, rejection)
	case head.Method == mcp.MethodNotificationCancelled:
		// Without sessions a request id does not identify its owner, even under one key, so ignore the cancellation.
		w.WriteHeader(http.StatusAccepted)
	default:
		r.Header.Del(server.HeaderKeySessionID) // none was issued, and mcp-go would share state between callers that send the same id
		r.Body = io.NopCloser(bytes.NewReader(body))
		h.mcp.ServeHTTP(w, r)
	}
}

type httpError struct {
	status           int
	outcome, message string
	cause            error
}

// authenticateAndRead sets the principal and binding of caller, and reads the body only after authentication.
func (h *handler) authenticateAndRead(w http.ResponseWriter, r *http.Request, caller *auth.Caller) (body []byte, _ *httpError) {
	if isForeignOrigin(r) {
		return nil, &httpError{http.StatusForbidden, string(apierror.Forbidden), "requests from another Origin are not accepted.", nil}
	}
	var err error
	switch caller.Principal, err = authenticate(h.Authenticators, r); {
	case errors.Is(err, errForeignHost):
		return nil, &httpError{http.StatusForbidden, string(apierror.Forbidden), err.Error(), nil}
	case errors.Is(err, auth.ErrInvalidCredential):
		challenge := `Bearer realm="memanto"`
		if h.Challenge != nil {
			challenge = h.Challenge(r)
		}
		w.Header().Set("WWW-Authenticate", challenge)
		return nil, &httpError{http.StatusUnauthorized, "unauthenticated", auth.ErrInvalidCredential.Error() + ". Send Authorization: Bearer <token>.", err}
	case err != nil:
		w.Header().Set("Retry-After", "1")
		return nil, &httpError{http.StatusServiceUnavailable, string(apierror.Unavailable), "credentials cannot be checked at the moment. Try again shortly.", err}
	}
	if wait := h.limiter.Wait(caller.UniqueName(), time.Now()); wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		return nil, &httpError{http.StatusTooManyRequests, string(apierror.LimitExceeded), "too many calls. Wait for Retry-After seconds.", nil}
	}
	if caller.Binding, err = api.ParseBinding(r.Header); err != nil {
		return nil, &httpError{http.StatusBadRequest, string(apierror.InvalidArgument), apierror.From(err).Message, nil}
	}
	body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, api.MaxMessageBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, &httpError{http.StatusRequestEntityTooLarge, string(apierror.LimitExceeded), "the body is over 1 MiB. Send less at a time.", nil}
	} else if err != nil {
		return nil, &httpError{http.StatusBadRequest, string(apierror.InvalidArgument), "the body could not be read. Send it again.", nil}
	}
	return body, nil
}

// joinHeader joins the values of header, since the gateway's proxy splits a value at its commas.
func joinHeader(r *http.Request, header string) string {
	return strings.Join(r.Header.Values(header), ", ")
}

func isForeignOrigin(r *http.Request) bool {
	return slices.ContainsFunc(r.Header.Values("Origin"), func(origin string) bool {
		parsed, err := url.Parse(origin)
		return err != nil || parsed.Host == "" || !strings.EqualFold(parsed.Host, r.Host)
	})
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client has disconnected
}
