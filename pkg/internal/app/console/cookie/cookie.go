// Package cookie stores OAuth tokens in secure cookies, within the size limits of browsers and gateways.
package cookie

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// Chunked is the name of a value that is split across numbered cookies, since a browser drops a cookie over 4 KB. With the
// prefix __Host-, a browser accepts it only from the same host, over TLS.
type Chunked string

func (c Chunked) chunkName(n int) string { return string(c) + strconv.Itoa(n) }

// Read returns the concatenation of the chunks of c in r.
func (c Chunked) Read(r *http.Request) (value string) {
	for n := 0; ; n++ {
		part, err := r.Cookie(c.chunkName(n))
		if err != nil {
			return value
		}
		value += part.Value
	}
}

// Write stores value in session cookies, and deletes the chunks in r that are no longer needed.
func (c Chunked) Write(w http.ResponseWriter, r *http.Request, value string) {
	for n := 0; value != "" || len(r.CookiesNamed(c.chunkName(n))) > 0; n++ {
		size := min(len(value), maxChunkBytes)
		Set(w, c.chunkName(n), value[:size], 0)
		value = value[size:]
	}
}

// Set sets the secure cookie name to value for seconds, or for the session if that is 0. An empty value deletes the cookie.
func Set(w http.ResponseWriter, name, value string, seconds int) {
	if value == "" {
		seconds = -1
	}
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, MaxAge: seconds, Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}

const maxChunkBytes = 3900

// CompressJWT compresses the claims of token, a verified JWT. This about halves a list of groups.
func CompressJWT(token string) string {
	parts := strings.Split(token, ".")
	claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestCompression)
	_, _ = w.Write(claims) // writing to a buffer cannot fail
	_ = w.Close()
	parts[1] = base64.RawURLEncoding.EncodeToString(packed.Bytes())
	return strings.Join(parts, ".")
}

// DecompressJWT reverses CompressJWT. Any other input yields a token that fails verification.
func DecompressJWT(compressed string) string {
	const maxClaimsBytes = 64 << 10
	parts := strings.Split(compressed, ".")
	if len(parts) != 3 {
		return ""
	}
	packed, _ := base64.RawURLEncoding.DecodeString(parts[1])
	claims, _ := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), maxClaimsBytes))
	parts[1] = base64.RawURLEncoding.EncodeToString(claims)
	return strings.Join(parts, ".")
}
