package command

import (
	"context"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/namecheck"
)

func (in *invocation) checkCommand() *cobra.Command {
	var request namecheck.Request
	cmd := in.withJSON(&cobra.Command{
		Use: "check-names --agent SCOPE NAME...", Short: "Look for people and companies in every matter", Args: requireArgs(1, math.MaxInt),
		Example: "  memanto-mcp check-names --agent 'acme:*' 'Globex Ltd' 'Mohammed Al-Rashid'",
		PreRun:  in.requireData,
		RunE: in.withClient(func(ctx context.Context, call api.Client, names []string) error {
			request.Names = names
			result, err := api.Invoke[namecheck.Result](ctx, call, "check_names", request)
			if err != nil {
				return err
			}
			return in.printPartialResult(result, result.Incomplete, func() { in.printChecks(&result) })
		}),
	})
	cmd.Flags().StringVar(&request.AgentID, "agent", "", "where to look, such as acme:*")
	_ = cmd.MarkFlagRequired("agent")
	return cmd
}

func (in *invocation) printChecks(result *namecheck.Result) {
	for _, c := range result.Checks {
		in.printf("%s: %s", output.Escape(c.Name), c.Verdict)
		for _, alias := range c.Also {
			in.printf("  also searched: %s (%s, by %s)", output.Escape(alias.Name), alias.Match, alias.Hit.ID)
		}
		output.Table(in.stdout, "  MATCH,WORKSPACE,NAME,STATUS,ROLES,MEMORIES,BEST", c.Workspaces, func(w namecheck.Workspace) []any {
			best := w.Description
			if w.Hit != nil {
				best = w.Hit.Content + formatAnnotations(*w.Hit)
			}
			return []any{"  " + w.Match, w.Workspace, w.Name, w.Status, strings.Join(w.Roles, " "), w.Count, best}
		})
		if c.More > 0 {
			in.printf("  and %s", output.FormatCount(c.More, "more workspace", "more workspaces"))
		}
	}
	in.printNotes(result.Notice, result.Cut, output.TextIf(result.Receipt != "", "Receipt: "+result.Receipt))
}
