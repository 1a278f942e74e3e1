package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/httpapi"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/cookie"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth/oauth"
)

// The URL paths of the hosted console and of its OAuth callback.
const (
	Path         = "/console"
	CallbackPath = Path + "/callback"
)

const (
	accessCookie  cookie.Chunked = "__Host-memanto-access"
	refreshCookie cookie.Chunked = "__Host-memanto-refresh"
	// flowPrefix is the name prefix of each sign-in flow's cookie, so that two tabs can sign in concurrently.
	flowPrefix = "__Host-memanto-flow-"
	// maxTokenBytes limits both tokens together. API Gateway allows 10,240 bytes for the request line and all headers.
	maxTokenBytes = 8000
)

// Hosted is the console for users who sign in with OAuth. All session state is in their cookies.
type Hosted struct {
	Dispatcher *api.Dispatcher
	Browser    *oauth.Browser
	Limiter    *httpapi.Limiter
	// RequestID, if set, returns the platform's id for a request. MaxReply, if set, limits a download, in bytes.
	RequestID func(*http.Request) string
	MaxReply  int
}

// Routes returns the handlers, keyed by http.ServeMux pattern.
func (h *Hosted) Routes() map[string]http.Handler {
	toHome := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { redirect(w, Path+"/"+homePageName) })
	return map[string]http.Handler{
		"GET " + Path:                toHome,
		"GET " + Path + "/{$}":       toHome,
		"GET " + Path + "/sign-in":   withSecurityHeaders(http.HandlerFunc(h.signIn)),
		"GET " + CallbackPath:        withSecurityHeaders(http.HandlerFunc(h.finishSignIn)),
		"POST " + Path + "/sign-out": withSecurityHeaders(http.HandlerFunc(h.signOut)),
		Path + "/{page}":             withSecurityHeaders(http.HandlerFunc(h.servePage)),
	}
}

func (h *Hosted) servePage(w http.ResponseWriter, r *http.Request) {
	principal, err := h.authenticate(w, r)
	if errors.Is(err, auth.ErrInvalidCredential) && refreshCookie.Read(r) != "" && !r.URL.Query().Has(retryParam) {
		redirectToRetry(w, r)
		return
	} else if errors.Is(err, auth.ErrInvalidCredential) {
		renderSignIn(w, http.StatusUnauthorized, r.PathValue("page")+"?"+r.URL.RawQuery, lostFormNotes(r)...)
		return
	} else if err != nil {
		renderIssuerError(w, err)
		return
	}
	if h.Limiter.Wait(principal.UniqueName(), time.Now()) > 0 {
		http.Error(w, "Too many requests. Wait a few seconds, then reload.", http.StatusTooManyRequests)
		return
	}
	caller := auth.Caller{Principal: principal, RequestID: api.NewRequestID(), Conversation: "console"}
	if h.RequestID != nil {
		caller.RequestID = cmp.Or(h.RequestID(r), caller.RequestID)
	}
	call := func(ctx context.Context, name string, arguments []byte) ([]byte, error) {
		return h.Dispatcher.Call(ctx, caller, name, arguments)
	}
	session{call: call, location: h.Dispatcher.Service.Tenant, hosted: true, maxReply: h.MaxReply}.serve(w, r, r.PathValue("page"))
}

func lostFormNotes(r *http.Request) []notification {
	if r.Method != http.MethodPost {
		return nil
	}
	return []notification{{"bad", "Your sign-in has ended, so nothing was done."}}
}

// retryParam is the query parameter that marks a request redirected by redirectToRetry.
const retryParam = "again"

// redirectToRetry handles a rejected token refresh. Another tab may just have used the refresh token at another server, and the
// redirected request will carry that tab's new cookies.
func redirectToRetry(w http.ResponseWriter, r *http.Request) {
	time.Sleep(time.Second)
	query := r.URL.Query()
	query.Set(retryParam, "")
	w.Header().Set("Location", Path+"/"+url.PathEscape(r.PathValue("page"))+"?"+query.Encode())
	w.WriteHeader(http.StatusTemporaryRedirect)
}

// authenticate returns the principal of r, refreshing an expired access token. A failure leaves the cookies, which may be newer than
// r.
func (h *Hosted) authenticate(w http.ResponseWriter, r *http.Request) (auth.Principal, error) {
	principal, err := h.Browser.Authenticate(r.Context(), cookie.DecompressJWT(accessCookie.Read(r)))
	refresh := refreshCookie.Read(r)
	if !errors.Is(err, auth.ErrInvalidCredential) || refresh == "" {
		return principal, err
	}
	tokens, err := h.Browser.Renew(r.Context(), refresh)
	if err == nil {
		principal, err = h.storeTokens(w, r, tokens)
	}
	if errors.Is(err, auth.ErrInvalidCredential) {
		slog.Warn("a sign-in to the console was not renewed", "error", err)
	}
	return principal, err
}

