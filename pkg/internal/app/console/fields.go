package console

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// formValues returns the fields of h as form values. valid_from is omitted, since each change has its own.
func formValues(h *service.Hit) url.Values {
	m := &h.Metadata
	citation, party := cmp.Or(m.Citation, &memory.Citation{}), cmp.Or(m.Party, &memory.Party{})
	values := url.Values{
		"content": {h.Content}, "title": {explicitTitle(*h)}, "memory_type": {m.MemoryType}, "tags": {strings.Join(m.Tags, ", ")},
		"confidence": {fmt.Sprint(m.Confidence)}, "provenance": {m.Provenance}, "source": {m.Source},
		"due_at": {formatDay(m.DueAt)}, "due_time": {formatTimeOfDay(m.DueAt)}, "valid_to": {formatDay(m.ValidTo)}, "pinned": {""},
		"source_uri": {citation.SourceURI}, "source_span": {citation.SourceSpan}, "quote": {citation.Quote},
		"captured_at": {formatDay(citation.CapturedAt)}, "based_on": {strings.Join(m.BasedOn, ", ")},
		"party": {party.Name}, "role": {party.Role}, "aka": {strings.Join(party.AKA, "\n")}, "related": {strings.Join(party.Related, "\n")},
	}
	if m.Pinned {
		values.Set("pinned", "on")
	}
	return values
}

func formatDay(timestamp string) string {
	day, _, _ := strings.Cut(timestamp, "T")
	return day
}

// formatTimeOfDay returns the HH:MM of timestamp, or "" if it denotes a whole day.
func formatTimeOfDay(timestamp string) string {
	t, err := time.Parse(time.RFC3339, timestamp)
	if err != nil || format.IsWholeDay(t) {
		return ""
	}
	return t.Format("15:04")
}

func isEmpty(text string) bool { return strings.TrimSpace(text) == "" }

// splitCommas splits text at commas and drops empty items. It never returns nil, since an empty list clears its field.
func splitCommas(text string) []string {
	return slices.DeleteFunc(strings.Split(text, ","), isEmpty)
}

func isTask(h *service.Hit) bool {
	return h.Metadata.DueAt != "" || (&memory.Fields{Type: h.Metadata.MemoryType}).IsTask()
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// formText returns the form field name with line endings normalized to \n.
func (v *requestContext) formText(name string) string { return lineEndings.Replace(v.Get(name)) }

// isEdited reports whether any of the form fields in names differs from its value in original.
func (v *requestContext) isEdited(original url.Values, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return v.formText(name) != lineEndings.Replace(strings.TrimSpace(original.Get(name)))
	})
}

// parseDeadline returns the form's due_at in the time zone of the previous deadline, even across a daylight saving change.
func (v *requestContext) parseDeadline(previous *service.Metadata) string {
	if v.Get("due_at") == "" {
		return "none"
	}
	if previous.DueZone != "" {
		return strings.Join([]string{v.Get("due_at"), v.Get("due_time"), previous.DueZone}, " ")
	}
	if v.Get("due_time") == "" {
		return v.Get("due_at")
	}
	timestamp := v.Get("due_at") + "T" + v.Get("due_time") + ":00"
	if old, err := time.Parse(time.RFC3339, previous.DueAt); err == nil && old.Format("Z07:00") != old.In(v.zone).Format("Z07:00") {
		timestamp += old.Format("Z07:00")
	}
	return timestamp
}

var errConfidence = apierror.Invalid("Confidence is a number from 0 to 1, such as 0.9.")

// buildDraft returns the draft that makes version equal to the form, and the fields to clear first.
func (v *requestContext) buildDraft(version *service.Hit) (d memory.Draft, clearedFields []string, err error) {
	if v.Get("content") == "" {
		return d, nil, apierror.Invalid("The text is empty. To withdraw a memory, retract it.")
	}
	original, m := formValues(version), &version.Metadata
	if v.Get("due_time") != "" && v.Get("due_at")+m.DueAt == "" {
		return d, nil, apierror.Invalid("The deadline has a time and no date. Give its date.")
	}
	ifEdited := func(name, ifEmptied string) string {
		if !v.isEdited(original, name) {
			return ""
		}
		return cmp.Or(v.formText(name), ifEmptied)
	}
	d = memory.Draft{
		Content: ifEdited("content", ""), Type: ifEdited("memory_type", ""), Provenance: ifEdited("provenance", ""),
		Source: ifEdited("source", ""), ValidFrom: v.Get("valid_from"), ValidTo: ifEdited("valid_to", "none"),
	}
	if v.isEdited(original, "due_at", "due_time") {
		d.DueAt = v.parseDeadline(m)
	}
	if d.Content != "" { // the user saw these dates and left them unchanged
		d.DueAt, d.ValidTo = cmp.Or(d.DueAt, m.DueAt), cmp.Or(d.ValidTo, m.ValidTo)
	}
	if v.isEdited(original, "content", "title") {
		d.Title, clearedFields = v.Get("title"), append(clearedFields, "title")
	}
	if v.isEdited(original, "content", "source_uri", "source_span", "quote", "captured_at") {
		d.SourceURI, d.SourceSpan, d.Quote, d.CapturedAt = v.Get("source_uri"), v.Get("source_span"), v.formText("quote"), v.Get("captured_at")
		if m.Citation != nil && !v.isEdited(original, "captured_at") {
			d.CapturedAt = m.Citation.CapturedAt
		}
		clearedFields = append(clearedFields, "citation")
	}
	v.addListsTo(&d, original)
	if input := ifEdited("confidence", ""); input != "" {
		confidence, err := strconv.ParseFloat(input, 64)
		if err != nil || !(confidence >= 0 && confidence <= 1) {
			return d, nil, errConfidence
		}
		d.Confidence = &confidence
	}
	return d, clearedFields, nil
}

func (v *requestContext) addListsTo(d *memory.Draft, original url.Values) {
	if v.isEdited(original, "pinned") {
		d.Pinned = new(v.Get("pinned") != "")
	}
	if v.isEdited(original, "tags") {
		d.Tags = splitCommas(v.Get("tags"))
	}
	if v.isEdited(original, "based_on") {
		d.BasedOn = strings.Fields(strings.ReplaceAll(cmp.Or(v.Get("based_on"), "none"), ",", " "))
	}
	if v.isEdited(original, "party", "role", "aka", "related") {
		d.Party = &memory.Party{Name: v.Get("party"), Role: v.Get("role"), AKA: v.formLines("aka"), Related: v.formLines("related")}
		if d.Party.Name == "" && original.Get("party") != "" {
			d.Party = &memory.Party{Name: "none"}
		}
	}
}
