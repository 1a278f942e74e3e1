package service

import (
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// AuthorizeOwner returns an error unless c opened the store directly.
func AuthorizeOwner(c auth.Caller) error {
	if !c.Owner {
		return apierror.New(apierror.Forbidden, "this operation requires direct access to the store, not an endpoint. Run it with MEMANTO_DB or --stack.")
	}
	return nil
}

// ListOperableLedgers returns the tenant's ledgers on which c has the operate permission, including deleted agents.
func (s *Service) ListOperableLedgers(ctx context.Context, c auth.Caller) ([]string, error) {
	tenant, err := s.AuthorizeTenant(c, auth.Operate)
	if err != nil {
		return nil, err
	}
	return s.ListLedgers(ctx, c, auth.Operate, tenant)
}

// CanOperateOn reports whether scope is in the tenant and c has the operate permission on it. Tenants may share the admin
// ledger that scope comes from.
func (s *Service) CanOperateOn(c auth.Caller, scope memory.Scope) bool {
	return s.TenantScope().Covers(scope) && c.HasPermission(auth.Operate, scope)
}

// CanEraseAnnotation reports whether c may search and erase admin ledger text that is indexed under scope. The permission must
// cover the whole scope: a retention run's record, for example, has rules that can name any matter.
func (s *Service) CanEraseAnnotation(c auth.Caller, scope memory.Scope) bool {
	return s.TenantScope().Covers(scope) && c.HasPermissionOnAll(auth.Operate, scope)
}

// MaxScopes is the maximum number of patterns that ParseScopes accepts.
const MaxScopes = 100

// ParseScopes parses the patterns given for flag. It rejects a pattern that can match no agent, since a mistyped wall
// would have no effect.
func (s *Service) ParseScopes(flag string, patterns []string) ([]memory.Scope, error) {
	if len(patterns) > MaxScopes {
		return nil, apierror.New(apierror.LimitExceeded, "%s has more than %d values. Use broader patterns.", flag, MaxScopes)
	}
	scopes, err := auth.ParseScopes(patterns)
	if err != nil {
		return nil, apierror.Invalid("%s accepts an agent id or a prefix ending in :*, and %s", flag, apierror.From(err).Message)
	}
	for i, scope := range scopes {
		switch _, isWildcard := scope.Prefix(); {
		case scope == memory.Everything:
			scopes[i] = s.TenantScope()
		case !s.TenantScope().Covers(scope):
			return nil, s.NewTenantMismatchError(flag)
		case !isWildcard && scope.Segments() < 3 && s.Tenant != "":
			return nil, apierror.Invalid("%s %s names no agent. For the whole workspace, write %s:*", flag, scope, scope)
		}
	}
	return scopes, nil
}

// IndexByScope sets the MemoryID of e, a set_hold entry, to its scope, so that a redaction can target only that scope's
// reasons. It returns e.
func IndexByScope(e *ledger.Entry) *ledger.Entry {
	e.MemoryID = e.Scope
	return e
}
