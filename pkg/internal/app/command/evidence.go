package command

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/atomicfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/pack"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

func (in *invocation) evidenceCommand() *cobra.Command {
	var agent, out, checkpointFile, keyFile string
	cmd := in.withJSON(&cobra.Command{
		Use: "evidence --agent SCOPE --out FILE", Short: "Write one matter's signed evidence pack", Args: cobra.NoArgs,
		Long: `Write a zip with one matter's ledgers, the receipts of its reads, a signed
checkpoint with proofs, and a page to read and print. It names no other matter.
It holds memory text, and later erasures do not reach it.

On a store, the pack depends on a new checkpoint that the local key signs, unless
--checkpoint names an earlier one. An endpoint uses its own latest checkpoint.`,
		Example: "  memanto-mcp evidence --agent 'acme:matter-4711:*' --out matter-4711.zip\n" +
			"  memanto-mcp verify matter-4711.zip --public-key checkpoint.pub",
		PreRun: in.requireData,
		RunE: in.withClient(func(ctx context.Context, call api.Client, _ []string) (err error) {
			if checkpointFile != "" && in.env.URL != "" {
				return errors.New("--checkpoint requires direct access to the store. An endpoint uses its own latest checkpoint")
			}
			if in.packCheckpoint, err = in.readCheckpoint(checkpointFile, keyFile); err != nil {
				return err
			}
			return in.writePack(ctx, call, agent, out)
		}),
	})
	cmd.Flags().StringVar(&agent, "agent", "", "one agent, or tenant:workspace:*")
	cmd.Flags().StringVar(&out, "out", "", "the zip to write, which must not exist")
	cmd.Flags().StringVar(&checkpointFile, "checkpoint", "", "a signed checkpoint to rest the pack on, such as the notary's latest.jws")
	cmd.Flags().StringVar(&keyFile, "public-key", "", "that checkpoint's public key (default that of the local key)")
	_ = cmd.MarkFlagRequired("agent")
	_ = cmd.MarkFlagRequired("out")
	return cmd
}

func (in *invocation) writePack(ctx context.Context, call api.Client, agent, path string) error {
	var contents pack.Report
	err := atomicfile.Create(path, 0o600, func(file *os.File) error {
		zipped, report, err := api.Evidence(ctx, call, agent)
		if contents = report; err == nil {
			_, err = file.Write(zipped)
		}
		return err
	})
	if errors.Is(err, os.ErrExist) || errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%w. Set --out to a new file in an existing directory", err)
	} else if err != nil {
		return err
	}
	return in.printResult(contents, func() {
		in.printf("Wrote %s: %s", path, describePack(&contents))
		if _, public, err := in.resolveKeyPaths(""); err == nil && in.env.URL == "" && in.packCheckpoint.Heads == nil {
			in.notef("The public key is %s. Hand it over separately from the pack.", public)
		}
	})
}

func describePack(r *pack.Report) string {
	text := fmt.Sprintf("%s in %s, and %s, under the checkpoint of %s.", output.FormatCount(r.Entries, "entry", "entries"),
		output.FormatCount(r.Ledgers, "ledger", "ledgers"), output.FormatCount(r.Reads, "read", "reads"), r.SignedAt.Format(time.RFC3339))
	if r.NewerEntries+r.NewerReads > 0 {
		text += fmt.Sprintf("\nNewer than the checkpoint, and so not signed: %s and %s.",
			output.FormatCount(r.NewerEntries, "entry", "entries"), output.FormatCount(r.NewerReads, "read", "reads"))
	}
	for _, agent := range slices.Sorted(maps.Keys(r.Newer)) {
		text += fmt.Sprintf("\n  %s, from entry %d", output.Escape(agent), r.Newer[agent])
	}
	if r.LostReads > 0 {
		text += fmt.Sprintf("\nWarning: %s a history that these ledgers no longer have, so the pack does not say what was shown.",
			output.FormatCount(r.LostReads, "read was of", "reads were of"))
	}
	return text
}

func (in *invocation) verifyPack(source *input, checkpointFile, keyFile string) error {
	if checkpointFile != "" {
		return errors.New("an evidence pack contains its own checkpoint. Pass only --public-key")
	}
	key, err := in.readPublicKey(keyFile)
	if err != nil {
		return err
	}
	info, err := source.file.Stat()
	if err != nil {
		return err
	}
	report, err := pack.Verify(source.file, info.Size(), key)
	chainBreak, isBroken := errors.AsType[*ledger.Break](err)
	if err != nil && !isBroken {
		return err
	}
	result := struct {
		OK bool `json:"ok"`
		pack.Report
		Break *ledger.Break `json:"break,omitzero"`
	}{!isBroken, report, chainBreak}
	err = in.printResult(result, func() {
		if isBroken {
			in.printf("BROKEN: %s", output.Escape(chainBreak.Error()))
		} else {
			in.printf("OK: %s", describePack(&report))
		}
	})
	if isBroken && err == nil {
		return errReported
	}
	return err
}
