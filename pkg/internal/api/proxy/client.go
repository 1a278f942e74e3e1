// Package proxy forwards MCP messages and plain HTTP calls to a remote endpoint, authenticated by an API key or by the
// user's AWS identity.
package proxy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/weburl"
)

// The routes on which a stack's gateway checks SigV4 signatures start with IAMPrefix.
const (
	IAMPrefix = "/iam"
	IAMPath   = IAMPrefix + "/mcp"
)

const (
	requestTimeout   = 35 * time.Second // above the gateway's timeout, so that its error response arrives
	maxResponseBytes = 8 << 20
)

// Client posts JSON-RPC messages to one endpoint. It is safe for concurrent use.
type Client struct {
	// Timezone,, if set, is sent with each call whose host supplies none.
	Timezone string
	// conversation is sent with each call whose host supplies none.
	conversation string
	binding      auth.Binding

	url    *url.URL
	token  string
	signer *signer
	http   *http.Client
	// protocol is the version that the last initialize negotiated.
	protocol atomic.Pointer[string]
}

// NewClient returns a client that signs with the user's AWS profile if the
// endpoint is a stack's IAM route, and else sends token, if there is one.
func NewClient(endpoint, token string) (*Client, error) {
	u, err := weburl.Parse(endpoint)
	if err != nil {
		return nil, fmt.Errorf("MEMANTO_URL %w", err)
	}
	if u.Path = strings.TrimSuffix(u.Path, "/"); u.Path == "" {
		u.Path = "/mcp"
	}
	c := &Client{url: u, token: strings.TrimSpace(token), http: &http.Client{CheckRedirect: weburl.NoRedirect}}
	if strings.HasSuffix(u.Path, IAMPath) {
		if c.token != "" {
			return nil, fmt.Errorf("MEMANTO_URL ends in %s, which takes an AWS profile: unset MEMANTO_AUTH_TOKEN, or use the /mcp endpoint", IAMPath)
		}
		c.signer = &signer{}
	}
	return c, nil
}

// message is the part of a JSON-RPC message that determines its routing and headers.
type message struct {
	ID     json.RawMessage
	Method mcp.MCPMethod
	Params json.RawMessage
}

// Post sends the message body and returns the response, which is nil for a notification. Its error is an *apierror.Error
// that says how to proceed.
func (c *Client) Post(ctx context.Context, body []byte) (json.RawMessage, error) {
	var sent message
	_ = json.Unmarshal(body, &sent) // the endpoint rejects a malformed message
	header := http.Header{"Accept": {"application/json, text/event-stream"}}
	c.setProtocolHeaders(header, sent)
	resp, reply, err := c.send(ctx, c.url, header, body)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusAccepted && (sent.Method == "" || !hasID(sent.ID)) {
		return nil, nil
	}
	var decoded struct {
		JSONRPC string
		ID      json.RawMessage
	}
	// A response without an id would leave the host waiting indefinitely.
	if json.Unmarshal(reply, &decoded) != nil || decoded.JSONRPC == "" || !hasID(decoded.ID) {
		return nil, c.newStatusError(resp)
	}
	c.storeProtocolVersion(sent, reply)
	return reply, nil
}

// responseStatus is the HTTP status of a response.
type responseStatus struct {
	StatusCode int
	Status     string
}

// send posts JSON with the client's credentials, and reads the whole reply.
func (c *Client) send(ctx context.Context, to *url.URL, header http.Header, body []byte) (_ responseStatus, reply []byte, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return responseStatus{}, nil, c.newUnreachableError(err)
	}
	req.Header = header
	req.Header.Set("Content-Type", "application/json")
	api.SetBindingHeaders(req.Header, c.binding)
	if c.conversation != "" {
		req.Header.Set(api.ConversationHeader, c.conversation)
	}
	if c.Timezone != "" {
		req.Header.Set(api.TimezoneHeader, c.Timezone)
	}
	if c.signer != nil {
		if err := c.signer.sign(req, body); err != nil {
			return responseStatus{}, nil, apierror.New(apierror.Forbidden,
				"no AWS credentials could be used (%v). Sign in again, for example with `aws sso login`, then retry.", err)
		}
	} else if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return responseStatus{}, nil, c.newUnreachableError(err)
	}
	defer resp.Body.Close()
	if reply, err = io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes)); err != nil {
		return responseStatus{}, nil, c.newUnreachableError(err)
	}
	return responseStatus{resp.StatusCode, resp.Status}, reply, nil
}

// storeProtocolVersion stores the negotiated protocol version, if sent is an initialize request.
func (c *Client) storeProtocolVersion(sent message, reply []byte) {
	var decoded struct {
		Result struct{ ProtocolVersion string }
	}
	if sent.Method == mcp.MethodInitialize && json.Unmarshal(reply, &decoded) == nil {
		c.protocol.Store(&decoded.Result.ProtocolVersion)
	}
}

func hasID(id json.RawMessage) bool { return len(id) > 0 && string(id) != "null" }

// setProtocolHeaders sets the MCP headers that HTTP requires and stdio lacks.
func (c *Client) setProtocolHeaders(header http.Header, sent message) {
	var params struct {
		Meta map[string]json.RawMessage `json:"_meta"`
	}
	var version string
	if negotiated := c.protocol.Load(); negotiated != nil && sent.Method != mcp.MethodInitialize {
		version = *negotiated
	}
	_ = json.Unmarshal(sent.Params, &params)
	_ = json.Unmarshal(params.Meta[mcp.MetaKeyProtocolVersion], &version)
	if version == "" {
		return
	}
	header.Set(mcp.HeaderProtocolVersion, version)
	for name, value := range mcp.StandardHeaders(version, sent.Method, []byte(sent.Params)) {
		header.Set(name, value)
	}
}

func (c *Client) newUnreachableError(err error) error {
	return apierror.New(apierror.Unavailable, "%s could not be reached (%v). Check the network and MEMANTO_URL, then retry; repeating a write is safe.", c.url.Host, err)
}

func (c *Client) newStatusError(resp responseStatus) error {
	host := c.url.Host
	switch status := resp.StatusCode; {
	case c.signer != nil && (status == http.StatusUnauthorized || status == http.StatusForbidden):
		c.signer.invalidate()
		return apierror.New(apierror.Forbidden, "%s rejected the AWS credentials. They may have expired, or lack the stack's CallerPolicy. Sign in again, then retry.", host)
	case status == http.StatusUnauthorized:
		return apierror.New(apierror.Forbidden, "%s rejected MEMANTO_AUTH_TOKEN: it is missing, wrong, expired or revoked. Set it to a valid key, and restart memanto-mcp.", host)
	case status == http.StatusTooManyRequests:
		return apierror.New(apierror.LimitExceeded, "%s is limiting this caller's rate. Wait a few seconds, then retry.", host)
	case status == http.StatusRequestEntityTooLarge:
		return apierror.New(apierror.LimitExceeded, "the request is too large for %s. Send less text.", host)
	case status/100 == 3:
		return apierror.New(apierror.Unavailable, "%s returned a redirect, which is not followed with credentials. Set MEMANTO_URL to the redirect's target.", host)
	case status/100 == 5:
		return apierror.New(apierror.Unavailable, "%s returned %s. Try again shortly; repeating a write is safe.", host, resp.Status)
	}
	return apierror.New(apierror.Unavailable, "%s returned %s, which is not an MCP response. Check MEMANTO_URL; it usually ends in /mcp.", host, resp.Status)
}
