package review

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/conflicts"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// Verdicts lists the values of the verdict argument. approve makes text visible and reject keeps it hidden; the others
// apply to a conflict.
var Verdicts = []string{"approve", "reject", "keep-later", "keep-earlier", "keep-both"}

var storedVerdicts = map[string]string{
	"approve": ledger.Approved, "reject": ledger.Rejected,
	"keep-later": keptLater, "keep-earlier": keptEarlier, "keep-both": ledger.KeptBoth,
}

// ReviewRequest is the input of Decide.
type ReviewRequest struct {
	ID      string `json:"id"`
	Verdict string `json:"verdict"`
	Reason  string `json:"reason"`
}

// ReviewResult is the output of Decide.
type ReviewResult struct {
	ID       string `json:"id"`
	Verdict  string `json:"verdict"`
	AgentID  string `json:"agent_id"`
	MemoryID string `json:"memory_id"`
	// Effect describes what the verdict changed.
	Effect   string          `json:"effect"`
	Ledger   ledger.Position `json:"ledger"`
	Warnings []string        `json:"warnings,omitempty"`
}

// decision is a validated verdict on one review.
type decision struct {
	caller              auth.Caller
	id, verdict, reason string
	result              *ReviewResult
	// isNewVersion is set if the verdict stored a proposed version.
	isNewVersion bool
}

// Decide records req.Verdict on the review req.ID: a proposal, a quarantine, a conflict or a stale memory.
func Decide(ctx context.Context, s *service.Service, c auth.Caller, req ReviewRequest) (result ReviewResult, err error) {
	raw, id, hasAgent := strings.Cut(strings.ToLower(strings.TrimSpace(req.ID)), "/")
	if !hasAgent {
		return result, apierror.Invalid("id is not a review id. Pass the whole id, including the agent before the slash.")
	}
	agent, err := s.AuthorizeAgent(c, auth.Write, raw)
	if err != nil {
		return result, err
	}
	verdict, err := memory.ParseEnum("verdict", strings.ReplaceAll(memory.FoldCase(req.Verdict), "_", "-"), Verdicts)
	if err := cmp.Or(err, memory.CheckReason(req.Reason)); err != nil {
		return result, err
	}
	secrets, err := s.Rules.Secrets.Check(req.Reason)
	if err != nil {
		return result, err
	}
	result = ReviewResult{ID: service.FormatReviewID(agent, id), Verdict: storedVerdicts[verdict], AgentID: agent, Warnings: secrets}
	d := decision{caller: c, id: id, verdict: storedVerdicts[verdict], reason: req.Reason, result: &result}
	if strings.HasPrefix(id, view.ConflictPrefix) {
		err = decideConflict(ctx, s, &d)
		return result, err
	}
	if strings.HasPrefix(id, staleReviewPrefix) {
		err = decideStale(ctx, s, &d)
		return result, err
	}
	err = appendVerdict(ctx, s, &d, d.buildEntries)
	if err == nil && d.isNewVersion {
		result.Warnings = append(result.Warnings, conflicts.RecordConflicts(ctx, s, c, agent, result.MemoryID, result.Ledger)...)
	}
	return result, err
}

func appendVerdict(ctx context.Context, s *service.Service, d *decision, buildEntries func(*view.View, memory.Instant) ([]*ledger.Entry, error)) error {
	return s.Repository.Append(ctx, d.caller, d.result.AgentID, repository.Write[*repository.Agent]{
		BuildEntries: func(a *repository.Agent, now memory.Instant) (iter.Seq[*ledger.Entry], error) {
			entries, err := buildEntries(a.View, now)
			return repository.Entries(entries...), err
		},
		AfterCommit: func(a *repository.Agent) { d.result.Ledger = a.Head },
	})
}

// VerdictEntry returns the entry that closes a review.
func VerdictEntry(reviewID, memoryID, verdict, reason string) *ledger.Entry {
	e := &ledger.Entry{Header: ledger.Header{Action: ledger.Review, MemoryID: memoryID, ReviewID: reviewID, Verdict: verdict}}
	e.SetText(ledger.Reason, reason)
	return e
}

func newNotFoundError(id string) error {
	return apierror.New(apierror.MemoryNotFound, "%.260q is not a pending review. List the reviews again.", id)
}

func (d *decision) buildEntries(v *view.View, now memory.Instant) ([]*ledger.Entry, error) {
	r := v.Review(d.id)
	if r == nil {
		return nil, newNotFoundError(d.result.ID)
	}
	d.result.MemoryID = r.Written.ID
	if err := d.validate(v, r); err != nil {
		return nil, err
	}
	d.result.Effect = describeEffect(r, d.verdict)
	if r.Verdict == d.verdict {
		return nil, nil
	}
	entries := []*ledger.Entry{VerdictEntry(r.ID, r.Written.ID, d.verdict, d.reason)}
	if r.Proposes == "" || d.verdict == ledger.Rejected {
		return entries, nil
	}
	approved, err := buildApprovalEntries(v, r, now)
	for _, e := range approved {
		if e.Restates == 0 {
			e.Author, e.OnBehalfOf = r.Written.Principal, r.Written.OnBehalfOf
		}
	}
	for _, p := range cancelledPeriods(v, r, now) {
		d.result.Effect += fmt.Sprintf(" That cancels version %d, which was planned for %s.", p.Number, p.From().Short())
	}
	d.isNewVersion = r.ProposesVersion() && len(approved) > 0
	return append(entries, approved...), err
}

