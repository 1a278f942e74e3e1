package oauth

import (
	"context"
	"sync"
	"time"

	"golang.org/x/oauth2"
)

// renewalTTL is how long the result of a renewal is reused, until the browser has stored its new tokens.
const renewalTTL = 10 * time.Second

// Renew exchanges refresh for a new access token. A rejection by the issuer matches auth.ErrInvalidCredential.
// Concurrent renewals share one request, since an issuer may accept a refresh token only once, and revoke the session on reuse.
func (b *Browser) Renew(ctx context.Context, refresh string) (Tokens, error) {
	renewal, isShared := b.renewals.LoadOrStore(refresh, sync.OnceValues(func() (Tokens, error) {
		ctx, cfg, err := b.config(context.WithoutCancel(ctx))
		if err != nil {
			return Tokens{}, err
		}
		token, err := withClientAuth(cfg, cfg.TokenSource(ctx, &oauth2.Token{RefreshToken: refresh}).Token)
		return tokensOf(token, err, refresh, cfg.ClientSecret)
	}))
	tokens, err := renewal.(func() (Tokens, error))()
	if err != nil {
		b.renewals.Delete(refresh)
	} else if !isShared {
		time.AfterFunc(renewalTTL, func() { b.renewals.Delete(refresh) })
	}
	return tokens, err
}
