// Package moorchehtest provides a fake Moorcheh server for tests. It enforces the documented limits. Start it with [New], and use
// [Server.Set] to delay indexing or inject faults.
package moorchehtest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

// Key is the API key that a new server accepts.
const Key = "stand-in-key"

// Fault is a failure mode that applies to every request.
type Fault string

// The failure modes.
const (
	Healthy       Fault = ""
	Hanging       Fault = "hanging"
	Down          Fault = "down"
	RateLimiting  Fault = "rate-limiting"
	RejectingKey  Fault = "rejecting the key"
	OutOfQuota    Fault = "out of quota"
	ProxyNotFound Fault = "unrouted" // a proxy's 404 for a server that it cannot find
	EmptyResponse Fault = "vacuous"  // another service's 200, with an empty object
)

// Behaviour holds the settings that a test may change while the server runs.
type Behaviour struct {
	Key           string
	Fault         Fault
	OnPremises    bool // fetches and deletes under /items, and not under /documents
	PauseIndexing bool // uploads stay queued; otherwise they are indexed before the next request
	MaxNamespaces int
	RejectText    string // an upload with a text that contains this gets 400
	DropNext      int    // this many uploads or deletes skip their last document and return 207

	Rewrite func([]Result) []Result // alters each search's results
	Answer  func(prompt string) string
}

// Request is a recorded request.
type Request struct {
	Method, Target, Key, ContentType, Body string
}

// Server is a running fake Moorcheh server.
type Server struct {
	// URL is the value for MOORCHEH_BASE_URL.
	URL string

	mu         sync.Mutex
	behaviour  Behaviour
	namespaces map[string]map[string]Document
	queue      []Document
	requests   []Request
	routes     *http.ServeMux
	closing    chan struct{}
}

// New starts a server on loopback that stops with the test.
func New(t testing.TB) *Server {
	s := &Server{
		behaviour:  Behaviour{Key: Key, MaxNamespaces: 5},
		namespaces: map[string]map[string]Document{},
		routes:     http.NewServeMux(),
		closing:    make(chan struct{}),
	}
	for pattern, handle := range map[string]func(*http.Request) response{
		"POST /v1/namespaces":                                 s.createNamespace,
		"GET /v1/namespaces":                                  s.listNamespaces,
		"DELETE /v1/namespaces/{name}":                        s.deleteNamespace,
		"POST /v1/namespaces/{name}/documents":                s.upload,
		"POST /v1/namespaces/{name}/{route}/get":              s.get,
		"POST /v1/namespaces/{name}/{route}/delete":           s.delete,
		"GET /v1/namespaces/{name}/documents/fetch-text-data": s.list,
		"POST /v1/search":                                     s.search,
		"POST /v1/answer":                                     s.answer,
	} {
		s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.indexQueued()
			if name := r.PathValue("name"); name != "" && s.namespaces[name] == nil {
				errorResponse(http.StatusNotFound, "Namespace not found").write(w)
				return
			}
			if route := r.PathValue("route"); route != "" && route != s.routeByID() {
				http.NotFound(w, r)
				return
			}
			handle(r).write(w)
		})
	}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		close(s.closing)
		server.Close()
	})
	s.URL = server.URL + "/v1"
	return s
}

func (s *Server) routeByID() string {
	if s.behaviour.OnPremises {
		return "items"
	}
	return "documents"
}

// Set calls change on the server's Behaviour, under its lock.
func (s *Server) Set(change func(*Behaviour)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.behaviour)
}

// Requests returns every request received so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	request := Request{r.Method, r.URL.RequestURI(), r.Header.Get("X-Api-Key"), r.Header.Get("Content-Type"), string(body)}
	s.mu.Lock()
	s.requests = append(s.requests, request)
	behaviour := s.behaviour
	s.mu.Unlock()

	switch {
	case behaviour.Fault == Hanging:
		s.hang(r)
		errorResponse(http.StatusGatewayTimeout, "Endpoint request timed out").write(w)
	case behaviour.Fault == Down:
		errorResponse(http.StatusServiceUnavailable, "Service unavailable").write(w)
	case behaviour.Fault == ProxyNotFound:
		http.NotFound(w, r)
	case behaviour.Fault == EmptyResponse:
		response{http.StatusOK, object{}}.write(w)
	case behaviour.Fault == RateLimiting:
		w.Header().Set("Retry-After", "1")
		errorResponse(http.StatusTooManyRequests, "Too many requests").write(w)
	case behaviour.Fault == RejectingKey, request.Key != behaviour.Key:
		errorResponse(http.StatusUnauthorized, "Invalid API key").write(w)
	case behaviour.Fault == OutOfQuota:
		errorResponse(http.StatusForbidden, "API request limit reached for this plan").write(w)
	default:
		s.routes.ServeHTTP(w, r)
	}
}

// hang blocks until the client cancels r or the fault is cleared.
func (s *Server) hang(r *http.Request) {
	for hanging := true; hanging; {
		select {
		case <-r.Context().Done():
			return
		case <-s.closing:
			return
		case <-time.After(20 * time.Millisecond):
			s.Set(func(b *Behaviour) { hanging = b.Fault == Hanging })
		}
	}
}

// object is a JSON response object.
type object map[string]any

type response struct {
	status int
	body   object
}

func errorResponse(status int, message string) response {
	return response{status, object{"error": http.StatusText(status), "message": message}}
}

func (r response) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(r.body)
}

// decodeStrict decodes the body of r into target, and reports success. It rejects unknown keys, so that a misspelling fails a test.
func decodeStrict(r *http.Request, target any) bool {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	return decoder.Decode(target) == nil
}
