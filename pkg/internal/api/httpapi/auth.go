package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// Authenticator returns a request's principal. It returns auth.ErrInvalidCredential for a credential that it does not recognize, and
// any other error if it cannot check.
type Authenticator func(*http.Request) (auth.Principal, error)

// authenticate returns the principal from the first authenticator that accepts r. One that fails affects only callers that
// no other accepts.
func authenticate(authenticators []Authenticator, r *http.Request) (auth.Principal, error) {
	failure := auth.ErrInvalidCredential
	for _, identify := range authenticators {
		p, err := identify(r)
		if err == nil {
			return p, nil
		}
		hasDetail := errors.Unwrap(err) != nil && errors.Is(failure, auth.ErrInvalidCredential)
		if hasDetail || !errors.Is(err, auth.ErrInvalidCredential) {
			failure = err
		}
	}
	return auth.Principal{}, failure
}

// Bearer returns a request's bearer token, or "".
func Bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(strings.TrimSpace(r.Header.Get("Authorization")), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// AdminToken accepts the one token that current returns. An empty token matches nothing.
func AdminToken(current func(context.Context) (string, error)) Authenticator {
	return func(r *http.Request) (auth.Principal, error) {
		given := Bearer(r)
		if given == "" {
			return auth.Principal{}, auth.ErrInvalidCredential
		}
		token, err := current(r.Context())
		if err != nil || !auth.SameSecret(given, token) {
			return auth.Principal{}, cmp.Or(err, auth.ErrInvalidCredential)
		}
		return auth.Administrator("token:admin"), nil
	}
}

// APIKeys accepts the keys in the admin ledger.
func APIKeys(keys *service.Service) Authenticator {
	return func(r *http.Request) (auth.Principal, error) {
		if secret := Bearer(r); strings.HasPrefix(secret, auth.KeyPrefix) {
			return keys.Identify(r.Context(), secret)
		}
		return auth.Principal{}, auth.ErrInvalidCredential
	}
}

var errForeignHost = errors.New("without credentials, this server accepts only a loopback Host header")

// Loopback accepts any request as p until the first API key is created. It is for a server that listens only on loopback,
// and checks Host to prevent DNS rebinding.
func Loopback(keys *service.Service, p auth.Principal) Authenticator {
	return func(r *http.Request) (auth.Principal, error) {
		if hasKeys, err := keys.HasKeys(r.Context()); hasKeys || err != nil {
			return auth.Principal{}, cmp.Or(err, auth.ErrInvalidCredential)
		}
		if !IsLoopback(r.Host) {
			return auth.Principal{}, errForeignHost
		}
		return p, nil
	}
}

// IsLoopback reports whether address, with or without a port, is a loopback host.
func IsLoopback(address string) bool {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	ip, err := netip.ParseAddr(strings.Trim(address, "[]"))
	return strings.EqualFold(address, "localhost") || err == nil && ip.IsLoopback()
}
