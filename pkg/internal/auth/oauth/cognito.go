package oauth

import (
	"encoding/base64"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

// The Cognito facade adds what MCP hosts need to a user pool: RFC 8414 metadata, redirects to a loopback port chosen at sign-in, and a
// registration that, unlike Cognito's own, adds no client to the pool. It is stateless and issues no tokens.
// Every host shares the pool's one public client, and PKCE runs end to end between the host and Cognito.

// cognitoScope is the only scope that the pool's client may ask for.
const cognitoScope = "openid"

// callbackPath is the only redirect URI that is registered with Cognito.
const callbackPath = "/oauth/callback"

const maxFormBytes = 64 << 10

var grantTypes = []string{"authorization_code", "refresh_token"}

func (r *Resource) cognitoRoutes() map[string]http.Handler {
	metadata := jsonHandler(struct {
		Issuer        string   `json:"issuer"`
		Authorization string   `json:"authorization_endpoint"`
		Token         string   `json:"token_endpoint"`
		Registration  string   `json:"registration_endpoint"`
		Revocation    string   `json:"revocation_endpoint"`
		Responses     []string `json:"response_types_supported"`
		Grants        []string `json:"grant_types_supported"`
		Challenges    []string `json:"code_challenge_methods_supported"`
		AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`
		RevokeMethods []string `json:"revocation_endpoint_auth_methods_supported"`
		NamesIssuer   bool     `json:"authorization_response_iss_parameter_supported"`
	}{
		r.origin, r.origin + "/oauth/authorize", r.origin + "/oauth/token", r.origin + "/oauth/register", r.origin + "/oauth/revoke",
		[]string{"code"}, grantTypes, []string{"S256"}, []string{"none"}, []string{"none"}, true,
	})
	return map[string]http.Handler{
		"GET /.well-known/oauth-authorization-server": metadata,

		"POST /oauth/register": http.HandlerFunc(r.register),
		"GET /oauth/authorize": http.HandlerFunc(r.authorize),
		"GET " + callbackPath:  http.HandlerFunc(r.callback),
		"POST /oauth/token":    http.HandlerFunc(r.exchange),
		"POST /oauth/revoke":   http.HandlerFunc(r.revokeToken),
	}
}

func writeError(w http.ResponseWriter, status int, code, description string) {
	writeJSON(w, status, map[string]string{"error": code, "error_description": description})
}

func writeRedirectError(w http.ResponseWriter, code string) {
	writeError(w, http.StatusBadRequest, code, "This redirect address is not allowed. The stack's operator can add it to redirectUris.")
}

func writeUpstreamError(w http.ResponseWriter, err error) {
	slog.Error("sign-in failed", "error", err)
	writeError(w, http.StatusServiceUnavailable, "temporarily_unavailable", "Cognito could not be reached. Try again shortly.")
}

func (r *Resource) register(w http.ResponseWriter, req *http.Request) {
	var request struct {
		Redirects []string `json:"redirect_uris"`
	}
	if json.NewDecoder(io.LimitReader(req.Body, maxFormBytes)).Decode(&request) != nil {
		writeError(w, http.StatusBadRequest, "invalid_client_metadata", "The body must be a JSON object with redirect_uris.")
		return
	}
	// Some hosts list a hosted fallback beside their loopback address, so one allowed address is enough.
	var allowed []string
	for _, address := range request.Redirects {
		if r.redirects.allows(address) {
			allowed = append(allowed, address)
		}
	}
	if allowed == nil {
		writeRedirectError(w, "invalid_redirect_uri")
		return
	}
	writeJSON(w, http.StatusCreated, struct {
		Client     string   `json:"client_id"`
		Redirects  []string `json:"redirect_uris"`
		Grants     []string `json:"grant_types"`
		Responses  []string `json:"response_types"`
		AuthMethod string   `json:"token_endpoint_auth_method"`
	}{r.cognitoClient, allowed, grantTypes, []string{"code"}, "none"})
}

func (r *Resource) authorize(w http.ResponseWriter, req *http.Request) {
	q := req.URL.Query()
	switch {
	case !r.redirects.allows(q.Get("redirect_uri")):
		writeRedirectError(w, "invalid_request")
		return
	case q.Get("client_id") != r.cognitoClient:
		writeError(w, http.StatusBadRequest, "invalid_client", "This client is unknown. Remove the server from the host and add it again.")
		return
	case q.Get("response_type") != "code" || q.Get("code_challenge_method") != "S256" || q.Get("code_challenge") == "":
		writeError(w, http.StatusBadRequest, "invalid_request", "Only the authorization code flow with PKCE (S256) is supported.")
		return
	case q.Has("resource") && q.Get("resource") != r.url:
		writeError(w, http.StatusBadRequest, "invalid_target", "The only resource here is "+r.url+".")
		return
	}
	pool, err := r.issuer.getMetadata(req.Context(), r.now())
	if err != nil {
		writeUpstreamError(w, err)
		return
	}
	// The state carries the host's redirect URI. It needs no signature, because the callback validates it again.
	returnParams := url.Values{"to": {q.Get("redirect_uri")}, "state": q["state"]}
	redirect(w, pool.Authorization, url.Values{
		"response_type":         {"code"},
		"client_id":             {r.cognitoClient},
		"redirect_uri":          {r.origin + callbackPath},
		"scope":                 {cognitoScope},
		"code_challenge":        {q.Get("code_challenge")},
		"code_challenge_method": {"S256"},
		"state":                 {base64.RawURLEncoding.EncodeToString([]byte(returnParams.Encode()))},
		// Hosts share a client, so an earlier sign-in must not silently admit another host.
		"prompt": {"login"},
	})
}

func (r *Resource) callback(w http.ResponseWriter, req *http.Request) {
	q := req.URL.Query()
	state, _ := base64.RawURLEncoding.DecodeString(q.Get("state"))
	returnParams, _ := url.ParseQuery(string(state))
	if !r.redirects.allows(returnParams.Get("to")) {
		writeRedirectError(w, "invalid_request")
		return
	}
	redirect(w, returnParams.Get("to"), url.Values{
		"code": q["code"], "error": q["error"], "error_description": q["error_description"], "state": returnParams["state"], "iss": {r.origin},
	})
}

func redirect(w http.ResponseWriter, address string, params url.Values) {
	separator := "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	w.Header().Set("Location", address+separator+params.Encode())
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusFound)
}

// exchange relays a token request with the redirect address that Cognito saw.
func (r *Resource) exchange(w http.ResponseWriter, req *http.Request) {
	req.Body = http.MaxBytesReader(w, req.Body, maxFormBytes)
	grant := req.PostFormValue("grant_type")
	form := url.Values{"grant_type": {grant}, "client_id": {r.cognitoClient}}
	switch grant {
	case "authorization_code":
		// Without a verifier, a code from a sign-in that skipped PKCE would be accepted.
		if req.PostFormValue("code_verifier") == "" {
			writeError(w, http.StatusBadRequest, "invalid_request", "code_verifier is required.")
			return
		}
		form["code"], form["code_verifier"] = req.PostForm["code"], req.PostForm["code_verifier"]
		form.Set("redirect_uri", r.origin+callbackPath)
	case "refresh_token":
		form["refresh_token"] = req.PostForm["refresh_token"]
	default:
		writeError(w, http.StatusBadRequest, "unsupported_grant_type", "grant_type must be authorization_code or refresh_token.")
		return
	}
	pool, err := r.issuer.getMetadata(req.Context(), r.now())
	if err != nil {
		writeUpstreamError(w, err)
		return
	}
	resp, err := httpClient.PostForm(pool.Token, form)
	if err != nil {
		writeUpstreamError(w, err)
		return
	}
	defer resp.Body.Close()
	var tokens map[string]json.RawMessage
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxDocumentBytes)).Decode(&tokens); err != nil {
		writeUpstreamError(w, err)
		return
	}
	// An ID token names Cognito as its issuer, and a strict host expects this facade.
	delete(tokens, "id_token")
	writeJSON(w, resp.StatusCode, tokens)
}

// revokeToken relays an RFC 7009 request to Cognito, and returns Cognito's status and error code.
func (r *Resource) revokeToken(w http.ResponseWriter, req *http.Request) {
	req.Body = http.MaxBytesReader(w, req.Body, maxFormBytes)
	token := req.PostFormValue("token")
	if token == "" {
		writeError(w, http.StatusBadRequest, "invalid_request", "token is required.")
		return
	}
	pool, err := r.issuer.getMetadata(req.Context(), r.now())
	if err == nil && pool.Revocation == "" {
		err = errors.New("the user pool's metadata has no revocation_endpoint")
	}
	if err != nil {
		writeUpstreamError(w, err)
		return
	}
	resp, err := httpClient.PostForm(pool.Revocation, url.Values{"token": {token}, "client_id": {r.cognitoClient}})
	if err != nil {
		writeUpstreamError(w, err)
		return
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK {
		w.WriteHeader(http.StatusOK)
		return
	}
	var failure struct {
		Code string `json:"error"`
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxDocumentBytes)).Decode(&failure); err != nil {
		writeUpstreamError(w, err)
		return
	}
	writeError(w, resp.StatusCode, failure.Code, "Cognito did not revoke the token. It revokes refresh tokens only.")
}
