package httpapi

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// ForAuditors returns a handler for callers who may audit a whole tenant. It calls handlerFor with that tenant, or with ""
// if the caller may audit every tenant of svc.
func ForAuditors(authenticators []Authenticator, svc *service.Service, handlerFor func(tenant string) http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, err := authenticate(authenticators, r)
		caller := auth.Caller{Principal: p}
		if err == nil {
			caller, err = svc.ForTenant(p.Tenant()).Bind(r.Context(), caller)
		}
		switch {
		case errors.Is(err, auth.ErrInvalidCredential):
			w.Header().Set("WWW-Authenticate", `Bearer realm="memanto"`)
			http.Error(w, auth.ErrInvalidCredential.Error(), http.StatusUnauthorized)
		case err != nil && !errors.Is(err, errForeignHost):
			http.Error(w, "credentials cannot be checked at the moment", http.StatusServiceUnavailable)
		case err == nil && caller.HasPermissionOnAll(auth.Audit, svc.TenantScope()):
			handlerFor("").ServeHTTP(w, r)
		case err == nil && caller.HasPermissionOnAll(auth.Audit, svc.ForTenant(p.Tenant()).TenantScope()):
			handlerFor(p.Tenant()).ServeHTTP(w, r)
		default:
			http.Error(w, "this requires an auditor, an admin or an operator of a whole tenant, with no wall", http.StatusForbidden)
		}
	})
}

// readinessMaxAge bounds how often callers without a credential can make the server run its check, which writes.
const readinessMaxAge = time.Second

// Readiness answers 200 if check passes within 2 seconds, and else 503. It gives no reason, since it takes no credential.
func Readiness(check func(context.Context) error) http.Handler {
	var mu sync.Mutex
	var lastErr error
	var checkedAt time.Time
	isReady := func(ctx context.Context) bool {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(checkedAt) >= readinessMaxAge {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
			defer cancel()
			lastErr = check(ctx)
			checkedAt = time.Now()
		}
		return lastErr == nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isReady(r.Context()) {
			writeJSON(w, http.StatusServiceUnavailable, []byte(`{"status":"unavailable"}`))
			return
		}
		writeJSON(w, http.StatusOK, []byte(`{"status":"ok"}`))
	})
}
