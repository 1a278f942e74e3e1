package brief

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/planner"
)

// BriefRequest is the input of Brief.
type BriefRequest struct {
	AgentID  string `json:"agent_id"`
	Focus    string `json:"focus"`
	Since    string `json:"since"`
	MaxChars *int   `json:"max_chars"`
}

// BriefResult is a summary of a scope. A memory is in at most one section, with its current and upcoming versions. Every
// current memory is either included or counted in Omitted.
type BriefResult struct {
	Workspace    *Workspace   `json:"workspace,omitempty"`
	Pinned       service.Hits `json:"pinned"`
	NeedsReview  service.Hits `json:"needs_review"`
	Instructions service.Hits `json:"instructions"`
	Due          service.Hits `json:"due"`
	Open         service.Hits `json:"open"`
	Changed      service.Hits `json:"changed"`
	Decisions    service.Hits `json:"decisions"`
	Parties      service.Hits `json:"parties"`
	Facts        service.Hits `json:"facts"`
	Relevant     service.Hits `json:"relevant,omitempty"`
	// Omitted counts, by section, what did not fit.
	Omitted    map[string]int `json:"omitted"`
	Since      string         `json:"since"`
	Degraded   string         `json:"degraded,omitempty"`
	Incomplete string         `json:"incomplete,omitempty"`
	// Withheld counts the memories in quarantine.
	Withheld int `json:"withheld,omitzero"`
	service.SizeLimit
	service.ReceiptInfo
}

// Workspace describes the workspace of a brief.
type Workspace struct {
	Workspace memory.Scope `json:"workspace"`
	Name      string       `json:"name,omitempty"`
	Status    string       `json:"status"`
	ClosedAt  string       `json:"closed_at,omitempty"`
}

const (
	defaultMaxChars = 6000
	deadlineHorizon = "in 30 days"
	defaultSince    = "7 days ago"
	// longOverdueSince is the age at which an overdue deadline loses its priority.
	longOverdueSince = "30 days ago"
	maxFocusHits     = 10
)

// Build returns the brief of req.AgentID: its instructions, deadlines, open commitments, recent changes, decisions and facts.
func Build(ctx context.Context, s *service.Service, c auth.Caller, req BriefRequest) (result BriefResult, err error) {
	target, err := s.AuthorizeSelector(c, auth.Read, req.AgentID)
	if err != nil {
		return result, err
	}
	b, err := newBuilder(s, c, req)
	result.MaxChars = defaultMaxChars
	if err := cmp.Or(err, result.SetMaxChars(req.MaxChars)); err != nil {
		return result, err
	}
	q := search.Query{Text: req.Focus, Zone: s.RulesFor(c).Zone, Limit: 3 * maxFocusHits}
	q.Known = memory.Forever
	src, err := planner.NewSource(ctx, s, c, target, newAgentChooser(b, &q))
	if err != nil {
		return result, err
	}
	shared, err := addSharedRules(ctx, s, c, src, b)
	if err != nil {
		return result, err
	}
	if err := b.loadScopeState(ctx, c, src, &result); err != nil {
		return result, err
	}
	providerErrors := planner.AttachProviders(ctx, s, src, &q)
	fill := func(indexes []*search.Index, best []search.Hit) error {
		for _, x := range indexes {
			if b.closed.Has(x.View.Agent) {
				continue
			}
			b.categorizeAgent(x, q.ReadTimeIn(x.View), best)
			result.Withheld += x.View.CountQuarantined(q.ReadTimeIn(x.View), nil)
		}
		result.Since = b.since.String()
		result.Degraded = providerErrors.Degraded()
		result.Incomplete = strings.TrimSpace(src.Incomplete() + " " + shared)
		b.allocateBudget(&result)
		return nil
	}
	read := src.Reader(ctx, &q)
	if q.IsListing() {
		err = read(func(indexes []*search.Index) error { return fill(indexes, nil) })
	} else {
		err = search.Find(read, &q, fill)
	}
	result.Incomplete = strings.TrimSpace(src.Incomplete() + " " + shared)
	return result, err
}

func newBuilder(s *service.Service, c auth.Caller, req BriefRequest) (b *builder, err error) {
	b = &builder{reader: c.Name, mayGrow: req.MaxChars == nil}
	rules := s.RulesFor(c)
	if b.since, _, err = rules.ParseInstants("since", cmp.Or(req.Since, defaultSince)); err != nil {
		return nil, err
	}
	b.today, _, _ = rules.ParseInstants("today", "today")
	b.longOverdueBefore, _, _ = rules.ParseInstants("stale", longOverdueSince)
	_, b.horizon, err = rules.ParseInstants("horizon", deadlineHorizon)
	return b, cmp.Or(err, memory.CheckText("focus", req.Focus, memory.MaxContentChars))
}

// TruncationSteps drops hits, starting with the lowest-priority section. It is a fallback, since allocateBudget already
// respects the limit.
func (r *BriefResult) TruncationSteps() (parts []service.TruncationStep) {
	for _, sec := range slices.Backward(sections) {
		hits := sec.hits(r)
		p := service.TruncateList(hits, truncatedNote)
		p.Start = func() func(int) {
			original, omitted := *hits, r.Omitted[sec.name]
			return func(n int) {
				*hits = original[:n]
				r.Omitted[sec.name] = omitted + countMemories(original) - countMemories(*hits)
			}
		}
		parts = append(parts, p)
	}
	return append(parts, service.TruncateText(&r.Degraded, "", nil), service.TruncateText(&r.Incomplete, "", nil))
}

// countMemories returns the number of memories in hs, where the versions of each are adjacent.
func countMemories(hs service.Hits) int {
	return len(slices.CompactFunc(slices.Clone(hs), func(a, b service.Hit) bool { return a.ID == b.ID }))
}

// Section is one section of a brief, for interfaces that render all sections alike.
type Section struct {
	Name, Heading string
	Hits          service.Hits
	Omitted       int
}

// Sections returns the sections that have hits or omissions, highest priority first.
func (r *BriefResult) Sections() (parts []Section) {
	for _, sec := range sections {
		if hits := *sec.hits(r); len(hits)+r.Omitted[sec.name] > 0 {
			parts = append(parts, Section{Name: sec.name, Heading: sec.heading, Hits: hits, Omitted: r.Omitted[sec.name]})
		}
	}
	return parts
}
