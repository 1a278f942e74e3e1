package timeline

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// update is one Change being applied to a private copy of a Timeline.
type update struct {
	Timeline
	*Change
	// index is that of the period that the change builds on, and base is a copy of that period before the change.
	index int
	base  Period
	// values is base with the given fields. changed names those that differ, apart from the validity.
	values  memory.Fields
	changed memory.FieldSet
}

// Apply returns the timeline that results from c. It does not modify t, which must not be empty.
// It returns an error, which says what to add to the change, wherever it would otherwise have to guess.
func (t Timeline) Apply(c Change) (Timeline, error) {
	t, index, err := t.prepare(&c)
	if err != nil {
		return Timeline{}, err
	}
	u := &update{Timeline: t, Change: &c, index: index, base: t.periods[index], values: t.periods[index].Fields}
	if c.Version != 0 && c.Values.ValidTo == u.base.statedEnd.At && !t.hasOwnEnd(&u.base) && u.base.ValidTo != memory.Forever {
		c.Given &^= memory.FieldValidTo // it repeats the stored value, and the next period still ends this one
	}
	u.Shared.CopyFrom(&c.Values, c.Given&memory.SharedFields)
	u.values.CopyFrom(&c.Values, c.Given)
	u.changed = u.values.Diff(&u.base.Fields, memory.StatementFields|memory.TaskFields)
	for i := range u.periods {
		u.setFields(i, u.values.Diff(&u.periods[i].Fields, c.Given&memory.TaskFields))
	}
	switch {
	case c.Retract && c.Correct && !c.Given.Has(memory.FieldValidFrom):
		u.retractStatement()
	case c.Retract || u.startsPeriod():
		err = u.applyToPortion()
	default:
		err = u.applyInPlace()
	}
	u.coalesce()
	return u.Timeline, err
}

// startsPeriod reports whether the change starts a new period, as opposed to editing an existing one.
func (u *update) startsPeriod() bool {
	if u.Correct || u.values.HasSinglePeriod() {
		return false
	}
	if u.Given.Has(memory.FieldValidFrom) {
		return u.Given.Has(memory.FieldContent) || u.changed.Has(memory.StatementFields)
	}
	return u.changed.Has(memory.FieldContent) || u.changed.Has(memory.FieldParty) && u.base.Party != nil ||
		u.Given.Has(memory.FieldContent) && u.IsRetractedAt(u.Now.At) && u.nextTrueIndex(u.Now.At) < 0
}

// setFields copies fields from values to the period at index.
func (u *update) setFields(index int, fields memory.FieldSet) {
	if p := &u.periods[index]; fields != 0 {
		p.CopyFrom(&u.values, fields)
		u.markModified(p)
	}
}

// markModified also sets p's provenance, since "corrected" describes one change and is not inherited by the next.
func (u *update) markModified(p *Period) {
	p.modified = true
	if u.Correct {
		p.Provenance = u.values.Provenance
	} else if p.Provenance == memory.Corrected && !u.Given.Has(memory.FieldProvenance) {
		p.Provenance = memory.Provenances[0]
	}
}

// retractStatement turns every period of the base's statement into a retraction.
// If that has been done to the current period, or to a later one and the base has ended, the change is a retry, and does nothing.
func (u *update) retractStatement() {
	isCorrection := func(p *Period) bool { return p != nil && p.Retraction && p.Provenance == memory.Corrected }
	if u.Version == 0 && (isCorrection(u.At(u.Now.At)) || u.base.ValidTo < u.Now.At && isCorrection(u.latestRetraction())) {
		return
	}
	for i := range u.periods {
		if p := &u.periods[i]; p.statement == u.base.statement && !p.Retraction {
			p.Retraction = true
			u.markModified(p)
		}
	}
}

