package auth

import (
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// IsNamed reports whether the user input typed refers to the principal recorded.
// It ignores case, and the kind is optional: rita matches both user:rita and key:rita.
func IsNamed(recorded, typed string) bool {
	recorded, typed = memory.FoldCase(recorded), memory.FoldCase(strings.TrimSpace(typed))
	_, bare, _ := strings.Cut(recorded, ":")
	return typed != "" && (recorded == typed || bare == typed)
}
