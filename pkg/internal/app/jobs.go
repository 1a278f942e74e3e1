package app

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/worker"
)

func (a *App) addJobs(opts Options) {
	a.Runner = a.Service.Repository.Runner
	a.Runner.Add(worker.Job{Name: "receipts " + a.Tenant, Interval: 15 * time.Minute, Tick: a.IndexReceipts})
	if a.Index != nil {
		f := a.newIndexJob(opts.SuspendsBetweenCalls)
		a.Runner.Add(f)
		a.enqueueSync = func(agent string) { a.Runner.Enqueue(f.Name, ledger.Ref{Agent: agent}) }
	}
}

// IndexReceipts updates the receipt index of each tenant that has been read at or after since.
func (a *App) IndexReceipts(ctx context.Context, since time.Time) error {
	tenants, err := a.listReadTenants(ctx, since.Add(-receipt.MaxArrivalDelay))
	for _, tenant := range tenants {
		err = cmp.Or(err, receipt.ExtendIndex(ctx, a.store, tenant, time.Now()))
	}
	return err
}

// listReadTenants returns the tenants of this process that may have been read at or after since.
func (a *App) listReadTenants(ctx context.Context, since time.Time) ([]string, error) {
	if a.Tenant != "" {
		return []string{a.Tenant}, nil
	}
	tenants, err := a.store.TenantsRead(ctx, receipt.Bound(since))
	if !slices.Contains(tenants, ledger.Shared) {
		return slices.DeleteFunc(tenants, func(tenant string) bool { return tenant == "" }), err
	}
	prefixes, _, err := a.Service.Repository.Tenants(ctx)
	for i := range prefixes {
		prefixes[i] = ledger.TenantOf(prefixes[i])
	}
	return prefixes, err
}

// AddCheckpoints adds an hourly job that calls sign for each tenant with new writes or reads.
func (a *App) AddCheckpoints(sign func(ctx context.Context, tenant string) error) {
	name := "checkpoints " + a.Tenant
	tick := func(ctx context.Context, since time.Time) (firstErr error) {
		lagging, laggingErr := a.store.ListLagging(ctx, name, "")
		tenants, readErr := a.listReadTenants(ctx, since.Add(-receipt.MaxArrivalDelay))
		if err := cmp.Or(laggingErr, readErr); err != nil {
			return err
		}
		for _, ref := range lagging {
			tenants = append(tenants, ledger.TenantOf(ref.Agent))
		}
		if slices.Contains(tenants, ledger.Shared) { // the shared admin ledger may belong to any tenant
			all, err := erasure.TenantNames(ctx, a.Service)
			tenants, firstErr = append(tenants, all...), err
		}
		for _, tenant := range slices.Compact(slices.Sorted(slices.Values(tenants))) {
			if tenant != ledger.Shared && (a.Tenant == "" || tenant == a.Tenant) {
				firstErr = cmp.Or(firstErr, sign(ctx, tenant))
			}
		}
		if firstErr != nil || lagging == nil {
			return firstErr
		}
		return a.store.CommitOffsets(ctx, name, lagging)
	}
	a.Runner.Add(worker.Job{Name: name, Interval: time.Hour, Tick: tick})
}
