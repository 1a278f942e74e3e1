package command

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/review"
)

func (in *invocation) reviewCommand() *cobra.Command {
	return newCommandGroup("review", "Decide on proposals, quarantines and conflicts",
		in.reviewListCommand(),
		in.verdictCommand("approve", "Apply a proposal, or lift a quarantine"),
		in.verdictCommand("reject", "Drop a proposal, or leave a memory hidden"),
		in.verdictCommand("keep-later", "End a conflict by retracting the earlier memory"),
		in.verdictCommand("keep-earlier", "End a conflict by retracting the later memory"),
		in.verdictCommand("keep-both", "Say that two memories do not conflict"),
	)
}

func (in *invocation) reviewListCommand() *cobra.Command {
	var request review.ReviewsRequest
	cmd := in.withJSON(&cobra.Command{
		Use: "list", Short: "List what waits for a review", Args: cobra.NoArgs,
		RunE: in.withClient(func(ctx context.Context, call api.Client, _ []string) error {
			var all review.ReviewsResult
			for page, err := range api.Pages(ctx, call, "list_reviews", &request, &request.Cursor, func(p *review.ReviewsResult) string { return p.NextCursor }) {
				if err != nil {
					return err
				}
				all.Reviews = append(all.Reviews, page.Reviews...)
				all.Incomplete = cmp.Or(all.Incomplete, page.Incomplete)
				all.Receipt = strings.TrimSpace(all.Receipt + " " + page.Receipt)
			}
			return in.printPartialResult(all, all.Incomplete, func() {
				if len(all.Reviews) == 0 {
					in.notef("Nothing waits for a review.")
				}
				for i := range all.Reviews {
					in.printPendingReview(&all.Reviews[i])
				}
			})
		}),
	})
	cmd.Flags().StringVar(&request.AgentID, "agent", "", "an agent, or a scope such as acme:matter-4711:* (default everything)")
	return cmd
}

func (in *invocation) printPendingReview(w *review.Item) {
	in.printf("%s", w.ID)
	in.printField("Review", w.Kind+output.TextIf(w.Proposes != "", " to "+w.Proposes))
	in.printField("By", w.Principal+", "+output.FormatTime(w.At))
	in.printField("Reason", w.Reason)
	// Print every field, since an injected instruction may be in a title or a quote.
	if w.Memory != nil {
		in.printField("Text", w.Memory.Content+formatAnnotations(*w.Memory))
		in.printDetails(w.Memory)
	}
	if w.Against != nil {
		in.printField("Against", w.Against.Content+formatAnnotations(*w.Against))
		in.printDetails(w.Against)
	}
	for _, planned := range w.Cancels {
		in.printField("Cancels", planned.Content+formatAnnotations(planned))
	}
	in.printField("Obstacle", w.Obstacle)
	in.printf("")
}

func (in *invocation) verdictCommand(name, short string) *cobra.Command {
	request := review.ReviewRequest{Verdict: name}
	cmd := in.withJSON(&cobra.Command{
		Use: name + " ID --reason REASON", Short: short, Args: requireArgs(1, 1),
		RunE: in.withClient(func(ctx context.Context, call api.Client, id []string) error {
			request.ID = id[0]
			result, err := api.Invoke[review.ReviewResult](ctx, call, "review", request)
			if err != nil {
				return err
			}
			in.printWarnings(result.Warnings)
			return in.printResult(result, func() { in.printf("%s", result.Effect) })
		}),
	})
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for the record")
	_ = cmd.MarkFlagRequired("reason")
	return cmd
}
