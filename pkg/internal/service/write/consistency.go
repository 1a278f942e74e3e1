package write

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/analysis"
)

// checkConsistency returns an error if change would make the content of base inconsistent with one of its other fields.
func checkConsistency(base *timeline.Period, change *timeline.Change, given *memory.Draft, zone *time.Location) error {
	if change.Retract || change.RestoreVersion != 0 {
		return nil
	}
	last, next := &base.Fields, new(change.Values)
	if given.ValidTo == "" {
		next.SetTo(base.StatedEnd())
	}
	return cmp.Or(
		checkDateFieldsMatchContent(last, next, given, zone), checkContentMatchesDates(last, next, given, zone),
		checkDueBeforeEnd(last, next, given, zone), checkPartyMatchesContent(last, next, given),
	)
}

// checkDueBeforeEnd rejects a due_at after valid_to, since the memory would expire before it was due.
func checkDueBeforeEnd(last, next *memory.Fields, given *memory.Draft, zone *time.Location) error {
	if given.ValidTo != "" || next.Done || next.DueAt == last.DueAt || next.DueAt <= next.ValidTo {
		return nil
	}
	return apierror.Invalid("the memory ends on %s, before the new deadline, so it would never show as due. "+
		"Pass its end (valid_to) too: a later day, the same one, or none.", next.To().Format(zone))
}

// checkDateFieldsMatchContent rejects new content that names another date, if the field that has that date is not given.
func checkDateFieldsMatchContent(last, next *memory.Fields, given *memory.Draft, zone *time.Location) error {
	before, after := last.Content, next.Content
	if before == after {
		return nil
	}
	staysDue := given.DueAt == "" && next.DueAt != memory.NotDue && !next.Done
	if staysDue && (introducesDate(before, after, toCalendarDate(next.Deadline(), zone)) || introducesTime(before, after)) {
		return apierror.Invalid("the new content has a different date or time, but due_at would remain %s. "+
			"Pass due_at too: the new deadline, the same one, or none.", next.Deadline().Format(zone))
	}
	if given.ValidFrom == "" && next.IsEvent() && next.ValidFrom != memory.Always && next.DueAt == memory.NotDue {
		if day := toCalendarDate(next.From(), zone); !hasDate(extractDates(after), day) && introducesDate(before, after, day) || replacesDate(before, after, day) {
			return apierror.Invalid("the new content has a different date, but the event would remain on %s. "+
				"Pass valid_from too: the new date, or the same one.", next.From().Short())
		}
	}
	if given.ValidTo == "" && next.ValidTo != memory.Forever && replacesDate(before, after, toCalendarDate(next.To(), zone)) {
		return apierror.Invalid("the new content has a different date, but valid_to would remain %s. "+
			"Pass valid_to too: the new last day, the same one, or none.", next.To().Format(zone))
	}
	return nil
}

// replacesDate reports whether before contains day, and after contains a date that before does not.
func replacesDate(before, after string, day analysis.Date) bool {
	return hasDate(extractDates(before), day) && introducesDate(before, after, day)
}

// checkContentMatchesDates rejects a new date for a deadline or an event, if content is not given and names only the old date.
func checkContentMatchesDates(last, next *memory.Fields, given *memory.Draft, zone *time.Location) error {
	field, before, after := "due_at", last.Deadline(), next.Deadline()
	if last.DueAt == memory.NotDue && last.IsEvent() {
		field, before, after = "valid_from", last.From(), next.From()
	}
	if given.Content != "" || before.String() == "" || after.String() == "" {
		return nil
	}
	if dates := extractDates(last.Content); hasDate(dates, toCalendarDate(before, zone)) && !hasDate(dates, toCalendarDate(after, zone)) {
		return apierror.Invalid("the content contains the old date, %s, but %s would be %s. Pass content too, with the new date.",
			before.Short(), field, after.Short())
	}
	return nil
}

// checkPartyMatchesContent rejects new content that no longer names the memory's party, if party is not given.
func checkPartyMatchesContent(last, next *memory.Fields, given *memory.Draft) error {
	if given.Party != nil || last.Party == nil || last.Content == next.Content {
		return nil
	}
	before, after := nameTerms(last.Content), nameTerms(next.Content)
	wasNamed := false
	for _, name := range last.Party.Names() {
		terms := nameTerms(name)
		named := slices.DeleteFunc(slices.Clone(terms), func(term string) bool { return !slices.Contains(before, term) })
		if containsAll(after, terms) || containsAll(after, named) {
			return nil
		}
		wasNamed = wasNamed || len(named) > 0
	}
	if !wasNamed {
		return nil
	}
	return apierror.Invalid(`the new content no longer names the memory's party. Give party too: the new one, the same one, or "none".`)
}

var legalForms = strings.Fields("ag bv co corp corporation gmbh inc limited llc llp lp ltd nv plc sa sarl")

// nameTerms returns the words of text that can identify a party.
func nameTerms(text string) (terms []string) {
	for _, token := range analysis.Analyze(text).Tokens {
		if token.Kind != analysis.Function && !slices.Contains(legalForms, token.Text) {
			terms = append(terms, analysis.Stem(token.Text))
		}
	}
	return terms
}

func containsAll(terms, required []string) bool {
	return len(required) > 0 && !slices.ContainsFunc(required, func(term string) bool { return !slices.Contains(terms, term) })
}

// updateWarnings returns warnings about an update. They do not prevent it from being stored.
func updateWarnings(base *timeline.Period, change *timeline.Change, given *memory.Draft, target *timeline.Timeline, added []timeline.Version) []string {
	next := &change.Values
	switch {
	case change.Retract || change.RestoreVersion != 0:
		return nil
	case added[len(added)-1].Retraction && target.IsRetractedAt(change.Now.At):
		return []string{"the memory stays retracted. Give retract: false to reinstate it."}
	}
	warnings := slices.Concat(next.WarningsAfter(&base.Fields), contentWarnings(next, given, change.Now.At))
	if next.DueAt != base.DueAt && next.DueAt != memory.NotDue && next.Done && given.Done == nil {
		warnings = append(warnings, "the memory is still done, so it will not show as due. To reopen it, give done: false.")
	}
	return warnings
}
