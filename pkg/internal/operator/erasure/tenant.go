package erasure

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/legalhold"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// Tenant summarizes one tenant of a store.
type Tenant struct {
	Name     string `json:"name"`
	Agents   int    `json:"agents"`
	Memories int    `json:"memories"`
	// Keys counts the active keys that are limited to this tenant.
	Keys  int `json:"keys"`
	Holds int `json:"holds"`
	// Incomplete describes what could not be read.
	Incomplete string `json:"incomplete,omitempty"`

	keys []auth.Key
}

// Tenants lists the tenants that have an agent, a key or a hold. c must own the store.
func Tenants(ctx context.Context, svc *service.Service, c auth.Caller) (tenants []Tenant, err error) {
	if err := service.AuthorizeOwner(c); err != nil {
		return nil, err
	}
	names, err := TenantNames(ctx, svc)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		t, err := DescribeTenant(ctx, svc, c, name)
		if err != nil {
			return nil, err
		}
		if t.Agents+t.Keys+t.Holds > 0 || t.Incomplete != "" {
			tenants = append(tenants, t)
		}
	}
	return tenants, nil
}

// TenantNames returns every tenant that has a ledger, or an entry in an admin ledger, in order.
func TenantNames(ctx context.Context, svc *service.Service) (names []string, err error) {
	if svc.Tenant != "" {
		return []string{svc.Tenant}, nil
	}
	prefixes, _, err := svc.Repository.Tenants(ctx)
	if err != nil {
		return nil, err
	}
	for _, prefix := range prefixes {
		names = append(names, ledger.TenantOf(prefix))
	}
	err = svc.Repository.ReadAdmins(ctx, memory.Everything, func(admin *view.Admin) error {
		names = append(names, admin.Tenants...)
		return nil
	})
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

// DescribeTenant returns the summary of the tenant name. c must own the store.
func DescribeTenant(ctx context.Context, svc *service.Service, c auth.Caller, name string) (t Tenant, err error) {
	var ok bool
	if t.Name, ok = memory.ParseTenant(name); !ok {
		return t, apierror.Invalid("tenant must be the first segment of an agent id, such as acme.")
	}
	ctx, svc = ledger.WithTenant(ctx, t.Name), svc.ForTenant(t.Name)
	if svc.TenantScope().Tenant() != t.Name {
		return t, svc.NewTenantMismatchError(t.Name)
	}
	names, namesErr := svc.ListOperableLedgers(ctx, c)
	activeHolds, holdsErr := legalhold.List(ctx, svc, c, struct{}{})
	walls, wallsErr := svc.ReadWalls(ctx)
	if err := cmp.Or(service.AuthorizeOwner(c), namesErr, holdsErr, wallsErr); err != nil {
		return t, err
	}
	t.keys = slices.DeleteFunc(svc.TenantKeys(walls), func(k auth.Key) bool {
		return auth.TenantOf(k.Scopes...) != t.Name || !k.IsActive(svc.Repository.Now().Time())
	})
	summaries, _, err := svc.Repository.Summaries(ctx, names, repository.Holds{})
	for _, summary := range summaries {
		t.Memories += summary.Count
	}
	t.Agents, t.Keys, t.Holds, t.Incomplete = len(summaries), len(t.keys), len(activeHolds.Holds), activeHolds.Incomplete
	return t, err
}

// RemoveTenant revokes the keys of the tenant name, erases all its text, lifts its walls and empties its receipts. Ids and
// hashes remain, as after any erasure. It fails if the tenant has a legal hold. An interrupted call can be repeated.
func RemoveTenant(ctx context.Context, svc *service.Service, c auth.Caller, name, reason string) (t Tenant, err error) {
	t, err = DescribeTenant(ctx, svc, c, name)
	if err := cmp.Or(err, memory.CheckReason(reason), t.CheckRemovable()); err != nil {
		return t, err
	}
	ctx, svc = ledger.WithTenant(ctx, t.Name), svc.ForTenant(t.Name)
	for _, k := range t.keys {
		if _, err := access.RevokeKey(ctx, svc, c, access.KeyName{Name: k.Name}); err != nil {
			return t, err
		}
	}
	names, err := svc.ListOperableLedgers(ctx, c)
	if err != nil {
		return t, err
	}
	for _, name := range names {
		if err := write.EraseLedger(ctx, svc, c, name); err != nil {
			return t, err
		}
	}
	if err := liftWalls(ctx, svc, c); err != nil {
		return t, err
	}
	// Only workspace names and the admin ledger's reasons remain.
	remaining, err := Find(ctx, svc, c, matchAll)
	if err != nil {
		return t, err
	}
	if _, err := Erase(ctx, svc, c, matchAll, remaining.Findings, reason); err != nil {
		return t, err
	}
	return t, expireAll(ctx, svc, c)
}

// liftWalls lifts the walls of the tenant of svc, so that none applies to a later tenant of the same name.
func liftWalls(ctx context.Context, svc *service.Service, c auth.Caller) error {
	list, err := access.Walls(ctx, svc, c, struct{}{})
	for _, wall := range list.Walls {
		if err == nil {
			_, err = access.LiftWall(ctx, svc, c, access.WallRequest{Scope: string(wall.Scope), Person: wall.Person, Reason: "tenant removed"})
		}
	}
	return err
}

// CheckRemovable returns an error if t has a legal hold or a ledger that cannot be read.
func (t *Tenant) CheckRemovable() error {
	if t.Holds > 0 {
		return apierror.New(apierror.LegalHold, "%s has a legal hold, so nothing was removed. See: memanto-mcp hold list", t.Name)
	}
	if t.Incomplete != "" {
		return apierror.New(apierror.Unavailable, "nothing was removed. %s", t.Incomplete)
	}
	return nil
}

func expireAll(ctx context.Context, svc *service.Service, c auth.Caller) error {
	until := svc.ReceiptTime(ctx).Add(time.Millisecond)
	for after := ""; ; {
		expired, err := findExpiredReceipts(ctx, svc, &paging.Page{}, until, after)
		if len(expired) == 0 || err != nil {
			return err
		}
		after = expired[len(expired)-1].ID
		if _, err := expireReceipts(ctx, svc, c, expired, until); err != nil {
			return err
		}
	}
}
