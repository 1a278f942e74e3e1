package namecheck

import (
	"context"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/names"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// A scan never matches text while it holds an agent's lock. It copies references to the agent's texts under the lock,
// matches them without it, and takes it again to record each batch of matches against the agent's current state.

const (
	// agentBatchSize is the number of agents that are loaded in parallel.
	agentBatchSize = 8
	// matchBatchSize is how many matches are buffered before they are recorded.
	matchBatchSize = 2000
)

// document is the searchable text of one version or proposal.
type document struct {
	seq uint64
	// reviewID is set for a proposal.
	reviewID string
	// present detects whether a field was erased after the copy was made.
	present ledger.FieldSet
	texts   []string
	party   *memory.Party
}

func newDocument(version *view.Version, reviewID string) document {
	texts := append(version.SecondaryTexts(), version.Content, version.ExplicitTitle())
	return document{seq: version.Seq, reviewID: reviewID, present: version.Present, texts: texts, party: version.Party}
}

// agentSnapshot is the searchable text of one agent, newest version first.
type agentSnapshot struct {
	agent       string
	description string
	documents   []document
}

// nameMatch is one match of a search term in a document.
type nameMatch struct {
	name  *searchTerm
	found names.Match
	// partyIndex is the index of the matching name among the party's own and related names, or -1 for other text.
	partyIndex int
}

// matchedDocument has a document's matches, grouped by name.
type matchedDocument struct {
	*document
	matches []nameMatch
}

// scan is one round's search of the agents.
type scan struct {
	*checker
	terms   []*searchTerm
	matcher *names.Matcher
	minSeqs repository.MinSeqs
	// foundAgent is set once any agent in scope is known to exist.
	foundAgent  bool
	corruptions repository.CorruptionErrors
}

func (s *checker) newScan(terms []*searchTerm) *scan {
	parsed := make([]*names.Name, len(terms))
	for i, name := range terms {
		parsed[i] = name.Name
	}
	return &scan{checker: s, terms: terms, matcher: names.NewMatcher(parsed), minSeqs: repository.MinSeqs{}}
}

// searchAgents searches the agents until they are done or s.timedOut is set.
func (s *scan) searchAgents(ctx context.Context, agentIDs []string) error {
	for batch := range slices.Chunk(agentIDs, agentBatchSize) {
		if s.checkTimeout() {
			return nil
		}
		var snapshots []agentSnapshot
		corruptions, err := s.Repository.ReadAtLeast(ctx, batch, s.minSeqs, func(readable []*repository.Agent) error {
			for _, a := range readable {
				s.foundAgent = s.foundAgent || a.Exists
				snapshots = append(snapshots, s.takeSnapshot(a.View))
			}
			return nil
		})
		if err != nil {
			return err
		}
		s.corruptions = append(s.corruptions, corruptions...)
		for i := range snapshots {
			if err := s.searchSnapshot(ctx, &snapshots[i]); err != nil {
				return err
			}
		}
	}
	s.checkTimeout() // the matcher may have stopped inside the last document
	return nil
}

// takeSnapshot includes quarantined text only for a caller who may read that in the review queue.
// For any other, a result that depended on that text would reveal it.
func (s *scan) takeSnapshot(v *view.View) agentSnapshot {
	snapshot := agentSnapshot{agent: v.Agent, description: v.Description(), documents: make([]document, 0, v.Len())}
	add := func(version *view.Version, reviewID string) {
		if v.QuarantineOf(version.ID) != nil && !service.CanReadQuarantined(s.caller, v.Agent) {
			s.skippedQuarantine = true
			return
		}
		snapshot.documents = append(snapshot.documents, newDocument(version, reviewID))
	}
	for i := v.Len() - 1; i >= 0; i-- {
		if version := v.Version(i); version.Content != "" || v.IsVisible(i) {
			add(version, "")
		}
	}
	for r := range v.PendingReviews() {
		if r.Proposes != "" {
			add(&r.Written, r.ID)
		}
	}
	return snapshot
}

func (s *scan) searchSnapshot(ctx context.Context, snapshot *agentSnapshot) error {
	for index, found := range s.matcher.Find(s.searchContext, names.Tokenize(snapshot.description)) {
		if m, ok := s.terms[index].gradeMatch(found, same); ok {
			s.terms[index].query.addMatch(snapshot.agent, m).Description = snapshot.description
		}
	}
	for remaining := snapshot.documents; len(remaining) > 0 && !s.checkTimeout(); {
		var batch []matchedDocument
		_ = fairshare.Run(s.searchContext, func() error { // fails only with searchContext
			for matchCount := 0; len(remaining) > 0 && matchCount < matchBatchSize && !s.checkTimeout(); remaining = remaining[1:] {
				if matches := s.matchDocument(&remaining[0]); matches != nil {
					batch, matchCount = append(batch, matchedDocument{&remaining[0], matches}), matchCount+len(matches)
				}
			}
			return nil
		})
		if err := s.recordBatch(ctx, snapshot.agent, batch); err != nil {
			return err
		}
	}
	return nil
}

// matchDocument returns the matches in d, grouped by name.
func (s *scan) matchDocument(d *document) (matches []nameMatch) {
	order := map[*searchTerm]int{}
	add := func(text string, partyIndex int) {
		if text == "" {
			return
		}
		for index, found := range s.matcher.Find(s.searchContext, names.Tokenize(text)) {
			order[s.terms[index]] = index
			matches = append(matches, nameMatch{s.terms[index], found, partyIndex})
		}
	}
	for _, text := range d.texts {
		add(text, -1)
	}
	if d.party != nil {
		for partyIndex, text := range slices.Concat(d.party.Names(), d.party.Related) {
			add(text, partyIndex)
		}
	}
	slices.SortStableFunc(matches, func(a, b nameMatch) int { return order[a.name] - order[b.name] })
	return matches
}

// recordBatch adds the matches to the findings, except those in text that was erased since the snapshot.
func (s *scan) recordBatch(ctx context.Context, agent string, batch []matchedDocument) error {
	if batch == nil {
		return nil
	}
	corruptions, err := s.Repository.ReadAtLeast(ctx, []string{agent}, s.minSeqs, func(readable []*repository.Agent) error {
		for _, a := range readable {
			at := s.Repository.PresentTimeIn(&a.Ledger)
			for _, matched := range batch {
				s.recordDocument(a.View, at, matched)
			}
		}
		return nil
	})
	s.corruptions = append(s.corruptions, corruptions...)
	return err
}

func (s *scan) recordDocument(v *view.View, at view.ReadTime, matched matchedDocument) {
	p, exists := locate(v, at, matched.document)
	if !exists {
		return
	}
	if p.version.Present != matched.present {
		matched.matches = s.matchDocument(new(newDocument(p.version, matched.reviewID)))
	}
	isQuarantined := v.QuarantineOf(p.version.ID) != nil
	for rest := matched.matches; len(rest) > 0; {
		count := 1
		for count < len(rest) && rest[count].name == rest[0].name {
			count++
		}
		if isQuarantined {
			s.recordQuarantined(v.Agent, rest[:count])
		} else {
			s.recordName(p, rest[:count])
		}
		rest = rest[count:]
	}
}

// locate returns the current state of a document. It returns false if its content was erased or its agent deleted.
func locate(v *view.View, at view.ReadTime, d *document) (versionRef, bool) {
	if d.reviewID != "" {
		r := v.Review(d.reviewID)
		if r == nil || r.Written.Present == 0 {
			return versionRef{}, false
		}
		return versionRef{v, &r.Written, service.Proposed, false}, true
	}
	i, exists := v.VersionAt(d.seq)
	if !exists || !v.IsVisible(i) && v.Version(i).Content == "" {
		return versionRef{}, false
	}
	return versionRef{v, v.Version(i), v.Status(i, at).String(), v.IsCurrentOrUpcoming(i, at)}, true
}
