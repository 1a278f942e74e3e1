package service

import (
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// MaxOffset is the maximum of the offset argument. It exceeds any agent's size, and prevents overflow when a limit is added.
const MaxOffset = 1 << 28

// CheckRange returns an invalid_argument error for the argument name unless low <= value <= high.
func CheckRange(name string, value, low, high int) error {
	if value < low || value > high {
		return apierror.Invalid("%s is %d. Pass an integer from %d to %d.", name, value, low, high)
	}
	return nil
}

// ParseLimit returns the limit argument given, or defaultValue if it is nil. It returns an error outside 1 to maxLimit.
func ParseLimit(given *int, defaultValue, maxLimit int) (int, error) {
	if given == nil {
		return defaultValue, nil
	}
	return *given, CheckRange("limit", *given, 1, maxLimit)
}
