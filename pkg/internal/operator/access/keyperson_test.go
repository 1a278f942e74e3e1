package access_test

import (
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
)

func TestCreateKey_RequiresPersonIfKeyMayReplaceWalledKey(t *testing.T) {
	for name, test := range map[string]struct {
		arguments    obj
		expectedCode apierror.Code
	}{
		"no person":               {obj{"scope": "acme:*"}, apierror.InvalidArgument},
		"no person, dry run":      {obj{"scope": "acme:*", "dry_run": true}, apierror.InvalidArgument},
		"no person, every tenant": {obj{"scope": "*"}, apierror.InvalidArgument},
		"walled person":           {obj{"scope": "acme:*", "person": "tom"}, ""},
		"another person":          {obj{"scope": "acme:*", "person": "ann"}, ""},
		"same wall in deny":       {obj{"scope": "acme:*", "deny": servicetest.Matter}, ""},
		"scope outside the wall":  {obj{"scope": "acme:other:*"}, ""},
		"another tenant":          {obj{"scope": "globex:*"}, ""},
	} {
		for _, order := range []string{"create first", "revoke first"} {
			t.Run(name+"/"+order, func(t *testing.T) {
				w := servicetest.New(t)
				createKey(w, access.KeyRequest{Name: "tom", Role: "reader", Scopes: []string{"acme:*"}})
				w.Expect("set_wall error code", apierror.Code(""), errorCode(w, "set_wall", setWallArguments("key:tom")))
				if order == "revoke first" {
					w.Expect("revoke_key error code", apierror.Code(""), errorCode(w, "revoke_key", obj{"name": "tom"}))
				}
				test.arguments["name"], test.arguments["role"] = "laptop-2027", "reader"
				w.Expect("errorCode", test.expectedCode, errorCode(w, "create_key", test.arguments))
			})
		}
	}
}

func TestWall_OnUserBindsKeyOfSameNameWithoutPerson(t *testing.T) {
	w := servicetest.New(t)
	secrets := map[string]string{
		"created before the wall": createKey(w, access.KeyRequest{Name: "tom", Role: "reader"}),
		"of another person":       createKey(w, access.KeyRequest{Name: "ann", Role: "reader", Person: "user:asmith"}),
	}
	for _, person := range []string{"user:tom", "user:ann", "user:joe"} {
		w.Expect("set_wall error code", apierror.Code(""), errorCode(w, "set_wall", setWallArguments(person)))
	}
	secrets["created after the wall"] = createKey(w, access.KeyRequest{Name: "joe", Role: "reader"})
	expectAccess(t, w, secrets, map[string]string{"created before the wall": walled, "created after the wall": walled, "of another person": allowed})
}

func TestUpdateKey_RejectsWideningKeyWithoutPersonPastWall(t *testing.T) {
	for name, test := range map[string]struct {
		person, initialScope string
		update               obj
		expectedCode         apierror.Code
	}{
		"no person":                {"", "acme:other:*", obj{"scope": "acme:*"}, apierror.InvalidArgument},
		"no person, dry run":       {"", "acme:other:*", obj{"scope": "acme:*", "dry_run": true}, apierror.InvalidArgument},
		"same wall in deny":        {"", "acme:other:*", obj{"scope": "acme:*", "deny": servicetest.Matter}, ""},
		"scope outside the wall":   {"", "acme:other:*", obj{"scope": "acme:third:*"}, ""},
		"already reached the wall": {"", servicetest.Matter, obj{"scope": "acme:*"}, ""},
		"with a person":            {"ann", "acme:other:*", obj{"scope": "acme:*"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			createKey(w, access.KeyRequest{Name: "tom", Role: "reader", Scopes: []string{"acme:*"}})
			createKey(w, access.KeyRequest{Name: "laptop", Role: "reader", Person: test.person, Scopes: []string{test.initialScope}})
			w.Expect("set_wall error code", apierror.Code(""), errorCode(w, "set_wall", setWallArguments("key:tom")))
			test.update["name"] = "laptop"
			w.Expect("update_key error code", test.expectedCode, errorCode(w, "update_key", test.update))
		})
	}
}
