package write

import (
	"cmp"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// mustPropose reports whether writes by c to agent need approval by a second principal.
func mustPropose(c auth.Caller, agent string) bool {
	return !c.HasPermission(auth.Write, memory.Scope(agent))
}

// propose converts e to a proposal and describes it in out. It returns nil and true if c has an equal pending proposal, so
// a retry is idempotent.
func propose(v *view.View, c auth.Caller, e *ledger.Entry, now memory.Instant, out *Outcome) (_ *ledger.Entry, repeated bool) {
	out.Status = service.Proposed
	for _, r := range v.SimilarProposals(ledger.SanitizeLabel(c.Name), e) {
		if v.IsPending(r) && r.Written.Principal == ledger.SanitizeLabel(c.Name) && isSameProposal(r, e) {
			out.ID, out.Proposal = r.Written.ID, service.FormatReviewID(v.Agent, r.ID)
			return nil, true
		}
	}
	e.Proposes, e.Action = e.Action, ledger.Propose
	e.ReviewID = memory.NewID(now)
	out.Proposal = service.FormatReviewID(v.Agent, e.ReviewID)
	return e, false
}

// proposeIfRequired returns e or, if c may not write, a proposal of e, which does not change the memory's version.
func proposeIfRequired(v *view.View, c auth.Caller, e *ledger.Entry, now memory.Instant, out *Outcome) []*ledger.Entry {
	if !mustPropose(c, v.Agent) {
		return []*ledger.Entry{e}
	}
	out.Version, out.Review = len(v.History(e.MemoryID)), ""
	proposal, repeated := propose(v, c, e, now, out)
	if repeated {
		return nil
	}
	return []*ledger.Entry{proposal}
}

// changeEntry returns the entry that stores change for a review. Its fields are the change's values, with the dates that they would get.
func changeEntry(memoryID string, change *timeline.Change, versions []timeline.Version, reason string) *ledger.Entry {
	changed := versions[slices.IndexFunc(versions, func(v timeline.Version) bool { return v.Restates == 0 })]
	proposed := timeline.Version{Fields: change.Values, Number: versions[0].Number, Retraction: change.Retract}
	if changed.Content == proposed.Content {
		proposed.CopyFrom(&changed.Fields, memory.ValidityFields&^change.Given)
	}
	proposed.ReplacesFrom = proposed.ValidFrom
	e := proposed.Entry(memoryID, reason)
	e.Change = change.Encode()
	return e
}

func isSameProposal(r *view.Review, e *ledger.Entry) bool {
	sameMemory := r.Written.ID == e.MemoryID || e.Action == ledger.Remember && r.ExternalHash == e.ExternalHash
	if r.Proposes != e.Action || r.ProposedNumber != e.Version || !sameMemory {
		return false
	}
	if e.Action == ledger.Quarantine || e.ExternalHash != "" {
		return true
	}
	fields, err := memory.FieldsOf(e)
	if e.Change == "" {
		return err == nil && fields.Equal(&r.Written.Fields)
	}
	retried, _ := timeline.DecodeChange(e.Change, fields) // it was just encoded without error
	stored, storedErr := timeline.DecodeChange(r.Change, r.Written.Fields)
	retried.Now = stored.Now
	return cmp.Or(err, storedErr) == nil && retried.Encode() == r.Change && fields.Diff(&stored.Values, stored.Given) == 0
}

// buildQuarantineEntry returns the entry that quarantines the memory of last, or nil if it is already in quarantine.
func buildQuarantineEntry(v *view.View, last *view.Version, req *UpdateRequest, now memory.Instant, out *Outcome) (*ledger.Entry, error) {
	if !*req.Quarantine {
		return nil, apierror.Invalid("quarantine accepts only true. An admin lifts a quarantine with: memanto-mcp review approve")
	}
	if req.GivenFields() != 0 || req.Retract != nil && *req.Retract || req.RestoreVersion != nil {
		return nil, apierror.Invalid("quarantine cannot be combined with other changes. Pass it alone, with a reason.")
	}
	*out = Outcome{ID: last.ID, Version: int(last.Number), Status: service.Quarantined}
	if q := v.QuarantineOf(last.ID); q != nil {
		out.Review = service.FormatReviewID(v.Agent, q.ID)
		return nil, nil
	}
	if !slices.ContainsFunc(v.History(last.ID), v.IsVisible) {
		return nil, apierror.Invalid("memory_id refers to a memory whose content was erased. To remove its remaining fields, redact it.")
	}
	e := QuarantineEntry(last.ID, req.Reason, now)
	out.Review = service.FormatReviewID(v.Agent, e.ReviewID)
	return e, nil
}

// QuarantineEntry returns the entry that hides memoryID until it is reviewed.
func QuarantineEntry(memoryID, reason string, now memory.Instant) *ledger.Entry {
	e := &ledger.Entry{Header: ledger.Header{Action: ledger.Quarantine, MemoryID: memoryID, ReviewID: memory.NewID(now)}}
	e.SetText(ledger.Reason, reason)
	return e
}
