package memanto

// Code classifies an [Error]. A later release may add codes.
type Code string

// The error codes. A rejected call stores nothing, except that a write may have been stored after CodeUnavailable.
const (
	CodeInvalidArgument Code = "invalid_argument"
	CodeAgentNotFound   Code = "agent_not_found"
	CodeMemoryNotFound  Code = "memory_not_found"
	CodeTenantMismatch  Code = "tenant_mismatch"
	CodeForbidden       Code = "forbidden"
	CodeVersionConflict Code = "version_conflict"
	CodeWorkspaceClosed Code = "workspace_closed"
	CodeLegalHold       Code = "legal_hold"
	CodeLimitExceeded   Code = "limit_exceeded"
	// CodeUnavailable is a transient failure. It is safe to repeat the call.
	CodeUnavailable Code = "unavailable"
	// CodeInternal is a failure of the server that repeating the call will not cure.
	CodeInternal Code = "internal"
)

// Error is a rejected or failed call.
type Error struct {
	Code Code
	// Message says what to change. It may quote the request, so do not log it where memory text must not go.
	Message string

	cause error
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Unwrap returns the underlying error, such as context.Canceled.
func (e *Error) Unwrap() error { return e.cause }
