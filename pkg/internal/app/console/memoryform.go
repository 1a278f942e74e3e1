package console

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// memoryForm is a posted form that changes one memory.
type memoryForm struct {
	*requestContext
	agent, id, reason string
	versions          []recall.HistoryVersion
	// expectedVersion is the last version that the user was shown.
	expectedVersion int
}

// defaultReasons maps each one-click action to the reason that is recorded for it.
var defaultReasons = map[string]string{
	"done": "Marked as done", "reopen": "Reopened", "move": "Deadline moved", "pin": "Pinned", "unpin": "Unpinned",
}

const proposedMessage = "Proposed. Nothing changes until someone else approves it."

// changeMemory performs the action of a form on a memory's page or in its list row.
func changeMemory(v *requestContext) error {
	action := v.Get("action")
	c := memoryForm{requestContext: v, agent: cmp.Or(v.Get("of"), v.Get("agent")), id: cmp.Or(v.Get("memory"), v.Get("id"))}
	c.reason = cmp.Or(v.Get("reason"), defaultReasons[action])
	switch {
	case c.reason == "":
		return apierror.Invalid("Give a reason. It is kept with the change.")
	case action == "redact":
		return redactMemory(v)
	case action == "lift":
		return submitReview(v)
	}
	history, err := api.FullHistory(v.ctx, v.call, c.agent, c.id)
	if err != nil {
		return err
	}
	c.versions = history.Versions
	c.expectedVersion, _ = strconv.Atoi(v.Get("last"))
	switch action {
	case "correct":
		return c.correct()
	case "retract":
		// The form states that planned changes are dropped too.
		return c.update(write.UpdateRequest{Retract: new(true), LaterPeriods: timeline.Replace, Draft: memory.Draft{ValidFrom: v.Get("valid_from")}})
	case "quarantine":
		return c.update(write.UpdateRequest{Quarantine: new(true)})
	case "reinstate":
		request := write.ReinstateRequest{AgentID: c.agent, MemoryID: c.id, Reason: c.reason, ExpectedVersion: c.expectedVersion}
		return c.submit("reinstate", request, "The retraction is undone.")
	case "done":
		return c.markDone()
	case "reopen":
		return c.amendActiveVersion(memory.Draft{Done: new(false)}, isTask, "Reopened.")
	case "pin", "unpin":
		return c.amendActiveVersion(memory.Draft{Pinned: new(action == "pin")}, isActive, defaultReasons[action]+".")
	case "move":
		return c.moveDeadline()
	}
	return errNoAction
}

func (c *memoryForm) update(request write.UpdateRequest) error {
	request.AgentID, request.MemoryID, request.Reason, request.ExpectedVersion = c.agent, c.id, c.reason, &c.expectedVersion
	return c.submit("update_memory", request, "Retracted. Its history stays on record.")
}

func (c *memoryForm) amend(request write.AmendRequest, successMessage string) error {
	request.AgentID, request.MemoryID, request.Reason, request.ExpectedVersion = c.agent, c.id, c.reason, &c.expectedVersion
	return c.submit("amend", request, successMessage)
}

// formVersion returns the version from which the form was rendered.
func (c *memoryForm) formVersion() (*service.Hit, error) {
	number, _ := strconv.Atoi(c.Get("version"))
	if number < 1 || number > len(c.versions) || c.versions[number-1].Retraction {
		return nil, apierror.Invalid("That version cannot be corrected. Reload the page.")
	}
	return withSharedFields(c.versions[number-1].Hit, c.versions[:max(number, min(c.expectedVersion, len(c.versions)))]), nil
}

// amendActiveVersion applies draft to the first current or upcoming version that satisfies matches, and to the planned versions. A
// list row knows only its own version: while that is active, nothing that the user saw has changed.
func (c *memoryForm) amendActiveVersion(draft memory.Draft, matches func(*service.Hit) bool, successMessage string) error {
	shown, err := c.formVersion()
	if err != nil {
		return err
	}
	target := shown.Version
	if c.expectedVersion = shown.Version; isActive(shown) {
		c.expectedVersion = len(c.versions)
		first := slices.IndexFunc(c.versions, func(p recall.HistoryVersion) bool { return isActive(&p.Hit) && !p.Retraction && matches(&p.Hit) })
		target = cmp.Or(first+1, target)
	}
	return c.amend(write.AmendRequest{Version: target, Draft: draft}, successMessage)
}

func (c *memoryForm) markDone() error {
	if err := c.amendActiveVersion(memory.Draft{Done: new(true)}, isTask, "Marked as done."); err != nil || c.Page.Name == "memory" {
		return err
	}
	history, _ := api.FullHistory(c.ctx, c.call, c.agent, c.id) // the write succeeded even if the history cannot be read
	if i := slices.IndexFunc(history.Versions, func(p recall.HistoryVersion) bool { return isActive(&p.Hit) && p.Metadata.Done }); i >= 0 {
		c.Closed = &history.Versions[i].Hit
	}
	return nil
}

