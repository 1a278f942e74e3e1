package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
)

// confirmFlags holds the --yes and --dry-run flags of a destructive command.
type confirmFlags struct{ yes, dryRun bool }

func (c *confirmFlags) register(cmd *cobra.Command, verb string) {
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, verb+" without asking")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "show what would be done, and do nothing")
}

// skipsPreview reports whether the command proceeds without showing a preview for confirmation.
func (c confirmFlags) skipsPreview() bool { return c.yes && !c.dryRun }

// markErasing marks a command that reports pending erasures, which background jobs must therefore not purge first.
func (in *invocation) markErasing(*cobra.Command, []string) {
	in.requiresData = true
	in.skipsPurge = true
}

func (in *invocation) eraseCommand() *cobra.Command {
	var confirm confirmFlags
	var request erasure.EraseRequest
	cmd := in.withJSON(&cobra.Command{
		Use: "erase [--matching TEXT...] [--agent SCOPE]", Short: "Erase every version that holds some text", Args: cobra.NoArgs,
		Long: `Find the text anywhere in the tenant, in whole words and a name's usual forms,
and erase it once you confirm. A version whose content has it goes whole.
Otherwise only the fields that have it go. What only may be the same, such as
the surname alone, is listed as near and left alone. What is under a legal hold
is skipped and reported. The receipt on stdout does not hold the text.`,
		Example: "  memanto-mcp erase --matching 'Jane Roe' --matching jroe@example.com --reason 'Request 2026-014' > receipt.txt\n" +
			"  memanto-mcp erase --agent 'clinic:patient-17:*' --reason 'Request 2026-015'",
		PreRun: in.markErasing,
		RunE: in.withClient(func(ctx context.Context, call api.Client, _ []string) error {
			if request.Finish {
				return in.purgeErased(ctx, call)
			}
			return in.erase(ctx, call, "erase", &request, confirm)
		}),
	})
	addSubjectFlags(cmd, &request.SubjectQuery)
	cmd.Flags().BoolVar(&request.Whole, "whole", false, "take every version of each memory that is found")
	cmd.Flags().BoolVar(&request.Finish, "finish", false, "only finish the erasures that are pending in the store")
	cmd.Flags().StringVar(&request.Reason, "reason", "erasure request", "why, for the record")
	confirm.register(cmd, "erase")
	cmd.MarkFlagsOneRequired("matching", "agent", "finish")
	cmd.MarkFlagsMutuallyExclusive("agent", "finish")
	cmd.MarkFlagsMutuallyExclusive("matching", "finish")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "finish")
	return cmd
}

func (in *invocation) erase(ctx context.Context, call api.Client, name string, request api.ConfirmableRequest, confirm confirmFlags) error {
	request.ConfirmRequestFields().Quiet = confirm.skipsPreview()
	plan, err := api.Preview[erasure.EraseResult](ctx, call, name, request)
	if err != nil {
		return err
	}
	preview := &plan.Preview
	in.warnIfNoAgent(preview.Searched + len(preview.Damaged))
	in.printPreview(preview.Preview)
	in.printNearMatches(preview.NearPreview)
	in.printWarnings(preview.Warnings)
	for _, rule := range preview.UnusedRules {
		in.notef("Warning: the rule %s applies to no memory. If it is mistyped, it keeps nothing.", rule)
	}
	if confirm.dryRun {
		return in.printErasureResult(preview)
	}
	expiring := preview.Reads != nil && preview.Reads.Expired > 0
	if expiring && !confirm.yes {
		in.notef("%s", describeExpiry(preview.Reads, true))
	}
	if (len(preview.Erased)+preview.CountClaims().Erased > 0 || expiring) && !confirm.yes && !in.askConfirmation("Erase exactly this, for good?") {
		return errors.New("nothing was erased. Answer yes, or add --yes")
	}
	done, err := plan.Confirm(ctx)
	if done.At.IsZero() {
		return err
	}
	if done.Stopped != "" {
		err = errors.New(done.Stopped)
	}
	if err != nil {
		in.notef("The erasure stopped early. The receipt shows what is known to be done, and the audit log has all of it. Run it again for the rest.")
	}
	err = errors.Join(err, in.printErasureResult(&done))
	// The erasure deleted the index snapshot. Unless a purge is pending, rebuild it in this process so that the next reader need not.
	in.skipsPurge = err != nil
	return err
}

// warnIfNoAgent warns if agentCount is 0, so that a search of the wrong store or tenant is not mistaken for a clean result.
func (in *invocation) warnIfNoAgent(agentCount int) {
	if agentCount == 0 {
		in.notef("Warning: there is no agent to search. Check MEMANTO_DB and MEMANTO_TENANT.")
	}
}

// printPreview prints each text that would be erased to stderr.
func (in *invocation) printPreview(parts []erasure.PreviewItem) {
	output.Table(in.stderr, "AGENT,MEMORY,VERSION,KEEPS,FIELDS,HOLD,TEXT", parts, func(p erasure.PreviewItem) []any {
		id, fields := p.MemoryID+p.Receipt, strings.Join(p.Fields, " ")
		return []any{p.AgentID, id, output.FormatVersions([]int{p.Version}), output.FormatVersions(p.Kept), fields, output.TextIf(p.Held, "held"), p.Text}
	})
}

// printedReport is the erasure report that the command prints. It has no memory text, even in a dry run.
type printedReport struct {
	erasure.ErasureReport
	DryRun bool `json:"dry_run"`
}

