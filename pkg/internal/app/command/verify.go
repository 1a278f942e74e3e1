package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/storage"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

func (in *invocation) exportCommand() *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use: "export [--agent ID]", Short: "Write whole ledgers to stdout", Args: cobra.NoArgs,
		Long: "Write whole ledgers to stdout as JSON Lines, with their receipts, which verify checks and import restores.\n" +
			"An export holds memory text, and later erasures do not reach it.",
		Example: "  memanto-mcp export > acme.jsonl\n  memanto-mcp export --agent 'acme:matter-4711:*' > matter-4711.jsonl",
		PreRun:  in.requireData,
		RunE: in.withClient(func(ctx context.Context, call api.Client, _ []string) error {
			return api.Export(ctx, call, agent, in.stdout)
		}),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "one agent, or tenant:workspace:* (default everything)")
	return cmd
}

// verifyResult is the JSON output of verify.
type verifyResult struct {
	OK bool `json:"ok"`
	evidence.Report
	// ReceiptsChecked is true if the receipts of a store or backup were verified against a checkpoint's seal.
	ReceiptsChecked bool `json:"receipts_checked"`
	// Warnings lists what the verification does not cover.
	Warnings []string      `json:"warnings,omitempty"`
	Break    *ledger.Break `json:"break,omitzero"`
}

func (in *invocation) verifyCommand() *cobra.Command {
	var checkpointFile, keyFile string
	cmd := in.withJSON(&cobra.Command{
		Use: "verify [FILE]", Short: "Check that no history was changed", Args: requireArgs(0, 1),
		Long: `Check the store, an export or an evidence pack, without changing it. Exits 1 and
names the first entry that was altered, removed, reordered or erased without a tombstone.

Whoever holds the database can rebuild a whole chain; a checkpoint catches that
too, and any change to the receipts that it seals.`,
		Example: "  memanto-mcp verify\n  memanto-mcp verify acme.jsonl --checkpoint 2026-03-01.jws --public-key checkpoint.pub\n" +
			"  memanto-mcp verify matter-4711.zip --public-key checkpoint.pub",
		PreRun: in.requireData,
		RunE: func(cmd *cobra.Command, files []string) error {
			var source *input
			if len(files) == 1 {
				file, err := in.openInput(files[0])
				if err != nil {
					return err
				}
				source = &file
			}
			if source != nil && source.isPack() {
				return in.verifyPack(source, checkpointFile, keyFile)
			}
			signed, err := in.readCheckpoint(checkpointFile, keyFile)
			if err != nil {
				return err
			}
			result, err := in.verify(cmd.Context(), source, signed)
			chainBreak, isBroken := errors.AsType[*ledger.Break](err)
			if err != nil && !isBroken {
				return err
			}
			result.OK, result.Break = !isBroken, chainBreak
			err = in.printResult(result, func() { in.printVerifyResult(result, signed) })
			if isBroken && err == nil {
				return errReported
			}
			return err
		},
	})
	cmd.Flags().StringVar(&checkpointFile, "checkpoint", "", "a signed checkpoint that the ledgers must still agree with")
	cmd.Flags().StringVar(&keyFile, "public-key", "", "the public key of the checkpoint or the pack (default that of the local key)")
	return cmd
}

func (in *invocation) verify(ctx context.Context, source *input, signed *checkpoint.Checkpoint) (result verifyResult, err error) {
	if source != nil {
		result.Report, err = source.export(nil).Verify(signed.Heads, nil)
		if err == nil && result.Backup && source.regular && signed.Seal != nil {
			err = result.checkBackupReceipts(source.export(nil), signed)
		}
		return result, err
	}
	verifier, err := in.openVerifier(ctx)
	if err != nil {
		return result, err
	}
	for agent := range signed.Heads {
		if agent != ledger.Admin && verifier.Scope != memory.Everything && ledger.TenantOf(agent) != verifier.Scope.Tenant() {
			return result, apierror.New(apierror.TenantMismatch, "the checkpoint has ledgers outside %s. Check that it is this tenant's.", verifier.Scope)
		}
	}
	if result.Report, err = verifier.Verify(ctx, signed.Heads); err == nil {
		err = result.checkSealedReceipts(ctx, verifier.Store, signed)
	}
	if err == nil {
		err = result.checkReads(ctx, verifier)
	}
	return result, cmp.Or(storage.CheckUnmodified(verifier.Store), err)
}

