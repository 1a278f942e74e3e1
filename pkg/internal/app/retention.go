package app

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/worker"
)

// ParseRetention parses MEMANTO_RETENTION in env.
func ParseRetention(env config.Variables) (erasure.Schedule, error) {
	schedule, err := erasure.ParseSchedule(env.Retention)
	if err != nil {
		return schedule, fmt.Errorf("MEMANTO_RETENTION: %s", apierror.From(err).Message)
	}
	return schedule, nil
}

// RunRetention applies the scheduled rules if a run is due, and logs the counts. Its principal in the audit log is schedule:retention.
func (a *App) RunRetention(ctx context.Context, log *slog.Logger) error {
	if a.Retention.Rules == nil {
		return nil
	}
	prefixes, untenanted, err := a.Service.Repository.Tenants(ctx)
	if err != nil {
		return err
	}
	if a.Tenant != "" || untenanted != nil || len(prefixes) < 2 {
		return runRetention(ctx, log, a.Service, a.Retention)
	}
	// Each tenant has its own run and run record, and a failure in one does not stop the others.
	for _, prefix := range prefixes {
		tenant := ledger.TenantOf(prefix)
		if schedule := a.Retention.Within(tenant); len(schedule.Rules) > 0 {
			err = cmp.Or(err, runRetention(ledger.WithTenant(ctx, tenant), log.With("tenant", tenant), a.Service.ForTenant(tenant), schedule))
		}
	}
	return err
}

func runRetention(ctx context.Context, log *slog.Logger, svc *service.Service, schedule erasure.Schedule) error {
	caller := auth.Caller{Principal: auth.Owner("schedule:retention"), RequestID: api.NewRequestID()}
	run, err := erasure.RunIfDue(ctx, svc, caller, schedule)
	if err != nil {
		// The message may quote a rule, so it is stored only in the run record.
		apiErr := apierror.From(err)
		log.Error("retention failed; see: memanto-mcp retention runs", "request_id", caller.RequestID, "outcome", apiErr.Code, "cause", apiErr.Cause)
		return apierror.New(apiErr.Code, "retention failed in request %s.", caller.RequestID)
	}
	if run != nil {
		log.Info("retention", "request_id", run.RequestID, "dry_run", run.DryRun, "erased", run.Erased, "held", run.Held,
			"receipts_expired", run.ReceiptsExpired, "unused_rules", len(run.UnusedRules), "finished", run.Resume == "")
	}
	return nil
}

// AddRetention adds a job that applies the scheduled rules, if there are any: immediately when they are new, and then daily.
func (a *App) AddRetention(log *slog.Logger) {
	if a.Retention.Rules == nil {
		return
	}
	name := fmt.Sprintf("retention %.4x", sha256.Sum256(fmt.Append(nil, a.Tenant, a.Retention))) // hashed because a rule may name a client
	tick := func(ctx context.Context, _ time.Time) error { return a.RunRetention(ctx, log) }
	a.Runner.Add(worker.Job{Name: name, Interval: 24 * time.Hour, Tick: tick})
}
