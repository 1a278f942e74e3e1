package namecheck

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/names"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/planner"
)

// matchKind is how a match relates to the requested name, strongest first. A chain of links has the kind of its weakest link.
type matchKind int

const (
	same matchKind = iota
	alias
	similar
	related
)

func (c matchKind) String() string { return [...]string{"same", "alias", "similar", "related"}[c] }

func (c matchKind) verdict() string {
	if c <= alias {
		return "found"
	}
	return "possible"
}

// match is one occurrence of a name.
type match struct {
	kind  matchKind
	score float64
	// isCurrent breaks ties in favor of a current version.
	isCurrent bool
}

// compare orders stronger matches first.
func (m match) compare(other match) int {
	order := cmp.Or(cmp.Compare(m.kind, other.kind), cmp.Compare(other.score, m.score))
	if order == 0 && m.isCurrent != other.isCurrent && m.isCurrent {
		return -1
	}
	return order
}

// nameQuery is the search state of one requested name.
type nameQuery struct {
	name        string
	terms       []*searchTerm
	linkedNames []LinkedName
	findings    map[memory.Scope]*finding
	// considered has the strongest kind with which each party name was passed to addLinkedName.
	considered      map[string]matchKind
	hasTooManyNames bool
	// quarantinedIn is an agent whose quarantined text matches, or "".
	quarantinedIn string
}

// searchTerm is a requested name, or a name that a party links to it.
type searchTerm struct {
	*names.Name
	query *nameQuery
	// derivation is its link to the requested name, and an upper bound on the kind and score of its matches.
	derivation match
}

func (q *nameQuery) addTerm(name *names.Name, link match) *searchTerm {
	s := &searchTerm{Name: name, query: q, derivation: link}
	q.terms = append(q.terms, s)
	return s
}

// finding is one workspace's matches for one requested name.
type finding struct {
	Workspace
	best, bestHit match
	memories      map[string]bool
}

// checker holds the state of one call. Each round searches for the names that the previous round discovered.
type checker struct {
	*service.Service
	caller   auth.Caller
	selector memory.Selector
	queries  []*nameQuery
	next     []*searchTerm
	// isLastRound stops the round from adding names.
	isLastRound      bool
	workspaceLedgers []string
	unsearched       []string
	// searchContext ends early enough to leave time for the result and its receipt.
	searchContext context.Context
	timedOut      bool
	// skippedQuarantine is set if the scope has quarantined text that the caller may not see.
	skippedQuarantine bool
	// isEmpty is set if the scope is valid and has no agent.
	isEmpty bool
}

const (
	// maxLinkDepth limits the chain of aliases and related parties.
	maxLinkDepth = 2
	// maxLinkedNames limits the linked names of one requested name, and maxAgentsPerRound the agents that one round reads.
	maxLinkedNames    = 50
	maxAgentsPerRound = 5000
)

func (s *checker) run(ctx context.Context) error {
	var cancel context.CancelFunc
	s.searchContext, cancel = service.WithDeadlineMargin(ctx, service.ResponseTimeMargin(ctx)/2)
	defer cancel()
	for step := 0; len(s.next) > 0 && !s.timedOut; step++ {
		scan := s.newScan(s.next)
		s.next, s.isLastRound = nil, step == maxLinkDepth
		src, err := planner.NewSource(ctx, s.Service, s.caller, s.selector, scan.chooseAgents)
		if err != nil {
			return err
		}
		if err := scan.searchAgents(ctx, src.Names); err != nil {
			return err
		}
		if len(src.Subset.Members) == 0 && !scan.foundAgent && scan.corruptions == nil && !s.timedOut {
			if err := s.checkEmptyScope(ctx); err != nil {
				return err
			}
		}
		s.workspaceLedgers = src.WorkspaceLedgers()
		s.addUnsearched(src.Incomplete(scan.corruptions...))
	}
	if workspace, hasWorkspace := s.selector.Scope.Workspace(); hasWorkspace {
		s.workspaceLedgers = []string{string(workspace)}
	}
	return nil
}

