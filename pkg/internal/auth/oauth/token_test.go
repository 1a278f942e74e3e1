package oauth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth/grants"
)

const endpoint = "https://memory.example.com/mcp"

type fields = map[string]any

// fixture is a resource, and an issuer whose keys and clock the test controls.
type fixture struct {
	*Resource
	t        *testing.T
	clock    time.Time
	key      atomic.Pointer[jose.JSONWebKey]
	down     atomic.Bool
	requests atomic.Int32
}

func newKey(id string) *jose.JSONWebKey {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return &jose.JSONWebKey{Key: key, KeyID: id, Algorithm: string(jose.ES256)}
}

func newFixture(t *testing.T, env map[string]string) *fixture {
	f := &fixture{t: t, clock: time.Now()}
	f.key.Store(newKey("first"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.requests.Add(1)
		switch self := "http://" + r.Host; {
		case f.down.Load():
			w.WriteHeader(http.StatusBadGateway)
		case r.URL.Path == "/keys":
			writeJSON(w, http.StatusOK, fields{"keys": []any{fields{"kty": "of the future"}, f.key.Load().Public()}})
		default:
			writeJSON(w, http.StatusOK, issuerMetadata{Issuer: self, JWKS: self + "/keys", Authorization: self + "/login", Token: self + "/token"})
		}
	}))
	t.Cleanup(server.Close)
	table, err := grants.Load(`{"groups":{"staff":{"role":"reader"},"walled":{"deny":["a:b:*"]}}}`, "")
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]string{"MEMANTO_OIDC_ISSUER": server.URL, "MEMANTO_PUBLIC_URL": endpoint}
	maps.Copy(all, env)
	if f.Resource, err = New(configOf(all), table); err != nil {
		t.Fatal(err)
	}
	f.now = func() time.Time { return f.clock }
	return f
}

// sign returns a good token with some claims changed. A nil value removes its claim.
func (f *fixture) sign(key *jose.JSONWebKey, changes fields) string {
	all := fields{"iss": f.issuer.url, "aud": endpoint, "sub": "jdoe", "groups": []string{"staff"}, "exp": f.clock.Add(3 * time.Hour).Unix()}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil)
	if err != nil {
		f.t.Fatal(err)
	}
	token, err := jwt.Signed(signer).Claims(all).Serialize()
	if err != nil {
		f.t.Fatal(err)
	}
	return token
}

func (f *fixture) token(changes fields) string { return f.sign(f.key.Load(), changes) }

func (f *fixture) assertAccepted(token string) auth.Principal {
	f.t.Helper()
	p, err := f.Authenticate(f.t.Context(), token)
	if err != nil {
		f.t.Fatal(err)
	}
	return p
}

func (f *fixture) assertRejected(name, token string) {
	f.t.Helper()
	if p, err := f.Authenticate(f.t.Context(), token); !errors.Is(err, auth.ErrInvalidCredential) || p.Name != "" {
		f.t.Errorf("%s: got %+v, %v", name, p, err)
	}
}

func (f *fixture) badTokens() map[string]string {
	payload := strings.Split(f.token(nil), ".")[1]
	return map[string]string{
		"expired":          f.token(fields{"exp": f.clock.Add(-time.Minute).Unix()}),
		"never expires":    f.token(fields{"exp": nil}),
		"not valid yet":    f.token(fields{"nbf": f.clock.Add(time.Hour).Unix()}),
		"another audience": f.token(fields{"aud": "https://other.example.com/mcp"}),
		"no audience":      f.token(fields{"aud": nil}),
		"another issuer":   f.token(fields{"iss": "https://other.example.com"}),
		"no name":          f.token(fields{"sub": nil}),
		"a name of lines":  f.token(fields{"sub": "jdoe\nrole=admin"}),
		"unsigned":         base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + payload + ".",
		"an HMAC":          f.sign(&jose.JSONWebKey{Key: make([]byte, 32), KeyID: "first", Algorithm: string(jose.HS256)}, nil),
		"a stranger's key": f.sign(newKey("first"), nil),
		"an unknown key":   f.sign(newKey(rand.Text()), nil),
		"groups left out":  f.token(fields{"groups": nil, "_claim_names": fields{"groups": "src1"}}),
		"not a JWT":        "hello",
	}
}

func TestAuthenticate_ValidatesTokens(t *testing.T) {
	f := newFixture(t, nil)
	for _, groups := range []any{"staff", []string{"other", "staff"}} {
		if p := f.assertAccepted(f.token(fields{"groups": groups})); p.Name != "user:jdoe" || !p.HasPermission(auth.Read, "a") || p.HasPermission(auth.Write, "a") {
			t.Errorf("groups %v: got %+v", groups, p)
		}
	}
	if p := f.assertAccepted(f.token(fields{"groups": nil})); len(p.Grants) != 0 {
		t.Errorf("a user with no mapping got %+v", p)
	}
	before := f.requests.Load()
	for range 20 {
		for name, token := range f.badTokens() {
			f.assertRejected(name, token)
		}
	}
	if extra := f.requests.Load() - before; extra != 0 {
		t.Errorf("bad tokens caused %d requests to the issuer", extra)
	}
}

func TestAuthenticate_ValidatesCognitoTokens(t *testing.T) {
	f := newFixture(t, map[string]string{"MEMANTO_COGNITO_CLIENT_ID": "ours"})
	token := func(use, client string) string {
		return f.token(fields{"aud": nil, "groups": nil, "token_use": use, "client_id": client, "username": "asmith", "cognito:groups": []string{"staff"}})
	}
	if p := f.assertAccepted(token("access", "ours")); p.Name != "user:asmith" || !p.HasPermission(auth.Read, "a") {
		t.Errorf("got %+v", p)
	}
	f.assertRejected("an ID token", token("id", "ours"))
	f.assertRejected("another client of the pool", token("access", "theirs"))
}

func TestAuthenticate_FollowsKeyRotation(t *testing.T) {
	f := newFixture(t, nil)
	old := f.token(nil)
	f.assertAccepted(old)
	f.key.Store(newKey("second"))
	f.clock = f.clock.Add(refreshAfter)
	f.assertAccepted(f.token(nil))
	f.assertRejected("a withdrawn key", old)
}

func TestAuthenticate_UsesCachedKeysDuringOutage(t *testing.T) {
	f := newFixture(t, nil)
	token := f.token(nil)
	f.assertAccepted(token)
	f.down.Store(true)
	f.clock = f.clock.Add(staleLimit)
	f.assertAccepted(token)
	f.clock = f.clock.Add(refreshAfter)
	if _, err := f.Authenticate(t.Context(), token); err == nil || errors.Is(err, auth.ErrInvalidCredential) {
		t.Fatalf("got %v, expected an outage", err)
	}
	f.down.Store(false)
	f.clock = f.clock.Add(retryAfter)
	f.assertAccepted(token)
}
