package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/oauth2"
)

// Browser is the OAuth client for pages that the endpoint serves itself. It uses PKCE, and stores no session.
type Browser struct {
	*Resource
	client   Client
	callback string
	renewals sync.Map
}

// Client is the console's registration at the issuer. Only ID is required.
type Client struct {
	ID string
	// Scopes overrides the scopes that hosts request. Audience is for an issuer that ignores the resource parameter.
	Scopes   []string
	Audience string
	Secret   func(context.Context) (string, error)
}

// Tokens holds the tokens that a browser stores between requests. Refresh may be empty.
type Tokens struct{ Access, Refresh string }

// Browser returns a client whose redirect URI has path. With Cognito it uses the pool's client, and client.ID is optional.
func (r *Resource) Browser(client Client, path string) (*Browser, error) {
	if client.ID = cmp.Or(r.cognitoClient, client.ID); client.ID == "" {
		return nil, fmt.Errorf("MEMANTO_CONSOLE_CLIENT_ID is not set. Register a client with the redirect address %s", r.origin+path)
	}
	if len(client.Scopes) == 0 {
		client.Scopes = r.scopes
	}
	if len(client.Scopes) == 0 {
		client.Scopes = []string{"openid"}
	}
	return &Browser{Resource: r, client: client, callback: r.origin + path}, nil
}

func (b *Browser) config(ctx context.Context) (context.Context, *oauth2.Config, error) {
	issuer, err := b.issuer.getMetadata(ctx, b.now())
	if err != nil {
		return ctx, nil, err
	}
	cfg := &oauth2.Config{
		ClientID: b.client.ID, RedirectURL: b.callback, Scopes: b.client.Scopes,
		Endpoint: oauth2.Endpoint{AuthURL: issuer.Authorization, TokenURL: issuer.Token, AuthStyle: oauth2.AuthStyleInParams},
	}
	if b.client.Secret != nil {
		cfg.ClientSecret, err = b.client.Secret(ctx)
	}
	return context.WithValue(ctx, oauth2.HTTPClient, httpClient), cfg, err
}

// withClientAuth calls request with the client secret in the body, and retries with it in the header after invalid_client.
// The library's auto-detection would retry after any error, and so hide its cause.
func withClientAuth(cfg *oauth2.Config, request func() (*oauth2.Token, error)) (*oauth2.Token, error) {
	token, err := request()
	if cfg.ClientSecret != "" && hasErrorCode(err, "invalid_client") {
		cfg.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
		return request()
	}
	return token, err
}

func hasErrorCode(err error, code string) bool {
	oauthErr, ok := errors.AsType[*oauth2.RetrieveError](err)
	return ok && oauthErr.ErrorCode == code
}

// withAudience appends the option that requests the endpoint as the token's audience, as an MCP host does.
// Cognito's tokens have no audience.
func (b *Browser) withAudience(options ...oauth2.AuthCodeOption) []oauth2.AuthCodeOption {
	if b.cognitoClient != "" {
		return options
	}
	if b.client.Audience != "" {
		return append(options, oauth2.SetAuthURLParam("audience", b.client.Audience))
	}
	return append(options, oauth2.SetAuthURLParam("resource", b.url))
}

// Begin returns the issuer's sign-in URL, and the PKCE verifier for Finish.
// It always prompts for credentials, since the issuer's own session would otherwise undo a sign-out.
func (b *Browser) Begin(ctx context.Context, state string) (address, verifier string, err error) {
	_, cfg, err := b.config(ctx)
	if err != nil {
		return "", "", err
	}
	verifier = oauth2.GenerateVerifier()
	return cfg.AuthCodeURL(state, b.withAudience(oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("prompt", "login"))...), verifier, nil
}

// Finish exchanges an authorization code for tokens. A rejection by the issuer matches auth.ErrInvalidCredential.
func (b *Browser) Finish(ctx context.Context, code, verifier string) (Tokens, error) {
	ctx, cfg, err := b.config(ctx)
	if err != nil {
		return Tokens{}, err
	}
	token, err := withClientAuth(cfg, func() (*oauth2.Token, error) {
		return cfg.Exchange(ctx, code, b.withAudience(oauth2.VerifierOption(verifier))...)
	})
	return tokensOf(token, err, code, verifier, cfg.ClientSecret)
}

// tokensOf converts a token response. An error includes the issuer's reason, with secrets redacted.
func tokensOf(token *oauth2.Token, err error, secrets ...string) (Tokens, error) {
	if oauthErr, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if oauthErr.Response.StatusCode >= 500 {
			return Tokens{}, fmt.Errorf("the issuer answered %s", oauthErr.Response.Status)
		}
		reason := oauthErr.ErrorCode + ": " + oauthErr.ErrorDescription
		for _, secret := range slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" }) {
			reason = strings.ReplaceAll(reason, secret, "…")
		}
		return Tokens{}, NewCredentialError("the issuer answered %.300q", reason)
	}
	if err != nil {
		return Tokens{}, err
	}
	return Tokens{Access: token.AccessToken, Refresh: token.RefreshToken}, nil
}

// Revoke revokes the refresh token refresh, if the issuer has a revocation endpoint.
func (b *Browser) Revoke(ctx context.Context, refresh string) error {
	b.renewals.Clear()
	issuer, err := b.issuer.getMetadata(ctx, b.now())
	if err != nil || issuer.Revocation == "" {
		return err
	}
	_, cfg, err := b.config(ctx)
	if err != nil {
		return err
	}
	form := url.Values{"token": {refresh}, "client_id": {cfg.ClientID}}
	if cfg.ClientSecret != "" {
		form.Set("client_secret", cfg.ClientSecret)
	}
	resp, err := httpClient.PostForm(issuer.Revocation, form)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("the issuer answered %s", resp.Status)
	}
	return nil
}
