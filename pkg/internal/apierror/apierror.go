// Package apierror defines the errors that API callers see. Each has a Code that a caller can act on.
// New and Invalid create one, and From converts any other error without exposing its cause.
package apierror

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// Code is the first word of every error that a tool returns.
type Code string

// The codes of the public contract.
const (
	InvalidArgument Code = "invalid_argument"
	AgentNotFound   Code = "agent_not_found"
	MemoryNotFound  Code = "memory_not_found"
	TenantMismatch  Code = "tenant_mismatch"
	Forbidden       Code = "forbidden"
	VersionConflict Code = "version_conflict"
	LegalHold       Code = "legal_hold"
	WorkspaceClosed Code = "workspace_closed"
	LimitExceeded   Code = "limit_exceeded"
	Unavailable     Code = "unavailable"
	Internal        Code = "internal"
)

// Error is an error that is safe to return to a caller.
type Error struct {
	Code Code
	// Message may quote the caller's input, so it goes to the caller and never to a log.
	Message string
	// ForModel is advice that names MCP tools. The command and the console substitute their own, based on Code.
	ForModel string
	// Kind, if set, distinguishes errors with the same Code through errors.Is.
	Kind error
	// Cause may name infrastructure, so it goes to the log and never to a remote caller.
	Cause error
}

func (e *Error) Error() string {
	return strings.TrimSpace(string(e.Code) + ": " + e.Message + " " + e.ForModel)
}

func (e *Error) Unwrap() error { return e.Cause }

// Is reports whether e.Kind matches kind.
func (e *Error) Is(kind error) bool { return errors.Is(e.Kind, kind) }

// New returns an *Error with code. The message should name the argument and say how to fix the call.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// NewWithAdvice is like New, and also sets ForModel.
func NewWithAdvice(code Code, forModel, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), ForModel: forModel}
}

// Invalid returns an *Error with the code InvalidArgument.
func Invalid(format string, args ...any) error { return New(InvalidArgument, format, args...) }

// WithPrefix returns a copy of From(err) whose message is prefixed with location.
func WithPrefix(location string, err error) error {
	prefixed := *From(err)
	prefixed.Message = location + ": " + prefixed.Message
	return &prefixed
}

// From converts err to an *Error. A store failure or a timeout is Unavailable, and any unexpected error is Internal.
func From(err error) *Error {
	if apiErr, ok := errors.AsType[*Error](err); ok {
		return apiErr
	}
	message := "the store could not be used. Try again shortly; repeating a write is safe."
	switch {
	case errors.Is(err, ledger.ErrFull):
		message = "the store's disk is full or rejects writes. Trying again will not help until disk space is freed."
	case errors.Is(err, ledger.ErrStandby):
		message = "the database is read-only just now, as during a failover. Try again shortly; repeating a write is safe."
	case errors.Is(err, ledger.ErrReadOnly):
		message = "the store is read-only with these permissions. Trying again will not help."
	case errors.Is(err, ledger.ErrReplaced):
		message = "the store's file was replaced or removed while this program had it open. Restart the program, and then try again."
	case errors.Is(err, ledger.ErrLocked):
		message = "another program has the store locked. Try again once it has finished; repeating a write is safe."
	case !isTransient(err):
		return &Error{Code: Internal, Message: internalMessage, Cause: err}
	}
	return &Error{Code: Unavailable, Message: message, Cause: err}
}

const internalMessage = "the server failed unexpectedly, and repeating the call will not help. " +
	"If the call was a write, it may have been stored. Report this to the operator; the server's log has the cause."

// awsOperationError is implemented by every error that an AWS SDK client returns.
type awsOperationError interface {
	error
	Service() string
	Operation() string
}

// isTransient reports whether err is a timeout, a lost race, or a failure of the network, the OS or the store.
func isTransient(err error) bool {
	_, isNetwork := errors.AsType[net.Error](err) // includes syscall.Errno and context.DeadlineExceeded
	_, isAWS := errors.AsType[awsOperationError](err)
	return isNetwork || isAWS ||
		errors.Is(err, context.Canceled) || errors.Is(err, ledger.ErrUnavailable) || errors.Is(err, ledger.ErrConflict)
}
