package command

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
)

func (in *invocation) subjectCommand() *cobra.Command {
	var request erasure.SubjectRequest
	cmd := in.withJSON(&cobra.Command{
		Use: "subject [--matching TEXT...] [--agent SCOPE]", Short: "Show everything held about a person", Args: cobra.NoArgs,
		Long: `Show everything that the tenant holds about a person, for an access request:
each memory that names them, uncut, with every version, its sources and any hold.
Read it before you send it, since a memory may also name someone else.
What only may be the person is not on the page: it is listed on stderr, as near.`,
		Example: "  memanto-mcp subject --matching 'Jane Roe' --matching jroe@example.com > roe.txt",
		PreRun:  in.requireData,
		RunE: in.withClient(func(ctx context.Context, call api.Client, _ []string) error {
			report, err := api.Subject(ctx, call, request.SubjectQuery)
			if err != nil {
				return err
			}
			if report.Incomplete == "" {
				in.warnIfNoAgent(report.Searched)
			}
			in.printNearMatches(report.NearPreview)
			printRelatedMatches(in.notef, report.RelatedMatches)
			report.NearPreview = nil
			err = in.printPartialResult(report, report.Incomplete, func() { in.printSubject(report, request.SubjectQuery) })
			if err == nil && report.NearCount > 0 && len(report.Memories)+len(report.Remarks)+len(report.Reads) == 0 {
				return errReported // an empty report with near matches does not prove that no data is stored
			}
			return err
		}),
	})
	addSubjectFlags(cmd, &request.SubjectQuery)
	cmd.MarkFlagsOneRequired("matching", "agent")
	return cmd
}

func (in *invocation) printSubject(report erasure.SubjectReport, criteria erasure.SubjectQuery) {
	if criteria.Matching != nil {
		in.printf("What is held about: %s", output.Escape(strings.Join(criteria.Matching, "; ")))
	}
	if criteria.Agent != nil {
		in.printf("What is held in: %s", output.Escape(*criteria.Agent))
	}
	in.printf("Prepared on %s, from a search of %s.", report.At.Format(time.RFC3339), output.FormatCount(report.Searched, "agent", "agents"))
	notes := len(report.Remarks) + len(report.Reads)
	in.printf("Found: %s and %s.", output.FormatCount(len(report.Memories), "memory", "memories"), output.FormatCount(notes, "other note", "other notes"))
	if report.Incomplete != "" {
		in.printf("This is incomplete. %s", report.Incomplete)
	}
	for i, m := range report.Memories {
		in.printf("\nMemory %d of %d: %s, in %s%s", i+1, len(report.Memories), m.ID, m.AgentID,
			output.TextIf(m.LegalHold, ", under a legal hold")+output.TextIf(m.Quarantined, ", in quarantine"))
		for _, v := range m.Versions {
			lacksName := criteria.Matching != nil && !slices.Contains(m.Naming, v.Version)
			in.printf("\n  %s%s", formatVersionHeading(&v), output.TextIf(lacksName, ", which does not have the name"))
			in.printVersion(v)
		}
	}
	for _, r := range report.Remarks {
		in.printf("\nNote in %s, written with %s", r.AgentID, r.Action)
		in.printField("Text", r.Text)
		in.printField("About", r.About)
		in.printField("Recorded", output.FormatTime(r.At)+" by "+r.Principal)
	}
	for _, r := range report.Reads {
		in.printf("\nReceipt %s, of a read with %s, has in its %s", r.Receipt, r.Tool, r.Field)
		in.printField("Text", r.Text)
		in.printField("Recorded", r.At.Format(time.RFC3339)+" by "+r.Principal)
	}
	for _, h := range report.Holds {
		in.printf("\nThe legal hold %s on %s, set on %s, keeps what it covers from being erased.", h.ID, h.Scope, output.FormatTime(h.Since))
	}
	if report.Identifiers != nil {
		in.printf("\nThe name is also in these identifiers, which cannot be erased: %s", output.Escape(strings.Join(report.Identifiers, ", ")))
	}
}

func formatVersionHeading(v *recall.HistoryVersion) string {
	switch v.Status {
	case service.Proposed:
		return "A proposal"
	case service.Quarantined:
		return "A quarantine"
	}
	return fmt.Sprintf("Version %d (%s)", v.Version, v.Status)
}

func (in *invocation) printVersion(v recall.HistoryVersion) {
	m := v.Metadata
	in.printField("Text", v.Content)
	in.printDetails(&v.Hit)
	in.printField("True from", output.FormatTime(m.ValidFrom))
	in.printField("True until", output.FormatTime(m.ValidTo))
	in.printField("Due", output.FormatTime(m.DueAt)+output.TextIf(m.Done, " (done)"))
	in.printField("Recorded", output.FormatTime(m.CreatedAt)+" by "+v.Principal+output.TextIf(v.OnBehalfOf != "", " for "+v.OnBehalfOf))
	in.printField("Reason", v.Reason)
	in.printField("Erased", strings.Join(v.Redacted, ", "))
}

// printDetails prints the fields of v other than its content and dates.
func (in *invocation) printDetails(v *service.Hit) {
	m := v.Metadata
	if title := (&memory.Fields{Content: v.Content, Title: v.Title}).ExplicitTitle(); title != "" {
		in.printField("Title", title)
	}
	if m.MemoryType != "" {
		in.printField("Kind", fmt.Sprintf("%s (%s, confidence %v)", m.MemoryType, strings.ReplaceAll(m.Provenance, "_", " "), m.Confidence))
	}
	in.printField("Tags", strings.Join(m.Tags, ", "))
	if p := m.Party; p != nil {
		in.printField("Party", p.Name+output.TextIf(p.Role != "", " ("+p.Role+")"))
		in.printField("Known as", strings.Join(p.AKA, "; "))
		in.printField("Related to", strings.Join(p.Related, "; "))
	}
	in.printField("Said by", m.Source)
	if c := m.Citation; c != nil {
		in.printField("Document", strings.TrimSpace(c.SourceURI+" "+c.SourceSpan))
		in.printField("Quote", c.Quote)
		in.printField("Read on", output.FormatTime(c.CapturedAt))
	}
}

// printField prints label and text, unless text is "". Every line is indented, so that none can be mistaken for a heading.
func (in *invocation) printField(label, text string) {
	if text == "" {
		return
	}
	label += ":"
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
		in.printf("    %-12s%s", label, line)
		label = ""
	}
}
