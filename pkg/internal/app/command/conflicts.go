package command

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/conflicts"
)

func (in *invocation) conflictsCommand() *cobra.Command {
	var request conflicts.ConflictsRequest
	cmd := in.withJSON(&cobra.Command{
		Use: "conflicts --agent ID", Short: "List current memories that may contradict each other", Args: requireArgs(0, 0),
		Long: `List the pairs of current memories that may contradict each other, with one of
each pair in the scope, and the other anywhere in the same workspace.
Update or retract either memory to end a conflict, or decide on it with review.

It uses the local models that are installed, and otherwise the words alone.`,
		Example: "  memanto-mcp conflicts --agent 'acme:matter-4711:*'",
		RunE: in.withClient(func(ctx context.Context, call api.Client, _ []string) error {
			all := conflicts.ConflictsResult{Conflicts: []conflicts.Conflict{}}
			next := func(page *conflicts.ConflictsResult) string { return page.NextCursor }
			for page, err := range api.Pages(ctx, call, "list_conflicts", &request, &request.Cursor, next) {
				if err != nil {
					return err
				}
				all.Conflicts = append(all.Conflicts, page.Conflicts...)
				all.Checked += page.Checked
				all.Incomplete = cmp.Or(all.Incomplete, page.Incomplete)
				all.Receipt = strings.TrimSpace(all.Receipt + " " + page.Receipt)
			}
			return in.printResult(all, func() { in.printConflicts(all) })
		}),
	})
	cmd.Flags().StringVar(&request.AgentID, "agent", "", "an agent, or a scope such as acme:matter-4711:*, acme:*:user-jdoe or acme:*")
	cmd.Flags().IntVar(&request.Latest, "latest", 0, "look at only this many of the newest memories")
	_ = cmd.MarkFlagRequired("agent")
	return cmd
}

func (in *invocation) printConflicts(result conflicts.ConflictsResult) {
	for _, conflict := range result.Conflicts {
		in.printf("%s  %s  %s", conflict.Later.ID, conflict.Later.AgentID, output.Escape(conflict.Later.Content))
		in.printf("  may contradict")
		in.printf("%s  %s  %s", conflict.Earlier.ID, conflict.Earlier.AgentID, output.Escape(conflict.Earlier.Content))
		in.printf("  to review as %s\n", conflict.ID)
	}
	found := output.FormatCount(len(result.Conflicts), "possible conflict", "possible conflicts")
	in.notef("%s among %s.", found, output.FormatCount(result.Checked, "current memory", "current memories"))
	if result.Incomplete != "" {
		in.notef("Warning: %s", result.Incomplete)
	}
}
