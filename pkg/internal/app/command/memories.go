package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/storage"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

func (in *invocation) agentsCommand() *cobra.Command {
	return in.withJSON(&cobra.Command{
		Use: "agents [PREFIX]", Short: "List agents", Example: "  memanto-mcp agents acme:matter-4711:", Args: requireArgs(0, 1),
		RunE: func(cmd *cobra.Command, prefix []string) error {
			call, err := in.openClient(cmd.Context())
			if err != nil {
				return err
			}
			var all workspace.ListAgentsResult
			for request, more := (workspace.ListAgentsRequest{Prefix: strings.Join(prefix, "")}), true; more; {
				page, err := api.Invoke[workspace.ListAgentsResult](cmd.Context(), call, "list_agents", request)
				if err != nil {
					return err
				}
				all.Agents = append(all.Agents, page.Agents...)
				all.Incomplete = cmp.Or(all.Incomplete, page.Incomplete)
				request.Cursor = page.NextCursor
				more = page.NextCursor != ""
			}
			return in.printResult(all, func() {
				if all.Incomplete != "" {
					in.notef("Incomplete: %s", all.Incomplete)
				}
				if len(all.Agents) == 0 {
					in.notef("No agents. Make one with: memanto-mcp remember --agent ID --create TEXT")
				}
				output.Table(in.stdout, "AGENT,MEMORIES,HOLD,CREATED,DESCRIPTION", all.Agents, func(a workspace.Agent) []any {
					return []any{a.AgentID, a.MemoryCount, map[bool]string{true: "held"}[a.LegalHold], output.FormatTime(a.CreatedAt), a.Description}
				})
			})
		},
	})
}

func (in *invocation) rememberCommand() *cobra.Command {
	cmd := in.withJSON(&cobra.Command{
		Use: "remember --agent ID TEXT", Short: "Store a memory", Args: requireArgs(1, math.MaxInt),
		Example: `  memanto-mcp remember --agent acme:matter-4711:user-jdoe --create --type fact --tag jurisdiction:uk "60-day notice period."`,
	})
	flags := addToolFlags(cmd, "remember", "content")
	create := cmd.Flags().Bool("create", false, "create the agent if it does not exist")
	batch := cmd.Flags().Bool("batch", false, "store each argument as a memory of its own, all or none")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		in.mayCreateStore = *create
		call, err := in.openClient(cmd.Context())
		if _, isMissing := errors.AsType[storage.NotFoundError](err); isMissing {
			return fmt.Errorf("%w. To create it, add --create", err)
		}
		if err != nil {
			return err
		}
		args := flags()
		args["source"] = cmp.Or(args["source"], "cli")
		if *batch {
			return in.rememberBatch(cmd.Context(), call, args, words, *create)
		}
		args["content"] = strings.Join(words, " ")
		result, err := invokeWrite[write.RememberResult](cmd.Context(), call, "remember", args, *create)
		if err != nil {
			return err
		}
		return in.printResult(result, func() { in.printRemembered(result.RememberOutcome, result.Namespace) })
	}
	cmd.Flag("source").Usage = "Who said it. Default cli."
	return cmd
}

func (in *invocation) rememberBatch(ctx context.Context, call api.Client, args toolArguments, texts []string, create bool) error {
	memories, err := json.Marshal(texts)
	if err != nil {
		return apierror.Invalid("an argument is not valid UTF-8. Convert it and try again.")
	}
	args["memories"] = string(memories)
	result, err := invokeWrite[write.BatchResult](ctx, call, "batch_remember", args, create)
	if err != nil {
		return err
	}
	return in.printResult(result, func() {
		for _, item := range result.Results {
			in.printRemembered(item, args["agent_id"])
		}
	})
}

// invokeWrite calls the write tool with args. If the agent does not exist and create is true, it creates the agent and retries.
func invokeWrite[Out any](ctx context.Context, call api.Client, tool string, args toolArguments, create bool) (Out, error) {
	result, err := api.Invoke[Out](ctx, call, tool, args)
	if err == nil || apierror.From(err).Code != apierror.AgentNotFound {
		return result, err
	}
	if !create {
		return result, apierror.New(apierror.AgentNotFound, "there is no agent %q. Check the id, or add --create.", args["agent_id"])
	}
	if _, err := api.Invoke[workspace.CreateAgentResult](ctx, call, "create_agent", workspace.AgentRequest{AgentID: args["agent_id"]}); err != nil {
		return result, err
	}
	return api.Invoke[Out](ctx, call, tool, args)
}

