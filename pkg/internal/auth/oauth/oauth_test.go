package oauth

import (
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth/grants"
)

func TestChallenge_ListsScopes(t *testing.T) {
	const metadata = `Bearer resource_metadata="https://memory.example.com/.well-known/oauth-protected-resource/mcp"`
	for _, c := range []struct{ scopes, cognitoClient, want string }{
		{want: metadata},
		{scopes: "openid api://memory/use", want: metadata + `, scope="openid api://memory/use"`},
		{cognitoClient: "hosts", want: metadata + `, scope="openid"`},
	} {
		env := map[string]string{
			"MEMANTO_OIDC_ISSUER":       "https://login.example.com",
			"MEMANTO_PUBLIC_URL":        "https://memory.example.com/mcp",
			"MEMANTO_OIDC_SCOPES":       c.scopes,
			"MEMANTO_COGNITO_CLIENT_ID": c.cognitoClient,
		}
		resource, err := New(configOf(env), grants.Table{})
		if err != nil {
			t.Fatal(err)
		}
		if actual := resource.Challenge(nil); actual != c.want {
			t.Errorf("got %s, expected %s", actual, c.want)
		}
	}
}

func configOf(env map[string]string) Config {
	return Config{
		Issuer: env["MEMANTO_OIDC_ISSUER"], Audience: env["MEMANTO_OIDC_AUDIENCE"], Scopes: env["MEMANTO_OIDC_SCOPES"],
		PublicURL: env["MEMANTO_PUBLIC_URL"], RedirectURIs: env["MEMANTO_REDIRECT_URIS"], CognitoClientID: env["MEMANTO_COGNITO_CLIENT_ID"],
	}
}
