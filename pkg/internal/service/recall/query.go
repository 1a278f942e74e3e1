package recall

import (
	"cmp"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// Orders lists the orders of a recall, indexed by search.Order.
var Orders = []string{search.ByRelevance: "relevance", search.ByTimeline: "timeline", search.ByNewest: "newest"}

func parseQuery(s *service.Service, c auth.Caller, req RecallRequest, history bool) (q search.Query, err error) {
	limit, err := service.ParseLimit(req.Limit, 10, 100)
	if err := cmp.Or(err, service.CheckRange("offset", req.Offset, 0, service.MaxOffset), memory.CheckText("query", req.Query, memory.MaxContentChars)); err != nil {
		return q, err
	}
	rules := s.RulesFor(c)
	q = search.Query{Text: req.Query, Zone: rules.Zone, Limit: req.Offset + limit + 1}
	q.Known = memory.Forever
	q.History = history
	if q.Filter, err = parseFilter(req, rules); err != nil {
		return q, err
	}
	order, err := memory.ParseEnum("order", cmp.Or(req.Order, Orders[0]), Orders)
	if err != nil {
		return q, err
	}
	q.Order = search.Order(slices.Index(Orders, order))
	if req.AsOfDate != "" {
		if _, q.Known, err = rules.ParseInstants("as_of_date", req.AsOfDate); err != nil {
			return q, err
		}
	}
	if req.ValidAt != "" {
		q.Valid = new(memory.Instant)
		_, *q.Valid, err = rules.ParseInstants("valid_at", req.ValidAt)
	}
	return q, err
}

func parseFilter(req RecallRequest, rules memory.Rules) (f search.Filter, err error) {
	f = search.Filter{
		MinConfidence: req.MinConfidence, CitedOnly: req.CitedOnly,
		SourceURI: strings.TrimSpace(req.SourceURI), WrittenBy: strings.TrimSpace(req.WrittenBy), BasedOn: memory.FoldCase(req.BasedOn),
	}
	if err := memory.CheckFraction("min_confidence", req.MinConfidence); err != nil {
		return f, err
	}
	for _, name := range req.MemoryTypes {
		if name, err = memory.ParseEnum("memory_types", name, memory.Types); err != nil {
			return f, err
		}
		f.Types = append(f.Types, name)
	}
	if f.Tags, err = memory.ParseTags(req.Tags); err != nil {
		return f, err
	}
	var errs [4]error
	f.Since, _, errs[0] = parseDateBounds(rules, "since", req.Since)
	_, f.DueBefore, errs[1] = parseDateBounds(rules, "due_before", req.DueBefore)
	f.From, _, errs[2] = parseDateBounds(rules, "from", req.From)
	_, f.To, errs[3] = parseDateBounds(rules, "to", req.To)
	if f.From != nil && f.To != nil && *f.To < *f.From {
		return f, apierror.Invalid("from is after to. Swap the two dates.")
	}
	return f, cmp.Or(errs[:]...)
}

// parseDateBounds returns the first and last instant of the date argument text, or nil if it is empty or invalid.
func parseDateBounds(rules memory.Rules, name, text string) (first, last *memory.Instant, _ error) {
	if text == "" {
		return nil, nil, nil
	}
	start, end, err := rules.ParseInstants(name, text)
	if err != nil {
		return nil, nil, err
	}
	return &start, &end, nil
}
