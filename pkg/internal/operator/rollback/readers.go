package rollback

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// Recipient is one caller, in one conversation, who was shown an affected version.
type Recipient struct {
	Principal    string `json:"principal"`
	OnBehalfOf   string `json:"on_behalf_of,omitempty"`
	Conversation string `json:"conversation,omitempty"`
	// Reads is a lower bound once pages are joined, since one read may have shown versions from several.
	Reads int `json:"reads"`
	// Receipts has the ids of the first few of those reads.
	Receipts []string `json:"receipts"`
}

const (
	receiptsPerReader = 5
	readersPerPage    = 1000
	rollbackTool      = "rollback"
)

// readerSearch scans the receipts since the start of the rollback's range.
type readerSearch struct {
	target *rollbackTarget
	result *RollbackResult
	// affected indexes the changes by agent and memory id.
	affected map[string]map[string][]*Undo
	// readerIndexes has each reader's index in ShownTo.
	readerIndexes map[[3]string]int
	// after is the last receipt scanned, and lastRead the last read counted.
	after, lastRead string
}

func newReaderSearch(target *rollbackTarget, result *RollbackResult) *readerSearch {
	s := &readerSearch{target: target, result: result, affected: map[string]map[string][]*Undo{}, readerIndexes: map[[3]string]int{}}
	s.after = receipt.Bound(target.period.Since.Time())
	for i := range result.Changes {
		if u := &result.Changes[i]; u.Versions != nil {
			if s.affected[u.AgentID] == nil {
				s.affected[u.AgentID] = map[string][]*Undo{}
			}
			s.affected[u.AgentID][u.MemoryID] = append(s.affected[u.AgentID][u.MemoryID], u)
		}
	}
	return s
}

// findReaders continues the search s until margin before the deadline. Unreadable receipts only mark the result
// incomplete, so they do not block the rollback.
func findReaders(ctx context.Context, svc *service.Service, s *readerSearch, margin time.Duration) {
	if len(s.affected) == 0 {
		return
	}
	if reason := svc.UnrecordedSince(ctx, s.target.period.Since.Time()); reason != "" {
		s.markIncomplete("shown_to is not complete: " + reason + ".")
	}
	scanCtx, cancel := service.WithDeadlineMargin(ctx, margin)
	defer cancel()
	for r, err := range receipt.About(ctx, svc.Receipts, s.topic(), s.after, receipt.End) {
		if err != nil || scanCtx.Err() != nil {
			s.markIncomplete(incompleteReadersNote)
			return
		}
		s.after = r.ID
		s.skipRepeated(r)
		s.count(r)
	}
}

func (s *readerSearch) topic() (topic receipt.Topic) {
	for agent, memories := range s.affected {
		topic.Scopes = append(topic.Scopes, memory.Scope(agent))
		topic.Memories = slices.AppendSeq(topic.Memories, maps.Keys(memories))
	}
	return topic
}

const incompleteReadersNote = "shown_to is not complete. The access log has the rest, with stale_only."

func (s *readerSearch) markIncomplete(reason string) {
	s.result.MoreShown, s.result.Incomplete = true, paging.JoinDistinct(s.result.Incomplete, reason)
}

// skipRepeated skips the undo of a version that another principal also wrote, since that acknowledged write was
// deduplicated against it.
func (s *readerSearch) skipRepeated(r *receipt.Receipt) {
	if s.target.matchedPrincipals[r.Principal] || slices.Contains(s.target.createdKeys, r.Principal) {
		return
	}
	for _, from := range r.From {
		for _, shown := range from.Shown {
			for _, u := range s.affected[from.Agent][shown.ID] {
				reverts := u.Action == undoRetract || u.Action == undoRestore
				if shown.Repeated && reverts && shown.Version >= u.Versions[len(u.Versions)-1] {
					u.skipWithNote(r.Principal + " stored the same, so it is kept. Retract it if they were misled.")
				}
			}
		}
	}
}

func (s *readerSearch) count(r *receipt.Receipt) {
	wasShown := func(from receipt.Source) bool { return showsAffectedVersion(from, s.affected[from.Agent]) }
	if r.Tool == rollbackTool || !slices.ContainsFunc(r.From, wasShown) {
		return
	}
	caller := Recipient{Principal: r.Principal, OnBehalfOf: r.OnBehalfOf, Conversation: r.Conversation}
	key := caller.key()
	if _, known := s.readerIndexes[key]; !known {
		if len(s.readerIndexes) == readersPerPage {
			s.markIncomplete(incompleteReadersNote)
			return
		}
		s.readerIndexes[key] = len(s.result.ShownTo)
		s.result.ShownTo = append(s.result.ShownTo, caller)
	}
	reader := &s.result.ShownTo[s.readerIndexes[key]]
	id, _, _ := strings.Cut(r.ID, ".") // the rows of a long receipt are one read
	if id != s.lastRead {
		reader.Reads++
		reader.addReceipt(id)
	}
	s.lastRead = id
}

func (r *Recipient) addReceipt(id string) {
	if len(r.Receipts) < receiptsPerReader && !slices.Contains(r.Receipts, id) {
		r.Receipts = append(r.Receipts, id)
	}
}

// join merges other, the same reader on another page, into r.
func (r *Recipient) join(other *Recipient) {
	r.Receipts = slices.Clone(r.Receipts) // do not modify the first page's slice
	for _, id := range other.Receipts {
		r.addReceipt(id)
	}
	r.Reads = max(r.Reads, other.Reads, len(r.Receipts))
}

func showsAffectedVersion(from receipt.Source, affected map[string][]*Undo) bool {
	if from.Whole {
		for _, undos := range affected {
			if undos[0].first <= from.Seq {
				return true
			}
		}
	}
	return slices.ContainsFunc(from.Shown, func(shown receipt.Shown) bool {
		return slices.ContainsFunc(affected[shown.ID], func(u *Undo) bool {
			return u.first <= from.Seq && !shown.Repeated && slices.Contains(u.affectedVersions, shown.Version)
		})
	})
}

func (r *Recipient) key() [3]string { return [3]string{r.Principal, r.OnBehalfOf, r.Conversation} }
