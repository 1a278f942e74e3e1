package write

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/conflicts"
)

// UpdateRequest is the input of Update.
type UpdateRequest struct {
	AgentID  string `json:"agent_id"`
	MemoryID string `json:"memory_id"`
	memory.Draft
	Version         *int   `json:"version"`
	LaterPeriods    string `json:"later_periods"`
	Retract         *bool  `json:"retract"`
	Quarantine      *bool  `json:"quarantine"`
	RestoreVersion  *int   `json:"restore_version"`
	Reason          string `json:"reason"`
	ExpectedVersion *int   `json:"expected_version"`

	// clear is the set of fields to clear before the draft is applied.
	clear memory.FieldSet
}

// UpdateResult is the output of Update.
type UpdateResult struct {
	Outcome
	// Periods lists the memory's periods after the update, if there are several. For a proposal, they are those that an approval would give.
	Periods []service.Period `json:"periods,omitempty"`
	// Affects lists the memories that now need review, since they depend on this one.
	Affects []Affected      `json:"affects,omitempty"`
	Ledger  ledger.Position `json:"ledger"`
}

// Update applies a change to a memory's periods, or proposes it if the caller may not write. It stores nothing if nothing would change.
func Update(ctx context.Context, s *service.Service, c auth.Caller, req UpdateRequest) (result UpdateResult, err error) {
	agent, err := s.AuthorizeAgent(c, auth.Propose, req.AgentID)
	if err := cmp.Or(err, memory.CheckText("reason", req.Reason, memory.MaxNoteChars)); err != nil {
		return result, err
	}
	secrets, err := s.Rules.Secrets.Check(append(req.Texts(), req.Reason)...)
	if err != nil {
		return result, err
	}
	externalID := req.ExternalID
	req.ExternalID = "" // it identifies the memory, and is not a change to it
	if len(req.BasedOn) > 0 {
		req.MemoryID, err = readMemoryID(ctx, s, agent, req.MemoryID, externalID)
		if err := cmp.Or(err, resolveBasedOn(ctx, s, c, agent, req.MemoryID, &req.Draft)); err != nil {
			return result, err
		}
		externalID = ""
	}
	var entries []*ledger.Entry
	mayAffectOthers := false
	err = s.Repository.Append(ctx, c, agent, repository.Write[*repository.Agent]{
		BuildEntries: func(a *repository.Agent, now memory.Instant) (iter.Seq[*ledger.Entry], error) {
			id, err := service.ResolveMemoryID(a.View, req.MemoryID, externalID)
			if err != nil {
				return nil, err
			}
			result = UpdateResult{}
			entries, err = buildUpdateEntries(s.RulesFor(c), c, a.View, id, &req, now, &result)
			mayAffectOthers = changesSubstance(a.View, entries)
			return repository.Entries(entries...), err
		},
		AfterCommit: func(a *repository.Agent) { result.Ledger = a.Head },
	})
	if err != nil {
		return UpdateResult{}, err
	}
	result.Warnings = append(result.Warnings, secrets...)
	if mayAffectOthers {
		result.findAffected(ctx, s, c, agent)
	}
	mayChangeContent := req.Content != "" || req.Retract != nil && !*req.Retract || req.RestoreVersion != nil || req.ValidFrom+req.ValidTo != ""
	if mayChangeContent && slices.ContainsFunc(entries, func(e *ledger.Entry) bool { return e.Action == ledger.Update }) {
		result.Warnings = append(result.Warnings, conflicts.RecordConflicts(ctx, s, c, agent, result.ID, result.Ledger)...)
	}
	return result, nil
}

// buildUpdateEntries returns the entries of an update, or nil if it would change nothing, and describes them in result.
func buildUpdateEntries(
	rules memory.Rules, c auth.Caller, v *view.View, memoryID string, req *UpdateRequest, now memory.Instant, result *UpdateResult,
) ([]*ledger.Entry, error) {
	last, err := checkExpectedVersion(v, memoryID, req.ExpectedVersion)
	if err != nil {
		return nil, err
	}
	// A model that must give every argument sends quarantine: false with its real change.
	if q := req.Quarantine; q != nil && (*q || v.QuarantineOf(last.ID) != nil) {
		e, err := buildQuarantineEntry(v, last, req, now, &result.Outcome)
		if e == nil {
			return nil, err
		}
		return proposeIfRequired(v, c, e, now, &result.Outcome), nil
	}
	if v.QuarantineOf(last.ID) != nil {
		return nil, service.ErrQuarantined(last.ID)
	}
	current := v.Timeline(last.ID, now)
	change, base, err := newChange(rules, v, last.ID, current, req, now)
	if err != nil {
		return nil, err
	}
	change.Values.BasedOn = withHiddenLinks(c, change.Values.BasedOn, base.BasedOn)
	target, versions, err := ApplyChange(current, change)
	if err := cmp.Or(checkConsistency(&base, &change, &req.Draft, rules.Zone), err); err != nil {
		return nil, err
	}
	result.Outcome = Outcome{ID: last.ID, Version: int(last.Number) + len(versions)}
	result.setDates(&req.Draft, &change.Values)
	result.Periods = service.PeriodsAfter(v, last.ID, versions, now)
	if versions == nil {
		result.Warnings = []string{"nothing changed, so no version was added."}
		return nil, nil
	}
	result.Warnings = updateWarnings(&base, &change, &req.Draft, &target, versions)
	if mustPropose(c, v.Agent) {
		return proposeIfRequired(v, c, changeEntry(last.ID, &change, versions, req.Reason), now, &result.Outcome), nil
	}
	return timeline.Entries(last.ID, versions, req.Reason), nil
}

