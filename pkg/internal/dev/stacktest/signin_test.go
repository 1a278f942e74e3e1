//go:build withtools || live

package stacktest_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/stacktest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

// reserveIssuer returns an issuer's URL, and a function that runs oidc-provider there and returns its signing key.
func reserveIssuer(t *testing.T) (url string, start func(settings args) jose.JSONWebKey) {
	addr := testenv.ReserveAddr(t)
	return "http://" + addr, func(settings args) jose.JSONWebKey {
		private, err := rsa.GenerateKey(rand.Reader, 2048)
		requireNoError(t, err)
		key := jose.JSONWebKey{Key: private, KeyID: "k1"}
		settings["url"], settings["key"] = "http://"+addr, key
		encoded, err := json.Marshal(settings)
		requireNoError(t, err)
		cmd := testenv.Command(t, "node", "testdata/issuer.mjs", string(encoded))
		requireNoError(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() })
		testenv.WaitForPort(t, addr)
		return key
	}
}

func startIssuer(t *testing.T, settings args) (string, jose.JSONWebKey) {
	url, start := reserveIssuer(t)
	return url, start(settings)
}

// signIn authenticates as login and creates the agent. It returns the tool result's text and the access token.
func signIn(t *testing.T, url, login string) (text, token string) {
	t.Helper()
	cmd := testenv.Command(t, "node", "testdata/signin.mjs", url, login, `{"name":"memanto_create_agent","arguments":{"agent_id":"`+agent+`"}}`)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	requireNoError(t, err)
	var result struct{ Text, Token string }
	requireNoError(t, json.Unmarshal(out, &result))
	return result.Text, result.Token
}

func getLastPrincipal(t *testing.T, stack *stacktest.Stack) string {
	t.Helper()
	head, err := openStore(stack).Head(t.Context(), agent)
	if err != nil || head == nil {
		t.Fatalf("nothing was written: %v", err)
	}
	return head.Principal
}

func TestOIDC(t *testing.T) {
	t.Parallel()
	issuer, key := startIssuer(t, args{})
	stack := stacktest.Start(t, stacktest.Options{Servers: 2, Settings: map[string]string{
		"auth": "oidc", "oidcIssuer": issuer, "oidcScopes": "memory",
		"grants": `{"groups":{"staff":{"role":"writer"},"walled":{"deny":["acme:matter-4711:*"]}}}`,
	}})
	_, headers, _ := sendRequest(t, http.MethodPost, stack.URL, ping)
	if got := headers.Get("X-Amzn-Remapped-WWW-Authenticate"); !strings.Contains(got, "/.well-known/oauth-protected-resource/mcp") {
		t.Errorf("the challenge is %q", got)
	}
	for _, login := range []string{"guest", "asmith+staff+walled"} {
		if text, _ := signIn(t, stack.URL, login); !strings.HasPrefix(text, "forbidden") {
			t.Errorf("%s: %s", login, text)
		}
	}
	_, token := signIn(t, stack.URL, "jdoe+staff")
	if got := getLastPrincipal(t, stack); got != "user:jdoe+staff" {
		t.Errorf("the audit row names %s", got)
	}

	// Each case changes one claim of a valid token and signs it again with the issuer's key.
	payload := strings.Split(token, ".")[1]
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, nil)
	requireNoError(t, err)
	changed := func(changes args) string {
		var claims args
		decoded, _ := base64.RawURLEncoding.DecodeString(payload)
		requireNoError(t, json.Unmarshal(decoded, &claims))
		maps.Copy(claims, changes)
		signed, err := jwt.Signed(signer).Claims(claims).Serialize()
		requireNoError(t, err)
		return signed
	}
	if got := getPingStatus(t, stack, changed(nil)); got != http.StatusOK {
		t.Fatalf("an unchanged token got %d", got)
	}
	for name, bad := range map[string]string{
		"expired":          changed(args{"exp": time.Now().Add(-time.Hour).Unix()}),
		"another audience": changed(args{"aud": "https://other.example.com/mcp"}),
		"another issuer":   changed(args{"iss": "https://other.example.com"}),
		"unsigned":         base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + payload + ".",
	} {
		if got := getPingStatus(t, stack, bad); got != http.StatusUnauthorized {
			t.Errorf("%s: got %d", name, got)
		}
	}
}

func TestServe_AuthenticatesWithOIDC(t *testing.T) {
	t.Parallel()
	sh, addr := newTerminal(t), testenv.ReserveAddr(t)
	console := "http://" + addr + "/console"
	issuer, _ := startIssuer(t, args{"client": "console", "generic": true, "callbacks": []string{console + "/callback"}})
	url := "http://" + addr + "/mcp"
	serve := exec.CommandContext(t.Context(), testenv.BuildBinary(t, "local/memanto-mcp"), "serve", "--addr", addr)
	serve.Env = testenv.Environ(append(sh.env, "MEMANTO_OIDC_ISSUER="+issuer, "MEMANTO_OIDC_SCOPES=memory", "MEMANTO_PUBLIC_URL="+url,
		"MEMANTO_CONSOLE=on", "MEMANTO_CONSOLE_CLIENT_ID=console",
		"MEMANTO_GRANTS="+sh.writeFile(`{"groups":{"staff":{"role":"writer"},"writer":{"role":"writer"}}}`))...)
	requireNoError(t, serve.Start())
	t.Cleanup(func() { _ = serve.Wait() })
	testenv.WaitForPort(t, addr)
	signIn(t, url, "jdoe+staff")
	sh.expectSuccess("user:jdoe+staff", "audit")
	runBrowserScenario(t, "once", console, issuer)
}

func TestCognito_AuthenticatesToolsAndConsole(t *testing.T) {
	t.Parallel()
	var issuer string
	stack := stacktest.Start(t, stacktest.Options{Servers: 2, Settings: map[string]string{"auth": "cognito", "console": "true"}, Issuer: func(client string, callbacks []string) string {
		issuer, _ = startIssuer(t, args{"client": client, "callbacks": callbacks})
		return issuer
	}})
	_, token := signIn(t, stack.URL, "jdoe+writer")
	if got := getLastPrincipal(t, stack); got != "user:jdoe" {
		t.Errorf("the audit row names %s", got)
	}
	e2e.HTTP(t, stack.URL, token).ExpectError("memanto_delete_agent", withAgentID(agent, nil), "forbidden")
	runBrowserScenario(t, "once", stack.Output("Console"), issuer)
	if strings.Contains(stack.ReadLogs(), token) {
		t.Error("a token reached the log")
	}
}
