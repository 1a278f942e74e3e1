package oauth

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestCognitoRoutes_RejectInvalidRequests(t *testing.T) {
	const hosted = "https://host.example.com/callback"
	f := newFixture(t, map[string]string{"MEMANTO_COGNITO_CLIENT_ID": "ours", "MEMANTO_REDIRECT_URIS": hosted + " editor://auth"})
	mux := http.NewServeMux()
	for pattern, route := range f.Routes() {
		mux.Handle(pattern, route)
	}
	expect := func(expected int, method, target, body string) {
		t.Helper()
		w, req := httptest.NewRecorder(), httptest.NewRequest(method, target, strings.NewReader(body))
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		mux.ServeHTTP(w, req)
		if w.Code != expected || (w.Header().Get("Location") != "") != (expected == http.StatusFound) {
			t.Errorf("%s %s %s: got %d %s, expected %d", method, target, body, w.Code, w.Body, expected)
		}
	}
	authorize := func(address string) string {
		return "/oauth/authorize?response_type=code&client_id=ours&code_challenge=c&code_challenge_method=S256&redirect_uri=" + url.QueryEscape(address)
	}
	for address, allowed := range map[string]bool{
		hosted: true, "editor://auth": true, hosted + "/more": false, hosted + "?x=1": false, "https://other.example.com/callback": false,
		"http://localhost:4000/callback": false, "loopback": false, "": false,
	} {
		created, found := http.StatusBadRequest, http.StatusBadRequest
		if allowed {
			created, found = http.StatusCreated, http.StatusFound
		}
		expect(created, http.MethodPost, "/oauth/register", `{"redirect_uris":["`+address+`"]}`)
		expect(found, http.MethodGet, authorize(address), "")
		expect(found, http.MethodGet, callbackPath+"?code=c&state="+base64.RawURLEncoding.EncodeToString([]byte("to="+url.QueryEscape(address))), "")
	}
	expect(http.StatusBadRequest, http.MethodGet, strings.Replace(authorize(hosted), "S256", "plain", 1), "")
	expect(http.StatusBadRequest, http.MethodGet, strings.Replace(authorize(hosted), "ours", "theirs", 1), "")
	expect(http.StatusBadRequest, http.MethodGet, authorize(hosted)+"&resource=https://other.example.com/mcp", "")
	expect(http.StatusBadRequest, http.MethodPost, "/oauth/token", "grant_type=authorization_code&code=c")
	expect(http.StatusBadRequest, http.MethodPost, "/oauth/token", "grant_type=client_credentials")
}

func TestAllowList(t *testing.T) {
	defaults, _ := parseAllowList("")
	for address, expected := range map[string]bool{
		"http://localhost:53122/callback": true, "http://127.0.0.1:1/": true,
		"http://localhost.example.com/": false, "http://localhost@example.com/": false, "https://host.example.com/": false, "loopback": false,
	} {
		if defaults.allows(address) != expected {
			t.Errorf("%s: expected %v", address, expected)
		}
	}
	for _, setting := range []string{"https://*.example.com/", "http://host.example.com/", "host.example.com", "%"} {
		if _, err := parseAllowList(setting); err == nil {
			t.Errorf("%s was accepted", setting)
		}
	}
}
