package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/telemetry"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/outbox"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
)

// startBackgroundJobs makes a long-running command process the writes of all processes, not only its own.
func (in *invocation) startBackgroundJobs(inst *instance) {
	in.isLongRunning = true
	if !in.skipsPurge {
		in.cleanup = append(in.cleanup, inst.Runner.Start(in.newLogger()))
	}
}

func (in *invocation) newLogger() *slog.Logger {
	return telemetry.NewLog(in.stderr, in.env.Tenant, false).Logger
}

// ledgerHeads has the last seq of each agent, sorted by agent id.
type ledgerHeads struct {
	agents []string
	seqs   []uint64
	total  int
}

func (inst *instance) readAllHeads(ctx context.Context) (ledgerHeads, error) {
	names, err := inst.Service.Repository.Names(ctx, inst.Prefix)
	if err != nil {
		return ledgerHeads{}, err
	}
	return inst.readHeads(ctx, names)
}

func (inst *instance) readHeads(ctx context.Context, names []string) (h ledgerHeads, err error) {
	for _, agent := range names {
		head, err := inst.Store.Head(ctx, agent)
		if err != nil {
			return h, fmt.Errorf("%s: %w", agent, err)
		}
		if head != nil {
			h.agents = append(h.agents, agent)
			h.seqs = append(h.seqs, head.Seq)
			h.total += int(head.Seq)
		}
	}
	return h, nil
}

func (in *invocation) reindexCommand() *cobra.Command {
	var missing bool
	cmd := &cobra.Command{
		Use:   "reindex [--missing]",
		Short: "Rebuild the indexes from the ledgers",
		Long: `Rebuild from the ledgers the tenant index, the index snapshots of large
agents and, if there is one, the semantic index.

Recall goes on working meanwhile. After an interruption, --missing carries on.
A full run ends by removing from Moorcheh what the ledgers do not hold.`,
		Args: cobra.NoArgs,
		RunE: in.withStore(func(ctx context.Context, inst *instance, _ []string) error {
			mode := indexer.Rebuild
			if missing {
				mode = indexer.Repair
			}
			if err := cmp.Or(inst.Service.Repository.Sweep(ctx, inst.Prefix, mode), inst.IndexReceipts(ctx, time.Time{})); err != nil {
				return fmt.Errorf("%w. To resume, run: memanto-mcp reindex --missing", err)
			}
			in.printf("The tenant index and the index snapshots are up to date.")
			if inst.Index == nil {
				in.notef("There is no semantic index. For one, run memanto-mcp model pull, or set MOORCHEH_API_KEY or MEMANTO_INDEX.")
				return nil
			}
			return in.rebuildSemanticIndex(ctx, inst, missing)
		}),
	}
	cmd.Flags().BoolVar(&missing, "missing", false, "only add what the indexes lack, and finish pending erasures")
	return cmd
}

func (in *invocation) rebuildSemanticIndex(ctx context.Context, inst *instance, missing bool) error {
	if inst.IndexName == "moorcheh" && errors.Is(inst.Moorcheh.Ready(ctx), moorcheh.ErrNoKey) {
		in.notef("There is no semantic index: the secret in MOORCHEH_SECRET_ARN holds no key yet.")
		return nil
	}
	heads, err := inst.readAllHeads(ctx)
	for i := 0; i < len(heads.agents) && err == nil && !missing; i++ {
		err = inst.Index.Reset(ctx, heads.agents[i])
	}
	if err == nil {
		err = in.syncIndex(ctx, inst, heads)
	}
	if mirror, ok := inst.Index.(*outbox.Mirror); ok && !missing {
		// Prune after the sync, because an erasure is confirmed fastest when it observes the deletion of its own documents.
		if err := in.pruneMirror(ctx, inst, mirror); err != nil {
			return err
		}
	}
	if err != nil {
		return fmt.Errorf("%w. To resume, run: memanto-mcp reindex --missing", err)
	}
	in.printf("The %s index is up to date with %s of %s.", inst.IndexName, output.FormatCount(heads.total, "entry", "entries"), output.FormatCount(len(heads.agents), "agent", "agents"))
	return nil
}

func (in *invocation) pruneMirror(ctx context.Context, inst *instance, mirror *outbox.Mirror) error {
	removed, err := mirror.Prune(ctx, inst.Prefix)
	if removed > 0 {
		in.printf("Removed %s from Moorcheh that the ledgers do not hold.", output.FormatCount(removed, "document", "documents"))
	}
	if err != nil {
		return fmt.Errorf("%w. Moorcheh may contain text that the ledgers do not, so run memanto-mcp reindex again, without --missing", err)
	}
	return nil
}

// syncIndex updates the semantic index for each agent in heads, with a progress bar.
func (in *invocation) syncIndex(ctx context.Context, inst *instance, heads ledgerHeads) (pending error) {
	const step = 256 // the bar is redrawn at multiples of this
	show, before := in.newProgressBar("Indexing"), 0
	for i, agent := range heads.agents {
		outcome, err := inst.Index.Sync(ctx, agent, func(seq uint64) { show((before+int(min(seq, heads.seqs[i])))/step*step, heads.total) })
		if err == nil && outcome.IsPending {
			err = inst.SyncAgent(ctx, agent)
		}
		if errors.Is(err, app.ErrSyncPending) || remote.CauseOf(err) == remote.Rejected { // neither error blocks the other agents
			pending = err
		} else if err != nil {
			return err
		}
		before += int(heads.seqs[i])
	}
	show(heads.total, heads.total)
	return pending
}

// indexImported updates the semantic index after an import. A failure is only a warning, since the import has succeeded.
func (in *invocation) indexImported(ctx context.Context, inst *instance) {
	if inst.Index == nil {
		return
	}
	heads, err := inst.readAllHeads(ctx)
	if err == nil {
		err = in.syncIndex(ctx, inst, heads)
	}
	if err != nil {
		in.notef("The memories are stored, but not all are in the semantic index: %v. A running server catches up by itself.", err)
	}
}
