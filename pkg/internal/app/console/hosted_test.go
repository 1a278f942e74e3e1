package console_test

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
)

var issuerKey, _ = rsa.GenerateKey(rand.Reader, 2048)

// issuerProfile is the documented behaviour of an OAuth issuer.
type issuerProfile struct {
	// secretIn is "header" or "body" if the issuer requires a client secret.
	secretIn string
	// scope is a scope that the issuer requires.
	scope string
	// audience returns the audience of its tokens. If that is "", they are opaque.
	audience func(requested url.Values) string
	groups   int
}

// deployment is a browser, two servers behind one gateway, and an issuer whose refresh tokens are single-use.
type deployment struct {
	*testing.T
	issuerProfile
	browser *http.Client
	url     string
	log     bytes.Buffer
	servers [2]app.Endpoint
	grants  sync.Map
}

func newDeployment(t *testing.T, q issuerProfile, settings string) *deployment {
	f := &deployment{T: t, issuerProfile: q}
	before := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(&f.log, nil)))
	t.Cleanup(func() { slog.SetDefault(before) })
	issuer := httptest.NewServer(http.HandlerFunc(f.serveIssuer))
	var handlers [2]http.Handler
	var requestCount atomic.Int32
	gateway := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const browserHeaderBytes = 900
		if head, _ := httputil.DumpRequest(r, false); len(head)+browserHeaderBytes > 10_240 {
			w.WriteHeader(http.StatusRequestHeaderFieldsTooLarge)
			return
		}
		handlers[requestCount.Add(1)%2].ServeHTTP(w, r)
	}))
	t.Cleanup(issuer.Close)
	t.Cleanup(gateway.Close)
	f.url, f.browser = gateway.URL, gateway.Client()
	f.browser.Jar, _ = cookiejar.New(nil)
	env, _ := url.ParseQuery(strings.ReplaceAll(settings, "URL", f.url+"/mcp") + "&CONSOLE=on&CONSOLE_CLIENT_ID=console&OIDC_ISSUER=" + issuer.URL +
		"&PUBLIC_URL=" + f.url + `/mcp&GRANTS={"groups":{"staff":{"role":"reader"}}}`)
	for i := range handlers {
		cfg, err := app.NewEndpoint(config.Read(func(name string) string { return env.Get(strings.TrimPrefix(name, "MEMANTO_")) }), "")
		if err != nil {
			t.Fatal(err)
		}
		w := servicetest.New(t)
		f.servers[i], handlers[i] = cfg, (&app.App{Dispatcher: w.Dispatcher, Service: w.Service}).NewHandlerWithConsole(cfg)
	}
	return f
}

func (f *deployment) serveIssuer(w http.ResponseWriter, r *http.Request) {
	self, requested := "http://"+r.Host, r.URL.Query()
	w.Header().Set("Content-Type", "application/json")
	reply := json.NewEncoder(w).Encode
	switch r.URL.Path {
	case "/keys":
		_ = reply(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: issuerKey.Public()}}})
	case "/login":
		callbackQuery := url.Values{"state": {requested.Get("state")}, "error": {"invalid_scope"}, "error_description": {"AADSTS70011"}}
		if strings.Contains(requested.Get("scope"), f.scope) {
			callbackQuery = url.Values{"state": {requested.Get("state")}, "code": {rand.Text()}}
			f.grants.Store(callbackQuery.Get("code"), requested)
		}
		http.Redirect(w, r, requested.Get("redirect_uri")+"?"+callbackQuery.Encode(), http.StatusFound)
	case "/token":
		_, inHeader, _ := r.BasicAuth()
		if map[string]string{"": "s3cret", "header": inHeader, "body": r.FormValue("client_secret")}[f.secretIn] != "s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			_ = reply(servicetest.Object{"error": "invalid_client", "error_description": "AADSTS7000218 " + r.FormValue("client_secret")})
		} else if grant, ok := f.grants.LoadAndDelete(r.FormValue("code") + r.FormValue("refresh_token")); ok {
			_ = reply(f.issueTokens(self, grant.(url.Values)))
		} else {
			w.WriteHeader(http.StatusBadRequest)
			_ = reply(servicetest.Object{"error": "invalid_grant"})
		}
	default:
		_ = reply(servicetest.Object{"issuer": self, "jwks_uri": self + "/keys", "authorization_endpoint": self + "/login", "token_endpoint": self + "/token"})
	}
}

