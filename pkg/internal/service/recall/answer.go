package recall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/answer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/planner"
)

// AnswerResult is the output of Answer.
type AnswerResult struct {
	Answer      string       `json:"answer"`
	Synthesized bool         `json:"synthesized"`
	Sources     service.Hits `json:"sources"`
	Warnings    []string     `json:"warnings,omitempty"`
	ResultMetadata
}

// Answer recalls the valid memories for req and has the generator answer from exactly those hits. If there is no generator
// or it fails, Answer returns the best passages verbatim.
func Answer(ctx context.Context, s *service.Service, c auth.Caller, req RecallRequest) (AnswerResult, error) {
	found, err := RecallCurrent(ctx, s, c, req)
	if err != nil {
		return AnswerResult{}, err
	}
	if err := s.ResolveLinks(ctx, c, &found); err != nil {
		return AnswerResult{}, err
	}
	// The answer must use only sources that are returned, so truncate them first and reserve a third of the limit for it.
	maxChars := found.Budget()
	found.MaxChars = max(service.MinResultChars, maxChars*2/3)
	if _, err := service.TruncateResult(&found); err != nil {
		return AnswerResult{}, err
	}
	found.MaxChars = maxChars
	result := AnswerResult{Sources: found.Results, ResultMetadata: found.ResultMetadata, Answer: "No stored memory answers this. " + found.Notice}
	if len(found.Results) == 0 {
		return result, nil
	}
	result.Answer = quoteTopHits(found.Results)
	if s.Providers.Generator == nil {
		return result, nil
	}
	ctx, cancel := service.WithDeadlineMargin(ctx, time.Second) // reserves time to return the passages
	defer cancel()
	switch written, err := answer.Write(ctx, s.Providers.Generator, req.Query, toAnswerSources(found.Results)); {
	case err == nil:
		result.Answer, result.Warnings, result.Synthesized = written.Text, append(written.Warnings, staleSourceWarnings(found.Results)...), true
	case !errors.Is(err, answer.ErrNoGenerator):
		result.Degraded = strings.TrimSpace(result.Degraded + " " + planner.FormatDegraded(err, "the answer is the best passages verbatim"))
	}
	return result, nil
}

// TruncationSteps truncates the answer before any source, so that it never quotes an omitted source.
func (r *AnswerResult) TruncationSteps() []service.TruncationStep {
	answer := service.TruncateText(&r.Answer, "The answer was cut. Raise max_chars, or read sources.", nil)
	return slices.Concat([]service.TruncationStep{answer, service.TruncateList(&r.Warnings, "Warnings were left out.")}, r.truncationStepsFor(&r.Sources))
}

func toAnswerSources(hits []service.Hit) []answer.Source {
	sources := make([]answer.Source, len(hits))
	for i, hit := range hits {
		dates := "recorded " + hit.Metadata.CreatedAt
		if from := hit.Metadata.ValidFrom; from != "" {
			dates += ", valid from " + from
		}
		if to := hit.Metadata.ValidTo; to != "" {
			dates += ", valid to " + to
		}
		if hit.Metadata.DueAt != "" {
			dates += ", due " + hit.Metadata.DueAt
		}
		if hit.Metadata.Done {
			dates += ", done"
		}
		if hit.NeedsReview != nil {
			dates += ", needs review since something that it depends on has changed"
		}
		sources[i] = answer.Source{ID: hit.ID, Status: hit.Status, Dates: dates, Content: hit.Content}
	}
	return sources
}

// quoteTopHits quotes up to three hits with their ids, and marks those that are upcoming or stale.
func quoteTopHits(hits []service.Hit) string {
	var passages []string
	for i, size := 0, 0; i < min(len(hits), 3) && size < memory.MaxContentChars; i++ {
		passage := fmt.Sprintf("%s [%s]", hits[i].Content, hits[i].ID)
		if hits[i].Status == view.Upcoming.String() {
			passage = fmt.Sprintf("(From %s) %s", hits[i].Metadata.ValidFrom, passage)
		}
		if hits[i].NeedsReview != nil {
			passage = "(Needs review) " + passage
		}
		passages, size = append(passages, passage), size+len(passage)
	}
	return strings.Join(passages, "\n\n")
}

// staleSourceWarnings returns a warning for each source that needs review, regardless of the generated answer.
func staleSourceWarnings(sources []service.Hit) (warnings []string) {
	for i := range sources {
		if sources[i].NeedsReview != nil {
			warnings = append(warnings, "source "+sources[i].ID+" needs review: something that it depends on has changed.")
		}
	}
	return warnings
}