// checkTimeout sets s.timedOut if the search must stop for the call to answer before its deadline, and returns it.
func (s *checker) checkTimeout() bool {
	s.timedOut = s.timedOut || fairshare.Yield(s.searchContext) != nil
	return s.timedOut
}

func (s *checker) addUnsearched(sentence string) {
	if !slices.Contains(s.unsearched, sentence) {
		s.unsearched = append(s.unsearched, sentence)
	}
}

// checkEmptyScope returns an error for a scope without agents, since it is probably mistyped. It accepts the connection's
// default workspace, and the whole of a known tenant.
func (s *checker) checkEmptyScope(ctx context.Context) (err error) {
	tenant := s.selector.Scope.Tenant()
	s.isEmpty = s.caller.IsOwn(s.selector.Scope)
	if !s.isEmpty && s.selector.Actor == "" && s.selector.Scope == memory.TenantScope(tenant) {
		s.isEmpty, err = s.isKnownTenant(ctx, tenant)
	}
	if !s.isEmpty && err == nil {
		return service.ErrNoAgent(s.selector.String())
	}
	return err
}

// isKnownTenant reports whether the server, the caller's grants or the store name tenant, or the store has no agent of any tenant.
func (s *checker) isKnownTenant(ctx context.Context, tenant string) (bool, error) {
	if s.Tenant == tenant || s.caller.Tenant() == tenant {
		return true, nil
	}
	if !s.caller.HasPermissionOnAll(auth.Read, memory.Everything) {
		return false, nil
	}
	if isKnown, err := evidence.HasTenant(ctx, s.Repository.Reader(), tenant); isKnown || err != nil {
		return isKnown, err
	}
	anyAgent, err := s.Repository.Reader().List(ledger.WithoutTenant(ctx), "", "", 1)
	return len(anyAgent) == 0, err
}

// chooseAgents is the planner.Chooser of a scan. It returns the candidate agents, best first, plus those with quarantined
// text, whose terms may be missing from the tenant index.
func (s *scan) chooseAgents(ctx context.Context, src *planner.Source) ([]tenantindex.Member, error) {
	all := src.WithWorkspaces()
	candidates, err := all.HavingWords(ctx, func(word string) bool { return !s.checkTimeout() && s.matcher.MayMatchTerm(word) })
	isChosen := map[string]bool{}
	for _, m := range candidates {
		isChosen[m.Agent] = true
	}
	needsAll := slices.ContainsFunc(s.terms, (*searchTerm).IsInitialism)
	for _, m := range all.Members {
		if !isChosen[m.Agent] && (needsAll || m.HasQuarantined) {
			candidates = append(candidates, m)
		}
	}
	if len(candidates) > maxAgentsPerRound {
		src.AddIncomplete("The names may be in very many agents, and %d of the less likely were not searched. "+
			"Check fewer names at a time, and give each in full.", len(candidates)-maxAgentsPerRound)
	}
	return candidates[:min(len(candidates), maxAgentsPerRound)], err
}

// versionRef refers to a stored or proposed version.
type versionRef struct {
	view      *view.View
	version   *view.Version
	status    string
	isCurrent bool
}

func (p versionRef) hit(score float64) service.Hit {
	hit := service.NewRawHit(p.view, p.version, p.status)
	hit.Score = math.Round(score*1e4) / 1e4
	return hit
}

