package importer

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// pendingHistory is one memory's versions: those that are stored, followed by those that an import will add.
type pendingHistory struct {
	// versions omits remainders, so its last element is the latest change.
	versions    []*view.Version
	storedCount int
	pending     []pendingVersion
	now         memory.Instant
	view        *view.View
}

func newPendingHistory(v *view.View, s *storedMemory, now memory.Instant) *pendingHistory {
	if s == nil {
		return &pendingHistory{now: now}
	}
	return &pendingHistory{versions: slices.Clip(s.versions), storedCount: len(s.versions), now: now, view: v}
}

// last returns an empty version for a memory that has none yet.
func (t *pendingHistory) last() *view.Version {
	if len(t.versions) == 0 {
		return &view.Version{Recorded: undated}
	}
	return t.versions[len(t.versions)-1]
}

func hasErasedText(version *view.Version) bool { return version.Erased&^ledger.Reason.Set() != 0 }

// allVersions returns the stored versions, remainders included, and then the pending ones.
func (t *pendingHistory) allVersions() (versions []timeline.Version) {
	if t.storedCount > 0 {
		versions = t.view.TimelineVersions(t.versions[0].ID, t.now)
	}
	for _, s := range t.pending {
		versions = append(versions, s.Version)
	}
	return versions
}

func (t *pendingHistory) append(version timeline.Version, recorded memory.Instant, reason string) {
	t.pending = append(t.pending, pendingVersion{version, recorded, reason})
	if version.Restates == 0 {
		t.versions = append(t.versions, &view.Version{
			Fields: version.Fields, Number: int32(version.Number), Recorded: recorded, ImportedAt: t.now, Retraction: version.Retraction,
		})
	}
}

// apply adds the versions that result from change. It replaces later periods, unless an update in the store wrote one of them.
// A change that the timeline rejects adds nothing, and its row is reported as outdated.
func (t *pendingHistory) apply(change timeline.Change, recorded memory.Instant, reason string) {
	current := timeline.Replay(t.allVersions())
	change.Now, change.LaterPeriods = memory.Date{At: recorded}, timeline.Replace
	start := recorded
	if change.Given.Has(memory.FieldValidFrom) {
		start = change.Values.ValidFrom
	}
	for _, p := range current.Periods() {
		if p.Number == int(t.last().Number) && (change.Correct || change.Retract) {
			change.Version = p.Number
		}
		if p.ValidFrom > start && !change.Retract && t.wasUpdatedInStore(&p) {
			change.LaterPeriods = timeline.Keep
		}
	}
	if change.LaterPeriods == timeline.Keep && change.Values.ValidTo == memory.Forever {
		change.Given &^= memory.FieldValidTo
	}
	target, err := current.Apply(change)
	if err == nil && change.LaterPeriods == timeline.Keep && !change.Correct {
		target, err = t.replaceImportedPeriods(target, change, start)
	}
	if err != nil {
		return
	}
	for _, version := range timeline.Diff(current, target) {
		t.append(version, recorded, reason)
	}
}

// replaceImportedPeriods applies change to each period after start that has an earlier row's content, such as one that resumes after a pause.
func (t *pendingHistory) replaceImportedPeriods(target timeline.Timeline, change timeline.Change, start memory.Instant) (_ timeline.Timeline, err error) {
	end := change.Values.To()
	change.Given |= memory.ValidityFields
	for _, p := range target.Periods() {
		if err != nil || p.ValidFrom <= start || p.ValidFrom >= end.At || p.Content == change.Values.Content || t.wasUpdatedInStore(&p) {
			continue
		}
		change.Values.CopyFrom(&p.Fields, memory.ValidityFields)
		if end.At < p.ValidTo {
			change.Values.SetTo(end)
		}
		target, err = target.Apply(change)
	}
	return target, err
}

// wasUpdatedInStore reports whether the content of p comes from an update, and not from a row or the memory's first version.
func (t *pendingHistory) wasUpdatedInStore(p *timeline.Period) bool {
	return !slices.ContainsFunc(t.versions, func(version *view.Version) bool { return !isStoreUpdate(version) && version.Content == p.Content })
}

