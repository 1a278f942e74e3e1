package api

import (
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// PlainPath is the URL prefix of plain HTTP. An operation's name follows it, without Prefix.
const PlainPath = "/v1/"

// ErrorResponse is the body of every error response over plain HTTP.
type ErrorResponse struct {
	Error struct {
		Code    apierror.Code `json:"code"`
		Message string        `json:"message"`
		// Hint is advice that names the tools.
		Hint string `json:"hint,omitempty"`
	} `json:"error"`
}

// EncodeError returns e as a JSON error response, without its cause.
func EncodeError(e *apierror.Error) []byte {
	var f ErrorResponse
	f.Error.Code, f.Error.Message, f.Error.Hint = e.Code, e.Message, e.ForModel
	encoded, _ := json.Marshal(f, jsontext.AllowInvalidUTF8(true)) // cannot fail
	return encoded
}

// HTTPStatus returns the HTTP status for the error code.
func HTTPStatus(code apierror.Code) int {
	switch code {
	case apierror.InvalidArgument:
		return http.StatusBadRequest
	case apierror.Forbidden, apierror.TenantMismatch:
		return http.StatusForbidden
	case apierror.AgentNotFound, apierror.MemoryNotFound:
		return http.StatusNotFound
	case apierror.VersionConflict, apierror.LegalHold, apierror.WorkspaceClosed:
		return http.StatusConflict
	case apierror.LimitExceeded:
		return http.StatusRequestEntityTooLarge
	case apierror.Internal:
		return http.StatusInternalServerError
	default:
		return http.StatusServiceUnavailable
	}
}
