// Package memanto is the Go client of memanto-mcp: typed, auditable memory with valid time and recorded time.
//
// [Open] runs the service in this process, on a SQLite file or a PostgreSQL database. [Dial] connects to an endpoint.
// Both return a [Client] whose methods are the MCP tools. Every call goes through the same dispatcher as a tool call,
// so permissions, size limits and receipts apply.
//
// Dates are strings, in any form that the tools accept: "2026-03-01", RFC 3339, or "in 2 weeks".
// Each request and result field is described under its JSON name in docs/tools.md.
package memanto

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/proxy"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/postgres"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/sqlite"
)

// Options configure [Open]. No MEMANTO_ environment variable is read.
type Options struct {
	// Database is the path of a SQLite file, or a postgres:// URL. The store is created if it does not exist. It is required.
	Database string
	// Tenant, if set, restricts every call to that tenant.
	Tenant string
	// APIKey, if set, makes every call as that key, with its role, scopes and walls. Otherwise the caller is the store's owner.
	APIKey string
	// OwnerName names the owner in the audit log, as "app:NAME". The default is "go".
	OwnerName string
	// TimeZone is the IANA name of the zone of dates that have no offset. The default is UTC.
	TimeZone string
	// ModelDirectory, if set, holds the models of `memanto-mcp model pull`, and enables semantic search.
	ModelDirectory string
	// Logger receives the errors of background jobs, and never memory text. The default is slog.Default().
	Logger *slog.Logger
}

// parameterNames replaces the names of the command's environment variables, in an error message, with those of this package's parameters.
var parameterNames = strings.NewReplacer(
	"MEMANTO_URL", "url", "MEMANTO_AUTH_TOKEN", "token", "MEMANTO_DB", "Options.Database",
	"MEMANTO_TENANT", "Options.Tenant", "MEMANTO_TIMEZONE", "Options.TimeZone", "start memanto-mcp again", "call Dial again",
)

// Client calls the operations of one store or endpoint. It is safe for concurrent use.
type Client struct {
	call  api.Client
	close func() error
}

// Open opens the store that options name, and starts its background jobs. The caller must call [Client.Close].
func Open(ctx context.Context, options Options) (*Client, error) {
	env := config.Variables{Tenant: options.Tenant, Timezone: options.TimeZone}
	settings, err := env.Settings()
	if err != nil {
		return nil, &Error{Code: CodeInvalidArgument, Message: parameterNames.Replace(err.Error()), cause: err}
	}
	store, closeStore, err := openStore(ctx, options.Database, settings.Tenant)
	if err != nil {
		return nil, err
	}
	appOptions := app.Options{Env: env, Store: store, ModelDir: options.ModelDirectory}
	if postgres.IsURL(options.Database) {
		appOptions.SeparateTenants, appOptions.ResidualCopies = true, postgres.ResidualCopies
	}
	application, err := app.New(ctx, appOptions)
	if err != nil {
		return nil, errors.Join(err, closeStore())
	}
	stopJobs := application.Runner.Start(cmp.Or(options.Logger, slog.Default()))
	client := &Client{call: application.Dispatcher.ClientFor(auth.Owner("app:" + cmp.Or(options.OwnerName, "go")))}
	client.close = sync.OnceValue(func() error {
		stopJobs()
		return closeStore()
	})
	if options.APIKey != "" {
		client.call = callAsKey(application, options.APIKey)
	}
	return client, nil
}

func openStore(ctx context.Context, database, tenant string) (_ ledger.Store, closeStore func() error, _ error) {
	switch {
	case postgres.IsURL(database):
		store, err := postgres.Open(ctx, database, postgres.Options{Tenant: tenant, Create: true, RequirePrimary: true})
		return store, store.Close, err
	case database == "" || strings.Contains(database, "://"): // the value is not quoted, since a URL may contain a password
		return nil, nil, &Error{Code: CodeInvalidArgument, Message: "Options.Database must be the path of a SQLite file, or a postgres:// URL."}
	}
	store, err := sqlite.Open(ctx, database)
	return store, store.Close, err
}

// callAsKey authenticates secret on every call, so that a revocation or a new wall applies at once.
func callAsKey(application *app.App, secret string) api.Client {
	return func(ctx context.Context, name string, arguments []byte) ([]byte, error) {
		principal, err := application.Service.Identify(ctx, secret)
		if errors.Is(err, auth.ErrInvalidCredential) {
			return nil, apierror.New(apierror.Forbidden, "Options.APIKey is unknown, expired or revoked.")
		} else if err != nil {
			return nil, err
		}
		return application.Dispatcher.ClientFor(principal)(ctx, name, arguments)
	}
}

// Dial returns a client of the endpoint at url, such as https://memory.example.com/mcp, and checks that it accepts token.
// token is an API key or an access token. For a stack's /iam/mcp route it is empty, and requests are signed with the AWS profile.
func Dial(ctx context.Context, url, token string) (*Client, error) {
	remote, err := proxy.NewClient(url, token)
	if err != nil {
		return nil, &Error{Code: CodeInvalidArgument, Message: parameterNames.Replace(err.Error()), cause: err}
	}
	client := &Client{call: remote.Call, close: func() error { return nil }}
	if err := client.Call(ctx, "whoami", nil, nil); err != nil {
		return nil, err
	}
	return client, nil
}

// Close stops the background jobs and closes the store. It does nothing for a client from [Dial].
func (c *Client) Close() error { return c.close() }

// Call runs any operation by its name, such as "list_reviews". It encodes request as the JSON arguments, omitting zero fields,
// and decodes the JSON result into result. Either may be nil. A rejected call returns an [*Error].
func (c *Client) Call(ctx context.Context, operation string, request, result any) error {
	arguments := []byte("{}")
	if request != nil {
		var err error
		if arguments, err = json.Marshal(request, json.OmitZeroStructFields(true)); err != nil {
			return &Error{Code: CodeInvalidArgument, Message: "the request cannot be encoded as JSON. Strings must be valid UTF-8.", cause: err}
		}
	}
	encoded, err := c.call(ctx, api.Prefix+strings.TrimPrefix(operation, api.Prefix), arguments)
	if err != nil {
		failure := apierror.From(err)
		return &Error{Code: Code(failure.Code), Message: parameterNames.Replace(failure.Message), cause: err}
	}
	if result == nil {
		return nil
	}
	if err := json.Unmarshal(encoded, result); err != nil {
		return fmt.Errorf("decoding the result of %s: %w", operation, err)
	}
	return nil
}
