package recall

import (
	"cmp"
	"context"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// HistoryRequest is the input of History.
type HistoryRequest struct {
	AgentID    string `json:"agent_id"`
	MemoryID   string `json:"memory_id"`
	ExternalID string `json:"external_id"`
	Offset     int    `json:"offset"`
	MaxChars   *int   `json:"max_chars"`
}

// HistoryVersion is a Hit with its redaction, retraction and approval details.
type HistoryVersion struct {
	service.Hit
	Redacted   []string `json:"redacted,omitempty"`
	Retraction bool     `json:"retraction,omitzero"`
	// Restates marks a remainder: it repeats that version, part of which a change replaced.
	Restates int `json:"restates,omitzero"`
	// ApprovedBy is set if the version began as a proposal.
	ApprovedBy string `json:"approved_by,omitempty"`
}

// Redaction is one erasure of a memory's fields.
type Redaction struct {
	At        string   `json:"at"`
	Principal string   `json:"principal"`
	Fields    []string `json:"fields"`
	Reason    string   `json:"reason,omitempty"`
	// Versions is set if the redaction applied to only some versions.
	Versions []int `json:"versions,omitempty"`
}

// HistoryResult is the output of History.
type HistoryResult struct {
	Versions []HistoryVersion `json:"versions"`
	// Periods lists the intervals in which each version is true, if there are several.
	Periods    []service.Period `json:"periods,omitempty"`
	HasMore    bool             `json:"has_more"`
	NextOffset int              `json:"next_offset,omitzero"`
	Redactions []Redaction      `json:"redactions,omitempty"`
	Ledger     ledger.Position  `json:"ledger"`
	// Quarantine is the id of the memory's pending review. Until it is decided, only an admin can read the memory.
	Quarantine string `json:"quarantine,omitempty"`
	service.SizeLimit
	service.ReceiptInfo

	offset int
}

// versionsPerPage exceeds the number of versions that fit in a result.
const versionsPerPage = 250

func (r *HistoryResult) truncatePage(n int) {
	if n < len(r.Versions) {
		r.Versions = r.Versions[:n]
		r.HasMore = true
		r.NextOffset = r.offset + n
	}
}

// TruncationSteps ends the page early, and then truncates the first version.
func (r *HistoryResult) TruncationSteps() []service.TruncationStep {
	steps := []service.TruncationStep{service.TruncatePage(&r.Versions, r.truncatePage, "offset"), service.TruncateList(&r.Redactions, "Erasures were left out; the audit log has them.")}
	steps = append(steps, service.TruncateOptional(r.Periods != nil, "periods is left out, to fit.", func() { r.Periods = nil }))
	if len(r.Versions) == 0 {
		return steps
	}
	first := &r.Versions[0]
	steps = append(steps, first.TruncationSteps()...)
	return append(steps, service.TruncateList(&r.Versions, service.NothingFitsNote))
}

// maxRedactionsShown bounds the size of a result. The audit log lists every redaction.
const maxRedactionsShown = 10

// History returns a memory's versions, oldest first.
func History(ctx context.Context, s *service.Service, c auth.Caller, req HistoryRequest) (result HistoryResult, err error) {
	agent, err := s.AuthorizeAgent(c, auth.Read, req.AgentID)
	if err != nil {
		return result, err
	}
	if err := cmp.Or(service.CheckRange("offset", req.Offset, 0, service.MaxOffset), result.SetMaxChars(req.MaxChars)); err != nil {
		return result, err
	}
	err = s.Repository.ReadOne(ctx, agent, func(a *repository.Agent) error {
		id, err := service.ResolveMemoryID(a.View, req.MemoryID, req.ExternalID)
		if err != nil {
			return err
		}
		last, err := service.LastVersion(a.View, id)
		if err != nil {
			return err
		}
		if q := a.QuarantineOf(last.ID); q != nil && hasText(a.View, last.ID) {
			if !service.CanReadQuarantined(c, agent) {
				return service.ErrQuarantined(last.ID)
			}
			result.Quarantine = service.FormatReviewID(agent, q.ID)
		}
		history, now := a.History(last.ID), s.Repository.PresentTimeIn(&a.Ledger)
		history = history[min(req.Offset, len(history)):]
		for _, i := range history[:min(len(history), versionsPerPage+1)] {
			result.Versions = append(result.Versions, newHistoryVersion(a.View, i, now))
		}
		result.offset = req.Offset
		result.truncatePage(versionsPerPage)
		result.Redactions = listRedactions(a.View, last.ID)
		result.Periods = service.PeriodsAfter(a.View, last.ID, nil, now.Now)
		result.Ledger = a.Head
		return nil
	})
	return result, err
}

func hasText(v *view.View, memoryID string) bool {
	return slices.ContainsFunc(v.History(memoryID), func(i int) bool { return v.Version(i).Present != 0 })
}

func newHistoryVersion(v *view.View, i int, now view.ReadTime) HistoryVersion {
	version := v.Version(i)
	past := HistoryVersion{
		Hit:      service.NewVersionHit(search.Hit{View: v, Version: i, Score: 1}, now),
		Redacted: version.Erased.Names(), Retraction: version.Retraction, Restates: int(version.Restates), ApprovedBy: v.ApproverOf(version),
	}
	past.Reason = version.Reason
	return past
}

// FullHistory returns every version of a memory, oldest first, and then each proposal and quarantine that has text.
func FullHistory(v *view.View, memoryID string, now view.ReadTime) (versions []HistoryVersion) {
	for _, i := range v.History(memoryID) {
		versions = append(versions, newHistoryVersion(v, i, now))
	}
	for _, r := range v.ReviewsOf(memoryID) {
		status := service.Proposed
		if r.Proposes == "" {
			status = service.Quarantined
		}
		if r.Written.Present != 0 {
			hit := service.NewRawHit(v, &r.Written, status)
			hit.Reason = r.Written.Reason
			versions = append(versions, HistoryVersion{Hit: hit})
		}
	}
	return versions
}

// listRedactions returns the last maxRedactionsShown redactions of memoryID, oldest first.
func listRedactions(v *view.View, memoryID string) (redactions []Redaction) {
	for r := range v.AnnotationsOn(memoryID) {
		if r.Action != ledger.Redact {
			continue
		}
		redaction := Redaction{At: r.At.String(), Principal: r.Principal, Fields: r.Erases.Names(), Reason: r.Text}
		for _, seq := range r.Targets {
			if i, ok := v.VersionAt(seq); ok {
				redaction.Versions = append(redaction.Versions, int(v.Version(i).Number))
			}
		}
		redactions = append(redactions, redaction)
		if len(redactions) == maxRedactionsShown {
			break
		}
	}
	slices.Reverse(redactions)
	return redactions
}