// ApplyChange returns the timeline after change, and the versions that store it. They fit in one atomic append.
func ApplyChange(current timeline.Timeline, change timeline.Change) (timeline.Timeline, []timeline.Version, error) {
	target, err := current.Apply(change)
	if err != nil {
		return target, nil, err
	}
	versions := timeline.Diff(current, target)
	if len(versions) > ledger.AtomicBatch {
		return target, nil, apierror.New(apierror.LimitExceeded, "this change would write %d periods, counting the later ones, and the limit is %d. "+
			"Store what was true on those dates as a separate memory.", len(versions), ledger.AtomicBatch)
	}
	return target, versions, nil
}

// newChange converts req to a Change, and also returns the period that it is based on.
func newChange(
	rules memory.Rules, v *view.View, memoryID string, current timeline.Timeline, req *UpdateRequest, now memory.Instant,
) (change timeline.Change, base timeline.Period, err error) {
	provenance, _ := memory.Canonical(memory.Provenances, req.Provenance)
	change = timeline.Change{
		Given: req.GivenFields() | req.clear, Now: memory.DateOf(now.Time().In(rules.Zone)),
		Correct: provenance == memory.Corrected, Retract: req.Retract != nil && *req.Retract,
	}
	startsPeriod := change.Given.Has(memory.FieldContent|memory.FieldValidFrom) && !change.Correct
	change.Reinstate = req.Retract != nil && !*req.Retract && !startsPeriod
	if req.Version != nil {
		change.Version, err = *req.Version, service.CheckRange("version", *req.Version, 1, len(v.History(memoryID)))
	}
	if req.LaterPeriods != "" && err == nil {
		change.LaterPeriods, err = memory.ParseEnum("later_periods", req.LaterPeriods, timeline.LaterPeriodsValues)
	}
	if req.RestoreVersion != nil && err == nil {
		if change.Given != 0 || change.Retract || change.Version != 0 {
			return change, base, apierror.Invalid("restore_version cannot be combined with other changes. Make them in a second call.")
		}
		change.RestoreVersion, change.Reinstate = *req.RestoreVersion, false
		err = service.CheckRange("restore_version", change.RestoreVersion, 1, len(v.History(memoryID)))
	}
	if err := cmp.Or(err, rules.SetValidity(&change.Values, req.Draft)); err != nil {
		return change, base, err
	}
	if base, err = current.Base(change); err != nil {
		return change, base, err
	}
	values, draft := base.Fields, req.Draft
	values.CopyFrom(&memory.Fields{}, req.clear)
	if req.Retract != nil && !*req.Retract && startsPeriod && current.IsRetractedAt(change.Values.ValidFrom) {
		draft.Content = cmp.Or(draft.Content, base.Content) // the retracted text is true again from valid_from
	}
	if draft.Content != "" {
		change.Given |= memory.ContentFields
	}
	change.Values, err = rules.Revise(values, draft)
	if change.RestoreVersion != 0 {
		change.Given = memory.SharedFields
		change.Values.CopyFrom(&v.Version(v.History(memoryID)[change.RestoreVersion-1]).Fields, memory.SharedFields)
	}
	return change, base, err
}

// checkExpectedVersion returns a memory's last version, or a version_conflict error if expected is set and differs from its number.
func checkExpectedVersion(v *view.View, memoryID string, expected *int) (*view.Version, error) {
	last, err := service.LastVersion(v, memoryID)
	if err == nil && expected != nil && *expected != int(last.Number) {
		return nil, apierror.NewWithAdvice(apierror.VersionConflict, "Read it with memanto_history, then try again.",
			"expected_version is %d but the memory is at version %d.", *expected, last.Number)
	}
	return last, err
}
