//go:build withtools

package access_test

import (
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/pgtest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
)

func TestRotateKey_KeepsWallUnderRowLevelSecurity(t *testing.T) {
	w, acme := servicetest.NewFactory(pgtest.Start(t, "fsync=off").NewStoreFactory())(t), []string{"acme:*"}
	admin := w.WithKey(access.KeyRequest{Name: "admin", Role: "operator", Scopes: acme})
	secrets := map[string]string{"old": createKey(admin, access.KeyRequest{Name: "tom", Role: "reader"})}
	for person, expectedCode := range map[string]apierror.Code{"tom": "", "tmo": apierror.InvalidArgument} {
		if code := errorCode(admin, "set_wall", obj{"scope": servicetest.Matter, "person": person, "reason": "r"}); code != expectedCode {
			t.Errorf("set_wall for %s: got %q, expected %q", person, code, expectedCode)
		}
	}
	secrets["new"] = rotateKey(admin, "tom", "")
	expectAccess(t, w.NewInstance(), secrets, map[string]string{"old": rejected, "new": walled})
}