// storeTokens verifies tokens and stores them in cookies. If both exceed maxTokenBytes it drops the refresh token, and the session
// lasts as long as the access token.
func (h *Hosted) storeTokens(w http.ResponseWriter, r *http.Request, tokens oauth.Tokens) (auth.Principal, error) {
	principal, err := h.Browser.Authenticate(r.Context(), tokens.Access)
	if err != nil {
		return principal, err
	}
	access := cookie.CompressJWT(tokens.Access)
	if len(access) > maxTokenBytes {
		return auth.Principal{}, oauth.NewCredentialError("the token of %s is too large for a cookie: it has too many groups. "+
			"Have the issuer send only those of the grants", principal.Name)
	}
	if len(access)+len(tokens.Refresh) > maxTokenBytes {
		tokens.Refresh = ""
	}
	accessCookie.Write(w, r, access)
	refreshCookie.Write(w, r, tokens.Refresh)
	return principal, nil
}

// signIn starts the OAuth flow. The PKCE verifier is stored in a cookie that the state names, which binds the code to this browser.
func (h *Hosted) signIn(w http.ResponseWriter, r *http.Request) {
	const maxFlows, flowSeconds = 4, 30 * 60
	id := rand.Text()
	targetURL, verifier, err := h.Browser.Begin(r.Context(), id+"."+base64.RawURLEncoding.EncodeToString([]byte(sanitizeReturnPage(r.FormValue("to")))))
	if err != nil {
		renderIssuerError(w, err)
		return
	}
	flows := slices.DeleteFunc(r.Cookies(), func(c *http.Cookie) bool { return !strings.HasPrefix(c.Name, flowPrefix) })
	for _, oldest := range flows[:max(0, len(flows)+1-maxFlows)] {
		cookie.Set(w, oldest.Name, "", 0)
	}
	cookie.Set(w, flowPrefix+id, verifier, flowSeconds)
	redirect(w, targetURL)
}

// sanitizeReturnPage returns target if it is a console page, and otherwise the home page, to prevent an open redirect.
func sanitizeReturnPage(target string) string {
	const maxURLBytes = 400
	name, query, _ := strings.Cut(target, "?")
	if len(target) > maxURLBytes || !slices.ContainsFunc(pages, func(p page) bool { return p.Name == name }) {
		return homePageName
	}
	values, _ := url.ParseQuery(query)
	return name + "?" + values.Encode()
}

func (h *Hosted) finishSignIn(w http.ResponseWriter, r *http.Request) {
	id, encoded, _ := strings.Cut(r.FormValue("state"), ".")
	decoded, _ := base64.RawURLEncoding.DecodeString(encoded)
	target := sanitizeReturnPage(string(decoded))
	flow, err := r.Cookie(flowPrefix + id)
	if err != nil {
		renderSignIn(w, http.StatusUnauthorized, target, notification{"bad", "The sign-in took too long, or began in another browser."})
		return
	}
	cookie.Set(w, flow.Name, "", 0)
	err = h.exchangeCode(w, r, flow.Value)
	switch {
	case errors.Is(err, auth.ErrInvalidCredential):
		slog.Warn("a sign-in to the console was refused", "error", err)
		renderSignIn(w, http.StatusUnauthorized, target, notification{"bad", "The sign-in was not accepted. If it fails again, the server's log says why."})
	case err != nil:
		renderIssuerError(w, err)
	default:
		redirect(w, Path+"/"+target)
	}
}

func (h *Hosted) exchangeCode(w http.ResponseWriter, r *http.Request, verifier string) error {
	if r.FormValue("code") == "" {
		return oauth.NewCredentialError("the issuer answered %.300q", r.FormValue("error")+": "+r.FormValue("error_description"))
	}
	tokens, err := h.Browser.Finish(r.Context(), r.FormValue("code"), verifier)
	if err == nil {
		_, err = h.storeTokens(w, r, tokens)
	}
	return err
}

func (h *Hosted) signOut(w http.ResponseWriter, r *http.Request) {
	if refresh := refreshCookie.Read(r); refresh != "" {
		if err := h.Browser.Revoke(r.Context(), refresh); err != nil {
			slog.Warn("a refresh token was not revoked", "error", err)
		}
	}
	accessCookie.Write(w, r, "")
	refreshCookie.Write(w, r, "")
	renderSignIn(w, http.StatusOK, "", notification{"good", "You are signed out."})
}

func renderSignIn(w http.ResponseWriter, status int, target string, notes ...notification) {
	(&requestContext{Notes: notes, Data: format.Link("sign-in", "to", target)}).render(w, status, "signin")
}

func renderIssuerError(w http.ResponseWriter, err error) {
	slog.Error("sign-in failed", "error", err)
	renderSignIn(w, http.StatusServiceUnavailable, "", notification{"bad", "The sign-in service could not be reached. Try again shortly."})
}
