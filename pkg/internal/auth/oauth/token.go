package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	json "github.com/go-json-experiment/json/v1"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
)

const (
	clockSkew    = 30 * time.Second
	maxNameBytes = 255
)

// algorithms are all asymmetric: with "none" or an HMAC, anyone could sign.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// claims holds a token's claims, whose names partly depend on settings.
type claims map[string]json.RawMessage

func (c claims) getString(name string) (value string) {
	_ = json.Unmarshal(c[name], &value)
	return value
}

// isOmitted reports whether the claim name was omitted from the token, as with OpenID Connect's distributed claims.
func (c claims) isOmitted(name string) bool {
	var distributed map[string]string
	_ = json.Unmarshal(c["_claim_names"], &distributed)
	return distributed[name] != "" || c[name] == nil && c["hasgroups"] != nil
}

// credentialError is an auth.ErrInvalidCredential with a reason for the log.
type credentialError string

func (r credentialError) Error() string { return string(r) }
func (r credentialError) Unwrap() error { return auth.ErrInvalidCredential }

// NewCredentialError returns an error that matches auth.ErrInvalidCredential and has the formatted reason.
func NewCredentialError(format string, arguments ...any) error {
	return credentialError(fmt.Sprintf(format, arguments...))
}

func rejectToken(format string, arguments ...any) (auth.Principal, error) {
	return auth.Principal{}, NewCredentialError(format, arguments...)
}

// Authenticate validates the access token bearer, and returns its user. An invalid token gives auth.ErrInvalidCredential.
// Any other error means that the issuer was unreachable.
func (r *Resource) Authenticate(ctx context.Context, bearer string) (auth.Principal, error) {
	if bearer == "" || strings.HasPrefix(bearer, auth.KeyPrefix) {
		return auth.Principal{}, auth.ErrInvalidCredential
	}
	token, err := jwt.ParseSigned(bearer, algorithms)
	if err != nil {
		return rejectToken("the token is opaque, and not a signed JWT. An issuer returns an opaque token when the request has no audience")
	}
	now := r.now()
	issuer, err := r.issuer.getMetadata(ctx, now)
	if err != nil {
		return auth.Principal{}, err
	}
	var standard jwt.Claims
	var all claims
	if !verifySignature(token, issuer.keys, &standard, &all) {
		return rejectToken("no key of the issuer signed the token")
	}
	expected := jwt.Expected{Issuer: r.issuer.url, AnyAudience: jwt.Audience{r.audience}, Time: now}
	nameClaim, groupsClaim := "sub", "groups"
	if r.cognitoClient != "" {
		// Cognito's access tokens have no audience. The client exists for this endpoint alone.
		expected.AnyAudience, nameClaim, groupsClaim = nil, "username", "cognito:groups"
		if all.getString("token_use") != "access" || all.getString("client_id") != r.cognitoClient {
			return rejectToken("the token is not an access token for this endpoint")
		}
	}
	if standard.Expiry == nil {
		return rejectToken("the token has no expiry")
	}
	switch err := standard.ValidateWithLeeway(expected, clockSkew); {
	case errors.Is(err, jwt.ErrInvalidAudience):
		return rejectToken("the token's audience is %.200q, and not %q. Set MEMANTO_OIDC_AUDIENCE, or the audience at the issuer",
			[]string(standard.Audience), r.audience)
	case errors.Is(err, jwt.ErrInvalidIssuer):
		return rejectToken("the token's issuer is %.200q, and not %q", standard.Issuer, r.issuer.url)
	case err != nil:
		return rejectToken("%v", err)
	}
	nameClaim, groupsClaim = cmp.Or(r.grants.NameClaim, nameClaim), cmp.Or(r.grants.GroupsClaim, groupsClaim)
	name := all.getString(nameClaim)
	if name == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return rejectToken("the token's %s claim cannot serve as a name", nameClaim)
	}
	// An issuer omits the groups if there are too many. Without them, the user would have neither their grants nor their walls.
	if all.isOmitted(groupsClaim) {
		return rejectToken("the issuer left the person's groups out of the token, since they are too many. Have it send only those of the grants")
	}
	var groups jwt.Audience // like aud, one string or a list
	_ = json.Unmarshal(all[groupsClaim], &groups)
	return r.grants.User(name, groups), nil
}

func verifySignature(token *jwt.JSONWebToken, keys []jose.JSONWebKey, targets ...any) bool {
	header := token.Headers[0]
	for _, key := range keys {
		isCandidate := (header.KeyID == "" || header.KeyID == key.KeyID) && (key.Algorithm == "" || key.Algorithm == header.Algorithm)
		if isCandidate && token.Claims(key.Key, targets...) == nil {
			return true
		}
	}
	return false
}
