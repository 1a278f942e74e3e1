package httpapi_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/httpapi"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
)

func TestForAuditors_ServesOnlyTheCallersTenant(t *testing.T) {
	const forbidden = "403"
	for name, test := range map[string]struct {
		serverTenant string
		key          access.KeyRequest
		isWalled     bool
		expected     string
	}{
		"all tenants":        {"", access.KeyRequest{Role: "auditor"}, false, "tenant="},
		"one tenant of many": {"", access.KeyRequest{Role: "auditor", Scopes: []string{"acme:*"}}, false, "tenant=acme"},
		"bound server":       {"acme", access.KeyRequest{Role: "auditor"}, false, "tenant="},
		"one matter":         {"", access.KeyRequest{Role: "auditor", Scopes: []string{"acme:m:*"}}, false, forbidden},
		"stored wall":        {"acme", access.KeyRequest{Role: "auditor"}, true, forbidden},
		"writer":             {"", access.KeyRequest{Role: "writer"}, false, forbidden},
	} {
		t.Run(name, func(t *testing.T) {
			svc, owner := newApp(t, newStore(t), map[string]string{"MEMANTO_TENANT": test.serverTenant}).Service, auth.Caller{Principal: auth.Owner("os:test")}
			test.key.Name = "monitor"
			key, err := access.CreateKey(t.Context(), svc, owner, test.key)
			if err == nil && test.isWalled {
				_, err = access.SetWall(t.Context(), svc, owner, access.WallRequest{Scope: "acme:m:*", Person: "monitor", Reason: "r"})
			}
			if err != nil {
				t.Fatal(err)
			}
			handler := httpapi.ForAuditors([]httpapi.Authenticator{httpapi.APIKeys(svc)}, svc, func(tenant string) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "tenant="+tenant) })
			})
			reply := send(handler, "GET /metrics", "", "Authorization", "Bearer "+key.Secret)
			actual := reply.Body.String()
			if reply.Code == http.StatusForbidden {
				actual = forbidden
			}
			if actual != test.expected {
				t.Errorf("got %q, expected %q", actual, test.expected)
			}
		})
	}
}
