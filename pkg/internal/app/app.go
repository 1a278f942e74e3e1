// Package app builds the service from typed options, in the same way for the command and for the Lambda functions.
//
// Open a store and call [New]. The resulting [App] has the service, the dispatcher of operations, the providers and the runner of
// background jobs, and [App.Handler] serves it over HTTP. The package imports no store implementation.
package app

import (
	"context"
	"net/http"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/httpapi"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/outbox"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/worker"
)

// Version is the release number of this build.
const Version = "0.3.0"

// RemoteKeysMaxAge is the key cache lifetime for a store in which reading keys costs a request. It is below the 30 seconds within
// which a revoked key must stop working.
const RemoteKeysMaxAge = 25 * time.Second

// Options holds the inputs of New that differ between programs.
type Options struct {
	Env   config.Variables
	Store ledger.Store
	// KeysMaxAge is passed to service.Config, and CacheBytes to repository.Config.
	KeysMaxAge time.Duration
	CacheBytes int
	// ModelDir is the directory in which `model pull` installs. If it is "", there is no local model.
	ModelDir string
	// IsSingleUser is true if the program serves one user, whose dates are parsed in the machine's time zone.
	IsSingleUser bool
	// SeparateTenants and ResidualCopies are passed to repository.Config.
	SeparateTenants bool
	ResidualCopies  string
	// SuspendsBetweenCalls is true if the process is suspended between calls, as in Lambda.
	SuspendsBetweenCalls bool
	// Observe, if set, is called for every call, including rejected ones.
	Observe func(context.Context, api.Record)
}

// App is a service with its providers, dispatcher and background jobs.
type App struct {
	config.Settings
	*Providers
	Service    *service.Service
	Dispatcher *api.Dispatcher
	// Metrics, if set, returns the metrics handler for the auditors of tenant, or for those of the whole server if tenant is "".
	Metrics func(tenant string) http.Handler
	// Runner runs all background jobs. Retention is included only after AddRetention.
	Runner *worker.Runner
	// Retention has rules only if scheduled retention is configured.
	Retention erasure.Schedule
}

// New builds an App from opts. It makes no request to the store or to any provider.
func New(ctx context.Context, opts Options) (*App, error) {
	settings, err := opts.Env.Settings()
	if err != nil {
		return nil, err
	}
	storeZone := settings.Rules.Zone
	if opts.IsSingleUser {
		if settings.Rules.Zone, err = opts.Env.LocalZone(); err != nil {
			return nil, err
		}
	}
	providers, err := NewProviders(ctx, opts)
	if err != nil {
		return nil, err
	}
	app := &App{Settings: settings, Providers: providers}
	if app.Retention, err = ParseRetention(opts.Env); err != nil {
		return nil, err
	}
	// Checked even when Moorcheh is disabled, since it may have received text earlier.
	inMoorcheh := repository.Replica{Name: "moorcheh", Pending: func(ctx context.Context, agent string) ([]string, error) {
		return outbox.PendingErasures(ctx, opts.Store, agent)
	}}
	app.Service = service.New(service.Config{
		Config: repository.Config{
			Store: opts.Store, CacheBytes: opts.CacheBytes, Zone: storeZone, Replicas: []repository.Replica{inMoorcheh}, Prefix: providers.Prefix,
			SeparateTenants: opts.SeparateTenants, ResidualCopies: opts.ResidualCopies,
		},
		Tenant: settings.Tenant, Rules: settings.Rules, NoReceipts: settings.NoReceipts, KeysMaxAge: opts.KeysMaxAge, Providers: providers.service,
	})
	app.Dispatcher = &api.Dispatcher{Service: app.Service, Observe: opts.Observe}
	app.addJobs(opts)
	return app, ctx.Err()
}

// Handler returns the HTTP endpoint. API keys are accepted before cfg's own authenticators.
func (a *App) Handler(cfg httpapi.Config) http.Handler {
	cfg.Server, cfg.RateLimit, cfg.Observe = a.Dispatcher.Server(Version), a.RateLimit, a.Dispatcher.Observe
	cfg.Dispatcher, cfg.Version = a.Dispatcher, Version
	cfg.Authenticators = append([]httpapi.Authenticator{httpapi.APIKeys(a.Service)}, cfg.Authenticators...)
	if a.Metrics != nil {
		cfg.Routes["GET /metrics"] = httpapi.ForAuditors(cfg.Authenticators, a.Service, a.Metrics)
	}
	return httpapi.New(cfg)
}
