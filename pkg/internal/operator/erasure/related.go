package erasure

import (
	"cmp"
	"context"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/names"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// RelatedMatches lists what a search did not select but may concern the same person. It contains no memory text.
type RelatedMatches struct {
	// Near lists approximate matches. NearCount includes those that did not fit the page.
	Near      []NearMatch `json:"near,omitempty"`
	NearCount int         `json:"near_count,omitzero"`
	// Workspaces have at least one match. Their other memories may concern the person without naming them.
	Workspaces []WorkspaceCount `json:"workspaces,omitempty"`
}

// NearMatch is a memory, annotation or receipt that approximately matches a name.
type NearMatch struct {
	AgentID  string `json:"agent_id"`
	MemoryID string `json:"memory_id,omitempty"`
	Receipt  string `json:"receipt,omitempty"`
	// Version and Field locate the best match. Version is 0 for an annotation.
	Version int    `json:"version,omitzero"`
	Field   string `json:"field"`
	// Match is similar, loose or partial, or alias for another name that a party has.
	Match string `json:"match"`
}

// NearMatchText is a NearMatch with the matched words. They may be another person's name, so they are only for the operator.
type NearMatchText struct {
	NearMatch
	Words string `json:"words"`
}

// WorkspaceCount counts the memories of a workspace that still have text.
type WorkspaceCount struct {
	Workspace string `json:"workspace"`
	Matching  int    `json:"matching"`
	Others    int    `json:"others"`
}

func (l *RelatedMatches) join(page *RelatedMatches) {
	l.Near = append(l.Near, page.Near...)
	l.NearCount += page.NearCount
	l.Workspaces = append(l.Workspaces, page.Workspaces...)
}

// masked returns a copy of l in which each identifier that matches patterns is withheld.
func (l *RelatedMatches) masked(patterns NamePatterns) RelatedMatches {
	masked := RelatedMatches{NearCount: l.NearCount}
	for _, near := range l.Near {
		near.AgentID, near.MemoryID = patterns.maskIDs(near.AgentID, near.MemoryID)
		masked.Near = append(masked.Near, near)
	}
	for _, count := range l.Workspaces {
		count.Workspace = patterns.mask(count.Workspace)
		masked.Workspaces = append(masked.Workspaces, count)
	}
	return masked
}

// nearMatch is a scored NearMatch, during a scan.
type nearMatch struct {
	NearMatchText
	score float64
	// addToReceipt records in the call's receipt that the words were shown. It is nil for an annotation.
	addToReceipt func(*service.ReceiptInfo)
}

// nearMatchCollector collects the RelatedMatches of one page. A ledger's near matches are on the page where the ledger starts, and a
// workspace's counts on the page where its first ledger starts.
type nearMatchCollector struct {
	target  *target
	matches []nearMatch
	// counts has the counts of each agent scanned so far. hasMatch marks the agents whose id or text matches.
	counts   map[string]WorkspaceCount
	hasMatch map[string]bool
	// aliases has the aliases that were already listed.
	aliases map[string]bool
	// metadataMatches caches whether a receipt's metadata text matches, since many receipts share one.
	metadataMatches map[string]bool
}

func newNearMatchCollector(q *target) *nearMatchCollector {
	return &nearMatchCollector{target: q, counts: map[string]WorkspaceCount{}, hasMatch: map[string]bool{},
		aliases: map[string]bool{}, metadataMatches: map[string]bool{}}
}

// collect records the near matches in v, outside the fragments in found.
func (s *nearMatchCollector) collect(ctx context.Context, v *view.View, found []Fragment) {
	if s.target.patterns == nil {
		return
	}
	s.count(v, found)
	excludedFields := map[uint64]ledger.FieldSet{}
	for _, fragment := range found {
		excludedFields[fragment.seq] |= fragment.erasedFields
	}
	best := map[string]int{} // memory id -> index in s.matches
	keep := func(match nearMatch) {
		if i, ok := best[match.MemoryID]; !ok {
			best[match.MemoryID] = len(s.matches)
			s.matches = append(s.matches, match)
		} else if match.score >= s.matches[i].score {
			s.matches[i] = match
		}
	}
	for version := range v.AllWrites() {
		if fairshare.Yield(ctx) != nil {
			return
		}
		s.collectAliases(v, version)
		version.Texts(func(f ledger.Field, text string) {
			if match, ok := s.findBestMatch(text, f.String(), excludedFields[version.Seq].Has(f)); ok {
				item := service.NewReceiptItem(v, version)
				match.AgentID, match.MemoryID, match.Version = v.Agent, version.ID, int(version.Number)
				match.addToReceipt = func(r *service.ReceiptInfo) { r.AddReceiptItems(item) }
				keep(match)
			}
		})
	}
	for r := range v.Annotations() {
		if fairshare.Yield(ctx) != nil {
			return
		}
		if match, ok := s.findBestMatch(r.Text, r.Field.String(), excludedFields[r.Seq].Has(r.Field)); ok {
			match.AgentID, match.MemoryID = v.Agent, r.MemoryID
			keep(match)
		}
	}
}

// collectAliases records the other names of a matching party. They are searched only if the operator adds them.
func (s *nearMatchCollector) collectAliases(v *view.View, version *view.Version) {
	own := version.Party.Names()
	if !slices.ContainsFunc(own, s.target.patterns.In) {
		return
	}
	item := service.NewReceiptItem(v, version)
	for _, name := range own {
		if s.target.patterns.In(name) || s.aliases[name] {
			continue
		}
		s.aliases[name] = true
		near := NearMatch{AgentID: v.Agent, MemoryID: version.ID, Version: int(version.Number), Field: ledger.Party.String(), Match: "alias"}
		s.matches = append(s.matches, nearMatch{NearMatchText{near, name}, 1, func(r *service.ReceiptInfo) { r.AddReceiptItems(item) }})
	}
}

// collectMetadata returns the metadata of r that matches. It records the first occurrence of each near match.
func (s *nearMatchCollector) collectMetadata(r *receipt.Receipt) (found []receipt.MetadataField) {
	for _, field := range r.Matching(func(string) bool { return true }) {
		isMatch, known := s.metadataMatches[field.Text]
		if !known {
			isMatch = s.target.patterns.In(field.Text)
			s.metadataMatches[field.Text] = isMatch
		}
		if isMatch {
			found = append(found, field)
		} else if match, ok := s.findBestMatch(field.Text, field.Field, known); ok {
			match.AgentID, match.Receipt = r.From[0].Agent, r.ID
			s.matches = append(s.matches, match)
		}
	}
	return found
}

// findBestMatch returns the best near match in text. It returns false if there is none, or if isErased.
func (s *nearMatchCollector) findBestMatch(text, field string, isErased bool) (match nearMatch, ok bool) {
	if text == "" || isErased {
		return match, false
	}
	read := names.Tokenize(text)
	for _, pattern := range s.target.patterns {
		if m := pattern.Find(read); m.Grade != names.None && m.Score > match.score {
			match.Field, match.Match, match.Words, match.score = field, m.Grade.String(), read.MatchedText(m), m.Score
		}
	}
	for _, c := range s.target.contacts {
		if variant := c.findVariant(text); variant != "" && contactScore > match.score {
			match.Field, match.Match, match.Words, match.score = field, names.Similar.String(), variant, contactScore
		}
	}
	return match, match.score > 0
}

func (s *nearMatchCollector) count(v *view.View, found []Fragment) {
	matches := map[string]bool{}
	for _, fragment := range found {
		matches[fragment.memoryID] = true
	}
	var count WorkspaceCount
	counted := map[string]bool{}
	for version := range v.AllWrites() {
		if counted[version.ID] || version.Present == 0 {
			continue
		}
		counted[version.ID] = true
		if matches[version.ID] {
			count.Matching++
		} else {
			count.Others++
		}
	}
	s.counts[v.Agent] = count
	s.hasMatch[v.Agent] = found != nil || s.target.patterns.In(v.Agent)
}

// finish returns the page's RelatedMatches. It must be called before the page erases anything.
func (s *nearMatchCollector) finish(ctx context.Context, repo *repository.Repository, p *paging.Page) (related RelatedMatches, err error) {
	if s.target.patterns == nil {
		return related, nil
	}
	slices.SortStableFunc(s.matches, func(a, b nearMatch) int { return cmp.Compare(b.score, a.score) })
	related.NearCount = len(s.matches)
	s.matches = s.matches[:p.ClampCount(len(s.matches))]
	for _, match := range s.matches {
		related.Near = append(related.Near, match.NearMatch)
	}
	for rest := s.target.agents; len(rest) > 0; {
		group, size := s.target.groupName(rest[0]), 1
		for size < len(rest) && s.target.groupName(rest[size]) == group {
			size++
		}
		members := rest[:size]
		rest = rest[size:]
		if !p.Contains(paging.Position{Agent: members[0]}) {
			continue
		}
		count, err := s.sumCounts(ctx, repo, members)
		if err != nil {
			return related, err
		}
		if slices.ContainsFunc(members, func(agent string) bool { return s.hasMatch[agent] }) {
			count.Workspace = group
			related.Workspaces = append(related.Workspaces, count)
		}
	}
	return related, nil
}

// sumCounts sums the counts of members, a workspace's agents, and reads those that are past the end of the page.
func (s *nearMatchCollector) sumCounts(ctx context.Context, repo *repository.Repository, members []string) (sum WorkspaceCount, err error) {
	unread := slices.DeleteFunc(slices.Clone(members), func(agent string) bool { _, ok := s.counts[agent]; return ok })
	if len(unread) > 0 {
		_, err = repo.ForEach(ctx, unread, func(a *repository.Agent) error { // a corrupt ledger is reported on its own page
			found, _ := findAll(ctx, a.View, s.target.criterion(false))
			s.count(a.View, found)
			return nil
		})
	}
	for _, agent := range members {
		sum.Matching += s.counts[agent].Matching
		sum.Others += s.counts[agent].Others
	}
	return sum, err
}

// matchTexts returns the words of the near matches, and adds them to the receipt of result.
func (s *nearMatchCollector) matchTexts(result *service.ReceiptInfo) (texts []NearMatchText) {
	for _, match := range s.matches {
		texts = append(texts, match.NearMatchText)
		if match.addToReceipt != nil {
			match.addToReceipt(result)
		}
	}
	return texts
}
