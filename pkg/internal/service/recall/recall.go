package recall

import (
	"cmp"
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/planner"
)

// RecallRequest is the input of the three recalls and of Answer.
type RecallRequest struct {
	Query         string   `json:"query"`
	AgentID       string   `json:"agent_id"`
	AsOfDate      string   `json:"as_of_date"`
	ValidAt       string   `json:"valid_at"`
	MemoryTypes   []string `json:"memory_types"`
	Tags          []string `json:"tags"`
	MinConfidence float64  `json:"min_confidence"`
	CitedOnly     bool     `json:"cited_only"`
	Since         string   `json:"since"`
	DueBefore     string   `json:"due_before"`
	SourceURI     string   `json:"source_uri"`
	From          string   `json:"from"`
	To            string   `json:"to"`
	Order         string   `json:"order"`
	BasedOn       string   `json:"based_on"`
	NeedsReview   bool     `json:"needs_review"`
	WrittenBy     string   `json:"written_by"`
	Limit         *int     `json:"limit"`
	Offset        int      `json:"offset"`
	Compact       bool     `json:"compact"`
	MaxChars      *int     `json:"max_chars"`
}

// ResultMetadata describes a read: its pagination, ledger positions, resolved dates and notices.
type ResultMetadata struct {
	HasMore    bool                       `json:"has_more"`
	NextOffset int                        `json:"next_offset,omitzero"`
	Ledger     ledger.Position            `json:"ledger,omitzero"`
	Ledgers    map[string]ledger.Position `json:"ledgers,omitempty"`
	// Workspaces counts the matches in each workspace of a cross-workspace read, over all pages.
	Workspaces map[string]int `json:"workspaces,omitempty"`
	// The request's dates, as resolved to instants.
	AsOf      string `json:"as_of,omitempty"`
	ValidAt   string `json:"valid_at,omitempty"`
	Since     string `json:"since,omitempty"`
	DueBefore string `json:"due_before,omitempty"`
	From      string `json:"from,omitempty"`
	To        string `json:"to,omitempty"`
	// Erased counts the erased memories that a historical read would have included.
	Erased int `json:"erased,omitzero"`
	// Withheld counts the memories that were excluded because they are in quarantine.
	Withheld   int    `json:"withheld,omitzero"`
	Degraded   string `json:"degraded,omitempty"`
	Incomplete string `json:"incomplete,omitempty"`
	Notice     string `json:"notice,omitempty"`
	// NoticeCode identifies the notice, so that another interface can replace one that names an MCP tool.
	NoticeCode string `json:"notice_code,omitempty"`
	service.SizeLimit
	service.ReceiptInfo

	offset int
}

// RecallResult is the output of the three recalls.
type RecallResult struct {
	Results service.Hits `json:"results"`
	ResultMetadata
}

// Recall searches current and upcoming versions and, ranked lower, past ones.
func Recall(ctx context.Context, s *service.Service, c auth.Caller, req RecallRequest) (RecallResult, error) {
	return runQuery(ctx, s, c, req, true)
}

// RecallCurrent searches only current and upcoming versions, as recorded by req.AsOfDate or else now.
func RecallCurrent(ctx context.Context, s *service.Service, c auth.Caller, req RecallRequest) (RecallResult, error) {
	return runQuery(ctx, s, c, req, false)
}

func runQuery(ctx context.Context, s *service.Service, c auth.Caller, req RecallRequest, history bool) (result RecallResult, err error) {
	target, err := s.AuthorizeSelector(c, auth.Read, req.AgentID)
	if err != nil {
		return result, err
	}
	q, err := parseQuery(s, c, req, history)
	if err := cmp.Or(err, result.SetMaxChars(req.MaxChars)); err != nil {
		return result, err
	}
	src, err := planSource(ctx, s, c, target, &req, &q)
	if err != nil {
		return result, err
	}
	src.AllowSnapshots, q.CollapseDuplicates = true, true
	if target.IsCrossWorkspace() && src.HasEveryMatch(&q) {
		q.Matches = map[string]search.Count{}
	}
	// q.Limit includes one extra hit, to detect a next page.
	fetchLimit := q.Limit
	providerErrors := planner.AttachProviders(ctx, s, src, &q)
	err = search.Find(src.Reader(ctx, &q), &q, func(indexes []*search.Index, hits []search.Hit) error {
		result.offset = req.Offset
		for _, hit := range hits[min(req.Offset, len(hits)):] {
			result.Results = append(result.Results, service.NewHit(hit, q.ReadTimeIn(hit.View)))
		}
		result.Results.SetValidAt(q.Valid)
		result.truncatePage(&result.Results, fetchLimit-1-req.Offset)
		result.setNotice(indexes, q, hits[:min(len(hits), fetchLimit-1)], len(result.Results))
		result.countWorkspaces(q.Matches)
		result.setDates(s.RulesFor(c), &req, indexes, &q)
		if req.Compact {
			result.Results.SetFormat(service.CompactFormat)
		} else {
			result.setPositions(target, indexes, result.Results)
		}
		return nil
	})
	result.Degraded = providerErrors.Degraded()
	result.Incomplete = src.Incomplete()
	if err == nil && result.NoticeCode == noMemories {
		result.Notice += workspaceHint(ctx, s, c, target.Scope)
	}
	return result, err
}