func (in *invocation) printErasureResult(result *erasure.EraseResult) error {
	r := printedReport{result.ErasureReport, result.DryRun}
	err := in.printPartialResult(r, result.Incomplete, func() {
		in.printErasureReport(r)
		if r.Remains != "" {
			in.printf("%s", r.Remains)
		}
		if result.Incomplete != "" && r.Damaged == nil { // a corrupt ledger's id may contain the text, and the report has it masked
			in.printf("This is incomplete. %s", result.Incomplete)
		}
	})
	if in.stdout.Err != nil && !r.DryRun {
		in.notef("The receipt could not be written. The audit log has each order, under the request %s.", r.RequestID)
	}
	if r.Unfinished != nil {
		in.notef("Earlier erasures: %s. %s", describePendingPurges(r.Unfinished), pendingPurgeAdvice(r.Unfinished))
	}
	// An empty result is not a success while unpurged text or near matches remain.
	if err == nil && len(r.Erased)+len(r.Held)+r.CountClaims().Erased == 0 && (r.Unfinished != nil || r.NearCount > 0) {
		return errReported
	}
	return err
}

func (in *invocation) printErasureReport(r printedReport) {
	in.printf("Searched %s. %s fields of %s; skipped %d under a legal hold.", output.FormatCount(r.Searched, "agent", "agents"),
		output.FormatAction(r.DryRun, "erase", "Erased"), output.FormatCount(len(r.Erased), "record", "records"), len(r.Held))
	if r.Reads != nil {
		in.printf("%s", describeExpiry(r.Reads, r.DryRun))
	}
	claims := r.CountClaims()
	if claims.Erased+claims.Held > 0 {
		in.printf("%s %s in the receipts of reads; skipped %d under a legal hold.",
			output.FormatAction(r.DryRun, "erase", "Erased"), output.FormatCount(claims.Erased, "field", "fields"), claims.Held)
	}
	if claims.Old > 0 {
		in.printf("The text is also in %s of receipts of format 1, which only a retention rule for receipts can empty.",
			output.FormatCount(claims.Old, "field", "fields"))
	}
	if r.Identifiers > 0 {
		in.printf("The text is also in %s, which cannot be erased.", output.FormatCount(r.Identifiers, "agent id", "agent ids"))
	}
	if r.Writers > 0 {
		in.printf("The text is also in the name of a writer in %s, which cannot be erased.", output.FormatCount(r.Writers, "ledger", "ledgers"))
	}
	printRelatedMatches(in.printf, r.RelatedMatches)
	output.Table(in.stdout, "NEAR IN,MEMORY,VERSION,FIELD,MATCH", r.Near, formatNearMatch)
	if r.SparedCount > 0 {
		in.printf("Spared %s, still in use. A rule that names a type takes those too.", output.FormatCount(r.SparedCount, "memory", "memories"))
		output.Table(in.stdout, "SPARED IN,MEMORY,WHY", r.Spared, func(s erasure.ExemptMemory) []any { return []any{s.AgentID, s.MemoryID, s.Why} })
	}
	if r.Damaged != nil {
		in.printf("Not searched, because they cannot be read: %s.", strings.Join(r.Damaged, ", "))
	}
	if r.Unfinished != nil {
		in.printf("Earlier erasures are not finished: %s.", describePendingPurges(r.Unfinished))
	}
	if r.DryRun {
		return
	}
	in.printf("At %s by %s, request %s: %s", r.At.Format(time.RFC3339), r.Principal, r.RequestID, output.Escape(r.Reason))
	output.Table(in.stdout, "AGENT,MEMORY,VERSIONS,KEPT,FIELDS,OUTCOME", slices.Concat(r.Erased, r.Held), func(f erasure.Finding) []any {
		outcome := fmt.Sprintf("erased by entry %d, hash %s", f.Order.Seq, f.Order.Hash)
		if f.Held {
			outcome = "kept: legal_hold"
		} else if len(f.Pending) > 0 {
			outcome += "; pending in " + strings.Join(f.Pending, ", ")
		}
		return []any{f.AgentID, f.MemoryID, output.FormatVersions(f.Versions), output.FormatVersions(f.Kept), strings.Join(f.Fields, " "), outcome}
	})
}

func (in *invocation) purgeErased(ctx context.Context, call api.Client) error {
	plan, err := api.Preview[erasure.EraseResult](ctx, call, "erase", &erasure.EraseRequest{Finish: true})
	if err != nil {
		return err
	}
	result := struct {
		Unfinished []erasure.PendingErasure `json:"unfinished"`
	}{plan.Preview.Unfinished}
	incomplete := plan.Preview.Incomplete
	if result.Unfinished != nil {
		incomplete = strings.TrimSpace(describePendingPurges(result.Unfinished) + ". " + pendingPurgeAdvice(result.Unfinished) + " " + incomplete)
	}
	return in.printPartialResult(result, incomplete, func() {
		if incomplete == "" {
			in.printf("Every erasure is finished.")
		}
	})
}

func describePendingPurges(pending []erasure.PendingErasure) string {
	first := pending[0]
	return fmt.Sprintf("pending for %s, such as %s in %s", output.FormatCount(len(pending), "agent", "agents"), first.AgentID, strings.Join(first.Pending, " and "))
}

func pendingPurgeAdvice(pending []erasure.PendingErasure) string {
	if slices.ContainsFunc(pending, func(u erasure.PendingErasure) bool { return slices.Contains(u.Pending, repository.InStore) }) {
		return "Close any other program that is reading the store, then run: memanto-mcp erase --finish"
	}
	return "With the provider's key set, run: memanto-mcp reindex --missing"
}
