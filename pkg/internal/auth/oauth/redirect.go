package oauth

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/weburl"
)

// anyLoopback is the allow list entry for any loopback address. Local hosts choose a new port for each sign-in (RFC 8252).
const anyLoopback = "loopback"

// allowList holds the permitted redirect URIs.
type allowList []string

func parseAllowList(setting string) (allowList, error) {
	entries := strings.Fields(setting)
	if len(entries) == 0 {
		return allowList{anyLoopback}, nil
	}
	for _, entry := range entries {
		u, err := url.Parse(entry)
		if err == nil && strings.HasPrefix(u.Scheme, "http") {
			_, err = weburl.Parse(entry)
		}
		if entry != anyLoopback && (err != nil || u.Scheme == "" || strings.ContainsAny(entry, "*#")) {
			return nil, fmt.Errorf("%q is not %q, an exact https address or an app's own scheme", entry, anyLoopback)
		}
	}
	return entries, nil
}

func (l allowList) allows(address string) bool {
	if u, err := weburl.Parse(address); err == nil && weburl.IsLoopback(u) && slices.Contains(l, anyLoopback) {
		return true
	}
	return address != anyLoopback && slices.Contains(l, address)
}
