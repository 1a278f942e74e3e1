package oauth

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRevokeToken_RelaysToCognito(t *testing.T) {
	pool := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.PostFormValue("client_id") != "ours":
			writeError(w, http.StatusUnauthorized, "invalid_client", "")
		case r.PostFormValue("token") == "outage":
			w.WriteHeader(http.StatusBadGateway)
		case r.PostFormValue("token") != "refresh":
			writeError(w, http.StatusBadRequest, "unsupported_token_type", "")
		}
	}))
	t.Cleanup(pool.Close)
	f := newFixture(t, map[string]string{"MEMANTO_COGNITO_CLIENT_ID": "ours"})
	metadata, err := f.issuer.getMetadata(t.Context(), f.clock)
	if err != nil {
		t.Fatal(err)
	}
	metadata.Revocation = pool.URL

	for name, test := range map[string]struct {
		token, body string
		status      int
	}{
		"refresh token":  {"refresh", "", http.StatusOK},
		"access token":   {"access", "unsupported_token_type", http.StatusBadRequest},
		"no token":       {"", "invalid_request", http.StatusBadRequest},
		"Cognito outage": {"outage", "temporarily_unavailable", http.StatusServiceUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			request := httptest.NewRequest(http.MethodPost, "/oauth/revoke", strings.NewReader(url.Values{"token": {test.token}}.Encode()))
			request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			response := httptest.NewRecorder()
			f.Routes()["POST /oauth/revoke"].ServeHTTP(response, request)
			if diff := cmp.Diff(test.status, response.Code); diff != "" {
				t.Errorf("status (-expected +actual):\n%s", diff)
			}
			if !strings.Contains(response.Body.String(), test.body) {
				t.Errorf("body %s does not contain %q", response.Body, test.body)
			}
		})
	}
}

func TestMetadata_ListsRevocationEndpoint(t *testing.T) {
	const path = "/.well-known/oauth-authorization-server"
	f := newFixture(t, map[string]string{"MEMANTO_COGNITO_CLIENT_ID": "ours"})
	response := httptest.NewRecorder()
	f.Routes()["GET "+path].ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	if expected := `"revocation_endpoint":"https://memory.example.com/oauth/revoke"`; !strings.Contains(response.Body.String(), expected) {
		t.Errorf("metadata %s does not contain %s", response.Body, expected)
	}
}
