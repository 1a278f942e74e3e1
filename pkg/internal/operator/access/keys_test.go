package access_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

func TestKeys_ExpireAndAreRevokedWithinCacheAge(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant)
	remote := w.NewInstance(servicetest.BindTenant)
	remote = remote.NewInstance(servicetest.BindTenant, func(c *service.Config) { c.KeysMaxAge = 25 * time.Second })
	isAccepted := func(w *servicetest.Harness, secret string) bool {
		_, err := w.Service.Identify(t.Context(), secret)
		if err != nil && !errors.Is(err, auth.ErrInvalidCredential) {
			t.Fatal(err)
		}
		return err == nil
	}
	revoked, _ := access.CreateKey(t.Context(), w.Service, w.Caller, access.KeyRequest{Name: "a", Role: "reader"})
	expiring, _ := access.CreateKey(t.Context(), w.Service, w.Caller, access.KeyRequest{Name: "b", Role: "reader", Expires: "2026-01-11"})
	globex := w.NewInstance(func(c *service.Config) { c.Tenant = "globex" })
	w.Expect("isAccepted(remote, revoked.Secret)", true, isAccepted(remote, revoked.Secret))
	w.Expect("accepts an altered secret", false, isAccepted(remote, revoked.Secret+"x"))
	w.Expect("isAccepted(globex, revoked.Secret)", false, isAccepted(globex, revoked.Secret))
	_, err := access.RevokeKey(t.Context(), w.Service, w.Caller, access.KeyName{Name: "A"})
	w.RequireNoError(err)
	*w.Now = w.Now.Add(30 * time.Second)
	w.Expect("isAccepted(remote, revoked.Secret)", false, isAccepted(remote, revoked.Secret))
	w.Expect("accepts a key on its last day", true, isAccepted(remote.SetDate("2026-01-11"), expiring.Secret))
	w.Expect("accepts an expired key", false, isAccepted(remote.SetDate("2026-01-12"), expiring.Secret))

	for _, bad := range []access.KeyRequest{
		{Name: "a", Role: "reader"}, {Name: "c", Role: "boss"}, {Name: "c d", Role: "reader"}, {Name: "c", Role: "reader", Expires: "2020-01-01"},
		{Name: "c", Role: "reader", Deny: []string{"acme:matter-9"}}, {Name: "c", Role: "reader", Deny: []string{"acme:matter-*"}}, {Name: "c", Role: "reader", Scopes: []string{"globex:*"}},
	} {
		if _, err := access.CreateKey(t.Context(), w.Service, w.Caller, bad); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
	_, err = access.CreateKey(t.Context(), w.Service, auth.Caller{Principal: auth.Administrator("remote")}, access.KeyRequest{Name: "c", Role: "admin"})
	w.Expect("Code", apierror.Forbidden, apierror.From(err).Code)
}

func TestKeys_CannotExceedCreatorAccess(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant)
	w.WithKey(access.KeyRequest{Name: "wide", Role: "reader"})
	const wall = "acme:matter-9:*"
	op := w.WithKey(access.KeyRequest{Name: "op", Role: "operator", Deny: []string{wall}, Expires: "2026-06-30"})
	created := op.WithKey(access.KeyRequest{Name: "made", Role: "operator", Expires: "2030-01-01"})
	w.Expect("made.Caller.Deny", op.Caller.Deny, created.Caller.Deny)
	w.Expect("made.Caller.Expires", op.Caller.Expires, created.Caller.Expires)
	narrow := op.WithKey(access.KeyRequest{Name: "narrow", Role: "operator", Scopes: []string{servicetest.Matter}})
	for _, c := range []struct {
		caller    *servicetest.Harness
		operation string
		arguments obj
	}{
		{op, "create_key", obj{"name": "a", "role": "reader", "scope": wall}},
		{op, "create_key", obj{"name": "a", "role": "reader", "scope": "acme:matter-9:jdoe"}},
		{op, "update_key", obj{"name": "made", "lift": wall}},
		{op, "update_key", obj{"name": "op", "lift": wall}},
		{op, "update_key", obj{"name": "wide", "deny": servicetest.Matter}},
		{op, "revoke_key", obj{"name": "wide"}},
		{op, "retention", obj{"rule": "receipts=1d"}},
		{narrow, "create_key", obj{"name": "a", "role": "reader", "scope": "acme:*"}},
		{narrow, "update_key", obj{"name": "narrow", "scope": "acme:*"}},
		{narrow, "revoke_key", obj{"name": "op"}},
	} {
		t.Run(c.caller.Caller.Name+" "+c.operation, func(t *testing.T) {
			if _, err := c.caller.CallOperation(c.operation, c.arguments); err == nil {
				t.Errorf("%s: %s %v was accepted", c.caller.Caller.Name, c.operation, c.arguments)
			}
		})
	}
	widened, err := access.UpdateKey(t.Context(), op.Service, op.Caller, access.KeyChange{Name: "narrow", Scopes: []string{"acme:*"}})
	w.Expect("widened.Principal().Deny", op.Caller.Deny, widened.Principal().Deny)
	w.RequireNoError(err)
}

func TestUpdateKey_AddsWallAndKeepsSecret(t *testing.T) {
	w := servicetest.New(t)
	key, err := access.CreateKey(t.Context(), w.Service, w.Caller, access.KeyRequest{Name: "jdoe", Role: "reader"})
	w.Expect("len(key.Warnings)", 1, len(key.Warnings))
	w.RequireNoError(err) // no scope, and no tenant
	_, err = w.CallOperation("update_key", obj{"name": "jdoe", "deny": servicetest.Matter})
	w.RequireNoError(err)
	principal, err := w.NewInstance().Service.Identify(t.Context(), key.Secret)
	w.RequireNoError(err)
	w.WithPrincipal(principal).ExpectError("get_agent", nil, apierror.Forbidden)
}

func TestKeys_RejectEmptyScopeOrWall(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant)
	w.WithKey(access.KeyRequest{Name: "jdoe", Role: "reader"})
	for _, empty := range []obj{
		{"scope": []string{}}, {"scope": []string{""}}, {"scope": []any{nil}}, {"scope": ""}, {"scope": ","},
		{"scope": servicetest.Matter, "deny": []string{""}}, {"scope": servicetest.Matter, "deny": " "},
	} {
		t.Run(fmt.Sprint(empty), func(t *testing.T) {
			w := w.InSubtest(t)
			empty["name"] = "jdoe"
			_, updateErr := w.CallOperation("update_key", empty)
			empty["name"], empty["role"] = "new", "reader"
			_, createErr := w.CallOperation("create_key", empty)
			for _, err := range []error{updateErr, createErr} {
				if err == nil || apierror.From(err).Code != apierror.InvalidArgument {
					t.Errorf("%v: %v", empty, err)
				}
			}
		})
	}
	_, err := w.CallOperation("create_key", obj{"name": "new", "role": "reader", "scope": nil, "deny": []string{}})
	w.RequireNoError(err)
}
