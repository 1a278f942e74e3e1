package operator_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// newThreeTenants returns a store with three tenants, each with a memory and an operator key named app.
func newThreeTenants(t *testing.T) (w *servicetest.Harness, secrets map[string]string) {
	w, secrets = servicetest.New(t), map[string]string{}
	for _, tenant := range []string{"acme", "globex", "initech"} {
		key, err := access.CreateKey(t.Context(), w.Service, w.Caller, access.KeyRequest{Name: "app", Role: "operator", Scopes: []string{tenant + ":*"}})
		w.RequireNoError(err)
		secrets[tenant] = key.Secret
		withKey(w, key.Secret).RememberIn(tenant+":m:ann", "Plans of "+tenant)
	}
	return w, secrets
}

func withKey(w *servicetest.Harness, secret string) *servicetest.Harness {
	w.Helper()
	p, err := w.Service.Identify(w.Context(), secret)
	w.RequireNoError(err)
	return w.WithPrincipal(p)
}

func mustDo(w *servicetest.Harness, name string, arguments servicetest.Object) string {
	w.Helper()
	raw, err := w.CallOperation(name, arguments)
	w.RequireNoError(err)
	return string(raw)
}

func TestTenants_IsolateKeysWallsAndHolds(t *testing.T) {
	w, secrets := newThreeTenants(t)
	globex := withKey(w, secrets["globex"])
	mustDo(withKey(w, secrets["acme"]), "set_hold", servicetest.Object{"id": "acme:*", "reason": "r"})
	mustDo(globex, "set_hold", servicetest.Object{"id": "globex:*", "reason": "r"})
	mustDo(w, "set_wall", servicetest.Object{"scope": "initech:m:*", "person": "key:app", "reason": "r"})
	for _, name := range []string{"list_keys", "list_holds", "list_walls", "list_agents", "audit_log", "access_log", "export"} {
		if output := mustDo(globex, name, servicetest.Object{}); strings.Contains(output, "acme") || strings.Contains(output, "initech") {
			t.Errorf("%s returned another tenant's data to globex: %.400s", name, output)
		}
	}
	globex.ExpectHits("recall", servicetest.Object{"agent_id": "globex:m:ann"}, "Plans of globex/current")
	withKey(w, secrets["initech"]).ExpectError("recall", servicetest.Object{"agent_id": "initech:m:ann", "query": "*"}, apierror.Forbidden)
	w.ExpectError("delete_agent", servicetest.Object{"agent_id": "globex:m:ann"}, apierror.LegalHold)
	w.Expect("len(EraseMatching)", 3, len(w.EraseMatching("Plans")))
	w.ExpectErased("Plans of initech")
	globex.ExpectHits("recall", servicetest.Object{"agent_id": "globex:m:ann"}, "Plans of globex/current")

	if _, err := w.CallOperation("revoke_key", servicetest.Object{"name": "app"}); err == nil || !strings.Contains(err.Error(), "globex:app") {
		t.Errorf("revoke_key with an ambiguous name: error = %v, expected it to suggest globex:app", err)
	}
	if _, err := w.CallOperation("update_key", servicetest.Object{"name": "globex:app", "scope": []string{"acme:*"}}); err == nil {
		t.Error("a tenant's key was moved to another")
	}
	mustDo(w, "revoke_key", servicetest.Object{"name": "globex:app"})
	_, err := w.Service.Identify(t.Context(), secrets["globex"])
	w.Expect("err", auth.ErrInvalidCredential, err)
	w.Expect("withKey(acme).Caller.Tenant()", "acme", withKey(w, secrets["acme"]).Caller.Tenant())
	w.ExpectValidStore()
}

func TestDeleteAgent_DoesNotRetryOnOtherTenantsHold(t *testing.T) {
	w, _ := newThreeTenants(t)
	for _, tenant := range []string{"acme", "globex"} {
		attempts := 0
		beforeAppend := func() error {
			if attempts++; attempts == 1 {
				for _, other := range slices.DeleteFunc([]string{"acme", "globex", "initech"}, func(s string) bool { return s == tenant }) {
					w.SetHold(other + ":other:*")
				}
			}
			return nil
		}
		racing := w.NewInstance(func(c *service.Config) { c.Store = servicetest.HookedStore{Store: c.Store, BeforeAppend: beforeAppend} })
		racing.CallTool("delete_agent", servicetest.Object{"agent_id": tenant + ":m:ann"})
		w.Expect("attempts", 1, attempts)
	}
}