func (c *memoryForm) moveDeadline() error {
	shown, err := c.formVersion()
	if err != nil {
		return err
	}
	if c.Get("due_at") == "" {
		return apierror.Invalid("Give the new date.")
	}
	hasSameDeadline := func(h *service.Hit) bool { return h.Metadata.DueAt == shown.Metadata.DueAt }
	draft := memory.Draft{DueAt: c.parseDeadline(&shown.Metadata)}
	if c.isEdited(formValues(shown), "content") {
		draft.Content = c.formText("content")
	}
	return c.amendActiveVersion(draft, hasSameDeadline, "The deadline is moved.")
}

func (c *memoryForm) correct() error {
	shown, err := c.formVersion()
	if err != nil {
		return err
	}
	draft, clearedFields, err := c.buildDraft(shown)
	if err != nil {
		return err
	}
	// Changing only tags, the title or the pin is not a correction.
	changesSubstance := draft.Content+draft.DueAt+draft.ValidFrom+draft.ValidTo != "" || draft.Party != nil
	if c.Get("kind") != "changed" && changesSubstance {
		draft.Provenance = memory.Corrected
	}
	request := write.AmendRequest{Version: shown.Version, Draft: draft, Clear: clearedFields}
	return c.amend(request, "Saved as a new version. The earlier ones stay on record.")
}

// submit invokes operation and reports the outcome, with successMessage on success. A duplicate submission counts as a success.
func (c *memoryForm) submit(operation string, request any, successMessage string) error {
	written, err := invoke[write.UpdateResult](c.requestContext, operation, request)
	switch {
	case err != nil && apierror.From(err).Code == apierror.VersionConflict && c.isAlreadyStored():
		c.addSuccess(successMessage)
	case err != nil:
		return err
	case written.Status == service.Proposed:
		c.addSuccess(proposedMessage)
	case written.Status == service.Quarantined:
		c.addSuccess("In quarantine. It is hidden from every search until an admin has reviewed it.")
	case written.Version == c.expectedVersion:
		c.addWarnings("Nothing differed, so no version was added.")
		return nil
	default:
		c.addSuccess(successMessage)
	}
	c.addWarnings(written.Warnings...)
	if len(written.Affects) > 0 {
		c.addWarnings(format.Count(len(written.Affects), "memory depends on it, and now needs", "memories depend on it, and now need") + " review.")
	}
	return nil
}

// isAlreadyStored reports whether a version after expectedVersion is this same change and has not been superseded.
func (c *memoryForm) isAlreadyStored() bool {
	history, err := api.FullHistory(c.ctx, c.call, c.agent, c.id)
	if err != nil || c.expectedVersion < 1 || c.expectedVersion >= len(history.Versions) {
		return false
	}
	return slices.ContainsFunc(history.Versions[c.expectedVersion:], c.matchesVersion)
}

// matchesVersion reports whether p is the version that the form would produce.
func (c *memoryForm) matchesVersion(p recall.HistoryVersion) bool {
	action := c.Get("action")
	isByUser := p.Principal == c.User.Principal && p.Reason == c.reason && p.Status != "superseded"
	starts := []string{"", formatDay(p.Metadata.ValidFrom), formatDay(p.Metadata.RetractedFrom)}
	if !isByUser || p.Retraction != (action == "retract") || !slices.Contains(starts, c.Get("valid_from")) {
		return false
	}
	switch action {
	case "move":
		return !c.isEdited(formValues(&p.Hit), "due_at", "due_time")
	case "correct":
		return c.hasEditedValues(&p.Hit)
	}
	return true
}

// nonClearableFields lists the fields that keep their value when the form leaves them empty.
var nonClearableFields = []string{"memory_type", "provenance", "source", "confidence"}

// hasEditedValues reports whether version has the submitted value of every field that the user edited.
func (c *memoryForm) hasEditedValues(version *service.Hit) bool {
	shown, err := c.formVersion()
	if err != nil {
		return false
	}
	original, stored := formValues(shown), formValues(version)
	for name := range original {
		isKept := c.Get(name) == "" && slices.Contains(nonClearableFields, name)
		if !isKept && c.isEdited(original, name) && c.isEdited(stored, name) {
			return false
		}
	}
	return true
}

func redactMemory(v *requestContext) error {
	if v.Get("confirm") == "" || len(v.Form["fields"]) == 0 {
		return apierror.Invalid("Tick at least one field, and confirm that the erasure cannot be undone.")
	}
	request := write.RedactRequest{AgentID: v.Get("agent"), MemoryID: v.Get("id"), Reason: v.Get("reason"), Fields: v.Form["fields"]}
	result, err := invoke[write.RedactResult](v, "redact_memory", request)
	if err != nil {
		return err
	}
	if len(result.Pending) > 0 {
		v.addWarnings("Hidden from every reader. A copy is still being erased; an operator can follow it with memanto-mcp doctor.")
	} else {
		v.addSuccess("Erased from every version.")
	}
	v.addWarnings(result.Warnings...)
	return nil
}
