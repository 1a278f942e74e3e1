package command

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/textfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
)

func (in *invocation) restoreCommand() *cobra.Command {
	var f importFlags
	cmd := in.withJSON(&cobra.Command{
		Use: "restore [--dry-run] FILE", Short: "Restore a backup or an export",
		Long: `Verify a file that backup or export wrote, and restore its ledgers and receipts.
Entries that the store already has are skipped, so it is safe to run again.`,
		Example: "  MEMANTO_DB=new.db memanto-mcp restore 2026-03-01.jsonl",
		Args:    f.checkArgs,
		PreRun:  in.allowCreate,
		RunE: in.withStore(func(ctx context.Context, app *instance, files []string) error {
			if f.abandon {
				return backup.AbandonRestore(ctx, app.Service, app.owner, f.agent)
			}
			export, _, err := in.openExport(files[0])
			if err != nil {
				return err
			} else if export == nil {
				return fmt.Errorf("%s is not a backup or an export. For a file of memories, use: memanto-mcp import", files[0])
			}
			return in.restore(ctx, app, f, *export)
		}),
	})
	cmd.Flags().StringVar(&f.agent, "agent", "", "the agent whose restore --abandon gives up")
	f.addRestoreFlags(cmd)
	return cmd
}

// addRestoreFlags adds the flags that import and restore share.
func (f *importFlags) addRestoreFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "check and count, but store nothing")
	cmd.Flags().BoolVar(&f.releaseHolds, "release-holds", false, "restore an export although it releases a legal hold that was mirrored here")
	cmd.Flags().BoolVar(&f.abandon, "abandon", false, "give up the rest of a restore of --agent that stopped half-way")
	cmd.MarkFlagsMutuallyExclusive("abandon", "dry-run")
}

func (f *importFlags) checkArgs(cmd *cobra.Command, files []string) error {
	if f.namespace != "" || f.abandon {
		return requireArgs(0, 0)(cmd, files)
	}
	return requireArgs(1, 1)(cmd, files)
}

// openExport opens the file name. If it is not an export, export is nil and raw reads the file from its start.
func (in *invocation) openExport(name string) (export *evidence.Export, raw *bufio.Reader, _ error) {
	source, err := in.openInput(name)
	if err != nil {
		return nil, nil, err
	}
	raw = bufio.NewReaderSize(source.file, 64<<10)
	peeked, _ := raw.Peek(raw.Size()) // a read error is returned again by the next read
	if start, _ := io.ReadAll(textfile.Decode(bytes.NewReader(peeked))); evidence.IsExport(start) {
		export = new(source.export(textfile.Decode(raw)))
	}
	return export, raw, nil
}

func (in *invocation) restore(ctx context.Context, app *instance, f importFlags, export evidence.Export) error {
	if f.agent != "" {
		return errors.New("--agent cannot be used with an export, because its hashes cover its agent ids. Omit --agent")
	}
	result, err := backup.Restore(ctx, app.Service, app.owner, export, backup.RestoreOptions{DryRun: f.dryRun, ReleaseHolds: f.releaseHolds})
	if err != nil {
		return err
	}
	return in.printPartialResult(result, describeGaps(result.Gaps), func() {
		in.printf("%s %s of %s; %d already there.", output.FormatAction(f.dryRun, "restore", "Restored"), output.FormatCount(result.Restored, "entry", "entries"), output.FormatCount(result.Ledgers, "ledger", "ledgers"), result.Present)
		if result.Receipts+result.Keys > 0 {
			in.printf("%s %s and %s.", output.FormatAction(f.dryRun, "restore", "Restored"),
				output.FormatCount(result.Receipts, "receipt", "receipts"), output.FormatCount(result.Keys, "API key", "API keys"))
		}
		if result.Walls > 0 {
			in.printf("%s %s.", output.FormatAction(f.dryRun, "set", "Set"), output.FormatCount(result.Walls, "wall", "walls"))
		}
		if result.Keys > 0 {
			in.notef("A key that was revoked after the backup works again. Check them with: memanto-mcp keys list")
		}
		for _, scope := range slices.Concat(result.Holds, result.AgentHolds) {
			in.printf("%s the legal hold on %s.", output.FormatAction(f.dryRun, "set", "Set"), scope)
		}
		for _, scope := range result.Released {
			in.printf("%s the legal hold on %s.", output.FormatAction(f.dryRun, "release", "Released"), scope)
		}
		if result.SkippedKeys > 0 {
			in.notef("Left out %s, which only a backup brings. Make new ones with: memanto-mcp keys create",
				output.FormatCount(result.SkippedKeys, "API key", "API keys"))
		}
	})
}

func describeGaps(gaps []evidence.Gap) string {
	var lines []string
	for _, gap := range gaps {
		remaining := "It is restored up to there, without the " + output.FormatCount(gap.Beyond, "entry", "entries") + " after it."
		if gap.Unsafe {
			remaining = "None of it is restored, since a later entry erases, hides or holds its text."
		}
		lines = append(lines, fmt.Sprintf("%s lacks entry %d in the file. %s", output.Escape(gap.Agent), gap.Missing, remaining))
	}
	return strings.Join(lines, "\n")
}
