package command

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

func (in *invocation) updateCommand() *cobra.Command {
	cmd := in.withJSON(&cobra.Command{
		Use: "update --agent ID MEMORY_ID [TEXT]", Short: "Change, close, retract or quarantine a memory", Args: requireArgs(1, math.MaxInt),
		Example: `  memanto-mcp update --agent acme:matter-4711:user-jdoe 01kek1r2x8v9m3n4p5q6r7s8t9 "90-day notice period." --valid-from 2026-03-01
  memanto-mcp update --agent acme:matter-4711:user-jdoe 01kek1r2x8v9m3n4p5q6r7s8t9 --done`,
	})
	flags := addToolFlags(cmd, "update_memory", "memory_id", "external_id")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		args := flags()
		args["memory_id"] = words[0]
		if len(words) > 1 {
			args["content"] = strings.Join(words[1:], " ")
		}
		result, err := invoke[write.UpdateResult](cmd.Context(), in, "update_memory", args)
		if err != nil {
			return err
		}
		return in.printResult(result, func() {
			in.printf("%s", cmp.Or(describePendingReview(&result.Outcome), fmt.Sprintf("%s is at version %d", result.ID, result.Version)))
			for _, p := range result.Periods {
				in.printf("Version %d is true from %s to %s", p.Version, cmp.Or(p.ValidFrom, "the start"), cmp.Or(p.ValidTo, "no end"))
			}
			for _, other := range result.Affects {
				in.printf("Now needs review: %s in %s", other.ID, other.AgentID)
			}
			in.printWarnings(result.Warnings)
		})
	}
	return cmd
}

// describePendingReview describes a write that awaits review, and returns "" for any other.
func describePendingReview(o *write.Outcome) string {
	switch o.Status {
	case service.Proposed:
		return "Proposed as " + o.Proposal + ". Nothing changes until someone else approves it."
	case service.Quarantined:
		return o.ID + " is in quarantine, and hidden until an admin has reviewed it."
	}
	return ""
}
