package command

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
)

// addSubjectFlags adds --matching and --agent, which select the data for subject and erase.
func addSubjectFlags(cmd *cobra.Command, criteria *erasure.SubjectQuery) {
	cmd.Flags().StringArrayVar(&criteria.Matching, "matching", nil, "the person's name, address or number; repeat it for others")
	const usage = "an agent, or a `SCOPE` such as acme:matter-12:*; with --matching search only there, and without it take everything there"
	cmd.Flags().Func("agent", usage, func(scope string) error {
		if criteria.Agent != nil || strings.TrimSpace(scope) == "" {
			return errors.New("exactly one agent or workspace is required")
		}
		criteria.Agent = &scope
		return nil
	})
}

func formatNearMatch(n erasure.NearMatch) []any {
	return []any{n.AgentID, n.MemoryID + n.Receipt, output.FormatVersions([]int{n.Version}), n.Field, n.Match}
}

// printNearMatches prints possible matches of the name to stderr. They may be another person's data, so they never go to stdout.
func (in *invocation) printNearMatches(texts []erasure.NearMatchText) {
	output.Table(in.stderr, "NEAR IN,MEMORY,VERSION,FIELD,MATCH,WORDS", texts, func(n erasure.NearMatchText) []any {
		return append(formatNearMatch(n.NearMatch), n.Words)
	})
}

func printRelatedMatches(printf func(string, ...any), related erasure.RelatedMatches) {
	for _, w := range related.Workspaces {
		if w.Others > 0 {
			printf("%s also holds %s without the text. If it is all about this person, give it as --agent, with no --matching.",
				w.Workspace, output.FormatCount(w.Others, "memory", "memories"))
		}
	}
	if related.NearCount > 0 {
		printf("Left alone: %s, which may be the same person. To take one, give its words as another --matching.",
			output.FormatCount(related.NearCount, "near match", "near matches"))
	}
	if len(related.Near) < related.NearCount {
		printf("Only the closest %d are listed. Give --agent to see the others.", len(related.Near))
	}
}