func backUp(w *servicetest.Harness, tenant string) (evidence.Export, string) {
	var file bytes.Buffer
	_, err := backup.Backup(w.Context(), w.Service.ForTenant(tenant), w.Caller, &file, w.TempDir())
	w.RequireNoError(err)
	return evidence.Export{Open: func() (io.Reader, error) { return bytes.NewReader(file.Bytes()), nil }}, file.String()
}

func TestBackup_CoversOneTenantOrAll(t *testing.T) {
	w, secrets := newThreeTenants(t)
	// As in a file of an earlier release, two tenants share the common ledger.
	shared := auth.Key{Name: "old", Role: auth.Reader, Scopes: []memory.Scope{"umbrella:*"}}
	w.RequireNoError(w.Service.Repository.AppendAdmin(t.Context(), w.Caller, ledger.Admin, repository.Write[*view.Admin]{
		BuildEntries: func(*view.Admin, memory.Instant) (iter.Seq[*ledger.Entry], error) {
			return repository.Entries(shared.Entry("mmk_old")), nil
		},
	}))
	for tenant := range secrets {
		w.SetHold(tenant + ":m:*")
		w.CallTool("recall", servicetest.Object{"agent_id": tenant + ":m:ann", "query": "plans"})
	}
	check := func(target *servicetest.Harness, export evidence.Export, tenants ...string) {
		t.Helper()
		w.RequireNoError(errors.Join(target.Restore(export), target.Restore(export)))
		for _, tenant := range tenants {
			withKey(target, secrets[tenant]).ExpectHits("recall", servicetest.Object{"agent_id": tenant + ":m:ann"}, "Plans of "+tenant+"/current")
			target.ExpectError("delete_agent", servicetest.Object{"agent_id": tenant + ":m:ann"}, apierror.LegalHold)
		}
		target.ExpectValidStore()
	}
	whole, _ := backUp(w, "")
	check(w.NewEmpty(), whole, "acme", "globex", "initech")
	occupied := w.NewEmpty()
	occupied.WithKey(access.KeyRequest{Name: "app", Role: "reader", Scopes: []string{"hooli:*"}})
	check(occupied, whole, "acme", "globex", "initech")
	for _, tenant := range []string{"acme", "globex"} {
		one, text := backUp(w, tenant)
		w.ExpectOmits("text", text, "initech")
		w.ExpectOmits("text", text, "umbrella")
		check(w.NewEmpty().NewInstance(func(c *service.Config) { c.Tenant = tenant }), one, tenant)
		check(w, one, tenant)
	}
}

func TestRemoveTenant_KeepsOtherTenants(t *testing.T) {
	w, secrets := newThreeTenants(t)
	globex := withKey(w, secrets["globex"])
	globex.Caller.OnBehalfOf = "Hank Scorpio"
	globex.CallTool("recall", servicetest.Object{"agent_id": "globex:m:ann", "query": "plans"})
	mustDo(w, "update_workspace", servicetest.Object{"workspace": "globex:m:*", "name": "Project Arcturus"})
	w.SetHold("globex:m:*", "Notice from the regulator")
	_, err := erasure.RemoveTenant(t.Context(), w.Service, w.Caller, "globex", "left")
	w.Expect("Code", apierror.LegalHold, apierror.From(err).Code)
	w.ReleaseHold("globex:m:*")
	for range 2 {
		_, err = erasure.RemoveTenant(t.Context(), w.Service, w.Caller, "globex", "left")
		w.RequireNoError(err)
	}
	for _, text := range []string{"Plans of globex", "Hank Scorpio", "Project Arcturus", "the regulator"} {
		w.ExpectErased(text)
	}
	tenants, err := erasure.Tenants(t.Context(), w.Service, w.Caller)
	w.RequireNoError(err)
	var remaining []string
	for _, tenant := range tenants {
		remaining = append(remaining, fmt.Sprint(tenant.Name, " ", tenant.Memories, tenant.Keys))
	}
	w.Expect("remaining", []string{"acme 1 1", "initech 1 1"}, remaining)
	_, err = w.Checkpoint(nil)
	w.RequireNoError(err)
}
