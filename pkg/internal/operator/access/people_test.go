package access_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
)

// newHarnessWithPeople returns a store with one person for each place in which a name can be recorded.
func newHarnessWithPeople(t *testing.T) *servicetest.Harness {
	w := servicetest.New(t, servicetest.BindTenant)
	createKey(w, access.KeyRequest{Name: "tom", Role: "reader"})
	createKey(w, access.KeyRequest{Name: "laptop", Role: "reader", Person: "user:ann"})
	createKey(w, access.KeyRequest{Name: "former", Role: "reader"})
	w.Expect("revoke_key error code", apierror.Code(""), errorCode(w, "revoke_key", obj{"name": "former"}))
	w.WithPrincipal(auth.Administrator("user:Wanda")).Remember("A note.")
	w.WithPrincipal(auth.Administrator("user:rita")).CallTool("recall", obj{"query": "note"})
	w.WithPrincipal(auth.Administrator("user:insider")).RememberIn("acme:secret:u", "A hidden note.")
	portal := w.WithPrincipal(auth.Administrator("token:admin"))
	portal.Caller.OnBehalfOf = "priya"
	portal.CallTool("recall", obj{"query": "note"})
	return w
}

func TestSetWall_RefusesUnknownPersonAndSuggestsNearest(t *testing.T) {
	for person, expectedError := range map[string]string{
		"tom": "", "key:tom": "", "ann": "", "user:wanda": "", "rita": "", "user:priya": "",
		"Tom Baker": "Did you mean key:tom?", "tmo": "Did you mean key:tom?", "user:tom": "Did you mean key:tom?",
		"user:wnada": "Did you mean user:Wanda?", "former": "may apply to nobody", "zebedee": "new_person",
	} {
		t.Run(person, func(t *testing.T) {
			w := newHarnessWithPeople(t)
			request := obj{"scope": servicetest.Matter, "person": person, "reason": "r"}
			_, err := w.CallOperation("set_wall", request)
			if (err == nil) != (expectedError == "") || err != nil && !strings.Contains(err.Error(), expectedError) {
				t.Fatalf("got %v, expected %q", err, expectedError)
			}
			request["new_person"] = true
			_, err = w.CallOperation("set_wall", request)
			w.RequireNoError(err)
		})
	}
}

func TestListPeople_ListsOnlyPeopleInCallerScopes(t *testing.T) {
	w := newHarnessWithPeople(t)
	narrow := w.WithKey(access.KeyRequest{Name: "narrow", Role: "operator", Scopes: []string{servicetest.Matter}})
	for name, test := range map[string]struct {
		caller *servicetest.Harness
		// expectedKeys has the keys of each person.
		expectedKeys map[string]string
	}{
		"whole tenant": {w, map[string]string{
			"key:former": "", "key:laptop": "laptop", "key:narrow": "narrow", "key:tom": "tom", "os:test": "tom laptop narrow",
			"priya": "", "token:admin": "", "user:Wanda": "", "user:ann": "laptop", "user:insider": "", "user:rita": "",
		}},
		"one matter": {narrow, map[string]string{
			"key:narrow": "narrow", "os:test": "narrow", "priya": "", "token:admin": "", "user:Wanda": "", "user:rita": "",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			list, err := api.Invoke[access.PersonList](t.Context(), test.caller.Client(), "list_people", struct{}{})
			w.RequireNoError(err)
			keys := map[string]string{}
			for _, person := range list.People {
				keys[person.Name] = strings.Join(person.Keys, " ")
			}
			if diff := cmp.Diff(test.expectedKeys, keys); diff != "" {
				t.Errorf("(-expected +actual):\n%s", diff)
			}
		})
	}
}

func TestWall_BindsEverySpellingOfOnBehalfOf(t *testing.T) {
	w := servicetest.New(t)
	w.Expect("set_wall error code", apierror.Code(""), errorCode(w, "set_wall", setWallArguments("user:jdoe")))
	portal := w.WithKey(access.KeyRequest{Name: "portal", Role: "reader"})
	for onBehalfOf, expectedCode := range map[string]apierror.Code{
		"user: jdoe": apierror.Forbidden, "User : JDoe": apierror.Forbidden, "user:\u00a0jdoe": apierror.Forbidden, "j\u200bdoe": apierror.Forbidden,
		`"jdoe"`: apierror.Forbidden, "user%3Ajdoe": apierror.Forbidden, "ｊｄｏｅ": apierror.Forbidden, "ann; user: jdoe": apierror.Forbidden,
		"Jane Doe <jdoe>": apierror.Forbidden, "jdoe (Jane Doe)": apierror.Forbidden,
		"user:jdoe2": "", "key:jdoe": "",
	} {
		t.Run(onBehalfOf, func(t *testing.T) {
			portal.Caller.OnBehalfOf = onBehalfOf
			if code := errorCode(portal, "recall", readMatter); code != expectedCode {
				t.Errorf("got %q, expected %q", code, expectedCode)
			}
		})
	}
}

func TestGroupWall_BindsEarlierKeysAtNextCall(t *testing.T) {
	w := servicetest.New(t)
	jdoe := auth.Principal{Name: "user:jdoe", Grants: []auth.Grant{{Role: auth.Operator, Scopes: []memory.Scope{"acme:*"}}}}
	secrets := map[string]string{
		"made by jdoe":  createKey(w.WithPrincipal(jdoe), access.KeyRequest{Name: "made", Role: "reader"}),
		"made for jdoe": createKey(w, access.KeyRequest{Name: "laptop", Role: "reader", Person: "jdoe"}),
		"unrelated":     createKey(w, access.KeyRequest{Name: "other", Role: "reader"}),
	}
	jdoe.Deny = []memory.Scope{servicetest.Matter}
	w.Expect("errorCode", apierror.Code(""), errorCode(w.WithPrincipal(jdoe), "whoami", nil))
	expectAccess(t, w, secrets, map[string]string{"made by jdoe": walled, "made for jdoe": walled, "unrelated": allowed})

	entryCount := w.ExpectValidStore().Entries
	w.Expect("errorCode", apierror.Code(""), errorCode(w.WithPrincipal(jdoe), "whoami", nil))
	if added := w.ExpectValidStore().Entries - entryCount; added != 0 {
		t.Errorf("a second call appended %d entries, expected none", added)
	}
}

func TestRemoveTenant_LiftsItsWallsOnly(t *testing.T) {
	w := servicetest.New(t)
	for _, scope := range []string{servicetest.Matter, "globex:m:*"} {
		w.Expect("set_wall error code", apierror.Code(""), errorCode(w, "set_wall", obj{"scope": scope, "person": "jdoe", "reason": "r", "new_person": true}))
	}
	_, err := erasure.RemoveTenant(t.Context(), w.Service, w.Caller, "acme", "contract ended")
	w.RequireNoError(err)
	list, err := access.Walls(t.Context(), w.Service, w.Caller, struct{}{})
	w.RequireNoError(err)
	if len(list.Walls) != 1 || list.Walls[0].Scope != "globex:m:*" {
		t.Errorf("the walls are %+v, expected only that of globex", list.Walls)
	}
}
