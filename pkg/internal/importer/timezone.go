package importer

import (
	"cmp"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/dateparse"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// A date without an offset is parsed in the importing machine's time zone. If an earlier import parsed the same text
// in another zone, the date has not changed, and the row takes the stored instant.

// dateTexts are a row's dates before parsing.
type dateTexts struct {
	created, updated, validFrom, validTo, due, captured string
	// zone is the time zone in which this import parses them.
	zone *time.Location
}

const (
	// maxZoneDifference is less than the shortest day, so that consecutive dates never compare equal.
	maxZoneDifference = 22 * time.Hour
	// Every time zone's offset is a multiple of offsetStep, from minOffset to maxOffset.
	offsetStep, minOffset, maxOffset = 15 * time.Minute, -12 * time.Hour, 14 * time.Hour
)

// parsesTo reports whether text, parsed in zone, starts or ends at instant.
func parsesTo(text string, zone *time.Location, instant memory.Instant) bool {
	start, end, err := memory.ParseDate("", text, zone)
	return err == nil && (start == instant || end == instant)
}

// parsesToInAnyZone reports whether text, which was parsed as parsed, gives stored in some time zone.
func parsesToInAnyZone(text string, parsed, stored memory.Instant) bool {
	difference := parsed.Time().Sub(stored.Time())
	if text == "" || difference.Abs() > maxZoneDifference || difference%offsetStep != 0 {
		return false
	}
	span, err := dateparse.Parse(text, time.UTC)
	return err == nil && slices.ContainsFunc([]time.Time{span.Start, span.End}, func(wallClock time.Time) bool {
		offset := wallClock.Sub(stored.Time())
		isZone := offset%offsetStep == 0 && offset >= minOffset && offset <= maxOffset
		return isZone && parsesTo(text, time.FixedZone("", int(offset.Seconds())), stored)
	})
}

// hasTimeOfDay reports whether text names an instant, as opposed to a whole day.
func hasTimeOfDay(text string) bool {
	start, end, err := memory.ParseDate("", text, time.UTC)
	return err == nil && start == end
}

// isSameDate reports whether text, which was parsed as parsed, equals the date stored. If stored has no offset, a changed time of day
// is indistinguishable from a changed zone, and counts as a change.
func isSameDate(text string, parsed memory.Instant, stored memory.Date) bool {
	switch {
	case text == "" || parsed == stored.At:
		return text != ""
	case stored.Offset == ledger.Offset{}:
		return parsesToInAnyZone(text, parsed, stored.At) && !hasTimeOfDay(text)
	}
	return parsesTo(text, stored.Offset.Zone(nil), stored.At)
}

// alignFields replaces each date of the row that stored also has by the stored value.
func (r *checkedRow) alignFields(stored *memory.Fields) {
	if isSameDate(r.dates.validFrom, r.ValidFrom, stored.From()) {
		r.SetFrom(stored.From())
	}
	if isSameDate(r.dates.validTo, r.ValidTo, stored.To()) {
		r.SetTo(stored.To())
	}
	if isSameDate(r.dates.due, r.DueAt, stored.Deadline()) {
		r.DueAt, r.Offsets.Due = stored.DueAt, stored.Offsets.Due
	}
	if r.Citation == nil || stored.Citation == nil || r.Citation.CapturedAt == stored.Citation.CapturedAt {
		return
	}
	captured, err := time.Parse(time.RFC3339, stored.Citation.CapturedAt)
	if err == nil && parsesTo(r.dates.captured, captured.Location(), memory.DateOf(captured).At) {
		citation := *r.Citation
		citation.CapturedAt = stored.Citation.CapturedAt
		r.Citation = &citation
	}
}

// findOffset returns the UTC offset in which a created_at or updated_at of c's rows parses to recorded, or the zero Offset.
func (c *change) findOffset(recorded memory.Instant) ledger.Offset {
	for _, row := range c.group {
		text := row.dates.created
		if row.updated == recorded {
			text = row.dates.updated
		} else if row.created != recorded {
			continue
		}
		span, err := dateparse.Parse(text, cmp.Or(row.dates.zone, time.UTC))
		if offset := ledger.OffsetOf(span.Start); err == nil && parsesTo(text, offset.Zone(nil), recorded) {
			return offset
		}
	}
	return ledger.Offset{}
}

// hasRecordedOffset is false for a version that 0.3.0 imported, whose time zone has to be inferred.
func hasRecordedOffset(version *view.Version) bool { return version.RecordedOffset != ledger.Offset{} }

// isRecordedAt reports whether text, parsed in the stored offset of version, is its time of recording.
func isRecordedAt(text string, version *view.Version) bool {
	return text != "" && parsesTo(text, version.RecordedOffset.Zone(nil), version.Recorded)
}

// alignDates sets the row's dates to the instants that earlier imports parsed them as; the latest import takes precedence. Without a
// stored offset, a recording time with a time of day is aligned only if all other fields are equal.
func (r *checkedRow) alignDates(versions history) {
	for _, version := range versions {
		if !wasImported(version) {
			continue
		}
		r.alignFields(&version.Fields)
		align := func(text string, date *memory.Instant) {
			if hasRecordedOffset(version) {
				if isRecordedAt(text, version) {
					*date = version.Recorded
				}
				return
			}
			isShifted := hasSourceDate(version) && *date != version.Recorded && parsesToInAnyZone(text, *date, version.Recorded)
			if isShifted && (!hasTimeOfDay(text) || hasSameFields(r, version)) {
				*date = version.Recorded
			}
		}
		align(r.dates.created, &r.created)
		align(r.dates.updated, &r.updated)
	}
}

// equalsInAnyZone reports whether the row equals the last version of s after its dates are aligned.
func (r *checkedRow) equalsInAnyZone(s *storedMemory) bool {
	aligned := *r
	aligned.alignFields(&s.last().Fields)
	return hasSameFields(&aligned, s.last())
}

// isOtherRecording reports whether the row and s have different recording times, which makes equal content two events. It is false for
// a row with updated_at, which changes over time.
func (r *checkedRow) isOtherRecording(s *storedMemory) bool {
	first := s.versions[0]
	if r.created == undated || r.updated != undated || !hasSourceDate(first) {
		return false
	}
	if hasRecordedOffset(first) {
		return !isRecordedAt(r.dates.created, first)
	}
	return first.Recorded != r.created
}

// mayBeShifted reports whether a change of time zone can explain isOtherRecording. Without a stored offset, a time of day that differs
// by some hours is ambiguous, and is treated as a second event if the import only adds.
func (m *matcher) mayBeShifted(row *checkedRow, s *storedMemory) bool {
	if first := s.versions[0]; hasRecordedOffset(first) {
		return first.Recorded == row.created
	}
	onlyAdds := m.Add || row.origin == ""
	return parsesToInAnyZone(row.dates.created, row.created, s.versions[0].Recorded) && (!onlyAdds || !hasTimeOfDay(row.dates.created))
}

// hasShiftedTime reports whether c was matched on the assumption that its time of day was parsed in another zone.
func (c *change) hasShiftedTime() bool {
	row := c.newest()
	return row.id == "" && !hasRecordedOffset(c.stored.versions[0]) && row.isOtherRecording(c.stored) && hasTimeOfDay(row.dates.created)
}
