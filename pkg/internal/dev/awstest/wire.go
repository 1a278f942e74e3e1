package awstest

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Tester is the caller name for a test's own setup and inspection. The proxy neither records its requests nor injects faults
// into them.
const Tester = "tester"

// Call is one request to AWS.
type Call struct {
	Caller    string // the access key id
	Service   string // the signing name, such as "dynamodb"
	Operation string // such as "Query"; for a REST service, the HTTP method
	Path      string
	Body      []byte
}

// Fault intercepts a request. send forwards the request to moto and returns its response.
type Fault func(call Call, send func() Reply) Reply

// Reply is an HTTP response. The zero value drops the connection.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// NewErrorReply returns an error response of AWS's JSON protocol. extra contains further JSON members, each with a leading
// comma.
func NewErrorReply(status int, code, extra string) Reply {
	return Reply{
		Status: status,
		Header: http.Header{"Content-Type": {"application/x-amz-json-1.0"}},
		Body:   fmt.Appendf(nil, `{"__type":%q,"message":"injected by the test"%s}`, code, extra),
	}
}

// Proxy records the requests to a moto server, and can inject faults.
type Proxy struct {
	URL string

	motoURL string
	// motoLock serializes requests. Moto rolls back a failed transaction by restoring whole tables, which would undo a
	// concurrent write.
	motoLock sync.Mutex

	mu    sync.Mutex
	calls []Call
	fault Fault
}

func newProxy(t testing.TB, moto string) *Proxy {
	w := &Proxy{motoURL: moto}
	server := httptest.NewServer(http.HandlerFunc(w.serve))
	t.Cleanup(server.Close)
	w.URL = server.URL
	return w
}

// InjectFault routes all later requests through fault. nil removes the fault.
func (w *Proxy) InjectFault(fault Fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fault = fault
}

// Calls returns every call so far.
func (w *Proxy) Calls() []Call {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.calls)
}

// ClearCalls deletes the recorded requests.
func (w *Proxy) ClearCalls() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = nil
}

// RecordOperations runs action and returns the operations that service received meanwhile.
func (w *Proxy) RecordOperations(service string, action func()) []string {
	start := len(w.Calls())
	action()
	var operations []string
	for _, call := range w.Calls()[start:] {
		if call.Service == service {
			operations = append(operations, call.Operation)
		}
	}
	return operations
}

var credentialScope = regexp.MustCompile(`Credential=([^/]+)/[^/]+/[^/]+/([^/]+)/`)

func (w *Proxy) serve(rw http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	call := Call{Operation: r.Method, Path: r.URL.RequestURI(), Body: body}
	if scope := credentialScope.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil {
		call.Caller, call.Service = scope[1], scope[2]
	}
	if _, operation, ok := strings.Cut(r.Header.Get("X-Amz-Target"), "."); ok {
		call.Operation = operation
	}
	fault := Fault(func(_ Call, send func() Reply) Reply { return send() })
	if call.Caller != Tester {
		w.mu.Lock()
		w.calls = append(w.calls, call)
		if w.fault != nil {
			fault = w.fault
		}
		w.mu.Unlock()
	}
	reply := fault(call, func() Reply { return w.send(r, body) })
	if reply.Status == 0 {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(rw.Header(), reply.Header)
	// A fault may have edited the body.
	rw.Header().Set("Content-Length", strconv.Itoa(len(reply.Body)))
	rw.Header().Set("X-Amz-Crc32", strconv.FormatUint(uint64(crc32.ChecksumIEEE(reply.Body)), 10))
	rw.WriteHeader(reply.Status)
	_, _ = rw.Write(reply.Body)
}

func (w *Proxy) send(r *http.Request, body []byte) Reply {
	w.motoLock.Lock()
	defer w.motoLock.Unlock()
	// Like AWS, moto completes a request after its client has disconnected.
	forward, err := http.NewRequestWithContext(context.WithoutCancel(r.Context()), r.Method, w.motoURL+r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return Reply{}
	}
	forward.Header = r.Header.Clone()
	resp, err := http.DefaultTransport.RoundTrip(forward)
	if err != nil {
		return Reply{}
	}
	defer resp.Body.Close()
	responseBody, _ := io.ReadAll(resp.Body)
	return Reply{Status: resp.StatusCode, Header: resp.Header, Body: responseBody}
}
