package oauth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/go-jose/go-jose/v4"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/weburl"
)

const (
	// Keys are refreshed only on a timer, never because of a token's contents, so invalid tokens cannot cause extra requests.
	refreshAfter = time.Minute
	retryAfter   = 5 * time.Second
	// staleLimit is how long cached keys stay valid during an outage of the issuer.
	staleLimit       = time.Hour
	maxDocumentBytes = 1 << 20
)

var httpClient = &http.Client{Timeout: 4 * time.Second, CheckRedirect: weburl.NoRedirect}

// issuerMetadata is an issuer's OpenID Connect discovery document, with its keys.
type issuerMetadata struct {
	Issuer        string   `json:"issuer"`
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	Revocation    string   `json:"revocation_endpoint"`
	JWKS          string   `json:"jwks_uri"`
	Challenges    []string `json:"code_challenge_methods_supported,omitempty"`

	keys []jose.JSONWebKey
}

// issuer caches an OpenID provider's metadata and keys.
type issuer struct {
	url string

	mu            sync.Mutex
	metadata      *issuerMetadata
	err           error
	fetched, next time.Time
}

func (i *issuer) getMetadata(ctx context.Context, now time.Time) (*issuerMetadata, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if !now.Before(i.next) {
		// The result is shared, so one caller's cancellation must not fail the others.
		fresh, err := i.fetch(context.WithoutCancel(ctx))
		if i.err, i.next = err, now.Add(refreshAfter); err == nil {
			i.metadata, i.fetched = fresh, now
		} else if now.Sub(i.fetched) > staleLimit {
			i.metadata, i.next = nil, now.Add(retryAfter)
		}
	}
	if i.metadata == nil {
		return nil, fmt.Errorf("reading the keys of %s: %w", i.url, i.err)
	}
	return i.metadata, nil
}

func (i *issuer) fetch(ctx context.Context) (*issuerMetadata, error) {
	var p issuerMetadata
	if err := getJSON(ctx, strings.TrimSuffix(i.url, "/")+"/.well-known/openid-configuration", &p); err != nil {
		return nil, err
	}
	if p.Issuer != i.url {
		return nil, fmt.Errorf("its metadata has the issuer %q, and the setting must match that exactly", p.Issuer)
	}
	if _, err := weburl.Parse(p.JWKS); err != nil {
		return nil, fmt.Errorf("its jwks_uri %w", err)
	}
	var set struct{ Keys []json.RawMessage }
	if err := getJSON(ctx, p.JWKS, &set); err != nil {
		return nil, err
	}
	// Parse each key separately, so that an unsupported key type does not invalidate the rest.
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			p.keys = append(p.keys, key)
		}
	}
	if len(p.keys) == 0 {
		return nil, errors.New("it publishes no usable signing key")
	}
	return &p, nil
}

func getJSON(ctx context.Context, url string, out any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := httpClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, resp.Status)
	}
	return json.NewDecoder(io.LimitReader(resp.Body, maxDocumentBytes)).Decode(out)
}
