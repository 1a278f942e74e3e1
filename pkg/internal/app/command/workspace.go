package command

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
)

func (in *invocation) workspaceCommand() *cobra.Command {
	var change workspace.WorkspaceChange
	newChangeCommand := func(use, short, operation string, arguments int) *cobra.Command {
		return in.withJSON(&cobra.Command{
			Use: use, Short: short, Args: requireArgs(arguments, arguments),
			RunE: in.withClient(func(ctx context.Context, call api.Client, args []string) error {
				change.Scope = args[0]
				if len(args) > 1 {
					change.Name = args[1]
				}
				return in.changeWorkspace(ctx, call, operation, change)
			}),
		})
	}
	name := newChangeCommand("name SCOPE NAME", "Give a workspace a name for people", "update_workspace", 2)
	name.Example = "  memanto-mcp workspace name 'acme:matter-4711:*' 'Acme v Globex'"
	closing := newChangeCommand("close SCOPE --reason TEXT", "Refuse all further writes to a workspace", "close_workspace", 1)
	closing.Flags().BoolVar(&change.Force, "force", false, "close it although a deadline is open or a proposal waits")
	reopening := newChangeCommand("reopen SCOPE --reason TEXT", "Let a closed workspace take writes again", "reopen_workspace", 1)
	for _, cmd := range []*cobra.Command{closing, reopening} {
		cmd.Flags().StringVar(&change.Reason, "reason", "", "why, for the record")
		_ = cmd.MarkFlagRequired("reason")
	}
	return newCommandGroup("workspace", "List, name, close and reopen matters", in.workspaceListCommand(), name, closing, reopening)
}

func (in *invocation) changeWorkspace(ctx context.Context, call api.Client, operation string, change workspace.WorkspaceChange) error {
	changed, err := api.Invoke[workspace.ChangedWorkspace](ctx, call, operation, change)
	if err != nil {
		return err
	}
	return in.printResult(changed, func() {
		in.printWorkspaces([]workspace.Workspace{changed.Workspace})
		in.printWarnings(changed.Warnings)
	})
}

func (in *invocation) workspaceListCommand() *cobra.Command {
	return in.withJSON(&cobra.Command{
		Use: "list [PREFIX]", Short: "List workspaces, with their counts and next deadlines", Args: requireArgs(0, 1),
		RunE: in.withClient(func(ctx context.Context, call api.Client, prefix []string) error {
			all, err := api.Workspaces(ctx, call, cmp.Or(prefix...))
			if err != nil {
				return err
			}
			return in.printPartialResult(all, all.Incomplete, func() { in.printWorkspaces(all.Workspaces) })
		}),
	})
}

func (in *invocation) printWorkspaces(all []workspace.Workspace) {
	if len(all) == 0 {
		in.notef("No workspaces. Start one with: memanto-mcp remember --agent TENANT:WORKSPACE:ACTOR --create TEXT")
	}
	output.Table(in.stdout, "WORKSPACE,STATUS,MEMORIES,DEADLINES,NEXT,NAME", all, func(w workspace.Workspace) []any {
		return []any{w.Workspace, w.Status, w.Memories, w.Deadlines, output.FormatTime(w.NextDeadline), w.Name}
	})
}
