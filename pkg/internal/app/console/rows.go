package console

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
)

// row is a hit in a list, with the request context that determines its available actions.
type row struct {
	service.Hit
	V *requestContext
}

// Row returns h as a row. It sets the version number, which a brief omits for a first version.
func (v *requestContext) Row(h service.Hit) row {
	h.Version = max(h.Version, 1)
	return row{h, v}
}

// IsActive reports whether the version is current or upcoming.
func (r row) IsActive() bool { return isActive(&r.Hit) }

func isActive(h *service.Hit) bool {
	return displayStatus(*h) == "current" || displayStatus(*h) == "upcoming"
}

// IsEditable reports whether the row has forms. It is false in an as-of search, whose statuses may be outdated.
func (r row) IsEditable() bool {
	return r.V.Page.handleForm != nil && r.V.CanEdit() && r.IsActive() && !r.V.HasAnyField("as_of_date")
}

// Fields returns the version's fields as form values.
func (r row) Fields() url.Values { return formValues(&r.Hit) }

// urgency is the style and label for the time remaining until a deadline.
type urgency struct{ Style, Text string }

// Urgency returns the row's urgency, which is empty for an inactive version.
func (r row) Urgency() urgency {
	switch {
	case !r.IsActive():
		return urgency{}
	case r.Metadata.Done:
		return urgency{"done", "done"}
	}
	return computeUrgency(r.Metadata.DueAt, time.Now())
}

// computeUrgency counts whole days from now to timestamp, in the deadline's own time zone.
func computeUrgency(timestamp string, now time.Time) urgency {
	due, _ := time.Parse(time.RFC3339, timestamp)
	day := func(t time.Time) int {
		return int(time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC).Unix() / (24 * 60 * 60))
	}
	days := day(due) - day(now.In(due.Location()))
	switch {
	case days < 0:
		return urgency{"overdue", format.Count(-days, "day", "days") + " overdue"}
	case due.Before(now):
		return urgency{"overdue", "overdue"}
	case days == 0:
		return urgency{"soon", "today"}
	case days <= 7:
		return urgency{"soon", "in " + format.Count(days, "day", "days")}
	}
	return urgency{"later", fmt.Sprint("in ", days, " days")}
}

// pager has the offsets of the previous and next pages, or "" where there is none.
type pager struct{ Previous, Next string }

func (v *requestContext) offset() int {
	offset, _ := strconv.Atoi(v.Get("offset"))
	return max(offset, 0)
}

func (v *requestContext) newPager(size int, more bool) (p pager) {
	if v.offset() > 0 {
		p.Previous = strconv.Itoa(max(v.offset()-size, 0))
	}
	if more {
		p.Next = strconv.Itoa(v.offset() + size)
	}
	return p
}

// window is the range of a list that one page shows. First is 1-based.
type window struct {
	From, To, First, Total int
	pager
	V *requestContext
}

const rowsPerPage = 50

// Window returns the current page's range within a list of total items.
func (v *requestContext) Window(total int) window {
	from := min(v.offset(), total)
	to := min(from+rowsPerPage, total)
	return window{from, to, from + 1, total, v.newPager(rowsPerPage, to < total), v}
}

// Fields returns the form values for another page of a preview, without the confirmation token.
func (w window) Fields() url.Values { return format.MergeValues(w.V.Form, "offset", "", "token", "") }

// recallPage returns up to limit hits from offset. A result is truncated to max_chars, so this may take several calls.
func (v *requestContext) recallPage(tool string, request recall.RecallRequest, offset, limit int) (all recall.RecallResult, more bool, err error) {
	const maxChars = 48_000
	request.MaxChars = new(maxChars)
	for {
		request.Offset, request.Limit = offset+len(all.Results), new(limit-len(all.Results))
		earlier := all.Results
		if all, err = invoke[recall.RecallResult](v, tool, request); err != nil {
			return all, false, err
		}
		isEmptyPage := len(all.Results) == 0
		all.Results = slices.Concat(earlier, all.Results)
		if !all.HasMore || isEmptyPage || len(all.Results) >= limit {
			v.addWarnings(all.Degraded, all.Incomplete, all.Unrecorded)
			return all, all.HasMore, nil
		}
	}
}
