package erasure

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// Criterion returns the fragments to erase from one topic of v: a memory id, a scope, or "" for the agent's own annotations.
type Criterion func(v *view.View, topic string) []Fragment

// findAll applies find to every topic of v. It also returns a Criterion that serves the same results from a cache.
func findAll(ctx context.Context, v *view.View, find Criterion) (all []Fragment, cached Criterion) {
	found := map[string][]Fragment{}
	for _, topic := range v.Topics(0) {
		if fairshare.Yield(ctx) != nil {
			break
		}
		if fragments := find(v, topic.ID); fragments != nil {
			found[topic.ID] = fragments
			all = append(all, fragments...)
		}
	}
	return all, func(_ *view.View, topic string) []Fragment { return found[topic] }
}

// findOnPage yields the fragments of each topic of v that is on p. It skips earlier topics, so a page's cost does not depend
// on its position.
func findOnPage(ctx context.Context, p *paging.Page, v *view.View, find Criterion) iter.Seq2[paging.Position, []Fragment] {
	return func(yield func(paging.Position, []Fragment) bool) {
		if p.Skips(paging.Position{Agent: v.Agent, Seq: math.MaxInt64}) {
			return
		}
		for _, topic := range v.Topics(p.FirstSeq(v.Agent)) {
			if fairshare.Yield(ctx) != nil {
				return
			}
			at := paging.Position{Agent: v.Agent, Seq: topic.Seq}
			fragments := find(v, topic.ID)
			if fragments != nil && (p.EndsAt(at) || !yield(at, fragments)) {
				return
			}
		}
	}
}

// Fragment is the text to erase from one entry.
type Fragment struct {
	// Version is 0 for an annotation, such as a reason.
	Version int `json:"version,omitzero"`
	// Text is the full text to erase, for the preview. It is never in a report.
	Text string `json:"text"`

	memoryID     string
	seq          uint64
	isAnnotation bool
	// erasedFields are the fields that the tombstone names, and present those of them that the entry has.
	erasedFields, present ledger.FieldSet
}

func versionFragment(version *view.Version, fields ledger.FieldSet) Fragment {
	var texts []string
	version.Texts(func(f ledger.Field, text string) {
		if fields.Has(f) && text != "" {
			texts = append(texts, text)
		}
	})
	fragment := Fragment{Text: strings.Join(texts, " | "), memoryID: version.ID, seq: version.Seq, erasedFields: fields, present: fields & version.Present}
	fragment.Version = int(version.Number)
	return fragment
}

func annotationFragment(r *view.Annotation, fields ledger.FieldSet) Fragment {
	return Fragment{Text: r.Text, memoryID: r.MemoryID, seq: r.Seq, isAnnotation: true, erasedFields: fields, present: r.Field.Set()}
}

// memoryFragments returns all remaining text of memoryID, or nil if no version has text.
func memoryFragments(v *view.View, memoryID string) (fragments []Fragment) {
	for version := range v.WritesOf(memoryID) {
		if version.Present != 0 {
			fragments = append(fragments, versionFragment(version, ledger.MemoryFields))
		}
	}
	if fragments == nil {
		return nil
	}
	return append(fragments, annotationFragments(v, memoryID)...)
}

func annotationFragments(v *view.View, memoryID string) (fragments []Fragment) {
	for r := range v.AnnotationsOn(memoryID) {
		if r.Text != "" {
			fragments = append(fragments, annotationFragment(r, ledger.MemoryFields))
		}
	}
	return fragments
}

