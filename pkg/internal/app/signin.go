package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/httpapi"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth/grants"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth/oauth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth/secret"
)

// Endpoint is the configuration of an HTTP endpoint.
type Endpoint struct {
	httpapi.Config
	Grants grants.Table
	// Resource is set if an OAuth issuer is configured.
	Resource *oauth.Resource
	// Browser is set if the endpoint hosts the console. MaxResponseBytes, if set, limits a console response, in bytes.
	Browser          *oauth.Browser
	MaxResponseBytes int
}

// NewEndpoint returns the base configuration of an endpoint for tenant. It has an authenticator only if env names an OAuth issuer.
func NewEndpoint(env config.Variables, tenant string) (cfg Endpoint, err error) {
	cfg.Routes = map[string]http.Handler{}
	if cfg.Grants, err = grants.Load(env.Grants, tenant); err != nil {
		return cfg, fmt.Errorf("MEMANTO_GRANTS: %w", err)
	}
	hostsConsole, err := env.HostsConsole()
	if err != nil {
		return cfg, err
	}
	resource, err := oauth.New(oauth.Config{
		Issuer: env.OIDCIssuer, Audience: env.OIDCAudience, Scopes: env.OIDCScopes,
		PublicURL: env.PublicURL, RedirectURIs: env.RedirectURIs, CognitoClientID: env.CognitoClientID,
	}, cfg.Grants)
	if err == nil && resource == nil && hostsConsole {
		err = errors.New("MEMANTO_CONSOLE requires an OIDC issuer. Set MEMANTO_OIDC_ISSUER, or run: memanto-mcp ui")
	}
	if resource == nil {
		return cfg, err
	}
	cfg.Resource = resource
	cfg.Challenge, cfg.Routes = resource.Challenge, resource.Routes()
	cfg.Authenticators = []httpapi.Authenticator{func(r *http.Request) (auth.Principal, error) {
		return resource.Authenticate(r.Context(), httpapi.Bearer(r))
	}}
	if hostsConsole {
		cfg.Browser, err = resource.Browser(newConsoleClient(env), console.CallbackPath)
	}
	return cfg, err
}

func newConsoleClient(env config.Variables) oauth.Client {
	client := oauth.Client{ID: env.ConsoleClientID, Scopes: strings.Fields(env.ConsoleScopes), Audience: env.ConsoleAudience}
	if env.ConsoleSecret != "" {
		client.Secret = func(context.Context) (string, error) { return env.ConsoleSecret, nil }
	}
	if env.ConsoleSecretARN != "" {
		loadSecret := sync.OnceValues(func() (*secret.Value, error) {
			cfg, err := awsconfig.LoadDefaultConfig(context.Background())
			return secret.New(cfg, env.ConsoleSecretARN), err
		})
		client.Secret = func(ctx context.Context) (string, error) {
			value, err := loadSecret()
			if err != nil {
				return "", err
			}
			return value.Get(ctx)
		}
	}
	return client
}

// NewHandlerWithConsole returns Handler with the console's routes added, if cfg hosts the console.
func (a *App) NewHandlerWithConsole(cfg Endpoint) http.Handler {
	if cfg.Browser != nil {
		pages := &console.Hosted{
			Dispatcher: a.Dispatcher, Browser: cfg.Browser, Limiter: httpapi.NewLimiter(a.RateLimit), RequestID: cfg.RequestID, MaxReply: cfg.MaxResponseBytes,
		}
		maps.Copy(cfg.Routes, pages.Routes())
	}
	return a.Handler(cfg.Config)
}
