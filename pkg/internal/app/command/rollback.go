package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/rollback"
)

func (in *invocation) rollbackCommand() *cobra.Command {
	var confirm confirmFlags
	var request rollback.RollbackRequest
	cmd := in.withJSON(&cobra.Command{
		Use: "rollback --principal NAME --since DATE", Short: "Undo what one caller wrote", Args: cobra.NoArgs,
		Long: `Retract what a principal added in a period, and restore what it changed, as new
versions, once you confirm. It revokes the keys that the principal made, lists who
was shown the bad versions, and is safe to run again. Whatever it must leave, it
lists, and then it exits 1. Revoke the principal's own key first.`,
		Example: "  memanto-mcp rollback --principal key:mail-bot --since '3 days ago' --dry-run",
		PreRun:  in.requireData,
		RunE: in.withClient(func(ctx context.Context, call api.Client, _ []string) error {
			return in.rollBack(ctx, call, &request, confirm)
		}),
	})
	cmd.Flags().StringVar(&request.Principal, "principal", "", "as in the audit log, such as key:mail-bot")
	cmd.Flags().StringVar(&request.Since, "since", "", "the first date")
	cmd.Flags().StringVar(&request.Until, "until", "", "the last date (default now)")
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record")
	confirm.register(cmd, "roll back")
	_ = cmd.MarkFlagRequired("principal")
	_ = cmd.MarkFlagRequired("since")
	return cmd
}

func (in *invocation) rollBack(ctx context.Context, call api.Client, request *rollback.RollbackRequest, confirm confirmFlags) error {
	request.Quiet = confirm.skipsPreview()
	plan, err := api.Preview[rollback.RollbackResult](ctx, call, "rollback", request)
	if err != nil {
		return err
	}
	in.printWarnings(plan.Preview.Warnings)
	if confirm.dryRun {
		return in.printRollback(&plan.Preview)
	}
	if !confirm.yes && plan.Preview.Acts() > 0 {
		printRollbackChanges(in.stderr, plan.Preview.Changes)
		if !in.askConfirmation("Do exactly this?") {
			return errors.New("nothing was rolled back. Answer yes, or add --yes")
		}
	}
	done, err := plan.Confirm(ctx)
	if err != nil {
		in.notef("The rollback stopped early. Run it again for the rest.")
		return err
	}
	return in.printRollback(&done)
}

func (in *invocation) printRollback(r *rollback.RollbackResult) error {
	return in.printPartialResult(r, r.Incomplete, func() {
		if len(r.Changes) == 0 {
			in.printf("%s wrote nothing in that time. Check the name with: memanto-mcp audit", r.Principal)
			return
		}
		in.printf("%s %s by %s; left %d.", output.FormatAction(r.DryRun, "undo", "Undid"), output.FormatCount(r.Acts(), "change", "changes"), r.Principal, r.Left())
		printRollbackChanges(in.stdout, r.Changes)
		if len(r.ShownTo) == 0 && r.MoreShown {
			in.printf("\nIt is not known who was given these versions.")
			return
		}
		if len(r.ShownTo) == 0 {
			in.printf("\nNo receipt shows that anyone was given these versions.")
			return
		}
		in.printf("\nThey were shown to:")
		output.Table(in.stdout, "PRINCIPAL,FOR,CONVERSATION,READS,RECEIPTS", r.ShownTo, func(reader rollback.Recipient) []any {
			return []any{reader.Principal, reader.OnBehalfOf, reader.Conversation, reader.Reads, strings.Join(reader.Receipts, " ")}
		})
	})
}

func printRollbackChanges(w io.Writer, undos []rollback.Undo) {
	output.Table(w, "AGENT,MEMORY OR KEY,VERSIONS,ACTION,NOTE,TEXT,COMES BACK", undos, func(u rollback.Undo) []any {
		action := u.Action + output.TextIf(u.Restores > 0, fmt.Sprint(" version ", u.Restores))
		return []any{u.AgentID, cmp.Or(u.MemoryID, u.Key), output.FormatVersions(u.Versions), action, u.Note, u.Text, u.Returns}
	})
}