// recordName adds the matches of one term in p to the findings of its query.
func (s *checker) recordName(p versionRef, found []nameMatch) {
	name, party := found[0].name, p.version.Party
	var matches []match
	isOwnParty := false
	for _, candidate := range found {
		link := candidate.kindFor(party)
		m, ok := name.gradeMatch(candidate.found, link)
		if !ok {
			continue
		}
		matches = append(matches, m)
		if candidate.partyIndex < 0 {
			continue
		}
		isOwnParty = isOwnParty || link != related
		if candidate.found.Grade >= names.Similar && !s.isLastRound {
			s.followParty(p, candidate, m)
		}
	}
	if len(matches) == 0 {
		return
	}
	best := slices.MinFunc(matches, match.compare)
	best.isCurrent = p.isCurrent
	f := name.query.addMatch(p.view.Agent, best)
	f.memories[p.version.ID] = true
	if f.Hit == nil || best.compare(f.bestHit) < 0 {
		f.Hit, f.bestHit = new(p.hit(best.score)), best
	}
	if isOwnParty && party.Role != "" && !slices.Contains(f.Roles, party.Role) {
		f.Roles = append(f.Roles, party.Role)
	}
}

// recordQuarantined records that one name matches quarantined text, which no result shows.
func (s *checker) recordQuarantined(agent string, found []nameMatch) {
	if !service.CanReadQuarantined(s.caller, agent) {
		s.skippedQuarantine = true
		return
	}
	for _, candidate := range found {
		if _, ok := candidate.name.gradeMatch(candidate.found, same); ok {
			candidate.name.query.quarantinedIn = agent
		}
	}
}

// kindFor returns how the matching text relates to party: as its name or other text, as an alias, or as a related party.
func (m nameMatch) kindFor(party *memory.Party) matchKind {
	switch {
	case m.partyIndex <= 0:
		return same
	case m.partyIndex <= len(party.AKA):
		return alias
	}
	return related
}

// followParty queues the other names of the party of p for the next round.
func (s *checker) followParty(p versionRef, candidate nameMatch, m match) {
	q, party := candidate.name.query, p.version.Party
	for i, text := range party.Names() {
		if i != candidate.partyIndex {
			s.addLinkedName(p, q, text, match{kind: max(m.kind, alias), score: m.score})
		}
	}
	if candidate.kindFor(party) == related {
		return
	}
	for _, text := range party.Related {
		s.addLinkedName(p, q, text, match{kind: related, score: m.score})
	}
}

// addLinkedName queues text for the next round, unless q already has it with an equal or stronger link.
func (s *checker) addLinkedName(p versionRef, q *nameQuery, text string, link match) {
	if earlier, ok := q.considered[text]; q.hasTooManyNames || ok && earlier <= link.kind {
		return
	}
	q.considered[text] = link.kind
	name, read := names.Parse(text), names.Tokenize(text)
	isKnown := func(other *searchTerm) bool { return other.derivation.kind <= link.kind && other.OccursIn(read) }
	switch {
	case name.Len() < 2 || slices.ContainsFunc(q.terms, isKnown):
	case len(q.linkedNames) == maxLinkedNames:
		q.hasTooManyNames = true
		s.addUnsearched("A name has more aliases and related parties than were searched. Check those by themselves.")
	default:
		s.next = append(s.next, q.addTerm(name, link))
		q.linkedNames = append(q.linkedNames, LinkedName{Name: text, Match: link.kind.String(), Hit: p.hit(1)})
	}
}

// gradeMatch converts found to a match, and reports whether it qualifies. Only the requested name may match loosely.
func (s *searchTerm) gradeMatch(found names.Match, link matchKind) (m match, ok bool) {
	m = match{kind: max(s.derivation.kind, link), score: s.derivation.score * found.Score}
	if found.Grade < names.Same {
		m.kind = max(m.kind, similar)
	}
	return m, found.Grade >= names.Similar || found.Grade == names.Loose && s.derivation.kind == same
}

// addMatch adds m to the finding for the workspace of agent, and returns that finding.
func (q *nameQuery) addMatch(agent string, m match) *finding {
	scope := memory.Scope(agent).WorkspaceOrSelf()
	f := q.findings[scope]
	if f == nil {
		f = &finding{Workspace: Workspace{Workspace: scope}, best: m, memories: map[string]bool{}}
		q.findings[scope] = f
	}
	if m.compare(f.best) < 0 {
		f.best = m
	}
	return f
}
