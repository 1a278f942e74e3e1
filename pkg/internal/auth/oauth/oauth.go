// Package oauth makes the endpoint an OAuth protected resource, as the MCP authorization specification describes, for any OpenID Connect
// issuer. New returns a Resource. Resource.Routes serves its metadata, and Resource.Authenticate validates an access token.
// Browser signs users in to the console.
package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth/grants"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/weburl"
)

const (
	endpointPath = "/mcp"
	metadataPath = "/.well-known/oauth-protected-resource"
)

// Resource is the MCP endpoint as an OAuth protected resource.
type Resource struct {
	url      string // the URL that hosts are configured with
	origin   string
	audience string
	scopes   []string
	issuer   *issuer
	grants   grants.Table
	now      func() time.Time

	// cognitoClient is set if the issuer is a Cognito pool, which hosts then reach through the facade.
	cognitoClient string
	redirects     allowList
}

// Config holds the unparsed values of the variables that configure a Resource.
type Config struct {
	Issuer, Audience, Scopes string
	PublicURL, RedirectURIs  string
	CognitoClientID          string
}

// New returns the Resource for cfg, or nil if cfg.Issuer is empty. It makes no request.
func New(cfg Config, table grants.Table) (*Resource, error) {
	redirects, err := parseAllowList(cfg.RedirectURIs)
	if err != nil {
		return nil, fmt.Errorf("MEMANTO_REDIRECT_URIS: %w", err)
	}
	issuerURL := cfg.Issuer
	if issuerURL == "" {
		return nil, nil
	}
	if _, err := weburl.Parse(issuerURL); err != nil {
		return nil, fmt.Errorf("MEMANTO_OIDC_ISSUER %w", err)
	}
	public, err := weburl.Parse(cfg.PublicURL)
	if err != nil {
		return nil, fmt.Errorf("with MEMANTO_OIDC_ISSUER, MEMANTO_PUBLIC_URL (the address that hosts are given) %w", err)
	}
	if public.Path != endpointPath || public.RawQuery != "" {
		return nil, errors.New("MEMANTO_PUBLIC_URL must have the path /mcp, as in https://memory.example.com/mcp")
	}
	scopes := strings.Fields(cfg.Scopes)
	cognitoClient := cfg.CognitoClientID
	if cognitoClient != "" {
		scopes = []string{cognitoScope}
	}
	return &Resource{
		url:           public.String(),
		origin:        (&url.URL{Scheme: public.Scheme, Host: public.Host}).String(),
		audience:      cmp.Or(cfg.Audience, public.String()),
		scopes:        scopes,
		issuer:        &issuer{url: issuerURL},
		grants:        table,
		now:           func() time.Time { return time.Now().Round(0) },
		cognitoClient: cognitoClient,
		redirects:     redirects,
	}, nil
}

// Challenge returns the WWW-Authenticate header that sends a host to sign in.
func (r *Resource) Challenge(*http.Request) string {
	challenge := fmt.Sprintf("Bearer resource_metadata=%q", r.origin+metadataPath+endpointPath)
	if len(r.scopes) > 0 {
		challenge += fmt.Sprintf(", scope=%q", strings.Join(r.scopes, " "))
	}
	return challenge
}

// Routes returns the public routes that a host needs to sign in, by pattern.
func (r *Resource) Routes() map[string]http.Handler {
	server, routes := r.issuer.url, map[string]http.Handler{}
	if r.cognitoClient != "" {
		server, routes = r.origin, r.cognitoRoutes()
	}
	metadata := jsonHandler(struct {
		Resource string   `json:"resource"`
		Name     string   `json:"resource_name"`
		Servers  []string `json:"authorization_servers"`
		Methods  []string `json:"bearer_methods_supported"`
		Scopes   []string `json:"scopes_supported,omitempty"`
	}{r.url, "Memanto", []string{server}, []string{"header"}, r.scopes})
	// A host that never saw the challenge, because a gateway renamed the header, tries both.
	routes["GET "+metadataPath+endpointPath], routes["GET "+metadataPath] = metadata, metadata
	return routes
}

func jsonHandler(body any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, body) }
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
