package timeline

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// applyInPlace edits the base period: its fields, and then its bounds. It starts no period.
func (u *update) applyInPlace() error {
	movesStart := u.values.ValidFrom != u.base.ValidFrom
	onlyMemoryFields := !u.Correct && !u.values.IsEvent() && !u.changed.Has(memory.StatementFields)
	if u.values.ValidFrom > u.base.ValidFrom && onlyMemoryFields {
		if u.Given.Has(memory.SharedFields | memory.TaskFields) { // these have no start
			movesStart = false
		} else if !u.values.HasSinglePeriod() {
			return apierror.Invalid(`valid_from alone does not say what is true before %s. To move the start of a period, add provenance "corrected". `+
				"To record a change on that date, give content.", u.values.From().Short())
		}
	}
	if u.values.HasSinglePeriod() && (movesStart || u.changed.Has(memory.FieldContent|memory.FieldParty|memory.FieldType)) {
		if err := u.collapse(movesStart); err != nil {
			return err
		}
	}
	for i := range u.periods {
		u.setFields(i, u.sharedWithBase(&u.periods[i]))
	}
	bounds := u.periods[u.index].Fields
	bounds.CopyFrom(&u.values, u.Given&memory.FieldValidTo)
	if movesStart {
		bounds.SetFrom(u.values.From())
	}
	if bounds.Diff(&u.periods[u.index].Fields, memory.ValidityFields) == 0 {
		return nil
	}
	return u.moveBounds(bounds)
}

// sharedWithBase returns the changed fields that apply to p too, because p has them from the same statement as the base.
// A party and a type describe the memory's subject, so they are shared across statements, unless new content replaces the party.
func (u *update) sharedWithBase(p *Period) memory.FieldSet {
	fields := u.changed & memory.StatementFields
	if p.Content == "" {
		return 0
	}
	if p.statement != u.base.statement {
		fields &= memory.FieldParty | memory.FieldType
		if u.changed.Has(memory.FieldContent) && u.base.Party != nil {
			fields &^= memory.FieldParty
		}
	}
	fields &^= p.Diff(&u.base.Fields, fields)
	if fields.Has(memory.FieldContent) {
		fields |= memory.ContentFields
	}
	return fields
}

// collapse makes the base the only true period, as an event or a deadline requires. A deadline keeps the earliest adjacent start.
func (u *update) collapse(movesStart bool) error {
	base := u.periods[u.index]
	later := u.periodsAfter(base.ValidFrom, base.ValidTo)
	dropped := later
	if !u.base.HasSinglePeriod() { // its earlier periods are facts of their own, and not earlier dates of one event or deadline
		dropped = slices.DeleteFunc(u.Periods(), func(p Period) bool { return p.ValidFrom == base.ValidFrom })
	}
	if len(dropped) > 0 && u.LaterPeriods != Replace {
		return apierror.Invalid(`an event or a memory with due_at has one period, so this would drop: %s. `+
			`Give later_periods: "replace" to drop it, or store a separate memory.`, describePeriods(dropped))
	}
	if later != nil {
		base.SetTo(base.statedEnd)
	}
	restates := u.changed.Has(memory.FieldContent) && !u.Correct || movesStart && base.IsEvent()
	if err := u.checkAmbiguity(nil, restates && base.ValidTo != memory.Forever && !u.Given.Has(memory.FieldValidTo)); err != nil {
		return err
	}
	for i := u.index - 1; i >= 0 && !u.values.IsEvent() && u.periods[i].IsTrue() && u.periods[i].meets(&base); i-- {
		base.SetFrom(u.periods[i].From())
	}
	retractions := slices.DeleteFunc(u.periods[u.index+1:], func(p Period) bool { return !p.Retraction || later != nil })
	u.periods, u.index = append([]Period{base}, retractions...), 0
	return nil
}

// moveBounds gives the base period the validity of bounds. An adjacent earlier period follows its start.
func (u *update) moveBounds(bounds memory.Fields) error {
	period := u.periods[u.index]
	earlier, later := slices.Clone(u.periods[:u.index]), u.periods[u.index+1:]
	if len(later) > 0 && later[0].Retraction && later[0].ValidFrom <= u.Now.At && bounds.ValidTo >= later[0].ValidFrom {
		bounds.SetTo(period.To()) // only a reinstatement undoes a retraction that is in effect
	}
	if bounds.ValidTo <= bounds.ValidFrom {
		return apierror.Invalid("%s would end (%s) before it starts (%s). Pass both valid_from and valid_to, or select another period with version: %s.",
			describePeriods([]Period{period}), bounds.To().Short(), bounds.From().Short(), describePeriods(u.Periods()))
	}
	covered := slices.DeleteFunc(slices.Clone(earlier), func(p Period) bool { return !p.IsTrue() || p.ValidFrom < bounds.ValidFrom })
	if len(covered) > 0 && u.LaterPeriods != Replace {
		return apierror.Invalid(`starting on %s, version %d would drop: %s. To change that period, select it with version. `+
			`To drop it, give later_periods: "replace".`, bounds.From().Short(), period.Number, describePeriods(covered))
	}
	if last := len(earlier) - 1; last >= 0 && earlier[last].meets(&period) && bounds.ValidFrom > period.ValidFrom {
		earlier[last].SetTo(dateBefore(bounds.From()))
	}
	end := memory.Date{At: bounds.ValidTo, Offset: bounds.Offsets.To}
	if bounds.ValidTo != period.ValidTo {
		if next := u.nextTrueIndex(period.ValidFrom); next >= 0 && u.periods[next].ValidFrom-1 <= max(bounds.ValidTo, period.ValidTo) {
			if err := u.checkAmbiguity(u.periodsAfter(period.ValidFrom, period.ValidTo), false); err != nil {
				return err
			}
			// A statement that the base interrupts resumes when the base ends.
			if u.index > 0 && period.meets(&later[0]) && later[0].statement == u.periods[u.index-1].statement && bounds.ValidTo < period.ValidTo {
				later[0].SetFrom(dateAfter(end))
			}
		}
		period.setEnd(end)
		end = u.overwrittenUntil(end)
	}
	period.SetFrom(bounds.From())
	u.markModified(&period)
	period.ReplacesFrom = period.ValidFrom
	period.SetTo(period.statedEnd)
	u.periods = append(earlier, later...)
	u.Overwrite(period.Version, end)
	return nil
}
