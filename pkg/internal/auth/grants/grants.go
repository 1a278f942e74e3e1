// Package grants maps externally authenticated identities, the groups of an OAuth user and IAM roles, to roles and scopes.
// Load parses the configuration, and Table.User and Table.IAM return principals.
package grants

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/textfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Table is a parsed MEMANTO_GRANTS. Its zero value grants nothing.
type Table struct {
	// NameClaim and GroupsClaim name a token's claims, where the issuer's differ from the usual ones.
	NameClaim, GroupsClaim string

	groups, iam map[string]auth.Principal
}

type rule struct {
	Role  string   `json:"role"`
	Scope []string `json:"scope"`
	Deny  []string `json:"deny"`
}

// Load parses the JSON in setting, or in the file that it names.
// An unknown or duplicate member is an error, since a misspelt or second "deny" would silently remove a wall.
func Load(setting, tenant string) (Table, error) {
	if setting = strings.TrimSpace(setting); setting == "" {
		return Table{}, nil
	}
	if !strings.HasPrefix(setting, "{") {
		content, err := textfile.ReadFile(setting, textfile.MaxRecordBytes)
		if err != nil {
			return Table{}, err
		}
		setting = string(content)
	}
	var doc struct {
		NameClaim   string          `json:"name_claim"`
		GroupsClaim string          `json:"groups_claim"`
		Groups      map[string]rule `json:"groups"`
		IAM         map[string]rule `json:"iam"`
	}
	if err := json.Unmarshal([]byte(setting), &doc, json.RejectUnknownMembers(true)); err != nil {
		return Table{}, err
	}
	t := Table{NameClaim: doc.NameClaim, GroupsClaim: doc.GroupsClaim, groups: map[string]auth.Principal{}, iam: map[string]auth.Principal{}}
	for group, r := range doc.Groups {
		p, err := r.parse(tenant)
		if err != nil {
			return Table{}, fmt.Errorf("group %q: %w", group, err)
		}
		t.groups[group] = p
	}
	for arn, r := range doc.IAM {
		p, err := r.parse(tenant)
		identity := iamIdentity(arn)
		if identity == "" || !strings.Contains(arn, ":iam::") {
			err = errors.New("this is not the ARN of an IAM role or user")
		}
		if err != nil {
			return Table{}, fmt.Errorf("iam %q: %w", arn, err)
		}
		t.iam[identity] = merge(t.iam[identity], p)
	}
	return t, nil
}

func (r rule) parse(tenant string) (p auth.Principal, err error) {
	scopes, scopeErr := auth.ParseScopes(r.Scope)
	deny, denyErr := auth.ParseScopes(r.Deny)
	if err := cmp.Or(scopeErr, denyErr); err != nil {
		return p, err
	}
	for _, scope := range slices.Concat(scopes, deny) {
		if tenant != "" && scope != memory.Everything && scope.Tenant() != tenant {
			return p, fmt.Errorf("%s is outside tenant %s", scope, tenant)
		}
		// Reject a scope that matches no agent, since as a wall it would have no effect.
		if _, isWildcard := scope.Prefix(); tenant != "" && !isWildcard && scope.Segments() < 3 {
			return p, fmt.Errorf("%s names no agent; for the whole workspace, write %s:*", scope, scope)
		}
	}
	p.Deny = deny
	switch {
	case r.Role == "" && r.Scope == nil && len(deny) > 0:
		return p, nil // a wall, which grants nothing
	case r.Scope == nil:
		scopes = []memory.Scope{memory.Everything}
	case len(scopes) == 0:
		return p, errors.New("scope is empty; omit it to select the whole tenant")
	}
	role, err := auth.ParseRole(r.Role)
	p.Grants = []auth.Grant{{Role: role, Scopes: scopes}}
	return p, err
}

func merge(a, b auth.Principal) auth.Principal {
	a.Grants, a.Deny = slices.Concat(a.Grants, b.Grants), slices.Concat(a.Deny, b.Deny)
	return a
}

// Groups returns the names of the groups that are mapped, sorted.
func (t Table) Groups() []string { return slices.Sorted(maps.Keys(t.groups)) }

// User returns the principal user:name, with the grants and walls of all of groups.
func (t Table) User(name string, groups []string) auth.Principal {
	p := auth.Principal{Name: "user:" + name}
	for _, group := range groups {
		p = merge(p, t.groups[group])
	}
	return p
}

// IAM returns the caller that API Gateway identified by an ARN. The name keeps the session, so the audit row says who assumed a role.
func (t Table) IAM(arn string) auth.Principal {
	return merge(auth.Principal{Name: "aws:" + arn}, t.iam[iamIdentity(arn)])
}

var (
	iamARN     = regexp.MustCompile(`^arn:([a-z-]+):iam::(\d{12}):(role|user)/(?:\S*/)?([\w+=,.@-]+)$`)
	sessionARN = regexp.MustCompile(`^arn:([a-z-]+):sts::(\d{12}):assumed-(role)/([\w+=,.@-]+)/[\w+=,.@-]+$`)
)

// iamIdentity reduces an ARN to what a role shares with its sessions, or "".
// A session's ARN has no path, and names are unique in an account without one.
func iamIdentity(arn string) string {
	for _, pattern := range []*regexp.Regexp{iamARN, sessionARN} {
		if parts := pattern.FindStringSubmatch(arn); parts != nil {
			return strings.ToLower(strings.Join(parts[1:], " "))
		}
	}
	return ""
}
