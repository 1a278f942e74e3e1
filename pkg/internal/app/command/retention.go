package command

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
)

func (in *invocation) retentionCommand() *cobra.Command {
	var confirm confirmFlags
	var request erasure.RetentionRequest
	cmd := in.withJSON(&cobra.Command{
		Use: "retention --rule RULE...", Short: "Erase memories that have outlived their period", Args: cobra.NoArgs,
		Long: `Erase the memories whose last version is older than every rule that applies to
them. It spares what is pinned, a standing instruction, and what is due or promised
and not done, unless a rule names its type. What is under a legal hold is skipped
and reported. Nothing expires unless you run this, or give a server the rules in
MEMANTO_RETENTION.

A rule is type:NAME=AGE, tag:NAME=AGE or scope:SCOPE=AGE, and & joins conditions.
receipts=AGE is for the receipts of reads. An age is in days (90d), months (18m)
or years (7y).`,
		Example: "  memanto-mcp retention --rule type:observation=90d --rule tag:tax=7y --dry-run\n" +
			"  memanto-mcp retention --rule 'scope:acme:intake:*&type:event=30d' --rule receipts=7y",
		PreRun: in.markErasing,
		RunE: in.withClient(func(ctx context.Context, call api.Client, _ []string) error {
			if request.Rules == nil {
				return apierror.Invalid("--rule is required, because nothing expires by default. For example: --rule type:observation=90d.")
			}
			return in.erase(ctx, call, "retention", &request, confirm)
		}),
	})
	cmd.Flags().StringArrayVar(&request.Rules, "rule", nil, "such as type:observation=90d; repeat it for others")
	cmd.Flags().StringVar(&request.Reason, "reason", "retention period ended", "why, for the record")
	confirm.register(cmd, "erase")
	cmd.AddCommand(in.retentionRunsCommand())
	return cmd
}

func (in *invocation) retentionRunsCommand() *cobra.Command {
	return in.withJSON(&cobra.Command{
		Use: "runs", Short: "List the receipts of the runs that MEMANTO_RETENTION made", Args: cobra.NoArgs,
		RunE: in.withClient(func(ctx context.Context, call api.Client, _ []string) error {
			list, err := api.Invoke[erasure.RunList](ctx, call, "list_retention_runs", struct{}{})
			if err != nil {
				return err
			}
			return in.printResult(list, func() {
				if len(list.Runs) == 0 {
					in.notef("Retention has not run by itself. A server runs it daily once MEMANTO_RETENTION is set.")
				}
				output.Table(in.stdout, "AT,REQUEST,ERASED,HELD,SPARED,RECEIPTS,OUTCOME,RULES,UNUSED", list.Runs, func(r erasure.RetentionRun) []any {
					outcome := cmp.Or(r.Failure, output.TextIf(r.Resume != "", "goes on"), output.TextIf(r.DryRun, "dry run"), "ok")
					return []any{
						r.At.Format(time.RFC3339), r.RequestID, r.Erased, r.Held, r.Spared, r.ReceiptsExpired, outcome,
						strings.Join(r.Rules, " "), strings.Join(r.UnusedRules, " "),
					}
				})
			})
		}),
	})
}

func describeExpiry(e *erasure.ReceiptExpiry, dryRun bool) string {
	return fmt.Sprintf("%s %s from before %s; kept %d under a legal hold.",
		output.FormatAction(dryRun, "empty", "Emptied"), output.FormatCount(e.Expired, "receipt of a read", "receipts of reads"), e.Before.Format(time.DateOnly), e.Held)
}
