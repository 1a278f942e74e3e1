package console

import (
	"cmp"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
)

type keysPage struct {
	Keys  []auth.Key
	Roles []string
	Now   time.Time
}

func loadKeys(v *requestContext) (any, error) {
	list, err := invoke[access.KeyList](v, "list_keys", struct{}{})
	return keysPage{Keys: list.Keys, Roles: auth.Roles, Now: time.Now()}, err
}

var roleDescriptions = map[auth.Role]string{
	auth.Reader:      "read",
	auth.Contributor: "read, and propose changes for review",
	auth.Writer:      "read, write and review",
	auth.Auditor:     "see who wrote and read what, but no memory text",
	auth.Admin:       "read, write, review, audit and erase",
	auth.Operator:    "do all that an admin may, and manage keys, holds, erasure and evidence",
}

// formScopes parses the form field name as scopes separated by spaces, commas or line breaks.
func (v *requestContext) formScopes(name string) (scopes []string) {
	for input := range strings.FieldsSeq(strings.ReplaceAll(v.Get(name), ",", " ")) {
		scopes = append(scopes, v.normalizeScope(input))
	}
	return scopes
}

// changeKey previews with a dry run of the operation, so that a confirmed change does not then fail validation.
func changeKey(v *requestContext) error {
	switch v.Get("action") {
	case "revoke":
		return revokeKey(v)
	case "update":
		return updateKey(v)
	}
	request := access.KeyRequest{
		Name: v.Get("name"), Role: v.Get("role"), Scopes: v.formScopes("scope"), Deny: v.formScopes("deny"), Expires: v.Get("expires"),
		Person: v.Get("person"), DryRun: v.Get("confirmed") == "",
	}
	key, err := invoke[access.KeyResult](v, "create_key", request)
	if err != nil {
		return err
	}
	v.addWarnings(key.Warnings...)
	if v.requireConfirmation(confirmation{Heading: "Make a key for " + key.Name + "?", Details: describeKey(&key.Key), Button: "Make the key"}) {
		v.Outcome = key
	}
	return nil
}

func describeKey(key *auth.Key) []string {
	lastDay := "none"
	if !key.ExpiresAt.IsZero() {
		lastDay = format.Date(key.ExpiresAt.Format(time.RFC3339Nano))
	}
	return []string{
		"It may " + roleDescriptions[key.Role] + ".",
		"Where: " + auth.JoinScopes(key.Scopes),
		"Walled off: " + cmp.Or(auth.JoinScopes(key.Principal().Deny), "nothing"),
		"Last day: " + lastDay,
	}
}

func updateKey(v *requestContext) error {
	request := access.KeyChange{
		Name: v.Get("name"), Scopes: v.formScopes("scope"), Deny: v.formScopes("deny"), Lift: v.formScopes("lift"), DryRun: v.Get("confirmed") == "",
	}
	key, err := invoke[access.KeyResult](v, "update_key", request)
	if err != nil {
		return err
	}
	q := confirmation{Heading: "Change the key of " + key.Name + " to this?", Details: describeKey(&key.Key), Button: "Change the key"}
	if key.Unchanged || v.requireConfirmation(q) {
		v.reportChange(!key.Unchanged, "Changed "+key.Name+". It applies everywhere within 30 seconds.")
	}
	v.addWarnings(key.Warnings...)
	return nil
}

func revokeKey(v *requestContext) error {
	details := []string{"It stops everywhere within 30 seconds, and cannot be brought back.", "What it wrote stays. Rollback undoes that."}
	if !v.requireConfirmation(confirmation{Heading: "Revoke the key of " + v.Get("name") + "?", Details: details, Button: "Revoke the key", Danger: true}) {
		return nil
	}
	key, err := invoke[access.KeyResult](v, "revoke_key", access.KeyName{Name: v.Get("name")})
	if err == nil {
		v.addSuccess("Revoked " + key.Name + ".")
	}
	return err
}
