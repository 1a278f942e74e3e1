// Package pagination encodes a position in a paged result as an opaque cursor, and decodes it.
package pagination

import (
	"encoding/base64"

	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// ErrInvalidCursor is returned for a cursor that is malformed or belongs to another operation.
var ErrInvalidCursor = apierror.Invalid("cursor is not the next_cursor of a page of this operation. Pass that unchanged, or start again without it.")

// Encode returns the cursor for position, which must be a struct of ids and numbers.
func Encode(position any) string {
	encoded, _ := json.Marshal(position, json.OmitZeroStructFields(true), json.Deterministic(true)) // cannot fail for such a struct
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// Decode returns the position in cursor, or the zero position if cursor is empty.
func Decode[Position any](cursor string) (position Position, _ error) {
	if cursor == "" {
		return position, nil
	}
	decoded, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || json.Unmarshal(decoded, &position, json.RejectUnknownMembers(true)) != nil {
		return position, ErrInvalidCursor
	}
	return position, nil
}
