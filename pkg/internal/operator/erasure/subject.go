package erasure

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
)

// SubjectRequest is the input of Subject.
type SubjectRequest struct {
	SubjectQuery
	Cursor string `json:"cursor"`
}

// SubjectReport is one page of a tenant's data about a person, without truncation.
type SubjectReport struct {
	At       time.Time       `json:"at"`
	Searched int             `json:"agents_searched"`
	Memories []SubjectMemory `json:"memories"`
	// Remarks are the matching annotations, such as an agent's description or a reason.
	Remarks []SubjectAnnotation `json:"remarks"`
	// Reads are the receipts whose caller metadata matches.
	Reads []SubjectRead `json:"reads,omitempty"`
	// Holds are the legal holds that prevent erasing any of this.
	Holds []SubjectHold `json:"holds"`
	// Identifiers are the matching agent ids and writer names.
	Identifiers []string `json:"identifiers"`
	RelatedMatches
	// NearPreview has the words of each near match. They must not be disclosed to the person.
	NearPreview []NearMatchText `json:"near_preview,omitempty"`
	Incomplete  string          `json:"incomplete,omitempty"`
	NextCursor  string          `json:"next_cursor,omitempty"`
	service.ReceiptInfo
}

// SubjectMemory is a matching memory with all its versions. A long history continues on the next page.
type SubjectMemory struct {
	AgentID  string                  `json:"agent_id"`
	ID       string                  `json:"id"`
	Versions []recall.HistoryVersion `json:"versions"`
	// Naming lists the versions that match. The others may concern someone else.
	Naming      []int `json:"matching_versions"`
	LegalHold   bool  `json:"legal_hold"`
	Quarantined bool  `json:"quarantined,omitzero"`
}

// SubjectAnnotation is a text other than a memory version.
type SubjectAnnotation struct {
	AgentID   string `json:"agent_id"`
	About     string `json:"about,omitempty"`
	At        string `json:"at"`
	Action    string `json:"action"`
	Principal string `json:"principal"`
	Text      string `json:"text"`
}

// SubjectHold is a hold without its reason, which may be privileged.
type SubjectHold struct {
	ID    string       `json:"id"`
	Scope memory.Scope `json:"scope"`
	Since string       `json:"since"`
}

// Subject returns one page of the answer to a data subject access request. It finds what EraseMatching would erase.
func Subject(ctx context.Context, svc *service.Service, c auth.Caller, req SubjectRequest) (report SubjectReport, err error) {
	q, err := resolveTarget(ctx, svc, c, req.SubjectQuery)
	if err != nil {
		return report, err
	}
	p, err := paging.NewPage(c, req.Cursor)
	if err != nil {
		return report, err
	}
	report.At = svc.Repository.Now().Time().Truncate(time.Second)
	find, collector := q.criterion(false), newNearMatchCollector(&q)
	var holds view.Holds
	err = svc.Repository.ReadAdmins(ctx, q.selector.Scope, func(admin *view.Admin) error {
		holds = append(holds, admin.Holds...)
		if req.Cursor == "" {
			annotations := adminAnnotations(svc, c, admin, q.selector)
			fragments, _ := findAll(ctx, annotations, find)
			fragments = q.withoutHoldReasons(annotations, fragments)
			report.addAnnotations(annotations, fragments)
			collector.collect(ctx, annotations, fragments)
		}
		return nil
	})
	if err != nil {
		return report, err
	}
	var pending string
	corruptions, err := p.Walk(ctx, svc.Repository, q.agents, func(a *repository.Agent) {
		if len(a.PendingPurges) > 0 {
			pending = fmt.Sprintf("Erased text that was not searched may still be in the store, such as in %s. "+
				"Finish that erasure first.", a.Agent)
		}
		covering := holds.ForAgent(&a.Ledger)
		addMemories := func(find Criterion) {
			for at, found := range findOnPage(ctx, &p, a.View, find) {
				report.addMemory(a.View, &p, at, found, covering != nil, svc.Repository.PresentTimeIn(&a.Ledger))
			}
		}
		if p.Skips(paging.Position{Agent: a.Agent}) { // an earlier page has its annotations and counts
			addMemories(find)
			return
		}
		fragments, cached := findAll(ctx, a.View, find)
		fragments = q.withoutHoldReasons(a.View, fragments)
		addMemories(cached)
		report.Searched++
		report.addAnnotations(a.View, fragments)
		report.addIdentifiers(a, q.patterns)
		if len(fragments) > 0 {
			report.addHolds(covering)
		}
		collector.collect(ctx, a.View, withAllVersions(a.View, fragments))
	})
	if err != nil {
		return report, err
	}
	metadata, err := findMatchingMetadata(ctx, svc, c, &p, collector)
	if err != nil {
		return report, err
	}
	for _, field := range metadata {
		r := field.Receipt
		report.Reads = append(report.Reads, SubjectRead{
			Receipt: r.ID, At: r.At, Principal: r.Principal, Tool: r.Tool, Field: field.Field, Text: field.Text,
		})
	}
	report.RelatedMatches, err = collector.finish(ctx, svc.Repository, &p)
	report.NearPreview = collector.matchTexts(&report.ReceiptInfo)
	report.NextCursor = p.Next.String()
	slices.Sort(report.Identifiers)
	report.Identifiers = slices.Compact(report.Identifiers)
	report.Incomplete = paging.JoinDistinct(paging.JoinDistinct(corruptions.Summary(), pending), svc.PartialAccessNotice(c, auth.Operate))
	return report, err
}