// addRow appends a version for row, unless the memory is equal to it or newer.
func (t *pendingHistory) addRow(row *checkedRow) {
	last, recorded := t.last(), row.recordedAt()
	if len(t.versions) == 0 {
		if recorded == undated {
			recorded = t.now
		}
		t.append(timeline.Version{Fields: row.Fields, Number: 1, ReplacesFrom: row.ValidFrom}, recorded, "")
		return
	}
	if !t.isNewer(row) {
		return
	}
	if recorded <= last.Recorded { // the content changed but the timestamp did not
		recorded = t.now
	}
	// New content is valid from its recording time. A row with the stored content corrects the existing period.
	change := timeline.Change{Given: memory.AllFields, Values: row.Fields, Correct: !last.Retraction && slices.Contains(row.contents(), last.Content)}
	if row.ValidFrom == memory.Always && recorded < row.ValidTo {
		change.Given &^= memory.FieldValidFrom
	}
	t.apply(change, recorded, "Changed in the imported source.")
}

// isNewer reports whether row is a change made after the last version.
func (t *pendingHistory) isNewer(row *checkedRow) bool {
	last, recorded := t.last(), row.recordedAt()
	if hasSameFields(row, last) {
		return last.Retraction && !row.ended && recorded > last.Recorded
	}
	if row.id == "" { // the file is authoritative for rows without ids
		return !row.ended
	}
	if recorded > last.Recorded {
		return !row.ended || row.Content != last.Content
	}
	// Without a later timestamp, a row must not revert changes made in the store.
	hasRowContent := func(version *view.Version) bool {
		return slices.Contains(row.contents(), version.Content)
	}
	hasDiverged := last.Retraction || !hasRowContent(last)
	sourceDate := undated
	for _, version := range t.versions {
		if hasSameFields(row, version) || hasDiverged && hasRowContent(version) {
			return false
		}
		if hasSourceDate(version) {
			sourceDate = version.Recorded
		}
	}
	if recorded == undated || recorded == sourceDate { // edited in place without a new timestamp
		return true
	}
	return recorded > sourceDate && !isStoreUpdate(last)
}

// retract appends a retraction at the time at which the source ended row.
func (t *pendingHistory) retract(row *checkedRow) {
	last, end := t.last(), row.endTime()
	if end == undated {
		end = t.now
	}
	hasEnded := last.Content == "" || last.Retraction && last.ValidFrom <= t.now || last.ValidTo <= end
	isUpdatedLater := isStoreUpdate(last) && end < last.Recorded
	if hasEnded || isUpdatedLater {
		return
	}
	change := timeline.Change{Given: memory.ValidityFields, Values: last.Fields, Retract: true}
	change.Values.ValidFrom = end
	reason := "No longer current in the imported source."
	if row.deleted {
		reason = "Deleted in the imported source."
	}
	t.apply(change, max(end, last.Recorded), reason)
}

// appendIdentity repeats the last version in order to attach an id or an origin that the memory was stored without.
func (t *pendingHistory) appendIdentity() {
	versions := t.allVersions()
	if last := versions[len(versions)-1]; last.Content != "" {
		repeated := timeline.Version{Fields: last.Fields, Number: last.Number + 1, Retraction: last.Retraction, ReplacesFrom: last.ValidFrom}
		t.append(repeated, t.last().Recorded, "Matched to its row in the imported source.")
	}
}

func (t *pendingHistory) outcome(newest *checkedRow, isErasureLocked bool) outcome {
	last := t.last()
	switch {
	case t.storedCount == 0 && !newest.deleted:
		return outcomeAdded
	case t.pending != nil && last.Retraction:
		return outcomeRetracted
	case t.pending != nil:
		return outcomeUpdated
	case newest.deleted:
		return outcomeDiscarded
	case isErasureLocked && !hasSameFields(newest, last):
		return outcomeErased
	case !slices.Contains(newest.contents(), last.Content) || last.Retraction && !newest.ended:
		return outcomeOutdated
	}
	return outcomeAlreadyStored
}
