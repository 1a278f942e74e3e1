package access_test

import (
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
)

// errorCode calls the operation name, and returns its error code or "".
func errorCode(w *servicetest.Harness, name string, arguments servicetest.Object) apierror.Code {
	if _, err := w.CallOperation(name, arguments); err != nil {
		return apierror.From(err).Code
	}
	return ""
}

func setWallArguments(person string) servicetest.Object {
	return servicetest.Object{"scope": servicetest.Matter, "person": person, "reason": "acted for the other side", "new_person": true}
}

func liftWallArguments(person string) servicetest.Object {
	return servicetest.Object{"scope": servicetest.Matter, "person": person, "reason": "waiver signed"}
}

var readMatter = servicetest.Object{"agent_id": servicetest.Matter, "query": "*"}

func TestWall_BindsKeysCreatedByWalledOperator(t *testing.T) {
	for name, set := range map[string]servicetest.Object{"update_key": {"name": "ops", "deny": servicetest.Matter}, "set_wall": setWallArguments("key:ops")} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			ops := w.WithKey(access.KeyRequest{Name: "ops", Role: "operator"})
			second := ops.WithKey(access.KeyRequest{Name: "spare", Role: "operator"})
			third := second.WithKey(access.KeyRequest{Name: "third", Role: "operator"})
			other := w.WithKey(access.KeyRequest{Name: "other", Role: "reader"})
			w.Expect("errorCode", apierror.Code(""), errorCode(w, name, set))
			for _, walled := range []*servicetest.Harness{ops, second, third} {
				w.Expect("errorCode", apierror.Forbidden, errorCode(walled, "recall", readMatter))
				w.Expect("errorCode", apierror.Forbidden, errorCode(walled, "update_key", servicetest.Object{"name": "ops", "lift": servicetest.Matter}))
				w.Expect("errorCode", apierror.Forbidden, errorCode(walled, "lift_wall", liftWallArguments("key:ops")))
			}
			w.Expect("errorCode", apierror.Code(""), errorCode(other, "recall", readMatter))
			w.Expect("errorCode", apierror.InvalidArgument, errorCode(w, "update_key", servicetest.Object{"name": "spare", "lift": servicetest.Matter}))

			revoked, err := access.RevokeKey(t.Context(), w.Service, w.Caller, access.KeyName{Name: "ops"})
			w.RequireNoError(err)
			w.Expect("revoked.Made", []string{"spare", "third"}, revoked.Made)
			w.Expect("errorCode", apierror.Forbidden, errorCode(third, "recall", readMatter))
		})
	}
}

func TestLiftWall_ChecksCurrentWallsDespiteCache(t *testing.T) {
	w := servicetest.New(t)
	ops := w.WithKey(access.KeyRequest{Name: "ops", Role: "operator"})
	w.Expect("set_wall error code", apierror.Code(""), errorCode(w, "set_wall", setWallArguments("ops")))
	_, err := access.LiftWall(t.Context(), w.Service, ops.Caller, access.WallRequest{Scope: servicetest.Matter, Person: "ops", Reason: "r"})
	w.Expect("Code", apierror.Forbidden, apierror.From(err).Code)
}

func TestWall_BindsPersonRegardlessOfToken(t *testing.T) {
	w := servicetest.New(t)
	jdoe := w.WithPrincipal(auth.Administrator("user:JDoe"))
	forJdoe := w.WithKey(access.KeyRequest{Name: "portal", Role: "reader"})
	forJdoe.Caller.OnBehalfOf = "jdoe"
	ownerForJdoe := w.WithPrincipal(w.Caller.Principal)
	ownerForJdoe.Caller.OnBehalfOf = "user:jdoe"
	for _, step := range []struct {
		change   string
		expected apierror.Code
	}{{"set_wall", apierror.Forbidden}, {"set_wall", apierror.Forbidden}, {"lift_wall", ""}} {
		request := map[string]servicetest.Object{"set_wall": setWallArguments("user:jdoe"), "lift_wall": liftWallArguments("user:jdoe")}[step.change]
		w.Expect("errorCode", apierror.Code(""), errorCode(w, step.change, request))
		for _, caller := range []*servicetest.Harness{jdoe, forJdoe, ownerForJdoe} {
			w.Expect("errorCode", step.expected, errorCode(caller, "recall", readMatter))
		}
		w.Expect("errorCode", apierror.Code(""), errorCode(w.WithPrincipal(auth.Administrator("user:zed")), "recall", readMatter))
	}
	w.Expect("errorCode", apierror.InvalidArgument, errorCode(w, "lift_wall", liftWallArguments("user:jdoe")))
	w.Expect("errorCode", apierror.InvalidArgument, errorCode(w, "set_wall", setWallArguments("os:test")))
}

func TestWall_RejectsOrWarnsOfMistypedScope(t *testing.T) {
	w := servicetest.New(t)
	key := servicetest.Object{"name": "k", "role": "reader", "scope": "acme:*", "deny": "acne:matter-4711:*"}
	w.Expect("errorCode", apierror.InvalidArgument, errorCode(w, "create_key", key))
	for deny, warned := range map[string]bool{servicetest.Matter: false, "acme:matter-4171:*": true} {
		t.Run(deny, func(t *testing.T) {
			w := w.InSubtest(t)
			key["name"], key["deny"] = deny[5:16], deny
			created, err := w.CallOperation("create_key", key)
			w.RequireNoError(err)
			if strings.Contains(string(created), "names no workspace") != warned {
				t.Errorf("result = %s, expected a warning: %t", created, warned)
			}
		})
	}
	w.Expect("errorCode", apierror.InvalidArgument, errorCode(w, "update_key", servicetest.Object{"name": "matter-4711", "deny": "globex:m:*"}))
	w.Expect("errorCode", apierror.InvalidArgument, errorCode(w, "set_wall", obj{"scope": servicetest.Matter, "person": "key:nobody", "reason": "r"}))
}

func TestAuditLog_DescribesWallChanges(t *testing.T) {
	w := servicetest.New(t)
	w.WithKey(access.KeyRequest{Name: "k", Role: "reader", Deny: []string{"acme:a:*"}})
	errorCode(w, "update_key", servicetest.Object{"name": "k", "deny": "acme:b:*", "lift": "acme:a:*"})
	errorCode(w, "set_wall", setWallArguments("user:jdoe"))
	errorCode(w, "lift_wall", liftWallArguments("user:jdoe"))
	var subjects []string
	for _, e := range w.CallTool("audit_log", servicetest.Object{"agent_id": nil}).Entries {
		if e.AgentID == "#admin" {
			subjects = append(subjects, e.Subject())
		}
	}
	w.Expect("subjects", []string{
		"k, walled off from acme:a:*", "k, walled off from acme:b:*, let back into acme:a:*",
		"user:jdoe, walled off from " + servicetest.Matter, "user:jdoe, let back into " + servicetest.Matter,
	}, subjects)
}
