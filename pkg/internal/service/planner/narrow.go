package planner

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexer/tenantindex"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

// Limits on what one cross-workspace read loads. They keep a cold call well within a Lambda function's limits.
const (
	maxAgents  = 500
	maxEntries = 200_000
)

// If too many agents match, those with the rarest term are read. The highest-ranked others fill the set to
// RareTermAgentLimit, or to commonTermAgentLimit if even that term is common.
const (
	RareTermAgentLimit   = 48
	commonTermAgentLimit = 250
)

// AgentSet is a size-limited set of selected agents.
type AgentSet struct {
	Members []tenantindex.Member
	has     map[string]bool
	entries uint64
}

// add adds all of members, or none if the set would exceed limit agents or maxEntries. It reports whether it added them.
func (p *AgentSet) add(limit int, members ...tenantindex.Member) bool {
	count, entries := len(p.Members), p.entries
	for _, m := range members {
		if !p.has[m.Agent] {
			count++
			entries += min(m.Seq, indexer.DefaultMinIndexedEntries) // a larger agent is read through its index snapshot
		}
		if count > max(limit, len(p.Members)) || entries > maxEntries {
			return false
		}
	}
	if p.has == nil {
		p.has = map[string]bool{}
	}
	for _, m := range members {
		if !p.has[m.Agent] {
			p.has[m.Agent] = true
			p.Members = append(p.Members, m)
		}
	}
	p.entries = entries
	return true
}

// Fill adds members in order until the set has limit agents or maxEntries.
func (p *AgentSet) Fill(limit int, members []tenantindex.Member) {
	for _, m := range members {
		if !p.add(limit, m) {
			return
		}
	}
}

// FitsInMemory reports whether one read may load all of members.
func FitsInMemory(members []tenantindex.Member) bool { return new(AgentSet).add(maxAgents, members...) }

// ForQuery returns a Chooser that selects the agents that may have a hit for q.
func ForQuery(q *search.Query) Chooser {
	return func(ctx context.Context, src *Source) (chosen []tenantindex.Member, err error) {
		q.Now = src.Repository.Now()
		passing, err := src.Subset.FilterBySelection(ctx, &q.Selection)
		if err != nil {
			return nil, err
		}
		if q.IsListing() {
			chosen, err = src.selectForListing(ctx, passing.Members, *q)
		} else {
			chosen, err = src.selectForTerms(ctx, passing, q)
		}
		if err != nil {
			return nil, err
		}
		diagnostic, err := src.selectDiagnosticAgents(ctx, passing, q, len(chosen) > 0)
		return src.addHiddenCountAgents(slices.Concat(chosen, diagnostic), q), err
	}
}

func (src *Source) selectForTerms(ctx context.Context, subset tenantindex.Subset, q *search.Query) ([]tenantindex.Member, error) {
	matches, err := subset.Matching(ctx, q)
	if err != nil || !src.Target.IsCrossWorkspace() || FitsInMemory(matches.Ranked) {
		return matches.Ranked, err
	}
	var p AgentSet
	var completeTerms []string
	termLimit, fillLimit := maxAgents, commonTermAgentLimit
	for _, postings := range matches.Words {
		if !p.add(termLimit, postings.Members...) {
			break
		}
		completeTerms = append(completeTerms, postings.Word)
		termLimit, fillLimit = RareTermAgentLimit, RareTermAgentLimit
	}
	p.Fill(fillLimit, matches.Ranked)
	chosen := slices.DeleteFunc(slices.Clone(matches.Ranked), func(m tenantindex.Member) bool { return !p.has[m.Agent] })
	skippedCount := len(matches.Ranked) - len(chosen)
	if completeTerms == nil {
		src.AddIncomplete("The query's words are in too many agents: the likeliest %d were searched, and %d were not. "+
			"Add a rarer word or a filter, or read one workspace.", len(chosen), skippedCount)
	} else {
		src.AddIncomplete("Every agent that has %.200s was searched, but not %d that have only the query's commoner words.",
			`"`+strings.Join(completeTerms, `" or "`)+`"`, skippedCount)
	}
	return chosen, nil
}

