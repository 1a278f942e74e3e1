package command

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/httpapi"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/stdio"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/storage"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/metrics"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/telemetry"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
)

func (in *invocation) serveStdio(ctx context.Context) error {
	in.mayCreateStore = true
	if output.IsTerminal(in.stdin) {
		in.notef("Serving MCP on stdio, for a host to connect to. For the commands, run: memanto-mcp --help")
	}
	binding, err := in.env.Binding()
	if err != nil {
		return err
	}
	if remote, err := in.newRemoteClient(); err != nil {
		return err
	} else if remote != nil {
		return stdio.Serve(ctx, in.stdin, in.stdout, remote.Relay(app.Version, binding))
	}
	inst, err := in.openApp(ctx, nil)
	if err != nil {
		return err
	}
	inst.AddRetention(in.newLogger())
	in.startBackgroundJobs(inst)
	host := auth.Caller{Principal: inst.owner.Principal, Binding: binding}
	return stdio.Serve(ctx, in.stdin, in.stdout, api.Handler(inst.Dispatcher.Server(app.Version), host))
}

func (in *invocation) serveCommand() *cobra.Command {
	var addr string
	var noAuth bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve MCP over HTTP",
		Long: `Serve MCP and the plain HTTP API, with the handler that a stack runs.

It always wants a credential: MEMANTO_AUTH_TOKEN, a key, or a token of
MEMANTO_OIDC_ISSUER. With none of them set up, it makes an admin token, in a
file beside the store that only you can read. Each call is logged on stderr,
without its text.`,
		Example: "  memanto-mcp serve\n  MEMANTO_AUTH_TOKEN=$(openssl rand -hex 32) memanto-mcp serve --addr 0.0.0.0:8787",
		Args:    cobra.NoArgs,
		PreRun:  in.allowCreate,
		RunE:    func(cmd *cobra.Command, _ []string) error { return in.serveHTTP(cmd.Context(), addr, noAuth) },
	}
	cmd.Flags().StringVar(&addr, "addr", "127.0.0.1:8787", "the address to listen on")
	cmd.Flags().BoolVar(&noAuth, "no-auth", false, "let every user of this machine in as an admin; for loopback only")
	return cmd
}

func (in *invocation) serveHTTP(ctx context.Context, addr string, noAuth bool) error {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return fmt.Errorf("--addr %s requires a host and a port, such as 127.0.0.1:8787", addr)
	}
	if noAuth && !httpapi.IsLoopback(addr) {
		return fmt.Errorf("--no-auth requires a loopback address (got %s)", addr)
	}
	in.isServer = true
	if in.env.GOGC == "" { // most of the heap is the cache, which the default GOGC would let double
		debug.SetGCPercent(40)
	}
	log, counts := telemetry.NewLog(in.stderr, in.env.Tenant, false), metrics.New()
	inst, err := in.openApp(ctx, func(ctx context.Context, r api.Record) {
		log.LogCall(ctx, r)
		counts.ObserveCall(r)
	})
	if err != nil {
		return err
	}
	cfg, err := app.NewEndpoint(in.env, inst.Tenant)
	if err != nil {
		return err
	}
	tracer, err := telemetry.StartTracer(ctx, in.env)
	if err != nil {
		return err
	}
	defer tracer.Flush(ctx)
	bearer, err := in.addAuthenticators(ctx, inst, &cfg, noAuth)
	if err != nil {
		return err
	}
	inst.Metrics, inst.Runner.Observe = counts.Handler, counts.ObserveJob
	cfg.Routes["GET /readyz"] = httpapi.Readiness(func(ctx context.Context) error { return storage.CheckReady(ctx, inst.Store) })
	if err := in.addCheckpoints(inst); err != nil {
		return err
	}
	inst.AddRetention(in.newLogger())
	in.startBackgroundJobs(inst)
	return in.listenAndServe(ctx, addr, tracer.Wrap(inst.NewHandlerWithConsole(cfg)), func(url string) {
		connect := fmt.Sprintf("claude mcp add --transport http memanto %s/mcp", url)
		if bearer != "" {
			connect += ` --header "Authorization: Bearer ` + bearer + `"`
		}
		in.printf("Serving %s/mcp from %s\nConnect Claude Code with:\n\n  %s\n", url, inst.Location, connect)
		in.printf("The plain HTTP API is described at %s/v1/openapi.json", url)
		in.warnIfNoModel(inst.IndexName)
		if cfg.Browser != nil {
			in.printf("The console is at %s", strings.TrimSuffix(in.env.PublicURL, "/mcp")+console.Path)
		}
	})
}

// listenAndServe serves handler on addr until SIGINT or SIGTERM, and then drains requests in flight. It calls ready with the URL.
func (in *invocation) listenAndServe(ctx context.Context, addr string, handler http.Handler, ready func(url string)) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return fmt.Errorf("%w. Choose another address with --addr", err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second,
		WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	ready("http://" + listener.Addr().String())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	stop()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	return server.Shutdown(grace)
}
