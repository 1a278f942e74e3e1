// Package console serves the web console: [NewLocal] for one user on loopback, and [Hosted] for users who sign in with OAuth.
//
// It reads and writes only through the operation registry, so a user has exactly the permissions of their credential. The pages load
// no external resources, and work without their one script. The table in pages.go maps each page to its permissions, loader and form
// handler; its template in pages/ has the same name.
package console

import (
	"errors"
	"net/http"
	"path"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// session is the authenticated client and settings for one request.
type session struct {
	call api.Client
	// location names the store or endpoint.
	location string
	// hosted is true if the user can sign out. maxReply, if set, limits a download, in bytes.
	hosted   bool
	maxReply int
}

// withSecurityHeaders adds security headers, serves the static files, and rejects cross-origin form posts.
func withSecurityHeaders(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy",
			"default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		r.Body = http.MaxBytesReader(w, r.Body, api.MaxMessageBytes)
		if name := path.Base(r.URL.Path); name == "style.css" || name == "once.js" {
			http.ServeFileFS(w, r, files, "pages/"+name)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusSeeOther)
}

// serve handles an authenticated request for the page called name.
func (s session) serve(w http.ResponseWriter, r *http.Request, name string) {
	v := &requestContext{session: s, ctx: r.Context(), Page: page{Title: "Console"}}
	requested := v.Page
	if i := slices.IndexFunc(pages, func(p page) bool { return p.Name == name }); i >= 0 {
		requested = pages[i]
	}
	posted := r.Method == http.MethodPost && requested.handleForm != nil
	if err := v.initialize(r); err != nil {
		v.Page.Name, v.Failed = requested.Name, posted
		v.renderWithError(w, "notice", err)
		return
	}
	menu := listPermittedPages(v.User, topMenu|firmMenu)
	switch {
	case len(menu) == 0:
		v.renderWithError(w, "notice", apierror.New(apierror.Forbidden, "You are signed in, but have no role here. An administrator can give you one."))
	case name == homePageName && menu[0].Name != homePageName:
		redirect(w, "./"+menu[0].Name)
	case requested.Name == "" || r.Method != http.MethodGet && !posted:
		v.renderWithError(w, "notice", apierror.New(apierror.MemoryNotFound, "There is no such page."))
	case !v.User.hasAllPermissions(requested.permissions):
		v.renderWithError(w, "notice", apierror.New(apierror.Forbidden, "%s", userMessages[apierror.Forbidden]))
	default:
		v.Page = requested
		v.handlePage(w, posted)
	}
}

// handlePage runs the page's form handler and loader, and renders it. A POST is answered with the page, so that no message is passed
// in a URL.
func (v *requestContext) handlePage(w http.ResponseWriter, posted bool) {
	var actErr, loadErr error
	v.cancelled = posted && v.Get("cancel") != ""
	if posted && !v.cancelled {
		actErr = v.Page.handleForm(v)
		v.Failed = actErr != nil
	}
	v.resolveMatter()
	if v.Page.load != nil && v.download == nil {
		v.Data, loadErr = v.Page.load(v)
	}
	// A form error takes precedence over a load error, and a quarantine makes its own page forbidden.
	if actErr != nil || posted && loadErr != nil && apierror.From(loadErr).Code == apierror.Forbidden {
		loadErr = nil
	}
	err := errors.Join(actErr, loadErr)
	if err == nil && v.download != nil {
		if err = v.sendDownload(w); err == nil {
			return
		}
	}
	if path.Ext(v.Page.Name) != "" {
		v.renderWithError(w, "notice", err)
		return
	}
	v.renderWithError(w, v.Page.Name, err)
}
