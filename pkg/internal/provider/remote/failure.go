package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Cause classifies a provider failure. Its value completes a sentence that starts with the provider's name.
type Cause string

// The causes that callers distinguish.
const (
	Timeout           Cause = "did not answer in time"
	Unreachable       Cause = "could not be reached"
	Unavailable       Cause = "is failing"
	RateLimited       Cause = "is rate-limiting requests"
	KeyRejected       Cause = "rejected the credentials"
	OverQuota         Cause = "reports that the plan's quota is used up"
	NotFound          Cause = "does not know the requested resource"
	Conflict          Cause = "reported a conflict"
	InProgress        Cause = "is still indexing an upload"
	Rejected          Cause = "refused the request"
	Truncated         Cause = "stopped before the end of its reply"
	MalformedResponse Cause = "sent a reply that could not be understood"
)

// Failure is a failed call. Its message never quotes the request or the response, which may contain memory text, so it is safe to log
// and to show.
type Failure struct {
	Provider string
	Cause    Cause
	Status   int // the HTTP status, or 0 if none arrived
	// Reason is a safe paraphrase of the provider's error, with how to fix it.
	Reason string
	// Verbatim is the provider's own message. Show it only for a request that contained no memory text.
	Verbatim string

	retryAfter time.Duration
}

func (f *Failure) Error() string {
	switch {
	case f.Status == 0:
		return f.Provider + " " + string(f.Cause)
	case f.Reason == "":
		return fmt.Sprintf("%s %s (HTTP %d)", f.Provider, f.Cause, f.Status)
	}
	return fmt.Sprintf("%s %s (HTTP %d, %s)", f.Provider, f.Cause, f.Status, f.Reason)
}

// CauseOf returns the cause of a failed call, or "" for any other error.
func CauseOf(err error) Cause {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f.Cause
	}
	return ""
}

// isTransient reports whether a retry of the same call may succeed.
func (c Cause) isTransient() bool {
	return c == Timeout || c == Unreachable || c == Unavailable || c == RateLimited
}

// Classify returns the cause of an error response. Providers report an exhausted plan under several statuses, so body is searched for
// keywords.
func Classify(status int, body []byte) Cause {
	body = bytes.ToLower(body)
	contains := func(word string) bool { return bytes.Contains(body, []byte(word)) }
	switch {
	case contains("upload_in_progress"):
		return InProgress
	case status == http.StatusPaymentRequired,
		status == http.StatusTooManyRequests && contains("quota"),
		(status == http.StatusForbidden || status == http.StatusConflict) && (contains("quota") || contains("limit")):
		return OverQuota
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return KeyRejected
	case status == http.StatusTooManyRequests:
		return RateLimited
	case status == http.StatusNotFound:
		return NotFound
	case status == http.StatusConflict:
		return Conflict
	case status == http.StatusRequestTimeout:
		return Timeout
	case status >= http.StatusInternalServerError:
		return Unavailable
	}
	return Rejected
}

// WrapTransportError converts err, from a call that got no response, to a Failure. Cancellation is returned as context.Canceled, since
// it is not the provider's failure.
func WrapTransportError(provider string, err error) error {
	switch {
	case errors.Is(err, context.Canceled):
		return context.Canceled
	case errors.Is(err, context.DeadlineExceeded):
		return &Failure{Provider: provider, Cause: Timeout}
	}
	return &Failure{Provider: provider, Cause: Unreachable}
}
