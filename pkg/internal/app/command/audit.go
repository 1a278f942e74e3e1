package command

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
)

func (in *invocation) auditCommand() *cobra.Command {
	cmd := in.withJSON(&cobra.Command{
		Use: "audit", Short: "Show who wrote what and when", Args: cobra.NoArgs,
		Example: "  memanto-mcp audit --agent 'acme:matter-4711:*' --since 2026-01-01\n  memanto-mcp audit --csv > audit.csv",
	})
	cmd.PreRun = in.requireData
	flags := addToolFlags(cmd, "audit_log", "cursor", "limit", "with_headers")
	limit := cmd.Flags().Uint("limit", 0, "stop after this many entries (default all)")
	principal := cmd.Flags().String("principal", "", "only this caller's writes, such as rita, user:rita or key:mail-bot")
	asCSV := cmd.Flags().Bool("csv", false, "print CSV that is safe to open in a spreadsheet")
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		call, err := in.openClient(cmd.Context())
		if err != nil {
			return err
		}
		args := flags()
		entries := func(yield func(audit.AuditEntry, error) bool) {
			var seen uint
			for e, err := range api.AuditEntries(cmd.Context(), call, audit.AuditRequest{AgentID: args["agent_id"], Since: args["since"], Until: args["until"]}) {
				if err == nil && *principal != "" && !auth.IsNamed(e.Principal, *principal) {
					continue
				}
				seen++
				if !yield(e, err) || seen == *limit {
					return
				}
			}
		}
		if *asCSV {
			return api.WriteAuditCSV(in.stdout, entries)
		}
		var all audit.AuditResult
		for e, err := range entries {
			switch {
			case errors.Is(err, api.ErrIncomplete):
				all.Incomplete = apierror.From(err).Message
			case err != nil:
				return err
			default:
				all.Entries = append(all.Entries, e)
			}
		}
		return in.printPartialResult(all, all.Incomplete, func() {
			if len(all.Entries) == 0 {
				in.notef("Nothing was written in that time%s.", output.TextIf(*principal != "", " by "+output.Escape(*principal)))
			}
			output.Table(in.stdout, "AT,AGENT,SEQ,ACTION,PRINCIPAL,SUBJECT,HASH", all.Entries, func(e audit.AuditEntry) []any {
				return []any{output.FormatTime(e.At), e.AgentID, e.Seq, e.Action, e.Principal, e.Subject(), fmt.Sprintf("%.12s", e.Hash)}
			})
		})
	}
	return cmd
}
