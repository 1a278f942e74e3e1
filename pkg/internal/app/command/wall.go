package command

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
)

func (in *invocation) wallCommand() *cobra.Command {
	return newCommandGroup("wall", "Keep a person out of a matter",
		in.wallChangeCommand("set", "Wall a person off, within 30 seconds everywhere", "%s is walled off from %s."),
		in.wallChangeCommand("lift", "End a wall", "%s is no longer walled off from %s."),
		in.wallListCommand())
}

func (in *invocation) wallChangeCommand(verb, short, outcome string) *cobra.Command {
	var request access.WallRequest
	cmd := in.withJSON(&cobra.Command{
		Use: verb + " SCOPE --person NAME --reason TEXT", Short: short, Args: requireArgs(1, 1),
		Example: "  memanto-mcp wall " + verb + " 'acme:matter-9:*' --person user:jdoe --reason 'Conflicts review 12'",
		RunE: in.withClient(func(ctx context.Context, call api.Client, scope []string) error {
			request.Scope = scope[0]
			wall, err := api.Invoke[access.WallResult](ctx, call, verb+"_wall", request)
			if err != nil {
				return err
			}
			return in.printResult(wall, func() {
				in.printf(outcome, wall.Person, wall.Scope)
				if wall.Keys != nil {
					in.printf("The wall binds these keys: %s", strings.Join(wall.Keys, ", "))
				}
				in.printWarnings(wall.Warnings)
			})
		}),
	})
	cmd.Flags().StringVar(&request.Person, "person", "", "as in the audit log, such as user:jdoe or key:jdoe; a bare name stands for both")
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record")
	if verb == "set" {
		cmd.Flags().BoolVar(&request.NewPerson, "new-person", false, "accept a person whom the store has never seen")
	}
	_, _ = cmd.MarkFlagRequired("person"), cmd.MarkFlagRequired("reason")
	return cmd
}

func (in *invocation) wallListCommand() *cobra.Command {
	return in.withJSON(&cobra.Command{
		Use: "list", Short: "List the walls that the store keeps for people", Args: cobra.NoArgs,
		RunE: in.withClient(func(ctx context.Context, call api.Client, _ []string) error {
			list, err := api.Invoke[access.WallList](ctx, call, "list_walls", struct{}{})
			if err != nil {
				return err
			}
			return in.printResult(list, func() {
				if len(list.Walls) == 0 {
					in.notef("No walls. Those of keys are in: memanto-mcp keys list")
				}
				output.Table(in.stdout, "SCOPE,PERSON,SINCE,SET BY,KEYS,REASON", list.Walls, func(w access.Wall) []any {
					return []any{w.Scope, w.Person, w.Since.Format(time.RFC3339), w.SetBy, strings.Join(w.Keys, " "), w.Reason}
				})
			})
		}),
	})
}
