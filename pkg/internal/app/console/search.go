package console

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/namecheck"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
)

type searchPage struct {
	// Matters and Checks have the matters and party names that match a search across matters.
	Matters     []workspace.Workspace
	MoreMatters bool
	Checks      []namecheck.Result
	// Found has the results of each tenant that was searched.
	Found []scopeResults
	AsOf  string
	Any   bool
}

type scopeResults struct {
	recall.RecallResult
	Scope       string
	First, Last int
	pager
}

const hitsPerPage, maxMatterResults, maxNameRunes = 20, 8, 100

// searchFilters lists the fields of the search form other than the query.
var searchFilters = []string{"memory_types", "tags", "min_confidence", "cited_only", "as_of_date", "valid_at", "due_before", "all"}

// Filtered reports whether a search has any filter.
func (v *requestContext) Filtered() bool { return v.HasAnyField(searchFilters...) }

func loadSearch(v *requestContext) (any, error) {
	var page searchPage
	tool, request, err := v.searchRequest()
	if err != nil {
		return page, err
	}
	scopes, err := v.readScopes()
	if err != nil {
		return page, err
	}
	if v.Get("agent") == "" && v.Get("query") != "" && !v.Filtered() && v.offset() == 0 {
		page.addMattersAndNames(v, scopes)
	}
	for _, request.AgentID = range scopes {
		result, more, err := v.recallPage(tool, request, v.offset(), hitsPerPage)
		if err != nil && (v.Get("agent") != "" || apierror.From(err).Code != apierror.AgentNotFound) {
			return page, err
		}
		switch result.NoticeCode {
		case recall.RetractedMatch:
			result.Notice = "A retracted memory matches better than any of these. “Include old versions” shows it."
		case recall.NoCurrentMatch:
			result.Notice = "No match holds at that time. “Include old versions” shows what was replaced, has expired or was retracted."
		case recall.NothingRecorded:
			result.Notice = "Nothing was recorded by then."
		}
		page.AsOf, page.Any = result.AsOf, page.Any || len(result.Results) > 0
		page.Found = append(page.Found, scopeResults{result, request.AgentID, v.offset() + 1, v.offset() + len(result.Results), v.newPager(hitsPerPage, more)})
	}
	return page, nil
}

func (v *requestContext) searchRequest() (tool string, request recall.RecallRequest, err error) {
	request = recall.RecallRequest{
		Query: cmp.Or(v.Get("query"), "*"), MemoryTypes: strings.Fields(v.Get("memory_types")), Tags: splitCommas(v.Get("tags")),
		CitedOnly: v.Get("cited_only") != "", AsOfDate: v.Get("as_of_date"), ValidAt: v.Get("valid_at"), DueBefore: v.Get("due_before"),
	}
	if request.MinConfidence, err = strconv.ParseFloat(cmp.Or(v.Get("min_confidence"), "0"), 64); err != nil {
		return "", request, errConfidence
	}
	switch all := v.Get("all") != ""; {
	case all && v.HasAnyField("as_of_date", "valid_at"):
		return "", request, apierror.Invalid("Old versions are listed without dates. Clear the two dates, or untick “Include old versions”.")
	case all:
		return "recall", request, nil
	case request.AsOfDate != "":
		return "recall_as_of", request, nil
	}
	return "recall_current", request, nil
}

// addMattersAndNames searches for the query as a matter name and as a party name. A failure is shown as a warning.
func (p *searchPage) addMattersAndNames(v *requestContext, scopes []string) {
	input := v.Get("query")
	all, err := v.listMatters()
	if err != nil {
		v.addWarnings(formatError(apierror.From(err)))
	}
	matters := filterMatters(all, input)
	if scope, err := memory.ParseScope(input + ":*"); len(matters) == 0 && err == nil && scope.IsWorkspace() {
		listed, _ := api.Workspaces(v.ctx, v.call, input+":") // the matter may be beyond the end of a truncated listing
		matters = listed.Workspaces
	}
	p.Matters, p.MoreMatters = matters[:min(len(matters), maxMatterResults)], len(matters) > maxMatterResults
	if utf8.RuneCountInString(input) > maxNameRunes {
		return
	}
	for _, scope := range scopes {
		checked, err := invoke[namecheck.Result](v, "check_names", namecheck.Request{AgentID: scope, Names: []string{input}})
		if err != nil && apierror.From(err).Code != apierror.AgentNotFound {
			checked.Incomplete = "The name was not checked: " + formatError(apierror.From(err))
		}
		p.Checks = append(p.Checks, checked)
	}
}

// Named returns the matters in which the name check found a match.
func (p searchPage) Named() (matters []namecheck.Workspace) {
	for _, result := range p.Checks {
		for _, c := range result.Checks {
			matters = append(matters, c.Workspaces...)
		}
	}
	return matters
}
