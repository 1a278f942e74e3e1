package command

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/proxy"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/storage"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// instance is the service connected to a store that this process has opened.
type instance struct {
	*app.App
	storage.Handle
	owner auth.Caller
}

// openApp opens the store and builds the service on it. observe, if not nil, is called for each operation.
func (in *invocation) openApp(ctx context.Context, observe func(context.Context, api.Record)) (*instance, error) {
	if _, err := in.env.Settings(); err != nil { // validate before a database file is created
		return nil, err
	}
	o, err := in.openStore(ctx, false)
	if err != nil {
		return nil, err
	}
	app, err := app.New(ctx, app.Options{
		Env: in.env, Store: o.Store, KeysMaxAge: o.KeysMaxAge, ModelDir: in.modelDirFor(o), Observe: observe, IsSingleUser: !in.isServer,
		SeparateTenants: o.IsMultiServer, ResidualCopies: o.ResidualCopies,
	})
	if err != nil {
		return nil, err
	}
	inst := &instance{App: app, Handle: o, owner: auth.Caller{Principal: auth.Owner(o.Identity), RequestID: api.NewRequestID()}}
	app.Service.Checkpoints, app.Service.PublicKey = in.newCheckpointSource(inst), in.newPublicKeySource(inst)
	in.cleanup = append(in.cleanup, func() { in.drainJobs(ctx, inst) })
	return inst, nil
}

// drainJobs runs pending background jobs after the command's output, so that the output is not delayed. Failed jobs are left to the
// next process.
func (in *invocation) drainJobs(ctx context.Context, app *instance) {
	switch {
	case in.isLongRunning:
	case in.skipsPurge:
		app.Runner.Drain(ctx, app.IndexJobName())
	default:
		app.Runner.Drain(ctx)
		if in.requiresData && !app.InStack { // a stack has its own indexer
			_ = app.IndexReceipts(ctx, time.Time{})
		}
	}
}

// newRemoteClient returns a client for the endpoint in MEMANTO_URL, or nil if that is unset.
func (in *invocation) newRemoteClient() (*proxy.Client, error) {
	if in.env.URL == "" {
		return nil, nil
	}
	zone, err := in.env.LocalZone()
	if err != nil {
		return nil, err
	}
	client, err := proxy.NewClient(in.env.URL, in.env.AuthToken)
	if err == nil {
		client.Timezone = zone.String()
	}
	return client, err
}

// openClient returns a client for the remote endpoint if there is one, and otherwise for the store.
func (in *invocation) openClient(ctx context.Context) (api.Client, error) {
	if remote, err := in.newRemoteClient(); err != nil {
		return nil, err
	} else if remote != nil {
		return remote.Call, nil
	}
	app, err := in.openApp(ctx, nil)
	if err != nil {
		return nil, err
	}
	return in.newOwnerClient(app), nil
}

// newOwnerClient returns a client that calls app as its owner. It prints one warning if a read's receipt was not recorded.
func (in *invocation) newOwnerClient(app *instance) api.Client {
	call := app.Dispatcher.ClientFor(app.owner.Principal)
	var warnOnce sync.Once
	return func(ctx context.Context, name string, arguments []byte) ([]byte, error) {
		result, err := call(ctx, name, arguments)
		if err := cmp.Or(storage.CheckUnmodified(app.Store), err); err != nil {
			return nil, err
		}
		var read service.ReceiptInfo
		if json.Unmarshal(result, &read) == nil && read.Unrecorded != "" {
			warnOnce.Do(func() { in.notef("Warning: %s", read.Unrecorded) })
		}
		return result, nil
	}
}

// withClient adapts run, which works on either a store or an endpoint, to cobra's RunE.
func (in *invocation) withClient(run func(ctx context.Context, call api.Client, arguments []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, arguments []string) error {
		call, err := in.openClient(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), call, arguments)
	}
}

// invoke opens a client and calls tool with request, for a command that makes a single call.
func invoke[Out any](ctx context.Context, in *invocation, tool string, request any) (out Out, err error) {
	call, err := in.openClient(ctx)
	if err != nil {
		return out, err
	}
	return api.Invoke[Out](ctx, call, tool, request)
}

// invokeOrPrintJSON is invoke for a result that may be compact. With --json it prints the tool's raw JSON, since decoding and
// re-encoding would add the omitted fields with zero values.
func invokeOrPrintJSON[Out any](ctx context.Context, in *invocation, tool string, request any) (out Out, err error) {
	raw, err := invoke[jsontext.Value](ctx, in, tool, request)
	if err != nil {
		return out, err
	}
	if in.json {
		return out, output.WriteJSON(in.stdout, raw)
	}
	return out, json.Unmarshal(raw, &out)
}

// withStore adapts run, which needs direct access to the store, to cobra's RunE.
func (in *invocation) withStore(run func(ctx context.Context, app *instance, arguments []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, arguments []string) error {
		app, err := in.openApp(cmd.Context(), nil)
		if err != nil {
			return err
		}
		return run(cmd.Context(), app, arguments)
	}
}
