package timeline

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// restore sets the periods to those that the write of the version with number resulted in.
func (t *Timeline) restore(number int) error {
	if number < 1 || number > len(t.history) {
		return apierror.Invalid("restore_version is %d. Pass 1 to %d.", number, len(t.history))
	}
	if t.history[number-1].Content == "" {
		return apierror.Invalid("the content of version %d was erased and cannot be restored.", number)
	}
	for number < len(t.history) && t.history[number].SameWrite {
		number++
	}
	t.periods = Replay(t.history[:number]).periods
	return nil
}

// latestRetraction returns the retraction that was the latest change to the periods, or else the one that t ends in, or nil.
func (t *Timeline) latestRetraction() (latest *Period) {
	for i := range t.periods {
		if p := &t.periods[i]; latest == nil || t.originalNumber(p) > t.originalNumber(latest) {
			latest = p
		}
	}
	if last := &t.periods[len(t.periods)-1]; !latest.Retraction {
		latest = last
	}
	if !latest.Retraction {
		return nil
	}
	return latest
}

// originalNumber returns the number of the version that p is a remainder of, or else its own.
func (t *Timeline) originalNumber(p *Period) int {
	number := p.Number
	for t.history[number-1].Restates != 0 {
		number = t.history[number-1].Restates
	}
	return number
}

// reinstate replaces the latest retractions with the periods that they removed. Changes that were made since to other periods stay.
func (t *Timeline) reinstate(now memory.Instant) error {
	latest := t.latestRetraction()
	if latest == nil {
		return nil
	}
	previous := t.timelineBefore(latest, now)
	var periods []Period
	for _, p := range t.periods {
		isUndone := p.ValidFrom == latest.ValidFrom || previous.history != nil && t.originalNumber(&p) > len(previous.history)
		if !p.Retraction || !isUndone {
			periods = append(periods, p)
			continue
		}
		end := t.endOfGap(&p)
		for _, removed := range previous.periods {
			if removed.ValidTo < p.ValidFrom || removed.ValidFrom > end.At {
				continue
			}
			if removed.Content == "" {
				return apierror.Invalid("the content that the retraction ended was erased, so it cannot be reinstated.")
			}
			periods = appendReinstated(periods, removed, p.From(), end)
		}
	}
	t.periods = periods
	t.coalesce()
	return nil
}

// appendReinstated appends the part of removed between start and end. If it began earlier, it extends the period that it was cut from.
func appendReinstated(periods []Period, removed Period, start, end memory.Date) []Period {
	if removed.ValidTo > end.At {
		removed.SetTo(end)
	}
	if last := len(periods) - 1; removed.ValidFrom < start.At && last >= 0 && periods[last].ValidTo == before(start.At) {
		periods[last].SetTo(removed.To())
		periods[last].modified = true
		return periods
	}
	if removed.ValidFrom < start.At {
		removed.SetFrom(start)
	}
	removed.modified = true
	return append(periods, removed)
}

// timelineBefore returns the latest earlier timeline in which something is true during retraction, or else an empty one.
// It goes past earlier retractions that are in effect at now.
func (t *Timeline) timelineBefore(retraction *Period, now memory.Instant) Timeline {
	end := t.endOfGap(retraction).At
	for count := writeStartIndex(t.history, t.originalNumber(retraction)-1); count > 0; count = writeStartIndex(t.history, count-1) {
		previous := Replay(t.history[:count])
		last := &previous.periods[len(previous.periods)-1]
		wasRemoved := func(p Period) bool { return !p.Retraction && p.ValidTo >= retraction.ValidFrom && p.ValidFrom <= end }
		if slices.ContainsFunc(previous.periods, wasRemoved) && (!last.Retraction || last.ValidFrom > now || end != memory.Forever) {
			return previous
		}
	}
	return Timeline{}
}

// endOfGap returns the instant before the period that follows retraction, or Forever.
func (t *Timeline) endOfGap(retraction *Period) memory.Date {
	for _, p := range t.periods {
		if p.ValidFrom > retraction.ValidFrom {
			return dateBefore(p.From())
		}
	}
	return memory.Date{At: memory.Forever}
}
