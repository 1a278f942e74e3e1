package access_test

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/rollback"
)

func createKey(w *servicetest.Harness, request access.KeyRequest) (secret string) {
	w.Helper()
	key, err := api.Invoke[access.KeyResult](w.Context(), w.Client(), "create_key", request)
	w.RequireNoError(err)
	return key.Secret
}

func rotateKey(w *servicetest.Harness, name, grace string) (secret string) {
	w.Helper()
	key, err := api.Invoke[access.KeyResult](w.Context(), w.Client(), "rotate_key", access.RotateRequest{Name: name, Grace: grace})
	w.RequireNoError(err)
	return key.Secret
}

// The outcomes of reading servicetest.Matter with a secret.
const allowed, walled, rejected = "allowed", "walled", "rejected"

// expectAccess checks the outcome of reading servicetest.Matter with each secret, by label.
func expectAccess(t *testing.T, w *servicetest.Harness, secrets, expected map[string]string) {
	t.Helper()
	outcomes := map[string]string{}
	for label := range expected {
		principal, err := w.Service.Identify(t.Context(), secrets[label])
		if outcomes[label] = rejected; err == nil {
			outcomes[label] = map[apierror.Code]string{"": allowed, apierror.Forbidden: walled}[errorCode(w.WithPrincipal(principal), "recall", readMatter)]
		}
	}
	if diff := cmp.Diff(expected, outcomes); diff != "" {
		t.Errorf("access (-expected +actual):\n%s", diff)
	}
}

func TestRotateKey_EndsOldSecretAfterGrace(t *testing.T) {
	w := servicetest.New(t)
	secrets := map[string]string{"first": createKey(w, access.KeyRequest{Name: "tom", Role: "reader"})}
	secrets["second"] = rotateKey(w, "tom", "")
	expectAccess(t, w, secrets, map[string]string{"first": rejected, "second": allowed})

	secrets["third"] = rotateKey(w, "tom", "1h")
	*w.Now = w.Now.Add(59 * time.Minute)
	expectAccess(t, w, secrets, map[string]string{"first": rejected, "second": allowed, "third": allowed})

	secrets["fourth"] = rotateKey(w, "tom", "7d")
	*w.Now = w.Now.Add(2 * time.Minute)
	expectAccess(t, w, secrets, map[string]string{"second": rejected, "third": allowed, "fourth": allowed})

	secrets["fifth"] = rotateKey(w, "tom", "")
	expectAccess(t, w, secrets, map[string]string{"third": rejected, "fourth": rejected, "fifth": allowed})

	secrets["sixth"] = rotateKey(w, "tom", "1h")
	w.Expect("revoke_key error code", apierror.Code(""), errorCode(w, "revoke_key", obj{"name": "tom"}))
	expectAccess(t, w, secrets, map[string]string{"fifth": rejected, "sixth": rejected})
	w.ExpectValidStore()
}

func TestRotateKey_RefusesInvalidRequests(t *testing.T) {
	w := servicetest.New(t)
	createKey(w, access.KeyRequest{Name: "permanent", Role: "reader"})
	createKey(w, access.KeyRequest{Name: "revoked", Role: "reader"})
	w.Expect("revoke_key error code", apierror.Code(""), errorCode(w, "revoke_key", obj{"name": "revoked"}))
	expiring := w.WithKey(access.KeyRequest{Name: "expiring", Role: "operator", Expires: "2026-06-30"})
	behindWall := w.WithKey(access.KeyRequest{Name: "walled", Role: "operator", Deny: []string{servicetest.Matter}})
	for name, test := range map[string]struct {
		caller       *servicetest.Harness
		arguments    obj
		expectedCode apierror.Code
	}{
		"revoked key":                  {w, obj{"name": "revoked"}, apierror.InvalidArgument},
		"unknown key":                  {w, obj{"name": "nobody"}, apierror.InvalidArgument},
		"grace with no unit":           {w, obj{"name": "permanent", "grace": "60"}, apierror.InvalidArgument},
		"negative grace":               {w, obj{"name": "permanent", "grace": "-1h"}, apierror.InvalidArgument},
		"grace over the limit":         {w, obj{"name": "permanent", "grace": "31d"}, apierror.InvalidArgument},
		"key that outlives the caller": {expiring, obj{"name": "permanent"}, apierror.Forbidden},
		"key without the same wall":    {behindWall, obj{"name": "permanent"}, apierror.InvalidArgument},
	} {
		t.Run(name, func(t *testing.T) {
			if code := errorCode(test.caller, "rotate_key", test.arguments); code != test.expectedCode {
				t.Errorf("got %q, expected %q", code, test.expectedCode)
			}
		})
	}
}