// selectDiagnosticAgents returns a few agents without hits, which recall needs to explain an empty result.
func (src *Source) selectDiagnosticAgents(ctx context.Context, passing tenantindex.Subset, q *search.Query, anyChosen bool) ([]tenantindex.Member, error) {
	if len(src.Subset.Members) == 0 || anyChosen && (q.IsListing() || q.IsZero()) {
		return nil, nil
	}
	first := slices.MinFunc(src.Subset.Members, func(a, b tenantindex.Member) int {
		return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(b.Seq, a.Seq), strings.Compare(a.Agent, b.Agent))
	})
	find := src.selectTermDiagnostics
	if q.IsListing() {
		find = src.selectListingDiagnostics
	}
	found, err := find(ctx, passing, *q)
	if anyChosen {
		return found, err
	}
	return append(found, first), err
}

// selectTermDiagnostics returns agents that match the terms of q but not its filters or, if none matches, that have the terms in
// a tag or a citation.
func (src *Source) selectTermDiagnostics(ctx context.Context, passing tenantindex.Subset, q search.Query) ([]tenantindex.Member, error) {
	const limit = 8
	unfiltered, err := src.Subset.FilterBySelection(ctx, &search.Selection{Known: q.Known})
	if err != nil {
		return nil, err
	}
	matches, err := unfiltered.Matching(ctx, &q)
	found := matches.Ranked
	if err == nil && len(found) == 0 {
		found, err = unfiltered.Labelled(ctx, &q)
	} else {
		passed := map[string]bool{}
		for _, m := range passing.Members {
			passed[m.Agent] = true
		}
		found = slices.DeleteFunc(found, func(m tenantindex.Member) bool { return passed[m.Agent] })
	}
	return found[:min(len(found), limit)], err
}

// selectListingDiagnostics returns an agent that has a hit without the filters, and one that has a hit among old versions.
func (src *Source) selectListingDiagnostics(ctx context.Context, _ tenantindex.Subset, q search.Query) (found []tenantindex.Member, err error) {
	unfiltered, anyTime := RelaxQuery(q)
	for _, other := range []search.Query{unfiltered, anyTime} {
		other.Limit = 1
		probe := &Source{Service: src.Service, Target: src.Target, MinSeqs: src.MinSeqs}
		probe.Subset = src.Subset
		passing, err := src.Subset.FilterBySelection(ctx, &other.Selection)
		if err != nil {
			return nil, err
		}
		selected, err := probe.selectForListing(ctx, passing.Members, other)
		if err != nil {
			return nil, err
		}
		found = append(found, selected...)
	}
	return found, nil
}

// addHiddenCountAgents adds to chosen the agents with quarantined memories and, for a historical read, erased ones. The result counts those.
func (src *Source) addHiddenCountAgents(chosen []tenantindex.Member, q *search.Query) []tenantindex.Member {
	chosen = append(chosen, src.selectCountedAgents("withheld", func(m tenantindex.Member) bool { return m.HasQuarantined })...)
	if q.Known == memory.Forever && q.Valid == nil {
		return chosen
	}
	return append(chosen, src.selectCountedAgents("erased", func(m tenantindex.Member) bool { return m.HasErasures })...)
}

// selectCountedAgents returns the agents that contribute to the result's count field, or nil if there are too many.
func (src *Source) selectCountedAgents(field string, adds func(tenantindex.Member) bool) (members []tenantindex.Member) {
	for _, m := range src.Subset.Members {
		if adds(m) {
			members = append(members, m)
		}
	}
	if src.Target.IsCrossWorkspace() && !FitsInMemory(members) {
		src.AddIncomplete("%s counts only the agents that were searched.", field)
		return nil
	}
	slices.SortFunc(members, tenantindex.CompareNewest)
	return members
}

// expandForSemanticSearch adds the agents that share no term with q, if they are few enough and their vectors are in the store.
// Otherwise it returns a notice that they are not searched.
func (src *Source) expandForSemanticSearch(q *search.Query) string {
	if q.Semantic == nil || len(src.Names) >= len(src.Subset.Members) {
		return ""
	}
	_, inStore := q.Semantic.(search.Embedding)
	if inStore && (!src.Target.IsCrossWorkspace() || FitsInMemory(src.Subset.Members)) {
		src.setAgents(src.Subset.Members)
		return ""
	}
	return "In so large a scope only the agents that share a word with the query are searched by meaning, so a paraphrase in another may be missing."
}

// RelaxQuery returns two variants of q: one without filters, and one that includes past versions.
func RelaxQuery(q search.Query) (unfiltered, anyTime search.Query) {
	unfiltered, anyTime = q, q
	unfiltered.Filter = search.Filter{}
	unfiltered.Limit = 1
	anyTime.History, anyTime.Valid = true, nil
	return unfiltered, anyTime
}