// Finding is what one tombstone erases: some fields of some versions of a memory, or of an agent's annotations.
type Finding struct {
	AgentID  string `json:"agent_id"`
	MemoryID string `json:"memory_id,omitempty"`
	// Fields are erased from Versions. Kept lists the versions whose content remains.
	Versions []int    `json:"versions,omitempty"`
	Fields   []string `json:"fields"`
	Kept     []int    `json:"kept_versions,omitempty"`
	// Held is true if a legal hold forbids the erasure.
	Held bool `json:"legal_hold,omitzero"`
	// Order is the position of the tombstone, once it is stored.
	Order   ledger.Position `json:"order,omitzero"`
	Pending []string        `json:"pending,omitempty"`

	Fragments []Fragment `json:"-"`
	// hasSiblings is true if the memory has other findings. A tombstone without explicit targets would erase the reasons of
	// their tombstones.
	hasSiblings bool
}

// maxTargets limits the size of a tombstone's header.
const maxTargets = 500

// groupFindings groups fragments by memory and by the set of fields to erase.
func groupFindings(v *view.View, fragments []Fragment) (findings []Finding) {
	type group struct {
		memoryID string
		fields   ledger.FieldSet
	}
	open := map[group]int{}
	losesContent := map[uint64]bool{}
	perMemory := map[string]int{}
	for _, fragment := range fragments {
		key := group{fragment.memoryID, fragment.erasedFields}
		i, ok := open[key]
		if !ok || len(findings[i].Fragments) == maxTargets {
			i = len(findings)
			open[key] = i
			perMemory[fragment.memoryID]++
			findings = append(findings, Finding{AgentID: v.Agent, MemoryID: fragment.memoryID})
		}
		findings[i].Fragments = append(findings[i].Fragments, fragment)
		losesContent[fragment.seq] = fragment.present.Has(ledger.Content)
	}
	for i := range findings {
		findings[i].summarize(v, losesContent)
		findings[i].hasSiblings = perMemory[findings[i].MemoryID] > 1
	}
	return findings
}

func (f *Finding) summarize(v *view.View, losesContent map[uint64]bool) {
	slices.SortFunc(f.Fragments, func(a, b Fragment) int { return cmp.Compare(a.seq, b.seq) })
	var fields ledger.FieldSet
	for _, fragment := range f.Fragments {
		fields |= fragment.present
		if fragment.Version > 0 {
			f.Versions = append(f.Versions, fragment.Version)
		}
	}
	f.Fields = fields.Names()
	for _, i := range v.History(f.MemoryID) {
		version := v.Version(i)
		if version.Content != "" && !losesContent[version.Seq] {
			f.Kept = append(f.Kept, int(version.Number))
		}
	}
}

// affectedVersions yields the versions and proposals in v from which f erases text.
func (f *Finding) affectedVersions(v *view.View) iter.Seq[*view.Version] {
	return func(yield func(*view.Version) bool) {
		for version := range v.WritesOf(f.MemoryID) {
			isAffected := slices.ContainsFunc(f.Fragments, func(fragment Fragment) bool { return fragment.seq == version.Seq })
			if isAffected && !yield(version) {
				return
			}
		}
	}
}

// buildTombstone returns the entry that erases exactly the fragments of f. It lists them as targets unless the tombstone would cover no others.
func (f *Finding) buildTombstone(v *view.View, reason string) *ledger.Entry {
	tombstone := write.Tombstone(f.MemoryID, f.Fragments[0].erasedFields, reason)
	if ledger.IsAdmin(v.Agent) {
		tombstone.Scope = f.MemoryID
	}
	if f.hasSiblings || len(v.ErasureTargets(tombstone)) != len(f.Fragments) {
		for _, fragment := range f.Fragments {
			tombstone.Targets = append(tombstone.Targets, fragment.seq)
		}
	}
	return tombstone
}

// ReasonTombstone returns the entry that erases the reason of entry seq, which admin indexes under scope.
func ReasonTombstone(admin *view.Admin, scope memory.Scope, seq uint64) *ledger.Entry {
	f := Finding{MemoryID: string(scope), Fragments: []Fragment{{seq: seq, erasedFields: ledger.Reason.Set()}}}
	return f.buildTombstone(admin.AsView(), "")
}