func TestRotateKey_BindsKeyToWallsOfEveryRotator(t *testing.T) {
	w := servicetest.New(t)
	ops := w.WithKey(access.KeyRequest{Name: "ops", Role: "operator"})
	shared := w.WithKey(access.KeyRequest{Name: "shared", Role: "operator"})
	rotateKey(ops, "shared", "")
	w.Expect("set_wall error code", apierror.Code(""), errorCode(w, "set_wall", setWallArguments("ops")))
	secrets := map[string]string{"rotated by itself": rotateKey(shared, "shared", "")}
	expectAccess(t, w, secrets, map[string]string{"rotated by itself": walled})
}

func TestRotateKey_KeepsWallsAcrossBackupAndRestore(t *testing.T) {
	for name, prepareTarget := range map[string]func(*servicetest.Harness){
		"empty store": func(*servicetest.Harness) {},
		"store with another key": func(w *servicetest.Harness) {
			createKey(w, access.KeyRequest{Name: "other", Role: "reader", Scopes: []string{"acme:*"}})
		},
		"store of another tenant": func(w *servicetest.Harness) {
			createKey(w, access.KeyRequest{Name: "other", Role: "reader", Scopes: []string{"globex:*"}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, acme := servicetest.New(t), []string{"acme:*"}
			secrets := map[string]string{
				"tom ended": createKey(w, access.KeyRequest{Name: "tom", Role: "reader", Scopes: acme}),
				"laptop":    createKey(w, access.KeyRequest{Name: "laptop", Role: "reader", Scopes: acme, Person: "tom"}),
				"ann":       createKey(w, access.KeyRequest{Name: "ann", Role: "reader", Scopes: acme}),
			}
			w.Expect("set_wall error code", apierror.Code(""), errorCode(w, "set_wall", setWallArguments("tom")))
			secrets["tom in grace"] = rotateKey(w, "tom", "")
			secrets["tom"] = rotateKey(w, "tom", "1h")
			expected := map[string]string{"tom ended": rejected, "tom in grace": walled, "tom": walled, "laptop": walled, "ann": allowed}
			expectAccess(t, w, secrets, expected)

			var backupFile bytes.Buffer
			_, err := backup.Backup(t.Context(), w.Service, w.Caller, &backupFile, t.TempDir())
			w.RequireNoError(err)
			target := w.NewEmpty()
			prepareTarget(target)
			w.RequireNoError(target.Restore(evidence.Export{Open: func() (io.Reader, error) { return bytes.NewReader(backupFile.Bytes()), nil }}))
			expectAccess(t, target, secrets, expected)
			target.ExpectValidStore()
		})
	}
}

func TestRollback_RevokesKeyThatThePrincipalRotated(t *testing.T) {
	w := servicetest.New(t)
	createKey(w, access.KeyRequest{Name: "tom", Role: "reader"})
	stolen := w.WithKey(access.KeyRequest{Name: "stolen", Role: "operator"})
	secrets := map[string]string{"rotated": rotateKey(stolen, "tom", "")}
	buildEntry, err := api.Preview[rollback.RollbackResult](t.Context(), w.Client(), "rollback", &rollback.RollbackRequest{Principal: "key:stolen", Since: "2026-01-01"})
	w.RequireNoError(err)
	_, err = buildEntry.Confirm(t.Context())
	w.RequireNoError(err)
	expectAccess(t, w, secrets, map[string]string{"rotated": rejected})
}