func (d *decision) validate(v *view.View, r *view.Review) error {
	isQuarantine := r.Proposes == ""
	stillHidden := isQuarantine && v.QuarantineOf(r.Written.ID) == r
	switch {
	case isConflictVerdict(d.verdict):
		return apierror.Invalid("this review is not a conflict. Pass approve or reject.")
	case isQuarantine && !service.CanReadQuarantined(d.caller, v.Agent):
		return apierror.New(apierror.Forbidden, "only an admin reviews a quarantine.")
	case !isQuarantine && r.Written.Principal == ledger.SanitizeLabel(d.caller.Name):
		return apierror.New(apierror.Forbidden, "%s made this proposal, so someone else must review it.", d.caller.Name)
	case r.Verdict == d.verdict, stillHidden:
		return nil
	case r.Verdict != "":
		return apierror.New(apierror.VersionConflict, "%s has already %s this.", r.Reviewer, r.Verdict)
	case !v.IsPending(r):
		return apierror.New(apierror.VersionConflict, "its content was erased, so there is nothing left to decide.")
	}
	return nil
}

func describeEffect(r *view.Review, verdict string) string {
	switch {
	case r.Proposes == "" && verdict == ledger.Approved:
		return "The quarantine is lifted, and the memory can be recalled again."
	case r.Proposes == "":
		return "The memory stays hidden, until an admin approves it after all. To erase it, redact it."
	case verdict == ledger.Rejected:
		return "Nothing changes."
	case r.Proposes == ledger.Quarantine:
		return "The memory is hidden until an admin has reviewed it."
	}
	return fmt.Sprintf("It is now version %d of the memory.", r.ProposedNumber)
}

// buildApprovalEntries returns the entries that apply the proposal r, or nil if it is already in effect.
func buildApprovalEntries(v *view.View, r *view.Review, now memory.Instant) ([]*ledger.Entry, error) {
	if obstacle := findApprovalObstacle(v, r); obstacle != "" {
		return nil, apierror.New(apierror.VersionConflict, "%s Reject the proposal, and make the change yourself if it is still right.", obstacle)
	}
	if r.Proposes == ledger.Quarantine {
		if v.QuarantineOf(r.Written.ID) != nil {
			return nil, nil
		}
		return []*ledger.Entry{write.QuarantineEntry(r.Written.ID, r.Written.Reason, now)}, nil
	}
	versions, err := proposedVersions(v, r, now)
	entries := timeline.Entries(r.Written.ID, versions, r.Written.Reason)
	for _, e := range entries {
		e.ReviewID, e.ExternalHash = r.ID, r.ExternalHash
	}
	return entries, err
}

// proposedVersions returns the versions that approving r would add. A proposal that stores no change is itself the version.
func proposedVersions(v *view.View, r *view.Review, now memory.Instant) ([]timeline.Version, error) {
	if r.Change == "" {
		return []timeline.Version{{Fields: r.Written.Fields, Number: r.ProposedNumber, Retraction: r.Written.Retraction, ReplacesFrom: r.Written.ValidFrom}}, nil
	}
	change, err := timeline.DecodeChange(r.Change, r.Written.Fields)
	if err != nil {
		return nil, err
	}
	_, versions, err := write.ApplyChange(v.Timeline(r.Written.ID, now), change)
	return versions, err
}

// cancelledPeriods returns the upcoming periods whose content would be true on no date after approving r, apart from those that it edits.
func cancelledPeriods(v *view.View, r *view.Review, now memory.Instant) []timeline.Period {
	if !r.ProposesVersion() || r.ProposedNumber == 1 || findApprovalObstacle(v, r) != "" {
		return nil
	}
	versions, _ := proposedVersions(v, r, now) // buildApprovalEntries returns the error
	history := v.TimelineVersions(r.Written.ID, now)
	before, after := timeline.Replay(history), timeline.Replay(append(history, versions...))
	remaining, base := after.Periods(), baseVersion(v, r, now)
	return slices.DeleteFunc(before.Periods(), func(p timeline.Period) bool {
		return p.ValidFrom <= now || p.Number == base && !r.Written.Retraction ||
			slices.ContainsFunc(remaining, func(other timeline.Period) bool {
				isCorrected := other.Provenance == memory.Corrected && other.Diff(&p.Fields, memory.ValidityFields) == 0
				return isCorrected || other.Content == p.Content && other.ValidTo >= p.ValidFrom
			})
	})
}

// baseVersion returns the number of the version that r changes, or 0 for a new memory.
func baseVersion(v *view.View, r *view.Review, now memory.Instant) int {
	current := v.Timeline(r.Written.ID, now)
	period := current.At(max(now, r.Written.ValidFrom))
	if period == nil {
		return 0
	}
	if change, err := timeline.DecodeChange(r.Change, r.Written.Fields); err == nil && !change.Reinstate && change.RestoreVersion == 0 {
		if base, err := current.Base(change); err == nil {
			return base.Number
		}
	}
	return period.Number
}

// findApprovalObstacle returns the reason why r can no longer be applied to its memory, or "".
func findApprovalObstacle(v *view.View, r *view.Review) string {
	if !r.ProposesVersion() {
		return ""
	}
	if _, taken := v.External(r.ExternalHash); taken {
		return "Another memory has its external_id by now."
	}
	history := v.History(r.Written.ID)
	switch {
	case len(history) != r.ProposedNumber-1:
		return fmt.Sprintf("It was proposed against version %d, and the memory is at version %d.", r.ProposedNumber-1, len(history))
	case v.QuarantineOf(r.Written.ID) != nil:
		return "The memory is in quarantine."
	case len(history) > 0 && !v.IsVisible(history[len(history)-1]) && (r.Change == "" || v.WasErasedAfter(r.Written.ID, r.Written.Seq)):
		return "The version that it would change was erased."
	}
	return ""
}
