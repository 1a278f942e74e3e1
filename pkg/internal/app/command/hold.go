package command

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/legalhold"
)

func (in *invocation) holdCommand() *cobra.Command {
	return newCommandGroup("hold", "Manage legal holds", in.holdSetCommand(), in.holdReleaseCommand(), in.holdListCommand())
}

func (in *invocation) holdSetCommand() *cobra.Command {
	var request legalhold.HoldRequest
	cmd := in.withJSON(&cobra.Command{
		Use: "set ID --reason REASON", Short: "Stop all erasure in an agent, a workspace or a tenant", Args: requireArgs(1, 1),
		Example: "  memanto-mcp hold set 'acme:matter-4711:*' --reason 'Preservation notice of 2 March'",
		PreRun:  in.allowCreate,
		RunE: in.withClient(func(ctx context.Context, call api.Client, id []string) error {
			request.ID = id[0]
			set, err := api.Invoke[legalhold.SetResult](ctx, call, "set_hold", request)
			if err != nil {
				return err
			}
			return in.printResult(set, func() { in.printHoldSet(set) })
		}),
	})
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record")
	_ = cmd.MarkFlagRequired("reason")
	return cmd
}

func (in *invocation) printHoldSet(set legalhold.SetResult) {
	in.printf("%s is under a legal hold, which now covers %s. Its id is %s.", set.Scope, output.FormatCount(set.Agents, "agent", "agents"), set.ID)
	in.printWarnings(set.Warnings)
	if !set.Created {
		in.notef("That hold was set before, and keeps its first reason.")
	}
	if set.Incomplete != "" {
		in.notef("Warning: %s It is held all the same.", set.Incomplete)
	} else if set.Agents == 0 {
		in.notef("Warning: this store has no agent there, so nothing is held until one is created. Check the id with: memanto-mcp agents")
	}
}

func (in *invocation) holdReleaseCommand() *cobra.Command {
	return in.withJSON(&cobra.Command{
		Use: "release ID", Short: "End a hold", Args: requireArgs(1, 1),
		Long: `End a hold. ID is a hold's id, an agent, a workspace or a tenant. Given one of
those, this ends the store's own hold on it or, if there is none, those that
came in an export.`,
		RunE: in.withClient(func(ctx context.Context, call api.Client, id []string) error {
			released, err := api.Invoke[legalhold.ReleaseResult](ctx, call, "release_hold", legalhold.HoldRequest{ID: id[0]})
			if err != nil {
				return err
			}
			return in.printResult(released, func() {
				in.printf("Released the hold on %s.", released.Scope)
				if released.Remaining != nil {
					in.printf("It is still held by %s. See: memanto-mcp hold list", strings.Join(released.Remaining, ", "))
				}
				if released.Incomplete != "" {
					in.notef("Warning: %s", released.Incomplete)
				}
			})
		}),
	})
}

func (in *invocation) holdListCommand() *cobra.Command {
	return in.withJSON(&cobra.Command{
		Use: "list", Short: "List the holds in force", Args: cobra.NoArgs,
		RunE: in.withClient(func(ctx context.Context, call api.Client, _ []string) error {
			list, err := api.Invoke[legalhold.HoldList](ctx, call, "list_holds", struct{}{})
			if err != nil {
				return err
			}
			return in.printResult(list, func() {
				if list.Incomplete != "" {
					in.notef("Incomplete: %s", list.Incomplete)
				} else if len(list.Holds) == 0 {
					in.notef("Nothing is under a hold.")
				}
				output.Table(in.stdout, "SCOPE,SINCE,BY,ID,FROM,REASON", list.Holds, func(h legalhold.Hold) []any {
					from := "here"
					if h.Mirrored {
						from = "export"
					}
					return []any{h.Scope, output.FormatTime(h.Since), h.Principal, h.ID, from, h.Reason}
				})
			})
		}),
	})
}
