package service

import (
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// IdentityRequest is the input of WhoAmI.
type IdentityRequest struct {
	Agent string `json:"agent"`
}

// Identity describes a caller. It lists no scope or wall, since those contain matter names.
type Identity struct {
	Principal string `json:"principal"`
	Tenant    string `json:"tenant,omitempty"`
	Timezone  string `json:"timezone"`
	// Rights has any of read, propose, write, audit, erase and operate.
	Rights []string `json:"rights"`
}

// WhoAmI returns the permissions of c on req.Agent or, if that is empty, on any agent of the tenant.
func WhoAmI(_ context.Context, s *Service, c auth.Caller, req IdentityRequest) (identity Identity, err error) {
	target := s.TenantScope()
	if req.Agent != "" {
		if target, err = memory.ParseScope(req.Agent); err != nil {
			return identity, err
		}
	}
	identity = Identity{Principal: c.Name, Tenant: s.Tenant, Timezone: s.RulesFor(c).Zone.String()}
	for _, permission := range auth.Permissions {
		if s.TenantScope().Covers(target) && c.HasPermission(permission, target) {
			identity.Rights = append(identity.Rights, permission.Name())
		}
	}
	return identity, nil
}
