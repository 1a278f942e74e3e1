package memory

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

const maxAgentIDChars = 200

// Scope is a normalised agent id, or a prefix of one followed by "*".
type Scope string

// Everything is the scope of every agent.
const Everything Scope = "*"

// ParseScope normalises an agent id whose last segment may be "*".
func ParseScope(raw string) (Scope, error) {
	if len(raw) > 8*maxAgentIDChars {
		return "", errLongID
	}
	segments := strings.Split(raw, ":")
	if len(segments) > 3 {
		return "", apierror.Invalid("agent_id has %d segments. Use <tenant>:<workspace>:<actor>, such as acme:matter-4711:user-jdoe.", len(segments))
	}
	for i, segment := range segments {
		segment = FoldCase(segment)
		segments[i] = segment
		switch invalidIndex := strings.IndexFunc(segment, isInvalidIDRune); {
		case segment == "*" && i == len(segments)-1:
		case segment == "":
			return "", apierror.Invalid("agent_id has an empty segment. Use <tenant>:<workspace>:<actor>, such as acme:matter-4711:user-jdoe.")
		case invalidIndex >= 0:
			r, _ := utf8.DecodeRuneInString(segment[invalidIndex:])
			return "", apierror.Invalid("agent_id contains %q. Each segment accepts letters, digits and ._@+- only.", r)
		}
	}
	id := strings.Join(segments, ":")
	if utf8.RuneCountInString(id) > maxAgentIDChars {
		return "", errLongID
	}
	return Scope(id), nil
}

var errLongID = apierror.Invalid("agent_id is longer than %d characters. Shorten it.", maxAgentIDChars)

// FoldCase trims text, converts it to lower case and normalises it to NFC. Ids and tags are stored in this form.
func FoldCase(text string) string {
	return norm.NFC.String(strings.ToLower(norm.NFC.String(strings.TrimSpace(text))))
}

// Many reports whether r is invalid in an id. Visible combining marks are valid, because many scripts use them for vowels.
func isInvalidIDRune(r rune) bool {
	if r >= utf8.RuneSelf && unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
		return true
	}
	return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mn, unicode.Mc) && !strings.ContainsRune("._@+-", r)
}

// Prefix returns s without its trailing "*", and whether s is a wildcard scope.
func (s Scope) Prefix() (string, bool) { return strings.CutSuffix(string(s), "*") }

// IsWorkspace reports whether s is <tenant>:<workspace>:*.
func (s Scope) IsWorkspace() bool {
	_, isWildcard := s.Prefix()
	return isWildcard && s.Segments() == 3
}

// Segments returns the number of colon-separated segments in s.
func (s Scope) Segments() int { return strings.Count(string(s), ":") + 1 }

// Tenant returns the first segment.
func (s Scope) Tenant() string {
	tenant, _, _ := strings.Cut(string(s), ":")
	return tenant
}

// Covers reports whether every agent of other is in s. A prefix ends in a colon, so matter-47 never covers matter-4711.
func (s Scope) Covers(other Scope) bool {
	prefix, isWildcard := s.Prefix()
	return s == other || isWildcard && strings.HasPrefix(string(other), prefix)
}

// ParseTenant normalises the tenant name raw, and reports whether it is valid.
func ParseTenant(raw string) (string, bool) {
	s, err := ParseScope(raw)
	_, isWildcard := s.Prefix()
	return string(s), err == nil && !isWildcard && s.Segments() == 1
}

// TenantScope returns the scope of every agent of tenant, or Everything if tenant is empty.
func TenantScope(tenant string) Scope {
	if tenant == "" {
		return Everything
	}
	return Scope(tenant + ":*")
}

// Shared returns <tenant>:shared:*, the workspace whose memories apply to every matter of s's tenant.
func (s Scope) Shared() Scope { return Scope(s.Tenant() + ":shared:*") }

// IsAgent reports whether s names one agent.
func (s Scope) IsAgent() bool { return !strings.Contains(string(s), "*") }

// Workspace returns the workspace that s is in, if it is in one.
func (s Scope) Workspace() (Scope, bool) {
	if s.Segments() != 3 {
		return "", false
	}
	workspace := s[:strings.LastIndex(string(s), ":")]
	return workspace + ":*", workspace.IsAgent()
}

// WorkspaceOrSelf returns the workspace that s is in, or s itself if it is in none.
func (s Scope) WorkspaceOrSelf() Scope {
	if workspace, ok := s.Workspace(); ok {
		return workspace
	}
	return s
}
