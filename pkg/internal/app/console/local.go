package console

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/httpapi"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
)

// Local is the console for one user on loopback.
type Local struct {
	http.Handler
	session
	// Browsers send a cookie to every port of a host, so its path is also a secret.
	ticket, path, secret string
	redeemed             atomic.Bool
}

const localCookie = "memanto_console"

// NewLocal returns a console on call that rejects every request until Link is opened. location names the store or endpoint.
func NewLocal(call api.Client, location string) *Local {
	c := &Local{session: session{call: call, location: location}, ticket: rand.Text(), path: "/" + rand.Text() + "/", secret: rand.Text()}
	c.Handler = withSecurityHeaders(http.HandlerFunc(c.servePage))
	return c
}

// Link returns the path that signs in one browser. Only that browser can reuse it.
func (c *Local) Link() string { return c.path + "enter?ticket=" + c.ticket }

func (c *Local) servePage(w http.ResponseWriter, r *http.Request) {
	if !httpapi.IsLoopback(r.Host) {
		http.Error(w, "The console answers only on loopback.", http.StatusForbidden)
		return
	}
	name, inside := strings.CutPrefix(r.URL.Path, c.path)
	cookie, err := r.Cookie(localCookie)
	signedIn := inside && err == nil && auth.SameSecret(cookie.Value, c.secret)
	switch {
	case signedIn && name == "enter":
		redirect(w, c.path+homePageName)
	case signedIn:
		c.serve(w, r, cmp.Or(name, homePageName))
	case name == "enter" && r.Method == http.MethodGet && auth.SameSecret(r.FormValue("ticket"), c.ticket) && !c.redeemed.Swap(true):
		http.SetCookie(w, &http.Cookie{Name: localCookie, Value: c.secret, Path: c.path, HttpOnly: true, SameSite: http.SameSiteLaxMode})
		redirect(w, c.path+homePageName)
	default:
		(&requestContext{}).render(w, http.StatusForbidden, "locked")
	}
}
