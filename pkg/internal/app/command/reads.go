package command

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
)

func (in *invocation) readsCommand() *cobra.Command {
	cmd := in.withJSON(&cobra.Command{
		Use: "reads", Short: "Show who was shown which memories", Args: cobra.NoArgs,
		Example: "  memanto-mcp reads --agent 'acme:matter-4711:*' --stale-only\n  memanto-mcp reads --csv > reads.csv\n" +
			"  memanto-mcp reads show 01kek1r2x8v9m3n4p5q6r7s8t9",
		PreRun: in.requireData,
	})
	flags := addToolFlags(cmd, "access_log", "cursor", "limit")
	limit := cmd.Flags().Uint("limit", 0, "stop after this many reads (default all)")
	asCSV := cmd.Flags().Bool("csv", false, "print CSV that is safe to open in a spreadsheet")
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	cmd.RunE = in.withClient(func(ctx context.Context, call api.Client, _ []string) error {
		args := flags()
		pages := limitReads(int(*limit), api.Reads(ctx, call, audit.AccessRequest{
			AgentID: args["agent_id"], MemoryID: args["memory_id"], Principal: args["principal"], Conversation: args["conversation"],
			Since: args["since"], Until: args["until"], StaleOnly: args["stale_only"] == "true",
		}))
		if *asCSV {
			return api.WriteReadsCSV(in.stdout, pages)
		}
		var all audit.AccessResult
		for page, err := range pages {
			if err != nil {
				return err
			}
			all.Reads = append(all.Reads, page.Reads...)
			all.Incomplete = cmp.Or(all.Incomplete, page.Incomplete)
			all.Notice, all.Since, all.Until = page.Notice, page.Since, page.Until
		}
		return in.printPartialResult(all, all.Incomplete, func() { in.printReads(&all) })
	})
	cmd.AddCommand(in.readsShowCommand())
	return cmd
}

// limitReads truncates pages after limit reads. A limit of 0 means no limit.
func limitReads(limit int, pages iter.Seq2[*audit.AccessResult, error]) iter.Seq2[*audit.AccessResult, error] {
	return func(yield func(*audit.AccessResult, error) bool) {
		remaining := cmp.Or(limit, math.MaxInt)
		for page, err := range pages {
			page.Reads = page.Reads[:min(remaining, len(page.Reads))]
			remaining -= len(page.Reads)
			if !yield(page, err) || remaining == 0 {
				return
			}
		}
	}
}

func (in *invocation) printReads(all *audit.AccessResult) {
	if len(all.Reads) == 0 {
		in.notef("No such read is on record.")
	}
	in.printNotes(all.Notice)
	output.Table(in.stdout, "AT,RECEIPT,PRINCIPAL,FOR,CONVERSATION,TOOL,SHOWN", all.Reads, func(r audit.Read) []any {
		return []any{output.FormatTime(r.At), r.ID, r.Principal, r.OnBehalfOf, r.Conversation, r.Tool, describeReadContents(&r)}
	})
}

func describeReadContents(r *audit.Read) string {
	var parts []string
	if r.Searched != "" {
		parts = append(parts, "a check of "+string(r.Searched))
	}
	if len(r.Shown) > 0 {
		parts = append(parts, output.FormatCount(len(r.Shown), "version", "versions"))
	}
	if len(r.Ledgers) > 0 {
		parts = append(parts, output.FormatCount(len(r.Ledgers), "whole ledger", "whole ledgers"))
	}
	for _, v := range r.Shown {
		if v.Since != "" {
			parts = append(parts, fmt.Sprintf("%s v%d since %s", v.ID, v.Version, v.Since))
		}
	}
	for _, agent := range r.Lost {
		parts = append(parts, "of a lost history of "+agent)
	}
	return strings.Join(parts, ", ")
}

func (in *invocation) readsShowCommand() *cobra.Command {
	return in.withJSON(&cobra.Command{
		Use: "show RECEIPT", Short: "Show the text that a read gave, and what has changed since", Args: requireArgs(1, 1),
		PreRun: in.requireData,
		RunE: in.withClient(func(ctx context.Context, call api.Client, id []string) error {
			all, err := api.Replay(ctx, call, id[0])
			if err != nil {
				return err
			}
			return in.printPartialResult(all, all.Incomplete, func() { in.printReplay(&all) })
		}),
	})
}

func (in *invocation) printReplay(all *audit.ReplayResult) {
	r := &all.Read
	in.printf("At %s, %s gave %s to %s%s.", output.FormatTime(r.At), r.Tool, describeReadContents(r), output.Escape(r.Principal), output.TextIf(r.OnBehalfOf != "", ", for "+output.Escape(r.OnBehalfOf)))
	in.printField("Within", r.Conversation)
	for line := range strings.Lines(all.Checked) {
		in.printField("Checked", strings.TrimSpace(line))
	}
	in.printField("Erased", strings.Join(r.Erased, ", "))
	in.printField("As of", output.FormatTime(r.AsOf))
	in.printField("Valid at", output.FormatTime(r.ValidAt))
	for i, shown := range all.Shown {
		in.printf("\n%d. %s, version %d, in %s", i+1, shown.ID, shown.Version, shown.AgentID)
		if shown.Content != "" {
			in.printField("Text", shown.Content+formatAnnotations(shown.Hit))
		}
		in.printField("Written by", shown.Principal)
		in.printField("Since then", shown.Since)
		if latest := shown.Latest; latest != nil {
			in.printField("Now", fmt.Sprintf("version %d: %s%s", latest.Version, latest.Content, formatAnnotations(*latest)))
		}
	}
	for _, agent := range slices.Sorted(maps.Keys(r.Ledgers)) {
		in.printf("\nThe ledger of %s, up to entry %d.", agent, r.Ledgers[agent])
	}
}
