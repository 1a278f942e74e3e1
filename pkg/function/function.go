// Package function implements the Lambda functions of a tenant's stack. Each reads its settings from the environment variables
// that the CDK construct sets.
package function

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"runtime/debug"
	"strconv"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/telemetry"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/dynamo"
)

// Check returns an error for a variable that would prevent a function from starting. It makes no request, and does not require
// the variables that are resolved at deployment.
func Check(variables map[string]string) error {
	env := config.Read(func(name string) string { return variables[name] })
	env.PublicURL = cmp.Or(env.PublicURL, "https://memory.example.com/mcp")
	settings, err := env.Settings()
	if err == nil {
		_, err = app.NewEndpoint(env, settings.Tenant)
	}
	if err == nil {
		_, err = app.ParseRetention(env)
	}
	if err == nil {
		_, err = app.NewMoorcheh(context.Background(), env)
	}
	return err
}

// process contains the state that every function initializes at startup.
type process struct {
	env   config.Variables
	aws   aws.Config
	store *dynamo.Store
	log   telemetry.Log
	// memoryLimitBytes is the function's limit in bytes, or 0 outside Lambda.
	memoryLimitBytes int
}

// start builds a handler and serves events with it until Lambda ends the process.
func start[Handler any](build func(context.Context, *process) (Handler, error)) {
	ctx := context.Background()
	env := config.FromEnvironment()
	p := &process{env: env, log: telemetry.NewLog(os.Stdout, env.Tenant, true)}
	slog.SetDefault(p.log.Logger)
	var handler Handler
	err := p.openApp(ctx)
	if err == nil {
		handler, err = build(ctx, p)
	}
	if err != nil {
		p.log.Error("the function cannot start", "error", err)
		os.Exit(1)
	}
	lambda.Start(handler)
}

func (p *process) openApp(ctx context.Context) (err error) {
	if err := p.env.Require("MEMANTO_TENANT", "MEMANTO_TABLE", "MEMANTO_AUDIT_TABLE"); err != nil {
		return err
	}
	if p.aws, err = awsconfig.LoadDefaultConfig(ctx); err != nil {
		return err
	}
	p.aws.APIOptions = append(p.aws.APIOptions, telemetry.TraceAWS)
	p.store = dynamo.New(p.aws, p.env.Table, p.env.AuditTable)
	// The Go runtime does not know Lambda's memory limit, and would let the heap grow past it.
	if megabytes, _ := strconv.Atoi(p.env.LambdaMegabytes); megabytes > 0 {
		p.memoryLimitBytes = megabytes << 20
		debug.SetMemoryLimit(int64(p.memoryLimitBytes) * 8 / 10)
	}
	return nil
}

func (p *process) newApp(ctx context.Context) (*app.App, error) {
	return app.New(ctx, app.Options{
		Env: p.env, ModelDir: p.env.Models,
		SuspendsBetweenCalls: true, Store: p.store, KeysMaxAge: app.RemoteKeysMaxAge, CacheBytes: p.memoryLimitBytes * 4 / 10, Observe: p.log.LogCall,
	})
}
