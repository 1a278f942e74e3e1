package timeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Base returns the period that c builds on, with the values of Shared. Of c.Values it reads only the validity.
func (t Timeline) Base(c Change) (Period, error) {
	t, index, err := t.prepare(&c)
	if err != nil {
		return Period{}, err
	}
	base := t.periods[index]
	base.CopyFrom(&t.Shared, memory.SharedFields)
	return base, nil
}

// prepare returns a copy of t after c's restore or reinstatement, and the index in it of the period that c builds on.
func (t Timeline) prepare(c *Change) (_ Timeline, index int, err error) {
	t.periods = slices.Clone(t.periods)
	if c.RestoreVersion != 0 {
		err = t.restore(c.RestoreVersion)
	}
	if err == nil && (c.Reinstate || t.revivesSinglePeriod(c)) {
		err = t.reinstate(c.Now.At)
	}
	if err != nil {
		return t, 0, err
	}
	index, err = t.selectPeriod(c)
	return t, index, err
}

// revivesSinglePeriod reports whether c gives content to a retracted event or deadline, which cannot get a second period.
func (t *Timeline) revivesSinglePeriod(c *Change) bool {
	last := &t.periods[len(t.periods)-1]
	return c.Given.Has(memory.FieldContent) && !c.Retract && !c.Correct && last.HasSinglePeriod() && t.IsRetractedAt(c.Now.At)
}

func (t *Timeline) selectPeriod(c *Change) (int, error) {
	index := t.defaultIndex(c.Now.At)
	last := &t.periods[len(t.periods)-1]
	if index < 0 || last.Content == "" && (t.periods[index].ValidTo < c.Now.At || t.periods[index].Retraction) {
		return 0, apierror.NewWithAdvice(apierror.InvalidArgument, "Store a new one with memanto_remember.",
			"memory_id names a memory whose content was erased, which is final.")
	}
	from, hasFrom := c.Values.ValidFrom, c.Given.Has(memory.FieldValidFrom)
	switch {
	case c.Version != 0:
		return t.versionIndex(c.Version)
	case t.periods[index].IsEvent():
		return t.lastTrueIndex(memory.Forever, index), nil
	case hasFrom && c.Correct:
		if exact := t.lastTrueIndex(from, index); t.periods[exact].ValidFrom == from {
			return exact, nil
		}
	case hasFrom && (c.Retract || c.Given.Has(memory.StatementFields)) && !t.periods[index].HasSinglePeriod():
		return t.lastTrueIndex(from, t.defaultIndex(from)), nil
	case c.Given&^(memory.SharedFields|memory.TaskFields) == memory.FieldValidTo && !c.Retract:
		return t.endIndex(c, index)
	}
	return index, nil
}

// defaultIndex returns the index of the period that is true at now, or else the next, or else the last.
// If none is true, it returns that of the last retraction, or -1.
func (t *Timeline) defaultIndex(now memory.Instant) int {
	if index := slices.IndexFunc(t.periods, func(p Period) bool { return p.IsTrue() && p.ValidTo >= now }); index >= 0 {
		return index
	}
	retraction := -1
	for i := range t.periods {
		if t.periods[i].Content != "" {
			retraction = i
		}
	}
	return t.lastTrueIndex(memory.Forever, retraction)
}

// lastTrueIndex returns the index of the last true period that starts at or before instant, or else fallback.
func (t *Timeline) lastTrueIndex(instant memory.Instant, fallback int) int {
	for i, p := range slices.Backward(t.periods) {
		if p.IsTrue() && p.ValidFrom <= instant {
			return i
		}
	}
	return fallback
}

// versionIndex returns the index of the period that the version with number states, itself or through a remainder.
func (t *Timeline) versionIndex(number int) (int, error) {
	for i, p := range t.periods {
		stated := p.Number
		for stated > number {
			stated = t.history[stated-1].Restates
		}
		if stated == number && p.IsTrue() {
			return i, nil
		}
	}
	return 0, apierror.New(apierror.VersionConflict, "version %d is not the version of any period of this memory. Its periods are: %s.", number, describePeriods(t.Periods()))
}

// endIndex selects the period for a change of valid_to alone: the last one that starts before the new end.
// If an earlier period that has not ended has its own valid_to, either end could be meant.
func (t *Timeline) endIndex(c *Change, fallback int) (int, error) {
	index := t.lastTrueIndex(c.Values.ValidTo, fallback)
	for _, p := range t.periods[:index] {
		if p.IsTrue() && p.ValidTo >= c.Now.At && p.statedEnd.At != memory.Forever {
			return 0, apierror.Invalid("valid_to could end more than one period. Pass version too, one of: %s.", describePeriods(t.Periods()))
		}
	}
	return index, nil
}

// describePeriods lists periods for an error message. It includes no memory text.
func describePeriods(periods []Period) string {
	const maxListed = 10
	var items []string
	for _, p := range periods[:min(len(periods), maxListed)] {
		item := fmt.Sprint("version ", p.Number)
		if p.ValidFrom != memory.Always {
			item += " from " + p.From().Short()
		}
		if p.ValidTo != memory.Forever {
			item += " to " + p.To().Short()
		}
		items = append(items, item)
	}
	if len(periods) > maxListed {
		items = append(items, fmt.Sprintf("and %d more", len(periods)-maxListed))
	}
	if items == nil {
		return "none"
	}
	return strings.Join(items, "; ")
}
