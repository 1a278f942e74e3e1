//go:build withtools

package namecheck_test

import (
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/pgtest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
)

// Row-level security hides the other tenants from the call, which must not make the store look empty.
func TestNames_RefusesMistypedTenantOnPostgreSQL(t *testing.T) {
	w := servicetest.NewFactory(pgtest.Start(t, "fsync=off").NewStoreFactory())(t)
	w.ExpectError("check_names", obj{"agent_id": "acne:*", "names": "Globex"}, apierror.AgentNotFound)
}