// truncatePage ends the page after its first n hits.
func (r *ResultMetadata) truncatePage(hits *service.Hits, n int) {
	if n < len(*hits) {
		*hits = (*hits)[:n]
		r.HasMore = true
		r.NextOffset = r.offset + n
	}
}

// setDates sets each date of req in r as the resolved instant, in the UTC offset in which it was given.
func (r *ResultMetadata) setDates(rules memory.Rules, req *RecallRequest, indexes []*search.Index, q *search.Query) {
	asGiven := func(text string, used *memory.Instant) string {
		if used == nil {
			return ""
		}
		start, end, _ := rules.ParseDates("", text) // parseQuery has validated it
		if *used == start.At {
			return start.String()
		}
		return memory.Date{At: *used, Offset: end.Offset}.String()
	}
	r.ValidAt = asGiven(req.ValidAt, q.Valid)
	r.Since = asGiven(req.Since, q.Since)
	r.DueBefore = asGiven(req.DueBefore, q.DueBefore)
	r.From, r.To = asGiven(req.From, q.From), asGiven(req.To, q.To)
	r.SetReadTimes("", r.ValidAt)
	if q.Known == memory.Forever {
		return
	}
	asOf := q.Known
	for _, x := range indexes {
		asOf = min(asOf, q.ReadTimeIn(x.View).Now)
	}
	r.AsOf = asGiven(req.AsOfDate, &asOf)
	r.SetReadTimes(r.AsOf, r.ValidAt)
}

func (r *ResultMetadata) setPositions(target memory.Selector, indexes []*search.Index, hits service.Hits) {
	if target.Scope.IsAgent() {
		if len(indexes) > 0 { // a bound connection's agent does not exist before its first write
			r.Ledger = indexes[0].View.Head
		}
		return
	}
	r.Ledgers = map[string]ledger.Position{}
	for _, x := range indexes {
		r.Ledgers[x.View.Agent] = x.View.Head
	}
	if target.IsCrossWorkspace() {
		r.Ledgers = filterPositions(hits, r.Ledgers)
	}
}

// TruncationSteps ends the page early, and then truncates the first hit.
func (r *RecallResult) TruncationSteps() []service.TruncationStep {
	return r.truncationStepsFor(&r.Results)
}

func (r *ResultMetadata) truncationStepsFor(hits *service.Hits) []service.TruncationStep {
	all := r.Ledgers
	keepPage := func(n int) {
		r.truncatePage(hits, n)
		r.Ledgers = filterPositions(*hits, all)
	}
	steps := []service.TruncationStep{
		service.TruncateOptional(len(filterPositions(*hits, all)) < len(all), "ledgers has only the agents with a hit; read another agent for its position.",
			func() { keepPage(len(*hits)) }),
		service.TruncatePage(hits, keepPage, "offset"),
		service.TruncateOptional(r.Budget() < service.MaxResultChars && len(*hits) > 0 && (*hits)[0].Format == service.FullFormat, "The hit is compact, to fit.", func() {
			hits.SetFormat(service.CompactFormat)
			r.Ledger, r.Ledgers = ledger.Position{}, nil
		}),
	}
	steps = append(steps, service.TruncateOptional(len(r.Workspaces) > 0, "workspaces is left out, to fit.", func() { r.Workspaces = nil }))
	if len(*hits) > 0 {
		steps = append(steps, (*hits)[0].TruncationSteps()...)
	}
	steps = append(steps, service.TruncateOptional(len(*hits) > 0, service.NothingFitsNote, func() { keepPage(0) }))
	for _, sentence := range []*string{&r.Notice, &r.Degraded, &r.Incomplete} {
		steps = append(steps, service.TruncateText(sentence, "", nil))
	}
	return steps
}

// filterPositions returns the positions in all of the agents that have a hit.
func filterPositions(hits service.Hits, all map[string]ledger.Position) map[string]ledger.Position {
	filtered := map[string]ledger.Position{}
	for i := range hits {
		if position, ok := all[hits[i].AgentID]; ok {
			filtered[hits[i].AgentID] = position
		}
	}
	return filtered
}
