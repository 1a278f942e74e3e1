// Package moorcheh is a client for the parts of Moorcheh's API that Memanto uses: namespaces, documents, search and answers. Create a
// [Client] with [New]. Its requests match those of the vendor's Python SDK.
package moorcheh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
)

const (
	// Name is the provider name used in errors.
	Name = "Moorcheh"
	// DefaultBaseURL is the URL of the hosted service.
	DefaultBaseURL = "https://api.moorcheh.ai/v1"

	callTimeout = 30 * time.Second
)

// ErrNoKey reports that the key's secret is still empty.
var ErrNoKey = errors.New("no Moorcheh API key is set")

// ErrKeyUnreadable reports that the key's secret could not be read.
var ErrKeyUnreadable = errors.New("the Moorcheh API key could not be read from its secret")

// ErrNoNamespace reports that the namespace is not in the service's list.
var ErrNoNamespace = errors.New("there is no such namespace")

var errMalformedResponse = &remote.Failure{Provider: Name, Cause: remote.MalformedResponse}

// KeySource returns the API key, or ErrNoKey. refresh is true if the service has just rejected the key, so a cached one must be
// reloaded.
type KeySource func(ctx context.Context, refresh bool) (string, error)

// StaticKey returns a KeySource for a constant key. The on-premises server accepts "".
func StaticKey(key string) KeySource {
	return func(context.Context, bool) (string, error) { return key, nil }
}

// Client calls Moorcheh. It is safe for concurrent use.
type Client struct {
	endpoint *remote.Endpoint
	key      KeySource

	onPremises  atomic.Bool // detected from the route that responds
	sentinelIDs sync.Map    // namespace → id of a document known to exist in it
}

// New returns a client for the service at baseURL, or the hosted one if that is empty.
func New(baseURL string, key KeySource) (*Client, error) {
	endpoint, err := remote.NewEndpoint(Name, cmp.Or(baseURL, DefaultBaseURL))
	if err != nil {
		return nil, err
	}
	return &Client{endpoint: endpoint, key: key}, nil
}

// Ready returns ErrNoKey if no key is available yet, and any error from reading the key.
func (c *Client) Ready(ctx context.Context) error {
	_, err := c.key(ctx, false)
	return err
}

func (c *Client) call(ctx context.Context, method, path string, body, out any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	send := func(key string) error {
		header := http.Header{}
		if key != "" {
			header.Set("X-Api-Key", key)
		}
		return c.endpoint.Call(ctx, remote.Request{Method: method, Path: path, Header: header, Body: body}, out)
	}
	key, err := c.key(ctx, false)
	if err != nil {
		return err
	}
	if err = send(key); remote.CauseOf(err) == remote.KeyRejected {
		if rotated, readErr := c.key(ctx, true); readErr == nil && rotated != key {
			return send(rotated)
		}
	}
	return err
}

// Namespaces returns the names of the account's namespaces.
func (c *Client) Namespaces(ctx context.Context) ([]string, error) {
	var response struct {
		Namespaces []struct {
			Name string `json:"namespace_name"`
		} `json:"namespaces"`
	}
	if err := c.call(ctx, http.MethodGet, "/namespaces", nil, &response); err != nil {
		return nil, err
	}
	if response.Namespaces == nil {
		return nil, errMalformedResponse
	}
	names := make([]string, len(response.Namespaces))
	for i, namespace := range response.Namespaces {
		names[i] = namespace.Name
	}
	return names, nil
}

// explainNotFound wraps ErrNoNamespace into notFound, a 404, if namespace does not exist.
func (c *Client) explainNotFound(ctx context.Context, namespace string, notFound error) error {
	names, err := c.Namespaces(ctx)
	if err != nil {
		return err
	}
	if slices.Contains(names, namespace) {
		return notFound
	}
	return fmt.Errorf("%w: %w", notFound, ErrNoNamespace)
}

// EnsureNamespace creates the text namespace name unless it exists.
func (c *Client) EnsureNamespace(ctx context.Context, name string) error {
	err := c.call(ctx, http.MethodPost, "/namespaces", struct {
		Name      string `json:"namespace_name"`
		Type      string `json:"type"`
		Dimension *int   `json:"vector_dimension"`
	}{Name: name, Type: "text"}, nil)
	if cause := remote.CauseOf(err); cause != remote.Conflict && cause != remote.OverQuota {
		return err
	}
	// "Already exists" and "plan limit reached" have the same status; only a listing distinguishes them.
	names, err := c.Namespaces(ctx)
	if err != nil || slices.Contains(names, name) {
		return err
	}
	return &remote.Failure{Provider: Name, Cause: remote.OverQuota}
}

// DeleteNamespace deletes the namespace name and its documents.
func (c *Client) DeleteNamespace(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodDelete, namespacePath(name), nil, nil)
}

func namespacePath(name string) string { return "/namespaces/" + url.PathEscape(name) }
