package backup_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

func TestVerify_IgnoresAdminEntriesOfAnotherTenant(t *testing.T) {
	w := servicetest.New(t)
	boundTo := func(tenant string) *servicetest.Harness {
		return w.NewInstance(func(c *service.Config) { c.Tenant = tenant })
	}
	acme := w.WithKey(access.KeyRequest{Name: "first", Role: "auditor", Scopes: []string{"acme:*"}})
	w.WithKey(access.KeyRequest{Name: "second", Role: "reader", Scopes: []string{"acme:*"}})
	globex := w.WithKey(access.KeyRequest{Name: "own", Role: "auditor", Scopes: []string{"globex:*"}})
	w.RememberIn("globex:m:u", "A note.")
	w.RememberIn("initech:m:u", "A note.")
	type summary struct {
		OK               bool
		Ledgers, Entries int
	}
	expectVerdict := func(t *testing.T, caller *servicetest.Harness, expected summary) {
		t.Helper()
		result, err := api.Invoke[backup.VerifyResult](t.Context(), caller.Client(), "verify", struct{}{})
		w.RequireNoError(err)
		if diff := cmp.Diff(expected, summary{result.OK, result.Ledgers, result.Entries}); diff != "" {
			t.Errorf("(-expected +actual):\n%s", diff)
		}
	}
	t.Run("tenant in the common ledger", func(t *testing.T) { expectVerdict(t, acme, summary{true, 2, 3}) })
	t.Run("tenant with its own ledger", func(t *testing.T) { expectVerdict(t, globex, summary{true, 2, 3}) })
	t.Run("tenant with no admin entry", func(t *testing.T) { expectVerdict(t, boundTo("initech"), summary{true, 1, 2}) })
	t.Run("mistyped tenant", func(t *testing.T) {
		if _, err := boundTo("acne").CallOperation("verify", nil); err == nil || apierror.From(err).Code != apierror.AgentNotFound {
			t.Errorf("got %v, expected agent_not_found", err)
		}
	})
	t.Run("common ledger altered", func(t *testing.T) {
		w.Tamper(`UPDATE entries SET header = replace(header, 'reader', 'writer') WHERE agent = '#admin' AND seq = 2`)
		expectVerdict(t, acme, summary{})
		expectVerdict(t, globex, summary{true, 2, 3})
	})
}