// withoutHoldReasons removes hold reasons, which may be privileged, from fragments, unless they matched a pattern.
func (q *target) withoutHoldReasons(v *view.View, fragments []Fragment) []Fragment {
	if q.patterns != nil {
		return fragments
	}
	ofHold := map[uint64]bool{}
	for r := range v.Annotations() {
		ofHold[r.Seq] = ledger.IsAdmin(v.Agent) || r.Action == ledger.SetHold || r.Action == ledger.ReleaseHold
	}
	return slices.DeleteFunc(fragments, func(fragment Fragment) bool { return ofHold[fragment.seq] })
}

// withAllVersions adds to fragments the other versions of their memories, which the report also includes.
func withAllVersions(v *view.View, fragments []Fragment) []Fragment {
	seen := map[string]bool{}
	for _, fragment := range slices.Clone(fragments) {
		if fragment.isAnnotation || seen[fragment.memoryID] {
			continue
		}
		seen[fragment.memoryID] = true
		for version := range v.WritesOf(fragment.memoryID) {
			fragments = append(fragments, Fragment{memoryID: version.ID, seq: version.Seq, erasedFields: ledger.MemoryFields})
		}
	}
	return fragments
}

// addMemory adds the versions of the memory at at that are on p.
func (r *SubjectReport) addMemory(v *view.View, p *paging.Page, at paging.Position, fragments []Fragment, held bool, now view.ReadTime) {
	m := SubjectMemory{AgentID: v.Agent, ID: fragments[0].memoryID, LegalHold: held, Quarantined: v.QuarantineOf(fragments[0].memoryID) != nil}
	for _, fragment := range fragments {
		if !fragment.isAnnotation {
			m.Naming = append(m.Naming, fragment.Version)
		}
	}
	if m.Naming == nil {
		return
	}
	for i, version := range recall.FullHistory(v, m.ID, now) {
		if at.Within = i; p.Skips(at) || p.EndsAt(at) {
			continue
		}
		encoded, _ := json.Marshal(version) // encoding the result reports any error
		p.AddBytes(len(encoded))
		m.Versions = append(m.Versions, version)
	}
	p.AddItem(0)
	r.Memories = append(r.Memories, m)
}

func (r *SubjectReport) addAnnotations(v *view.View, fragments []Fragment) {
	found := map[uint64]ledger.FieldSet{}
	for _, fragment := range fragments {
		found[fragment.seq] |= fragment.present
	}
	for annotation := range v.Annotations() {
		if found[annotation.Seq].Has(annotation.Field) {
			r.Remarks = append(r.Remarks, SubjectAnnotation{
				AgentID: v.Agent, About: annotation.MemoryID, At: annotation.At.String(),
				Action: string(annotation.Action), Principal: annotation.Principal, Text: annotation.Text,
			})
		}
	}
}

func (r *SubjectReport) addIdentifiers(a *repository.Agent, patterns NamePatterns) {
	r.Identifiers = append(r.Identifiers, patterns.matchingWriters(a.View)...)
	if patterns.In(a.Agent) {
		r.Identifiers = append(r.Identifiers, a.Agent)
	}
}

func (r *SubjectReport) addHolds(holds view.Holds) {
	for _, h := range holds {
		if !slices.ContainsFunc(r.Holds, func(listed SubjectHold) bool { return listed.ID == h.ID }) {
			r.Holds = append(r.Holds, SubjectHold{ID: h.ID, Scope: h.Scope, Since: h.Since.String()})
		}
	}
}

// Join merges the next page into r, which may be empty.
func (r *SubjectReport) Join(page *SubjectReport) {
	r.At = cmp.Or(r.At, page.At)
	r.Searched += page.Searched
	for _, m := range page.Memories {
		if n := len(r.Memories) - 1; n >= 0 && r.Memories[n].ID == m.ID && r.Memories[n].AgentID == m.AgentID {
			r.Memories[n].Versions = append(r.Memories[n].Versions, m.Versions...)
		} else {
			r.Memories = append(r.Memories, m)
		}
	}
	r.Remarks = append(r.Remarks, page.Remarks...)
	r.Reads = append(r.Reads, page.Reads...)
	r.join(&page.RelatedMatches)
	r.NearPreview = append(r.NearPreview, page.NearPreview...)
	for _, h := range page.Holds {
		if !slices.Contains(r.Holds, h) {
			r.Holds = append(r.Holds, h)
		}
	}
	r.Identifiers = slices.Compact(slices.Sorted(slices.Values(append(r.Identifiers, page.Identifiers...))))
	r.Incomplete = paging.JoinDistinct(r.Incomplete, page.Incomplete)
	r.Receipt = paging.JoinDistinct(r.Receipt, page.Receipt)
	r.Unrecorded = cmp.Or(r.Unrecorded, page.Unrecorded)
}
