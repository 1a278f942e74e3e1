package oauth

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/oauth2"
)

// CheckConfig validates the issuer's metadata, and returns a message that says what its tokens must contain.
func (r *Resource) CheckConfig(ctx context.Context) (string, error) {
	issuer, err := r.issuer.getMetadata(ctx, r.now())
	switch {
	case err != nil:
		return "", err
	case issuer.Authorization == "" || issuer.Token == "":
		return "", errors.New("the issuer's metadata has no authorization_endpoint or no token_endpoint, so sign-in is impossible")
	case issuer.Challenges != nil && !slices.Contains(issuer.Challenges, "S256"):
		return "", errors.New("the issuer does not offer PKCE with S256, which hosts need")
	case len(r.grants.Groups()) == 0:
		return "", errors.New("MEMANTO_GRANTS has no groups, so no signed-in user has a role")
	}
	found := fmt.Sprintf("%s publishes its keys", r.issuer.url)
	if r.cognitoClient == "" {
		found += fmt.Sprintf(". Only a sign-in can show that its tokens have the audience %s, and groups", r.audience)
	}
	return found, nil
}

// CheckConfig validates the client's credentials by exchanging an invalid code. The issuer rejects a wrong client before it rejects the code.
func (b *Browser) CheckConfig(ctx context.Context) error {
	ctx, cfg, err := b.config(ctx)
	if err != nil {
		return err
	}
	token, err := withClientAuth(cfg, func() (*oauth2.Token, error) {
		return cfg.Exchange(ctx, "none", oauth2.VerifierOption(oauth2.GenerateVerifier()))
	})
	if hasErrorCode(err, "invalid_grant") {
		return nil
	}
	_, err = tokensOf(token, err, cfg.ClientSecret)
	return err
}