func (in *invocation) printRemembered(result write.RememberOutcome, agent string) {
	if result.Status != "" {
		in.printf("%s", describePendingReview(&result.Outcome))
	} else if result.Duplicate {
		in.printf("Already stored as %s in %s", result.ID, agent)
	} else {
		in.printf("Stored %s in %s", result.ID, agent)
	}
	in.printWarnings(result.Warnings)
	for _, other := range result.PossibleConflicts {
		in.notef("May conflict with %s: %s", other.ID, output.Escape(other.Content))
	}
}

func (in *invocation) recallCommand() *cobra.Command {
	cmd := in.withJSON(&cobra.Command{
		Use: "recall --agent ID [QUERY]", Short: "Search memories",
		Long: "Search what is true now or will be. With no query, list the newest memories.",
		Example: `  memanto-mcp recall --agent acme:matter-4711:user-jdoe notice period
  memanto-mcp recall --agent 'acme:matter-4711:*' --as-of 2026-02-28 notice`,
	})
	flags := addToolFlags(cmd, "recall_as_of", "query")
	all := cmd.Flags().Bool("all", false, "include superseded, expired and retracted versions")
	cmd.MarkFlagsMutuallyExclusive("all", "as-of")
	cmd.MarkFlagsMutuallyExclusive("all", "valid-at")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		args, tool := flags(), "recall_current"
		args["query"] = strings.Join(words, " ")
		if _, asOf := args["as_of_date"]; asOf {
			tool = "recall_as_of"
		} else if *all {
			tool = "recall"
		}
		if !in.json { // the table needs every field
			delete(args, "compact")
		}
		result, err := invokeOrPrintJSON[recall.RecallResult](cmd.Context(), in, tool, args)
		if err != nil || in.json {
			return err
		}
		in.printRecalled(result)
		return nil
	}
	return cmd
}

func (in *invocation) printRecalled(result recall.RecallResult) {
	heading, skip := "ID,SCORE,STATUS,TYPE,RECORDED,CONTENT", 1
	if result.Ledgers != nil {
		heading, skip = "AGENT,"+heading, 0
	}
	output.Table(in.stdout, heading, result.Results, func(h service.Hit) []any {
		return []any{h.AgentID, h.ID, fmt.Sprintf("%.2f", h.Score), h.Status, h.Metadata.MemoryType, output.FormatTime(h.Metadata.CreatedAt),
			h.Content + formatAnnotations(service.Hit{Title: h.Title, Content: h.Content, Metadata: h.Metadata, NeedsReview: h.NeedsReview, ConflictsWith: h.ConflictsWith, Reason: h.Reason}) + output.TextIf(h.Copies > 1, fmt.Sprintf(" (%d copies)", h.Copies))}[skip:]
	})
	if result.NoticeCode == recall.NoCurrentMatch {
		result.Notice = "No match holds at that time. --all also shows what was replaced, has expired or was retracted."
	}
	if result.NoticeCode == recall.RetractedMatch {
		result.Notice = strings.Replace(result.Notice, "memanto_recall", "--all", 1)
	}
	in.printNotes(result.Notice, result.Degraded, result.Incomplete)
	if result.HasMore {
		for _, workspace := range slices.Sorted(maps.Keys(result.Workspaces)) {
			in.notef("%s has %s.", workspace, output.FormatCount(result.Workspaces[workspace], "match", "matches"))
		}
		in.notef("There is more: add --offset %d", result.NextOffset)
	}
}

func (in *invocation) historyCommand() *cobra.Command {
	cmd := in.withJSON(&cobra.Command{
		Use: "history --agent ID MEMORY_ID", Short: "Show a memory's versions", Args: requireArgs(1, 1),
		Example: "  memanto-mcp history --agent acme:matter-4711:user-jdoe 01kek1r2x8v9m3n4p5q6r7s8t9",
	})
	flags := addToolFlags(cmd, "history", "memory_id", "external_id", "offset", "max_chars")
	cmd.RunE = func(cmd *cobra.Command, id []string) error {
		call, err := in.openClient(cmd.Context())
		if err != nil {
			return err
		}
		all, err := api.FullHistory(cmd.Context(), call, flags()["agent_id"], id[0])
		if err != nil {
			return err
		}
		return in.printResult(all, func() {
			output.Table(in.stdout, "VERSION,STATUS,RECORDED,VALID FROM,VALID TO,BY,REASON,CONTENT", all.Versions, func(v recall.HistoryVersion) []any {
				return []any{v.Version, v.Status, output.FormatTime(v.Metadata.CreatedAt), output.FormatTime(v.Metadata.ValidFrom), output.FormatTime(v.Metadata.ValidTo),
					v.Principal, v.Reason, cmp.Or(v.Content, "(erased)")}
			})
			for _, r := range all.Redactions {
				in.printf("%s erased %s at %s: %s", r.Principal, strings.Join(r.Fields, ", "), output.FormatTime(r.At), output.Escape(r.Reason))
			}
		})
	}
	return cmd
}
