package remote

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type response struct {
	status           int
	body, retryAfter string
}

// fakeTransport returns its responses in order and then repeats the last. Status 0 blocks until the request is cancelled.
type fakeTransport struct {
	responses []response
	calls     int
}

func (s *fakeTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	next := s.responses[min(s.calls, len(s.responses)-1)]
	s.calls++
	if next.status == 0 {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	header := http.Header{"Retry-After": {next.retryAfter}, "Location": {"/elsewhere"}}
	return &http.Response{StatusCode: next.status, Header: header, Body: io.NopCloser(strings.NewReader(next.body))}, nil
}

func newFakeEndpoint(t *testing.T, responses ...response) (call func() error, transport *fakeTransport) {
	t.Helper()
	endpoint, err := NewEndpoint("Vendor", "http://127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	transport = &fakeTransport{responses: responses}
	endpoint.client.Transport = transport
	return func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		return endpoint.Call(ctx, Request{Path: "/"}, &struct{}{})
	}, transport
}

var success = response{status: 200, body: "{}"}

func TestCall_ClassifiesFailuresAndRetriesTransientOnes(t *testing.T) {
	for _, c := range []struct {
		reply response
		cause Cause
		calls int
	}{
		{response{}, Timeout, 1},
		{response{status: 503, body: "secret"}, Unavailable, 3},
		{response{status: 429}, RateLimited, 3},
		{response{status: 429, retryAfter: "60"}, RateLimited, 1},
		{response{status: 429, body: "insufficient_quota"}, OverQuota, 1},
		{response{status: 403, body: "Namespace limit reached"}, OverQuota, 1},
		{response{status: 403}, KeyRejected, 1},
		{response{status: 400, body: "secret is too short"}, Rejected, 1},
		{response{status: 307}, Rejected, 1},
		{response{status: 200, body: "<html>secret"}, MalformedResponse, 1},
	} {
		t.Run(fmt.Sprint(c.reply.status, " ", c.cause), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				call, transport := newFakeEndpoint(t, c.reply)
				err := call()
				if CauseOf(err) != c.cause || transport.calls != c.calls || strings.Contains(err.Error(), "secret") {
					t.Errorf("%+v: got %q after %d calls, expected %q after %d", c.reply, err, transport.calls, c.cause, c.calls)
				}
			})
		})
	}
}

func TestCall_AppliesRetryAfterToLaterCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call, transport := newFakeEndpoint(t, response{status: 429, retryAfter: "60"}, success)
		_ = call()
		if err := call(); CauseOf(err) != RateLimited || transport.calls != 1 {
			t.Fatalf("within the pause: %v after %d calls", err, transport.calls)
		}
		time.Sleep(58 * time.Second)
		start := time.Now()
		if err := call(); err != nil || time.Since(start) != 2*time.Second {
			t.Fatalf("at the end of the pause: %v after %v", err, time.Since(start))
		}
	})
}

func TestCall_BreakerOpensWithLastCauseAndCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call, transport := newFakeEndpoint(t, response{}, response{}, response{}, success)
		for range breakerThreshold + 2 {
			if err := call(); CauseOf(err) != Timeout {
				t.Fatalf("got %v", err)
			}
		}
		if transport.calls != breakerThreshold {
			t.Fatalf("an open breaker let calls through: %d", transport.calls)
		}
		time.Sleep(breakerTimeout + time.Second)
		if err := call(); err != nil {
			t.Fatal(err)
		}
	})
}