func (f *deployment) issueTokens(issuer string, requested url.Values) servicetest.Object {
	groups := []string{"staff"}
	for range f.groups {
		id := make([]byte, 16)
		_, _ = rand.Read(id)
		groups = append(groups, fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
	}
	tokens, audience := servicetest.Object{"token_type": "Bearer", "access_token": rand.Text()}, requested.Get("resource")
	if f.audience != nil {
		audience = f.audience(requested)
	}
	if audience != "" {
		signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: issuerKey}, nil)
		claims := servicetest.Object{"iss": issuer, "aud": audience, "sub": "jdoe", "groups": groups, "exp": time.Now().Add(time.Hour).Unix()}
		tokens["access_token"], _ = jwt.Signed(signer).Claims(claims).Serialize()
	}
	if slices.Contains(strings.Fields(requested.Get("scope")), "offline_access") {
		tokens["refresh_token"] = strings.Repeat(rand.Text(), 60) // as long as Entra's
		f.grants.Store(tokens["refresh_token"], requested)
	}
	return tokens
}

func (f *deployment) fetchStatus(method, targetURL string) int {
	request, _ := http.NewRequest(method, targetURL, nil)
	response, err := f.browser.Do(request)
	if err != nil {
		f.Error(err)
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func (f *deployment) signIn() int { return f.fetchStatus("GET", f.url+"/console/sign-in") }

func TestSignIn_WorksWithEachIssuerAndLogsMisconfiguration(t *testing.T) {
	fixedAudience := func(audience string) func(url.Values) string { return func(url.Values) string { return audience } }
	auth0 := issuerProfile{secretIn: "body", audience: func(requested url.Values) string { return requested.Get("audience") }}
	entra := issuerProfile{secretIn: "body", scope: "/mcp/use", audience: fixedAudience("the-guid"), groups: 200}
	keycloak := issuerProfile{audience: func(requested url.Values) string {
		return map[bool]string{true: requested.Get("resource"), false: "account"}[requested.Get("scope") == "memanto"]
	}}
	const secret, scopes = "&CONSOLE_CLIENT_SECRET=s3cret", "&CONSOLE_SCOPES=URL/use offline_access"
	for name, c := range map[string]struct {
		issuerProfile
		settings, logged string
	}{
		"Entra":                    {entra, "OIDC_AUDIENCE=the-guid" + secret + scopes, ""},
		"Entra with no scope":      {entra, secret, "AADSTS70011"},
		"Entra with a bad secret":  {entra, scopes + "&CONSOLE_CLIENT_SECRET=wrong-s3cret", "AADSTS7000218"},
		"Entra with no audience":   {entra, secret + scopes, "audience is"},
		"Okta":                     {issuerProfile{secretIn: "header"}, secret, ""},
		"Auth0":                    {auth0, "CONSOLE_AUDIENCE=URL" + secret, ""},
		"Auth0 with no audience":   {auth0, secret, "opaque"},
		"Keycloak":                 {keycloak, "OIDC_SCOPES=memanto", ""},
		"Keycloak with no mapper":  {keycloak, "", "audience is"},
		"more groups than can fit": {issuerProfile{groups: 400}, "", "too many groups"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newDeployment(t, c.issuerProfile, c.settings)
			status, logged := f.signIn(), f.log.String()
			if status != map[bool]int{true: 200, false: 401}[c.logged == ""] || !strings.Contains(logged, c.logged) || strings.Contains(logged, "s3cret") {
				t.Errorf("got %d, with the log %q", status, logged)
			}
			if err := f.servers[0].Browser.CheckConfig(t.Context()); (err != nil) != strings.Contains(name, "bad secret") {
				t.Errorf("doctor: %v", err)
			}
			if status := f.fetchStatus("POST", f.url+"/console/sign-out"); status != 200 {
				t.Errorf("signing out gave %d", status)
			}
		})
	}
}

func TestSignIn_SupportsConcurrentTabs(t *testing.T) {
	f := newDeployment(t, issuerProfile{}, "CONSOLE_SCOPES=openid offline_access")
	var issuerURLs []string
	f.browser.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		issuerURLs = append(issuerURLs, next.URL.String())
		return http.ErrUseLastResponse
	}
	f.signIn()
	f.signIn()
	f.browser.CheckRedirect = nil
	for _, targetURL := range issuerURLs {
		if status := f.fetchStatus("GET", targetURL); status != 200 {
			t.Errorf("a tab's sign-in gave %d", status)
		}
	}
	site, _ := url.Parse(f.url)
	f.browser.Jar.SetCookies(site, []*http.Cookie{{Name: "__Host-memanto-access0", Path: "/", MaxAge: -1}})
	var tabs sync.WaitGroup
	for range 3 {
		tabs.Go(func() {
			if status := f.fetchStatus("GET", f.url+"/console/workspaces"); status != 200 {
				t.Errorf("a tab's renewal gave %d", status)
			}
		})
	}
	tabs.Wait()
}