func (v *verifyResult) checkBackupReceipts(backup evidence.Export, signed *checkpoint.Checkpoint) error {
	err := signed.VerifyExported(backup.Receipts())
	if _, isMismatch := errors.AsType[*ledger.Break](err); isMismatch && !signed.CreatedAt.Before(v.CreatedAt) {
		return nil // the checkpoint seals reads after the backup, at least the backup's own
	}
	v.ReceiptsChecked = true
	return err
}

func (v *verifyResult) checkSealedReceipts(ctx context.Context, store ledger.Store, signed *checkpoint.Checkpoint) error {
	hasForeignReceipts, err := signed.HasUnrestoredReceipts(ctx, store)
	if err != nil || hasForeignReceipts || signed.Seal == nil {
		return err
	}
	v.ReceiptsChecked = true
	imported, err := signed.VerifyReceipts(ctx, store)
	if imported > 0 {
		v.Warnings = append(v.Warnings, "it does not seal "+output.FormatCount(imported, "older receipt", "older receipts")+" that an import brought since")
	}
	return err
}

func (v *verifyResult) checkReads(ctx context.Context, verifier evidence.StoreVerifier) error {
	accepted, err := verifier.VerifyReads(ctx)
	if err != nil {
		return err
	}
	if accepted > 0 {
		v.Warnings = append(v.Warnings, output.FormatCount(accepted, "read was", "reads were")+" of history that is lost. That loss was accepted")
	}
	gap, err := receipt.FindGap(ctx, verifier.Store)
	if gap != nil {
		v.Warnings = append(v.Warnings, gap.String())
	}
	return err
}

// openVerifier opens the store read-only for verification.
func (in *invocation) openVerifier(ctx context.Context) (evidence.StoreVerifier, error) {
	o, err := in.openStore(ctx, true)
	if err != nil {
		return evidence.StoreVerifier{}, err
	}
	settings, err := in.env.Settings()
	return evidence.StoreVerifier{Store: o.Store, Scope: memory.TenantScope(settings.Tenant)}, err
}

func (in *invocation) printVerifyResult(result verifyResult, signed *checkpoint.Checkpoint) {
	if result.Break != nil {
		in.printf("BROKEN: %s", output.Escape(result.Break.Error()))
		return
	}
	report := result.Report
	summary := fmt.Sprintf("OK: %s in %s, with %s.", output.FormatCount(report.Entries, "entry", "entries"), output.FormatCount(report.Ledgers, "ledger", "ledgers"), output.FormatCount(report.Erasures, "erasure", "erasures"))
	if signed.Heads != nil {
		summary += " They agree with the checkpoint of " + signed.CreatedAt.Format(time.RFC3339) + "."
	}
	in.printf("%s", summary)
	if result.ReceiptsChecked {
		in.printf("The receipts that it seals are unchanged.")
	} else if signed.Seal != nil && signed.Seal.Leaves() > 0 {
		in.printf("The receipts that it seals were NOT checked: only their store has them all, or a backup that is newer than it.")
	}
	for _, warning := range result.Warnings {
		in.printf("Warning: %s.", warning)
	}
	if report.Unfinished > 0 {
		in.notef("%s hidden but not yet cleaned up. Finish with: memanto-mcp erase --finish", output.FormatCount(report.Unfinished, "erasure is", "erasures are"))
	}
	if !report.ErasuresChecked {
		in.notef("A pipe cannot be read twice, so erased text was not looked for. Verify a file for that.")
	}
}