// applyToPortion makes the values, or a retraction, apply from valid_from to valid_to.
func (u *update) applyToPortion() error {
	period := Period{Version: Version{Fields: u.values, Retraction: u.Retract}}
	u.markModified(&period)
	if !u.Given.Has(memory.FieldValidFrom) {
		period.SetFrom(u.Now)
		if u.Version != 0 && !u.base.Contains(u.Now.At) {
			if next := u.index + 1; u.base.ValidTo < u.Now.At && next < len(u.periods) && u.base.meets(&u.periods[next]) {
				return u.checkRetry(&period, &u.periods[next])
			}
			period.SetFrom(u.base.From())
		}
	}
	if u.Retract && u.base.HasSinglePeriod() && u.Given.Has(memory.FieldValidTo) && u.values.ValidTo < u.base.ValidTo {
		return apierror.Invalid("an event or a memory with due_at has one period, so it cannot resume after valid_to. " +
			"Omit valid_to to retract it, or pass its new date without retract.")
	}
	isInBase := u.base.IsTrue() && u.base.Contains(period.ValidFrom)
	isRepeat := isInBase && !u.Retract && !u.changed.Has(memory.StatementFields)
	if isRepeat && !u.Given.Has(memory.FieldValidTo) && u.LaterPeriods != Replace {
		return nil
	}
	needsEnd := false
	if !u.Given.Has(memory.FieldValidTo) {
		period.SetTo(memory.Date{At: memory.Forever})
		if next := u.nextTrueIndex(period.ValidFrom); isInBase && !u.Retract && u.hasOwnEnd(&u.base) {
			period.SetTo(u.base.To())
			needsEnd = u.changed.Has(memory.FieldContent)
		} else if next >= 0 && u.LaterPeriods == Keep {
			period.SetTo(dateBefore(u.periods[next].From()))
		}
	} else if err := period.CheckValidity(); err != nil {
		return err
	}
	later := u.periodsAfter(period.ValidFrom, period.ValidTo)
	leavesLater := later == nil || u.LaterPeriods == Keep && later[0].ValidFrom > period.ValidTo
	if u.Retract && leavesLater && u.IsRetractedAt(period.ValidFrom) {
		return nil
	}
	if u.Retract && u.base.HasSinglePeriod() {
		later = nil
	}
	if err := u.checkAmbiguity(later, needsEnd); err != nil {
		return err
	}
	period.ReplacesFrom = period.ValidFrom
	u.Overwrite(period.Version, u.overwrittenUntil(period.To()))
	return nil
}

// checkRetry handles a change without valid_from whose version names a period that successor has superseded.
// If successor equals the change, it is the result of an earlier attempt, and there is nothing to do.
func (u *update) checkRetry(changed, successor *Period) error {
	if successor.Retraction == changed.Retraction && successor.Diff(&changed.Fields, u.Given&memory.StatementFields) == 0 {
		return nil
	}
	return apierror.Invalid(`version %d ended on %s. To replace that whole period, add provenance "corrected". `+
		"To record a change on a date, give valid_from.", u.Version, u.base.To().Short())
}

// overwrittenUntil returns the last instant that a change ending at end replaces.
func (u *update) overwrittenUntil(end memory.Date) memory.Date {
	if u.LaterPeriods == Replace {
		return memory.Date{At: memory.Forever}
	}
	return end
}

// periodsAfter returns the true periods that start after start, and the remainder of one that continues after end.
func (t *Timeline) periodsAfter(start, end memory.Instant) (later []Period) {
	for _, p := range t.periods {
		if p.IsTrue() && (p.ValidFrom > start || p.ValidTo > end) {
			if p.ValidFrom <= start {
				p.SetFrom(memory.Date{At: end + 1, Offset: p.Offsets.From})
			}
			later = append(later, p)
		}
	}
	return later
}

// checkAmbiguity returns one error for all that the caller has yet to decide: what becomes of later, and when new content ends.
func (u *update) checkAmbiguity(later []Period, needsEnd bool) error {
	message := ""
	if needsEnd {
		message = "the period ends on " + u.base.To().Short() + `, and the new content has no valid_to. Pass valid_to: that date, another, or "none". `
	}
	if later != nil && u.LaterPeriods == "" {
		message += "this would drop what is true later: " + describePeriods(later) + `. Pass later_periods: "keep" to change only ` +
			`the dates before that, or "replace" to drop it.`
	}
	if message == "" {
		return nil
	}
	return apierror.Invalid("%s", message)
}

// coalesce merges each modified true period with the adjacent periods that have equal fields.
func (t *Timeline) coalesce() {
	for i := len(t.periods) - 1; i > 0; i-- {
		previous, p := &t.periods[i-1], &t.periods[i]
		if (previous.modified || p.modified) && !p.Retraction && previous.meets(p) && previous.hasEqualFields(p) {
			previous.SetTo(p.To())
			previous.statedEnd, previous.modified = p.statedEnd, true
			t.periods = slices.Delete(t.periods, i, i+1)
		}
	}
}
