// Package remote calls a provider's JSON API with timeouts, bounded retries and a circuit breaker. Create an [Endpoint] with
// [NewEndpoint]. Its errors are of type *[Failure], whose message is safe to show, and [CauseOf] classifies them.
package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/cenkalti/backoff/v5"
	"github.com/sony/gobreaker/v2"
)

const (
	maxAttempts      = 3
	attemptTimeout   = 2 * time.Minute // callers set shorter deadlines; a local model can be this slow
	initialDelay     = 100 * time.Millisecond
	maxDelay         = 10 * time.Second
	maxRetryAfter    = time.Hour
	breakerThreshold = 3
	breakerTimeout   = 3 * time.Second
	maxResponseBytes = 32 << 20
)

// Endpoint is one provider's API. It is safe for concurrent use.
type Endpoint struct {
	provider string
	base     string // without its query
	query    string // sent with every request, as Azure's api-version requires
	client   *http.Client
	breaker  *gobreaker.CircuitBreaker[struct{}]

	lastFailure atomic.Pointer[Failure] // returned while the breaker is open
	notBefore   atomic.Int64            // the end of a Retry-After, in Unix nanoseconds
}

// NewEndpoint returns a client for the API at baseURL. provider is the name used in errors.
func NewEndpoint(provider, baseURL string) (*Endpoint, error) {
	u, err := url.Parse(baseURL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return nil, errors.New("must be a URL that starts with https:// or http://")
	}
	query := u.RawQuery
	u.RawQuery, u.ForceQuery, u.Fragment = "", false, ""
	return &Endpoint{
		provider: provider,
		base:     strings.TrimRight(u.String(), "/"),
		query:    query,
		// Following a redirect would send the key and the text to a host that was not configured.
		client: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		breaker: gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
			Timeout:      breakerTimeout,
			ReadyToTrip:  func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= breakerThreshold },
			IsSuccessful: func(err error) bool { return !CauseOf(err).isTransient() },
			IsExcluded:   func(err error) bool { return errors.Is(err, context.Canceled) },
		}),
	}, nil
}

// Request is one API call. It must be idempotent.
type Request struct {
	Method string
	Path   string
	Header http.Header
	Body   any // sent as JSON unless nil
}

// Call sends req and decodes a successful reply into out, unless out is nil.
// Its error is a *Failure or context.Canceled.
func (e *Endpoint) Call(ctx context.Context, req Request, out any) error {
	var body []byte
	if req.Body != nil {
		var err error
		if body, err = json.Marshal(req.Body); err != nil {
			return fmt.Errorf("encode a request to %s: %w", e.provider, err)
		}
	}
	_, err := e.breaker.Execute(func() (struct{}, error) {
		return struct{}{}, e.retry(ctx, func() error { return e.attempt(ctx, req, body, out) })
	})
	if errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests) {
		return e.lastFailure.Load()
	}
	return err
}

// retry calls attempt until it succeeds or fails permanently. It never sleeps past the deadline, so that the caller gets the real
// cause instead of a timeout.
func (e *Endpoint) retry(ctx context.Context, attempt func() error) error {
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.Multiplier = initialDelay, 3
	var delay time.Duration
	for attemptCount := 1; ; attemptCount++ {
		delay = max(delay, time.Until(time.Unix(0, e.notBefore.Load())))
		if delay > 0 && !sleep(ctx, delay) {
			return e.lastFailure.Load()
		}
		err := attempt()
		failure, failed := errors.AsType[*Failure](err)
		if !failed || !failure.Cause.isTransient() {
			return err
		}
		e.lastFailure.Store(failure)
		if failure.retryAfter > 0 {
			e.notBefore.Store(time.Now().Add(min(failure.retryAfter, maxRetryAfter)).UnixNano())
		}
		if attemptCount == maxAttempts {
			return err
		}
		delay = delays.NextBackOff()
	}
}

// sleep waits for delay and returns true, unless that would leave no time for another attempt.
func sleep(ctx context.Context, delay time.Duration) bool {
	if deadline, ok := ctx.Deadline(); delay > maxDelay || ok && time.Until(deadline) < delay+initialDelay {
		return false
	}
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
		return false
	}
}

func (e *Endpoint) attempt(ctx context.Context, req Request, body []byte, out any) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	call, err := http.NewRequestWithContext(ctx, cmp.Or(req.Method, http.MethodPost), e.base+req.Path, bytes.NewReader(body))
	if err != nil {
		return &Failure{Provider: e.provider, Cause: Rejected}
	}
	call.URL.RawQuery = strings.Trim(e.query+"&"+call.URL.RawQuery, "&")
	if req.Header != nil {
		call.Header = req.Header.Clone()
	}
	call.Header.Set("Accept", "application/json")
	call.Header.Set("User-Agent", "memanto-mcp")
	if body != nil {
		call.Header.Set("Content-Type", "application/json")
	}
	resp, err := e.client.Do(call)
	if err != nil {
		return WrapTransportError(e.provider, err)
	}
	defer resp.Body.Close()
	responseBody, err := io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes))
	switch {
	case err != nil:
		return WrapTransportError(e.provider, err)
	case resp.StatusCode >= http.StatusMultipleChoices:
		return &Failure{
			Provider: e.provider, Cause: Classify(resp.StatusCode, responseBody), Status: resp.StatusCode,
			retryAfter: parseRetryAfter(resp.Header.Get("Retry-After")),
		}
	case out != nil && json.Unmarshal(responseBody, out) != nil:
		return &Failure{Provider: e.provider, Cause: MalformedResponse, Status: resp.StatusCode}
	}
	return nil
}

func parseRetryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	return 0
}
