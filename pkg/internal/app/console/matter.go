package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/brief"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
)

var errNoMatter = apierror.Invalid("This page is of one matter. Choose it under Matters.")

// maxBriefChars is the size of a brief that fits one page, and far more than a model is given.
const maxBriefChars = 40_000

// briefPage has the actionable sections in Main, and the background sections in Side.
type briefPage struct{ Main, Side []brief.Section }

func loadBrief(v *requestContext) (any, error) {
	if v.Get("agent") == "" {
		return nil, errNoMatter
	}
	b, err := invoke[brief.BriefResult](v, "brief", brief.BriefRequest{AgentID: v.scope(), Since: v.Get("since"), MaxChars: new(maxBriefChars)})
	if err != nil {
		return nil, err
	}
	v.addWarnings(b.Degraded, b.Incomplete, b.Unrecorded)
	if b.Withheld > 0 {
		v.addWarnings(format.Count(b.Withheld, "memory is", "memories are") + " withheld in quarantine.")
	}
	var page briefPage
	for _, section := range b.Sections() {
		if slices.Contains([]string{"parties", "instructions", "decisions"}, section.Name) {
			page.Side = append(page.Side, section)
		} else {
			page.Main = append(page.Main, section)
		}
	}
	return page, nil
}

type month struct {
	Name   string
	Events []event
}

type event struct {
	service.Hit
	Day        string
	IsUpcoming bool
}

type timelinePage struct {
	Months []month
	pager
}

func loadTimeline(v *requestContext) (any, error) {
	if v.Get("agent") == "" {
		return nil, errNoMatter
	}
	const earliest = "1000-01-02" // any lower bound omits undated memories, and this one is valid in every time zone
	request := recall.RecallRequest{AgentID: v.scope(), Query: "*", Order: "timeline", From: cmp.Or(v.Get("since"), earliest), To: v.Get("until")}
	result, more, err := v.recallPage("recall_current", request, v.offset(), rowsPerPage)
	page := timelinePage{pager: v.newPager(rowsPerPage, more)}
	for _, hit := range result.Results {
		at, _ := time.Parse(time.RFC3339, cmp.Or(hit.Metadata.DueAt, hit.Metadata.ValidFrom))
		name, e := at.Format("January 2006"), event{hit, at.Format("Mon 2"), hit.Status == "upcoming"}
		if len(page.Months) == 0 || page.Months[len(page.Months)-1].Name != name {
			page.Months = append(page.Months, month{Name: name})
		}
		last := &page.Months[len(page.Months)-1]
		last.Events = append(last.Events, e)
	}
	return page, err
}

func loadParties(v *requestContext) (any, error) {
	if v.Matter == nil {
		return nil, errNoMatter
	}
	list, err := invoke[workspace.MemoryList](v, "list_memories", workspace.MemoriesRequest{AgentID: v.scope(), With: "party", Offset: v.offset()})
	if err != nil {
		return nil, err
	}
	v.addWarnings(list.Incomplete, list.Unrecorded)
	slices.SortStableFunc(list.Memories, func(a, b service.Hit) int { return strings.Compare(a.Metadata.Party.Name, b.Metadata.Party.Name) })
	return list, nil
}
