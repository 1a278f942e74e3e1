// Package weburl checks URLs that credentials are sent to.
package weburl

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
)

// Parse accepts an https URL, or an http URL on loopback. Its error never quotes raw, which could contain a password.
func Parse(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("must be a URL that starts with https://, or with http:// for localhost")
	case u.User != nil || u.Fragment != "":
		return nil, errors.New("must not contain a user name, password or #fragment")
	case u.Scheme == "http" && !IsLoopback(u):
		return nil, errors.New("must use https: plain http is accepted only for localhost")
	}
	return u, nil
}

// IsLoopback reports whether the host of u is localhost or a loopback address.
func IsLoopback(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || addr.IsLoopback()
}

// NoRedirect is an http.Client.CheckRedirect function that returns the redirect response instead of following it.
func NoRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
