package recall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/planner"
)

// The values of ResultMetadata.NoticeCode.
const (
	// NoCurrentMatch means that only past versions match.
	NoCurrentMatch = "none_holds"
	// NothingRecorded means that nothing was recorded by as_of_date.
	NothingRecorded = "too_early"
	// RetractedMatch means that a retracted memory matches better than any hit.
	RetractedMatch = "retracted_match"
	noMemories     = "no_memories"
)

const retractedMatchNotice = "A retracted memory matches better than any hit. memanto_recall shows it, with the reason."

// setNotice sets the notice, and the counts of erased and quarantined memories. hits runs to the end of the page, which has
// pageSize hits.
func (r *ResultMetadata) setNotice(indexes []*search.Index, q search.Query, hits []search.Hit, pageSize int) {
	if q.Known != memory.Forever || q.Valid != nil {
		for _, x := range indexes {
			r.Erased += x.View.CountErased(q.ReadTimeIn(x.View), q.Valid)
		}
	}
	for _, x := range indexes {
		r.Withheld += x.View.CountQuarantined(q.ReadTimeIn(x.View), q.Valid)
	}
	if pageSize == 0 {
		r.Notice, r.NoticeCode = r.explainEmptyResult(indexes, q, len(hits) > 0)
	} else {
		r.Notice = unmatchedTermsNotice(q.Text, hits)
		if !q.History && search.RetractedMatchesBest(indexes, q) {
			r.Notice, r.NoticeCode = strings.TrimSpace(retractedMatchNotice+" "+r.Notice), RetractedMatch
		}
	}
	if r.Erased+r.Withheld == 0 {
		return
	}
	if pageSize == 0 && !hasRecordedContent(indexes, q.Known) {
		r.Notice, r.NoticeCode = "", ""
	}
	if r.Withheld > 0 {
		r.Notice = strings.TrimSpace(r.Notice + " " + service.QuarantineNotice(r.Withheld))
	}
	if r.Erased == 0 {
		return
	}
	erased := fmt.Sprintf("%d memories of that time have since been erased", r.Erased)
	if r.Erased == 1 {
		erased = "1 memory of that time has since been erased"
	}
	r.Notice = strings.TrimSpace(r.Notice + " " + erased + ", and cannot be searched.")
}

// unmatchedTermsNotice returns a notice if no hit contains an identifier or a full name in query, so that a similar one is not
// mistaken for it.
func unmatchedTermsNotice(query string, hits []search.Hit) string {
	var sentences []string
	if missing := search.Unmatched(query, hits); len(missing) > 0 {
		sentences = append(sentences, "No hit has "+strings.Join(missing, " or ")+", so they may be about something else.")
	}
	if missing := search.UnmatchedNames(query, hits); len(missing) > 0 {
		names := strings.Join(missing, " or ")
		sentences = append(sentences, fmt.Sprintf("No hit has the whole name %.300s, so they may be about a namesake.", names))
	}
	return strings.Join(sentences, " ")
}

func hasRecordedContent(indexes []*search.Index, by memory.Instant) bool {
	return slices.ContainsFunc(indexes, func(x *search.Index) bool { return x.View.HasContent(by) })
}

// explainEmptyResult returns why q has no hits, by relaxing one restriction at a time.
func (r *ResultMetadata) explainEmptyResult(indexes []*search.Index, q search.Query, isPastEnd bool) (notice, code string) {
	unfiltered, anyTime := planner.RelaxQuery(q)
	hasVersions := slices.ContainsFunc(indexes, func(x *search.Index) bool { return x.View.Len() > 0 })
	switch {
	case isPastEnd:
		return "offset is past the last match.", ""
	case !hasRecordedContent(indexes, memory.Forever) && !hasVersions:
		return "There are no memories yet.", noMemories
	case !hasRecordedContent(indexes, q.Known) && q.Known != memory.Forever:
		return "Nothing was recorded by " + q.Known.String() + ".", NothingRecorded
	case !hasRecordedContent(indexes, memory.Forever):
		return "No memory is left that can be shown.", ""
	case !q.IsZero() && len(search.Search(indexes, unfiltered)) > 0:
		return "The filters removed every match.", ""
	case !q.History && len(search.Search(indexes, anyTime)) > 0:
		return "No match holds at that time. memanto_recall also shows what was replaced, has expired or was retracted.", NoCurrentMatch
	}
	hint, quoted := findTagOrCitationMatch(indexes, q)
	if hint != "" {
		r.AddReceiptItems(quoted)
	}
	return "No memory matches the query." + hint, ""
}

// findTagOrCitationMatch returns a hint if the query's words occur in a tag or a citation, which are not searched. An index
// snapshot has no versions to scan, and is not used for a query where that matters.
func findTagOrCitationMatch(indexes []*search.Index, q search.Query) (hint string, quoted receipt.Item) {
	queryWords := search.PlainWords(q.Text)
	for _, x := range indexes {
		known := q.ReadTimeIn(x.View)
		for i := x.View.LoadedCount() - 1; i >= 0 && len(queryWords) > 0; i-- {
			version := x.View.Version(i)
			if version.Tags == nil && version.Citation == nil || !x.View.IsCurrentOrUpcoming(i, known) {
				continue
			}
			for _, tag := range version.Tags {
				name := search.PlainWords(tag[strings.LastIndex(tag, ":")+1:])
				if containsAll(queryWords, name) || containsAll(search.PlainWords(tag), queryWords) {
					return fmt.Sprintf(" It matches the tag %q: ask for * with that in tags.", tag), service.NewReceiptItem(x.View, version)
				}
			}
			if c := version.Citation; c != nil && hint == "" && containsAll(search.PlainWords(c.SourceURI+" "+c.SourceSpan+" "+c.Quote), queryWords) {
				quoted = service.NewReceiptItem(x.View, version)
				hint = fmt.Sprintf(" It matches a citation of %.200q: ask for * with that as source_uri.", c.SourceURI)
			}
		}
	}
	return hint, quoted
}

func containsAll(words, required []string) bool {
	return len(required) > 0 && !slices.ContainsFunc(required, func(word string) bool { return !slices.Contains(words, word) })
}

// workspaceHint returns a hint if target is an agent, and other agents in its workspace that c may read have memories.
// It ignores errors.
func workspaceHint(ctx context.Context, s *service.Service, c auth.Caller, target memory.Scope) string {
	workspace, ok := target.Workspace()
	if !ok || !target.IsAgent() {
		return ""
	}
	names, _ := s.ListLedgers(ctx, c, auth.Read, workspace)
	errFound := errors.New("found")
	_, err := s.Repository.ForEach(ctx, names, func(a *repository.Agent) error {
		if a.HasContent(memory.Forever) {
			return errFound
		}
		return nil
	})
	if !errors.Is(err, errFound) {
		return ""
	}
	return fmt.Sprintf(" The workspace has more: read %q.", workspace)
}
