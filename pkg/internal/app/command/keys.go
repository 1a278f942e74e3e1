package command

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
)

func (in *invocation) keysCommand() *cobra.Command {
	return newCommandGroup("keys", "Manage API keys", in.keysCreateCommand(), in.keysUpdateCommand(), in.keysRotateCommand(), in.keysListCommand(), in.keysRevokeCommand())
}

func (in *invocation) keysCreateCommand() *cobra.Command {
	var request access.KeyRequest
	create := &cobra.Command{
		Use: "create --name NAME --role ROLE", Short: "Make a key and print it, once", Args: cobra.NoArgs,
		Example: "  memanto-mcp keys create --name jdoe --role writer --scope 'acme:*' --deny 'acme:matter-9:*' --expires 2027-12-31",
		PreRun:  in.allowCreate,
		RunE: in.withClient(func(ctx context.Context, call api.Client, _ []string) error {
			key, err := api.Invoke[access.KeyResult](ctx, call, "create_key", request)
			if err != nil {
				return err
			}
			return in.printSecret(key)
		}),
	}
	create.Flags().StringVar(&request.Name, "name", "", "whose key it is; audit rows show it")
	create.Flags().StringVar(&request.Person, "person", "", "the person who uses it, such as jdoe or user:jdoe; the key has their walls")
	create.Flags().StringVar(&request.Role, "role", "", strings.Join(auth.Roles, ", "))
	create.Flags().StringArrayVar(&request.Scopes, "scope", nil, "an agent id or a prefix ending in :* (default the whole tenant)")
	create.Flags().StringArrayVar(&request.Deny, "deny", nil, "a scope that is walled off, whatever --scope says")
	create.Flags().StringVar(&request.Expires, "expires", "", "the last date on which it works")
	_, _ = create.MarkFlagRequired("name"), create.MarkFlagRequired("role")
	return create
}

func (in *invocation) printSecret(key access.KeyResult) error {
	in.printWarnings(key.Warnings)
	if output.IsTerminal(in.stdout) {
		in.notef("This key is shown only now:")
	}
	_, err := fmt.Fprintln(in.stdout, key.Secret)
	return err
}

func (in *invocation) keysRotateCommand() *cobra.Command {
	var request access.RotateRequest
	cmd := &cobra.Command{
		Use: "rotate NAME [--grace 1h]", Short: "Give a key a new secret and print it, once", Args: requireArgs(1, 1),
		Example: "  memanto-mcp keys rotate jdoe --grace 1h",
		RunE: in.withClient(func(ctx context.Context, call api.Client, name []string) error {
			request.Name = name[0]
			key, err := api.Invoke[access.KeyResult](ctx, call, "rotate_key", request)
			if err != nil {
				return err
			}
			if key.GraceUntil.IsZero() {
				in.notef("The old secret stops working within 30 seconds everywhere.")
			} else {
				in.notef("The old secret works until %s.", key.GraceUntil.Format(time.RFC3339))
			}
			return in.printSecret(key)
		}),
	}
	cmd.Flags().StringVar(&request.Grace, "grace", "", "how long the old secret still works, such as 1h or 7d (default not at all)")
	return cmd
}

func (in *invocation) keysUpdateCommand() *cobra.Command {
	var request access.KeyChange
	cmd := in.withJSON(&cobra.Command{
		Use: "update NAME", Short: "Change a key's scopes and walls, within 30 seconds everywhere", Args: requireArgs(1, 1),
		Example: "  memanto-mcp keys update jdoe --deny 'acme:matter-9:*'",
		RunE: in.withClient(func(ctx context.Context, call api.Client, name []string) error {
			request.Name = name[0]
			key, err := api.Invoke[access.KeyResult](ctx, call, "update_key", request)
			if err != nil {
				return err
			}
			return in.printResult(key, func() {
				in.printKeys([]auth.Key{key.Key})
				in.printWarnings(key.Warnings)
			})
		}),
	})
	cmd.Flags().StringArrayVar(&request.Scopes, "scope", nil, "replace all of its scopes; repeat it for several")
	cmd.Flags().StringArrayVar(&request.Deny, "deny", nil, "add a wall")
	cmd.Flags().StringArrayVar(&request.Lift, "lift", nil, "take a wall away")
	return cmd
}

func (in *invocation) keysListCommand() *cobra.Command {
	return in.withJSON(&cobra.Command{
		Use: "list", Short: "List keys, without their secrets", Args: cobra.NoArgs,
		RunE: in.withClient(func(ctx context.Context, call api.Client, _ []string) error {
			list, err := api.Invoke[access.KeyList](ctx, call, "list_keys", struct{}{})
			if err != nil {
				return err
			}
			return in.printResult(list, func() { in.printKeys(list.Keys) })
		}),
	})
}

func (in *invocation) printKeys(keys []auth.Key) {
	if len(keys) == 0 {
		in.notef("No keys. Make one with: memanto-mcp keys create --name NAME --role ROLE")
	}
	output.Table(in.stdout, "NAME,ROLE,STATE,SCOPE,DENY,CREATED,MADE BY,PERSON", keys, func(k auth.Key) []any {
		walls := auth.JoinScopes(k.Principal().Deny)
		return []any{k.Name, k.Role, describeKeyState(k), auth.JoinScopes(k.Scopes), walls, k.CreatedAt.Format(time.DateOnly), k.MadeBy, k.Person}
	})
}

func (in *invocation) keysRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "revoke NAME", Short: "Stop a key, within 30 seconds everywhere", Args: requireArgs(1, 1),
		RunE: in.withClient(func(ctx context.Context, call api.Client, name []string) error {
			key, err := api.Invoke[access.KeyResult](ctx, call, "revoke_key", access.KeyName{Name: name[0]})
			if err == nil {
				in.printf("Revoked %s.", name[0])
				in.printWarnings(key.Warnings)
			}
			return err
		}),
	}
}

func describeKeyState(k auth.Key) string {
	switch {
	case !k.RevokedAt.IsZero():
		return "revoked"
	case !k.IsActive(time.Now()):
		return "expired"
	case !k.ExpiresAt.IsZero():
		return "active until " + k.ExpiresAt.Format(time.DateOnly)
	}
	return "active"
}
