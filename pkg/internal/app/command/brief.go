package command

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/brief"
)

func (in *invocation) briefCommand() *cobra.Command {
	cmd := in.withJSON(&cobra.Command{
		Use: "brief --agent ID [FOCUS]", Short: "Show a matter's rules, deadlines, changes and decisions",
		Example: "  memanto-mcp brief --agent 'acme:matter-4711:*' termination clause",
	})
	flags := addToolFlags(cmd, "brief")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		args := flags()
		args["focus"] = strings.TrimSpace(args["focus"] + " " + strings.Join(words, " "))
		brief, err := invokeOrPrintJSON[brief.BriefResult](cmd.Context(), in, "brief", args)
		if err != nil || in.json {
			return err
		}
		in.printBrief(brief)
		return nil
	}
	return cmd
}

func (in *invocation) printBrief(brief brief.BriefResult) {
	if w := brief.Workspace; w != nil && w.Name+w.ClosedAt != "" {
		in.printf("%s (%s)\n", output.Escape(cmp.Or(w.Name, string(w.Workspace))), w.Status)
	}
	sections := brief.Sections()
	for i, section := range sections {
		in.printf("%s%s", output.TextIf(i > 0, "\n"), section.Heading)
		for _, h := range section.Hits {
			in.printf("  - %s%s (%s%s)", output.Escape(h.Content), formatAnnotations(h), h.ID, output.TextIf(h.Principal != "", ", by "+output.Escape(h.Principal)))
		}
		if section.Omitted > 0 {
			in.printf("  and %d more: raise --max-chars", section.Omitted)
		}
	}
	if len(sections) == 0 {
		in.notef("No memory holds here.")
	}
	in.printNotes(brief.Degraded, brief.Incomplete)
}

// formatAnnotations returns the bracketed notes that follow the content of h, such as its status and due date.
func formatAnnotations(h service.Hit) string {
	text := output.TextIf(h.Status != "" && h.Status != "current", " ["+h.Status+"]")
	if h.Title != "" && !strings.HasPrefix(h.Content, strings.TrimSuffix(h.Title, "...")) {
		text += " [" + output.Escape(h.Title) + "]"
	}
	for _, dependency := range h.NeedsReview {
		text += " [needs review: " + dependency.ID + " " + strings.ReplaceAll(dependency.Why, "_", " ") + "]"
	}
	text += output.TextIf(h.ConflictsWith != nil, " [conflicts with: "+strings.Join(h.ConflictsWith, ", ")+"]")
	text += output.TextIf(h.Reason != "", " [reason: "+output.Escape(h.Reason)+"]")
	if party := h.Metadata.Party; party != nil {
		text += " [party: " + output.Escape(party.Name) + output.TextIf(party.Role != "", ", "+output.Escape(party.Role)) + "]"
	}
	text += output.TextIf(h.Metadata.Pinned, " [pinned]")
	text += output.TextIf(h.Metadata.ValidFrom != "", " [from "+output.FormatTime(h.Metadata.ValidFrom)+"]")
	text += output.TextIf(h.Metadata.ValidTo != "", " [until "+output.FormatTime(h.Metadata.ValidTo)+"]")
	text += output.TextIf(h.Metadata.RetractedFrom != "", " [retracted from "+output.FormatTime(h.Metadata.RetractedFrom)+"]")
	if h.Metadata.Done {
		return text + " [done]"
	}
	return text + output.TextIf(h.Metadata.DueAt != "", " [due "+output.FormatTime(h.Metadata.DueAt)+"]")
}
